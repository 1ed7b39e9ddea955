"""The functions that read what is stored about a tracked source."""

from functools import cache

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
from duckrough.database.functions.tracking_folds import visit_of
from duckrough.errors import RoughError
from duckrough.tracking.answer import HISTORY_COLUMNS
from duckrough.tracking.catalog import not_tracked
from duckrough.tracking.entry import Entry
from duckrough.tracking.format1.loading import load
from duckrough.tracking.format1.reading import OldRead
from duckrough.tracking.freshness import Freshness, Read
from duckrough.tracking.reduct.objects import object_columns
from duckrough.tracking.triggers import TRIGGER_COUNT

_NO_TRIGGERS = "its triggers are gone, as after a replace or an import; call rough_refresh"


def _refuse_untracked(request: Request) -> None:
    if "refusal" in request.fields and request.value("refusal") is not None:
        raise RoughError(request.value("refusal"))
    if "tracked" in request.fields and request.value("tracked") is None:
        raise not_tracked("the source")


def _read(request: Request) -> Read:
    _refuse_untracked(request)
    if "visit" in request.fields:
        read: Read = visit_of(request)
        return read
    row = request.value("tracked")
    entry = Entry.from_row(row)
    ledger = load(entry, request.rows("objects"), request.workers)[0]
    source = cache(lambda: request.read_source(entry.options.max_objects))
    return OldRead(entry, row["problem"], ledger, request.value("size"), source)


def _freshness(request: Request, read: Read) -> Freshness:
    found = read.freshness(request.workers)
    if read.options.mode == "immediate" and request.value("triggers") < TRIGGER_COUNT:
        return Freshness(True, found.problem or _NO_TRIGGERS)
    return found


@function(
    "A tracked source's reduct or selection, and whether it is stale.",
    "state",
    {},
    pa.schema(REDUCT_COLUMNS | {"batch": COUNT, "stale": FLAG}),
)
def current(request: Request) -> Columns:
    read = _read(request)
    answer, options = read.summary.answer, read.options
    measure = options.measure if options.method == "reduct" else "information"
    steps = step_columns(answer.attributes, answer.scores, measure)
    if not answer.attributes:
        steps = {"step": [0], "score": answer.scores or None}
    return steps | {
        "full_score": answer.full_score,
        "decision": answer.decision,
        "batch": answer.batch,
        "stale": _freshness(request, read).stale,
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
    read = _read(request)
    if read.options.method == "select":
        raise RoughError(
            "a tracked selection stores no counts for its objects; rough_granules computes them, "
            "and rough_predict shows the doubtful rows"
        )
    ledger = read.ledger
    rows = ledger.rows.take(np.flatnonzero(ledger.is_present & ledger.rows.is_object))
    columns = object_columns(ledger.state, rows, ledger.totals.class_sizes)
    return columns | {"stale": _freshness(request, read).stale}


@function("Each fold that changed a tracked source's state.", "state", {}, HISTORY_COLUMNS)
def history(request: Request) -> Columns:
    _refuse_untracked(request)
    entries = request.rows("entries")
    entries = entries.take(np.argsort(entries.field("batch").to_numpy(), kind="stable"))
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
    read = _read(request)
    freshness, (inserted, deleted) = _freshness(request, read), read.summary.untested
    return {
        "mode": [read.options.mode],
        "objects": max(read.summary.answer.objects + inserted - deleted, 0),
        "stale": freshness.stale,
        "problem": freshness.problem,
        "drift": read.drift(),
        "options": read.entry.options_json,
    }
