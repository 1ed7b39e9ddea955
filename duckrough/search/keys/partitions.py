"""Which rows are equal on a set of columns."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lazy import pc
from duckrough.runtime.workers import Workers
from duckrough.table.columns import Column

_CACHED_ROWS = 30_000_000  # Of partitions on several columns, at about 5 bytes each.
_LARGE = 1_000_000
_ROWS_PER_ENTRY = 200  # What an entry takes in memory by itself.


class Partition(NamedTuple):
    """Groups of equal rows, end to end. A row that equals no other is left out."""

    rows: Array
    ends: Array

    @property
    def duplicates(self) -> int:
        return len(self.rows) - len(self.ends)

    def head(self, size: int) -> "Partition":
        if size >= len(self.rows):
            return self
        ends = self.ends[: np.searchsorted(self.ends, np.int32(size))]
        return Partition(self.rows[:size], np.append(ends, np.int32(size)))

    def pairs(self) -> tuple[Array, Array]:
        """Each duplicate, and the row before it in its group."""
        goes_on = np.ones(len(self.rows), bool)
        goes_on[self.ends - 1] = False
        places = np.flatnonzero(goes_on)
        return self.rows[places + 1], self.rows[places]


class Partitions:
    """`cells` gives a column, and its cells' ranks if their bytes do not tell which are equal."""

    def __init__(
        self,
        cells: Callable[[int], tuple[Column, pa.Array | None]],
        width: int,
        size: int,
        workers: Workers,
    ) -> None:
        self._cells, self.width, self.size = cells, width, size
        self.codes = np.empty((width, size), np.int32)
        self._nulls = np.empty((width, -(-size // 8)), np.uint8)
        self.distinct, (pairs, triples) = np.empty(width, int), np.empty((2, width))

        def encode(index: int) -> None:
            column, ranks = cells(index)
            self._nulls[index] = np.packbits(pc.is_null(column.batches))
            self.codes[index] = _codes(column.batches if ranks is None else ranks)
            if self.size > _LARGE:  # Arrow would keep its hash table's memory for itself.
                pa.default_memory_pool().release_unused()
            counts = np.bincount(self.codes[index])
            self.distinct[index], counts = len(counts), counts[counts > 1].astype(float)
            pairs[index] = counts @ (counts - 1)
            triples[index] = counts @ ((counts - 1) * (counts - 2))

        workers.each(encode, self.width, 50 * self.codes.size)
        # For each column, the chance that two rows are equal, and that a third then equals them.
        self.pair_chance = pairs / max(self.size * (self.size - 1), 1)
        self.third_chance = triples / np.maximum(pairs * (self.size - 2), 1)
        self._counts = np.zeros(self.distinct.max(), np.int32)
        self._buffers = np.empty((3, self.size), np.int32)
        everything = Partition(np.arange(self.size, dtype=np.int32), np.array([self.size], "i4"))
        self._whole: dict[tuple[int, ...], Partition] = {(): everything}
        self._recent: dict[tuple[tuple[int, ...], int], Partition] = {}
        self._cached_rows = 0

    def column(self, index: int) -> Column:
        return self._cells(index)[0]

    def ordered(self, columns: Iterable[int]) -> tuple[int, ...]:
        """Those that part most rows come first, which leaves least to do for the others."""
        return tuple(sorted(columns, key=lambda column: (self.pair_chance[column], column)))

    def of(self, columns: Iterable[int], most_rows: int | None = None) -> Partition:
        """With `most_rows`, only of that many rows, in whole groups of the finest column."""
        ordered = self.ordered(columns)
        if ordered[:1] not in self._whole:
            self._whole[ordered[:1]] = self.split(self._whole[()], ordered[0])[0]
        partition = self._whole[ordered[:1]].head(most_rows or self.size)
        size = len(partition.rows)
        for length in range(2, len(ordered) + 1):
            if not len(partition.rows):
                break
            key = ordered[:length], size
            if key not in self._recent:
                self._recent[key] = self.split(partition, ordered[length - 1])[0]
                self._cached_rows += len(self._recent[key].rows) + _ROWS_PER_ENTRY
            partition = self._recent[key] = self._recent.pop(key)  # The latest stand last.
        while self._cached_rows > _CACHED_ROWS:
            oldest = self._recent.pop(next(iter(self._recent)))
            self._cached_rows -= len(oldest.rows) + _ROWS_PER_ENTRY
        return partition

    def nulls(self, columns: Iterable[int]) -> int:
        """The rows with a NULL in any of them."""
        return int(np.bitwise_count(np.bitwise_or.reduce(self._nulls[list(columns)])).sum())

    def split(self, partition: Partition, column: int) -> tuple[Partition, int]:
        """With one more column. Also gives the rows that lack their group's commonest value."""
        cells, rows, ends = self._buffers
        size, groups, exceptions = _split(
            *partition, self.codes[column], self._counts, cells, rows, ends
        )
        return Partition(rows[:size].copy(), ends[:groups].copy()), exceptions


def _codes(cells: pa.Array | pa.ChunkedArray) -> Array:
    """The values numbered from 0. NULL is one of them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.indices
    if pa.types.is_floating(cells.type):  # Neither zero's sign nor the bits of a NaN count.
        cells = pc.if_else(pc.is_nan(cells), np.nan, pc.add(cells, 0.0))
    encoded = pa.chunked_array(cells.dictionary_encode("encode"))
    return np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])


@kernel
def _split(
    rows: Array,
    ends: Array,
    codes: Array,
    counts: Array,
    cells: Array,
    new_rows: Array,
    new_ends: Array,
) -> tuple[int, int, int]:
    """A counting sort of each group. `counts` is all zeros, before and after."""
    for place in range(len(rows)):  # In a loop of their own, the misses of the cache overlap.
        cells[place] = codes[np.uint32(rows[place])]
    start = size = groups = exceptions = 0
    for end in ends:
        if end - start == 2 and cells[start] != cells[start + 1]:  # By far the usual case.
            start, exceptions = end, exceptions + 1
            continue
        commonest = 0
        for code in cells[start:end]:
            counts[np.uint32(code)] += 1
            commonest = max(commonest, counts[np.uint32(code)])
        for place in range(start, end if commonest > 1 else start):
            code = np.uint32(cells[place])
            if counts[code] > 1:  # From now on it holds ~(the value's next place).
                size, counts[code] = size + counts[code], ~size
                new_ends[groups] = size
                groups += 1
            if counts[code] < 0:
                new_rows[~counts[code]] = rows[place]
                counts[code] -= 1
        for code in cells[start:end]:
            counts[np.uint32(code)] = 0
        exceptions += end - start - commonest
        start = end
    return size, groups, exceptions
