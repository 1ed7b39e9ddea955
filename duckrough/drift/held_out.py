"""Points models of some attributes, and how well they do on rows that they have not seen."""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.options import Options
from duckrough.predict.bins import Bins, quantile_cuts
from duckrough.predict.points.learning import fitted, main_drafts, with_pairs
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.rows import Rows
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.blocks import Blocks
from duckrough.table.decision import NumberDecision
from duckrough.table.fit import Fit
from duckrough.table.target import Target

_FOLDS, _CUTS = 3, 9  # Few of each, since every column is weighed with them.
_PRIOR_CURVATURE = 10  # Before any row is seen, a bin's effect has a deviation of about 0.3.


def plain_rows(values: Array, categorical: Array, target: Target, blocks: Blocks) -> Rows:
    """Of numbers and codes that no source stands behind."""
    attributes = tuple(
        CategoricalAttribute("") if flag else NumericAttribute("") for flag in categorical
    )
    fit, size = Fit(NumberDecision(""), {}, attributes, Options()), len(target.labels)
    return Rows(fit, {"": "DOUBLE"}, np.arange(size), values, target, np.ones(size), blocks)


class HeldOut:
    """A gain is in bits for classes, and a share of the variance for a number."""

    def __init__(self, rows: Rows, workers: Workers) -> None:
        self._workers, self.blocks = workers, rows.blocks
        self.likelihood = Likelihood.of(rows.target, rows.weights)
        splits = rows.blocks.splits(rows.target.labels, _FOLDS, np.random.default_rng(0))
        self._splits = [split for split in splits if split.learned.any()]
        mains = main_drafts(rows, workers)
        each = (self.likelihood.weighted(split.learned) for split in self._splits)
        self._solvers = [with_pairs(fitted(mains, own, workers), mains, workers) for own in each]
        self.totals = self._joined([solver.totals for solver in self._solvers])

    def _joined(self, each: Sequence[Array]) -> Array:
        totals = np.tile(self.likelihood.first_totals, (len(self.likelihood.truth), 1))
        for own, (_, tested) in zip(each, self._splits, strict=False):
            totals[tested] = own[tested]
        return totals

    def _gains(self, totals: Array, over: Array) -> Array:
        gains: Array = self.likelihood.losses(over) - self.likelihood.losses(totals)
        return gains / (1 if self.likelihood.is_number else math.log(2))

    @property
    def gains(self) -> Array:
        """[row]: over a model without attributes."""
        return self._gains(self.totals, self._joined([]))

    def lost_without(self, attributes: Sequence[int]) -> Array:
        """[row], once the other terms have made up for what they can."""
        each = [solver.without(attributes).totals for solver in self._solvers]
        return self._gains(self.totals, self._joined(each))

    def gained_with(self, cells: Array, is_categorical: bool) -> Array:
        """[row], by one of Newton's steps for each bin of another attribute."""
        self._workers.check()
        cuts = None if is_categorical else quantile_cuts(cells, np.ones(len(cells)), _CUTS)
        bins, each = Bins.of(cells[None], [cuts]), []
        for solver, split in zip(self._solvers, self._splits, strict=True):
            slopes, curvatures = (
                bins.histogram(np.flatnonzero(split.learned), own(solver.totals).astype(float))
                for own in (solver.likelihood.slopes, solver.likelihood.curvatures)
            )
            steps = slopes / (curvatures + _PRIOR_CURVATURE * solver.dispersion)
            each.append(solver.totals + steps[bins.places[:, 0]])
        return self._gains(self._joined(each), self.totals)
