"""Finds, among many fixed points, all that may be neighbours of a few new ones.

It may find too many, but never too few, so an exact scan of what it finds gives exact counts.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reflection import Reflection
from duckrough.granulation.geometry.ruler import add_gap
from duckrough.granulation.geometry.space import NEIGHBOR_SLACK, Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, Lanes, bits, item, larger, load, lowest_bit, repeat
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes


class _Query(NamedTuple):
    tiles: Tiles
    low: Array  # [group, attribute]: the box round a whole group of tiles
    high: Array
    probes: Array  # [tile, attribute, lane]
    probe_count: int
    norm: int
    reach: np.float32


class NearbyPoints:
    def __init__(self, table: DecisionTable, delta: float, metric: str, workers: Workers) -> None:
        self._reflection = Reflection(table, delta, metric)
        # With the origin among them, the space leaves the reflected coordinates as they are.
        places = self._reflection.places(table, table.size + 1)
        # Two halves, so that two threads can sort them into tiles.
        halves = (places[0] > np.median(np.nan_to_num(places[0, :: table.size // 999 + 1]))).astype(
            np.int32
        )
        flags = np.zeros(table.width, bool)
        reflected = DecisionTable(
            table.names, places, flags, table.origins * 0, Classes(halves, ["", ""]), True
        )
        space = Space(reflected, 1 / (1 + NEIGHBOR_SLACK), metric, workers)
        self._tiles = make_tiles(space, range(table.width), np.arange(table.size), splits_all=True)
        self._low, self._high = self._tiles.low.min(axis=2), self._tiles.high.max(axis=2)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._tiles)

    def near(self, table: DecisionTable, workers: Workers) -> Array:
        """The positions of the points that may be neighbours of this table's objects."""
        probes, reflection = self._reflection.in_lanes(table), self._reflection
        search = _Query(
            self._tiles,
            self._low,
            self._high,
            probes,
            table.size,
            reflection.norm,
            reflection.reach,
        )
        found, groups = np.zeros(len(self._tiles.sizes), np.uint32), len(self._low)
        cost = 10 * groups * table.size * table.width
        parts = min(-(-int(cost) // 10**7), groups)
        workers.each(lambda part: _mark(search, part, parts, found), parts, cost)
        tiles = np.flatnonzero(found)
        lanes = np.unpackbits(found[tiles].view(np.uint8), bitorder="little").view(bool)
        positions: Array = self._tiles.objects[tiles].ravel()[lanes]
        return positions


@inlined
def _outside(points: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """How far points lie outside boxes. A value that matches anything lies inside."""
    return larger(larger(low - points, points - high), 0)


@inlined
def _mark_in_group(search: _Query, group: int, block: int, probe: int, found: Array) -> None:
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
def _mark(search: _Query, part: int, parts: int, found: Array) -> None:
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
