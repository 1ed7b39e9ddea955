"""A refresh of a tracked reduct, from what SQL sends to what it stores."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.edits import Edits, no_ids
from duckrough.store.head import Damaged, Head, Summary
from duckrough.store.rows import StoredRows
from duckrough.tracking import cache
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.exchange import refuse_large_table
from duckrough.tracking.reduct.batch import change_of_batch
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.comparison import TableDiff
from duckrough.tracking.reduct.excerpt import Excerpt, NeedsAllRows, Picker, picker_for
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.refresh import Refresh, Refreshed
from duckrough.tracking.reduct.state import State
from duckrough.tracking.reduct.storing import edits_of, load_ledger
from duckrough.tracking.write import Outcome, Write

# To load and index all rows costs about as much as this many excerpts, and spares all later ones.
_MOST_EXCERPTS = 4


def tries_excerpt(table_id: int) -> bool:
    """Asked while an INSERT is planned. Either answer leads to the same refresh."""
    kept = cache.peek(table_id)
    return kept is None or (isinstance(kept, Excerpt) and kept.turn < _MOST_EXCERPTS)


class ReductWrite(Write):
    picker: Picker | None = None
    _ledger: Ledger | None = None
    _change: tuple[State, Change] | None = None  # If the batch alone tells it.
    _from_excerpt: Outcome | None = None
    _damaged_ids = no_ids()  # Of stored rows that could not be loaded.

    def _needs(self) -> Iterator[str]:
        excerpts = 0  # How many refreshes in a row, before this one, took an excerpt.
        if self.purpose == "trigger":  # Commands read what is stored, so that they find any damage.
            self._ledger = cache.take(self.entry.table_id, self.summary.manifest.revision)
        if isinstance(self._ledger, Excerpt):
            excerpts, self._ledger = self._ledger.turn, None
        refuse_large_table(self.entry, self.facts.size)
        if self._trusts_batch:
            yield "batch"
            if self._ledger is None and excerpts < _MOST_EXCERPTS:
                new, size = self._batch.new, self.facts.size
                self.picker = picker_for(new, size, self.summary, self.options, self._workers)
        if self.picker is not None:
            yield "excerpt"
            if self._is_excerpt_enough(self.picker, excerpts + 1):
                return
        if self._ledger is None:
            yield "state"
            self._load()
        if self._ledger is not None and self._trusts_batch:
            self._change = change_of_batch(self._ledger, self._batch, self.facts, self._workers)
        if self._change is None:
            yield "table"

    def _take_in(self, part: str, chunk: pa.StructArray) -> None:
        if self.picker is not None and part == "candidates":
            self.picker.take_in(chunk)
        else:
            super()._take_in(part, chunk)

    def _is_excerpt_enough(self, picker: Picker, turn: int) -> bool:
        """Only the refresh itself can tell, so it is done here."""
        with suppress(Damaged, NeedsAllRows):
            self._ledger = picker.excerpt(*self._stored_rows("picked_"), turn)
            self._change = change_of_batch(self._ledger, self._batch, self.facts, self._workers)
            if self._change is not None:
                self._from_excerpt = self._refresh(self._workers)
                return True
        self._ledger = self._change = None
        return False

    def _load(self) -> None:
        objects, counts = self._stored_rows()
        try:
            self._ledger = load_ledger(objects, counts, self.summary, self.options)
        except Damaged:
            self._damaged_ids = np.union1d(objects.field("object"), counts.field("object"))

    def run(self, workers: Workers) -> Outcome:
        outcome = self._from_excerpt or super().run(workers)
        if self._ledger is not None and self.options.mode == "immediate":
            cache.keep(self.entry.table_id, outcome.head.summary.manifest.revision, self._ledger)
        return outcome

    @lazy_property
    def _table(self) -> Delivery:
        return self._delivery("table")

    def _refresh(self, workers: Workers) -> Outcome:
        ledger, earlier = self._ledger, self.summary.answer
        refresh = Refresh(replace(self.options, decision=self.plan.decision), earlier, workers)
        if ledger is None:
            refreshed = refresh.afresh(self._table, earlier.objects)
            del self._table  # What is left cannot be interrupted, and needs as much memory again.
        elif self._change is not None:
            refreshed = refresh.of_change(ledger, *self._change)
        else:
            comparison = TableDiff(self._table, ledger, workers)
            if self.purpose == "migration" and comparison.is_stale:
                # Without a `hash_version`, the next write reads the whole table.
                return Outcome(Head(replace(self.summary, hash_version=None), self.head.problem))
            refreshed = refresh.of_table(ledger, comparison, self.purpose == "rebuild")
        if isinstance(refreshed.rows, Revision):
            assert ledger is not None
            edits = self._revise(ledger, refreshed, refreshed.rows)
        else:
            edits = self._replace(ledger, refreshed, refreshed.rows, workers.threads)
        state, totals = refreshed.state, refreshed.totals
        summary = Summary(
            state.answer,
            size=totals.size,
            fingerprint=totals.fingerprint,
            layout=state.layout,
            totals=totals.to_json(state),
        )
        return self._outcome(summary, edits, refreshed.history)

    def _revise(self, ledger: Ledger, refreshed: Refreshed, revision: Revision) -> Edits | None:
        if not revision and refreshed.state.layout == self.summary.layout:
            return None
        edits = edits_of(ledger, revision, refreshed.state, self.summary.manifest, self.token)
        self._ledger = None  # Should memory run out half way, no broken ledger is cached.
        ledger.apply(revision, refreshed.state, refreshed.totals)
        self._ledger = None if ledger.is_mostly_gone else ledger
        return edits

    def _replace(
        self, ledger: Ledger | None, refreshed: Refreshed, rows: StoredRows, threads: int
    ) -> Edits:
        earlier = self._damaged_ids if ledger is None else ledger.ids[ledger.slots]
        ids = earlier.max(initial=-1) + 1 + np.arange(len(rows))
        edits = Edits.of_all_rows(refreshed.state.fit, rows, ids, earlier, self.token, threads)
        ledger = Ledger(refreshed.state, rows, ids, refreshed.totals)
        self._ledger = None if ledger.is_mostly_gone else ledger
        return edits
