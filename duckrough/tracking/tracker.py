"""Starting, refreshing and ending the tracking of a source, on a given connection."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.names import TableName, fold_case
from duckrough.tracking.answer import Answer
from duckrough.tracking.catalog import (
    Catalog,
    Location,
    is_referenced,
    no_such_table,
    not_tracked,
    refuse_unsuitable,
)
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.entry import Entry
from duckrough.tracking.format1.migration import migrate
from duckrough.tracking.head import Head, Summary
from duckrough.tracking.planning import plan_columns
from duckrough.tracking.statements import STORE, Statements
from duckrough.tracking.store import Store, transaction
from duckrough.tracking.triggers import TRIGGER_COUNT
from duckrough.tracking.write import Outcome, Purpose

_NOTES = {
    "immediate": (
        "Triggers now fold every write. Writers must have registered duckrough and have this "
        "database as their current one. DuckDB refuses MERGE INTO, renames, and dropping or "
        "retyping a column. mode := 'deferred' costs writers nothing."
    ),
    "deferred": "Writers are not affected. The answer is stale from a write until rough_refresh.",
}
_REFERENCED = (
    "A foreign key references this table, so DuckDB now refuses to update or upsert a "
    "referenced row. If you need to, track it with mode := 'deferred'."
)


class Tracker:
    """Each command gives a report: the row that its SQL function returns."""

    def __init__(
        self, connection: DuckDBPyConnection, name: str, possible: Sequence[TableName]
    ) -> None:
        self._connection, self._name, self._possible = connection, name, possible

    def track(self, options_json: str, mode: str, temporary: Sequence[str]) -> dict[str, Any]:
        """`temporary` names the caller's TEMP tables and views."""
        self._refuse_hidden(temporary)
        with self._transaction():
            location = self._existing()
            table, is_new = location.table, location.entry is None
            refuse_unsuitable(self._connection, location, mode)
            store = Store(self._connection, table.catalog)
            if is_new:
                store.create()
                store.add_entry(table, options_json)
            entry = Catalog(self._connection).entries(table.catalog)[table.key]
            if entry.options_json != options_json:
                raise RoughError(
                    f"{shown(self._name)} is already tracked with other options; "
                    "call rough_untrack first, which drops its history"
                )
            try:
                outcome = self._fold(table, entry, "refresh")
                if is_new and outcome.head.problem is not None:
                    raise RoughError(outcome.head.problem)
            except RoughError:
                if is_new:  # The transaction may be the caller's, and go on.
                    store.remove(table, entry)
                raise
            is_hindered = mode == "immediate" and is_referenced(self._connection, table)
        notes = (outcome.note, _NOTES[mode], _REFERENCED * is_hindered)
        return self._report(entry, outcome, " ".join(filter(None, notes)))

    def refresh(self, rebuild: bool = False) -> dict[str, Any]:
        with self._transaction():
            location = self._existing()
            entry = location.entry
            if entry is None:
                raise not_tracked(self._name)
            refuse_unsuitable(self._connection, location, entry.options.mode)
            outcome = self._fold(location.table, entry, "rebuild" if rebuild else "refresh")
        return self._report(
            entry, outcome, outcome.note if outcome.history else "Nothing has changed."
        )

    def untrack(self) -> dict[str, Any]:
        with self._transaction():
            location = self._locate()
            if location is None or location.entry is None:
                raise not_tracked(self._name)
            refuse_unsuitable(self._connection, location, "deferred")
            store = Store(self._connection, location.table.catalog)
            store.create()
            head = store.head(location.entry.table_id) or Head()
            store.remove(location.table, location.entry)
        return self._report(location.entry, Outcome(Head(head.summary)), "No longer tracked.")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with transaction(self._connection):
                yield
        except duckdb.TransactionException as error:
            if "conflict" not in str(error).lower():
                raise
            raise duckdb.TransactionException(
                f"another transaction has written to {shown(self._name)} or to what is stored "
                "about it. Try again once that has ended. If it is your own, this error has "
                "aborted it: roll back, and next time commit it before the CALL, or use "
                "duckrough.refresh and its like, which join it"
            ) from error

    def _locate(self) -> Location | None:
        catalog = Catalog(self._connection)
        location = catalog.locate(self._possible)
        if location is None or not catalog.is_outdated(location.table.catalog):
            return location
        refuse_unsuitable(self._connection, location, "deferred")
        migrate(self._connection, location.table.catalog)
        return self._locate()

    def _existing(self) -> Location:
        location = self._locate()
        if location is None or location.kind is None:
            raise no_such_table(self._name)
        _, schema, table = location.table
        if schema == STORE or (schema == "rough" and table.startswith("tracked_")):
            raise RoughError(f"{shown(self._name)} belongs to duckrough; track a table of your own")
        return location

    def _refuse_hidden(self, temporary: Sequence[str]) -> None:
        """Other functions would read the TEMP one."""
        for catalog, _, table in (table.folded for table in self._possible):
            if catalog == "temp" and table in map(fold_case, temporary):
                raise RoughError(
                    f"{shown(self._name)} names a TEMP table or view, which cannot be tracked; "
                    "drop it, or write another table's name in full, as database.schema.table"
                )

    def _fold(self, table: TableName, entry: Entry, purpose: Purpose) -> Outcome:
        """It also restores whatever is missing: our tables, the head, and the triggers."""
        store, table_id = Store(self._connection, table.catalog), entry.table_id
        store.create()
        stored, head = ColumnPlan.from_json(entry.state_json), store.head(table_id)
        if head is None:
            head = Head(Summary(Answer(stored.decision, batch=store.last_batch(table_id))))
            store.replace_head(table_id, head)
        plan = plan_columns(self._connection, table, entry.options, stored)
        if plan != stored:
            store.set_plan(table_id, plan)
        outcome = store.fold(Statements(table, table_id, plan), head, purpose)
        is_armed = plan == stored and len(store.triggers(entry)) == TRIGGER_COUNT
        if entry.options.mode == "immediate" and not is_armed:
            store.drop_triggers(table)
            store.create_triggers(table, table_id, plan)
        return outcome

    def _report(self, entry: Entry, outcome: Outcome, note: str | None) -> dict[str, Any]:
        """Call it after the commit, so that `rough_status` shows a problem too."""
        if outcome.head.problem is not None:
            raise RoughError(outcome.head.problem)
        answer, history = outcome.head.summary.answer, outcome.history or {}
        return {
            "source": self._name,
            "mode": entry.options.mode,
            "batch": answer.batch,
            "objects": answer.objects,
            "attributes": answer.attributes,
            "added": history.get("added", []),
            "removed": history.get("removed", []),
            "note": note,
        }
