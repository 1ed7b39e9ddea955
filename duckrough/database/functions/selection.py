"""The attributes that predict the decision."""

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    FLAG,
    NAMES,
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

_OPTIONS = accepting(
    f"{TABLE_OPTIONS} delta metric max_attributes keep sample seed decision_kind",
    unset("delta", "The radius of a neighbourhood. Chosen when not given."),
    unset("sample", "Search on this many objects. Chosen when not given."),
)


@function(
    "The attributes that predict the decision, in the order chosen. No rows if none does.",
    "pool",
    _OPTIONS,
    pa.schema(STEP_COLUMNS | {"delta": REAL, "decision": TEXT}),
)
def select(request: Request) -> Columns:
    analysis = _analysis(request)
    found = analysis.select(_has_delta(request))
    steps = step_columns(analysis.names(found.attributes), found.scores, "information")
    return steps | {"delta": found.delta, "decision": analysis.decision}


@function(
    "What each attribute is worth to rough_select, how sure that is, and what could replace it.",
    "pool",
    _OPTIONS,
    pa.schema(
        {"attribute": TEXT, "selected": FLAG}
        | dict.fromkeys(("importance", "alone", "stability"), REAL)
        | {"substitutes": NAMES, "warning": TEXT}
    ),
)
def importance(request: Request) -> Columns:
    analysis = _analysis(request)
    found = analysis.importance(_has_delta(request))
    order = found.order
    substitutes = {item: analysis.names(others) for item, others in found.substitutes.items()}
    return {
        "attribute": analysis.names(order),
        "selected": [attribute in substitutes for attribute in order],
        "importance": found.importances[order],
        "alone": found.alone[order],
        "stability": found.stability[order],
        "substitutes": [substitutes.get(attribute) for attribute in order],
        "warning": [found.warnings[attribute] for attribute in order],
    }


def _analysis(request: Request) -> Analysis:
    options = with_decision_kind(request.source, request.options, request.workers)
    return Analysis(request.source, options, request.workers)


def _has_delta(request: Request) -> bool:
    return request.value("options")["delta"] is not None
