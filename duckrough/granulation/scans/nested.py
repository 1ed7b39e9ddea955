"""Each object's N and S in a dozen nested neighbourhoods, for every candidate, in one pass.

The squared radii are 1, 1/2, 1/4 and so on, so a float's exponent tells which of them hold a
pair. The arithmetic is float32 without fused operations, which every CPU rounds alike.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import CHEBYSHEV, MANHATTAN, NO_ATTRIBUTE, PLAIN_EUCLIDEAN
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied, tile_columns
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    Lanes,
    exponents,
    item,
    larger,
    load,
    magnitude,
    repeat,
    smaller,
    store,
    tally,
    to_int32,
)

RADII = 12
_BUFFERED_PROBES = 96  # With one more tile this still fits the int8 counters.


class _Scan(NamedTuple):
    tiles: Tiles
    caps: Array  # The largest gap on each chosen attribute.
    columns: Array
    candidate_caps: Array
    norm: int
    prior_weight: float


class _Buffer(NamedTuple):
    distances: Array
    offsets: Array
    exponents: Array
    counts: Array  # [candidate, same or other class, radius, lane]


def class_probabilities(
    space: Space,
    caps: Array,
    attributes: Sequence[int],
    candidates: Sequence[int],
    prior_weight: float,
) -> Array:
    """[candidate, object]: the probability that the other objects give to an object's class.

    It starts as the share of the class. Each neighbourhood in turn, from the widest, corrects
    it by its own counts, against which the estimate so far weighs as `prior_weight` objects.
    """
    tiles = make_tiles(space, attributes, compact=False)
    columns = tile_columns(tiles, space.coordinates, candidates)
    norm = space.ruler(attributes, [item for item in candidates if item != NO_ATTRIBUTE]).norm
    scan = _Scan(tiles, caps[list(attributes)], columns, caps[list(candidates)], norm, prior_weight)
    count = len(tiles.sizes)
    parts = space.workers.split(
        count * space.table.size * (4 * len(attributes) + 12 * len(candidates)), count
    )
    probabilities = np.empty((len(candidates), space.table.size))
    shares = space.table.class_sizes / space.table.size
    for part, found in enumerate(space.workers.gather(_estimate_part, (scan, shares), parts)):
        held = occupied(tiles)[part::parts]
        probabilities[:, tiles.objects[part::parts][held]] = found[:, held]
    return probabilities


def _estimate_part(scan: _Scan, shares: Array, part: int, parts: int) -> Array:
    own, count = np.arange(part, len(scan.tiles.sizes), parts), len(scan.candidate_caps)
    room = _BUFFERED_PROBES + WIDTH
    buffer = _Buffer(
        aligned_empty((room, WIDTH), np.float32),
        np.empty(room, np.int64),
        aligned_empty((room, WIDTH), np.int8),
        np.zeros((count, 2, RADII, WIDTH), np.int32),
    )
    probabilities = np.empty((count, len(own), WIDTH))
    _estimate(scan, shares, own, buffer, probabilities)
    return probabilities


@inlined
def _add_capped_gap(distance: Lanes, difference: Lanes, cap: float, norm: int) -> Lanes:
    if norm == PLAIN_EUCLIDEAN:
        return distance + smaller(difference * difference, cap * cap)
    gap = smaller(larger(magnitude(difference), 0), cap)
    if norm == CHEBYSHEV:
        return larger(distance, gap * gap)
    return distance + (gap if norm == MANHATTAN else gap * gap)


@inlined
def _count_buffered(scan: _Scan, tile: int, kind: int, buffer: _Buffer, probes: int) -> None:
    for position in range(len(scan.candidate_caps)):
        own, cap = load(scan.columns, (tile, position)), item(scan.candidate_caps, position)
        for probe in range(probes):
            value = item(scan.columns, item(buffer.offsets, probe) + position * WIDTH)
            distance = _add_capped_gap(
                load(buffer.distances, (probe,)), own - value, cap, scan.norm
            )
            store(
                buffer.exponents,
                (probe,),
                exponents(distance * distance if scan.norm == MANHATTAN else distance),
            )
        for radius in range(0, RADII, 4):
            first = second = third = fourth = repeat(np.int8(0))
            for probe in range(probes):
                exponent = load(buffer.exponents, (probe,))
                first, second = (
                    tally(first, exponent < -radius),
                    tally(second, exponent < -radius - 1),
                )
                third, fourth = (
                    tally(third, exponent < -radius - 2),
                    tally(fourth, exponent < -radius - 3),
                )
            for step, found in enumerate((first, second, third, fourth)):
                at = (position, kind, radius + step)
                store(buffer.counts, at, load(buffer.counts, at) + to_int32(found))


@kernel
def _estimate(
    scan: _Scan, shares: Array, own: Array, buffer: _Buffer, probabilities: Array
) -> None:
    tiles, count = scan.tiles, len(scan.candidate_caps)
    for index in range(len(own)):
        tile, buffered = own[index], 0
        label = tiles.labels[tile]
        for other in range(len(tiles.sizes)):
            for probe in range(tiles.sizes[other]):
                distance = repeat(np.float32(0))
                for position in range(len(scan.caps)):
                    difference = load(tiles.points, (tile, position)) - item(
                        tiles.points, (other, position, probe)
                    )
                    distance = _add_capped_gap(
                        distance, difference, item(scan.caps, position), scan.norm
                    )
                store(buffer.distances, (buffered,), distance)
                buffer.offsets[np.uint64(buffered)] = other * count * WIDTH + probe
                buffered += 1
            ends_kind = other + 1 in (
                tiles.class_starts[label],
                tiles.class_starts[label + 1],
                len(tiles.sizes),
            )
            if buffered >= _BUFFERED_PROBES or ends_kind:
                _count_buffered(scan, tile, int(tiles.labels[other] != label), buffer, buffered)
                buffered = 0
        for position in range(count):
            for lane in range(WIDTH):
                probabilities[position, index, lane] = shares[label]
            for radius in range(RADII):
                for lane in range(WIDTH):
                    same = (
                        item(buffer.counts, (position, 0, radius, lane)) - 1
                    )  # Not the object itself.
                    total = same + item(buffer.counts, (position, 1, radius, lane))
                    prior = scan.prior_weight * probabilities[position, index, lane]
                    probabilities[position, index, lane] = (same + prior) / (
                        total + scan.prior_weight
                    )
                for kind in range(2):
                    store(buffer.counts, (position, kind, radius), repeat(np.int32(0)))
