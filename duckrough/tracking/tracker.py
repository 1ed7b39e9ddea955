"""Starting, refreshing and ending the tracking of a source, on a given connection."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.sql.inputs import IS_DUCKDB_1, refuse_wide_source
from duckrough.sql.names import TableName, ascii_lower
from duckrough.store.catalog import Catalog, Location, column_types, no_such_table, not_tracked
from duckrough.store.entry import ENTRIES, FORMAT_VERSION, STORE, Entry, options_to_json
from duckrough.store.head import Answer, Head, Summary
from duckrough.store.tables import Store, transaction
from duckrough.tracking import cache
from duckrough.tracking.column_plan import ColumnPlan, plan_columns
from duckrough.tracking.exchanges import run_refresh
from duckrough.tracking.statements import Statements
from duckrough.tracking.triggers import create_triggers, drop_triggers, has_all_triggers
from duckrough.tracking.upkeep import upkeep
from duckrough.tracking.write import Outcome, Purpose

_NOTES = {
    "immediate": (
        "Triggers now refresh it at each write. Writers must have registered duckrough and have "
        "this database as their current one. DuckDB refuses MERGE INTO, renames, and dropping or "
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

    def track(self, options: Options, has_mode: bool, temporary: Sequence[str]) -> dict[str, Any]:
        """`has_mode` tells that one was given. `temporary` names the caller's TEMP relations."""
        options_json, mode = options_to_json(options), options.mode
        self._refuse_hidden(temporary)
        with self._transaction():
            location = self._existing(self._locate())
            table, is_new = location.table, location.entry is None
            self._refuse_unsuitable(location, mode)
            store = Store(self._connection, table.catalog)
            if is_new:
                refuse_wide_source(len(column_types(self._connection, table)), options.attributes)
                store.create()
                store.add_entry(table, options_json)
            else:
                self._take_mode(store, location, options, has_mode)
            entry = Catalog(self._connection).entries(table.catalog)[table.key]
            try:
                outcome = self._refresh(table, entry, "refresh")
                if is_new and outcome.head.problem is not None:
                    raise RoughError(outcome.head.problem)
            except RoughError:
                if is_new:  # The transaction may be the caller's, and go on.
                    _remove(store, table, entry)
                raise
            is_hindered = mode == "immediate" and Catalog(self._connection).is_referenced(table)
        notes = (outcome.note, _NOTES[mode], _REFERENCED * is_hindered)
        return self._report(entry, outcome, " ".join(filter(None, notes)))

    def refresh(self, rebuild: bool = False) -> dict[str, Any]:
        with self._transaction():
            location = self._locate()
            if location is not None and location.kind is not None:
                table, _, entry = self._existing(location)
                if entry is None:
                    raise not_tracked(self._name)
                self._refuse_unsuitable(location, entry.options.mode)
                outcome = self._refresh(table, entry, "rebuild" if rebuild else "refresh")
        self._existing(location)  # After the commit, so that a gone source's rows stay dropped.
        assert entry is not None
        note = outcome.note if outcome.history else "Nothing has changed."
        return self._report(entry, outcome, note)

    def untrack(self) -> dict[str, Any]:
        with self._transaction():
            location = self._locate()
            if location is None or location.entry is None:
                raise not_tracked(self._name)
            store = Store(self._connection, location.table.catalog)
            store.create()
            head = store.head(location.entry.table_id) or Head()
            _remove(store, location.table, location.entry)
        return self._report(location.entry, Outcome(Head(head.summary)), "No longer tracked.")

    def _take_mode(
        self, store: Store, location: Location, options: Options, has_mode: bool
    ) -> None:
        """The other options must be the stored ones, or be left out beside a mode."""
        table, _, entry = location
        assert entry is not None
        switched = options_to_json(replace(entry.options, mode=options.mode))
        is_only_mode = has_mode and options == Options(mode=options.mode)
        if not (is_only_mode or switched == options_to_json(options)):
            raise RoughError(
                f"{shown(self._name)} is already tracked with other options; "
                "call rough_untrack first, which drops its history"
            )
        if options.mode != entry.options.mode:
            store.create()
            store.set_options(entry.table_id, switched)
            drop_triggers(store, table)
            cache.forget(entry.table_id)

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
        """It also does the upkeep of the source's database."""
        found = Catalog(self._connection)
        location = found.locate(self._possible)
        if location is None:
            return None
        table, _, entry = location
        if entry is not None and found.is_read_only(table.catalog):
            entry.refuse_older_than(FORMAT_VERSION)
        found.refuse_unwritable(table.catalog)
        upkeep(Store(self._connection, table.catalog), found)
        return found.locate(self._possible)

    def _existing(self, location: Location | None) -> Location:
        if location is None or location.kind is None:
            raise no_such_table(self._name)
        _, schema, table = location.table
        if schema == (STORE,) or (*schema, table) == ENTRIES:
            raise RoughError(f"{shown(self._name)} belongs to duckrough; track a table of your own")
        return location

    def _refuse_unsuitable(self, location: Location, mode: str) -> None:
        found, table = Catalog(self._connection), location.table
        if mode != "immediate":
            return
        if location.kind == "view":
            cause = f"{shown(table.table)} is a view, and triggers need a table, not a view"
        elif IS_DUCKDB_1:
            cause = f"triggers need DuckDB 2, and this is {duckdb.__version__}"
        elif found.triggers(table, "ROW"):
            cause = f"{shown(table.table)} has a FOR EACH ROW trigger, which cannot run with ours"
        elif not found.has_triggers(table.catalog):
            cause = (
                f"the database {shown(table.catalog)} has the storage format of DuckDB 1.x, "
                "which has no triggers"
            )
        else:
            return
        raise RoughError(f"{cause}; use mode := 'deferred'")

    def _refuse_hidden(self, temporary: Sequence[str]) -> None:
        """Other functions would read the TEMP one."""
        for catalog, _, table in (table.lowered for table in self._possible):
            if catalog == "temp" and table in map(ascii_lower, temporary):
                raise RoughError(
                    f"{shown(self._name)} names a TEMP table or view, which cannot be tracked; "
                    "drop it, or write another table's name in full, as database.schema.table"
                )

    def _refresh(self, table: TableName, entry: Entry, purpose: Purpose) -> Outcome:
        """It also restores whatever is missing: our tables, the head, and the triggers."""
        store, table_id = Store(self._connection, table.catalog), entry.table_id
        store.create()
        stored, head = ColumnPlan.from_json(entry.state_json), store.head(table_id)
        if head is None:
            head = Head(Summary(Answer(stored.decision, batch=store.last_batch(table_id))))
            store.replace_head(table_id, head)
        plan = plan_columns(self._connection, table, entry.options, stored)
        if plan != stored:
            store.set_plan(table_id, plan.to_json())
        statements = Statements(table, entry, plan)
        outcome = run_refresh(store, statements, head, purpose)
        is_immediate = entry.options.mode == "immediate"
        if is_immediate and (plan != stored or not has_all_triggers(store, table, entry)):
            drop_triggers(store, table)
            create_triggers(store, statements)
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


def _remove(store: Store, table: TableName, entry: Entry) -> None:
    store.guard(entry.table_id)
    drop_triggers(store, table)
    cache.forget(entry.table_id)
    store.remove(entry.table_id)
