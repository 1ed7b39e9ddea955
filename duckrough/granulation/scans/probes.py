"""The steps of a scan in which one tile, in the lanes, meets the objects of a group of tiles.

A *probe* is one such object: its values are repeated in every lane, and so meet the whole tile.
It is *live* while some lane may be its neighbour.
Each step is a tight loop of its own that leaves its result in a buffer. One nested loop would
spend half its time on the branches that the CPU mispredicts.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import near_probes, point_distances, settle
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, PLAIN_EUCLIDEAN, Ruler, add_gap
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, outlined
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
    any_at_most,
    bits,
    count_bits,
    item,
    lane_numbers,
    lane_sum,
    load,
    lowest_bit,
    pack,
    repeat,
    store,
    tally,
)

BATCH = 128  # Live probes whose distances stay in the first cache.
_STAGE = 8  # Attributes before the first look at which probes are still live.


class Batch(NamedTuple):
    """Live probes."""

    places: Array
    distances: Array  # [probe, lane]


class Probes(NamedTuple):
    masks: Array  # [tile in group]: the probes to measure
    whole_masks: Array  # The same for the probes that are neighbours of the whole tile.
    places: Array  # Of the probes to measure: tile * WIDTH + lane.
    batch: Batch

    @classmethod
    def allocate(cls) -> "Probes":
        masks, whole_masks = np.zeros((2, WIDTH), np.int64)
        places = np.zeros(WIDTH * WIDTH + WIDTH, np.uint32)
        batch = Batch(np.zeros(BATCH + 1, np.uint32), aligned_empty((BATCH + 1, WIDTH), np.float32))
        return cls(masks, whole_masks, places, batch)


@inlined
def collect_probes(
    own: Tiles,
    tile: int,
    others: Tiles,
    group: int,
    near: int,
    ruler: Ruler,
    tests_whole: bool,
    probes: Probes,
) -> tuple[int, int]:
    """Collect the probes of a group's near tiles that may have a neighbour in this tile.

    Gives their number, and that of the probes left out as neighbours of the whole tile.
    """
    waiting, whole_probes = near, 0
    while waiting:
        slot = lowest_bit(waiting)
        waiting &= waiting - 1
        mask = near_probes(own, tile, others, group * WIDTH + slot, ruler)
        if tests_whole:
            farthest = point_distances(own, tile, others, group * WIDTH + slot, ruler.norm, True)
            whole = probes.whole_masks[np.uint64(slot)] = bits(farthest <= ruler.sure)
            whole_probes += count_bits(whole)
            mask &= ~whole
        probes.masks[np.uint64(slot)] = mask
    count = 0
    while near:
        slot = lowest_bit(near)
        near &= near - 1
        mask = item(probes.masks, slot)
        pack(probes.places, count, lane_numbers() + (group * WIDTH + slot) * WIDTH, mask)
        count += count_bits(mask)
    return count, whole_probes


@inlined
def put_probe(batch: Batch, live: int, place: int, distance: Lanes, bound: np.float32) -> int:
    """Append a probe if it is live, without a branch. Gives the batch's new size."""
    store(batch.distances, (live,), distance)
    batch.places[np.uint64(live)] = place
    return live + int(any_at_most(distance, bound))


@inlined
def _add_gaps(
    own: Array, others: Array, span: range, norm: int, bound: np.float32, batch: Batch, count: int
) -> int:
    """Two probes share each load of the tile. An odd one out stands for both."""
    size, live = own.size, 0
    for index in range(0, count, 2):
        following = min(index + 1, count - 1)
        first_place, second_place = item(batch.places, index), item(batch.places, following)
        first_at = int(first_place >> LANE_BITS) * size + int(first_place & WIDTH - 1)
        second_at = int(second_place >> LANE_BITS) * size + int(second_place & WIDTH - 1)
        first = load(batch.distances, (index if span.start else BATCH,))
        second = load(batch.distances, (following if span.start else BATCH,))
        for position in range(span.start, span.stop):
            lanes = load(own, (position,))
            first = add_gap(first, lanes - item(others, first_at + position * WIDTH), norm)
            second = add_gap(second, lanes - item(others, second_at + position * WIDTH), norm)
        live = put_probe(batch, live, first_place, first, bound)
        if following > index:
            live = put_probe(batch, live, second_place, second, bound)
    return live


@outlined
def _measure_stage(
    own: Array, others: Array, span: range, norm: int, bound: np.float32, batch: Batch, count: int
) -> int:
    if norm == PLAIN_EUCLIDEAN:  # The usual case, spelled out to have no branch.
        return _add_gaps(own, others, span, PLAIN_EUCLIDEAN, bound, batch, count)
    return _add_gaps(own, others, span, norm, bound, batch, count)


@inlined
def measure_probes(
    own: Tiles, tile: int, others: Tiles, ruler: Ruler, probes: Probes, start: int, stop: int
) -> int:
    """Measure the collected probes from `start` on, at most BATCH. Gives how many are live."""
    batch, live, width = probes.batch, min(stop - start, BATCH), own.points.shape[1]
    for offset in range(0, live, WIDTH):
        store(batch.places, offset, load(probes.places, start + offset))
    store(batch.distances, (BATCH,), load(own.start, (tile,)))  # Where each distance starts.
    lo, hi = 0, _STAGE
    while True:
        span = range(lo, min(hi, width))
        live = _measure_stage(
            own.points[tile], others.points, span, ruler.norm, ruler.maybe, batch, live
        )
        if not live or hi >= width:
            return live
        lo, hi = hi, hi + hi // 2


@inlined
def count_batch(tiles: Tiles, tile: int, ruler: Ruler, batch: Batch, live: int) -> int:
    """The pairs of neighbours in a batch."""
    sure = maybe = repeat(np.int32(0))
    for index in range(live):
        distance = load(batch.distances, (index,))
        sure, maybe = tally(sure, distance <= ruler.sure), tally(maybe, distance <= ruler.maybe)
    found: int = lane_sum(sure)
    unsettled, index = lane_sum(maybe) - found, 0
    while unsettled:
        distance = load(batch.distances, (index,))
        doubtful = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
        if doubtful:
            member = item(tiles.objects, item(batch.places, index))
            found += count_bits(settle(ruler, NO_ATTRIBUTE, tiles, tile, doubtful, member))
            unsettled -= count_bits(doubtful)
        index += 1
    return found
