"""Coordinates for points that are not known beforehand, as those of a `Space` are.

Each axis is reflected back and forth, as by a triangle wave. That keeps any value in the range
where float32 is precise, and lengthens no distance.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.space import NEIGHBOR_SLACK, NORMS
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, item
from duckrough.table.encoded import DecisionTable

# In deltas.
_SPAN = 512  # From one reflection to the next.
_MARGIN = 64  # Below the fitted minimum, before the first reflection.
_FARTHEST = 1e9  # Up to here float64 places a value well within the rounding below.
_ROUNDING = 2e-4  # What float32 may add to a gap.


class Axes(NamedTuple):
    origins: Array
    units: Array  # 0 where only equal values are near.
    missing: float


class Reflection:
    """For tables with the attributes of this one. Neighbours lie within `reach` of each other."""

    def __init__(self, table: DecisionTable, delta: float, metric: str) -> None:
        units = np.where(table.categorical, 0.0, delta * (1 + NEIGHBOR_SLACK))
        missing = np.nan if table.match_missing else _SPAN + 2.0
        self.axes, self.norm = Axes(table.origins, units, missing), NORMS[metric]
        self.reach = np.float32((1.001 + _ROUNDING * table.width) ** 2)

    def places(self, table: DecisionTable, size: int) -> Array:
        """[attribute, point]. The points after the table's objects lie at the origin."""
        places = np.zeros((table.width, size))
        _place_all(self.axes, table.values, table.values.view(np.uint64), places)
        return places

    def in_lanes(self, table: DecisionTable) -> Array:
        """The places as float32 [tile, attribute, lane]."""
        tiles = -(-table.size // WIDTH)
        places = self.places(table, tiles * WIDTH).reshape(table.width, tiles, WIDTH)
        return np.ascontiguousarray(places.swapaxes(0, 1), np.float32)


@inlined
def place_of(axes: Axes, axis: int, value: float, raw: int) -> float:
    """Where only equal values are near, any place that their `raw` bits give will do."""
    unit = item(axes.units, axis)
    if unit == 0:
        mixed = (raw ^ raw >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
        place = 2.0 * (mixed >> np.uint64(56)) if value else 0.0
    else:
        along = min(max((value - item(axes.origins, axis)) / unit, -_FARTHEST), _FARTHEST) + _MARGIN
        place = abs(along - 2 * _SPAN * np.rint(along / (2 * _SPAN)))
    return place if value == value else axes.missing


@kernel
def _place_all(axes: Axes, values: Array, raw: Array, places: Array) -> None:
    for axis in range(len(values)):
        for point in range(values.shape[1]):
            places[axis, point] = place_of(axes, axis, values[axis, point], raw[axis, point])
