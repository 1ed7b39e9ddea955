"""The tracking commands as SQL functions. A macro cannot write, so they run on a cursor."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import pyarrow as pa

from duckrough.database.bridge.links import CLOSED
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.bridge.session import adopt_session
from duckrough.database.functions.declaration import (
    COUNT,
    MEASURE_OPTIONS,
    NAMES,
    TEXT,
    accepting,
    function,
    measure_among,
    unset,
)
from duckrough.errors import RoughError
from duckrough.options import COUNT_MEASURES
from duckrough.sql.names import possible_tables
from duckrough.tracking.entry import options_to_json
from duckrough.tracking.tracker import Tracker

_REPORT = pa.schema(
    {"source": TEXT, "mode": TEXT, "batch": COUNT, "objects": COUNT}
    | {"attributes": NAMES, "added": NAMES, "removed": NAMES, "note": TEXT}
)


def _run(request: Request, command: Callable[[Tracker], dict[str, Any]]) -> Columns:
    name = request.value("source")
    path = request.value("path") if "path" in request.fields else ""
    possible = possible_tables(name, request.value("catalog"), path)
    cursor = request.link.cursor()
    if cursor is None:
        raise RoughError(CLOSED)
    running: Future[dict[str, Any]] = Future()

    def run() -> None:
        try:
            if "session" in request.fields:
                adopt_session(cursor, request.value("session"))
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
        "method decision_kind max_attributes sample seed",
        measure_among(*COUNT_MEASURES),
        unset("delta", "The radius of a neighbourhood. If not given, 0.15, or chosen by 'select'."),
    ),
    _REPORT,
)
def track(request: Request) -> Columns:
    text = options_to_json(request.options, request.value("options")["delta"] is not None)
    temporary = request.value("temporary") if "temporary" in request.fields else None
    return _run(request, lambda tracker: tracker.track(text, request.options.mode, temporary or []))


@function(
    "Fold in what changed in a tracked table, and restore lost triggers.", "name", {}, _REPORT
)
def refresh(request: Request) -> Columns:
    return _run(request, Tracker.refresh)


@function("Fit a tracked table's roles and ranges anew, and search afresh.", "name", {}, _REPORT)
def rebuild(request: Request) -> Columns:
    return _run(request, lambda tracker: tracker.refresh(rebuild=True))


@function("Remove a table's triggers and all that is stored about it.", "name", {}, _REPORT)
def untrack(request: Request) -> Columns:
    return _run(request, Tracker.untrack)
