"""The tracking commands as SQL functions. A macro cannot write, so they run on a cursor."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from duckrough.database.answers import Columns
from duckrough.database.requests import Request
from duckrough.errors import RoughError
from duckrough.names import possible_tables
from duckrough.tracking.commands import Tracker
from duckrough.tracking.state import options_to_json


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


def track(request: Request) -> Columns:
    options_json = options_to_json(request.options, list(request.value("options")))
    return _run(request, lambda tracker: tracker.track(options_json, request.options.mode))


def refresh(request: Request) -> Columns:
    return _run(request, Tracker.refresh)


def rebuild(request: Request) -> Columns:
    return _run(request, lambda tracker: tracker.refresh(rebuild=True))


def untrack(request: Request) -> Columns:
    return _run(request, Tracker.untrack)
