"""The distance between objects: a weighted sum of gaps, each of which is capped.

The cap keeps a spike, a missing value or a strange category from cutting an object off.
"""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

# In standard deviations.
LARGEST_GAP = 3.0
CATEGORY_GAP = 2.0  # As between the two values of a balanced flag.
_FARTHEST = 100.0

# Gaps are whole steps, so float32 adds them exactly, and equal distances are equal on any CPU.
STEP = 2.0**-10
_WIDEST_GAP = 2.0  # `Space` puts categories and missing values this far apart.


@dataclass(frozen=True)
class Standardizer:
    """Gives numbers unit variance, after long tails were drawn in."""

    middles: Array
    spreads: Array
    deviations: Array

    @classmethod
    def of(cls, table: DecisionTable, workers: Workers) -> "Standardizer":
        fitted = np.ones((3, table.width))
        for attribute in np.flatnonzero(~table.categorical):
            workers.check()
            halves = np.sort(table.values[attribute][~np.isnan(table.values[attribute])]) / 2
            if len(halves) and halves[0] < halves[-1]:
                low, middle, high = np.quantile(halves, [0.05, 0.5, 0.95])
                spread = (high - low) or halves[-1] - halves[0]
                fitted[:, attribute] = middle, spread, _drawn_in(halves, middle, spread).std()
        return cls(*fitted)

    def __call__(self, table: DecisionTable) -> DecisionTable:
        values = table.values.copy()
        for attribute in np.flatnonzero(~table.categorical):
            drawn = _drawn_in(
                values[attribute] / 2, self.middles[attribute], self.spreads[attribute]
            )
            values[attribute] = np.clip(drawn / self.deviations[attribute], -_FARTHEST, _FARTHEST)
        return replace(table, values=values)


def _drawn_in(halves: Array, middle: float, spread: float) -> Array:
    """Linear near the middle, and a root far from it. Halves cannot overflow."""
    with np.errstate(over="ignore"):
        offsets = np.clip((halves - middle) / spread, -1e100, 1e100)
    drawn: Array = offsets / np.sqrt(np.sqrt(1 + offsets**2))
    return drawn


@dataclass(frozen=True)
class Placed:
    """Objects where the scans can measure them."""

    space: Space
    caps: Array  # float32 [attribute]
    unit: float  # A distance of 1 in the space, in weighted standard deviations.


def place(standardized: DecisionTable, weights: Array, workers: Workers) -> Placed:
    """The space has only the attributes whose weight is not 0."""
    used = np.flatnonzero(weights)
    table, unit = standardized.project(used.tolist()), weights.max() * LARGEST_GAP / _WIDEST_GAP
    steps = weights[used] / unit / STEP
    for attribute in np.flatnonzero(~table.categorical):
        table.values[attribute] = np.rint(table.values[attribute] * steps[attribute]) * STEP
    caps = np.rint(np.where(table.categorical, CATEGORY_GAP, LARGEST_GAP) * steps) * STEP
    return Placed(Space(table, 1.0, "manhattan", workers), caps.astype(np.float32), float(unit))
