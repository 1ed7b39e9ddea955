"""Finds tables and views in a database, and what it knows about them.

Queries that run at a connect name their functions in full, since a stored macro could hide them.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.inputs import IS_DUCKDB_1
from duckrough.sql.names import TableName, ascii_lower, name_parts
from duckrough.sql.templates import read_sql
from duckrough.store.entry import ENTRIES, PUBLIC, STORE, Entry, refuse_newer_format

# DuckDB 1 has no triggers, and its schemas do not nest.
PARENT_SCHEMA = "NULL::BIGINT" if IS_DUCKDB_1 else "parent_schema_oid"
TRIGGERS = (
    "(SELECT *, '' AS trigger_name, '' AS for_each FROM system.main.duckdb_tables() WHERE false)"
    if IS_DUCKDB_1
    else "system.main.duckdb_triggers()"
)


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
    query = "SELECT system.main.current_transaction_id()"
    first, second = (connection.execute(query).fetchall() for _ in range(2))
    return first == second


class Catalog:
    """The tables and views that there were when it was made."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        found = connection.execute(read_sql("store/relations", parent=PARENT_SCHEMA)).fetchall()
        schemas = {oid: (name, parent) for _, oid, name, kind, parent in found if kind == "schema"}

        def path(oid: int | None) -> tuple[str, ...]:
            return () if oid is None else (*path(schemas[oid][1]), schemas[oid][0])

        self._schemas: dict[TableName, int] = {}
        self._relations: dict[TableName, tuple[TableName, Any]] = {}
        for catalog, oid, name, kind, _ in found:
            table = TableName(catalog, path(oid), name)
            if kind == "schema":
                self._schemas[table._replace(table="").lowered] = oid
            else:
                self._relations[table.lowered] = table, kind

    def find(self, table: TableName) -> TableName | None:
        """As the catalog spells it."""
        return self._relations.get(table.lowered, (None,))[0]

    def has_table(self, table: TableName) -> bool:
        """A view that takes the name of one of our tables is not to be read."""
        return self._relations.get(table.lowered, (None, None))[1] == "table"

    def schema_oid(self, table: TableName) -> int | None:
        return self._schemas.get(table._replace(table="").lowered)

    def tracked(self, catalog: str) -> list[Location]:
        found = []
        for key, entry in self.entries(catalog).items():
            *schema, name = name_parts(key)
            table = TableName(catalog, tuple(schema), name)
            found.append(Location(*self._relations.get(table.lowered, (table, None)), entry))
        return found

    def locate(self, possible: Sequence[TableName]) -> Location | None:
        """The first that exists, or else the first that is gone but still tracked."""
        for table in possible:
            if table.lowered in self._relations:
                table, kind = self._relations[table.lowered]
                return Location(table, kind, self.entries(table.catalog).get(table.key))
        for table in possible:
            entries = self.find(ours(table.catalog, *ENTRIES))
            if entries and (entry := self.entries(entries.catalog).get(table.key)):
                return Location(table._replace(catalog=entries.catalog), None, entry)
        return None

    def entries(self, catalog: str) -> dict[str, Entry]:
        """By the key of the table. Refuses a database of a newer format."""
        if not self.has_table(entries := ours(catalog, *ENTRIES)):
            return {}
        found = self._connection.execute(f"FROM {entries.sql}")
        names = [column[0] for column in found.description]
        rows = [dict(zip(names, row, strict=True)) for row in found.fetchall()]
        refuse_newer_format(max((row["format_version"] for row in rows), default=0))
        return {row["table_name"]: Entry.from_row(row) for row in rows}

    def has_code_in_our_way(self) -> bool:
        """Whether work on our own tables would run a macro, view or trigger that a file stores."""
        ask, names = self._connection.execute, (PUBLIC, STORE)
        listed = ask("SELECT function_name, database_name FROM system.main.duckdb_functions()")
        functions = [(ascii_lower(name), catalog) for name, catalog in listed.fetchall()]
        built_in = {name for name, catalog in functions if catalog == "system"}
        triggers = ask(f"SELECT schema_name FROM {TRIGGERS}").fetchall()
        return (
            any(
                name in built_in and catalog not in ("system", "temp")
                for name, catalog in functions
            )
            or any(ascii_lower(schema) in names for (schema,) in triggers)
            or any(name.schema == (STORE,) and not self.has_table(name) for name in self._relations)
        )

    def refuse_unwritable(self, catalog: str) -> None:
        if (kind := self._of_database(catalog, "type")) != "duckdb":
            raise RoughError(
                f"{shown(catalog)} is a {kind} database, and duckrough stores its state only in "
                "DuckDB's own; USE a DuckDB file, create a view on the table there, and name that "
                "view (to track it, with mode := 'deferred')"
            )
        if self.is_read_only(catalog):
            raise RoughError(f"the database {shown(catalog)} is read-only; open it for writing")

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
        return self._of_table(table, "trigger_name", TRIGGERS, f"for_each = '{for_each}'")

    def is_referenced(self, table: TableName) -> bool:
        found = self._connection.execute(
            "SELECT referenced_table FROM duckdb_constraints() "
            "WHERE schema_oid = ? AND constraint_type = 'FOREIGN KEY'",
            [self.schema_oid(table)],
        )
        return any(ascii_lower(name) == ascii_lower(table.table) for (name,) in found.fetchall())

    def _of_database(self, catalog: str, value: str) -> Any:
        query = f"SELECT {value} FROM system.main.duckdb_databases() WHERE database_name = ?"
        return self._connection.execute(query, [catalog]).fetchall()[0][0]

    def _of_table(self, table: TableName, value: str, listing: str, condition: str) -> list[str]:
        query = f"SELECT {value} FROM {listing} WHERE (schema_oid, table_name) = (?, ?)"
        found = self._connection.execute(
            f"{query} AND {condition}", [self.schema_oid(table), table.table]
        )
        return [name for (name,) in found.fetchall()]


def used_catalogs(connection: DuckDBPyConnection) -> list[str]:
    """The databases in which we may store something. It lists no views, which would be slow."""
    found = connection.execute(
        "SELECT DISTINCT database_name FROM system.main.duckdb_tables() "
        f"WHERE (schema_name = ? AND table_name = ?) OR schema_name = '{STORE}'",
        ENTRIES,
    )
    return [name for (name,) in found.fetchall()]


def column_types(connection: DuckDBPyConnection, table: TableName) -> dict[str, str]:
    described = connection.execute(f"DESCRIBE FROM {table.sql}").fetchall()
    return {name: kind for name, kind, *_ in described}
