"""Writes down the pairs of neighbours that a scan finds: all of them, or those of a draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import distances, neighbor_bits
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, Ruler, are_neighbors
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.granulation.scans.draws import Draw, passes_over, pick
from duckrough.granulation.scans.probes import Batch, Probes
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    count_bits,
    item,
    load,
    lowest_bit,
    pack,
    repeat,
    store,
)


class PairBuffer(NamedTuple):
    """Part of a list of pairs, with their float32 distances."""

    first: Array
    second: Array
    distance: Array
    size: int


def empty_pairs(size: int) -> PairBuffer:
    """With room at the end, as kernels read and write a vector of pairs at a time."""
    allocate = aligned_empty if size > 10_000 else np.empty  # Which is quicker for a short list.
    first, second, distance = allocate((3, size + WIDTH), np.int32)
    return PairBuffer(first, second, distance.view(np.float32), size)


def join_pairs(parts: Sequence[PairBuffer]) -> PairBuffer:
    joined = empty_pairs(sum(part.size for part in parts))
    for field, array in enumerate(joined[:3] if parts else ()):
        np.concatenate([part[:3][field][: part.size] for part in parts], out=array[: joined.size])
    return joined


@inlined
def put_pair(pairs: PairBuffer, at: int, first: int, second: int, distance: float) -> None:
    slot = np.uint64(at)
    pairs.first[slot], pairs.second[slot], pairs.distance[slot] = first, second, distance


@inlined
def _nth_bit(mask: int, rank: int) -> int:
    """A binary search without a branch."""
    position = 0
    for step in (16, 8, 4, 2, 1):
        position += step * (count_bits(mask & (1 << position + step) - 1) <= rank)
    return position


@inlined
def keep_batch(
    tiles: Tiles, tile: int, ruler: Ruler, batch: Batch, live: int, pairs: PairBuffer, size: int
) -> int:
    """Append the pairs of neighbours of a batch. Gives the new size."""
    for index in range(live):
        member = item(tiles.objects, item(batch.places, index))
        distance = load(batch.distances, (index,))
        hits = neighbor_bits(distance, ruler, NO_ATTRIBUTE, tiles, tile, member)
        pack(pairs.first, size, load(tiles.objects, (tile,)), hits)
        store(pairs.second, size, repeat(member))
        pack(pairs.distance, size, distance, hits)
        size += count_bits(hits)
    return size


@inlined
def draw_batch(
    tiles: Tiles,
    tile: int,
    ruler: Ruler,
    batch: Batch,
    live: int,
    draw: Draw,
    pairs: PairBuffer,
    size: int,
) -> int:
    """Draw among all pairs of a batch, and append the picks that are neighbours."""
    while not passes_over(draw, live * WIDTH):
        position = pick(draw)
        own = item(tiles.objects, (tile, position & WIDTH - 1))
        member = item(tiles.objects, item(batch.places, position >> LANE_BITS))
        distance = item(batch.distances, position)
        put_pair(pairs, size, own, member, distance)
        size += distance <= ruler.sure
        if (distance > ruler.sure) & (distance <= ruler.maybe):
            size += are_neighbors(ruler, NO_ATTRIBUTE, own, member)
    return size


@inlined
def draw_whole(
    tiles: Tiles,
    tile: int,
    ruler: Ruler,
    probes: Probes,
    group: int,
    whole: int,
    near: int,
    draw: Draw,
    pairs: PairBuffer,
    size: int,
) -> int:
    """The same among the pairs that boxes decided: of whole tiles, and of near tiles' probes."""
    slots, lanes, scratch = whole | near, tiles.sizes[tile], probes.batch.distances
    while slots:
        slot = lowest_bit(slots)
        slots &= slots - 1
        other = group * WIDTH + slot
        everyone = (1 << item(tiles.sizes, other)) - 1
        mask = everyone if whole >> slot & 1 else item(probes.whole_masks, slot)
        found = count_bits(mask) * lanes
        while not passes_over(draw, found):
            position = np.uint32(pick(draw))
            rank, lane = position // np.uint32(lanes), position % np.uint32(lanes)
            probe = _nth_bit(mask, int(rank))
            own, member = item(tiles.objects, (tile, lane)), item(tiles.objects, (other, probe))
            store(scratch, 0, distances(tiles, tile, tiles, other, probe, ruler.norm))
            put_pair(pairs, size, own, member, item(scratch, lane))
            size += 1
    return size
