"""All stored rows of a tracked table, in memory.

Rows are only ever appended, so each keeps its slot. A removed one stays, marked as gone, until
the ledger is made anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.measures.registry import MEASURE_TYPES
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.tracking.log import end_to_end
from duckrough.tracking.reduct.lookup import Lookup
from duckrough.tracking.reduct.rows import DIGEST, FULL, REDUCT, Rows, join_rows
from duckrough.tracking.reduct.state import State


@dataclass(frozen=True)
class Revision:
    """What a fold does to the stored rows."""

    added: Rows
    removed: Array  # Slots.
    recounted: Array  # Slots of rows that stay,
    counts: Array  # and their new counts.


@dataclass(frozen=True)
class Totals:
    """Sums over rows, which therefore follow a revision without a look at the other rows."""

    size: int
    fingerprint: int
    class_sizes: Array
    merits: Array  # On all attributes, and on the reduct.

    @property
    def objects(self) -> int:
        return int(self.class_sizes.sum())

    @classmethod
    def of(cls, rows: Rows, state: State, chosen: Array | slice = slice(None)) -> "Totals":
        labels, options = rows.labels[chosen], state.fit.options
        counts, merit = (
            rows.counts[chosen][labels >= 0],
            MEASURE_TYPES[options.measure].merit_of_counts,
        )
        return cls(
            len(labels),
            int(rows.cells[chosen, DIGEST].sum()),
            np.bincount(labels[labels >= 0], minlength=len(state.fit.decision.absent(0).names)),
            np.array(
                [
                    merit(counts[:, part][:, 0], counts[:, part][:, 1], options.beta)
                    for part in (FULL, REDUCT)
                ]
            ),
        )

    def exchanged(self, old: "Totals", new: "Totals") -> "Totals":
        class_sizes = new.class_sizes - old.class_sizes
        class_sizes[: len(self.class_sizes)] += self.class_sizes
        return Totals(
            self.size + new.size - old.size,
            (self.fingerprint + new.fingerprint - old.fingerprint) % 2**64,
            class_sizes,
            self.merits + new.merits - old.merits,
        )


class _Growing:
    """An array that takes appends in constant time."""

    def __init__(self, first: Array) -> None:
        self._room, self._size = first, len(first)

    @property
    def array(self) -> Array:
        return self._room[: self._size]

    def append(self, more: Array) -> None:
        size = self._size + len(more)
        if size > len(self._room):
            # Room that is never written to takes no memory.
            room = np.empty((2 * size, *self._room.shape[1:]), self._room.dtype)
            room[: self._size] = self.array
            self._room = room
        self._room[self._size : size], self._size = more, size


def keys_of(offsets: Array, text: Array) -> pa.Array:
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text)
    )


class Ledger:
    def __init__(self, state: State, rows: Rows, revisions: Sequence[Revision] = ()) -> None:
        self.state = state
        self._cells, self._counts = _Growing(rows.cells[:0]), _Growing(rows.counts[:0])
        self._key_offsets, self._key_text = (
            _Growing(np.zeros(1, np.int64)),
            _Growing(np.empty(0, np.uint8)),
        )
        self._present = _Growing(np.empty(0, bool))
        self._append(rows)
        for revision in revisions:
            self._revise(revision)
        self.totals = Totals.of(self.rows, state, self.slots)

    @property
    def rows(self) -> Rows:
        """By slot, so with those that are gone."""
        keys = keys_of(self._key_offsets.array, self._key_text.array)
        return Rows(self._cells.array, self._counts.array, keys)

    @property
    def is_present(self) -> Array:
        return self._present.array

    @property
    def slots(self) -> Array:
        return np.flatnonzero(self.is_present)

    @lazy_property
    def lookup(self) -> Lookup:
        return Lookup()

    @property
    def nbytes(self) -> int:
        rows = self.rows
        return int(rows.cells.nbytes + rows.counts.nbytes + rows.keys.nbytes + self.lookup.nbytes)

    def totals_after(self, revision: Revision, state: State) -> Totals:
        old = self.rows.take(np.concatenate([revision.recounted, revision.removed]))
        staying = old.take(np.arange(len(revision.recounted)))
        new = join_rows(Rows(staying.cells, revision.counts, staying.keys), revision.added)
        return self.totals.exchanged(Totals.of(old, state), Totals.of(new, state))

    def rows_after(self, revision: Revision) -> tuple[Rows, Array]:
        """The rows that a revision would leave, and the slots of those that are here now."""
        stays = self.is_present.copy()
        stays[revision.removed] = False
        slots = np.flatnonzero(stays)
        kept = self.rows.take(slots)
        kept.counts[np.searchsorted(slots, revision.recounted)] = revision.counts
        return join_rows(kept, revision.added), slots

    def apply(self, revision: Revision, state: State, totals: Totals) -> None:
        self._revise(revision)
        self.state, self.totals = state, totals

    def _revise(self, revision: Revision) -> None:
        self._append(revision.added)
        self._counts.array[revision.recounted] = revision.counts
        self._present.array[revision.removed] = False

    def _append(self, rows: Rows) -> None:
        ends, text = end_to_end(rows.keys)
        self._key_offsets.append(ends + len(self._key_text.array))
        self._key_text.append(text)
        self._cells.append(rows.cells)
        self._counts.append(rows.counts)
        self._present.append(np.ones(len(rows), bool))
