"""How a SQL function is declared, and the options and result columns that several share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.measures.registry import MEASURE_TYPES
from duckrough.options import OPTIONS, Option, choice
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sql.inputs import sql_type
from duckrough.table.source import Source

_SIMPLE_TYPES = (pa.string(), pa.int64(), pa.float64(), pa.bool_())
_COLUMN_TYPES = {
    sql_type(kind): kind
    for kind in (*_SIMPLE_TYPES, *map(pa.list_, _SIMPLE_TYPES), pa.map_(pa.string(), pa.float64()))
}

# What answers one batch of a source's rows, given their positions in it.
BatchAnswerer: TypeAlias = Callable[[Source, Array, Workers], Columns]
Body: TypeAlias = Callable[[Request], Columns | list[Columns] | BatchAnswerer]
Reads: TypeAlias = Literal[
    "rows",  # All rows of the source.
    "grouped",  # All rows, and which cells GROUP BY takes for equal.
    "pool",  # A bounded random part of the rows.
    "stream",  # One batch after another. The body gives a `BatchAnswerer`.
    "name",  # Only the source's name.
    "state",  # What tracking has stored about the source.
]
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
    columns: pa.Schema | str,
    after: Function | None = None,
    example: str = "",
) -> Callable[[Body], Function]:
    """Declare the SQL function that is named after a body. Columns may be given as in SQL."""
    if isinstance(columns, str):
        declared = re.findall(r"(\w+) (MAP\(.*?\)|[^,]+)", columns)
        columns = pa.schema({name: _COLUMN_TYPES[kind] for name, kind in declared})
    if "categorical" in options:  # A table option too, but released options keep their places.
        options = {**options, "missing_values": OPTIONS["missing_values"]}
    if "measure" in options:
        options = {**options, "radii": OPTIONS["radii"]}
    return lambda run: Function(run.__name__, summary, reads, options, columns, run, after, example)


def accepting(names: str, *variants: Option) -> dict[str, Option]:
    return {name: OPTIONS[name] for name in names.split()} | {
        option.name: option for option in variants
    }


def variant(name: str, **changes: Any) -> Option:
    """An option that has another default, kind or help in one function."""
    return replace(OPTIONS[name], **changes)


def unset(name: str, help: str) -> Option:
    return variant(name, default=None, help=help)


def measure_among(*measures: str) -> Option:
    return variant("measure", kind=choice(*measures))


TABLE_OPTIONS = "decision attributes exclude categorical scale bins missing"
MEASURE_OPTIONS = f"{TABLE_OPTIONS} delta metric measure beta max_objects"
BLOCK_OPTIONS = "time groups independent"
SEARCH_OPTIONS = "tolerance max_attributes keep prune sample patience seed"


def step_columns(names: Sequence[str], scores: Sequence[float | None], measure: str) -> Columns:
    """`scores` starts with that of no attributes."""
    return {
        "step": list(range(1, len(names) + 1)),
        "attribute": list(names),
        "score": list(scores[1:]),
        "gain": MEASURE_TYPES[measure].gains(scores),
    }
