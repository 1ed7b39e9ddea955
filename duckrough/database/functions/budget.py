"""What the columns are worth."""

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
    unset,
    variant,
)
from duckrough.options import DECISIONS

_IDLE = "Taken so that a call of rough_select runs unchanged. It has no effect."


@function(
    "The sets of columns that are worth buying, cheapest first, and how much each predicts.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} delta metric max_attributes keep sample seed decision_kind "
        f"{BLOCK_OPTIONS} weight bundles costs spare",
        DECISIONS,
        unset("delta", _IDLE),
        variant("metric", help=_IDLE),
        unset("max_attributes", "No set but the last has more attributes than this."),
        variant("keep", help="The bundles that every set has."),
        unset("sample", "Work on this many objects. At most 20,000 when not given."),
        unset("costs", "What bundles cost. Others cost 1."),
    ),
    "cost DOUBLE, bundles VARCHAR[], attributes VARCHAR[], kept DOUBLE, standard_error DOUBLE, "
    "enough BOOLEAN, accuracy DOUBLE, auc DOUBLE, r2 DOUBLE, decision VARCHAR, held_out VARCHAR, "
    "weakest VARCHAR, kept_without DOUBLE",
    example="FROM rough_budget('sensors', bundles := '^([^_]+)_', costs := MAP {'flow': 5})",
)
def budget(request: Request) -> Columns:
    from duckrough.predict.budget.reading import read_budget
    from duckrough.predict.budget.report import budget_rows

    workers = request.workers
    rows = budget_rows(*read_budget(request.source, request.options, workers), workers)
    return {name: [row.get(name) for row in rows] for name in budget.columns.names}
