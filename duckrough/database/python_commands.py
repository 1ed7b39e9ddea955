"""The tracking commands in Python. Unlike their SQL twins they join the caller's transaction."""

from collections.abc import Callable
from typing import Any

from duckdb import DuckDBPyConnection

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import TEMPORARY_NAMES
from duckrough.database.registration import ensure_udfs
from duckrough.options import parse_options
from duckrough.sql.names import possible_tables
from duckrough.store.catalog import Catalog, in_transaction
from duckrough.tracking.tracker import Tracker

_MOST_TRANSACTIONS = 100  # Nothing tells us that one has ended.


def _run(
    connection: DuckDBPyConnection, table: str, command: Callable[[Tracker], dict[str, Any]]
) -> dict[str, Any]:
    link = ensure_udfs(connection)
    ((catalog, path, transaction),) = connection.execute(
        "SELECT current_database(), current_setting('search_path'), current_transaction_id()"
    ).fetchall()
    possible = possible_tables(table, catalog, path)
    before = Catalog(connection).locate(possible)
    report = command(Tracker(connection, table, possible))
    assert before is not None
    if in_transaction(connection):
        found = Catalog(connection).tracked(before.table.catalog)
        tracked = {item.table.lowered: item for item in found}
        changed = link.uncommitted.setdefault(transaction, {})
        changed |= {before.table.lowered: before._replace(entry=None)} | tracked
        for oldest in list(link.uncommitted)[:-_MOST_TRANSACTIONS]:
            link.uncommitted.pop(oldest, None)
    return report


def track(connection: DuckDBPyConnection, table: str, **options: Any) -> dict[str, Any]:
    """`rough_track`, with its options as keywords. Returns its row."""
    checked = parse_options(options, PUBLIC_FUNCTIONS["track"].options)
    has_mode = options.get("mode") is not None
    ((temporary,),) = connection.execute(f"SELECT {TEMPORARY_NAMES}").fetchall()
    return _run(
        connection, table, lambda tracker: tracker.track(checked, has_mode, temporary or [])
    )


def refresh(connection: DuckDBPyConnection, table: str) -> dict[str, Any]:
    """`rough_refresh`. Returns its row."""
    return _run(connection, table, Tracker.refresh)


def rebuild(connection: DuckDBPyConnection, table: str) -> dict[str, Any]:
    """`rough_rebuild`. Returns its row."""
    return _run(connection, table, lambda tracker: tracker.refresh(rebuild=True))


def untrack(connection: DuckDBPyConnection, table: str) -> dict[str, Any]:
    """`rough_untrack`. Returns its row."""
    return _run(connection, table, Tracker.untrack)
