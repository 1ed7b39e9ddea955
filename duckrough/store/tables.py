"""Our tables and views in one database, as the commands change them."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.sql.inputs import sql_columns
from duckrough.sql.names import TableName, identifier
from duckrough.sql.scratch import Stream
from duckrough.sql.templates import read_sql
from duckrough.store.catalog import PARENT_SCHEMA, Catalog, in_transaction, ours
from duckrough.store.edits import Edits
from duckrough.store.entry import ENTRIES, FORMAT_VERSION, PUBLIC, STORE
from duckrough.store.head import Answer, Head, Summary, new_token
from duckrough.store.history import ANSWER_COLUMNS, HISTORY_COLUMNS

# Each has rows by `table_id`. The first ones hold what came from a source's rows.
_STATE_TABLES = ("objects", "counts", "pages")
_TRACKING_TABLES = (*_STATE_TABLES, "heads", "folds")
_TRACKING_VIEWS = ("current", "history", "objects")


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    """The caller's transaction, or else one of our own."""
    if in_transaction(connection):
        yield
        return
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):
            connection.rollback()
        raise
    connection.commit()


def has_store(found: Catalog, catalog: str) -> bool:
    return all(found.find(ours(catalog, STORE, name)) for name in _TRACKING_TABLES)


class Store:
    def __init__(self, connection: DuckDBPyConnection, catalog: str) -> None:
        self.connection, self.catalog = connection, catalog
        self.entries, self.schema = identifier(catalog, *ENTRIES), identifier(catalog, STORE)

    def create(self) -> None:
        """Whatever is missing. A user's own table or view keeps the name of one of our views."""
        found = Catalog(self.connection)
        if not (has_store(found, self.catalog) and found.find(ours(self.catalog, *ENTRIES))):
            columns = sql_columns(pa.schema([*HISTORY_COLUMNS, *ANSWER_COLUMNS]))
            rough = identifier(self.catalog, PUBLIC)
            self.connection.execute(
                read_sql("store/schema", rough=rough, store=self.schema, history_columns=columns)
            )
        for view in (ours(self.catalog, PUBLIC, name) for name in _TRACKING_VIEWS):
            if not found.find(view):
                query = read_sql(f"store/views/{view.table}")
                self.connection.execute(f"CREATE VIEW {view.sql} AS {query}")

    def add_entry(self, table: TableName, options_json: str) -> None:
        # A random id, so that a trigger cannot mistake another database's entry for its own.
        self.connection.execute(
            f"INSERT INTO {self.entries} VALUES (?, ?, ?, ?, NULL, NULL)",
            [secrets.randbits(48), FORMAT_VERSION, table.key, options_json],
        )

    def set_options(self, table_id: int, options_json: str) -> None:
        self.guard(table_id)
        statement = f"UPDATE {self.entries} SET options = ? WHERE table_id = ?"
        self.connection.execute(statement, [options_json, table_id])

    def set_plan(self, table_id: int, plan_json: str | None) -> None:
        self.connection.execute(
            f"UPDATE {self.entries} SET format_version = ?, state = ?, problem = NULL "
            "WHERE table_id = ?",
            [FORMAT_VERSION, plan_json, table_id],
        )

    def head(self, table_id: int) -> Head | None:
        query = f"SELECT heads FROM {self.schema}.heads WHERE table_id = {table_id}"
        rows = self.connection.execute(query).fetchall()
        return Head.from_row(rows[0][0]) if len(rows) == 1 else None

    def replace_head(self, table_id: int, head: Head) -> None:
        self._delete(table_id, "heads")
        self.connection.execute(
            f"INSERT INTO {self.schema}.heads "
            "VALUES ($id, 0, NULL, $generation, $summary, $problem)",
            {"id": table_id, **head.to_row()},
        )

    def last_batch(self, table_id: int) -> int:
        query = f"SELECT coalesce(max(batch), 0) FROM {self.schema}.folds WHERE table_id = ?"
        return int(self.connection.execute(query, [table_id]).fetchall()[0][0])

    def write(self, table_id: int, edits: Edits) -> None:
        """A whole state, for a source that has none."""
        places = np.arange(len(edits.pages))
        generation = np.full(len(places), edits.manifest.revision)
        pages = pa.table({"generation": generation, "page": places, "data": edits.pages})
        self._insert(table_id, "pages", pages)
        self._insert(table_id, "objects", pa.Table.from_struct_array(edits.objects))
        self._insert(table_id, "counts", pa.Table.from_struct_array(edits.counts))

    def add_history(self, table_id: int, row: dict[str, Any]) -> None:
        columns = pa.schema([*HISTORY_COLUMNS, *ANSWER_COLUMNS])
        self._insert(table_id, "folds", pa.Table.from_pylist([row], columns))

    def drop_state(self, table_id: int, answer: Answer) -> None:
        """All that came from a source's rows goes. Its last answer and its history stay."""
        self.guard(table_id)
        self._delete(table_id, *_STATE_TABLES)
        self.replace_head(table_id, Head(Summary(answer)))

    def remove(self, table_id: int) -> None:
        """With the last entry go our tables and views, and each schema that holds nothing else."""
        connection = self.connection
        if connection.execute(f"SELECT count(*) FROM {self.entries}").fetchall() != [(1,)]:
            self._delete(table_id, *_TRACKING_TABLES)
            connection.execute(f"DELETE FROM {self.entries} WHERE table_id = {table_id}")
            return
        self.drop(_TRACKING_VIEWS, [*((STORE, name) for name in _TRACKING_TABLES), ENTRIES])

    def drop(self, view_names: Sequence[str], tables: Sequence[tuple[str, str]]) -> None:
        connection, found = self.connection, Catalog(self.connection)
        views = connection.execute(
            "SELECT view_name FROM duckdb_views() WHERE schema_oid = ? AND view_name IN ? "
            f"AND contains(sql, '{STORE}.')",
            [found.schema_oid(ours(self.catalog, *ENTRIES)), view_names],
        )
        for (name,) in views.fetchall():
            connection.execute(f"DROP VIEW {identifier(self.catalog, PUBLIC, name)}")
        for schema, name in tables:
            self.discard(schema, name)
        for schema in (STORE, PUBLIC):
            oid = found.schema_oid(ours(self.catalog, schema, ""))
            names = {"catalog": self.catalog, "schema": schema, "oid": oid}
            users = read_sql("store/schema_users", parent=PARENT_SCHEMA)
            if not connection.execute(users, names).fetchall():
                with self.as_current():  # DuckDB finds `DROP SCHEMA rough.rough` ambiguous.
                    connection.execute(f"DROP SCHEMA {schema}")

    def discard(self, schema: str, name: str) -> None:
        """A user's trigger that writes to a tracked table keeps ours from being dropped."""
        table = ours(self.catalog, schema, name)
        with self.as_current():  # Only its dependencies are listed.
            dependents = self.connection.execute(
                "SELECT 1 FROM duckdb_dependencies() JOIN duckdb_tables() ON objid = table_oid "
                "WHERE (schema_oid, table_name) = (?, ?)",
                [Catalog(self.connection).schema_oid(table), name],
            ).fetchall()
        statement = "DELETE FROM" if dependents else "DROP TABLE IF EXISTS"
        self.connection.execute(f"{statement} {table.sql}")

    def guard(self, table_id: int) -> None:
        """An open write then conflicts now, and not when it commits."""
        statement = f"UPDATE {self.schema}.heads SET token = ? WHERE table_id = ?"
        self.connection.execute(statement, [new_token(), table_id])

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """Makes our database the current one, on which a new trigger's body is bound."""
        connection = self.connection
        ((current, path),) = connection.execute(
            "SELECT current_database(), current_setting('search_path')"
        ).fetchall()
        if current == self.catalog:
            yield
            return
        connection.execute(f"USE {identifier(self.catalog, 'main')}")
        try:
            yield
        finally:
            with suppress(duckdb.TransactionException):
                connection.execute(f"USE {identifier(current, 'main')}")
                connection.execute("SET search_path = ?", [path])

    def _insert(self, table_id: int, name: str, rows: pa.Table) -> None:
        self.connection.register("__rough_rows", Stream(rows))
        try:
            self.connection.execute(
                f"INSERT INTO {self.schema}.{name} SELECT {table_id}, * FROM __rough_rows"
            )
        finally:
            with suppress(duckdb.TransactionException):
                self.connection.unregister("__rough_rows")

    def _delete(self, table_id: int, *names: str) -> None:
        for name in names:
            self.connection.execute(f"DELETE FROM {self.schema}.{name} WHERE table_id = {table_id}")
