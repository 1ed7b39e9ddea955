"""The stored models of one database."""

import zlib
from typing import Any

import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.sql.templates import read_sql
from duckrough.store.catalog import Catalog, ours
from duckrough.store.entry import STORE
from duckrough.store.head import new_token
from duckrough.store.pages import cut_pages
from duckrough.store.tables import MODEL_COLUMNS, Store, transaction

MODEL_PAGES = -1  # The `table_id` of their pages, which no tracked source has.


def no_such_model(name: object) -> RoughError:
    return RoughError(
        f"the current database has no model {shown(name)}; "
        "CALL rough_fit with that name, or USE the database that has it"
    )


def has_older_models(found: Catalog, catalog: str) -> bool:
    return all(found.has_table(ours(catalog, STORE, name)) for name in ("models", "model_pages"))


def migrate_models(store: Store, found: Catalog) -> None:
    """Their bytes stay as they are, and are migrated as they are loaded."""
    if has_older_models(found, store.catalog):
        older = f"CREATE TEMP TABLE __rough_older_models AS FROM {store.schema}.models"
        store.connection.execute(older)
        store.drop(["models"], [(STORE, "models")])
        store.create()
        slots = {"store": store.schema, "table_id": str(MODEL_PAGES)}
        store.connection.execute(read_sql("store/older_models", **slots))


def put_model(store: Store, row: dict[str, Any], data: bytes) -> None:
    revision = new_token()
    with transaction(store.connection):
        _delete(store, row["name"])
        columns = f"*, {revision}, {zlib.crc32(data)}"
        store.insert("models", columns, pa.array([row], pa.struct(MODEL_COLUMNS)))
        store.add(MODEL_PAGES, {"pages": cut_pages(data, revision)})


def remove_model(store: Store, name: str) -> int:
    """Returns its revision."""
    with transaction(store.connection):
        if (revision := _delete(store, name)) is None:
            raise no_such_model(name)
        store.drop_if_unused(revision)
    return revision


def _delete(store: Store, name: str) -> int | None:
    migrate_models(store, Catalog(store.connection))
    store.create()
    statement = f"DELETE FROM {store.schema}.models WHERE name = ? RETURNING revision"
    for (revision,) in store.connection.execute(statement, [name]).fetchall():
        statement = f"DELETE FROM {store.schema}.pages WHERE table_id = ? AND generation = ?"
        store.connection.execute(statement, [MODEL_PAGES, revision])
        return int(revision)
    return None
