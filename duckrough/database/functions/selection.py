"""The attributes that predict the decision."""

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
    step_columns,
    unset,
)
from duckrough.table.calendar import PART_NAMES, CalendarAttribute

_OPTIONS = accepting(
    f"{TABLE_OPTIONS} delta metric max_attributes keep sample seed decision_kind {BLOCK_OPTIONS} "
    "weight",
    unset("delta", "The radius of a neighbourhood. Chosen when not given."),
    unset("sample", "Search on this many objects. Chosen when not given."),
)


@function(
    "The attributes that predict the decision, in the order chosen. No rows if none does.",
    "pool",
    _OPTIONS,
    "step BIGINT, attribute VARCHAR, score DOUBLE, gain DOUBLE, delta DOUBLE, decision VARCHAR, "
    "rows VARCHAR, parts VARCHAR[], warning VARCHAR",
    example="FROM rough_select('sensors', decision := 'status')",
)
def select(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.selection import selecting

    workers = request.workers
    encoded = read_to_predict(request.source, request.options, workers, evenly=True)
    table, fit = encoded.table, encoded.fit
    found = selecting.select(table, fit.options, encoded.kept(), workers)
    columns, scores = found.steps(table.names)
    worth = found.independent_rows(encoded.source.weights[encoded.rows].sum())
    worth = worth if table.blocks.are_independent else float(f"{worth:.2g}")
    parts = (
        [
            PART_NAMES[attribute.part]
            for attribute in fit.project(positions).attributes
            if isinstance(attribute, CalendarAttribute)
        ]
        for positions in columns.values()
    )
    return step_columns(list(columns), scores, "information") | {
        "delta": found.delta,
        "decision": fit.decision.name,
        "rows": f"{table.blocks.held_out}; worth about {worth:,.0f} independent rows",
        "parts": [own or None for own in parts],
        "warning": [
            next(filter(None, map(found.warnings.get, own)), None) for own in columns.values()
        ],
    }


@function(
    "What each attribute is worth to rough_select, how sure that is, and what could replace it.",
    "pool",
    _OPTIONS,
    "attribute VARCHAR, selected BOOLEAN, importance DOUBLE, alone DOUBLE, stability DOUBLE, "
    "substitutes VARCHAR[], warning VARCHAR",
    example="FROM rough_importance('sensors')",
)
def importance(request: Request) -> Columns:
    from duckrough.predict.reading import read_to_predict
    from duckrough.predict.selection.report import report

    workers = request.workers
    encoded = read_to_predict(request.source, request.options, workers, evenly=True)
    fit, names = encoded.fit, encoded.table.names
    found = report(encoded.table, fit.options, encoded.kept(), workers)
    # Of a calendar's parts, the most important one stands for the column.
    firsts = {names[item]: item for item in reversed(found.order)}
    order = [item for item in found.order if firsts[names[item]] == item]
    substitutes = {
        item: list(dict.fromkeys(names[other] for other in others))
        for item, others in found.substitutes.items()
    }
    return {
        "attribute": [names[attribute] for attribute in order],
        "selected": [attribute in substitutes for attribute in order],
        "importance": found.importances[order],
        "alone": found.alone[order],
        "stability": found.stability[order],
        "substitutes": [substitutes.get(attribute) for attribute in order],
        "warning": [found.warnings.get(attribute) for attribute in order],
    }
