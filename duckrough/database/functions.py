"""Every SQL function, declared once: its options, its result and the code behind it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa

from duckrough.database import answers, commands, tracked
from duckrough.database.answers import Columns
from duckrough.database.requests import Request
from duckrough.options import COUNT_MEASURES, OPTIONS, SEARCH_MEASURES, Option, choice
from duckrough.tracking.changes import CHANGE_COLUMNS, HISTORY_COLUMNS

_TEXT, _COUNT, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_NAMES = pa.list_(_TEXT)


@dataclass(frozen=True)
class Function:
    name: str  # Without the prefix `rough_`.
    summary: str
    reads: Literal["rows", "pool", "name", "state", "history"]
    options: Mapping[str, Option]
    columns: pa.Schema
    run: Callable[[Request], Columns | list[Columns]]

    @property
    def sql_name(self) -> str:
        return f"rough_{self.name}"


def _options(names: str, *variants: Option) -> dict[str, Option]:
    return {name: OPTIONS[name] for name in names.split()} | {
        option.name: option for option in variants
    }


def _measures(*measures: str) -> Option:
    return replace(OPTIONS["measure"], kind=choice(*measures))


def _unset(name: str, help: str) -> Option:
    return replace(OPTIONS[name], default=None, help=help)


_TABLE = "decision attributes exclude categorical scale bins missing"
_MEASURE = f"{_TABLE} delta metric measure beta max_objects"
_SEARCH = "tolerance max_attributes keep prune sample patience seed"

_STEP = {"step": _COUNT, "attribute": _TEXT, "score": _REAL, "gain": _REAL}
_REDUCT = _STEP | {"full_score": _REAL, "decision": _TEXT}
_GRANULE = dict.fromkeys(("layer", "neighbors", "same_class", "entropy_term"), _COUNT)
_REPORT = pa.schema(
    {"source": _TEXT, "mode": _TEXT, "batch": _COUNT, "objects": _COUNT}
    | {"attributes": _NAMES, "added": _NAMES, "removed": _NAMES, "note": _TEXT}
)

_PUBLIC = [
    Function(
        "reduct",
        "The attributes that tell the classes apart as well as all do, in the order chosen.",
        "rows",
        _options(f"{_MEASURE} {_SEARCH}", _measures(*SEARCH_MEASURES)),
        pa.schema(_REDUCT),
        answers.reduct,
    ),
    Function(
        "select",
        "The attributes that predict the class, in the order chosen. No rows if none does.",
        "pool",
        _options(
            f"{_TABLE} delta metric max_attributes keep sample seed",
            _unset("delta", "The radius of a neighbourhood. Chosen when not given."),
            _unset("sample", "Search on this many objects. Chosen when not given."),
        ),
        pa.schema(_STEP | {"delta": _REAL, "decision": _TEXT}),
        answers.select,
    ),
    Function(
        "columns",
        "Each column's role, and the reason for it.",
        "rows",
        _options(f"{_TABLE} key max_objects"),
        pa.schema(
            dict.fromkeys(("name", "type", "role", "reason"), _TEXT)
            | {"missing": _COUNT, "minimum": _REAL, "maximum": _REAL, "skipped_rows": _COUNT}
        ),
        answers.columns,
    ),
    Function(
        "score",
        "The score of all attributes under each measure.",
        "rows",
        _options(_MEASURE, _unset("measure", "Give only this measure's score.")),
        pa.schema({"measure": _TEXT, "score": _REAL, "objects": _COUNT}),
        answers.score,
    ),
    Function(
        "rank",
        "What each attribute scores alone, and what the others lose without it.",
        "rows",
        _options(_MEASURE),
        pa.schema(
            {
                "attribute": _TEXT,
                "score": _REAL,
                "significance": _REAL,
                "in_core": _FLAG,
                "information": _REAL,
            }
        ),
        answers.rank,
    ),
    Function(
        "sweep",
        "The reduct at each of several radii.",
        "rows",
        _options(
            f"{_TABLE} deltas metric measure beta max_objects {_SEARCH}",
            _measures(*SEARCH_MEASURES),
        ),
        pa.schema(
            {
                "delta": _REAL,
                "size": _COUNT,
                "attributes": _NAMES,
                "score": _REAL,
                "information": _REAL,
            }
        ),
        answers.sweep,
    ),
    Function(
        "layers",
        "Each object's layer key. Neighbours lie in the same or in adjacent layers.",
        "rows",
        _options(f"{_TABLE} delta metric measure key max_objects"),
        pa.schema({"object": _COUNT, "layer": _COUNT, "key": _TEXT}),
        answers.layers,
    ),
    Function(
        "granules",
        "Each object's neighbourhood counts and region.",
        "rows",
        _options(f"{_MEASURE} key"),
        pa.schema(
            {"object": _COUNT, "decision": _TEXT} | _GRANULE | {"region": _TEXT, "key": _TEXT}
        ),
        answers.granules,
    ),
    Function(
        "neighbors",
        "Each unordered pair of neighbours.",
        "rows",
        _options(f"{_TABLE} delta metric measure key conflicts max_pairs max_objects"),
        pa.schema(
            {
                "object": _COUNT,
                "neighbor": _COUNT,
                "distance": _REAL,
                "conflict": _FLAG,
                "key": _TEXT,
                "neighbor_key": _TEXT,
            }
        ),
        answers.neighbors,
    ),
    Function(
        "approximation",
        "The sizes of each class's lower and upper approximation.",
        "rows",
        _options(_MEASURE),
        pa.schema(
            {
                "decision": _TEXT,
                "objects": _COUNT,
                "lower": _REAL,
                "upper": _REAL,
                "accuracy": _REAL,
            }
        ),
        answers.approximation,
    ),
    Function(
        "track",
        "Find a table's reduct, and keep it current from now on.",
        "name",
        _options(
            f"{_MEASURE} key tolerance keep prune mode",
            _measures(*COUNT_MEASURES),
            replace(OPTIONS["scale"], kind=choice("minmax", "none")),
        ),
        _REPORT,
        commands.track,
    ),
    Function(
        "refresh",
        "Fold in what changed in a tracked table, and restore lost triggers.",
        "name",
        {},
        _REPORT,
        commands.refresh,
    ),
    Function(
        "rebuild",
        "Fit a tracked table's roles and ranges anew, and search afresh.",
        "name",
        {},
        _REPORT,
        commands.rebuild,
    ),
    Function(
        "untrack",
        "Remove a table's triggers and all that is stored about it.",
        "name",
        {},
        _REPORT,
        commands.untrack,
    ),
    Function(
        "current",
        "A tracked table's reduct, and whether it is stale.",
        "state",
        {},
        pa.schema(_REDUCT | {"batch": _COUNT, "stale": _FLAG}),
        tracked.current,
    ),
    Function(
        "objects",
        "A tracked table's stored counts, on all attributes and on the reduct.",
        "state",
        {},
        pa.schema(
            {"key": _TEXT, "decision": _TEXT}
            | _GRANULE
            | {f"reduct_{name}": _COUNT for name in _GRANULE}
            | {"stale": _FLAG}
        ),
        tracked.objects,
    ),
    Function(
        "history",
        "Each fold that changed a tracked table's state.",
        "history",
        {},
        HISTORY_COLUMNS,
        tracked.history,
    ),
    Function(
        "status",
        "Whether a tracked table is stale, why, and how far its ranges have drifted.",
        "state",
        {},
        pa.schema(
            {
                "mode": _TEXT,
                "objects": _COUNT,
                "stale": _FLAG,
                "problem": _TEXT,
                "drift": _REAL,
                "options": _TEXT,
            }
        ),
        tracked.status,
    ),
]

PUBLIC_FUNCTIONS = {function.name: function for function in _PUBLIC}
# Triggers call the fold. It has no macro.
FUNCTIONS = PUBLIC_FUNCTIONS | {
    "fold": Function("fold", "", "state", {}, CHANGE_COLUMNS, tracked.fold)
}
