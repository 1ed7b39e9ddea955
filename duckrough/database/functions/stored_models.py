"""Models that are kept in the database: fitted once, then checked, applied or written as SQL."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.links import CLOSED
from duckrough.database.bridge.models import loaded, model_of
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions import models
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    REAL,
    TABLE_OPTIONS,
    TEXT,
    accepting,
    function,
    unset,
)
from duckrough.errors import RoughError, shown
from duckrough.files.reader import source_dates
from duckrough.options import Option
from duckrough.sql.names import literal
from duckrough.store.models import MODEL_COLUMNS, ModelStore
from duckrough.table.new_rows import refuse_absent_columns

_ABSENT = "the rows have no column {}, which the model needs; add or rename it in a view"
_LEARNING = (
    f"{TABLE_OPTIONS} balanced max_rules decision_kind sample seed max_objects {BLOCK_OPTIONS}"
)


def _cursor(request: Request) -> DuckDBPyConnection:
    """A macro cannot write, so a command commits on a cursor of its own."""
    cursor = request.link.cursor()
    if cursor is None:
        raise RoughError(CLOSED)
    return cursor


def _given(request: Request, accepted: Mapping[str, Option]) -> dict[str, Any]:
    values = {name: getattr(request.options, name) for name in accepted}
    return {name: value for name, value in values.items() if value != accepted[name].default}


@function(
    "Learn the rules and the neighbours, validate them, and store them under a name.",
    "rows",
    accepting(
        f"name {_LEARNING} key coverage folds",
        unset("sample", "Learn from, and keep, this many objects. At most 10 million cells."),
    ),
    MODEL_COLUMNS,
)
def fit(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.rules.expression import Expression
    from duckrough.predict.stored.codec import to_bytes
    from duckrough.predict.stored.model import Model
    from duckrough.predict.validation import MODELS, cross_validate

    options, workers, catalog = request.options, request.workers, request.value("catalog")
    if not options.name:
        raise RoughError("give name := with a name for the model, such as 'churn'")
    with _cursor(request) as cursor:
        ModelStore(cursor, catalog).refuse_read_only()
        if path := request.value("file_path"):
            cursor.execute(f"SET file_search_path = {literal(path)}")
        date_formats = source_dates(cursor, request.value("source"))
    source = models.whole_source(request)
    encoded = read_to_predict(source, options, workers)
    model = Model.learned(source, encoded, date_formats, workers)
    scores = cross_validate(source, encoded, workers).scores
    given = _given(request, fit.options)
    row = {
        "name": given.pop("name"),
        "decision": encoded.fit.decision.name,
        "fitted_at": datetime.now(UTC).replace(tzinfo=None),
        "objects": len(model.names),
        "options": json.dumps(given, ensure_ascii=False),
        "held_out": encoded.table.blocks.held_out,
        "scores": [{"model": name, **scores.get(name, {})} for name in MODELS],
        "expression": Expression(model.rules, "duckdb").answer(),
    }
    data = to_bytes(model)
    workers.check()  # An interrupted fit stores nothing.
    with _cursor(request) as cursor:
        ModelStore(cursor, catalog).put(row, data)
    return {name: [value] for name, value in row.items()}


@function(
    "What rough_predict would give for these rows, by a stored model.",
    "stream",
    accepting(
        "model",
        unset("key", "A column that names each row in the result. If not given, the fit's."),
        unset("coverage", "How often the truth is to be possible. If not given, the fit's."),
    ),
    models.predict.columns,
)
def apply(request: Request) -> Columns:
    from duckrough.predict.reading import read_new

    model, given = model_of(request), request.value("options")
    new, key = model.with_dates_read(request.fields["rows"]), given["key"] or model.key
    refuse_absent_columns([key] if key else [], new, _ABSENT)
    new = read_new(model.fit, model.types, new, _ABSENT)
    answers = model.predictor.predict(new, request.workers)
    coverage = model.coverage if given["coverage"] is None else request.options.coverage
    found = models.answer_rows(
        answers, model.fit, new, np.arange(new.size), key, model.names, coverage
    )
    return found | {"object": request.fields["positions"]}


@function(
    "Whether these rows are a broken feed for a stored model, column by column.",
    "rows",
    accepting("model max_objects"),
    pa.schema(
        {"attribute": TEXT}
        | dict.fromkeys(("missing_before", "missing_now", "unseen", "outside"), REAL)
        | {"problem": TEXT}
    ),
)
def check(request: Request) -> Columns:
    from duckrough.predict.stored.check import check_rows

    model, way_out = model_of(request), "check a view on a sample of them, or raise max_objects :="
    source = request.read_source(request.options.max_objects, way_out)
    rows = check_rows(model, source, request.workers)
    return {name: [row.get(name) for row in rows] for name in check.columns.names}


@function(
    "The rules as one SQL expression: for the class, its probability, or a number.",
    "rows",
    accepting(
        f"dialect probability_of {_LEARNING}",
        unset("model", "Use this stored model. The source is then not read, and may be left out."),
        unset("sample", "Learn from this many objects. Chosen when not given."),
    ),
    pa.schema({"expression": TEXT}),
)
def sql(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.rules.expression import Expression, class_position
    from duckrough.predict.rules.learning import RuleLearner

    options, wanted = request.options, request.options.probability_of
    if options.model is not None:
        if unused := sorted(_given(request, sql.options).keys() & _LEARNING.split()):
            raise RoughError(
                f"the model {shown(options.model)} is learned already, so {unused[0]} has no use; "
                "drop it, or give it to rough_fit"
            )
        rules = model_of(request).rules
    elif request.value("source") is None:
        raise RoughError("give a source to learn from, or model := with a stored model's name")
    else:
        if wanted is not None:
            options = replace(options, decision_kind=options.decision_kind or "class")
        source = models.whole_source(request)
        encoded = read_to_predict(source, options, request.workers)
        rules = RuleLearner(source, encoded, request.workers).model(wanted is not None)
    expression = Expression(rules, options.dialect)
    if wanted is None:
        return {"expression": [expression.answer()]}
    if rules.rules is None:
        raise RoughError(
            f"the decision {shown(rules.fit.decision.name)} is read as a number, which has no "
            "classes; drop probability_of :=, or learn with decision_kind := 'class'"
        )
    return {"expression": [expression.probability(class_position(wanted, rules.rules.classes))]}


@function("Remove the stored model of this name.", "name", {}, pa.schema({"name": TEXT}))
def forget(request: Request) -> Columns:
    name = request.value("source")
    with _cursor(request) as cursor:
        store = ModelStore(cursor, request.value("catalog"))
        store.refuse_read_only()
        loaded.drop(store.remove(str(name)))
    return {"name": [str(name)]}
