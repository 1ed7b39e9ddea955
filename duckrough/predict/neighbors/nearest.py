"""The nearest objects of each class, found exactly.

Tiles are visited in widening rings, and a tile is skipped for each object that already has enough
neighbours nearer than its box.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import tiles_between
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied
from duckrough.predict.neighbors.distance import STEP, Placed
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.hashing import row_hashes
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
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

# A neighbour is one integer, its distance in steps and then its position, so ties have an order.
_POSITION_BITS = 32
NOBODY = 2**62
_FIRST_RING = 2.0**-5  # Each further ring is twice as wide, so a small start costs little.
_NEIGHBORS_PER_PART = 250_000  # It bounds a thread's memory.


class Neighbors(NamedTuple):
    keys: Array  # [object, class, rank]. A class with too few objects is filled up with NOBODY.
    unit: float

    @property
    def positions(self) -> Array:
        positions: Array = self.keys & (2**_POSITION_BITS - 1)
        return positions

    @property
    def distances(self) -> Array:
        distances: Array = (self.keys >> _POSITION_BITS) * (STEP * self.unit)
        return distances

    def of_any_class(self, count: int) -> "Neighbors":
        """The same with keys[object, rank]."""
        return self._replace(
            keys=np.sort(self.keys[..., :count].reshape(len(self.keys), -1))[:, :count]
        )


class NearestScan:
    """The known objects, laid out once to find the `count` nearest of each class.

    Without `by_class` all objects count as of one class.
    """

    def __init__(self, known: Placed, count: int, by_class: bool = True) -> None:
        space, self._caps, self._unit = known.space, known.caps, known.unit
        self._shape = (len(space.table.classes) if by_class else 1, count)
        # One more than `count`, since an object is not its own neighbour.
        objects = _first_copies(space, space.table.labels * by_class, count + 1)
        attributes = range(space.table.width)
        self._known = make_tiles(space, attributes, objects, by_class=by_class, splits_all=True)

    def each(
        self, rows: Space, originals: Array, answer: Callable[[Array, Neighbors], tuple[Array, ...]]
    ) -> list[Array]:
        """What `answer` makes of some rows and their neighbours, put together for all rows.

        `originals[row]` is the known object that the row is itself, or -1.
        """
        known, workers = self._known, rows.workers
        own = make_tiles(rows, range(rows.table.width), by_class=False, splits_all=True)
        as_known = own._replace(objects=originals[own.objects].astype(own.objects.dtype))
        size, found = len(own.sizes), len(originals) * self._shape[0] * self._shape[1]
        cost = len(originals) * known.points.size / 8 + 100 * found
        parts = max(workers.split(cost, size), min(found // _NEIGHBORS_PER_PART, size))

        def answer_part(part: int) -> tuple[Array, ...]:
            tiles = np.arange(part, size, parts)
            keys = np.full((len(tiles), WIDTH, *self._shape), NOBODY)
            gaps = aligned_empty((len(known.low) + 1, WIDTH), np.float32)
            _find(as_known, tiles, known, self._caps, gaps, np.empty(WIDTH, np.float32), keys)
            held = occupied(own)[tiles]
            objects = own.objects[tiles][held]
            return objects, *answer(objects, Neighbors(keys[held], self._unit))

        return in_order(workers.each(answer_part, parts, cost))


def in_order(parts: Sequence[tuple[Array, ...]]) -> list[Array]:
    """Each part has some objects, and then arrays for them. Gives those for all, in order."""
    objects, *arrays = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(objects))
    return [np.concatenate(own)[order] for own in arrays]


def _first_copies(space: Space, labels: Array, most: int) -> Array:
    """Of equal objects in one class only the first few can be anyone's neighbours.

    Without the rest, a table of few distinct rows does not take quadratic time.
    """
    hashes = row_hashes([labels, *space.coordinates], space.table.size)
    order = np.argsort(hashes, kind="stable")
    is_spare = np.zeros(len(hashes), bool)
    is_spare[order[most:]] = hashes[order[most:]] == hashes[order[:-most]]
    return np.flatnonzero(~is_spare)


@inlined
def capped(gap: Lanes, cap: float) -> Lanes:
    """A negative gap is an overlap of boxes, and NaN a missing value that matches."""
    return smaller(larger(gap, 0), cap)


@inlined
def _box(tiles: Tiles, tile: int, position: int) -> tuple[Lanes, Lanes]:
    index = (tile >> LANE_BITS, position, tile & (WIDTH - 1))
    return repeat(item(tiles.low, index)), repeat(item(tiles.high, index))


@inlined
def _box_to_boxes(own: Tiles, tile: int, known: Tiles, group: int, caps: Array) -> Lanes:
    distance = repeat(np.float32(0))
    for position in range(len(caps)):
        low, high = _box(own, tile, position)
        gap = larger(
            load(known.low, (group, position)) - high, low - load(known.high, (group, position))
        )
        distance = distance + capped(gap, item(caps, position))
    return distance


@inlined
def _points_to_box(own: Tiles, tile: int, known: Tiles, other: int, caps: Array) -> Lanes:
    distance = load(own.start, (tile,))
    for position in range(len(caps)):
        low, high = _box(known, other, position)
        points = load(own.points, (tile, position))
        distance = distance + capped(larger(points - high, low - points), item(caps, position))
    return distance


@inlined
def _point_to_points(
    own: Tiles, tile: int, probe: int, known: Tiles, other: int, caps: Array
) -> Lanes:
    distance = load(known.start, (other,))
    for position in range(len(caps)):
        gap = load(known.points, (other, position)) - item(own.points, (tile, position, probe))
        distance = distance + capped(magnitude(gap), item(caps, position))
    return distance


@inlined
def _insert(nearest: Array, key: int) -> None:
    rank = np.uint64(len(nearest) - 1)
    if key < nearest[rank]:
        while rank and key < nearest[rank - np.uint64(1)]:
            nearest[rank] = nearest[rank - np.uint64(1)]
            rank -= np.uint64(1)
        nearest[rank] = key


@kernel
def _find(
    own: Tiles, tiles: Array, known: Tiles, caps: Array, gaps: Array, reaches: Array, keys: Array
) -> None:
    """Fills keys[tile, lane, class, rank]. The other two arrays are room to work in.

    `gaps` takes a tile's distance to each known one, and in its last row one object's distances.
    `reaches` takes the distance of each object's last neighbour so far.
    """
    for index in range(len(tiles)):
        tile = tiles[index]
        for group in range(len(known.low)):
            store(gaps, (group,), _box_to_boxes(own, tile, known, group, caps))
        for label in range(keys.shape[2]):
            first, end = known.class_starts[label], known.class_starts[label + 1]
            reaches[:], nearest = -1, keys[index, :, label]  # A spare lane reaches nothing.
            reaches[: own.sizes[tile]] = (NOBODY >> _POSITION_BITS) * STEP
            inner, outer = np.float32(-1), np.float32(0)
            while inner < lane_max(load(reaches, 0)):
                for group in range(first >> LANE_BITS, (end + WIDTH - 1) >> LANE_BITS):
                    ring = bits(load(gaps, (group,)) <= outer) & bits(load(gaps, (group,)) > inner)
                    ring &= tiles_between(group, first, end)
                    while ring:
                        other = group * WIDTH + lowest_bit(ring)
                        ring &= ring - 1
                        _visit(own, tile, known, other, caps, gaps[-1], reaches, nearest)
                inner, outer = outer, max(outer * np.float32(2), np.float32(_FIRST_RING))


@inlined
def _visit(
    own: Tiles,
    tile: int,
    known: Tiles,
    other: int,
    caps: Array,
    found: Array,
    reaches: Array,
    keys: Array,
) -> None:
    probes = bits(_points_to_box(own, tile, known, other, caps) <= load(reaches, 0))
    while probes:
        probe = lowest_bit(probes)
        probes &= probes - 1
        distance = _point_to_points(own, tile, probe, known, other, caps)
        lanes = bits(distance <= item(reaches, probe))
        if lanes:
            store(found, 0, distance)
            nearest = keys[probe]
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                neighbor = item(known.objects, (other, lane))
                if neighbor != item(own.objects, (tile, probe)):
                    _insert(nearest, int(item(found, lane) / STEP) << _POSITION_BITS | neighbor)
            reaches[probe] = (nearest[-1] >> _POSITION_BITS) * STEP
