"""The distance between objects: a weighted sum of gaps, each of which is capped.

The cap keeps a spike, a missing value or a strange category from cutting an object off.
"""

from dataclasses import dataclass

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.predict.points.model import Points
from duckrough.predict.standardizer import CATEGORY_GAP, LARGEST_GAP
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

# Gaps are whole steps, so float32 adds them exactly, and equal distances are equal on any CPU.
STEP = 2.0**-10
_EVENING = 0.7  # A power. The points miss some of what a weak attribute does beside others.
_TOTAL_WEIGHT = 6.0  # Objects at random are then about 7 apart, and have no say beside near ones.
_WIDEST_GAP = 2.0  # `Space` puts categories and missing values this far apart.


@dataclass(frozen=True)
class Placed:
    """Objects where the scans can measure them."""

    space: Space
    caps: Array  # float32 [attribute]
    unit: float  # A distance of 1 in the space, in weighted standard deviations.


def weights_by(trend: Points, width: int) -> Array:
    """[attribute]: more for one that a points model makes much of, and none for one of noise."""
    effects = np.zeros(width)
    for term in trend.terms:
        effects[list(term.attributes)] += term.importances.sum()
    weights = (effects / effects.max()) ** _EVENING if effects.any() else np.ones(width)
    return np.asarray(weights * _TOTAL_WEIGHT / weights.sum())


def _weighed(standardized: DecisionTable, weights: Array) -> tuple[DecisionTable, Array, float]:
    used = np.flatnonzero(weights)
    table, unit = standardized.project(used.tolist()), weights.max() * LARGEST_GAP / _WIDEST_GAP
    steps = weights[used] / unit / STEP
    for attribute in np.flatnonzero(~table.categorical):
        table.values[attribute] = np.rint(table.values[attribute] * steps[attribute]) * STEP
    caps = np.rint(np.where(table.categorical, CATEGORY_GAP, LARGEST_GAP) * steps) * STEP
    return table, caps.astype(np.float32), float(unit)


def place(standardized: DecisionTable, weights: Array, workers: Workers) -> Placed:
    """The space has only the attributes whose weight is not 0."""
    table, caps, unit = _weighed(standardized, weights)
    return Placed(Space(table, 1.0, "manhattan", workers), caps, unit)


class Landmarks:
    """Where some values lie in a space, so that later rows can join it without moving the rest."""

    def __init__(self, space: Space, weights: Array) -> None:
        self._weights, self._beyond = weights, space.extents + _WIDEST_GAP
        self._marks = []  # The least number or each category, and then a missing value if any.
        for attribute, cells in enumerate(space.table.values):
            values, first = np.unique(cells, return_index=True)
            kept = slice(None) if space.table.categorical[attribute] else [0, -1]
            self._marks.append((values[kept], space.coordinates[attribute, first[kept]]))

    def place(self, standardized: DecisionTable, workers: Workers) -> Space:
        table = _weighed(standardized, self._weights)[0]
        space = Space(table, 1.0, "manhattan", workers)
        for attribute, (values, places) in enumerate(self._marks):
            cells, beyond = table.values[attribute], self._beyond[attribute]
            if table.categorical[attribute]:
                at = np.searchsorted(values, cells).clip(max=len(values) - 1)
                found = np.where(values[at] == cells, places[at], beyond)
            else:
                found = cells - values[0]
            missing = places[-1] if np.isnan(values[-1]) else beyond
            found[np.isnan(found) | np.isnan(cells)] = np.nan if table.match_missing else missing
            space.coordinates[attribute] = found
        return space
