"""The conflicts of a set of attributes as a list. More attributes only ever shorten it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.arrays import Array
from duckrough.granulation.compiling import kernel
from duckrough.granulation.lanes import item
from duckrough.granulation.pairs import Pairs, empty_pairs
from duckrough.granulation.ruler import CHEBYSHEV, MANHATTAN, NO_ATTRIBUTE, Ruler, are_neighbors
from duckrough.granulation.space import Space

_CYCLES_PER_PAIR = 6
_SMALLEST_SHARED_LIST = 100_000


@dataclass(frozen=True)
class PairList:
    space: Space
    attributes: tuple[int, ...]
    parts: list[Pairs]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def narrowed(self, attributes: Sequence[int]) -> "PairList":
        """The pairs that are still neighbours on a superset of this list's attributes."""
        known = set(self.attributes)
        combined = (*self.attributes, *(item for item in attributes if item not in known))
        if len(combined) == len(self.attributes):
            return self
        ruler = self.space.ruler(combined)

        def narrow(index: int) -> Pairs:
            source = self.parts[index]
            kept = empty_pairs(source.size)
            size = _narrow(source, self.space.coordinates, ruler, len(self.attributes), kept)
            # Copying a short result frees the room that it did not need.
            kept = kept._replace(size=size)
            return _join([kept]) if size * 2 < source.size else kept

        parts = self.space.workers.each(narrow, len(self.parts), self.size * _CYCLES_PER_PAIR)
        if len(parts) > 1 and sum(part.size for part in parts) < _SMALLEST_SHARED_LIST:
            parts = [_join(parts)]
        return PairList(self.space, combined, parts)

    def section(self, start: float, stop: float) -> "PairList":
        """The pairs between two fractions of each part."""
        parts = []
        for first, second, distance, size in self.parts:
            lo, hi = int(size * start), int(size * stop)
            parts.append(Pairs(first[lo:], second[lo:], distance[lo:], hi - lo))
        return PairList(self.space, self.attributes, parts)


def _join(parts: Sequence[Pairs]) -> Pairs:
    joined = empty_pairs(sum(part.size for part in parts))
    for field, array in enumerate(joined[:3]):
        np.concatenate([part[:3][field][: part.size] for part in parts], out=array[: joined.size])
    return joined


@kernel
def _narrow(source: Pairs, coordinates: Array, ruler: Ruler, known: int, kept: Pairs) -> int:
    """Filter by one new attribute after the other, then settle the doubtful pairs."""
    size, doubtful = source.size, 0
    for position in range(known, len(ruler.attributes)):
        column = ruler.attributes[position] * coordinates.shape[1]
        count, doubtful = np.uint64(0), 0
        for index in range(size):
            first, second = item(source.first, index), item(source.second, index)
            gap = abs(item(coordinates, column + first) - item(coordinates, column + second))
            gap = gap if gap > 0 else np.float32(0)
            distance = item(source.distance, index)
            if ruler.norm == CHEBYSHEV:
                distance = gap if gap > distance else distance
            else:
                distance += gap if ruler.norm == MANHATTAN else gap * gap
            kept.first[count], kept.second[count], kept.distance[count] = first, second, distance
            count += np.uint64(distance <= ruler.maybe)
            doubtful += distance > ruler.sure
        doubtful -= size - int(np.int64(count))
        size, source = int(np.int64(count)), kept
    # A doubtful pair that fails gives its place to the last one.
    index = size
    while doubtful:
        index -= 1
        if item(kept.distance, index) > ruler.sure:
            doubtful -= 1
            if not are_neighbors(ruler, NO_ATTRIBUTE, kept.first[index], kept.second[index]):
                size -= 1
                kept.first[index], kept.second[index] = kept.first[size], kept.second[size]
                kept.distance[index] = kept.distance[size]
    return size
