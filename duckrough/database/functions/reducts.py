"""The greedy reduct, at one radius or at several."""

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    MEASURE_OPTIONS,
    SEARCH_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
    measure_among,
    step_columns,
)
from duckrough.options import SEARCH_MEASURES
from duckrough.search.inspection import information_problem
from duckrough.search.warnings import reduct_warnings


@function(
    "The attributes that tell the classes apart as well as all do, in the order chosen.",
    "rows",
    accepting(f"{MEASURE_OPTIONS} {SEARCH_OPTIONS}", measure_among(*SEARCH_MEASURES)),
    "step BIGINT, attribute VARCHAR, score DOUBLE, gain DOUBLE, full_score DOUBLE, "
    "decision VARCHAR, warning VARCHAR",
    example="FROM rough_reduct('sensors', delta := 0.15)",
)
def reduct(request: Request) -> Columns:
    analysis = request.analysis
    found = analysis.reduct()
    steps = step_columns(analysis.names(found.attributes), found.scores, request.options.measure)
    return steps | {
        "full_score": found.full_score,
        "decision": analysis.decision,
        "warning": reduct_warnings(analysis.table, found.attributes, request.workers),
    }


@function(
    "The reduct at each of several radii.",
    "rows",
    accepting(
        f"{TABLE_OPTIONS} deltas metric measure beta max_objects {SEARCH_OPTIONS}",
        measure_among(*SEARCH_MEASURES),
    ),
    "delta DOUBLE, size BIGINT, attributes VARCHAR[], score DOUBLE, information DOUBLE",
    example="FROM rough_sweep('sensors')",
)
def sweep(request: Request) -> Columns:
    analysis = request.analysis
    deltas = list(request.options.deltas)
    found = [analysis.reduct(delta) for delta in deltas]
    problems = (information_problem(analysis.sampled_problem(delta)) for delta in deltas)
    return {
        "delta": deltas,
        "size": [len(reduct.attributes) for reduct in found],
        "attributes": [analysis.names(reduct.attributes) for reduct in found],
        "score": [reduct.scores[-1] for reduct in found],
        "information": [
            problem.score(reduct.attributes)
            for problem, reduct in zip(problems, found, strict=True)
        ],
    }
