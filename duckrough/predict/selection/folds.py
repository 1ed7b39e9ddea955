"""What points models on some attributes expect of the rows or blocks that they did not see."""

from collections.abc import Collection

import numpy as np

from duckrough.predict.points.drafts import Draft, category_draft, curve_draft
from duckrough.predict.points.learning import fitted
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.solver import Solver
from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes, Numbers

# Few rows or groups need more folds, each of which leaves more of them to learn from.
_FOLDS, _FOLDS_OF_FEW, _FEW_ROWS = 3, 4, 1000
# More folds also make a gain depend less on the seed. Up to so many cells in all folds, a fit
# takes hardly longer than its setup.
_MOST_FOLDS, _FREE_CELLS = 10, 60_000
_FOLDS_OF_TIME = 6  # Longer stretches would hold whole episodes, which no other fold could learn.
_ROUNDS = 3  # Of the solver. More would polish a model, but hardly change which is better.
_KNOT_ROWS = 400  # They give a curve ten knots. The work grows as the cube of all knots.
_REMEMBERED_CELLS = 10_000_000  # Of the fits that are kept, which then take about 100 MB.
_SHRINKAGES = 0.75 ** np.arange(1, 9, dtype=np.float32)  # Down to a tenth.


def _fold_count(table: DecisionTable, response: Response) -> int:
    if axes := response.blocks.axes:
        return _FOLDS_OF_TIME if axes[0].is_time else _FOLDS_OF_FEW
    if table.size > _FEW_ROWS:
        return _FOLDS
    cells = table.values.size * max(len(response.priors) - 1, 1)
    return int(np.clip(_FREE_CELLS // (cells or 1), _FOLDS_OF_FEW, _MOST_FOLDS))


class Folds:
    def __init__(
        self, table: DecisionTable, response: Response, seed: int, workers: Workers
    ) -> None:
        self._table, self._response, self._workers = table, response, workers
        blocks, values = response.blocks, response.values
        splits = blocks.splits(
            table.labels, _fold_count(table, response), np.random.default_rng(seed)
        )
        self._splits = [split for split in splits if split.learned.any() and np.ptp(values)]
        # Slow columns need the whole design effect as their discount, and quick ones none of it.
        discount = blocks.design_effect(response.observed - response.priors[:, None]) ** 0.5
        names = [""] * len(response.priors)
        target = Classes(values, names) if response.is_classes else Numbers(values)
        self._likelihood = Likelihood.of(target, np.full(table.size, 1 / discount))
        self._drafts: dict[int, Draft] = {}
        self._fits: dict[frozenset[int], tuple[Solver, Array]] = {}

    def estimates(self, attributes: Collection[int]) -> Array:
        """[channel, object]"""
        if not self._splits:
            return np.repeat(self._response.priors[:, None], self._table.size, axis=1)
        return self._fit(frozenset(attributes))[1]

    def effects(self, attributes: Collection[int]) -> dict[int, float]:
        """A quick guess at what each of them adds to the others, in nats."""
        found = dict.fromkeys(attributes, 0.0)
        if self._splits:
            solver = self._fit(frozenset(attributes))[0]
            terms = zip(solver.design.drafts[1:], solver.effects()[1:].tolist(), strict=True)
            found |= {draft.attributes[0]: effect for draft, effect in terms}
        return found

    def _draft(self, attribute: int) -> Draft:
        if attribute not in self._drafts:
            table, rows = self._table, min(float(self._likelihood.weights.sum()), _KNOT_ROWS)
            cells, tests_missing = table.values[attribute], not table.match_missing
            self._drafts[attribute] = (
                category_draft(attribute, cells, tests_missing)
                if table.categorical[attribute]
                else curve_draft(attribute, cells, None, rows, tests_missing)
            )
        return self._drafts[attribute]

    @lazy_property
    def _in_folds(self) -> Likelihood:
        return self._likelihood.in_folds(self._splits)

    def _fit(self, attributes: frozenset[int]) -> tuple[Solver, Array]:
        if attributes not in self._fits:
            drafts = [draft for draft in map(self._draft, sorted(attributes)) if len(draft.kinds)]
            solver = fitted(drafts, self._in_folds, self._workers, _ROUNDS)
            if (
                len(self._fits) * self._table.size * (len(drafts) + solver.totals.shape[1])
                > _REMEMBERED_CELLS
            ):
                del self._fits[next(iter(self._fits))]
            self._fits[attributes] = solver, self._as_estimates(self._calibrated(solver))
        return self._fits[attributes]

    def _calibrated(self, solver: Solver) -> Array:
        """Held-out totals, drawn in while that helps: on new blocks, a model is often too sure."""
        best, losses = solver.held_out_totals(self._splits), self._likelihood.losses
        if self._response.blocks.are_independent or len(solver.design.drafts) == 1:
            return best
        usual = self._fit(frozenset())[0].held_out_totals(self._splits)
        change, least = best - usual, losses(best).sum()
        for shrinkage in _SHRINKAGES:
            totals = usual + shrinkage * change
            if (loss := losses(totals).sum()) >= least:
                break
            best, least = totals, loss
        return best

    def _as_estimates(self, totals: Array) -> Array:
        likelihood, is_tested = self._likelihood, np.any([own for _, own in self._splits], axis=0)
        means = likelihood.origin + likelihood.unit * likelihood.means(totals).T.astype(float)
        if likelihood.link == "logit":
            means = np.vstack([1 - means, means])
        return np.where(is_tested, means, self._response.priors[:, None])
