"""Writes down the pairs of neighbours that a scan finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.scans.probes import Meeting, excess_at
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import WIDTH, bits, count_bits, item, load, pack, repeat, store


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


def piece(pairs: PairBuffer, start: int, longest: int) -> PairBuffer:
    first, second, distance, size = pairs
    return PairBuffer(first[start:], second[start:], distance[start:], min(size - start, longest))


@inlined
def keep_batch(meeting: Meeting, live: int, pairs: PairBuffer, size: int) -> int:
    """Append the pairs of neighbours of a batch. Gives the new size."""
    tiles, tile, _, batch, ruler = meeting
    for index in range(live):
        place, excess = excess_at(batch, index)
        hits = bits(excess < 0)
        pack(pairs.first, size, load(tiles.objects, (tile,)), hits)
        store(pairs.second, size, repeat(item(tiles.objects, place)))
        pack(pairs.distance, size, excess + ruler.maybe, hits)
        size += count_bits(hits)
    return size
