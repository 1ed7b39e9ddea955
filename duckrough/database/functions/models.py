"""Models of the decision: rules, prediction and validation."""

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    COUNT,
    FLAG,
    REAL,
    TABLE_OPTIONS,
    TEXT,
    accepting,
    function,
    unset,
)
from duckrough.models.rules.learning import RuleLearner
from duckrough.search.analysis import Analysis
from duckrough.table.source import Source

_SAMPLE = unset("sample", "Learn from this many objects. Chosen when not given.")


def _whole_source(request: Request) -> Source:
    way_out = "give sample :=, use a view on fewer rows, or raise max_objects :="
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
    source = _whole_source(request)
    learner = RuleLearner(Analysis(source, request.options, request.workers))
    found = learner.certain() if request.options.certain else learner.ordered()
    return {**found.report(), "exact": source.population is None}
