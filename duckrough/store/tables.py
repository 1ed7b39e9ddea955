"""Our tables and views in one database, as the commands change them."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.runtime.arrays import Array
from duckrough.sql.inputs import sql_columns
from duckrough.sql.names import TableName, identifier
from duckrough.sql.scratch import Stream
from duckrough.sql.templates import read_sql
from duckrough.store.catalog import PARENT_SCHEMA, Catalog, in_transaction, ours
from duckrough.store.edits import ROW_TYPES
from duckrough.store.entry import ENTRIES, FORMAT_VERSION, PUBLIC, STORE
from duckrough.store.head import Answer, Head, Summary, new_token
from duckrough.store.history import HISTORY_ROW

SCORES = ("accuracy", "balanced_accuracy", "log_loss", "r2", "standard_error", "auc", "mae")
_TEXT = pa.string()
_SCORED = pa.struct({"model": _TEXT} | dict.fromkeys(SCORES, pa.float64()))
MODEL_COLUMNS = pa.schema(
    {"name": _TEXT, "decision": _TEXT, "fitted_at": pa.timestamp("us"), "objects": pa.int64()}
    | {"options": _TEXT, "held_out": _TEXT, "scores": pa.list_(_SCORED), "expression": _TEXT}
    | {"form": _TEXT}
)
# Each has rows by `table_id`. The first ones hold what came from a source's rows.
_STATE_TABLES = ("objects", "counts", "pages")
_TRACKING_TABLES = (*_STATE_TABLES, "heads", "folds")
_ALL_TABLES = (*((STORE, name) for name in (*_TRACKING_TABLES, "models")), ENTRIES)
_VIEWS = ("current", "history", "objects", "models")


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
        """Creates what is missing. A view is left out if a user's table or view has its name."""
        found = Catalog(self.connection)
        if not all(found.find(ours(self.catalog, *name)) for name in _ALL_TABLES):
            schema = read_sql(
                "store/schema",
                rough=identifier(self.catalog, PUBLIC),
                store=self.schema,
                history_columns=sql_columns(pa.schema(HISTORY_ROW)),
                model_columns=sql_columns(MODEL_COLUMNS),
            )
            self.connection.execute(schema)
        for view in (ours(self.catalog, PUBLIC, name) for name in _VIEWS):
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
        statement = f"INSERT INTO {self.schema}.heads VALUES (?, 0, NULL, 0, '', NULL)"
        self.connection.execute(statement, [table_id])
        self.update_head(table_id, head)

    def update_head(self, table_id: int, head: Head) -> None:
        self.connection.execute(
            f"UPDATE {self.schema}.heads SET token = $token, generation = $generation, "
            "summary = $summary, problem = $problem WHERE table_id = $id",
            {"id": table_id, "token": new_token(), **head.to_row()},
        )

    def last_batch(self, table_id: int) -> int:
        query = f"SELECT coalesce(max(batch), 0) FROM {self.schema}.folds WHERE table_id = ?"
        return int(self.connection.execute(query, [table_id]).fetchall()[0][0])

    def add(self, table_id: int, added: Mapping[str, pa.StructArray]) -> None:
        for name, rows in added.items():
            self.insert(name, f"{table_id}, *", rows)

    def discard(self, table_id: int, removed: Mapping[str, Array]) -> None:
        for name, keys in removed.items():
            own = f"table_id = {table_id} AND {ROW_TYPES[name].names[0]} IN (FROM __rough_rows)"
            self._run(f"DELETE FROM {self.schema}.{name} WHERE {own}", pa.table({"key": keys}))

    def drop_state(self, table_id: int, answer: Answer) -> None:
        """All that came from a source's rows goes. Its last answer and its history stay."""
        self.guard(table_id)
        self._delete(table_id, *_STATE_TABLES)
        self.replace_head(table_id, Head(Summary(answer)))

    def remove(self, table_id: int) -> None:
        self.connection.execute(f"DELETE FROM {self.entries} WHERE table_id = {table_id}")
        if not self.drop_if_unused(table_id):
            self._delete(table_id, *_TRACKING_TABLES)

    def drop_if_unused(self, removed: int) -> bool:
        """With the last source or model go our tables, and each schema that holds nothing else.

        `removed` is the id of that source, or the revision of that model.
        """
        connection = self.connection
        if self._users(connection) or self._committed_users() - {removed}:
            return False
        self.drop(_VIEWS, _ALL_TABLES)
        if self._committed_users() - {removed}:  # From here on, their commit would fail.
            raise duckdb.TransactionException("conflict with a source or model that is new")
        found, users = Catalog(connection), read_sql("store/schema_users", parent=PARENT_SCHEMA)
        for schema in (STORE, PUBLIC):
            oid = found.schema_oid(ours(self.catalog, schema, ""))
            names = {"catalog": self.catalog, "schema": schema, "oid": oid}
            if not connection.execute(users, names).fetchall():
                with self.as_current():  # DuckDB finds `DROP SCHEMA rough.rough` ambiguous.
                    connection.execute(f"DROP SCHEMA {schema}")
        return True

    def _users(self, connection: DuckDBPyConnection) -> set[int]:
        query = (
            f"SELECT table_id FROM {self.entries} UNION SELECT revision FROM {self.schema}.models"
        )
        return {number for (number,) in connection.execute(query).fetchall()}

    def _committed_users(self) -> set[int]:
        """DuckDB would drop a table with rows that were committed after our transaction began."""
        with self.connection.cursor() as cursor, suppress(duckdb.CatalogException):
            return self._users(cursor)
        return set()

    def drop(self, view_names: Sequence[str], tables: Sequence[tuple[str, str]]) -> None:
        """A table on which a user's trigger depends cannot be dropped, and is emptied."""
        connection, found = self.connection, Catalog(self.connection)
        views = connection.execute(
            "SELECT view_name FROM duckdb_views() WHERE schema_oid = ? AND view_name IN ? "
            f"AND contains(sql, '{STORE}.')",
            [found.schema_oid(ours(self.catalog, *ENTRIES)), list(view_names)],
        )
        for (name,) in views.fetchall():
            connection.execute(f"DROP VIEW {identifier(self.catalog, PUBLIC, name)}")
        with self.as_current():  # Only its dependencies are listed.
            needed = connection.execute(
                "SELECT schema_oid, table_name "
                "FROM duckdb_dependencies() JOIN duckdb_tables() ON objid = table_oid"
            ).fetchall()
        for table in (ours(self.catalog, *name) for name in tables):
            is_needed = (found.schema_oid(table), table.table) in needed
            connection.execute(
                f"{'DELETE FROM' if is_needed else 'DROP TABLE IF EXISTS'} {table.sql}"
            )

    def guard(self, table_id: int) -> None:
        """Touches the head, so that a transaction that has written the source conflicts at once."""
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

    def insert(self, name: str, columns: str, rows: pa.StructArray) -> None:
        statement = f"INSERT INTO {self.schema}.{name} SELECT {columns} FROM __rough_rows"
        self._run(statement, pa.Table.from_struct_array(rows))

    def _run(self, statement: str, rows: pa.Table) -> None:
        """The statement reads them as `__rough_rows`."""
        if not len(rows):
            return
        self.connection.register("__rough_rows", Stream(rows))
        try:
            self.connection.execute(statement)
        finally:
            with suppress(duckdb.TransactionException):
                self.connection.unregister("__rough_rows")

    def _delete(self, table_id: int, *names: str) -> None:
        for name in names:
            self.connection.execute(f"DELETE FROM {self.schema}.{name} WHERE table_id = {table_id}")
