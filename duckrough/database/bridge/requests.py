"""What a macro sends to Python, unpacked from Arrow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.links import Link
from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.search.analysis import Analysis
from duckrough.sql.arrow_forms import plain_array, plain_value
from duckrough.sql.inputs import MAX_COLUMNS, TOO_WIDE
from duckrough.table.columns import Column
from duckrough.table.decision import MAX_CLASSES, find_decision, refuse_many_classes
from duckrough.table.headers import is_csv_file, refuse_wrong_header, with_true_header
from duckrough.table.source import Population, Source


@dataclass(frozen=True)
class Request:
    fields: Mapping[str, pa.Scalar]
    options: Options
    workers: Workers
    link: Link

    def value(self, name: str) -> Any:
        return plain_value(self.fields[name])

    def rows(self, name: str) -> pa.StructArray:
        """A field that is a list of structs. DuckDB's `list` of no rows is NULL."""
        field = self.fields[name]
        if isinstance(field, RoughError):  # It was held, but for too long.
            raise field
        return plain_array(field.values if field.is_valid else pa.nulls(0, field.type.value_type))

    @lazy_property
    def source(self) -> Source:
        return self.read_source(self.options.max_objects)

    @lazy_property
    def analysis(self) -> Analysis:
        return Analysis(self.source, self.options, self.workers)

    def second(self, option: str) -> "Request | None":
        """The request for the source that an option names, if it was given."""
        if getattr(self.options, option) is None:
            return None
        return replace(self, fields={**self.fields, **dict(self.fields[option])})

    def read_source(self, max_objects: int, way_out: str = "") -> Source:
        types, size, pool = self.value("types"), self.value("size"), self.value("pool")
        if len(types) > MAX_COLUMNS:
            raise RoughError(TOO_WIDE.format(len(types)))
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
            Column(field.name, types[index], cells.field(index))
            for index, field in enumerate(cells.type)
        ]
        if pool is None or len(rows) == size:
            is_file = "source" in self.fields and is_csv_file(self.value("source"))
            return with_true_header(Source(columns)) if is_file else Source(columns)
        strata, ranges = (
            rows.field("class").to_numpy(),
            np.array([pool["low"], pool["high"]], float),
        )
        positions, sizes = np.sort(positions) - 1, np.array(pool["sizes"])
        return Source(columns, Population(pool["decision"], positions, strata, sizes, ranges.T))


def decision_of_survey(survey: dict[str, Any], options: Options) -> tuple[str | None, bool]:
    """The decision of a source that stays in DuckDB, and whether it may be a number."""
    if survey["is_whole"]:
        return None, False  # All rows will reach Python, which then knows better.
    names = survey["names"]
    outline = Source(
        [
            Column(name, sql_type, pa.nulls(0))
            for name, sql_type in zip(names, survey["types"], strict=True)
        ]
    )
    if is_csv_file(survey["source"]):
        refuse_wrong_header(outline.columns)
    filled = dict(zip(names, survey["filled"], strict=True))
    name = find_decision(outline, options, lambda column: filled[column.name])[0].name
    # Grouping by a continuous column would fill the memory. The count is rough, hence the margin.
    classes = survey["distinct"][names.index(name)]
    is_numeric = outline.column(name, "decision").kind == "number"
    if options.decision_kind != "class" and (is_numeric or options.decision_kind) and classes > 64:
        return name, True
    if classes > 3 * MAX_CLASSES:
        refuse_many_classes(name, min(classes, survey["size"]), survey["size"], about="about ")
    return name, False
