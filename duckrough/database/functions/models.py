"""Models of the decision: rules, prediction and validation."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
    unset,
    variant,
)
from duckrough.options import choice
from duckrough.runtime.arrays import Array
from duckrough.store.tables import SCORES
from duckrough.table.fit import Fit
from duckrough.table.fitting import decision_table
from duckrough.table.new_rows import refuse_absent_columns
from duckrough.table.source import Source
from duckrough.table.target import Classes, Target

if TYPE_CHECKING:
    from duckrough.predict.learning import Learning
    from duckrough.predict.prediction import Answers

LEARNING = (
    f"{TABLE_OPTIONS} balanced max_rules decision_kind sample seed max_objects {BLOCK_OPTIONS}"
)
_SAMPLE = unset("sample", "Learn from this many objects. Chosen when not given.")


def whole_source(request: Request, remedy: str = "sample :=") -> Source:
    way_out = f"give {remedy}, use a view on fewer rows, or raise max_objects :="
    return request.read_source(request.options.max_objects, way_out)


def learning_from(request: Request, usual_form: str, remedy: str = "sample :=") -> "Learning":
    from duckrough.predict.learning import Learning

    options = request.options
    return Learning(
        whole_source(request, remedy), options, options.form or usual_form, request.workers
    )


@function(
    "Rules that explain the class, as SQL conditions. The first that matches decides.",
    "rows",
    accepting(
        f"{TABLE_OPTIONS} balanced max_rules certain sample seed max_objects {BLOCK_OPTIONS} "
        "weight",
        _SAMPLE,
        variant("decision_kind", kind=choice("class"), help="Read numbers as classes."),
    ),
    "rule BIGINT, condition VARCHAR, decision VARCHAR, support BIGINT, confidence DOUBLE, "
    "lift DOUBLE, length BIGINT, exact BOOLEAN",
    example="FROM rough_rules('sensors')",
)
def rules(request: Request) -> Columns:
    from duckrough.predict.rows import Rows
    from duckrough.predict.rules.learning import RuleLearner
    from duckrough.predict.weighting import with_weights

    options = request.options
    if options.certain:  # They describe the rows as they are, like the papers' other functions.
        source = with_weights(whole_source(request), options)
        rows = Rows.of(source, decision_table(source, options), with_blank_rows=True)
        found = RuleLearner(rows, request.workers).certain()
    else:
        learning = learning_from(request, "rules")
        source, rows = learning.source, learning.rows
        found = RuleLearner(rows, request.workers).ordered()
    return {**found.report(source, rows.fit), "exact": source.population is None}


@function(
    "A prediction for each new row, or else for each of the source's from the others.",
    "rows",
    accepting(
        f"{TABLE_OPTIONS} new key coverage balanced decision_kind sample seed max_objects "
        f"{BLOCK_OPTIONS} form weight max_rules",
        unset("sample", "Learn from this many objects, not from all."),
    ),
    "object BIGINT, key VARCHAR, decision VARCHAR, predicted VARCHAR, probability DOUBLE, "
    "probabilities MAP(VARCHAR, DOUBLE), possible VARCHAR[], estimate DOUBLE, nearest VARCHAR[], "
    "low DOUBLE, high DOUBLE, warning VARCHAR",
    example="FROM rough_predict('sensors', new := 'feed')",
)
def predict(request: Request) -> Columns:
    from duckrough.predict.neighbors.search import Names
    from duckrough.predict.reading import read_new

    second, options = request.second("new"), request.options
    remedy = "sample :=" if second else "both new := and sample :="
    learning = learning_from(request, "neighbors", remedy)
    if second is None:
        new, (rows, answers) = learning.source, learning.predict_own()
    else:
        way_out = "predict the rows of new := in parts, or raise max_objects :="
        new, predictor = second.read_source(options.max_objects, way_out), learning.predictor
        refuse_absent_columns([options.key] if options.key else [], new)
        new, rows = read_new(predictor.used_fit, learning.rows.types, new), np.arange(new.size)
        names = Names(learning.names, _keys(new, options.key, rows), rows + 1)
        answers = predictor.predict(predictor.read(new), request.workers, names)
    found = answer_rows(answers, learning.fit, new, rows, learning.names, options.coverage)
    return found | {"object": rows + 1, "key": _keys(new, options.key, rows)}


def _keys(source: Source, key: str | None, rows: Array) -> pa.Array | None:
    return None if key is None else source.column(key, "key").text.take(rows)


def answer_rows(
    answers: "Answers", fit: Fit, new: Source, rows: Array, names: pa.Array, coverage: float
) -> Columns:
    """`names` are those of the neighbours."""
    truth, nearest = fit.project([]).encode_rows(new).target.take(rows), answers.nearest
    return {
        "decision": _true_decisions(new, rows, fit.decision.name, truth),
        "nearest": None if nearest is None else _lists(names, nearest, nearest >= 0),
        **_answer_columns(answers, fit.decision.absent(0), coverage),
    }


def _true_decisions(source: Source, rows: Array, name: str, target: Target) -> pa.Array | None:
    column, unknown = source.find(name), ~target.is_known
    if isinstance(target, Classes):
        return pa.array(target.names, pa.string()).take(pa.array(target.labels, mask=unknown))
    return None if column is None else column.text.take(pa.array(rows, mask=unknown))


def _lists(words: pa.Array, positions: Array, is_listed: Array) -> pa.Array:
    offsets = np.append(0, is_listed.cumsum()[is_listed.shape[1] - 1 :: is_listed.shape[1]])
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), words.take(positions[is_listed]))


def _answer_columns(answers: "Answers", target: Target, coverage: float) -> Columns:
    """The map and the list have the likeliest class first."""
    columns: Columns = {"estimate": answers.estimates, "warning": answers.novelty.warnings()}
    if (interval := answers.interval(coverage)) is not None:
        columns["low"], columns["high"] = interval
    if not isinstance(target, Classes):
        return columns
    classes, order = pa.array(target.names, pa.string()), answers.ranking
    chances = answers.ranked_chances
    offsets = pa.array(np.arange(len(order) + 1) * len(classes), pa.int32())
    entries = pa.StructArray.from_arrays(
        [classes.take(order.ravel()), chances.ravel()], ["key", "value"]
    )
    return columns | {
        "predicted": classes.take(order[:, 0]),
        "probability": chances[:, 0],
        "probabilities": pa.ListArray.from_arrays(offsets, entries),
        "possible": _lists(classes, order, answers.possible(coverage)),
    }


@function(
    "How well each form of model predicts rows that it has not seen.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} folds balanced max_rules decision_kind sample seed {BLOCK_OPTIONS} "
        "weight",
        unset("sample", "Validate on this many objects. At most 50,000 when not given."),
    ),
    "model VARCHAR, accuracy DOUBLE, balanced_accuracy DOUBLE, log_loss DOUBLE, r2 DOUBLE, "
    "standard_error DOUBLE, objects BIGINT, decision VARCHAR, held_out VARCHAR, auc DOUBLE, "
    "mae DOUBLE",
    example="FROM rough_validate('sensors')",
)
def validate(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.rows import Rows
    from duckrough.predict.validation import MODELS, Validation

    encoded = read_to_predict(request.source, request.options, request.workers)
    found = Validation(Rows.of(encoded.source, encoded), MODELS[1:], request.workers)
    scores = found.scores()
    return {
        "model": list(MODELS),
        **{name: [scores.get(model, {}).get(name) for model in MODELS] for name in SCORES},
        "objects": found.objects,
        "decision": encoded.fit.decision.name,
        "held_out": encoded.table.blocks.held_out,
    }
