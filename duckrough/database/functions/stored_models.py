"""Models that are kept in the database: fitted once, then checked and applied."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.models import loaded, model_of
from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions import models
from duckrough.database.functions.declaration import BatchAnswerer, accepting, function, unset
from duckrough.errors import RoughError
from duckrough.files.reader import source_dates
from duckrough.options import Option
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sql.names import literal
from duckrough.store.catalog import Catalog
from duckrough.store.models import put_model, remove_model
from duckrough.store.tables import MODEL_COLUMNS, Store
from duckrough.table.new_rows import refuse_absent_columns
from duckrough.table.source import Source

if TYPE_CHECKING:
    from duckrough.predict.prediction import Predictor
    from duckrough.predict.stored.model import Model

_ABSENT = "the rows have no column {}, which the model needs; add or rename it in a view"


def given_options(request: Request, accepted: Mapping[str, Option]) -> dict[str, Any]:
    values = {name: getattr(request.options, name) for name in accepted}
    return {name: value for name, value in values.items() if value != accepted[name].default}


@function(
    "Learn a model, validate it, and store it under a name.",
    "rows",
    accepting(
        f"name {models.LEARNING} key coverage folds form weight",
        unset("sample", "Learn from this many objects. Neighbours keep at most 10 million cells."),
    ),
    MODEL_COLUMNS,
    example="CALL rough_fit('sensors', name := 'faults')",
)
def fit(request: Request) -> Columns:
    from duckrough.predict.stored.codec import to_bytes
    from duckrough.predict.stored.profile import profiles_of

    options, workers, catalog = request.options, request.workers, request.value("catalog")
    if not options.name:
        raise RoughError("give name := with a name for the model, such as 'churn'")
    with request.link.writing_cursor() as cursor:
        Catalog(cursor).refuse_unwritable(catalog)
        if path := request.value("file_path"):
            cursor.execute(f"SET file_search_path = {literal(path)}")
        date_formats = source_dates(cursor, request.value("source"))
    learning = models.learning_from(request, "points")
    learning.keep_few_neighbors()
    form, rows, scores = learning.form, learning.rows, learning.scores()
    model = replace(
        learning.model(learning.predictor),
        names=learning.names,
        profiles=profiles_of(learning.source, learning.encoded, workers),
        date_formats=date_formats,
        key=options.key,
        coverage=options.coverage,
    )
    expression = None
    if form == "neighbors":
        model = replace(model, predictors={**model.predictors, "points": learning.points_predictor})
    else:
        with suppress(RoughError):  # `rough_sql` tells why there is none.
            expression = model.expression().answer(rows.target.names)
    given = given_options(request, fit.options)
    row = {
        "name": given.pop("name"),
        "decision": rows.fit.decision.name,
        "fitted_at": datetime.now(UTC).replace(tzinfo=None),
        "objects": len(model.names) or round(model.points().objects),
        "options": json.dumps(given, ensure_ascii=False),
        "held_out": rows.blocks.held_out,
        "scores": [{"model": name, **scores[name]} for name in ("baseline", form)],
        "expression": expression,
        "form": form,
    }
    data = to_bytes(model)
    workers.check()  # An interrupted fit stores nothing.
    with request.link.writing_cursor() as cursor:
        put_model(Store(cursor, catalog), row, data)
    return {name: [value] for name, value in row.items()}


@function(
    "A stored model's prediction for each row.",
    "stream",
    accepting(
        "model",
        unset("key", "A column that names each row in the result. If not given, the fit's."),
        unset("coverage", "How often the truth is to be possible. If not given, the fit's."),
        unset("form", "Apply only this part of the model."),
    ),
    models.predict.columns,
    example="FROM rough_apply('feed', model := 'faults')",
)
def apply(request: Request) -> BatchAnswerer:
    from duckrough.predict.neighbors.search import Names

    model, options = model_of(request), request.options
    predictor = model.predictor(options.form)
    coverage = options.coverage if request.is_given("coverage") else model.coverage

    def answer(batch: Source, positions: Array, workers: Workers) -> Columns:
        new, keys = new_rows(batch, options.key, model, predictor)
        encoded, rows = predictor.read(new), np.arange(new.size)
        if not new.size:  # Each stream begins so, only to see that its columns can be read.
            return {"object": positions}
        answers = predictor.predict(encoded, workers, Names(model.names, keys, positions))
        found = models.answer_rows(answers, model.fit, new, rows, model.names, coverage)
        return found | {"object": positions, "key": keys}

    return answer


def new_rows(
    batch: Source, key: str | None, model: "Model", predictor: "Predictor"
) -> tuple[Source, pa.Array | None]:
    """A batch, read as the model's source was, and its keys."""
    from duckrough.predict.reading import read_new

    new, key = model.with_dates_read(batch), key or model.key
    refuse_absent_columns([key] if key else [], new, _ABSENT)
    keys = None if key is None else new.column(key, "key").text
    return read_new(predictor.used_fit, model.types, new, _ABSENT), keys


@function(
    "Whether these rows are a broken feed for a stored model, column by column.",
    "rows",
    accepting("model max_objects"),
    "attribute VARCHAR, missing_before DOUBLE, missing_now DOUBLE, unseen DOUBLE, outside DOUBLE, "
    "problem VARCHAR, effect DOUBLE",
    example="FROM rough_check('feed', model := 'faults')",
)
def check(request: Request) -> Columns:
    from duckrough.predict.stored.check import check_rows

    model, way_out = model_of(request), "check a view on a sample of them, or raise max_objects :="
    source = request.read_source(request.options.max_objects, way_out)
    rows = check_rows(model, source, request.workers)
    return {name: [row.get(name) for row in rows] for name in check.columns.names}


@function(
    "Remove the stored model of this name.",
    "name",
    {},
    "name VARCHAR",
    example="CALL rough_forget('faults')",
)
def forget(request: Request) -> Columns:
    name = request.value("source")
    with request.link.writing_cursor() as cursor:
        Catalog(cursor).refuse_unwritable(catalog := request.value("catalog"))
        loaded.drop(remove_model(Store(cursor, catalog), str(name)))
    return {"name": [str(name)]}
