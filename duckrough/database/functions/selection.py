"""The attributes that predict the decision."""

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    REAL,
    STEP_COLUMNS,
    TABLE_OPTIONS,
    TEXT,
    accepting,
    function,
    step_columns,
    unset,
)
from duckrough.search.analysis import Analysis
from duckrough.search.decision_kind import with_decision_kind


@function(
    "The attributes that predict the decision, in the order chosen. No rows if none does.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} delta metric max_attributes keep sample seed decision_kind",
        unset("delta", "The radius of a neighbourhood. Chosen when not given."),
        unset("sample", "Search on this many objects. Chosen when not given."),
    ),
    pa.schema(STEP_COLUMNS | {"delta": REAL, "decision": TEXT}),
)
def select(request: Request) -> Columns:
    options = with_decision_kind(request.source, request.options, request.workers)
    analysis = Analysis(request.source, options, request.workers)
    found = analysis.select(has_delta=request.value("options")["delta"] is not None)
    steps = step_columns(analysis.names(found.attributes), found.scores, "information")
    return steps | {"delta": found.delta, "decision": analysis.decision}
