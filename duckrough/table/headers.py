"""Puts right the header of a CSV file, where DuckDB's reader took the wrong line for it.

The reader skips a short title. But a spreadsheet pads the title with separators, and it then
passes for a header whose other names are blank, above columns that are all text.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.sql import scratch
from duckrough.sql.templates import read_sql
from duckrough.table.columns import MISSING_CODE, Column
from duckrough.table.source import Source

_TITLE_ROWS = 20


def is_csv_file(name: object) -> bool:
    return isinstance(name, str) and re.search(r"(?i)\.[ct]sv(\.gz|\.zst)?$", name) is not None


def _has_title(columns: Sequence[Column]) -> bool:
    unnamed = sum(re.fullmatch(r"(column|C)\d+", column.name) is not None for column in columns)
    return all(column.kind == "text" for column in columns) and 2 * unnamed >= len(columns)


def _refuse_unsplit(columns: Sequence[Column]) -> None:
    if len(columns) == 1:
        raise RoughError(
            "the file was read as one column, as when some lines have fewer fields or only spaces; "
            "use a view on read_csv('file.csv', null_padding = true), or name its delim"
        )


def refuse_wrong_header(columns: Sequence[Column]) -> None:
    _refuse_unsplit(columns)
    if _has_title(columns):
        raise RoughError(
            "the file's first line is not its header; give the number of lines above the header "
            "in a view, as in CREATE VIEW v AS FROM read_csv('file.csv', skip = 2)"
        )


def with_true_header(source: Source) -> Source:
    columns = source.columns
    if not source.size or any(column.kind != "text" for column in columns):
        return source
    _refuse_unsplit(columns)
    if not _has_title(columns):
        _refuse_row_as_header(columns)
        return source
    filled = np.array([column.categories.codes != MISSING_CODE for column in columns]).sum(axis=0)
    # The header is as wide as the rows, but for the blank above an index column.
    row = int(np.argmax(filled >= max(filled.max() - 1, 2)))
    names = [(column.cells[row].as_py() or "").strip() or column.name for column in columns]
    is_data = any(re.fullmatch(r"[-+]?[\d.,]+", name) for name in names)
    if is_data or row > _TITLE_ROWS or len({name.lower() for name in names}) < len(names):
        refuse_wrong_header(columns)
    return Source(
        [
            _retyped(name, column.cells[row + 1 :])
            for name, column in zip(names, columns, strict=True)
        ]
    )


def _retyped(name: str, cells: pa.Array) -> Column:
    text = pa.table({"cell": cells})
    sql_type = scratch.query(read_sql("retype"), text)[0].as_py()
    return Column(
        name, sql_type, scratch.query(f"SELECT cell::{sql_type} FROM input", text).combine_chunks()
    )


def _refuse_row_as_header(columns: Sequence[Column]) -> None:
    """In a file of text alone the reader always takes the first row for a header."""
    for column in columns:
        # The reader makes repeated names distinct with a suffix.
        if not {column.name, re.sub(r"_\d+$", "", column.name)} & set(
            column.categories.words.to_pylist()
        ):
            return
    raise RoughError(
        f"each column name, such as {shown(columns[0].name)}, is also a "
        "value in its column; remove "
        "the repeated header, or if the file has none use a view on "
        "read_csv('file.csv', header = false)"
    )
