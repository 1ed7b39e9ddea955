"""Finds tables and views in a database, and what it knows about them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.names import TableName, fold_case, name_parts
from duckrough.sql.templates import read_sql
from duckrough.store.entry import ENTRIES, Entry, refuse_newer_format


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


def ours(catalog: str, schema: str, name: str) -> TableName:
    return TableName(catalog, (schema,), name)


def in_transaction(connection: DuckDBPyConnection) -> bool:
    """Asks without a statement that fails, since that would abort the transaction."""
    first, second = (
        connection.execute("SELECT current_transaction_id()").fetchall() for _ in range(2)
    )
    return first == second


class Catalog:
    """The tables and views that there were when it was made."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        found = connection.execute(read_sql("store/relations")).fetchall()
        schemas = {oid: (name, parent) for _, oid, name, kind, parent in found if kind == "schema"}

        def path(oid: int | None) -> tuple[str, ...]:
            return () if oid is None else (*path(schemas[oid][1]), schemas[oid][0])

        self._schemas: dict[TableName, int] = {}
        self._relations: dict[TableName, tuple[TableName, Any]] = {}
        for catalog, oid, name, kind, _ in found:
            table = TableName(catalog, path(oid), name)
            if kind == "schema":
                self._schemas[table._replace(table="").folded] = oid
            else:
                self._relations[table.folded] = table, kind

    def find(self, table: TableName) -> TableName | None:
        """As the catalog spells it."""
        return self._relations.get(table.folded, (None,))[0]

    def schema_oid(self, table: TableName) -> int | None:
        return self._schemas.get(table._replace(table="").folded)

    def tracked(self, catalog: str) -> list[Location]:
        found = []
        for key, entry in self.entries(catalog).items():
            *schema, name = name_parts(key)
            table = TableName(catalog, tuple(schema), name)
            found.append(Location(*self._relations.get(table.folded, (table, None)), entry))
        return found

    def locate(self, possible: Sequence[TableName]) -> Location | None:
        """The first that exists, or else the first that is gone but still tracked."""
        for table in possible:
            if table.folded in self._relations:
                table, kind = self._relations[table.folded]
                return Location(table, kind, self.entries(table.catalog).get(table.key))
        for table in possible:
            entries = self.find(ours(table.catalog, *ENTRIES))
            if entries and (entry := self.entries(entries.catalog).get(table.key)):
                return Location(table._replace(catalog=entries.catalog), None, entry)
        return None

    def entries(self, catalog: str) -> dict[str, Entry]:
        """By the key of the table. Refuses a database of a newer format."""
        entries = self.find(ours(catalog, *ENTRIES))
        if entries is None:
            return {}
        found = self._connection.execute(f"SELECT entry FROM {entries.sql} AS entry").fetchall()
        refuse_newer_format(max((row["format_version"] for (row,) in found), default=0))
        return {row["table_name"]: Entry.from_row(row) for (row,) in found}

    def is_read_only(self, catalog: str) -> bool:
        return bool(self._of_database(catalog, "readonly"))

    def has_triggers(self, catalog: str) -> bool:
        """The storage format of DuckDB 1.x has none."""
        version = self._of_database(catalog, "tags['storage_version']")
        return not (version or "").startswith(("v0.", "v1."))

    def primary_key(self, table: TableName) -> list[str]:
        columns, is_primary = "unnest(constraint_column_names)", "constraint_type = 'PRIMARY KEY'"
        return self._of_table(table, columns, "duckdb_constraints()", is_primary)

    def triggers(self, table: TableName, for_each: Literal["ROW", "STATEMENT"]) -> list[str]:
        return self._of_table(
            table, "trigger_name", "duckdb_triggers()", f"for_each = '{for_each}'"
        )

    def is_referenced(self, table: TableName) -> bool:
        found = self._connection.execute(
            "SELECT referenced_table FROM duckdb_constraints() "
            "WHERE schema_oid = ? AND constraint_type = 'FOREIGN KEY'",
            [self.schema_oid(table)],
        )
        return any(fold_case(name) == fold_case(table.table) for (name,) in found.fetchall())

    def _of_database(self, catalog: str, value: str) -> Any:
        query = f"SELECT {value} FROM duckdb_databases() WHERE database_name = ?"
        return self._connection.execute(query, [catalog]).fetchall()[0][0]

    def _of_table(self, table: TableName, value: str, listing: str, condition: str) -> list[str]:
        query = f"SELECT {value} FROM {listing} WHERE (schema_oid, table_name) = (?, ?)"
        found = self._connection.execute(
            f"{query} AND {condition}", [self.schema_oid(table), table.table]
        )
        return [name for (name,) in found.fetchall()]


def tracking_catalogs(connection: DuckDBPyConnection) -> list[str]:
    """Those that may track something. Every connect asks, so it lists no views."""
    found = connection.execute(
        "SELECT DISTINCT database_name FROM duckdb_tables() "
        "WHERE (schema_name, table_name) = (?, ?)",
        ENTRIES,
    )
    return [name for (name,) in found.fetchall()]


def column_types(connection: DuckDBPyConnection, table: TableName) -> dict[str, str]:
    described = connection.execute(f"DESCRIBE FROM {table.sql}").fetchall()
    return {name: kind for name, kind, *_ in described}
