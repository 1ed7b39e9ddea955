"""The tracking commands as SQL functions. A macro cannot write, so they run on a cursor."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any

from duckdb import DuckDBPyConnection

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    MEASURE_OPTIONS,
    accepting,
    function,
    measure_among,
    unset,
)
from duckrough.options import COUNT_MEASURES
from duckrough.sql.names import identifier, literal, possible_tables
from duckrough.tracking.tracker import Tracker

_REPORT = (
    "source VARCHAR, mode VARCHAR, batch BIGINT, objects BIGINT, attributes VARCHAR[], "
    "added VARCHAR[], removed VARCHAR[], note VARCHAR"
)
# What our cursor takes over from the caller, so that a view gives both the same rows.
SESSION = """{
    'settings': (
        SELECT list([name, value]) FROM duckdb_settings()
        WHERE name IN ('TimeZone', 'Calendar', 'file_search_path')
    ),
    'variables': (SELECT list([name, value, type]) FROM duckdb_variables() WHERE value IS NOT NULL)
}"""


def _adopt_session(cursor: DuckDBPyConnection, session: Mapping[str, Any]) -> None:
    for name, value in session["settings"] or ():
        if cursor.execute("SELECT current_setting(?)", [name]).fetchall() != [(value,)]:
            cursor.execute(f"SET SESSION {identifier(name)} = {literal(value)}")
    for name, value, sql_type in session["variables"] or ():
        cursor.execute(
            f"SET VARIABLE {identifier(name)} = try_cast({literal(value)} AS {sql_type})"
        )


def _run(request: Request, command: Callable[[Tracker], dict[str, Any]]) -> Columns:
    name = request.value("source")
    possible = possible_tables(name, request.value("catalog"), request.value("path"))
    cursor = request.link.writing_cursor()
    running: Future[dict[str, Any]] = Future()

    def run() -> None:
        try:
            _adopt_session(cursor, request.value("session"))
            running.set_result(command(Tracker(cursor, name, possible)))
        except Exception as error:
            running.set_exception(error)

    with cursor:
        # Not a thread pool, which refuses work once the main thread has ended.
        threading.Thread(target=run, name="duckrough-command").start()
        try:
            while wait([running], 0.05).not_done:
                request.workers.check()
        finally:
            while not running.done():
                cursor.interrupt()
                wait([running], 0.05)
    return {column: [value] for column, value in running.result().items()}


@function(
    "Find a source's reduct, or the attributes that predict, and keep that current from now on.",
    "name",
    accepting(
        f"{MEASURE_OPTIONS} key tolerance keep prune mode "
        f"method decision_kind max_attributes sample seed {BLOCK_OPTIONS}",
        measure_among(*COUNT_MEASURES),
        unset("delta", "The radius of a neighbourhood. If not given, 0.15, or chosen by 'select'."),
        unset("mode", "Refresh in each write ('immediate', the usual), or on demand ('deferred')."),
    ),
    _REPORT,
    example="CALL rough_track('sensors', mode := 'deferred')",
)
def track(request: Request) -> Columns:
    has_mode, temporary = request.is_given("mode"), request.value("temporary")
    return _run(request, lambda tracker: tracker.track(request.options, has_mode, temporary or []))


@function(
    "Bring a tracked answer up to date, and restore lost triggers.",
    "name",
    {},
    _REPORT,
    example="CALL rough_refresh('sensors')",
)
def refresh(request: Request) -> Columns:
    return _run(request, Tracker.refresh)


@function(
    "Fit a tracked table's roles and ranges anew, and search afresh.",
    "name",
    {},
    _REPORT,
    example="CALL rough_rebuild('sensors')",
)
def rebuild(request: Request) -> Columns:
    return _run(request, lambda tracker: tracker.refresh(rebuild=True))


@function(
    "Remove a table's triggers and all that is stored about it.",
    "name",
    {},
    _REPORT,
    example="CALL rough_untrack('sensors')",
)
def untrack(request: Request) -> Columns:
    return _run(request, Tracker.untrack)
