"""A fold: takes in what changed in a tracked table, and keeps its reduct up to the goal.

It changes nothing, so it can be interrupted, and run again.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from duckrough.errors import RoughError
from duckrough.measures.base import lowest_merit
from duckrough.measures.registry import MEASURE_TYPES
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem
from duckrough.table.decision import FEWEST_TO_JUDGE, refuse_many_classes
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Encoded
from duckrough.table.fitting import Labelled, kept_attributes
from duckrough.tracking.answer import Answer, history_entry
from duckrough.tracking.delivery import Delivery, source_of
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.comparison import Comparison, column_types
from duckrough.tracking.reduct.increments import revision_of, stored_counts
from duckrough.tracking.reduct.ledger import Ledger, Revision, Totals
from duckrough.tracking.reduct.refitting import is_table_due, outsiders_of, young_attributes
from duckrough.tracking.reduct.regrowing import recounted, regrown, step_scores
from duckrough.tracking.reduct.rows import FULL, REDUCT, Rows, make_rows
from duckrough.tracking.reduct.state import Outsiders, State


@dataclass(frozen=True)
class Folded:
    state: State
    rows: Revision | Rows  # A revision of the stored rows, or all rows anew.
    totals: Totals
    history: dict[str, Any] | None  # None if no object has changed.


class Fold:
    def __init__(self, options: Options, earlier: Answer, workers: Workers) -> None:
        self._options, self._earlier, self._workers = options, earlier, workers
        self._measure = MEASURE_TYPES[options.measure]
        self._started = time.perf_counter()

    def afresh(self, table: Delivery, deleted: int) -> Folded:
        """Fit roles and ranges, and search from no attribute."""
        options = replace(self._options, decision=self._earlier.decision or self._options.decision)
        labelled = Labelled(table.source, options)
        encoded = labelled.fit()
        state = State(
            encoded.fit,
            column_types(table.source),
            encoded.table.size,
            Answer(),
            young_attributes(encoded.table, (), {}),
            outsiders_of(labelled, encoded.fit.roles, Outsiders()),
        )
        action = "rebuilt" if self._earlier.batch else "built"
        return self._from_scratch(state, table, encoded, deleted, action)

    def of_table(self, ledger: Ledger, comparison: Comparison, rebuild: bool = False) -> Folded:
        table = comparison.table
        if rebuild or self._needs_refit(comparison):
            return self.afresh(table, comparison.count_deleted())
        before, change = ledger.state, comparison.change
        encoded = comparison.refitted() if comparison.to_fit else comparison.encoded
        state = State(
            replace(encoded.fit, roles=comparison.roles),
            comparison.types,
            before.fitted_objects,
            before.answer,
            young_attributes(encoded.table, comparison.to_fit, before.young)
            if comparison.to_fit
            else before.young,
            outsiders_of(comparison.labelled, comparison.roles, before.outsiders),
        )
        is_news = bool(comparison.to_fit or before.is_miscounted or change.object_count)
        has_same_cells = (
            not comparison.to_fit and state.outsiders.counters == before.outsiders.counters
        )
        if has_same_cells and not before.is_miscounted:
            return self.of_change(ledger, state, change)
        folded = self._from_scratch(state, table, encoded, len(change.deleted), "folded")
        return folded if is_news else replace(folded, state=state, history=None)

    def of_change(self, ledger: Ledger, state: State, change: Change) -> Folded:
        deleted = len(change.deleted)
        if change.object_count > ledger.totals.objects - deleted:
            # Counting the objects that are left is then quicker than comparing with the change.
            nothing = Revision(
                change.added, change.removed, change.removed[:0], change.added.counts[:0]
            )
            rows = ledger.rows_after(nothing)[0]
            objects = np.flatnonzero(rows.is_object)
            return self._count(state, rows, rows.table(state.fit, objects), deleted, "folded")
        self._workers.stage = "counting neighbours"
        revision = revision_of(change, ledger, state, self._workers)
        totals = ledger.totals_after(revision, state)
        if not change.object_count:
            return Folded(state, revision, totals, None)
        self._refuse_many_classes(state, totals.class_sizes)
        scores = self._scores_if_kept(state, totals)
        if scores is None:
            rows, slots = ledger.rows_after(revision)
            table = rows.table(state.fit, np.flatnonzero(rows.is_object))
            folded = self._search(
                state, rows, Problem(table, self._options, self._workers), deleted, "folded"
            )
            counts, added = rows.counts[: len(slots)], rows.section(len(slots), len(rows))
            differs = (counts != ledger.rows.counts[slots]).any(axis=1)
            return replace(
                folded, rows=Revision(added, change.removed, slots[differs], counts[differs])
            )
        return self._folded(
            state, revision, totals, state.answer.attributes, scores, deleted, "folded"
        )

    def _needs_refit(self, comparison: Comparison) -> bool:
        if not comparison.fit_applies:
            return True
        if comparison.state.fitted_objects < FEWEST_TO_JUDGE:
            with suppress(RoughError):
                return comparison.is_stale
            return True
        return is_table_due(comparison.state, comparison.encoded.table.size)

    def _from_scratch(
        self, state: State, table: Delivery, encoded: Encoded, deleted: int, action: str
    ) -> Folded:
        rows = make_rows(table, encoded, state.outsiders, self._workers)
        return self._count(state, rows, encoded.table, deleted, action)

    def _count(
        self, state: State, rows: Rows, table: DecisionTable, deleted: int, action: str
    ) -> Folded:
        """Count the rows, whose objects are the table's, and go on from the state's reduct."""
        self._refuse_many_classes(state, table.class_sizes)
        problem, objects = Problem(table, self._options, self._workers), rows.is_object
        self._workers.stage = "counting neighbours"
        full = rows.counts[objects, FULL] = stored_counts(problem.space, range(table.width))
        is_whole = len(state.reduct) == table.width
        rows.counts[objects, REDUCT] = (
            full if is_whole else stored_counts(problem.space, state.reduct)
        )
        totals = Totals.of(rows, state)
        scores = self._scores_if_kept(state, totals) if action == "folded" else None
        if scores is None:
            return self._search(state, rows, problem, deleted, action)
        names = [table.names[attribute] for attribute in state.reduct]
        return self._folded(state, rows, totals, names, scores, deleted, action)

    def _search(
        self, state: State, rows: Rows, problem: Problem, deleted: int, action: str
    ) -> Folded:
        """Grow the reduct, and count the rows on it."""
        table, objects, start = problem.table, rows.is_object, state.reduct
        totals, counts = Totals.of(rows, state), rows.counts[objects]
        problem.measure.remember(range(table.width), self._merits(state, totals)[1])
        chosen = regrown(problem, start, counts[:, REDUCT], self._keep(state))
        scores = step_scores(problem, chosen, is_fresh=not start)
        is_whole = len(chosen) == table.width
        rows.counts[objects, REDUCT] = (
            counts[:, FULL] if is_whole else recounted(problem, chosen, start, counts[:, REDUCT])
        )
        names = [table.names[attribute] for attribute in chosen]
        return self._folded(state, rows, Totals.of(rows, state), names, scores, deleted, action)

    def _keep(self, state: State) -> list[int]:
        if not self._options.keep:
            return []
        return kept_attributes(
            source_of(None, state.types, 0), state.fit, self._options, may_wait=True
        )

    def _merits(self, state: State, totals: Totals) -> tuple[int, int, int]:
        """Of no attribute, of all, and of the reduct."""
        sizes, classes = np.unique(totals.class_sizes, return_counts=True)
        everyone = np.array([totals.objects])
        empty = sum(
            int(size * times)
            * self._measure.merit_of_counts(everyone, size[None], self._options.beta)
            for size, times in zip(sizes, classes, strict=True)
        )
        full, reduct = totals.merits.tolist()
        return empty, full if state.fit.attributes else empty, reduct if state.reduct else empty

    def _scores_if_kept(self, state: State, totals: Totals) -> list[float | None] | None:
        """None if the reduct has to grow."""
        empty, full, reduct = self._merits(state, totals)
        if reduct < lowest_merit(full, empty, self._options.tolerance) or not set(
            self._keep(state)
        ) <= set(state.reduct):
            return None
        first, last = (
            self._measure.score_of(merit, totals.class_sizes) for merit in (empty, reduct)
        )
        return [*(None if step else first for step in range(len(state.reduct))), last]

    def _refuse_many_classes(self, state: State, class_sizes: Array) -> None:
        classes, objects = int(np.count_nonzero(class_sizes)), int(class_sizes.sum())
        refuse_many_classes(state.fit.decision.name, classes, objects)

    def _folded(
        self,
        state: State,
        rows: Revision | Rows,
        totals: Totals,
        reduct: list[str],
        scores: list[float | None],
        deleted: int,
        action: str,
    ) -> Folded:
        full_score = self._measure.score_of(self._merits(state, totals)[1], totals.class_sizes)
        batch = self._earlier.batch + 1
        answer = Answer(state.fit.decision.name, reduct, scores, full_score, totals.objects, batch)
        history = history_entry(self._earlier, answer, action, deleted, self._started)
        return Folded(replace(state, answer=answer), rows, totals, history)
