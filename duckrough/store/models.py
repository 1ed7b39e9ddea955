"""The stored models of one database."""

import secrets
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError, shown
from duckrough.sql.inputs import sql_columns
from duckrough.sql.names import identifier
from duckrough.sql.scratch import Stream
from duckrough.sql.templates import read_sql
from duckrough.store.catalog import Catalog, ours
from duckrough.store.entry import PUBLIC, STORE
from duckrough.store.pages import cut_pages
from duckrough.store.tables import Store, transaction

SCORES = ("accuracy", "balanced_accuracy", "log_loss", "r2", "standard_error", "auc", "mae")
_TEXT = pa.string()
_SCORED = pa.struct({"model": _TEXT} | dict.fromkeys(SCORES, pa.float64()))
MODEL_COLUMNS = pa.schema(
    {"name": _TEXT, "decision": _TEXT, "fitted_at": pa.timestamp("us"), "objects": pa.int64()}
    | {"options": _TEXT, "held_out": _TEXT, "scores": pa.list_(_SCORED), "expression": _TEXT}
    | {"form": _TEXT}
)


def no_such_model(name: object) -> RoughError:
    return RoughError(
        f"the current database has no model {shown(name)}; "
        "CALL rough_fit with that name, or USE the database that has it"
    )


def outdated_model_catalogs(connection: DuckDBPyConnection) -> list[str]:
    """The databases whose list of models has no `form`."""
    query = (
        "SELECT database_name FROM system.main.duckdb_tables() "
        f"WHERE schema_name = '{STORE}' AND table_name = 'models' AND column_count = 10"
    )
    return [catalog for (catalog,) in connection.execute(query).fetchall()]


class ModelStore:
    def __init__(self, connection: DuckDBPyConnection, catalog: str) -> None:
        self._connection, self._catalog = connection, catalog
        self._schema, self._view = identifier(catalog, STORE), ours(catalog, PUBLIC, "models")

    def exists(self) -> bool:
        """Each call on a model asks, so it lists no views or schemas."""
        query = (
            "SELECT 1 FROM duckdb_tables() WHERE (database_name, schema_name, table_name) = "
            f"(?, '{STORE}', 'models')"
        )
        return bool(self._connection.execute(query, [self._catalog]).fetchall())

    def migrate(self) -> None:
        """Only the list of the models changes. Their pages are migrated as they are loaded."""
        connection, table = self._connection, f"{self._schema}.models"
        rows = connection.sql(f"FROM {table}").to_arrow_table().to_pylist()
        schema = pa.schema([*MODEL_COLUMNS, ("revision", pa.int64()), ("checksum", pa.int64())])
        rows = [row | {"form": "neighbors", "expression": None} for row in rows]
        connection.register("__rough_old", Stream(pa.Table.from_pylist(rows, schema)))
        Store(connection, self._catalog).drop(["models"], [(STORE, "models")])
        self._create()
        connection.execute(f"INSERT INTO {table} FROM __rough_old")
        connection.unregister("__rough_old")

    def _create(self) -> None:
        connection = self._connection
        names = {"rough": identifier(self._catalog, PUBLIC), "store": self._schema}
        connection.execute(read_sql("store/models", columns=sql_columns(MODEL_COLUMNS), **names))
        if not Catalog(connection).find(self._view):  # A user's own keeps the name.
            connection.execute(f"CREATE VIEW {self._view.sql} AS {read_sql('store/views/models')}")

    def put(self, row: dict[str, Any], data: bytes) -> None:
        connection, revision, pages = self._connection, secrets.randbits(62), cut_pages(data)
        head = pa.Table.from_pylist([row], MODEL_COLUMNS)
        connection.register("__rough_head", Stream(head))
        connection.register(
            "__rough_rows", Stream(pa.table({"page": np.arange(len(pages)), "data": pages}))
        )
        with transaction(connection):
            if self._catalog in outdated_model_catalogs(connection):
                self.migrate()
            self._create()
            self._delete(row["name"])
            connection.execute(
                f"INSERT INTO {self._schema}.models "
                f"SELECT *, {revision}, {zlib.crc32(data)} FROM __rough_head; "
                f"INSERT INTO {self._schema}.model_pages SELECT {revision}, * FROM __rough_rows"
            )

    def remove(self, name: str) -> int:
        """Returns its revision. With the last model go our tables, and the view."""
        connection, store = self._connection, Store(self._connection, self._catalog)
        with transaction(connection):
            revision = self._delete(name) if self.exists() else None
            if revision is None:
                raise no_such_model(name)
            if not connection.execute(f"SELECT 1 FROM {self._schema}.models").fetchall():
                store.drop(["models"], [(STORE, "models"), (STORE, "model_pages")])
        return revision

    def _delete(self, name: str) -> int | None:
        statement = f"DELETE FROM {self._schema}.models WHERE name = ? RETURNING revision"
        for (revision,) in self._connection.execute(statement, [name]).fetchall():
            self._connection.execute(
                f"DELETE FROM {self._schema}.model_pages WHERE revision = ?", [revision]
            )
            return int(revision)
        return None
