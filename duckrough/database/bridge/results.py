"""A function's result, or its error, in the Arrow form that the macros unpack."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import duckdb
import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError

# A value that is no list or array stands for the same value in every row.
Columns: TypeAlias = dict[str, Any]


@cache
def row_type(columns: pa.Schema) -> pa.StructType:
    """A MAP travels as a list of its entries, since DuckDB checks each MAP that it is given.

    The macro makes it one again, which costs nothing where a query does not ask for it.
    """

    def carried(kind: pa.DataType) -> pa.DataType:
        if not pa.types.is_map(kind):
            return kind
        return pa.list_(pa.struct({"key": kind.key_type, "value": kind.item_type}))

    return pa.struct({column.name: carried(column.type) for column in columns})


def outcome_type(columns: pa.Schema) -> pa.StructType:
    return pa.struct({"error": pa.string(), "rows": pa.list_(row_type(columns))})


def to_rows(result: Columns | list[Columns], schema: pa.Schema) -> pa.StructArray:
    """Columns that a block of rows does not mention are NULL."""
    blocks, fields = [], list(row_type(schema))
    for block in result if isinstance(result, list) else [result]:
        size = next(len(value) for value in block.values() if _is_column(value))
        arrays = [_to_array(block.get(column.name), column.type, size) for column in fields]
        blocks.append(pa.StructArray.from_arrays(arrays, fields=fields))
    return blocks[0] if len(blocks) == 1 else pa.concat_arrays(blocks)


def _is_column(value: Any) -> bool:
    return isinstance(value, list | np.ndarray | pa.Array)


def _to_array(value: Any, kind: pa.DataType, size: int) -> pa.Array:
    if value is None:
        return pa.nulls(size, kind)
    if not _is_column(value):
        return pa.repeat(pa.scalar(value, kind), size)
    return value.cast(kind) if isinstance(value, pa.Array) else pa.array(value, kind)


def error_line(error: BaseException) -> str:
    lines = str(error).splitlines() or [""]
    if isinstance(error, RoughError | duckdb.Error):
        return lines[0]
    if isinstance(error, MemoryError):
        return "out of memory; use sample :=, or a view on fewer rows or columns"
    return f"duckrough failed unexpectedly, please report it: {type(error).__name__}: {lines[0]}"


def to_outcomes(
    outcomes: Sequence[pa.StructArray | Exception], schema: pa.Schema
) -> pa.StructArray:
    nothing = pa.array([], row_type(schema))
    rows = [nothing if isinstance(outcome, Exception) else outcome for outcome in outcomes]
    errors = [
        error_line(outcome) if isinstance(outcome, Exception) else None for outcome in outcomes
    ]
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    lists = pa.ListArray.from_arrays(offsets, rows[0] if len(rows) == 1 else pa.concat_arrays(rows))
    return pa.StructArray.from_arrays([pa.array(errors, pa.string()), lists], ["error", "rows"])
