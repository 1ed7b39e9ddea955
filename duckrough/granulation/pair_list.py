"""The conflicts of a set of attributes as a list. More attributes only ever shorten it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.arrays import Array
from duckrough.granulation.compiling import kernel
from duckrough.granulation.lanes import WIDTH, item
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
        return sum(len(part.first) for part in self.parts)

    def narrowed(self, attributes: Sequence[int]) -> "PairList":
        """The pairs that are still neighbours on a superset of this list's attributes."""
        known = set(self.attributes)
        combined = (*self.attributes, *(item for item in attributes if item not in known))
        if len(combined) == len(self.attributes):
            return self
        ruler = self.space.ruler(combined)

        def narrow(index: int) -> Pairs:
            source = self.parts[index]
            kept = empty_pairs(len(source.first))
            size = _narrow(source, self.space.coordinates, ruler, len(self.attributes), kept)
            for array, length in zip(kept, (size, size, size + WIDTH), strict=True):
                array.resize(length, refcheck=False)
            return kept

        parts = self.space.workers.each(narrow, len(self.parts), self.size * _CYCLES_PER_PAIR)
        if len(parts) > 1 and sum(len(part.first) for part in parts) < _SMALLEST_SHARED_LIST:
            parts = [join_pairs(parts)]
        return PairList(self.space, combined, parts)

    def section(self, start: float, stop: float) -> "PairList":
        """The pairs between two fractions of each part."""
        parts = []
        for first, second, distance in self.parts:
            lo, hi = int(len(first) * start), int(len(first) * stop)
            parts.append(Pairs(first[lo:hi], second[lo:hi], distance[lo : hi + WIDTH]))
        return PairList(self.space, self.attributes, parts)


def join_pairs(parts: Sequence[Pairs]) -> Pairs:
    distances = [part.distance[: len(part.first)] for part in parts]
    return Pairs(
        np.concatenate([part.first for part in parts]),
        np.concatenate([part.second for part in parts]),
        np.concatenate([*distances, np.zeros(WIDTH, np.float32)]),
    )


@kernel
def _narrow(source: Pairs, coordinates: Array, ruler: Ruler, known: int, kept: Pairs) -> int:
    """Filter by one new attribute after the other, then settle the doubtful pairs."""
    size, doubtful = len(source.first), 0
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
