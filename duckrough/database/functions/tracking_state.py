"""The functions that read what is stored about a tracked source, and the one that writes it."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import function
from duckrough.errors import RoughError
from duckrough.granulation.geometry.layers import layers_to_arrow
from duckrough.sql.arrow_forms import plain_array
from duckrough.store.history import HISTORY_COLUMNS, answer_steps
from duckrough.store.rows import FULL, LAYER, REDUCT, REDUCT_LAYER
from duckrough.tracking.exchanges import outcomes
from duckrough.tracking.freshness import Freshness, Read
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.triggers import trigger_count

_GRANULE = ("layer", "neighbors", "same_class", "entropy_term")
_NO_TRIGGERS = "its triggers are gone, as after a replace or an import; call rough_refresh"


def _field(request: Request, name: str) -> Any:
    """A query that was refused when it was bound has only the reason."""
    if "refusal" in request.fields:
        raise RoughError(request.value("refusal"))
    if isinstance(field := request.fields[name], RoughError):
        raise field
    return field


def _freshness(request: Request, read: Read) -> Freshness:
    found = read.freshness(request.workers)
    if read.options.mode == "immediate" and request.value("triggers") < trigger_count(read.entry):
        return Freshness(True, found.problem or _NO_TRIGGERS)
    return found


@function(
    "A tracked source's reduct or selection, and whether it is stale.",
    "state",
    {},
    "step BIGINT, attribute VARCHAR, score DOUBLE, gain DOUBLE, full_score DOUBLE, "
    "decision VARCHAR, batch BIGINT, stale BOOLEAN",
    example="FROM rough_current('sensors')",
)
def current(request: Request) -> Columns:
    read: Read = _field(request, "exchange")
    answer = read.summary.answer
    steps = map(list, zip(*answer_steps(answer, read.options), strict=True))
    return dict(zip(("step", "attribute", "score", "gain"), steps, strict=True)) | {
        "full_score": answer.full_score,
        "decision": answer.decision,
        "batch": answer.batch,
        "stale": _freshness(request, read).stale,
    }


@function(
    "A tracked table's stored counts, on all attributes and on the reduct.",
    "state",
    {},
    "key VARCHAR, decision VARCHAR, layer BIGINT, neighbors BIGINT, same_class BIGINT, "
    "entropy_term BIGINT, reduct_layer BIGINT, reduct_neighbors BIGINT, reduct_same_class BIGINT, "
    "reduct_entropy_term BIGINT, stale BOOLEAN",
    example="CALL rough_track('feed', mode := 'deferred'); FROM rough_objects('feed')",
)
def objects(request: Request) -> Columns:
    read: Read = _field(request, "exchange")
    if read.options.method == "select":
        raise RoughError(
            "a tracked selection stores no counts for its objects; rough_granules computes them, "
            "and rough_predict shows the doubtful rows"
        )
    if not (read.facts.types or read.summary.manifest.revision):  # They went with their source.
        return {"key": []}
    return _object_columns(read.ledger) | {"stale": _freshness(request, read).stale}


def _object_columns(ledger: Ledger) -> Columns:
    slots = np.flatnonzero(ledger.is_present & ledger.rows.is_object)
    labels, counts = ledger.rows.labels[slots], ledger.rows.counts[slots]
    classes = pa.array(ledger.state.fit.decision.absent(0).names, pa.string())
    columns = {"key": ledger.rows.key_texts.take(slots), "decision": classes.take(labels)}
    for prefix, part, key in (("", FULL, LAYER), ("reduct_", REDUCT, REDUCT_LAYER)):
        neighbors, same_class = np.ascontiguousarray(counts[:, part].T)
        if not neighbors.any():  # On no attribute.
            neighbors, same_class = (
                np.full(len(slots), len(slots)),
                ledger.totals.class_sizes[labels],
            )
        granules = layers_to_arrow(counts[:, key]), neighbors, same_class, neighbors - same_class
        columns |= {prefix + name: own for name, own in zip(_GRANULE, granules, strict=True)}
    return columns


@function(
    "Each batch of changes that a tracked source has taken in.",
    "state",
    {},
    HISTORY_COLUMNS,
    example="FROM rough_history('sensors')",
)
def history(request: Request) -> Columns:
    listed = _field(request, "entries")
    if not listed.is_valid:  # DuckDB's `list` of no rows is NULL.
        return {"batch": []}
    entries = plain_array(listed.values)
    entries = entries.take(np.argsort(entries.field("batch").to_numpy(), kind="stable"))
    return {name: entries.field(name) for name in HISTORY_COLUMNS.names}


@function(
    "Whether a tracked table is stale, why, and how far its ranges have drifted.",
    "state",
    {},
    "mode VARCHAR, objects BIGINT, stale BOOLEAN, problem VARCHAR, drift DOUBLE, options VARCHAR",
    example="FROM rough_status('sensors')",
)
def status(request: Request) -> Columns:
    read: Read = _field(request, "exchange")
    freshness, (inserted, deleted) = _freshness(request, read), read.summary.untested
    return {
        "mode": [read.options.mode],
        "objects": max(read.summary.answer.objects + inserted - deleted, 0),
        "stale": freshness.stale,
        "problem": freshness.problem,
        "drift": read.drift(request.workers),
        "options": read.entry.options_json,
    }


@function("", "state", {}, "token BIGINT")
def write(request: Request) -> Columns:
    """Only triggers and commands call it. By its token they then fetch what is to be stored."""
    exchange = _field(request, "exchange")
    if exchange is None:
        return {"token": []}
    outcomes.put(exchange.token, exchange.run(request.workers))
    return {"token": [exchange.token]}
