"""Brings a database from an older format to the current one, in its caller's transaction.

A reduct's answer and stored rows are carried over, since the table may have changed since its last
refresh. Their counts are made anew.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from types import ModuleType

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem
from duckrough.sql.arrow_forms import plain_array
from duckrough.sql.names import TableName, identifier
from duckrough.store.catalog import Catalog, Location, column_types, ours
from duckrough.store.edits import Edits, no_ids
from duckrough.store.entry import Entry
from duckrough.store.head import Answer, Head, Summary, new_token
from duckrough.store.history import history_rows
from duckrough.store.older import OlderState, format1, format2, format3
from duckrough.store.older.selection import current_selection
from duckrough.store.older.zones import rows_in_utc
from duckrough.store.rows import VALUES, StoredRows
from duckrough.store.tables import Store
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.columns import Column
from duckrough.table.decision import FEWEST_TO_JUDGE, is_identifier_name
from duckrough.table.fit import Fit
from duckrough.table.number_text import NumberText
from duckrough.tracking.column_plan import ColumnPlan, plan_columns
from duckrough.tracking.exchanges import run_refresh
from duckrough.tracking.reduct.judging import Merits
from duckrough.tracking.reduct.ledger import merits_of
from duckrough.tracking.reduct.refresh import Refresh
from duckrough.tracking.reduct.searching import fresh_counts
from duckrough.tracking.reduct.state import State
from duckrough.tracking.statements import Statements
from duckrough.tracking.triggers import create_triggers, drop_triggers

# Each has `read_state`, and names the `HISTORY` and all other `TABLES` that are no longer used.
_FORMATS: dict[int, ModuleType] = {1: format1, 2: format2, 3: format3}
_ROUNDING = 1e-13  # By so much may two releases differ in a score of the same counts.


def migrate(store: Store) -> None:
    found = Catalog(store.connection)
    store.create()
    versions = set()
    for location in found.tracked(store.catalog):
        if location.entry is not None and location.entry.is_outdated:
            versions.add(location.entry.format_version)
            _migrate_source(store, found, location, location.entry)
    for version in versions:
        store.drop([], _FORMATS[version].TABLES)


def _migrate_source(store: Store, found: Catalog, location: Location, entry: Entry) -> None:
    connection, table, table_id = store.connection, location.table, entry.table_id
    reader, is_first_format = _FORMATS[entry.format_version], entry.format_version == 1
    plan, older = ColumnPlan.from_json(None if is_first_format else entry.state_json), None
    # Even to describe a view would run its SQL, and a connect must run none.
    types = column_types(connection, table) if location.kind == "table" else {}
    if all(found.has_table(ours(store.catalog, *name)) for name in reader.TABLES):
        with suppress(ValueError, KeyError, TypeError):  # It is damaged.
            read = rows_in_utc(reader.read_state(connection, store.catalog, entry), entry.options)
            if read.value is not None:
                monitor = current_selection(read.value, entry.format_version, types)
                read = replace(read, value=monitor.to_bytes())
            older = read
    answer = older.head.summary.answer if older else Answer()
    if reader.HISTORY and found.has_table(history := ours(store.catalog, *reader.HISTORY)):
        _copy_history(store, history, entry, answer)
    if older is None:
        older = OlderState(Head(Summary(Answer(plan.decision, batch=store.last_batch(table_id)))))
    store.drop_state(table_id, answer)
    head = _copy_state(store, table, types, entry, older)
    if is_first_format and head.summary.layout is not None:
        names = [item["name"] for item in head.summary.layout["fit"]["attributes"]]
        plan = ColumnPlan(answer.decision, inherited=list(filter(is_identifier_name, names)))
        plan = plan_columns(connection, table, entry.options, plan) if types else plan
    had_triggers = drop_triggers(store, table)
    store.set_plan(table_id, plan.to_json())
    statements = Statements(table, entry, plan)
    if types and head.summary.layout is not None:
        # Format 1 has no digests, and writes may have passed the older triggers by.
        run_refresh(store, statements, head, "migration")
    if had_triggers:
        create_triggers(store, statements)


def _copy_history(store: Store, history: TableName, entry: Entry, answer: Answer) -> None:
    """Older formats kept the steps of the last answer only."""
    own = f"FROM {history.sql} WHERE table_id = {entry.table_id}"
    earlier = f"INSERT INTO {store.schema}.folds BY NAME {own} AND batch <> ?"
    store.connection.execute(earlier, [answer.batch])
    last = store.connection.sql(f"{own} AND batch = ?", params=[answer.batch])
    for row in last.fetchall():
        cells = dict(zip(last.columns, row, strict=True))
        store.add(entry.table_id, {"folds": history_rows(cells, answer, entry.options)})


def _copy_state(
    store: Store, table: TableName, types: Mapping[str, str], entry: Entry, older: OlderState
) -> Head:
    summary, edits = older.head.summary, None
    if older.value is not None:
        edits = Edits.of_value(older.value, no_ids(), new_token())
    if older.rows is not None:
        state, rows = State.of(summary, older.words, entry.options), older.rows
        state = replace(state, is_inherited=state.fitted_objects >= FEWEST_TO_JUDGE)
        if entry.format_version == 1:
            state = _with_decimal_marks(store, table, types, state, rows)
        state = _recounted(store, entry, state, rows)
        edits = Edits.of_all_rows(state.fit, rows, np.arange(len(rows)), no_ids(), new_token())
        summary = replace(summary, answer=state.answer, layout=state.layout)
    if edits is not None:
        store.add(entry.table_id, edits.added)
        summary = replace(summary, manifest=edits.manifest)
    head = Head(summary, older.head.problem)
    store.update_head(entry.table_id, head)
    return head


def _recounted(store: Store, entry: Entry, state: State, rows: StoredRows) -> State:
    """An answer may have been miscounted: across time zones, and in format 1 by row triggers."""
    ((threads,),) = store.connection.execute("SELECT current_setting('threads')").fetchall()
    answer, table = state.answer, rows.table(state.fit, np.flatnonzero(rows.is_object))
    with Workers(threads) as workers:
        counts = fresh_counts(Problem(table, entry.options, workers), state.reduct)
        rows.counts[rows.is_object] = counts
        merits = Merits(state, table.class_sizes, merits_of(counts, state))
        counted = np.array([merits.full_score, merits.step_scores[-1]], float)
        stored = np.array([answer.full_score, answer.scores[-1]], float)
        if np.allclose(counted, stored, rtol=_ROUNDING, atol=0, equal_nan=True):
            return state
        refreshed = Refresh(entry.options, answer, workers).of_rows(
            state, rows, 0, are_counted=True
        )
    assert refreshed.history is not None
    added = history_rows(refreshed.history, refreshed.state.answer, entry.options)
    store.add(entry.table_id, {"folds": added})
    return refreshed.state


def _with_decimal_marks(
    store: Store, table: TableName, types: Mapping[str, str], state: State, rows: StoredRows
) -> State:
    """Format 1 did not store by which mark it had read the numbers in a column of text."""
    fit = state.fit

    def marked(item: Attribute, stored: Array) -> Attribute:
        if not isinstance(item, NumericAttribute) or types.get(item.name) != "VARCHAR":
            return item
        found = store.connection.sql(f"SELECT {identifier(item.name)} FROM {table.sql}")
        cells = plain_array(found.to_arrow_table()[0].combine_chunks())
        with suppress(RoughError):  # The next refresh says why the column cannot be read.
            return _with_mark(item, Column(item.name, "VARCHAR", cells), stored, fit)
        return item

    attributes = tuple(map(marked, fit.attributes, rows.floats.T[VALUES:]))
    return replace(state, fit=replace(fit, attributes=attributes))


def _with_mark(item: NumericAttribute, column: Column, stored: Array, fit: Fit) -> Attribute:
    """The mark under which more of the cells give the stored values."""
    text, agreement = column.number_text, {}
    for mark, is_readable in ((".", text.with_point), (",", text.with_comma)):
        numbers = NumberText(item.name, text.words.filter(is_readable)).values(mark).copy()
        # Bins hide how far a value lies outside the range.
        fits = (item.low <= numbers) & (numbers <= item.high) | (fit.options.bins is None)
        item.scale(numbers, fit.options)
        agreement[mark] = np.count_nonzero(fits & np.isin(numbers, stored))
    if agreement["."] == agreement[","]:
        return item
    return replace(item, decimal_mark=max(agreement, key=agreement.__getitem__))
