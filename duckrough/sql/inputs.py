"""Assembles the SQL that hands rows to Python, for macros and triggers alike."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, partial

import duckdb
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.options import MAX_ATTRIBUTES, OPTIONS
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql

IS_DUCKDB_1 = duckdb.__version__.startswith("1.")
MAX_COLUMNS = MAX_ATTRIBUTES + 1
TOO_WIDE = (
    f"the source has {{:,}} columns, and the limit is {MAX_ATTRIBUTES:,} attributes; "
    "name fewer in attributes :=, or select fewer in a view"
)

# Of the sort key, since a plain hash of text would follow the setting default_collation.
_ROW_HASH = "hash(create_sort_key(__rough_row, 'ASC NULLS LAST'))"

_SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.uint64(): "UBIGINT",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
    pa.large_string(): "VARCHAR",
    pa.large_binary(): "BLOB",
    pa.timestamp("us"): "TIMESTAMP",
}


def refuse_wide_source(columns: int, attributes: Collection[str] | None) -> None:
    width = columns if attributes is None else min(len(set(attributes)) + 1, columns)
    if width > MAX_COLUMNS:
        raise RoughError(TOO_WIDE.format(width))


@cache
def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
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


def packed_row(columns: str = "COLUMNS(*)") -> str:
    """The columns as one struct for a UDF. DuckDB 1.5.0 can send these two only as their text."""
    row = f"struct_pack(UNPACK({columns}))"
    for kind in ("VARIANT", "GEOMETRY") * IS_DUCKDB_1:
        row = f"replace_type({row}, NULL::{kind}, NULL::VARCHAR)"
    return row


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


def source_inputs(
    source: str,
    max_objects: str,
    pooled_when: str | None = None,
    attributes: str = "NULL",
    pool_options: Mapping[str, str] | None = None,
    scanned_when: str = "true",
    position: str = "row_number() OVER ()",
) -> Inputs:
    """The strings are SQL expressions. Where `pooled_when` holds, Python keeps only a sample."""
    width = "len(__rough_columns['types'])"
    refusal = f"error(format({literal(TOO_WIDE)}, {width}))"
    limit = f"coalesce(try_cast({max_objects} AS DOUBLE), {OPTIONS['max_objects'].default})"
    stream = partial(
        read_sql,
        "source",
        source=source,
        position=position,
        row=packed_row(),
        width_check=f"if({width} > {MAX_COLUMNS} AND {attributes} IS NULL, {refusal}, true)",
    )
    whole = stream(
        name="__rough_whole",
        is_counted="true",
        hash="0::UBIGINT",
        options="NULL::BOOLEAN",
        is_within_limit=f"__rough_size <= {limit}",
    )
    options = struct({"attributes": attributes, **(pool_options or {})})
    pool = stream(
        name="__rough_pooled",
        is_counted="false",
        hash=_ROW_HASH,
        options=options,
        is_within_limit=scanned_when,
    )
    # Python ignores `filled`, which makes the request wait for the scan.
    fields = {name: f"__rough_{name}" for name in ("size", "pool", "filled")}
    if pooled_when is None:
        return Inputs(fields, ["__rough_whole"], whole)
    if pooled_when == "true":
        return Inputs(fields, ["__rough_pooled"], pool)
    either = f"query_table(if({pooled_when}, '__rough_pooled', '__rough_whole')) AS __rough_read"
    return Inputs(fields, [either], whole + pool)
