"""Models of the decision: rules, prediction and validation."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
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
from duckrough.runtime.arrays import Array
from duckrough.store.models import SCORES
from duckrough.table.fit import Fit
from duckrough.table.fitting import decision_table
from duckrough.table.new_rows import refuse_absent_columns
from duckrough.table.source import Source
from duckrough.table.target import Classes, Target

if TYPE_CHECKING:
    from duckrough.predict.prediction import Answers

_SAMPLE = unset("sample", "Learn from this many objects. Chosen when not given.")


def whole_source(request: Request, remedy: str = "sample :=") -> Source:
    way_out = f"give {remedy}, use a view on fewer rows, or raise max_objects :="
    return request.read_source(request.options.max_objects, way_out)


@function(
    "Rules that explain the class, as SQL conditions. The first that matches decides.",
    "rows",
    accepting(
        f"{TABLE_OPTIONS} balanced max_rules certain sample seed max_objects {BLOCK_OPTIONS}",
        _SAMPLE,
    ),
    pa.schema(
        {"rule": COUNT, "condition": TEXT, "decision": TEXT, "support": COUNT}
        | {"confidence": REAL, "lift": REAL, "length": COUNT, "exact": FLAG}
    ),
)
def rules(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.rules.learning import RuleLearner

    source, options = whole_source(request), replace(request.options, decision_kind="class")
    if options.certain:  # They describe the rows as they are, like the papers' other functions.
        encoded = decision_table(source, options)
    else:
        encoded = read_to_predict(source, options, request.workers)
    learner = RuleLearner(source, encoded, request.workers)
    found = learner.certain() if options.certain else learner.ordered()
    return {**found.report(), "exact": source.population is None}


@function(
    "Predicts new rows from the most alike objects, or else each object from the others.",
    "rows",
    accepting(
        f"{TABLE_OPTIONS} new key coverage balanced decision_kind sample seed max_objects "
        + BLOCK_OPTIONS,
        unset("sample", "Learn from this many objects, not from all."),
    ),
    pa.schema(
        {"object": COUNT, "key": TEXT, "decision": TEXT, "predicted": TEXT, "probability": REAL}
        | {"probabilities": pa.map_(TEXT, REAL), "possible": NAMES}
        | {"estimate": REAL, "nearest": NAMES, "low": REAL, "high": REAL, "warning": TEXT}
    ),
)
def predict(request: Request) -> Columns:
    from duckrough.predict.prediction import Learning, object_names
    from duckrough.predict.reading import read_new, read_to_predict

    second, options, workers = request.second("new"), request.options, request.workers
    source = whole_source(request, "sample :=" if second else "both new := and sample :=")
    encoded = read_to_predict(source, options, workers)
    fit, new, rows = encoded.fit, source, encoded.rows
    if second is not None:
        way_out = "predict the rows of new := in parts, or raise max_objects :="
        new = second.read_source(options.max_objects, way_out)
        refuse_absent_columns([options.key] if options.key else [], new)
        new, rows = read_new(fit, source.types, new), np.arange(new.size)
    names = object_names(source, encoded)
    learning = Learning(source, encoded, workers)
    answers = learning.predictor.predict(new, workers) if second else learning.predict_own()
    return answer_rows(answers, fit, new, rows, options.key, names, options.coverage)


def answer_rows(
    answers: "Answers",
    fit: Fit,
    new: Source,
    rows: Array,
    key: str | None,
    names: pa.Array,
    coverage: float,
) -> Columns:
    """`names` are those of the objects that were learned from."""
    truth = fit.project([]).encode_rows(new).target.take(rows)
    return {
        "object": rows + 1,
        "key": None if key is None else new.column(key, "key").text.take(rows),
        "decision": _true_decisions(new, rows, fit.decision.name, truth),
        "nearest": _lists(names, answers.nearest, answers.nearest >= 0),
        **_answer_columns(answers, fit.decision.absent(0), coverage),
    }


def _true_decisions(source: Source, rows: Array, name: str, target: Target) -> pa.Array | None:
    column, unknown = source.find(name), ~target.is_known
    if isinstance(target, Classes):
        return pa.array(target.names, TEXT).take(pa.array(target.labels, mask=unknown))
    return None if column is None else column.text.take(pa.array(rows, mask=unknown))


def _lists(words: pa.Array, positions: Array, is_listed: Array) -> pa.Array:
    offsets = np.append(0, is_listed.sum(axis=1).cumsum())
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), words.take(positions[is_listed]))


def _answer_columns(answers: "Answers", target: Target, coverage: float) -> Columns:
    """The map and the list have the likeliest class first."""
    columns: Columns = {"estimate": answers.estimates, "warning": answers.novelty.warnings()}
    if (interval := answers.interval(coverage)) is not None:
        columns["low"], columns["high"] = interval
    if not isinstance(target, Classes):
        return columns
    classes, order = pa.array(target.names, TEXT), answers.ranking
    chances = np.take_along_axis(answers.chances, order, axis=1)
    offsets = pa.array(np.arange(len(order) + 1) * len(classes), pa.int32())
    return columns | {
        "predicted": classes.take(order[:, 0]),
        "probability": chances[:, 0],
        "probabilities": pa.MapArray.from_arrays(
            offsets, classes.take(order.ravel()), chances.ravel()
        ),
        "possible": _lists(classes, order, answers.possible(coverage)),
    }


@function(
    "How well the rules and the neighbours predict rows that they have not seen.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} folds balanced max_rules decision_kind sample seed {BLOCK_OPTIONS}",
        unset("sample", "Validate on this many objects. At most 50,000 when not given."),
    ),
    pa.schema(
        {"model": TEXT}
        | dict.fromkeys(SCORES, REAL)
        | {"objects": COUNT, "decision": TEXT, "held_out": TEXT}
    ),
)
def validate(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.validation import MODELS, cross_validate

    encoded = read_to_predict(request.source, request.options, request.workers)
    found = cross_validate(request.source, encoded, request.workers)
    return {
        "model": list(MODELS),
        **{name: [found.scores.get(model, {}).get(name) for model in MODELS] for name in SCORES},
        "objects": found.objects,
        "decision": encoded.fit.decision.name,
        "held_out": encoded.table.blocks.held_out,
    }
