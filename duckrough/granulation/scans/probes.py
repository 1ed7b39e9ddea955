"""The steps of a scan in which one tile, in the lanes, meets the objects of a group of tiles.

A *probe* is one such object: its values are repeated in every lane, and so meet the whole tile.
It is *live* while some lane may be its neighbour.
Each step is a tight loop of its own that leaves its result in a buffer. One nested loop would
spend half its time on the branches that the CPU mispredicts.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.granulation.geometry.reach import near_probes, point_distances, settle
from duckrough.granulation.geometry.ruler import (
    CHEBYSHEV,
    NO_ATTRIBUTE,
    PLAIN_EUCLIDEAN,
    Ruler,
    add_gap,
)
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
    bits,
    count_bits,
    fold,
    item,
    lane_numbers,
    lane_sum,
    load,
    lowest_bit,
    pack,
    repeat,
    signs,
    store,
)

BATCH = 128  # Live probes whose distances stay in the first cache.
_STAGE = 8  # Attributes before the first look at which probes are still live.

Bounds: TypeAlias = tuple[np.float32, np.float32]  # A ruler's `sure` and `maybe`.


class Batch(NamedTuple):
    """Live probes."""

    places: Array
    rows: Array  # Of their distances.
    is_live: Array  # [row]
    distances: Array  # [row, lane]. The last row is where each distance starts.


class Probes(NamedTuple):
    masks: Array  # [tile in group]: the probes to measure
    whole_masks: Array  # The same for the probes that are neighbours of the whole tile.
    places: Array  # Of the probes to measure: tile * WIDTH + lane.
    batch: Batch

    @classmethod
    def allocate(cls) -> "Probes":
        masks, whole_masks = np.zeros((2, WIDTH), np.int64)
        places = np.zeros(WIDTH * WIDTH + WIDTH, np.uint32)
        distances = aligned_empty((BATCH + 1, WIDTH), np.float32)
        live_places, rows, is_live = np.zeros((3, BATCH), np.uint32)
        return cls(masks, whole_masks, places, Batch(live_places, rows, is_live, distances))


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
def probe_at(batch: Batch, index: int) -> tuple[int, Lanes]:
    """A live probe's place and distances."""
    return int(item(batch.places, index)), load(batch.distances, (item(batch.rows, index),))


@inlined
def _measure(
    batch: Batch, live: int, own: Array, others: Array, span: range, norm: int, bounds: Bounds
) -> tuple[int, int]:
    sure = maybe = fold(lane_numbers() < 0)
    for index in range(live):
        place, distance = probe_at(batch, index)
        at = (place >> LANE_BITS) * own.size + (place & WIDTH - 1)
        for position in range(span.start, span.stop):
            # This way round, the subtraction itself loads the tile.
            gap = repeat(item(others, at + position * WIDTH)) - load(own, (position,))
            distance = add_gap(distance, gap, norm)
        near = fold(distance <= bounds[1])
        sure, maybe = sure + fold(distance <= bounds[0]), maybe + near
        store(batch.distances, (index,), distance)
        batch.is_live[np.uint64(index)] = signs(near)
    return -lane_sum(sure), lane_sum(sure - maybe)


@inlined
def add_attributes(
    batch: Batch, live: int, own: Array, others: Array, span: range, norm: int, bounds: Bounds
) -> tuple[int, int, int]:
    """Measure a batch on more attributes. `own` has the tile's points, and `others` all tiles'.

    Gives the sure pairs of neighbours, the doubtful ones, and how many probes stay live.
    """
    if norm == CHEBYSHEV:  # The usual cases are spelled out, so that their loops have no branch.
        sure, doubtful = _measure(batch, live, own, others, span, CHEBYSHEV, bounds)
    elif norm != PLAIN_EUCLIDEAN:
        sure, doubtful = _measure(batch, live, own, others, span, norm, bounds)
    elif own.size == WIDTH:
        sure, doubtful = _measure(batch, live, own, others, range(1), PLAIN_EUCLIDEAN, bounds)
    else:
        sure, doubtful = _measure(batch, live, own, others, span, PLAIN_EUCLIDEAN, bounds)
    # The distances stay where they are: to close them up, each probe would wait for the last.
    kept = 0
    for start in range(0, live, WIDTH):
        alive = bits(load(batch.is_live, start) > 0) & (1 << min(live - start, WIDTH)) - 1
        pack(batch.places, kept, load(batch.places, start), alive)
        pack(batch.rows, kept, lane_numbers() + start, alive)
        kept += count_bits(alive)
    return sure, doubtful, kept


@inlined
def measure_probes(
    own: Tiles, tile: int, others: Tiles, ruler: Ruler, probes: Probes, start: int, stop: int
) -> tuple[int, int, int]:
    """Measure the collected probes from `start` on, at most BATCH, as `add_attributes` does."""
    batch, live, width = probes.batch, min(stop - start, BATCH), own.points.shape[1]
    for offset in range(0, live, WIDTH):
        store(batch.places, offset, load(probes.places, start + offset))
        store(batch.rows, offset, repeat(np.uint32(BATCH)))
    store(batch.distances, (BATCH,), load(own.start, (tile,)))
    lo, hi, bounds = 0, _STAGE, (ruler.sure, ruler.maybe)
    while True:
        span = range(lo, min(hi, width))
        sure, doubtful, live = add_attributes(
            batch, live, own.points[tile], others.points, span, ruler.norm, bounds
        )
        if not live or hi >= width:
            return sure, doubtful, live
        lo, hi = hi, hi + hi // 2


@inlined
def confirmed(tiles: Tiles, tile: int, ruler: Ruler, batch: Batch, doubtful: int) -> int:
    """How many of a batch's doubtful pairs are neighbours."""
    found = index = 0
    while doubtful:
        place, distance = probe_at(batch, index)
        if signs(fold(distance <= ruler.maybe) - fold(distance <= ruler.sure)):
            lanes = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
            member = item(tiles.objects, place)
            found += count_bits(settle(ruler, NO_ATTRIBUTE, tiles, tile, lanes, member))
            doubtful -= count_bits(lanes)
        index += 1
    return found
