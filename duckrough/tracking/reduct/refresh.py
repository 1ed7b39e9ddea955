"""A refresh: takes in what changed in a tracked table, and keeps its reduct up to the goal.

It changes nothing, so it can be interrupted, and run again.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.store.head import Answer
from duckrough.store.history import history_entry
from duckrough.store.rows import StoredRows
from duckrough.table.copies import without_copies
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.fit import Encoded, Fit
from duckrough.table.fitting import Labelled
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.reduct.change import Change, make_rows
from duckrough.tracking.reduct.comparison import TableDiff
from duckrough.tracking.reduct.increments import revision_of
from duckrough.tracking.reduct.judging import Merits, refuse_continuous
from duckrough.tracking.reduct.ledger import Ledger, LedgerTotals, Revision
from duckrough.tracking.reduct.refitting import (
    ignored_columns,
    is_table_due,
    provisional_attributes,
)
from duckrough.tracking.reduct.searching import Solution, solve
from duckrough.tracking.reduct.state import IgnoredColumns, State


@dataclass(frozen=True)
class Refreshed:
    state: State
    rows: Revision | StoredRows  # A revision of the stored rows, or all rows anew.
    totals: LedgerTotals
    history: dict[str, Any] | None  # None if no object has changed.


class Refresh:
    def __init__(self, options: Options, earlier: Answer, workers: Workers) -> None:
        self._options, self._earlier, self._workers = options, earlier, workers
        self._started, self._action = time.perf_counter(), "folded"

    def afresh(self, table: Delivery, deleted: int, inherited: Fit | None = None) -> Refreshed:
        """Fit roles and ranges, or only the ranges of an inherited fit, and search anew."""
        options = replace(self._options, decision=self._earlier.decision or self._options.decision)
        labelled = Labelled(table.source, options, inherited.decision if inherited else None)
        if inherited:
            encoded = labelled.fit_ranges(inherited, inherited.names)
        else:
            encoded = without_copies(table.source, labelled.fit())
        state = State(
            encoded.fit,
            table.source.types,
            encoded.table.size,
            Answer(),
            provisional_attributes(encoded.table, (), {}),
            ignored_columns(labelled, encoded.fit.roles, IgnoredColumns()),
            inherited is not None,
        )
        self._action = "rebuilt" if self._earlier.batch else "built"
        return self._from_scratch(state, table, encoded, deleted)

    def of_table(self, ledger: Ledger, comparison: TableDiff, rebuild: bool = False) -> Refreshed:
        table = comparison.table
        if rebuild or self._needs_refit(comparison):
            stays = comparison.state.is_inherited and comparison.fit_applies and not rebuild
            inherited = comparison.refitted().fit if stays else None
            return self.afresh(table, comparison.count_deleted(), inherited)
        before, change = ledger.state, comparison.change
        encoded = comparison.refitted() if comparison.to_fit else comparison.encoded
        state = State(
            replace(encoded.fit, roles=comparison.roles, copies=comparison.copies),
            comparison.types,
            before.fitted_objects,
            before.answer,
            provisional_attributes(encoded.table, comparison.to_fit, before.provisional)
            if comparison.to_fit
            else before.provisional,
            ignored_columns(comparison.labelled, comparison.roles, before.ignored),
            before.is_inherited,
        )
        is_news = bool(comparison.to_fit or change.object_count)
        has_same_cells = not comparison.to_fit and state.ignored.counters == before.ignored.counters
        if has_same_cells:
            return self.of_change(ledger, state, change)
        refreshed = self._from_scratch(state, table, encoded, len(change.deleted))
        return refreshed if is_news else replace(refreshed, state=state, history=None)

    def of_change(self, ledger: Ledger, state: State, change: Change) -> Refreshed:
        deleted, none = len(change.deleted), change.removed[:0]
        if change.object_count > ledger.totals.objects - deleted:
            # Counting the objects that are left is then quicker than comparing with the change.
            uncounted = Revision(change.added, change.removed, none, change.added.counts[:0])
            return self.of_rows(state, ledger.rows_after(uncounted)[0], deleted)
        self._workers.stage = "counting neighbours"
        revision = revision_of(change, ledger, state, self._workers)
        totals = ledger.totals_after(revision, state)
        if not change.object_count:
            return Refreshed(state, revision, totals, None)
        refuse_continuous(state, totals.class_sizes)
        if Merits(state, totals.class_sizes, totals.merits).meet_the_goal:
            return self._refreshed(state, revision, totals, None, deleted)
        rows, slots = ledger.rows_after(revision)
        refreshed = self.of_rows(state, rows, deleted, are_counted=True)
        counts, added = rows.counts[: len(slots)], rows.section(len(slots), len(rows))
        differs = (counts != ledger.rows.counts[slots]).any(axis=1)
        revision = Revision(added, change.removed, slots[differs], counts[differs])
        return replace(refreshed, rows=revision)

    def of_rows(
        self, state: State, rows: StoredRows, deleted: int, are_counted: bool = False
    ) -> Refreshed:
        """Goes on from the state's reduct, and writes the counts into the rows."""
        objects = np.flatnonzero(rows.is_object)
        counts = rows.counts[objects] if are_counted else None
        solution = solve(state, rows.table(state.fit, objects), self._workers, counts)
        return self._solved(solution, rows, deleted)

    def _needs_refit(self, comparison: TableDiff) -> bool:
        if not comparison.fit_applies:
            return True
        if comparison.state.fitted_objects < FEWEST_TO_JUDGE:
            with suppress(RoughError):
                return comparison.is_stale
            return True
        return is_table_due(comparison.state, comparison.encoded.table.size)

    def _from_scratch(
        self, state: State, table: Delivery, encoded: Encoded, deleted: int
    ) -> Refreshed:
        # The rows are made last, in the memory that the search has given back.
        solution = solve(state, encoded.table, self._workers)
        rows = make_rows(table, encoded, state.ignored, self._workers)
        return self._solved(solution, rows, deleted)

    def _solved(self, solution: Solution, rows: StoredRows, deleted: int) -> Refreshed:
        state, counts, scores = solution
        rows.counts[rows.is_object] = counts
        return self._refreshed(state, rows, LedgerTotals.of(rows, state), scores, deleted)

    def _refreshed(
        self,
        state: State,
        rows: Revision | StoredRows,
        totals: LedgerTotals,
        scores: list[float | None] | None,
        deleted: int,
    ) -> Refreshed:
        merits, names = Merits(state, totals.class_sizes, totals.merits), state.fit.names
        answer = Answer(
            state.fit.decision.name,
            [names[attribute] for attribute in state.reduct],
            scores or merits.step_scores,
            merits.full_score,
            totals.objects,
            self._earlier.batch + 1,
        )
        history = history_entry(self._earlier, answer, self._action, deleted, self._started)
        return Refreshed(replace(state, answer=answer), rows, totals, history)
