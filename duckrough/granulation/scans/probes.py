"""The steps of a scan in which one tile, in the lanes, meets the objects of a group of tiles.

A *probe* is one such object: its values are repeated in every lane, and so meet the whole tile.
Each step is a tight loop of its own that leaves its result in a buffer. One nested loop would
spend half its time on the branches that the CPU mispredicts.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import near_probes, point_distances, settle
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, PLAIN_EUCLIDEAN, Ruler, add_gap
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    add_square,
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
    smaller,
    store,
    tally,
)

BATCH = 64  # Probes whose distances stay in the first cache.
_STAGE = 10  # Attributes between two looks at whether any lane is still near.


class Probes(NamedTuple):
    masks: Array  # [tile in group]: the probes to measure
    whole_masks: Array  # The same for the probes that are neighbours of the whole tile.
    places: Array  # Of the probes to measure: tile * WIDTH + lane.
    distances: Array  # [probe of a batch, lane]

    @classmethod
    def allocate(cls) -> "Probes":
        masks, whole_masks = np.zeros((2, WIDTH), np.int64)
        places = np.zeros(WIDTH * WIDTH + WIDTH, np.uint32)
        return cls(masks, whole_masks, places, aligned_empty((BATCH, WIDTH), np.float32))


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
def measure_probes(
    own: Tiles, tile: int, others: Tiles, ruler: Ruler, probes: Probes, start: int, count: int
) -> None:
    """Fill in the distances of a batch, or as much of them as shows that a probe is too far.

    Two rows share each load of the tile.
    """
    size, norm = own.points.shape[1] * WIDTH, ruler.norm
    for index in range(0, count, 2):
        first_place = np.int64(item(probes.places, start + index))
        second_place = np.int64(item(probes.places, start + min(index + 1, count - 1)))
        first_at = (first_place >> LANE_BITS) * size + (first_place & WIDTH - 1)
        second_at = (second_place >> LANE_BITS) * size + (second_place & WIDTH - 1)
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
                    first = add_gap(first, lanes - item(others.points, first_at + step), norm)
                    second = add_gap(second, lanes - item(others.points, second_at + step), norm)
        store(probes.distances, (index,), first)
        store(probes.distances, (index + 1,), second)


@inlined
def live_probes(probes: Probes, count: int, bound: np.float32) -> int:
    """The bits of the probes of a measured batch that have a distance within the bound."""
    live = 0
    for index in range(count):
        live |= int(any_at_most(load(probes.distances, (index,)), bound)) << index
    return live


@inlined
def count_measured(
    tiles: Tiles, tile: int, ruler: Ruler, probes: Probes, start: int, count: int
) -> int:
    """The pairs of neighbours in a measured batch."""
    sure = maybe = repeat(np.int32(0))
    for index in range(count):
        distance = load(probes.distances, (index,))
        sure, maybe = tally(sure, distance <= ruler.sure), tally(maybe, distance <= ruler.maybe)
    found: int = lane_sum(sure)
    unsettled, index = lane_sum(maybe) - found, 0
    while unsettled:
        distance = load(probes.distances, (index,))
        doubtful = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
        if doubtful:
            member = item(tiles.objects, item(probes.places, start + index))
            found += count_bits(settle(ruler, NO_ATTRIBUTE, tiles, tile, doubtful, member))
            unsettled -= count_bits(doubtful)
        index += 1
    return found
