"""The tracking commands in Python. Unlike their SQL twins they join the caller's transaction."""

from typing import Any

from duckdb import DuckDBPyConnection

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.registration import ensure_udfs
from duckrough.options import parse_options
from duckrough.sql.names import possible_tables
from duckrough.tracking.catalog import in_transaction
from duckrough.tracking.state import options_to_json
from duckrough.tracking.tracker import Tracker


def _tracker(connection: DuckDBPyConnection, table: str) -> Tracker:
    ensure_udfs(connection)
    ((catalog, schemas),) = connection.execute(
        "SELECT current_database(), current_schemas(false)"
    ).fetchall()
    return Tracker(connection, table, possible_tables(table, catalog, schemas))


def track(connection: DuckDBPyConnection, table: str, **options: Any) -> dict[str, Any]:
    """`rough_track`, with its options as keywords. Returns its row."""
    accepted = PUBLIC_FUNCTIONS["track"].options
    checked = parse_options(options, accepted)
    report = _tracker(connection, table).track(
        options_to_json(checked, list(accepted)), checked.mode
    )
    ensure_udfs(connection).has_tracked_in_transaction |= in_transaction(connection)
    return report


def refresh(connection: DuckDBPyConnection, table: str) -> dict[str, Any]:
    """`rough_refresh`. Returns its row."""
    return _tracker(connection, table).refresh()


def rebuild(connection: DuckDBPyConnection, table: str) -> dict[str, Any]:
    """`rough_rebuild`. Returns its row."""
    return _tracker(connection, table).refresh(rebuild=True)


def untrack(connection: DuckDBPyConnection, table: str) -> dict[str, Any]:
    """`rough_untrack`. Returns its row."""
    return _tracker(connection, table).untrack()
