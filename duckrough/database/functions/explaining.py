"""A model in other words: as one SQL expression, as its pieces, and as each row's reasons.

Each of these takes a stored model, or else learns one from the source.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from duckrough.database.bridge.models import model_of
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import BatchAnswerer, accepting, function, unset
from duckrough.database.functions.models import LEARNING, learning_from
from duckrough.database.functions.stored_models import given_options, new_rows
from duckrough.errors import RoughError, shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.source import Source

if TYPE_CHECKING:
    from duckrough.predict.stored.model import Model

_MODEL = unset("model", "Use this stored model, and learn none.")
_SAMPLE = unset("sample", "Learn from this many objects. Chosen when not given.")
_OF = unset("of", "The class that the points are for.")
_OPTIONS = accepting(f"model of form weight {LEARNING}", _MODEL, _OF, _SAMPLE)


def _model(request: Request, wanted_class: str | None) -> "Model":
    options = request.options
    if options.model is not None:
        if unused := sorted(given_options(request, accepting(f"{LEARNING} weight"))):
            raise RoughError(
                f"the model {shown(options.model)} is learned already, so {unused[0]} has no use; "
                "drop it, or give it to rough_fit"
            )
        return model_of(request)
    if request.value("source") is None:
        raise RoughError("give a source to learn from, or model := with a stored model's name")
    if options.form == "neighbors":
        raise RoughError(
            "the neighbours compare a row with the source's rows, so they cannot be written as "
            "SQL or as points; give form := 'points' or 'rules'"
        )
    if wanted_class is not None:
        options = replace(options, decision_kind=options.decision_kind or "class")
    learning = learning_from(replace(request, options=options), "points")
    return learning.model(learning.with_calibration(None))


def _label(model: "Model", wanted: str | None, option: str) -> int | None:
    from duckrough.predict.classes import class_label
    from duckrough.table.target import Classes

    if wanted is None:
        return None
    decision = model.fit.decision
    if not isinstance(target := decision.absent(0), Classes):
        raise RoughError(
            f"the decision {shown(decision.name)} is read as a number, which has no "
            f"classes; drop {option} :=, or learn with decision_kind := 'class'"
        )
    return class_label(wanted, target.names, option, decision.name)


@function(
    "A model as one SQL expression: for the class, its probability, or a number.",
    "rows",
    accepting(f"dialect probability_of {LEARNING} model form weight", _MODEL, _SAMPLE),
    "expression VARCHAR",
    example="FROM rough_sql(model := 'faults', dialect := 'postgres')",
)
def sql(request: Request) -> Columns:
    options = request.options
    model = _model(request, options.probability_of)
    expression = model.expression(options.form, options.dialect)
    if (label := _label(model, options.probability_of, "probability_of")) is not None:
        return {"expression": [expression.probability(label)]}
    return {"expression": [expression.answer(model.fit.decision.absent(0).names)]}


@function(
    "All that a model does: the points that a row earns by each condition.",
    "rows",
    _OPTIONS,
    "term BIGINT, attributes VARCHAR[], condition VARCHAR, points DOUBLE, slope DOUBLE, "
    "objects BIGINT, importance DOUBLE, decision VARCHAR",
    example="FROM rough_effects(model := 'faults', of := 'leak')",
)
def effects(request: Request) -> list[Columns]:
    options = request.options
    model = _model(request, options.of)
    return model.effects(options.form).pieces(_label(model, options.of, "of"))


@function(
    "Why each row got its score: the conditions that earned it most points.",
    "stream",
    _OPTIONS | accepting("max_reasons key"),
    "object BIGINT, key VARCHAR, reason BIGINT, attributes VARCHAR[], condition VARCHAR, "
    "points DOUBLE, decision VARCHAR",
    example="FROM rough_explain('sensors', model := 'faults')",
)
def explain(request: Request) -> BatchAnswerer:
    options, model = request.options, _model(request, request.options.of)
    effects, predictor = model.effects(options.form), model.predictor(options.form)
    label = _label(model, options.of, "of")

    def answer(batch: Source, positions: Array, workers: Workers) -> Columns:
        new, keys = new_rows(batch, options.key, model, predictor)
        rows, reasons = effects.reasons(predictor.read(new), label, options.max_reasons)
        keys = None if keys is None else keys.take(rows)
        return reasons | {"object": positions[rows], "key": keys}

    return answer
