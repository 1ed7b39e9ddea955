"""Starting, refreshing and ending the tracking of a table, on a given connection."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.inputs import sql_columns
from duckrough.sql.names import TableName, identifier
from duckrough.sql.templates import read_sql
from duckrough.tracking.catalog import (
    Catalog,
    in_transaction,
    no_such_table,
    not_tracked,
    read_entry,
    refuse_unsuitable_database,
    trigger_names,
)
from duckrough.tracking.changes import CHANGE_COLUMNS
from duckrough.tracking.state import FORMAT_VERSION, Entry
from duckrough.tracking.triggers import TRIGGER_COUNT, fold_statements, trigger_definitions

_NOTES = {
    "immediate": (
        "Triggers now fold every write. Writers must have registered duckrough and have this "
        "database as their current one. Each statement pays a pass over the table, so write in "
        "batches. DuckDB refuses MERGE INTO, renames, and dropping or retyping a column. "
        "mode := 'deferred' costs writers nothing."
    ),
    "deferred": "Writers are not affected. The reduct is stale from a write until rough_refresh.",
}


class Tracker:
    """Each command gives a report: the row that its SQL function returns."""

    def __init__(
        self, connection: DuckDBPyConnection, name: str, possible: Sequence[TableName]
    ) -> None:
        self._connection, self._name, self._possible = connection, name, possible

    def track(self, options_json: str, mode: str) -> dict[str, Any]:
        with self._transaction() as catalog:
            table = self._table(catalog)
            refuse_unsuitable_database(self._connection, table, mode)
            entry = catalog.entry(table)
            if entry is not None and entry.options_json != options_json:
                raise RoughError(
                    f"{shown(self._name)} is already tracked with other options; "
                    "call rough_untrack first, which drops its history"
                )
            is_new = entry is None
            entry = self._fold(table, entry or self._create(table, options_json))
            if is_new and entry.problem is not None:
                self._remove(table, entry)
                raise RoughError(entry.problem)
            report = self._report(table, entry, _NOTES[mode])
        return _unless_problem(report, entry)

    def refresh(self, rebuild: bool = False) -> dict[str, Any]:
        with self._transaction() as catalog:
            table = self._table(catalog)
            entry = catalog.entry(table)
            if entry is None:
                raise not_tracked(self._name)
            refuse_unsuitable_database(self._connection, table, entry.options.mode)
            folded = self._fold(table, entry, rebuild)
            report = self._report(table, folded, None)
            if report["batch"] == getattr(entry.state(), "batch", None):
                report |= {"added": [], "removed": [], "note": "Nothing has changed."}
        return _unless_problem(report, folded)

    def untrack(self) -> dict[str, Any]:
        with self._transaction() as catalog:
            # The table itself may have been dropped or renamed.
            found = catalog.find(self._possible)
            for table in self._possible if found is None else [found]:
                entry = catalog.entry(table)
                if entry is not None:
                    tables = catalog.find([TableName(table.catalog, "rough", "tracked_tables")])
                    assert tables is not None
                    table = table._replace(catalog=tables.catalog)
                    refuse_unsuitable_database(self._connection, table, "deferred")
                    report = self._report(table, entry, "No longer tracked.")
                    self._remove(table, entry)
                    return report | {"added": [], "removed": []}
            raise not_tracked(self._name)

    @contextmanager
    def _transaction(self) -> Iterator[Catalog]:
        """The caller's transaction, or else one of our own."""
        if in_transaction(self._connection):
            yield Catalog(self._connection)
            return
        self._connection.begin()
        try:
            yield Catalog(self._connection)
        except BaseException:
            with suppress(duckdb.Error):
                self._connection.rollback()
            raise
        self._connection.commit()

    def _table(self, catalog: Catalog) -> TableName:
        table = catalog.find(self._possible)
        if table is None:
            raise no_such_table(self._name)
        if table.schema == "rough" and table.table.startswith("tracked_"):
            raise RoughError(f"{shown(self._name)} belongs to duckrough; track a table of your own")
        return table

    def _create(self, table: TableName, options_json: str) -> Entry:
        rough = identifier(table.catalog, "rough")
        self._connection.execute(
            read_sql("tracking/schema", rough=rough, change_columns=sql_columns(CHANGE_COLUMNS))
        )
        # A random id, so that a trigger cannot mistake another database's entry for its own.
        self._connection.execute(
            f"INSERT INTO {rough}.tracked_tables VALUES (?, ?, ?, ?, NULL, NULL)",
            [secrets.randbits(48), FORMAT_VERSION, table.key, options_json],
        )
        return self._entry(table)

    def _entry(self, table: TableName) -> Entry:
        entry = read_entry(self._connection, table)
        assert entry is not None
        return entry

    def _fold(self, table: TableName, entry: Entry, rebuild: bool = False) -> Entry:
        for statement in fold_statements(table, entry, rebuild):
            self._connection.execute(statement)
        present = trigger_names(self._connection, table, entry)
        if entry.options.mode == "immediate" and len(present) < TRIGGER_COUNT:
            with self._using(table.catalog):
                for name, definition in trigger_definitions(table, entry).items():
                    if name not in present:
                        self._connection.execute(definition)
        return self._entry(table)

    @contextmanager
    def _using(self, catalog: str) -> Iterator[None]:
        """Make a database the current one, as a new trigger's body is bound on the search path."""
        connection = self._connection
        ((current, schema, path),) = connection.execute(
            "SELECT current_database(), current_schema(), current_setting('search_path')"
        ).fetchall()
        if current == catalog:
            yield
            return
        connection.execute(f"USE {identifier(catalog, 'main')}")
        try:
            yield
        finally:
            with suppress(duckdb.TransactionException):
                connection.execute(f"USE {identifier(current, schema)}")
                connection.execute("SET search_path = ?", [path])

    def _remove(self, table: TableName, entry: Entry) -> None:
        connection, rough = self._connection, identifier(table.catalog, "rough")
        for name in trigger_names(connection, table, entry):
            connection.execute(f"DROP TRIGGER {identifier(name)} ON {table.sql}")
        if connection.execute(f"SELECT count(*) FROM {rough}.tracked_tables").fetchall() != [(1,)]:
            for part in ("objects", "history", "tables"):
                connection.execute(
                    f"DELETE FROM {rough}.tracked_{part} WHERE table_id = ?", [entry.table_id]
                )
            return
        connection.execute(read_sql("tracking/drop_schema", rough=rough))
        if not connection.execute(
            read_sql("tracking/schema_users"), {"catalog": table.catalog}
        ).fetchall():
            with self._using(table.catalog):  # DuckDB finds `DROP SCHEMA rough.rough` ambiguous.
                connection.execute("DROP SCHEMA rough")

    def _report(self, table: TableName, entry: Entry, note: str | None) -> dict[str, Any]:
        names = ("batch", "objects", "attributes", "added", "removed")
        (latest,) = self._connection.execute(
            f"SELECT {', '.join(names)} FROM "
            f"{identifier(table.catalog, 'rough', 'tracked_history')} "
            "WHERE table_id = ? ORDER BY batch DESC LIMIT 1",
            [entry.table_id],
        ).fetchall()
        return {
            "source": self._name,
            "mode": entry.options.mode,
            **dict(zip(names, latest, strict=True)),
            "note": note,
        }


def _unless_problem(report: dict[str, Any], entry: Entry) -> dict[str, Any]:
    """Raised after the commit, so that `rough_status` shows the problem too."""
    if entry.problem is not None:
        raise RoughError(entry.problem)
    return report
