"""Puts numeric attributes in standard deviations, in which all models measure their gaps."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.encoded import DecisionTable

CATEGORY_GAP = 2.0  # As between the two values of a balanced flag.
LARGEST_GAP = 3.0  # So that a spike or a missing value does not cut an object off.
FARTHEST = 100.0  # In standard deviations.
_QUANTILES = np.array([0, 0.05, 0.5, 0.95, 1])


@dataclass(frozen=True)
class Standardizer:
    """Gives numbers unit variance, after long tails were drawn in so that they flatten nothing.

    A number past the fitted range counts as its end. The fields are [attribute, 1], of halved
    values, whose differences cannot overflow.
    """

    least: Array
    most: Array
    middles: Array
    spreads: Array
    deviations: Array

    @classmethod
    def of(cls, values: Array) -> "Standardizer":
        ordered = np.sort(values, axis=1)
        counts = np.maximum(np.count_nonzero(ordered == ordered, axis=1, keepdims=True), 1)
        places = np.rint((counts - 1) * _QUANTILES).astype(np.int64)
        least, low, middle, high, most = np.take_along_axis(ordered, places, 1).T[..., None] / 2
        spreads = np.where(high > low, high - low, np.where(most > least, most - least, 1))
        drawn = np.nan_to_num(_drawn_in(ordered / 2, middle, spreads), copy=False)
        means = drawn.sum(axis=1, keepdims=True, dtype=float) / counts
        variances = np.square(drawn).sum(axis=1, keepdims=True, dtype=float) / counts - means**2
        return cls(least, most, middle, spreads, np.sqrt(np.where(variances > 0, variances, 1)))

    def __call__(self, table: DecisionTable) -> DecisionTable:
        halves = np.clip(table.values / 2, self.least, self.most)
        values = _drawn_in(halves, self.middles, self.spreads) / self.deviations
        values.clip(-FARTHEST, FARTHEST, out=values)
        values[table.categorical] = table.values[table.categorical]
        return replace(table, values=values)


def _drawn_in(halves: Array, middles: Array, spreads: Array) -> Array:
    """Linear near the middle, and a root far from it."""
    with np.errstate(over="ignore"):
        offsets: Array = np.clip((halves - middles) / spreads, -1e9, 1e9).astype(np.float32)
    offsets /= np.sqrt(np.sqrt(1 + offsets * offsets))
    return offsets
