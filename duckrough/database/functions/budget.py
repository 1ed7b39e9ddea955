"""What the columns are worth."""

from dataclasses import replace

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    BLOCK_OPTIONS,
    FLAG,
    NAMES,
    REAL,
    TABLE_OPTIONS,
    TEXT,
    accepting,
    function,
    unset,
)
from duckrough.options import DECISIONS, OPTIONS

_COLUMNS = pa.schema(
    {"cost": REAL, "bundles": NAMES, "attributes": NAMES, "kept": REAL, "standard_error": REAL}
    | {"enough": FLAG, "accuracy": REAL, "auc": REAL, "r2": REAL, "decision": TEXT}
    | {"held_out": TEXT, "weakest": TEXT, "kept_without": REAL}
)
_IDLE = "Taken so that a call of rough_select runs unchanged. It has no effect."


@function(
    "The sets of columns that are worth buying, cheapest first, and how much each predicts.",
    "pool",
    accepting(
        f"{TABLE_OPTIONS} delta metric max_attributes keep sample seed decision_kind "
        f"{BLOCK_OPTIONS} weight bundles costs spare",
        DECISIONS,
        unset("delta", _IDLE),
        replace(OPTIONS["metric"], help=_IDLE),
        unset("max_attributes", "No set but the last has more attributes than this."),
        replace(OPTIONS["keep"], help="The bundles that every set has."),
        unset("sample", "Work on this many objects. At most 20,000 when not given."),
        unset("costs", "What bundles cost. Others cost 1."),
    ),
    _COLUMNS,
    example="FROM rough_budget('sensors', bundles := '^([^_]+)_', costs := MAP {'flow': 5})",
)
def budget(request: Request) -> Columns:
    from duckrough.predict.budget.reading import read_budget
    from duckrough.predict.budget.report import budget_rows

    workers = request.workers
    rows = budget_rows(*read_budget(request.source, request.options, workers), workers)
    return {name: [row.get(name) for row in rows] for name in _COLUMNS.names}
