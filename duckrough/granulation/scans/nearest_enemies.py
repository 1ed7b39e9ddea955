"""The Chebyshev distance, capped at 1, to each object's nearest enemy with each candidate added.

Tiles are visited in widening rings. An object stops looking once the chosen attributes alone
put a tile beyond its nearest enemy for every candidate. Only the pairs that pass that float32
test are measured, in float64, with the candidates in the lanes.

An object's *limit* is that distance on all attributes. Only enemies nearer than its limit can
matter, and they get fewer with each round. Once they are few they are listed, and the object
needs no more scans.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import (
    box_distances,
    distances,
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
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

_ANY_CLASS = -1
_LISTED = 32  # The most enemies in an object's list.
_FIRST_RING = 2.0**-9
_DISTANCES_PER_PART = 1_000_000


class _Values(NamedTuple):
    chosen: Array  # float64 [object, attribute]
    candidates: Array  # float64 [object, candidate], padded to whole vectors
    candidate_count: int
    limits: Array  # [object]
    all_but_one: bool = False  # Whether a candidate stands for all the others.


class _Search(NamedTuple):
    values: _Values
    own: Tiles  # The objects whose enemies are sought.
    tiles: Tiles  # All objects.
    margin: float  # How far a float32 distance may be off.
    target: int = _ANY_CLASS  # The class in which to look.
    room: int = 0  # For each object's list.


class _Lists(NamedTuple):
    objects: Array
    sizes: Array  # [object]. Above the room, the list is not whole.
    enemies: Array  # [object, room]

    def take(self, rows: Array | slice) -> "_Lists":
        return _Lists(*(array[rows] for array in self))


class NearestEnemies:
    def __init__(self, table: DecisionTable, workers: Workers) -> None:
        self._space = Space(table, 1.0, "chebyshev", workers)
        self._last_round: frozenset[int] | None = None
        self._lists: list[_Lists] = []  # Whole on the attributes of the last round.

    @lazy_property
    def limits(self) -> Array:
        table, workers = self._space.table, self._space.workers
        everything = range(table.width)
        search = self._search(everything, self._values(everything, [NO_ATTRIBUTE]))
        limits = np.empty(table.size)
        for nearest, lists in workers.gather(_distances, (search,), self._parts(search)):
            limits[lists.objects] = nearest[0]
        return limits

    def sums(
        self,
        attributes: Sequence[int],
        candidates: Sequence[int],
        all_but_one: bool = False,
        objects: Array | None = None,
    ) -> Array:
        """Fixed-point sums over the objects, with each candidate added, or all but it.

        To sum over only some `objects` needs some attributes.
        """
        table, workers = self._space.table, self._space.workers
        if not len(attributes):

            def alone(position: int) -> Array:
                return fixed_point_sums(single_enemy_distances(table, candidates[position]))

            cost = len(candidates) * table.size * SORT_CYCLES_PER_OBJECT
            return np.stack(workers.each(alone, len(candidates), cost), axis=1)
        values = self._values(attributes, candidates)._replace(all_but_one=all_but_one)
        search = self._search(attributes, values, objects)
        return workers.total(_sum_part, (search,), self._parts(search))

    def round_sums(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        """`sums` for the rounds of a search. A round on its own does not pay for the limits."""
        last, self._last_round = self._last_round, frozenset(chosen)
        if not last or not last <= self._last_round:
            self._lists = []
            return self.sums(chosen, candidates)
        workers, lists = self._space.workers, self._lists
        values = self._values(chosen, candidates)._replace(limits=self.limits)
        is_listed = np.zeros(len(self.limits), bool)
        for listed in lists:
            is_listed[listed.objects] = True
        cost = 50 * np.count_nonzero(is_listed) * values.candidates.shape[1]
        sums = workers.each(lambda part: _sum_listed(values, lists[part]), len(lists), cost)
        if not is_listed.all():
            search = self._search(chosen, values, np.flatnonzero(~is_listed))._replace(room=_LISTED)
            for found, listed in workers.gather(_list_part, (search,), self._parts(search)):
                sums.append(found)
                lists += [listed] * bool(len(listed.objects))
        return np.asarray(np.sum(sums, axis=0))

    def by_class(self, attributes: Sequence[int]) -> tuple[Array, Array]:
        """Fixed-point sums for each class: from it to the others, and from the others to it."""
        search = self._search(attributes, self._values(attributes, [NO_ATTRIBUTE]))
        table, workers, parts = self._space.table, self._space.workers, self._parts(search)
        inward = [
            workers.total(_sum_part, (search._replace(target=label),), parts)
            for label in range(len(table.classes))
        ]
        outward = workers.total(_class_sums_part, (search, table.labels), parts)
        return outward, np.concatenate(inward, axis=1)

    def _values(self, attributes: Sequence[int], candidates: Sequence[int]) -> _Values:
        chosen = self._by_object(attributes, len(attributes))
        extra = self._by_object(candidates, -(-len(candidates) // WIDTH) * WIDTH)
        return _Values(chosen, extra, len(candidates), np.ones(len(chosen)))

    def _search(
        self, attributes: Sequence[int], values: _Values, objects: Array | None = None
    ) -> _Search:
        own = tiles = make_tiles(self._space, attributes, splits_all=True)
        if objects is not None and len(objects) < self._space.table.size:
            own = make_tiles(self._space, attributes, objects, splits_all=True)
        return _Search(values, own, tiles, float(self._space.ruler(attributes).maybe) - 1)

    def _by_object(self, attributes: Sequence[int], width: int) -> Array:
        """NO_ATTRIBUTE may come last."""
        table, real = self._space.table, [at for at in attributes if at != NO_ATTRIBUTE]
        values = table.values[real]
        # The cap makes any gap from 1 up infinite, so codes and this stand-in are far enough.
        if not table.match_missing:
            values[np.isnan(values)] = -np.finfo(float).max
        by_object = aligned_empty((table.size, width), np.float64)
        by_object[:, : len(real)], by_object[:, len(real) :] = values.T, 0
        return by_object

    def _parts(self, search: _Search) -> int:
        count, width = len(search.own.sizes), search.values.candidates.shape[1]
        cost = (
            count * WIDTH * (len(search.tiles.sizes) * search.tiles.points.shape[1] + 100 * width)
        )
        return max(
            self._space.workers.split(cost, count),
            min(count * WIDTH * width // _DISTANCES_PER_PART, count),
        )


def _farthest(values: _Values, objects: Array) -> Array:
    """[object, padded candidate]: where the distances start."""
    nearest = aligned_empty((len(objects), values.candidates.shape[1]), np.float64)
    nearest[:, : values.candidate_count] = values.limits[objects, None]
    nearest[:, values.candidate_count :] = 0
    return nearest


def _distances(search: _Search, part: int, parts: int) -> tuple[Array, _Lists]:
    """[candidate, object] for the objects of a part, and their lists."""
    own = search.own
    tiles = np.arange(part, len(own.sizes), parts)
    tiles = tiles[own.labels[tiles] != search.target]
    objects, held = own.objects[tiles].ravel(), occupied(own)[tiles].ravel()
    sizes = np.full(len(objects), not search.room, np.int32)
    lists = _Lists(objects, sizes, np.empty((len(objects), search.room), np.int32))
    nearest = _farthest(search.values, objects)
    gaps = aligned_empty((len(search.tiles.low), WIDTH), np.float32)
    _find(search, tiles, gaps, np.empty(WIDTH, np.float32), nearest, lists)
    return nearest[held, : search.values.candidate_count].T, lists.take(held)


def _sum_part(search: _Search, part: int, parts: int) -> Array:
    return fixed_point_sums(_distances(search, part, parts)[0])


def _list_part(search: _Search, part: int, parts: int) -> tuple[Array, _Lists]:
    nearest, lists = _distances(search, part, parts)
    return fixed_point_sums(nearest), lists.take(lists.sizes <= search.room)


def _class_sums_part(search: _Search, labels: Array, part: int, parts: int) -> Array:
    nearest, lists = _distances(search, part, parts)
    own, classes = labels[lists.objects], range(len(search.tiles.class_starts) - 1)
    return np.stack([fixed_point_sums(nearest[0, own == label]) for label in classes], axis=1)


def _sum_listed(values: _Values, lists: _Lists) -> Array:
    nearest = _farthest(values, lists.objects)
    _go_through(values, lists, nearest)
    return fixed_point_sums(nearest[:, : values.candidate_count].T)


@inlined
def _approach_without_each(
    values: _Values, member: int, enemy: int, base: float, nearest: Array, at: int
) -> None:
    """Only the candidate with the widest gap changes the distance by its absence."""
    widest, second, position = base, base, 0
    for column in range(values.candidate_count):
        gap = abs(values.candidates[member, column] - values.candidates[enemy, column])
        if gap > widest:
            widest, second, position = gap, widest, column
        elif gap > second:
            second = gap
    for column in range(values.candidate_count):
        distance = second if column == position else widest
        nearest.flat[at + column] = min(item(nearest, at + column), distance)


@inlined
def _approach(values: _Values, enemy: int, nearest: Array, lists: _Lists, row: int) -> None:
    """Measure the object of a row against an enemy, and list that if it matters."""
    chosen, candidates, member = values.chosen, values.candidates, item(lists.objects, row)
    count, width = chosen.shape[1], candidates.shape[1]
    base, at = 0.0, row * width
    for position in range(count):
        gap = abs(item(chosen, member * count + position) - item(chosen, enemy * count + position))
        base = gap if gap > base else base
    if base >= item(values.limits, member):
        return
    size = item(lists.sizes, row)
    if size < lists.enemies.shape[1]:
        lists.enemies[row, size] = enemy
    lists.sizes[np.uint64(row)] = size + 1
    if values.all_but_one:
        _approach_without_each(values, member, enemy, base, nearest, at)
        return
    for column in range(0, width, WIDTH):
        gaps = load(candidates, member * width + column) - load(candidates, enemy * width + column)
        found = larger(magnitude(gaps), base)
        store(nearest, at + column, smaller(found, load(nearest, at + column)))


@inlined
def _reach(search: _Search, nearest: Array, lists: _Lists, row: int) -> float:
    """How far the object of a row must still look, in float32."""
    if item(lists.sizes, row) <= search.room:
        reach: float = item(search.values.limits, item(lists.objects, row))
    else:
        farthest, width = repeat(0.0), nearest.shape[1]
        for column in range(0, width, WIDTH):
            farthest = larger(farthest, load(nearest, row * width + column))
        reach = lane_max(farthest)
    return reach + search.margin if reach > 0 else -1.0


@kernel
def _go_through(values: _Values, lists: _Lists, nearest: Array) -> None:
    """Each list is written anew as it is read."""
    for row in range(len(lists.objects)):
        size, lists.sizes[row] = lists.sizes[row], 0
        for place in range(size):
            _approach(values, lists.enemies[row, place], nearest, lists, row)


@kernel
def _find(
    search: _Search, own_tiles: Array, gaps: Array, reaches: Array, nearest: Array, lists: _Lists
) -> None:
    own, tiles, starts = search.own, search.tiles, search.tiles.class_starts
    for index in range(len(own_tiles)):
        tile = own_tiles[index]
        label = own.labels[tile]
        for probe in range(WIDTH):
            reach = _reach(search, nearest, lists, index * WIDTH + probe)
            reaches[probe] = reach if probe < own.sizes[tile] else -1
        for group in range(len(gaps)):
            store(gaps, (group,), box_distances(own, tile, tiles, group, CHEBYSHEV, False))
        first, end = 0, len(tiles.sizes)
        if search.target != _ANY_CLASS:
            first, end = starts[search.target], starts[search.target + 1]
        inner, outer = np.float32(-1), np.float32(0)
        while inner < lane_max(load(reaches, 0)):
            for group in range(len(gaps)):
                near = bits(load(gaps, (group,)) <= outer) & bits(load(gaps, (group,)) > inner)
                near &= tiles_between(group, first, end)
                near &= ~tiles_between(group, starts[label], starts[label + 1])
                while near:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    to_box = point_distances(tiles, other, own, tile, CHEBYSHEV, False)
                    probes = bits(to_box <= load(reaches, 0))
                    while probes:
                        probe = lowest_bit(probes)
                        probes &= probes - 1
                        found = distances(tiles, other, own, tile, probe, CHEBYSHEV)
                        lanes, row = bits(found <= item(reaches, probe)), index * WIDTH + probe
                        while lanes:
                            enemy = item(tiles.objects, (other, lowest_bit(lanes)))
                            lanes &= lanes - 1
                            _approach(search.values, enemy, nearest, lists, row)
                            if not lanes:
                                reaches[probe] = _reach(search, nearest, lists, row)
            inner, outer = outer, max(outer * np.float32(2), np.float32(_FIRST_RING))
