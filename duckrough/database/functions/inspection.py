"""What became of a source's columns, and what its attributes and classes score."""

from dataclasses import replace

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    MEASURE_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
    unset,
)
from duckrough.options import MEASURES
from duckrough.search.inspection import approximate_classes, rank_attributes
from duckrough.table.report import describe_columns


@function(
    "Each column's role, and the reason for it.",
    "rows",
    accepting(f"{TABLE_OPTIONS} key max_objects decision_kind {BLOCK_OPTIONS}"),
    "name VARCHAR, type VARCHAR, role VARCHAR, reason VARCHAR, missing BIGINT, minimum DOUBLE, "
    "maximum DOUBLE, skipped_rows BIGINT, use VARCHAR",
    example="FROM rough_columns('sensors')",
)
def columns(request: Request) -> Columns:
    from duckrough.predict.reading import column_uses

    source, options = request.source, request.options
    described = describe_columns(source, replace(options, decision_kind=None))
    uses = column_uses(source, options, request.workers)
    return described | {"use": [uses.get(name) for name in described["name"]]}


@function(
    "The score of all attributes under each measure.",
    "rows",
    accepting(MEASURE_OPTIONS, unset("measure", "Give only this measure's score.")),
    "measure VARCHAR, score DOUBLE, objects BIGINT",
    example="FROM rough_score('sensors')",
)
def score(request: Request) -> Columns:
    analysis = request.analysis
    measures = [request.options.measure] if request.is_given("measure") else list(MEASURES)
    problems = (analysis.problem(replace(request.options, measure=measure)) for measure in measures)
    scores = [problem.score(range(analysis.table.width)) for problem in problems]
    return {"measure": measures, "score": scores, "objects": analysis.table.size}


@function(
    "What each attribute scores alone, and what the others lose without it.",
    "rows",
    accepting(MEASURE_OPTIONS),
    "attribute VARCHAR, score DOUBLE, significance DOUBLE, in_core BOOLEAN, information DOUBLE",
    example="FROM rough_rank('sensors')",
)
def rank(request: Request) -> Columns:
    analysis = request.analysis
    return {"attribute": analysis.table.names, **rank_attributes(analysis.problem())._asdict()}


@function(
    "The sizes of each class's lower and upper approximation.",
    "rows",
    accepting(MEASURE_OPTIONS),
    "decision VARCHAR, objects BIGINT, lower DOUBLE, upper DOUBLE, accuracy DOUBLE",
    example="FROM rough_approximation('sensors', delta := 0.4)",
)
def approximation(request: Request) -> Columns:
    analysis = request.analysis
    lower, upper = approximate_classes(analysis.problem())
    table = analysis.table
    return {
        "decision": table.classes,
        "objects": table.class_sizes,
        "lower": lower,
        "upper": upper,
        "accuracy": lower / upper,
    }
