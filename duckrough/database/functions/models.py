"""Models of the decision: rules, prediction and validation."""

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    COUNT,
    FLAG,
    NAMES,
    REAL,
    TABLE_OPTIONS,
    TEXT,
    accepting,
    function,
    unset,
)
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.search.decision_kind import with_decision_kind
from duckrough.table.fitting import decision_table
from duckrough.table.source import Source
from duckrough.table.target import Classes, Target

_SAMPLE = unset("sample", "Learn from this many objects. Chosen when not given.")


def _whole_source(request: Request, remedy: str = "sample :=") -> Source:
    way_out = f"give {remedy}, use a view on fewer rows, or raise max_objects :="
    return request.read_source(request.options.max_objects, way_out)


@function(
    "Rules that explain the class, as SQL conditions. The first that matches decides.",
    "rows",
    accepting(f"{TABLE_OPTIONS} balanced max_rules certain sample seed max_objects", _SAMPLE),
    pa.schema(
        {"rule": COUNT, "condition": TEXT, "decision": TEXT, "support": COUNT}
        | {"confidence": REAL, "lift": REAL, "length": COUNT, "exact": FLAG}
    ),
)
def rules(request: Request) -> Columns:
    from duckrough.models.rules.learning import RuleLearner

    source = _whole_source(request)
    learner = RuleLearner(
        source, decision_table(source, request.options), request.options, request.workers
    )
    found = learner.certain() if request.options.certain else learner.ordered()
    return {**found.report(), "exact": source.population is None}


def _settled(source: Source, request: Request) -> Options:
    from duckrough.models.prediction import refuse_balanced_number

    options = with_decision_kind(source, request.options, request.workers)
    refuse_balanced_number(options)
    return options


@function(
    "Predicts new rows from the most alike objects, or else each object from the others.",
    "rows",
    accepting(
        f"{TABLE_OPTIONS} new key coverage balanced decision_kind sample seed max_objects",
        unset("sample", "Learn from this many objects, not from all."),
    ),
    pa.schema(
        {"object": COUNT, "key": TEXT, "decision": TEXT, "predicted": TEXT, "probability": REAL}
        | {"probabilities": pa.map_(TEXT, REAL), "possible": NAMES}
        | {"estimate": REAL, "nearest": NAMES}
    ),
)
def predict(request: Request) -> Columns:
    from duckrough.models.prediction import (
        learn_neighbors,
        refuse_absent_columns,
        refuse_unlike_columns,
    )
    from duckrough.models.samples import source_positions

    second, workers = request.second("new"), request.workers
    source = _whole_source(request, "sample :=" if second else "both new := and sample :=")
    options = _settled(source, request)
    encoded = decision_table(source, options)
    fit = encoded.fit
    if second is None:
        new, rows, table = source, encoded.rows, encoded.table
    else:
        way_out = "predict the rows of new := in parts, or raise max_objects :="
        new = second.read_source(options.max_objects, way_out)
        refuse_absent_columns([*fit.names, *filter(None, [options.key])], new)
        refuse_unlike_columns(fit, source.types, new)
        rows, table = np.arange(new.size), fit.encode_rows(new)
    if options.key is None:
        keys, names = None, pa.array(source_positions(source)[encoded.rows]).cast(TEXT)
    else:
        keys = new.column(options.key, "key").text.take(rows)
        names = source.column(options.key, "key").text.take(encoded.rows)

    model = learn_neighbors(source, encoded, options, workers)
    answers, nearest = (model.predict if second else model.predict_own)(table, workers)
    columns = {
        "object": rows + 1,
        "key": keys,
        "decision": _true_decisions(new, rows, fit.decision.name, table.target),
        "nearest": _lists(names, nearest, nearest >= 0),
    }
    if not isinstance(table.target, Classes):
        return columns | {"estimate": answers}
    classes = pa.array(encoded.table.classes, TEXT)
    return columns | _class_columns(classes, answers, model.least_possible(options.coverage))


def _true_decisions(source: Source, rows: Array, name: str, target: Target) -> pa.Array | None:
    column, unknown = source.find(name), ~target.is_known
    if isinstance(target, Classes):
        return pa.array(target.names, TEXT).take(pa.array(target.labels, mask=unknown))
    return None if column is None else column.text.take(pa.array(rows, mask=unknown))


def _lists(words: pa.Array, positions: Array, is_listed: Array) -> pa.Array:
    offsets = np.append(0, is_listed.sum(axis=1).cumsum())
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), words.take(positions[is_listed]))


def _class_columns(classes: pa.Array, chances: Array, least_possible: float) -> Columns:
    """The map and the list have the likeliest class first."""
    order = np.argsort(-chances, axis=1, kind="stable")
    chances = np.take_along_axis(chances, order, axis=1)
    offsets = pa.array(np.arange(len(order) + 1) * len(classes), pa.int32())
    return {
        "predicted": classes.take(order[:, 0]),
        "probability": chances[:, 0],
        "probabilities": pa.MapArray.from_arrays(
            offsets, classes.take(order.ravel()), chances.ravel()
        ),
        "possible": _lists(classes, order, chances >= np.minimum(chances[:, :1], least_possible)),
    }


_SCORES = ("accuracy", "balanced_accuracy", "log_loss", "r2", "standard_error")


@function(
    "How well the rules and the neighbours predict rows that they have not seen.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} folds balanced max_rules decision_kind sample seed",
        unset("sample", "Validate on this many objects. At most 50,000 when not given."),
    ),
    pa.schema(
        {"model": TEXT} | dict.fromkeys(_SCORES, REAL) | {"objects": COUNT, "decision": TEXT}
    ),
)
def validate(request: Request) -> Columns:
    from duckrough.models.validation import MODELS, cross_validate

    source = request.source
    fit, objects, scores = cross_validate(source, _settled(source, request), request.workers)
    columns = {name: [scores.get(model, {}).get(name) for model in MODELS] for name in _SCORES}
    return {"model": list(MODELS), **columns, "objects": objects, "decision": fit.decision.name}
