"""How a SQL function is declared, and the options and result columns that several share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.measures.registry import MEASURE_TYPES
from duckrough.options import OPTIONS, Option, choice

TEXT, COUNT, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
NAMES = pa.list_(TEXT)

Body: TypeAlias = Callable[[Request], Columns | list[Columns]]
# All rows of a source, those with what GROUP BY takes for equal, a bounded pool of them, one chunk
# after another, only its name, or what tracking has stored.
Reads: TypeAlias = Literal["rows", "grouped", "pool", "stream", "name", "state"]
# The options that name another source, and how each is read.
SECOND_SOURCES: dict[str, Reads] = {"new": "rows", "baseline": "pool"}


@dataclass(frozen=True)
class Function:
    name: str  # Without the prefix `rough_`.
    summary: str
    reads: Reads
    options: Mapping[str, Option]
    columns: pa.Schema
    run: Body
    # A function that runs first. Its one row has a `result`, and for each source that is to be
    # scanned again, as `source_counter` or `baseline_counter`, the number of what counts its rows.
    after: "Function | None" = None
    example: str = ""  # The manual's tests run these, in the order of the reference.

    @property
    def sql_name(self) -> str:
        return f"rough_{self.name}"

    @property
    def description(self) -> str:
        """What `duckdb_functions()` shows."""
        return f"{self.summary} Example, on the tables of examples/sensors.sql: {self.example}"

    @property
    def writes(self) -> bool:
        return self.reads == "name" or "name" in self.options


def function(
    summary: str,
    reads: Reads,
    options: Mapping[str, Option],
    columns: pa.Schema,
    after: Function | None = None,
    example: str = "",
) -> Callable[[Body], Function]:
    """Declare the SQL function that is named after a body."""
    if "categorical" in options:  # A table option too, but released options keep their places.
        options = {**options, "missing_values": OPTIONS["missing_values"]}
    if "measure" in options:
        options = {**options, "radii": OPTIONS["radii"]}
    return lambda run: Function(run.__name__, summary, reads, options, columns, run, after, example)


def accepting(names: str, *variants: Option) -> dict[str, Option]:
    return {name: OPTIONS[name] for name in names.split()} | {
        option.name: option for option in variants
    }


def measure_among(*measures: str) -> Option:
    return replace(OPTIONS["measure"], kind=choice(*measures))


def unset(name: str, help: str) -> Option:
    return replace(OPTIONS[name], default=None, help=help)


TABLE_OPTIONS = "decision attributes exclude categorical scale bins missing"
MEASURE_OPTIONS = f"{TABLE_OPTIONS} delta metric measure beta max_objects"
BLOCK_OPTIONS = "time groups independent"
SEARCH_OPTIONS = "tolerance max_attributes keep prune sample patience seed"

STEP_COLUMNS = {"step": COUNT, "attribute": TEXT, "score": REAL, "gain": REAL}
REDUCT_COLUMNS = STEP_COLUMNS | {"full_score": REAL, "decision": TEXT}
GRANULE_COLUMNS = dict.fromkeys(("layer", "neighbors", "same_class", "entropy_term"), COUNT)


def step_columns(names: Sequence[str], scores: Sequence[float | None], measure: str) -> Columns:
    """`scores` starts with that of no attributes."""
    return {
        "step": list(range(1, len(names) + 1)),
        "attribute": list(names),
        "score": list(scores[1:]),
        "gain": MEASURE_TYPES[measure].gains(scores),
    }
