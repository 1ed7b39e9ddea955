"""A refresh of a tracked reduct, from what SQL sends to what it stores."""

from dataclasses import replace

import numpy as np

from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.edits import Edits, no_ids
from duckrough.store.head import Damaged, Head, Summary
from duckrough.store.rows import StoredRows
from duckrough.tracking.delivery import Delivery, WrittenBatch
from duckrough.tracking.exchange import refuse_large_table
from duckrough.tracking.reduct.batch import change_of_batch
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.comparison import TableDiff
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.refresh import Refresh, Refreshed
from duckrough.tracking.reduct.state import State
from duckrough.tracking.reduct.storing import edits_of, load_ledger
from duckrough.tracking.write import Outcome, Write


class ReductWrite(Write):
    _state: Ledger | None
    _change: tuple[State, Change] | None = None
    _found_ids = no_ids()  # Of stored rows that could not be loaded.

    def _load(self) -> Ledger:
        objects, counts = self._stored_rows()
        try:
            return load_ledger(objects, counts, self.summary, self.options)
        except Damaged:
            self._found_ids = np.union1d(objects.field("object"), counts.field("object"))
            raise

    def _needs_table(self, batch: WrittenBatch | None, workers: Workers) -> bool:
        refuse_large_table(self.entry, self.facts.size)
        if batch is not None and self._state is not None:
            self._change = change_of_batch(self._state, batch, self.facts, workers)
        return self._change is None

    @lazy_property
    def _table(self) -> Delivery:
        return self._delivery("table")

    def _refresh(self, workers: Workers) -> Outcome:
        ledger, earlier = self._state, self.summary.answer
        refresh = Refresh(replace(self.options, decision=self.plan.decision), earlier, workers)
        if ledger is None:
            refreshed = refresh.afresh(self._table, earlier.objects)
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
            edits = self._replace(ledger, refreshed, refreshed.rows)
        state, totals = refreshed.state, refreshed.totals
        summary = Summary(
            state.answer,
            size=totals.size,
            fingerprint=totals.fingerprint,
            layout=state.layout,
            totals=totals.to_json(state),
        )
        return replace(self._outcome(summary, edits), history=refreshed.history)

    def _revise(self, ledger: Ledger, refreshed: Refreshed, revision: Revision) -> Edits | None:
        if not revision and refreshed.state.layout == self.summary.layout:
            return None
        edits = edits_of(ledger, revision, refreshed.state, self.summary.manifest, self.token)
        self._state = None  # Should memory run out half way, no broken ledger is cached.
        ledger.apply(revision, refreshed.state, refreshed.totals)
        self._state = None if ledger.is_worn else ledger
        return edits

    def _replace(self, ledger: Ledger | None, refreshed: Refreshed, rows: StoredRows) -> Edits:
        earlier = self._found_ids if ledger is None else ledger.ids[ledger.slots]
        ids = earlier.max(initial=-1) + 1 + np.arange(len(rows))
        edits = Edits.of_all_rows(refreshed.state.fit, rows, ids, earlier, self.token)
        ledger = Ledger(refreshed.state, rows, ids, refreshed.totals)
        self._state = None if ledger.is_worn else ledger
        return edits
