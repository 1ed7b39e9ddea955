"""The few stored rows that an append can change, picked while all of them stream by.

An ETL job that connects, appends and exits so never holds the others.
"""

import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.granulation.scans.sieve import Sieve
from duckrough.measures.registry import metric_of
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.runtime.workers import Workers
from duckrough.store.checksums import MODULUS
from duckrough.store.edits import no_ids
from duckrough.store.head import Damaged, Summary
from duckrough.store.objects import are_words, items_of, read_rows, stored_objects
from duckrough.store.rows import FULL, StoredRows
from duckrough.table.codec import vocabularies
from duckrough.table.vocabulary import Vocabulary
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.reduct.change import make_rows
from duckrough.tracking.reduct.ledger import Ledger, LedgerTotals
from duckrough.tracking.reduct.lookup import axes_of
from duckrough.tracking.reduct.state import State

SIFTED_COLUMNS = ("object", "digest", "numbers", "categories")
_LARGEST_SHARE = 0.25  # With more of the rows than this, it is quicker to load them all.


class NeedsAllRows(Exception):
    """An excerpt is not enough for this refresh."""


class Excerpt(Ledger):
    """A ledger that has the totals of all rows, but only the rows picked for one batch."""

    def __init__(
        self,
        state: State,
        rows: StoredRows,
        ids: Array,
        totals: LedgerTotals,
        next_id: int,
        turn: int,
    ) -> None:
        super().__init__(state, rows, ids, totals)
        self._next_id, self.turn = next_id, turn

    @property
    def slots(self) -> NoReturn:
        raise NeedsAllRows

    def near(self, state: State, probes: StoredRows, workers: Workers) -> Array:
        return np.flatnonzero(self.rows.is_object)


class Picker:
    """Picks the rows that may be neighbours of the added ones, or have one of their row numbers."""

    def __init__(self, summary: Summary, state: State, added: StoredRows) -> None:
        self._summary, self._options = summary, state.fit.options
        self._lock = threading.Lock()
        self._picked: list[Array] | None = []  # Ids. None once it has given up.
        self._room = _LARGEST_SHARE * summary.size
        self._size = self._fingerprint = self._next_id = 0

        fit, axes = state.fit, axes_of(state)
        is_word = are_words(fit, state.width)
        self._numbers, self._categories = np.bincount(is_word, minlength=2).tolist()
        # The stored form has the numbers first, and then the categories.
        self._columns = np.argsort(np.argsort(is_word, kind="stable"))[axes]
        self._counters = {
            self._numbers - at: added.floats[:, -at]
            for at in range(1, 1 + len(state.ignored.counters))
        }
        probes = added.take(np.flatnonzero(added.is_object))
        objects = stored_objects(fit, probes, np.arange(len(probes)))
        self._words = objects.field("categories").flatten().unique()
        values = np.ascontiguousarray(self._cells(objects)[:, self._columns].T)
        table = replace(probes.table(fit, None, axes), values=values)
        self._sieve = Sieve(table, self._options.radius, metric_of(self._options))

    def take_in(self, objects: pa.StructArray) -> None:
        """Several threads may call this at once."""
        if self._picked is None:
            return
        rows = None
        with suppress(Damaged):
            rows = self._wanted(self._cells(objects))
        ids, digests = (objects.field(name).to_numpy() for name in ("object", "digest"))
        with self._lock:
            self._size += len(objects)
            self._fingerprint += int(digests.sum())
            self._next_id = max(self._next_id, int(ids.max()) + 1)
            if rows is None or len(rows) > self._room:
                self._picked = None
            elif self._picked is not None:
                self._picked.append(ids[rows])
                self._room -= len(rows)

    @property
    def ids(self) -> Array:
        return np.concatenate([no_ids(), *(self._picked or ())])

    def excerpt(self, objects: pa.StructArray, counts: pa.StructArray, turn: int) -> Excerpt:
        """Of the picked rows, as they are stored."""
        summary, options = self._summary, self._options
        if self._picked is None or summary.totals is None:
            raise NeedsAllRows
        if (self._size, self._fingerprint % MODULUS) != (summary.size, summary.fingerprint):
            raise Damaged
        wordless = State.of(summary, {}, options)
        rows, ids, words = read_rows(objects, counts, wordless.fit, wordless.width, None)
        sizes, name = summary.totals["classes"], wordless.fit.decision.name
        classes = _classes(summary.totals).words
        words[name] = words.get(name, Vocabulary()).extended(classes)
        class_sizes = np.zeros(len(words[name]), np.int64)
        class_sizes[words[name].codes(classes)] = list(sizes.values())
        merits = np.array(summary.totals["merits"])
        totals = LedgerTotals(summary.size, self._fingerprint % MODULUS, class_sizes, merits)
        if not rows.counts[rows.is_object, FULL].all():  # An object is its own neighbour.
            raise Damaged
        return Excerpt(State.of(summary, words, options), rows, ids, totals, self._next_id, turn)

    def _cells(self, objects: pa.StructArray) -> Array:
        """[row, column]. The categories that no added row has share one code."""
        numbers = items_of(objects, "numbers", self._numbers).to_numpy(zero_copy_only=False)
        cells: Array = numbers.reshape(len(objects), self._numbers)
        if self._columns.max() < self._numbers:
            return cells
        words = items_of(objects, "categories", self._categories)
        codes = pc.index_in(words, self._words).fill_null(-1).to_numpy()
        codes = np.where(words.is_null().to_numpy(zero_copy_only=False), np.nan, codes)
        return np.hstack([cells, codes.reshape(len(objects), self._categories)])

    def _wanted(self, cells: Array) -> Array | None:
        rows = self._sieve.near(cells, self._columns)
        for column, added in self._counters.items():
            if rows is not None and np.fmax.reduce(cells[:, column]) >= np.fmin.reduce(added):
                rows = np.union1d(rows, np.flatnonzero(np.isin(cells[:, column], added)))
        return rows


def picker_for(
    new: Delivery, size: int, summary: Summary, options: Options, workers: Workers
) -> Picker | None:
    """None unless the new rows were only appended, and can be read without the stored words."""
    if summary.totals is None or not len(new) or size != summary.size + len(new):
        return None
    with suppress(RoughError):
        state = State.of(summary, {str(summary.answer.decision): _classes(summary.totals)}, options)
        fit, source = state.fit, new.source
        if fit.attributes and not any(
            source.column(name, "attributes").has_padded_words for name in vocabularies(fit)
        ):
            encoded = fit.extended(source).encode(source)
            added = make_rows(new, encoded, state.ignored, workers)
            return Picker(summary, replace(state, fit=encoded.fit), added)
    return None


def _classes(totals: dict[str, Any]) -> Vocabulary:
    return Vocabulary(pa.array(list(totals["classes"]), pa.large_string()))
