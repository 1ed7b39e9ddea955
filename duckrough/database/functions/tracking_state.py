"""The functions on tracked tables: the fold, and those that read its results."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    COUNT,
    FLAG,
    GRANULE_COLUMNS,
    REAL,
    REDUCT_COLUMNS,
    TEXT,
    function,
    step_columns,
)
from duckrough.errors import RoughError
from duckrough.table.source import Source
from duckrough.tracking.catalog import not_tracked
from duckrough.tracking.changes import (
    CHANGE_COLUMNS,
    HISTORY_COLUMNS,
    granule_columns,
    object_changes,
    summary_change,
)
from duckrough.tracking.comparison import Comparison
from duckrough.tracking.fold import Fold
from duckrough.tracking.objects import StoredObjects
from duckrough.tracking.state import Entry
from duckrough.tracking.triggers import TRIGGER_COUNT


def _source(request: Request, entry: Entry) -> Source:
    return request.read_source(
        entry.options.max_objects, "delete old rows, or track it anew with a higher max_objects :="
    )


@function("", "state", {}, CHANGE_COLUMNS)
def fold(request: Request) -> list[Columns]:
    row = request.value("tracked")
    if row is None:
        raise RoughError(
            "a tracked table can be written only while its database is "
            "the current one; USE it first"
        )
    entry, stored = Entry.from_row(row), StoredObjects(request.rows("objects"))
    try:
        running = Fold(_source(request, entry), entry.options, stored, request.workers)
        state, revision = running.run(entry.state(), request.value("rebuild"))
    except (RoughError, MemoryError) as error:
        # A write is never refused because of its values.
        return [summary_change(entry.state_json, _problem(error, entry), None)]
    changes = [] if revision is None else object_changes(revision, stored)
    return [*changes, summary_change(state.to_json(), None, revision)]


def _problem(error: Exception, entry: Entry) -> str:
    if isinstance(error, MemoryError):
        return "the fold ran out of memory; free some, and call rough_refresh"
    if entry.state_json is None:
        return str(error)
    return f"{error} (to change the options, call rough_untrack and then rough_track)"


def _entry(request: Request) -> Entry:
    row = request.value("tracked")
    if request.value("refusal") is not None:
        raise RoughError(request.value("refusal"))
    if row is None:
        raise not_tracked(request.value("source"))
    return Entry.from_row(row)


class _Reading:
    """The stored state, checked against the table as the caller sees it."""

    def __init__(self, request: Request) -> None:
        self.entry, self.stored = _entry(request), StoredObjects(request.rows("objects"))
        state, compared = self.entry.state(), self.entry.state()
        assert state is not None and compared is not None
        self.state, self.problem = state, None
        self.comparison: Comparison | None = None
        try:
            comparison = Comparison(
                _source(request, self.entry),
                self.entry.options,
                compared,
                self.stored,
                request.workers,
            )
            self.stale = comparison.is_stale
            self.comparison = comparison if comparison.fit_applies else None
            self.problem = self.entry.problem if self.stale else None
        except RoughError as error:
            self.stale, self.problem = True, _problem(error, self.entry)
        if self.entry.options.mode == "immediate" and request.value("triggers") < TRIGGER_COUNT:
            self.stale = True
            self.problem = (
                self.problem
                or "its triggers are gone, as after a replace or an import; call rough_refresh"
            )


@function(
    "A tracked table's reduct, and whether it is stale.",
    "state",
    {},
    pa.schema(REDUCT_COLUMNS | {"batch": COUNT, "stale": FLAG}),
)
def current(request: Request) -> Columns:
    reading = _Reading(request)
    state = reading.state
    steps = step_columns(state.reduct, state.scores, reading.entry.options.measure)
    if not state.reduct:
        steps = {"step": [0], "score": state.scores}
    return steps | {
        "full_score": state.full_score,
        "decision": state.fit.decision.name,
        "batch": state.batch,
        "stale": reading.stale,
    }


@function(
    "A tracked table's stored counts, on all attributes and on the reduct.",
    "state",
    {},
    pa.schema(
        {"key": TEXT, "decision": TEXT}
        | GRANULE_COLUMNS
        | {f"reduct_{name}": COUNT for name in GRANULE_COLUMNS}
        | {"stale": FLAG}
    ),
)
def objects(request: Request) -> Columns:
    reading = _Reading(request)
    stored, words = reading.stored, reading.state.fit.decision.absent(0).names
    order = np.argsort(stored.ids)
    labels = stored.points[order, -1].astype(int)
    return {
        "key": stored.keys.take(order),
        "decision": pa.array(words, pa.string()).take(labels),
        **granule_columns(stored.granules(), order),
        **granule_columns(stored.granules("reduct_"), order, "reduct_"),
        "stale": reading.stale,
    }


@function("Each fold that changed a tracked table's state.", "history", {}, HISTORY_COLUMNS)
def history(request: Request) -> Columns:
    _entry(request)
    entries = request.rows("entries")
    return {name: entries.field(name) for name in HISTORY_COLUMNS.names}


@function(
    "Whether a tracked table is stale, why, and how far its ranges have drifted.",
    "state",
    {},
    pa.schema(
        {
            "mode": TEXT,
            "objects": COUNT,
            "stale": FLAG,
            "problem": TEXT,
            "drift": REAL,
            "options": TEXT,
        }
    ),
)
def status(request: Request) -> Columns:
    reading = _Reading(request)
    drift = None
    with suppress(RoughError):
        drift = None if reading.comparison is None else reading.comparison.drift()
    return {
        "mode": [reading.entry.options.mode],
        "objects": len(reading.stored.ids),
        "stale": reading.stale,
        "problem": reading.problem,
        "drift": drift,
        "options": reading.entry.options_json,
    }
