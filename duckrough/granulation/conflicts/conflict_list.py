"""The conflicts of a set of attributes as a list. More attributes only ever shorten it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.granulation.geometry.ruler import (
    NO_ATTRIBUTE,
    Ruler,
    add_gap,
    are_neighbors,
)
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.tile_scan import PairBuffer, empty_pairs
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, item, load, lowest_bit, store
from duckrough.runtime.lazy import lazy_property

_CYCLES_PER_PAIR = 6
_SMALLEST_SHARED_LIST = 100_000


@dataclass(frozen=True)
class ConflictList:
    space: Space
    attributes: tuple[int, ...]
    parts: list[PairBuffer]

    @lazy_property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def narrowed(self, attributes: Sequence[int]) -> "ConflictList":
        """The pairs that are still neighbours on a superset of this list's attributes."""
        known = set(self.attributes)
        combined = (*self.attributes, *(item for item in attributes if item not in known))
        if len(combined) == len(self.attributes):
            return self
        ruler = self.space.ruler(combined)

        def narrow(index: int) -> PairBuffer:
            source = self.parts[index]
            kept = narrow_pairs(source, self.space.coordinates, ruler, len(self.attributes))
            # Copying a short result frees the room that it did not need.
            return join_pairs([kept]) if kept.size * 2 < source.size else kept

        parts = self.space.workers.each(narrow, len(self.parts), self.size * _CYCLES_PER_PAIR)
        if len(parts) > 1 and sum(part.size for part in parts) < _SMALLEST_SHARED_LIST:
            parts = [join_pairs(parts)]
        return ConflictList(self.space, combined, parts)

    def section(self, start: float, stop: float) -> "ConflictList":
        """The pairs between two fractions of each part."""
        parts = []
        for first, second, distance, size in self.parts:
            lo, hi = int(size * start), int(size * stop)
            parts.append(PairBuffer(first[lo:], second[lo:], distance[lo:], hi - lo))
        return ConflictList(self.space, self.attributes, parts)


def narrow_pairs(source: PairBuffer, coordinates: Array, ruler: Ruler, known: int) -> PairBuffer:
    """The pairs that are neighbours by the ruler, of whose attributes the first are known."""
    kept = empty_pairs(source.size)
    return kept._replace(
        size=_narrow(source, coordinates, ruler, known, np.zeros(512, np.float32), kept)
    )


def join_pairs(parts: Sequence[PairBuffer]) -> PairBuffer:
    joined = empty_pairs(sum(part.size for part in parts))
    for field, array in enumerate(joined[:3]):
        np.concatenate([part[:3][field][: part.size] for part in parts], out=array[: joined.size])
    return joined


@inlined
def _extend_batch(
    source: PairBuffer,
    start: int,
    size: int,
    coordinates: Array,
    column: int,
    norm: int,
    batch: Array,
) -> None:
    for index in range(size):
        first, second = item(source.first, start + index), item(source.second, start + index)
        batch[np.uint64(index)] = item(coordinates, column + first) - item(
            coordinates, column + second
        )
    for index in range(0, size, WIDTH):
        store(batch, index, add_gap(load(source.distance, start + index), load(batch, index), norm))


@kernel
def _narrow(
    source: PairBuffer, coordinates: Array, ruler: Ruler, known: int, batch: Array, kept: PairBuffer
) -> int:
    """Filter by one new attribute after the other. Doubtful pairs are settled at the last."""
    total = source.size
    for position in range(known, len(ruler.attributes)):
        column, count = ruler.attributes[position] * coordinates.shape[1], 0
        is_last = position + 1 == len(ruler.attributes)
        for start in range(0, total, len(batch)):
            size = min(total - start, len(batch))
            _extend_batch(source, start, size, coordinates, column, ruler.norm, batch)
            for offset in range(0, size, WIDTH):
                at, distance = start + offset, load(batch, offset)
                near = bits(distance <= ruler.maybe) & (1 << min(size - offset, WIDTH)) - 1
                doubtful = near & bits(distance > ruler.sure) if is_last else 0
                while doubtful:
                    lane = lowest_bit(doubtful)
                    doubtful &= doubtful - 1
                    if not are_neighbors(
                        ruler, NO_ATTRIBUTE, source.first[at + lane], source.second[at + lane]
                    ):
                        near ^= 1 << lane
                while near:
                    lane, slot = lowest_bit(near), np.uint64(count)
                    near &= near - 1
                    kept.first[slot], kept.second[slot] = (
                        item(source.first, at + lane),
                        item(source.second, at + lane),
                    )
                    kept.distance[slot] = item(batch, offset + lane)
                    count += 1
        total, source = count, kept
    return total
