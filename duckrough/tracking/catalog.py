"""Finds tables, their tracking entries and their triggers in a database."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.names import TableName, fold_case, identifier
from duckrough.tracking.state import Entry, refuse_newer_format
from duckrough.tracking.triggers import TRIGGER_PREFIX


def not_tracked(name: object) -> RoughError:
    return RoughError(f"{shown(name)} is not tracked; call rough_track on it first")


def no_such_table(name: object) -> RoughError:
    return RoughError(
        f"there is no table {shown(name)}; tracking needs a committed table, "
        "not a view, a file or a TEMP table"
    )


def in_transaction(connection: DuckDBPyConnection) -> bool:
    """Asks without a statement that fails, since that would abort the transaction."""
    first, second = (
        connection.execute("SELECT current_transaction_id()").fetchall() for _ in range(2)
    )
    return first == second


class Catalog:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        rows = connection.execute(
            "SELECT database_name, schema_name, table_name FROM duckdb_tables() WHERE NOT temporary"
        ).fetchall()
        self._tables = {tuple(map(fold_case, row)): TableName(*row) for row in rows}

    def find(self, possible: Sequence[TableName]) -> TableName | None:
        """The first of the tables that exists, as the catalog spells it."""
        found = (self._tables.get(tuple(map(fold_case, table))) for table in possible)
        return next(filter(None, found), None)

    def has_tracking(self, catalog: str) -> bool:
        """Whether a database has the auxiliary tables. Refuses those of a newer format."""
        tables = self.find([TableName(catalog, "rough", "tracked_tables")])
        if tables is not None:
            ((newest,),) = self._connection.execute(
                f"SELECT max(format_version) FROM {tables.sql}"
            ).fetchall()
            refuse_newer_format(newest or 0)
        return tables is not None

    def entry(self, table: TableName) -> Entry | None:
        return read_entry(self._connection, table) if self.has_tracking(table.catalog) else None


def read_entry(connection: DuckDBPyConnection, table: TableName) -> Entry | None:
    tables = identifier(table.catalog, "rough", "tracked_tables")
    rows = connection.execute(
        f"SELECT tracked FROM {tables} AS tracked WHERE table_name = ?", [table.key]
    ).fetchall()
    return Entry.from_row(rows[0][0]) if rows else None


def trigger_names(connection: DuckDBPyConnection, table: TableName, entry: Entry) -> list[str]:
    rows = connection.execute(
        "SELECT trigger_name FROM duckdb_triggers() WHERE database_name = ? "
        "AND starts_with(trigger_name, ?)",
        [table.catalog, f"{TRIGGER_PREFIX}{entry.table_id}_"],
    ).fetchall()
    return [name for (name,) in rows]


def refuse_unsuitable_database(connection: DuckDBPyConnection, table: TableName, mode: str) -> None:
    ((read_only, version),) = connection.execute(
        "SELECT readonly, tags['storage_version'] FROM duckdb_databases() WHERE database_name = ?",
        [table.catalog],
    ).fetchall()
    if read_only:
        raise RoughError(
            f"the database {shown(table.catalog)} is read-only, and tracking "
            "writes to it; open it for writing"
        )
    if mode == "immediate" and (version or "").startswith(("v0.", "v1.")):
        raise RoughError(
            f"the database {shown(table.catalog)} has the storage format "
            "of DuckDB 1.x, which has no "
            "triggers; use mode := 'deferred'"
        )
