"""Finds tables and views in a database, and what it knows about them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.names import TableName, fold_case, name_parts
from duckrough.sql.templates import read_sql
from duckrough.tracking.entry import FORMAT_VERSION, Entry, refuse_newer_format
from duckrough.tracking.statements import ENTRIES, STORE, STORE_TABLES


class Location(NamedTuple):
    table: TableName
    kind: Literal["table", "view"] | None  # None if it is gone.
    entry: Entry | None


def not_tracked(name: object) -> RoughError:
    return RoughError(f"{shown(name)} is not tracked; run CALL rough_track on it first")


def no_such_table(name: object) -> RoughError:
    return RoughError(
        f"there is no table or view {shown(name)}; tracking needs a committed one that is not "
        "TEMP, so for a file or a DataFrame make a view or a table of it"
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
        self._relations = {
            TableName(*name).folded: (TableName(*name), kind)
            for *name, kind in connection.execute(read_sql("tracking/relations")).fetchall()
        }

    def find(self, table: TableName) -> TableName | None:
        """As the catalog spells it."""
        return self._relations.get(table.folded, (None,))[0]

    def is_outdated(self, catalog: str) -> bool:
        return any(
            entry.format_version < FORMAT_VERSION for entry in self.entries(catalog).values()
        )

    def has_store(self, catalog: str) -> bool:
        return all(self.find(TableName(catalog, STORE, part)) for part in STORE_TABLES)

    def tracked(self, catalog: str) -> list[Location]:
        found = []
        for key, entry in self.entries(catalog).items():
            table = TableName(catalog, *name_parts(key))
            found.append(Location(*self._relations.get(table.folded, (table, None)), entry))
        return found

    def locate(self, possible: Sequence[TableName]) -> Location | None:
        """The first that exists, or else the first that is gone but still tracked."""
        for table in possible:
            if table.folded in self._relations:
                table, kind = self._relations[table.folded]
                return Location(table, kind, self.entries(table.catalog).get(table.key))
        for table in possible:
            entries = self.find(TableName(table.catalog, *ENTRIES))
            if entries and (entry := self.entries(entries.catalog).get(table.key)):
                return Location(table._replace(catalog=entries.catalog), None, entry)
        return None

    def entries(self, catalog: str) -> dict[str, Entry]:
        """By the key of the table. Refuses a database of a newer format."""
        entries = self.find(TableName(catalog, *ENTRIES))
        if entries is None:
            return {}
        found = self._connection.execute(f"SELECT entry FROM {entries.sql} AS entry").fetchall()
        refuse_newer_format(max((row["format_version"] for (row,) in found), default=0))
        return {row["table_name"]: Entry.from_row(row) for (row,) in found}


def tracking_catalogs(connection: DuckDBPyConnection) -> list[str]:
    found = connection.execute(
        "SELECT database_name FROM duckdb_tables() WHERE schema_name = $1 AND table_name = $2",
        ENTRIES,
    )
    return [name for (name,) in found.fetchall()]


def column_types(connection: DuckDBPyConnection, table: TableName) -> dict[str, str]:
    described = connection.execute(f"DESCRIBE FROM {table.sql}").fetchall()
    return {name: kind for name, kind, *_ in described}


def primary_key(connection: DuckDBPyConnection, table: TableName) -> list[str]:
    found = connection.execute(
        "SELECT unnest(constraint_column_names) FROM duckdb_constraints() "
        "WHERE (database_name, schema_name, table_name) = (?, ?, ?) "
        "AND constraint_type = 'PRIMARY KEY'",
        list(table),
    )
    return [name for (name,) in found.fetchall()]


def is_referenced(connection: DuckDBPyConnection, table: TableName) -> bool:
    found = connection.execute(
        "SELECT referenced_table FROM duckdb_constraints() "
        "WHERE (database_name, schema_name, constraint_type) = (?, ?, 'FOREIGN KEY')",
        [table.catalog, table.schema],
    )
    return any(fold_case(name) == fold_case(table.table) for (name,) in found.fetchall())


def refuse_unsuitable(connection: DuckDBPyConnection, location: Location, mode: str) -> None:
    catalog = location.table.catalog
    ((read_only, version),) = connection.execute(
        "SELECT readonly, tags['storage_version'] FROM duckdb_databases() WHERE database_name = ?",
        [catalog],
    ).fetchall()
    if read_only:
        raise RoughError(
            f"the database {shown(catalog)} is read-only, and tracking writes to it; "
            "open it for writing"
        )
    if mode == "immediate" and location.kind == "view":
        raise RoughError(
            f"{shown(location.table.table)} is a view, and triggers need a table, not a view; "
            "use mode := 'deferred'"
        )
    row_triggers = connection.execute(
        "FROM duckdb_triggers() WHERE (database_name, schema_name, table_name) = (?, ?, ?) "
        "AND for_each = 'ROW'",
        list(location.table),
    )
    if row_triggers.fetchall() and mode == "immediate":
        raise RoughError(
            f"{shown(location.table.table)} has a FOR EACH ROW trigger, which DuckDB does not "
            "mix with ours; use mode := 'deferred'"
        )
    if mode == "immediate" and (version or "").startswith(("v0.", "v1.")):
        raise RoughError(
            f"the database {shown(catalog)} has the storage format of DuckDB 1.x, "
            "which has no triggers; use mode := 'deferred'"
        )
