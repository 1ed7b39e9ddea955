"""Brings a database from format 1 to the current one, in one transaction."""

from contextlib import suppress

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError
from duckrough.runtime.workers import Workers
from duckrough.sql.arrow_forms import plain_array
from duckrough.table.decision import is_identifier_name
from duckrough.tracking.catalog import Catalog, Location, in_transaction
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.entry import FORMAT_VERSION, Entry
from duckrough.tracking.format1.loading import load
from duckrough.tracking.format1.reading import old_table
from duckrough.tracking.head import Head, Summary
from duckrough.tracking.log import Extent, cut_pages
from duckrough.tracking.planning import plan_columns
from duckrough.tracking.reduct.records import first_record
from duckrough.tracking.statements import Statements
from duckrough.tracking.store import Store, transaction
from duckrough.tracking.triggers import TRIGGER_COUNT
from duckrough.tracking.visits import new_token


def try_to_migrate(connection: DuckDBPyConnection, catalog: str) -> None:
    """Where it cannot be done now, format 1 goes on working."""
    query = "SELECT readonly FROM duckdb_databases() WHERE database_name = ?"
    is_writable = connection.execute(query, [catalog]).fetchall() == [(False,)]
    if is_writable and not in_transaction(connection):
        with suppress(duckdb.Error, RoughError, MemoryError), transaction(connection):
            migrate(connection, catalog)


def migrate(connection: DuckDBPyConnection, catalog: str) -> None:
    store = Store(connection, catalog)
    store.create()
    for location in Catalog(connection).tracked(catalog):
        if location.entry is not None and location.entry.format_version < FORMAT_VERSION:
            _migrate_table(connection, store, location, location.entry)
    connection.execute(f"INSERT INTO {store.schema}.history FROM {old_table(catalog, 'history')}")
    for part in ("changes", "history", "objects"):
        store.discard("rough", f"tracked_{part}")


def _migrate_table(
    connection: DuckDBPyConnection, store: Store, location: Location, entry: Entry
) -> None:
    table, table_id = location.table, entry.table_id
    head, plan = _copy_state(connection, store, table.catalog, entry)
    was_armed = len(store.triggers(entry)) == TRIGGER_COUNT
    store.drop_triggers(table)
    if location.kind == "table":
        plan = plan_columns(connection, table, entry.options, plan)
    store.set_plan(table_id, plan)
    if location.kind == "table":
        store.fold(Statements(table, table_id, plan), head, "migration")
    if was_armed:
        store.create_triggers(table, table_id, plan)


def _copy_state(
    connection: DuckDBPyConnection, store: Store, catalog: str, entry: Entry
) -> tuple[Head, ColumnPlan]:
    """The rows have no digests yet, so the summary has no stamp."""
    own = f"WHERE table_id = {entry.table_id}"
    objects = connection.sql(f"SELECT stored FROM {old_table(catalog, 'objects')} AS stored {own}")
    rows = plain_array(objects.to_arrow_table()[0].combine_chunks())
    ((problem, threads),) = connection.execute(
        f"SELECT problem, current_setting('threads') FROM {store.entries} {own}"
    ).fetchall()
    with Workers(threads) as workers:
        ledger = load(entry, rows, workers)[0]
    data = first_record(ledger.state, ledger.rows).to_bytes()
    log = Extent().after(data, new_token())
    pages = pa.table({"page": np.arange(log.pages), "data": cut_pages(data)})
    connection.register("__rough_pages", pages)
    connection.execute(
        f"INSERT INTO {store.schema}.log SELECT ?, ?, * FROM __rough_pages",
        [entry.table_id, log.generation],
    )
    connection.unregister("__rough_pages")
    head = Head(Summary(ledger.state.answer, log), problem)
    store.replace_head(entry.table_id, head)
    fit = ledger.state.fit
    return head, ColumnPlan(
        fit.decision.name, inherited=list(filter(is_identifier_name, fit.names))
    )
