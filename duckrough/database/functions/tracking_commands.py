"""The tracking commands as SQL functions. A macro cannot write, so they run on a cursor."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    COUNT,
    MEASURE_OPTIONS,
    NAMES,
    TEXT,
    accepting,
    function,
    measure_among,
)
from duckrough.errors import RoughError
from duckrough.options import COUNT_MEASURES, OPTIONS, choice
from duckrough.sql.names import possible_tables
from duckrough.tracking.state import options_to_json
from duckrough.tracking.tracker import Tracker

_REPORT = pa.schema(
    {"source": TEXT, "mode": TEXT, "batch": COUNT, "objects": COUNT}
    | {"attributes": NAMES, "added": NAMES, "removed": NAMES, "note": TEXT}
)


def _run(request: Request, command: Callable[[Tracker], dict[str, Any]]) -> Columns:
    name = request.value("source")
    possible = possible_tables(name, request.value("catalog"), request.value("schemas"))
    cursor = request.link.cursor()
    if cursor is None:
        raise RoughError(
            "the connection that registered duckrough is closed; call "
            "duckrough.register on this one"
        )
    with cursor, ThreadPoolExecutor(1, "duckrough-command") as thread:
        running = thread.submit(command, Tracker(cursor, name, possible))
        try:
            while wait([running], 0.05).not_done:
                request.workers.check()
        finally:
            while not running.done():
                cursor.interrupt()
                wait([running], 0.05)
    return {column: [value] for column, value in running.result().items()}


@function(
    "Find a table's reduct, and keep it current from now on.",
    "name",
    accepting(
        f"{MEASURE_OPTIONS} key tolerance keep prune mode",
        measure_among(*COUNT_MEASURES),
        replace(OPTIONS["scale"], kind=choice("minmax", "none")),
    ),
    _REPORT,
)
def track(request: Request) -> Columns:
    options_json = options_to_json(request.options, list(request.value("options")))
    return _run(request, lambda tracker: tracker.track(options_json, request.options.mode))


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
