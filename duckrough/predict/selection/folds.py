"""What points models on some attributes expect of the rows or blocks that they did not see."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.predict.points.drafts import Draft, category_draft, curve_draft
from duckrough.predict.points.learning import fitted
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.pairs import effect
from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes, Numbers

_FOLDS, _FOLDS_OF_FEW, _FEW = 3, 4, 1000  # Few objects or blocks have less to spare for a test.
_STRETCHES = 6  # Longer ones would hold whole episodes, which no other fold could then learn.
_ROUNDS = 3  # Of the solver. More would polish a model, but hardly change which is better.
_KNOT_ROWS = 400  # They give a curve ten knots. The work grows as the cube of all knots.
_REMEMBERED_ESTIMATES = 10_000_000
_SCALED = Units("DOUBLE", 0)


class _Fit(NamedTuple):
    estimates: Array  # [channel, object]
    effects: dict[int, float]  # Of each attribute's term in one fold, in nats.


class Folds:
    def __init__(
        self, table: DecisionTable, response: Response, seed: int, workers: Workers
    ) -> None:
        self._table, self._response, self._workers = table, response, workers
        blocks, values = response.blocks, response.values
        count = _FOLDS if blocks.are_independent and table.size > _FEW else _FOLDS_OF_FEW
        count = _STRETCHES if blocks.axes and blocks.axes[0].is_time else count
        splits = blocks.splits(table.labels, count, np.random.default_rng(seed))
        self._splits = [split for split in splits if split.learned.any()]
        # Slow columns need the whole design effect as their discount, and quick ones none of it.
        discount = blocks.design_effect(response.observed - response.priors[:, None]) ** 0.5
        names = [""] * len(response.priors)
        target = Classes(values, names) if response.is_classes else Numbers(values)
        self._likelihood = Likelihood.of(target, np.full(table.size, 1 / discount))
        self._in_folds = self._likelihood.in_folds(self._splits) if self._splits else None
        self._drafts: dict[int, Draft] = {}
        self._fits: dict[frozenset[int], _Fit] = {}

    def estimates(self, attributes: Sequence[int]) -> Array:
        """[channel, object]"""
        return self._fit(attributes).estimates

    def effects(self, attributes: Sequence[int]) -> dict[int, float]:
        """A quick guess at what each of them adds to the others, in nats."""
        return dict.fromkeys(attributes, 0.0) | self._fit(attributes).effects

    def _draft(self, attribute: int) -> Draft:
        if attribute not in self._drafts:
            table, rows = self._table, min(float(self._likelihood.weights.sum()), _KNOT_ROWS)
            cells, tests_missing = table.values[attribute], not table.match_missing
            self._drafts[attribute] = (
                category_draft(attribute, cells, tests_missing)
                if table.categorical[attribute]
                else curve_draft(attribute, cells, _SCALED, rows, tests_missing)
            )
        return self._drafts[attribute]

    def _fit(self, attributes: Sequence[int]) -> _Fit:
        key, observed = frozenset(attributes), self._response.observed
        if key not in self._fits:
            if len(self._fits) * observed.size > _REMEMBERED_ESTIMATES:
                del self._fits[next(iter(self._fits))]
            self._fits[key] = self._new_fit(sorted(key))
        return self._fits[key]

    def _new_fit(self, attributes: list[int]) -> _Fit:
        likelihood, response, splits = self._likelihood, self._response, self._splits
        estimates = np.repeat(response.priors[:, None], self._table.size, axis=1)
        if self._in_folds is None or not np.ptp(response.values):
            return _Fit(estimates, {})
        drafts = [draft for draft in map(self._draft, attributes) if len(draft.kinds)]
        solver = fitted(drafts, self._in_folds, self._workers, _ROUNDS)
        means = likelihood.means(solver.held_out_totals(splits)).T.astype(float)
        if likelihood.link == "logit":
            means = np.vstack([1 - means, means])
        is_tested = np.any([split.tested for split in splits], axis=0)
        estimates = np.where(is_tested, likelihood.origin + likelihood.unit * means, estimates)
        terms = zip(solver.design.drafts[1:], solver.node_values()[1:], strict=True)
        return _Fit(estimates, {draft.attributes[0]: effect(*nodes) for draft, nodes in terms})
