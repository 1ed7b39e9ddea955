"""A fold of a tracked reduct, from what SQL sends to what it stores."""

from dataclasses import replace

from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.tracking.delivery import Batch, Delivery
from duckrough.tracking.head import Summary
from duckrough.tracking.log import Record
from duckrough.tracking.reduct.batch import change_of_batch
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.comparison import Comparison
from duckrough.tracking.reduct.fold import Fold, Folded
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.records import (
    first_record,
    ledger_of,
    next_record,
    without_unused_words,
)
from duckrough.tracking.reduct.rows import Rows
from duckrough.tracking.reduct.state import State
from duckrough.tracking.visit import refuse_large_table
from duckrough.tracking.write import Outcome, Write

# A log is compacted when its later records cost more to load than the first one.
_BYTES_PER_RECORD = 32_000  # Loading a record takes as long as loading this many bytes.
_FEWEST_RECORDS = 64


class ReductWrite(Write):
    _state: Ledger | None
    _change: tuple[State, Change] | None = None

    def _load(self, records: list[Record]) -> Ledger:
        return ledger_of(records, self.summary.answer, self.options)

    def _needs_table(self, batch: Batch | None, workers: Workers) -> bool:
        refuse_large_table(self.entry, self.facts.size)
        if batch is not None and self._state is not None:
            self._change = change_of_batch(self._state, batch, self.facts, workers)
        return self._change is None

    @lazy_property
    def _table(self) -> Delivery:
        return self._delivery("table")

    def _fold(self, workers: Workers) -> Outcome:
        ledger, earlier = self._state, self.summary.answer
        fold = Fold(replace(self.options, decision=self.plan.decision), earlier, workers)
        if ledger is None:
            folded = fold.afresh(self._table, earlier.objects)
        elif self._change is not None:
            folded = fold.of_change(ledger, *self._change)
        else:
            comparison = Comparison(self._table, ledger, workers)
            if self.purpose == "migration" and comparison.is_stale:
                return Outcome(self.head)
            folded = fold.of_table(ledger, comparison, self.purpose == "rebuild")
        if isinstance(folded.rows, Revision):
            assert ledger is not None
            outcome = self._revised(ledger, folded, folded.rows)
        else:
            outcome = self._anew(folded, folded.rows)
        return replace(outcome, history=folded.history)

    def _revised(self, ledger: Ledger, folded: Folded, revision: Revision) -> Outcome:
        record = next_record(ledger.state, folded.state, revision)
        if record is not None and self._is_due_for_compaction(record):
            return self._anew(folded, ledger.rows_after(revision)[0])
        outcome = self._outcome(_summary(folded), record.to_bytes() if record else b"", False)
        self._state = None  # Should memory run out half way, no broken ledger is cached.
        ledger.apply(revision, folded.state, folded.totals)
        self._state = ledger
        return outcome

    def _anew(self, folded: Folded, rows: Rows) -> Outcome:
        state = without_unused_words(folded.state, rows)
        outcome = self._outcome(_summary(folded), first_record(state, rows).to_bytes(), True)
        self._state = Ledger(state, rows) if self.options.mode == "immediate" else None
        return outcome

    def _is_due_for_compaction(self, record: Record) -> bool:
        log = self.summary.log
        later = log.size - log.first_size + sum(array.nbytes for array in record.arrays.values())
        return later + _BYTES_PER_RECORD * max(log.records - _FEWEST_RECORDS, 0) > log.first_size


def _summary(folded: Folded) -> Summary:
    totals = folded.totals
    return Summary(folded.state.answer, size=totals.size, fingerprint=totals.fingerprint)
