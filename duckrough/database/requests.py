"""What a macro sends to Python, unpacked from Arrow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.links import Link
from duckrough.errors import RoughError
from duckrough.granulation.workers import Workers
from duckrough.options import MAX_ATTRIBUTES, Options
from duckrough.statements import MAX_COLUMNS
from duckrough.table.columns import Column
from duckrough.table.decision import MAX_CLASSES, find_decision, refuse_many_classes
from duckrough.table.fitting import NO_ROWS
from duckrough.table.source import Population, Source


@dataclass(frozen=True)
class Request:
    fields: pa.StructScalar
    options: Options
    workers: Workers
    link: Link

    def value(self, name: str) -> Any:
        return self.fields[name].as_py()

    def rows(self, name: str) -> pa.StructArray:
        """A field that is a list of structs. DuckDB's `list` of no rows is NULL."""
        field = self.fields[name]
        return field.values if field.is_valid else pa.array([], field.type.value_type)

    @cached_property
    def source(self) -> Source:
        return self.read_source(self.options.max_objects)

    def read_source(self, max_objects: int, way_out: str = "") -> Source:
        types, size, pool = self.value("types"), self.value("size"), self.value("pool")
        _refuse_wide(len(types))
        if pool is None and size > max_objects:
            way_out = (
                way_out
                or "use sample := in rough_reduct or a view on fewer rows, or raise max_objects :="
            )
            raise RoughError(
                f"the source has {size:,} rows, and the limit is {max_objects:,}; {way_out}"
            )
        rows = self.rows("rows")
        positions = rows.field("position").to_numpy()
        if (positions[1:] < positions[:-1]).any():
            rows = rows.take(np.argsort(positions))
        cells = rows.field("row")
        columns = [
            Column(field.name, sql_type, array)
            for field, sql_type, array in zip(cells.type, types, cells.flatten(), strict=True)
        ]
        if pool is None or len(rows) == size:
            return Source(columns)
        low, high = (
            np.array([group[end] for group in pool["classes"]], float) for end in ("low", "high")
        )
        sizes = np.array([group["size"] for group in pool["classes"]])
        return Source(columns, Population(rows.field("class").to_numpy(), sizes, low, high))


def _refuse_wide(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise RoughError(
            f"the source has {columns:,} columns, and the limit is {MAX_ATTRIBUTES:,} attributes; "
            "select fewer in a view"
        )


def decision_of_survey(survey: dict[str, Any], options: Options) -> str:
    """The decision of a source that stays in DuckDB, from what SQL found out about its columns."""
    _refuse_wide(len(survey["types"]))
    if not survey["size"]:
        raise RoughError(NO_ROWS)
    names = survey["names"]
    outline = Source(
        [
            Column(name, sql_type, pa.nulls(0))
            for name, sql_type in zip(names, survey["types"], strict=True)
        ]
    )
    filled = dict(zip(names, survey["filled"], strict=True))
    name = find_decision(outline, options, lambda column: filled[column.name])[0].name
    # Grouping by a continuous column would fill the memory. The count is rough, hence the margin.
    classes = survey["distinct"][names.index(name)]
    if classes > 3 * MAX_CLASSES:
        refuse_many_classes(name, min(classes, survey["size"]), survey["size"], about="about ")
    return name
