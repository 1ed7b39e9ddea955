"""What each writable connect and each command does to a database first."""

from contextlib import suppress

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError
from duckrough.store.catalog import Catalog, in_transaction, used_catalogs
from duckrough.store.head import Answer
from duckrough.store.models import has_older_models, migrate_models
from duckrough.store.tables import Store, has_store, transaction
from duckrough.tracking import cache


def try_upkeep(connection: DuckDBPyConnection) -> None:
    for catalog in used_catalogs(connection):
        _try_upkeep(connection, catalog)


def _try_upkeep(connection: DuckDBPyConnection, catalog: str) -> None:
    """What cannot be done now is left to the next command, which tells why it fails."""
    found = Catalog(connection)
    if found.is_read_only(catalog) or in_transaction(connection):
        return
    with suppress(duckdb.Error, RoughError, MemoryError):
        tracked = found.tracked(catalog)
        is_due = any(kind is None or (entry and entry.is_outdated) for _, kind, entry in tracked)
        if (is_due or has_older_models(found, catalog)) and not found.has_code_in_our_way():
            with transaction(connection):
                upkeep(Store(connection, catalog), found)


def upkeep(store: Store, found: Catalog) -> None:
    """Migrates an older format, and drops what is stored of the rows of a source that is gone."""
    migrate_models(store, found)
    tracked = found.tracked(store.catalog)
    if any(entry and entry.is_outdated for *_, entry in tracked):
        from duckrough.tracking.migration import migrate

        migrate(store)
    elif not has_store(found, store.catalog):
        return
    for table_id in (entry.table_id for _, kind, entry in tracked if entry and kind is None):
        head = store.head(table_id)
        if head is None or head.summary.manifest.revision:
            answer = head.summary.answer if head else Answer(batch=store.last_batch(table_id))
            store.drop_state(table_id, answer)
            cache.forget(table_id)
