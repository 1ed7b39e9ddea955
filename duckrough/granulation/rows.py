"""The steps of a scan in which one tile, in the lanes, meets the rows of a group of tiles.

Each step is a tight loop of its own that leaves its result in a buffer. One nested loop would
spend half its time on the branches that the CPU mispredicts.
"""

from typing import NamedTuple

import numpy as np

from duckrough.arrays import Array, aligned_empty
from duckrough.granulation.compiling import inlined
from duckrough.granulation.lanes import (
    WIDTH,
    add_square,
    any_at_most,
    bits,
    count_bits,
    item,
    lane_sum,
    load,
    lowest_bit,
    repeat,
    smaller,
    store,
    tally,
)
from duckrough.granulation.reach import near_rows, point_distances, settle
from duckrough.granulation.ruler import NO_ATTRIBUTE, PLAIN_EUCLIDEAN, Ruler, extend
from duckrough.granulation.tiles import Tiles

BATCH = 64  # Rows whose distances stay in the first cache.
_STAGE = 10  # Attributes between two looks at whether any lane is still near.


class Rows(NamedTuple):
    masks: Array  # [tile in group]: the rows to measure
    whole_masks: Array  # The same for the rows that are neighbours of the whole tile.
    places: Array  # Of the rows to measure: tile * WIDTH + lane.
    distances: Array  # [row of a batch, lane]

    @classmethod
    def allocate(cls) -> "Rows":
        masks, whole_masks = np.zeros((2, WIDTH), np.int64)
        places = np.zeros(WIDTH * WIDTH + WIDTH, np.uint32)
        return cls(masks, whole_masks, places, aligned_empty((BATCH, WIDTH), np.float32))


@inlined
def collect_rows(
    own: Tiles,
    tile: int,
    others: Tiles,
    group: int,
    near: int,
    ruler: Ruler,
    tests_whole: bool,
    rows: Rows,
) -> tuple[int, int]:
    """Collect the rows of a group's near tiles that may have a neighbour in this tile.

    Gives their number, and that of the rows left out as neighbours of the whole tile.
    """
    waiting, whole_rows = near, 0
    while waiting:
        slot = lowest_bit(waiting)
        waiting &= waiting - 1
        mask = near_rows(own, tile, others, group * WIDTH + slot, ruler)
        if tests_whole:
            farthest = point_distances(own, tile, others, group * WIDTH + slot, ruler.norm, True)
            whole = rows.whole_masks[np.uint64(slot)] = bits(farthest <= ruler.sure)
            whole_rows += count_bits(whole)
            mask &= ~whole
        rows.masks[np.uint64(slot)] = mask
    count = 0
    while near:
        slot = lowest_bit(near)
        near &= near - 1
        mask, at = item(rows.masks, slot), count
        count += count_bits(mask)
        while mask:  # Sixteen at a time, wanted or not, so that this rarely branches.
            for step in range(16):
                rows.places[np.uint64(at + step)] = (group * WIDTH + slot) * WIDTH + (
                    lowest_bit(mask) & WIDTH - 1
                )
                mask &= mask - 1
            at += 16
    return count, whole_rows


@inlined
def measure_rows(
    own: Tiles, tile: int, others: Tiles, ruler: Ruler, rows: Rows, start: int, count: int
) -> None:
    """Fill in the distances of a batch, or as much of them as shows that a row is too far.

    Two rows share each load of the tile.
    """
    size, norm = own.points.shape[1] * WIDTH, ruler.norm
    for index in range(0, count, 2):
        first_place = np.int64(item(rows.places, start + index))
        second_place = np.int64(item(rows.places, start + min(index + 1, count - 1)))
        first_at = (first_place >> 5) * size + (first_place & WIDTH - 1)
        second_at = (second_place >> 5) * size + (second_place & WIDTH - 1)
        first = second = load(own.start, (tile,))
        for stage in range(0, size, _STAGE * WIDTH):
            if stage and not any_at_most(smaller(first, second), ruler.maybe):
                break
            steps = range(stage, min(stage + _STAGE * WIDTH, size), WIDTH)
            if norm == PLAIN_EUCLIDEAN:  # The usual case, spelled out to have no branch.
                for step in steps:
                    lanes = load(own.points, tile * size + step)
                    first = add_square(first, lanes - item(others.points, first_at + step))
                    second = add_square(second, lanes - item(others.points, second_at + step))
            else:
                for step in steps:
                    lanes = load(own.points, tile * size + step)
                    first = extend(first, lanes - item(others.points, first_at + step), norm)
                    second = extend(second, lanes - item(others.points, second_at + step), norm)
        store(rows.distances, (index,), first)
        store(rows.distances, (index + 1,), second)


@inlined
def live_rows(rows: Rows, count: int, bound: np.float32) -> int:
    """The bits of the rows of a measured batch that have a distance within the bound."""
    live = 0
    for index in range(count):
        live |= int(any_at_most(load(rows.distances, (index,)), bound)) << index
    return live


@inlined
def count_measured(
    tiles: Tiles, tile: int, ruler: Ruler, rows: Rows, start: int, count: int
) -> int:
    """The pairs of neighbours in a measured batch."""
    sure = maybe = repeat(np.int32(0))
    for index in range(count):
        distance = load(rows.distances, (index,))
        sure, maybe = tally(sure, distance <= ruler.sure), tally(maybe, distance <= ruler.maybe)
    found: int = lane_sum(sure)
    unsettled, index = lane_sum(maybe) - found, 0
    while unsettled:
        distance = load(rows.distances, (index,))
        doubtful = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
        if doubtful:
            member = item(tiles.objects, item(rows.places, start + index))
            found += count_bits(settle(ruler, NO_ATTRIBUTE, tiles, tile, doubtful, member))
            unsettled -= count_bits(doubtful)
        index += 1
    return found
