"""All stored rows of a tracked table, in memory.

Rows are only ever appended, so each keeps its position, which is called its *slot*. A removed
one stays, marked as gone, until the ledger is loaded anew.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from duckrough.measures.registry import MEASURE_TYPES
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.sql.arrow_forms import end_to_end
from duckrough.store.rows import DIGEST, FULL, REDUCT, StoredRows, join_rows, keys_of
from duckrough.table.codec import vocabularies
from duckrough.tracking.reduct.lookup import Lookup
from duckrough.tracking.reduct.state import State

_SLACK = 1000  # Up to this many rows or words that are gone are not worth loading a ledger anew.


@dataclass(frozen=True)
class Revision:
    """What a refresh does to the stored rows."""

    added: StoredRows
    removed: Array  # Slots.
    recounted: Array  # Slots of rows that stay,
    counts: Array  # and their new counts.

    def __bool__(self) -> bool:
        return bool(len(self.added) or len(self.removed) or len(self.recounted))


def merits_of(counts: Array, state: State) -> Array:
    """Of some objects' counts: on all attributes, and on the reduct."""
    options = state.fit.options
    merit, parts = (
        MEASURE_TYPES[options.measure].merit_of_counts,
        (counts[:, FULL], counts[:, REDUCT]),
    )
    return np.array([merit(own[:, 0], own[:, 1], options.beta) for own in parts])


@dataclass(frozen=True)
class LedgerTotals:
    """Sums over rows, which therefore follow a revision without a look at the other rows."""

    size: int
    fingerprint: int
    class_sizes: Array
    merits: Array  # On all attributes, and on the reduct.

    @property
    def objects(self) -> int:
        return int(self.class_sizes.sum())

    @classmethod
    def of(cls, rows: StoredRows, state: State) -> "LedgerTotals":
        labels = rows.labels
        return cls(
            len(labels),
            int(rows.cells[:, DIGEST].sum()),
            np.bincount(labels[labels >= 0], minlength=len(state.fit.decision.absent(0).names)),
            merits_of(rows.counts[labels >= 0], state),
        )

    def to_json(self, state: State) -> dict[str, Any]:
        """A class that has no object left is not named."""
        sizes = zip(state.fit.decision.absent(0).names, self.class_sizes.tolist(), strict=True)
        classes = {name: size for name, size in sizes if size}
        return {"merits": self.merits.tolist(), "classes": classes}

    def exchanged(self, old: "LedgerTotals", new: "LedgerTotals") -> "LedgerTotals":
        class_sizes = new.class_sizes - old.class_sizes
        class_sizes[: len(self.class_sizes)] += self.class_sizes
        return LedgerTotals(
            self.size + new.size - old.size,
            (self.fingerprint + new.fingerprint - old.fingerprint) % 2**64,
            class_sizes,
            self.merits + new.merits - old.merits,
        )


class _Growing:
    """An array that takes appends in constant time."""

    def __init__(self, first: Array) -> None:
        self._room = self.array = first

    def append(self, more: Array) -> None:
        filled, size = len(self.array), len(self.array) + len(more)
        if size > len(self._room):
            # Room that is never written to takes no memory.
            self._room = np.empty((2 * size, *self._room.shape[1:]), self._room.dtype)
            self._room[:filled] = self.array
        if len(more):
            self._room[filled:size] = more
            self.array = self._room[:size]


class Ledger:
    """It takes over the arrays that it is given. `ids` number the rows in the stored tables."""

    def __init__(
        self, state: State, rows: StoredRows, ids: Array, totals: LedgerTotals | None = None
    ) -> None:
        self.state, self.totals = state, totals or LedgerTotals.of(rows, state)
        ends, text = end_to_end(rows.keys)
        self._cells, self._counts, self._ids = map(_Growing, (rows.cells, rows.counts, ids))
        self._key_offsets, self._key_text = _Growing(np.append(0, ends)), _Growing(text)
        self._present = _Growing(np.ones(len(rows), bool))
        self._next_id = int(ids[-1]) + 1 if len(ids) else 0

    @property
    def ids(self) -> Array:
        return self._ids.array

    def next_ids(self, count: int) -> Array:
        return np.arange(self._next_id, self._next_id + count)

    @property
    def rows(self) -> StoredRows:
        """By slot, so with those that are gone."""
        keys = keys_of(self._key_offsets.array, self._key_text.array)
        return StoredRows(self._cells.array, self._counts.array, keys)

    @property
    def is_present(self) -> Array:
        return self._present.array

    @property
    def slots(self) -> Array:
        return np.flatnonzero(self.is_present)

    @lazy_property
    def lookup(self) -> Lookup:
        return Lookup()

    def near(self, state: State, probes: StoredRows, workers: Workers) -> Array:
        """The slots of at least the objects that are neighbours of a probe, ascending."""
        slots = np.sort(self.lookup.near(self.rows, state, probes, workers))
        present: Array = slots[self.is_present[slots]]
        return present

    @property
    def nbytes(self) -> int:
        parts = self._cells, self._counts, self._ids, self._key_offsets, self._key_text
        return sum(part.array.nbytes for part in parts) + self.lookup.nbytes

    @property
    def is_mostly_gone(self) -> bool:
        """Whether it holds more rows or words that are gone than rows that are there."""
        words = map(len, vocabularies(self.state.fit).values())
        return max(len(self.is_present), *words) > 2 * self.totals.size + _SLACK

    def totals_after(self, revision: Revision, state: State) -> LedgerTotals:
        old = self.rows.take(np.concatenate([revision.recounted, revision.removed]))
        staying = old.take(np.arange(len(revision.recounted)))
        new = join_rows(StoredRows(staying.cells, revision.counts, staying.keys), revision.added)
        return self.totals.exchanged(LedgerTotals.of(old, state), LedgerTotals.of(new, state))

    def rows_after(self, revision: Revision) -> tuple[StoredRows, Array]:
        """The rows that a revision would leave, and the slots of those that are here now."""
        slots = np.setdiff1d(self.slots, revision.removed, assume_unique=True)
        kept = self.rows.take(slots)
        kept.counts[np.searchsorted(slots, revision.recounted)] = revision.counts
        return join_rows(kept, revision.added), slots

    def apply(self, revision: Revision, state: State, totals: LedgerTotals) -> None:
        self._counts.array[revision.recounted] = revision.counts
        self._present.array[revision.removed] = False
        rows = revision.added
        ends, text = end_to_end(rows.keys)
        self._ids.append(self.next_ids(len(rows)))
        self._next_id += len(rows)
        self._key_offsets.append(ends + len(self._key_text.array))
        self._key_text.append(text)
        self._cells.append(rows.cells)
        self._counts.append(rows.counts)
        self._present.append(np.ones(len(rows), bool))
        self.state, self.totals = state, totals
