"""Whether the attributes that predict have changed."""

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
    unset,
)
from duckrough.errors import RoughError


@function(
    "Whether what a baseline teaches still holds, and which attributes have changed.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} baseline delta metric max_attributes sample seed decision_kind "
        f"{BLOCK_OPTIONS} weight",
        unset("delta", "The radius of a neighbourhood. Chosen when not given."),
        unset("sample", "Search on this many objects. Chosen when not given."),
    ),
    "attribute VARCHAR, change VARCHAR, before DOUBLE, after DOUBLE, strength DOUBLE, "
    "score_before DOUBLE, score_after DOUBLE, score_strength DOUBLE, note VARCHAR, "
    "decision VARCHAR, verdict VARCHAR",
    example="FROM rough_drift('feed', baseline := 'sensors')",
)
def drift(request: Request) -> Columns:
    from duckrough.drift.report import drift_report

    baseline = request.second("baseline")
    if baseline is None:
        raise RoughError(
            "nothing to compare with; name the earlier rows, as in baseline := 'last_month'"
        )
    report = drift_report(baseline.source, request.source, request.options, request.workers)
    findings, scores = report.findings, report.scores
    return {
        "attribute": [item.attribute for item in findings],
        "change": [item.change for item in findings],
        "before": [item.shift.before.value for item in findings],
        "after": [item.shift.after.value for item in findings],
        "strength": [item.shift.strength for item in findings],
        "score_before": scores.before.value,
        "score_after": scores.after.value,
        "score_strength": scores.strength,
        "note": [item.note for item in findings],
        "decision": report.decision,
        "verdict": report.verdict,
    }
