"""Finds, among many fixed points, all that may be neighbours of a few new ones.

It may find too many, but never too few, so an exact scan of what it finds gives exact counts.
Unlike a `Space`, it must place points that it has not seen. So each axis is folded like a paper
fan, which keeps any value in the range where float32 is precise, and lengthens no distance.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import add_gap
from duckrough.granulation.geometry.space import NEIGHBOR_SLACK, NORMS, Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, Lanes, bits, item, larger, load, lowest_bit, repeat
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes

# In deltas.
_PLEAT = 512
_MARGIN = 64  # Below the fitted minimum, before the first crease.
_FARTHEST = 1e9  # Up to here float64 places a value well within the rounding below.
_ROUNDING = 2e-4  # What float32 may add to a gap.


class _Search(NamedTuple):
    tiles: Tiles
    low: Array  # [group, attribute]: the box round a whole group of tiles
    high: Array
    probes: Array  # [tile, attribute, lane]
    probe_count: int
    norm: int
    reach: np.float32


class Folding:
    """Places points on the folded axes. Neighbours then lie within `reach` of each other."""

    def __init__(self, delta: float, metric: str, width: int) -> None:
        self._limit, self.norm = delta * (1 + NEIGHBOR_SLACK), NORMS[metric]
        self.reach = np.float32((1.001 + _ROUNDING * width) ** 2)

    def place(self, table: DecisionTable, places: Array, workers: Workers) -> None:
        missing = np.nan if table.match_missing else _PLEAT + 2.0

        def fold(attribute: int) -> None:
            values, origin = table.values[attribute], table.origins[attribute]
            unit = 0.0 if table.categorical[attribute] else self._limit
            _fold_axis(values, values.view(np.uint64), origin, unit, missing, places[attribute])

        workers.each(fold, table.width, 10 * table.values.size)

    def in_lanes(self, table: DecisionTable, workers: Workers) -> Array:
        """The places as float32 [tile, attribute, lane]."""
        places = np.zeros((table.width, -(-table.size // WIDTH) * WIDTH))
        self.place(table, places[:, : table.size], workers)
        return np.ascontiguousarray(
            places.reshape(table.width, -1, WIDTH).swapaxes(0, 1), np.float32
        )


class NearbyPoints:
    def __init__(self, table: DecisionTable, delta: float, metric: str, workers: Workers) -> None:
        self._folding = Folding(delta, metric, table.width)
        # With the origin among them, the space leaves the folded coordinates as they are.
        places = np.zeros((table.width, table.size + 1))
        self._folding.place(table, places[:, :-1], workers)
        # Two halves, so that two threads can sort them into tiles.
        halves = (places[0] > np.median(np.nan_to_num(places[0, :: table.size // 999 + 1]))).astype(
            np.int32
        )
        flags = np.zeros(table.width, bool)
        folded = DecisionTable(
            table.names, places, flags, table.origins * 0, Classes(halves, ["", ""]), True
        )
        space = Space(folded, 1 / (1 + NEIGHBOR_SLACK), metric, workers)
        self._tiles = make_tiles(space, range(table.width), np.arange(table.size))
        self._low, self._high = self._tiles.low.min(axis=2), self._tiles.high.max(axis=2)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._tiles)

    def near(self, table: DecisionTable, workers: Workers) -> Array:
        """The positions of the points that may be neighbours of this table's objects."""
        probes, folding = self._folding.in_lanes(table, workers), self._folding
        search = _Search(
            self._tiles, self._low, self._high, probes, table.size, folding.norm, folding.reach
        )
        found, groups = np.zeros(len(self._tiles.sizes), np.uint32), len(self._low)
        cost = 10 * groups * table.size * table.width
        parts = min(-(-int(cost) // 10**7), groups)
        workers.each(lambda part: _mark(search, part, parts, found), parts, cost)
        tiles = np.flatnonzero(found)
        lanes = np.unpackbits(found[tiles].view(np.uint8), bitorder="little").view(bool)
        positions: Array = self._tiles.objects[tiles].ravel()[lanes]
        return positions


@kernel
def _fold_axis(
    values: Array, raw: Array, origin: float, unit: float, missing: float, places: Array
) -> None:
    """With a unit of 0 only equal values are near, so any place that their bits give will do."""
    for index in range(len(values)):
        if unit == 0:
            mixed = (raw[index] ^ raw[index] >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
            place = 2.0 * (mixed >> np.uint64(56)) if values[index] else 0.0
        else:
            along = min(max((values[index] - origin) / unit, -_FARTHEST), _FARTHEST) + _MARGIN
            place = abs(along - 2 * _PLEAT * np.rint(along / (2 * _PLEAT)))
        places[index] = place if values[index] == values[index] else missing


@inlined
def _outside(points: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """How far points lie outside boxes. A value that matches anything lies inside."""
    return larger(larger(low - points, points - high), 0)


@inlined
def _mark_in_group(search: _Search, group: int, block: int, probe: int, found: Array) -> None:
    tiles, probes, width = search.tiles, search.probes, search.probes.shape[1]
    distance = repeat(np.float32(0))
    for position in range(width):
        point = repeat(item(probes, (block, position, probe)))
        low, high = load(tiles.low, (group, position)), load(tiles.high, (group, position))
        distance = add_gap(distance, _outside(point, low, high), search.norm)
    near = bits(distance <= search.reach) & (1 << min(len(found) - group * WIDTH, WIDTH)) - 1
    while near:
        tile = group * WIDTH + lowest_bit(near)
        near &= near - 1
        if found[tile] != 0xFFFFFFFF:
            distance = load(tiles.start, (tile,))
            for position in range(width):
                gap = load(tiles.points, (tile, position)) - item(probes, (block, position, probe))
                distance = add_gap(distance, gap, search.norm)
            found[tile] |= bits(distance <= search.reach)


@kernel
def _mark(search: _Search, part: int, parts: int, found: Array) -> None:
    """Group by group, so that the many points pass through the cache only once."""
    for group in range(part, len(search.low), parts):
        for block in range(len(search.probes)):
            distance = repeat(np.float32(0))
            for position in range(search.probes.shape[1]):
                low, high = (
                    repeat(search.low[group, position]),
                    repeat(search.high[group, position]),
                )
                gap = _outside(load(search.probes, (block, position)), low, high)
                distance = add_gap(distance, gap, search.norm)
            near = bits(distance <= search.reach)
            near &= (1 << min(search.probe_count - block * WIDTH, WIDTH)) - 1
            while near:
                _mark_in_group(search, group, block, lowest_bit(near), found)
                near &= near - 1
