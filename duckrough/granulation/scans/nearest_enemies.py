"""The Chebyshev distance, capped at 1, to each object's nearest enemy with each candidate added.

Tiles are visited in widening rings. An object stops looking once the chosen attributes alone
put a tile beyond its nearest enemy for every candidate. Only the pairs that pass that float32
test are measured, in float64, with the candidates in the lanes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import (
    box_distances,
    distances,
    enemy_tiles,
    point_distances,
    tiles_between,
)
from duckrough.granulation.geometry.ruler import CHEBYSHEV, NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT, single_enemy_distances
from duckrough.runtime.arrays import Array, aligned_empty, fixed_point_sums
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    bits,
    item,
    lane_max,
    larger,
    load,
    lowest_bit,
    magnitude,
    repeat,
    smaller,
    store,
)
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

_ANY_CLASS = -1
_FIRST_RING = 2.0**-9
_DISTANCES_PER_PART = 1_000_000


class _Search(NamedTuple):
    tiles: Tiles
    chosen: Array  # float64 [object, attribute]
    candidates: Array  # float64 [object, candidate], padded to whole vectors
    candidate_count: int
    margin: float  # How far a float32 distance may be off.
    target: int  # The class in which to look.
    all_but_one: bool = False  # Whether a candidate stands for all the others.


class NearestEnemies:
    def __init__(self, table: DecisionTable, workers: Workers) -> None:
        self._space = Space(table, 1.0, "chebyshev", workers)

    def sums(
        self, attributes: Sequence[int], candidates: Sequence[int], all_but_one: bool = False
    ) -> Array:
        """Fixed-point sums over the objects, with each candidate added, or all but it."""
        table, workers = self._space.table, self._space.workers
        if not len(attributes):

            def alone(position: int) -> Array:
                return fixed_point_sums(single_enemy_distances(table, candidates[position]))

            cost = len(candidates) * table.size * SORT_CYCLES_PER_OBJECT
            return np.stack(workers.each(alone, len(candidates), cost), axis=1)
        search = self._prepare(attributes, candidates)._replace(all_but_one=all_but_one)
        return workers.total(_sum_part, (search,), self._parts(search))

    def by_class(self, attributes: Sequence[int]) -> tuple[Array, Array]:
        """Fixed-point sums for each class: from it to the others, and from the others to it."""
        search = self._prepare(attributes, [NO_ATTRIBUTE])
        workers, parts = self._space.workers, self._parts(search)
        inward = [
            workers.total(_sum_part, (search._replace(target=label),), parts)
            for label in range(len(self._space.table.classes))
        ]
        return workers.total(_class_sums_part, (search,), parts), np.concatenate(inward, axis=1)

    def _prepare(self, attributes: Sequence[int], candidates: Sequence[int]) -> _Search:
        margin = float(self._space.ruler(attributes).maybe) - 1
        chosen = self._by_object(attributes, len(attributes))
        extra = self._by_object(candidates, -(-len(candidates) // WIDTH) * WIDTH)
        tiles = make_tiles(self._space, attributes)
        return _Search(tiles, chosen, extra, len(candidates), margin, _ANY_CLASS)

    def _by_object(self, attributes: Sequence[int], width: int) -> Array:
        table = self._space.table
        by_object = aligned_empty((table.size, width), np.float64)
        by_object[:] = 0
        if attributes[0] != NO_ATTRIBUTE:
            values = table.values[list(attributes)]
            # The cap makes any gap from 1 up infinite, so codes and this stand-in are far enough.
            if not table.match_missing:
                values[np.isnan(values)] = -np.finfo(float).max
            by_object[:, : len(attributes)] = values.T
        return by_object

    def _parts(self, search: _Search) -> int:
        count = len(search.tiles.sizes)
        cost = len(search.chosen) * (
            count * search.chosen.shape[1] + 100 * search.candidates.shape[1]
        )
        return max(
            self._space.workers.split(cost, count),
            min(search.candidates.size // _DISTANCES_PER_PART, count),
        )


def _distances(search: _Search, part: int, parts: int) -> tuple[Array, Array]:
    """[candidate, object] for the objects of a part, and their labels."""
    tiles = search.tiles
    own = np.arange(part, len(tiles.sizes), parts)
    own = own[tiles.labels[own] != search.target]
    nearest = aligned_empty((len(own), WIDTH, search.candidates.shape[1]), np.float64)
    nearest[..., : search.candidate_count], nearest[..., search.candidate_count :] = 1, 0
    gaps = aligned_empty((len(tiles.low), WIDTH), np.float32)
    _find(search, own, gaps, np.empty(WIDTH, np.float32), nearest)
    return nearest[occupied(tiles)[own], : search.candidate_count].T, np.repeat(
        tiles.labels[own], tiles.sizes[own]
    )


def _sum_part(search: _Search, part: int, parts: int) -> Array:
    return fixed_point_sums(_distances(search, part, parts)[0])


def _class_sums_part(search: _Search, part: int, parts: int) -> Array:
    nearest, labels = _distances(search, part, parts)
    classes = range(len(search.tiles.class_starts) - 1)
    return np.stack([fixed_point_sums(nearest[0, labels == label]) for label in classes], axis=1)


@inlined
def _approach_without_each(
    search: _Search, member: int, enemy: int, base: float, nearest: Array, at: int
) -> None:
    """Only the candidate with the widest gap changes the distance by its absence."""
    widest, second, position = base, base, 0
    for column in range(search.candidate_count):
        gap = abs(search.candidates[member, column] - search.candidates[enemy, column])
        if gap > widest:
            widest, second, position = gap, widest, column
        elif gap > second:
            second = gap
    for column in range(search.candidate_count):
        distance = second if column == position else widest
        nearest.flat[at + column] = min(item(nearest, at + column), distance)


@inlined
def _approach(
    search: _Search, member: int, other: int, lanes: int, nearest: Array, at: int
) -> float:
    """Measure one object against some of a tile. Gives the farthest of its nearest enemies."""
    chosen, candidates = search.chosen, search.candidates
    count, width = chosen.shape[1], candidates.shape[1]
    while lanes:
        enemy = item(search.tiles.objects, (other, lowest_bit(lanes)))
        lanes &= lanes - 1
        base = 0.0
        for position in range(count):
            gap = abs(
                item(chosen, member * count + position) - item(chosen, enemy * count + position)
            )
            base = gap if gap > base else base
        if search.all_but_one:
            _approach_without_each(search, member, enemy, base, nearest, at)
            continue
        for column in range(0, width, WIDTH):
            gaps = load(candidates, member * width + column) - load(
                candidates, enemy * width + column
            )
            store(
                nearest,
                at + column,
                smaller(larger(magnitude(gaps), base), load(nearest, at + column)),
            )
    farthest = repeat(0.0)
    for column in range(0, width, WIDTH):
        farthest = larger(farthest, load(nearest, at + column))
    reach: float = lane_max(farthest)
    return reach


@kernel
def _find(search: _Search, own: Array, gaps: Array, reaches: Array, nearest: Array) -> None:
    tiles, width = search.tiles, search.candidates.shape[1]
    for index in range(len(own)):
        tile = own[index]
        for probe in range(WIDTH):
            reaches[probe] = 1 + search.margin if probe < tiles.sizes[tile] else -1
        for group in range(len(gaps)):
            store(gaps, (group,), box_distances(tiles, tile, tiles, group, CHEBYSHEV, False))
        inner, outer = np.float32(-1), np.float32(0)
        while inner < lane_max(load(reaches, 0)):
            for group in range(len(gaps)):
                near = bits(load(gaps, (group,)) <= outer) & bits(load(gaps, (group,)) > inner)
                near &= enemy_tiles(tiles, tile, group)
                if search.target != _ANY_CLASS:
                    starts = tiles.class_starts
                    near &= tiles_between(group, starts[search.target], starts[search.target + 1])
                while near:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    probes = bits(
                        point_distances(tiles, other, tiles, tile, CHEBYSHEV, False)
                        <= load(reaches, 0)
                    )
                    while probes:
                        probe = lowest_bit(probes)
                        probes &= probes - 1
                        lanes = bits(
                            distances(tiles, other, tiles, tile, probe, CHEBYSHEV)
                            <= item(reaches, probe)
                        )
                        if lanes:
                            member, at = (
                                item(tiles.objects, (tile, probe)),
                                (index * WIDTH + probe) * width,
                            )
                            reach = _approach(search, member, other, lanes, nearest, at)
                            reaches[probe] = reach + search.margin if reach > 0 else -1
            inner, outer = outer, max(outer * np.float32(2), np.float32(_FIRST_RING))
