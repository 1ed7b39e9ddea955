"""Assembles the SQL that hands rows to Python, for macros and triggers alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from duckrough.options import MAX_ATTRIBUTES, MISSING_MARKERS, OPTIONS
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql

MAX_COLUMNS = MAX_ATTRIBUTES + 1
TOO_WIDE = (
    f"the source has {{:,}} columns, and the limit is {MAX_ATTRIBUTES:,} attributes; "
    "select fewer in a view"
)
# Joining a large list to other inputs copies it, so a fold sends its lists to Python ahead of the
# request. They can then be taken only once, which a user's lateral join would break.
HOLD = "__rough_hold"
HELD_PREFIX = "held_"

_SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
    pa.binary(): "BLOB",
    pa.timestamp("us"): "TIMESTAMP",
}


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return sql_type(kind.value_type) + "[]"
    if pa.types.is_map(kind):
        return f"MAP({sql_type(kind.key_type)}, {sql_type(kind.item_type)})"
    return (
        f"STRUCT({sql_columns(pa.schema(kind))})" if pa.types.is_struct(kind) else _SQL_TYPES[kind]
    )


def sql_columns(schema: pa.Schema) -> str:
    return ", ".join(f'"{column.name}" {sql_type(column.type)}' for column in schema)


def struct(fields: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"'{name}': {value}" for name, value in fields.items()) + "}"


@dataclass(frozen=True)
class Inputs:
    """The fields of a request, and the one-row CTEs that they come from."""

    fields: Mapping[str, str]
    tables: list[str] = field(default_factory=list)
    definitions: str = ""

    def __add__(self, other: "Inputs") -> "Inputs":
        definitions = f"{self.definitions}\n{other.definitions}"
        return Inputs({**self.fields, **other.fields}, self.tables + other.tables, definitions)

    def call(self, function: str) -> str:
        """A query for the rows that a function makes of these inputs."""
        tables = ", ".join(self.tables) or "(SELECT 1 AS __rough_nothing)"
        return read_sql(
            "call",
            function=function,
            inputs=self.definitions,
            tables=tables,
            request=struct(self.fields),
        )


def handover(name: str, ahead: bool) -> tuple[str, str]:
    """The SQL function to put round a list, and the request's field for its result."""
    return (HOLD, HELD_PREFIX + name) if ahead else ("", name)


def source_inputs(
    source: str,
    max_objects: str,
    pooled_when: str | None = None,
    is_tracked: bool = False,
    ahead: bool = False,
    given: str = "source",
    decision_kind: str = "'class'",
) -> Inputs:
    """The strings are SQL expressions. `pooled_when` tells when a pool replaces the rows.

    SQL raises no error about a tracked table, since that would refuse a write.
    """
    refusal = f"error(format({literal(TOO_WIDE)}, len(__rough_types)))"
    hold, rows_field = handover("rows", ahead)
    definitions = read_sql(
        "source",
        source=source,
        max_objects=max_objects,
        default_max_objects=str(OPTIONS["max_objects"].default),
        max_columns=str(MAX_COLUMNS),
        when_too_wide="true" if is_tracked else refusal,
        hold=hold,
    )
    rows = "__rough_whole"
    if pooled_when is not None:
        markers = f"[{', '.join(map(literal, MISSING_MARKERS))}]"
        definitions += read_sql(
            "pool",
            source=source,
            max_columns=str(MAX_COLUMNS),
            too_wide=literal(TOO_WIDE),
            missing_markers=markers,
            given=given,
            decision_kind=decision_kind,
            label=read_sql("pool_label"),
            number=read_sql("pool_number"),
        )
        rows = f"query_table(if({pooled_when}, '__rough_pooled', '{rows}')) AS __rough_read"
    fields = {name: f"__rough_{name}" for name in ("size", "types", "pool")}
    fields[rows_field] = "__rough_rows"
    return Inputs(fields, [rows, "__rough_shape"], definitions)
