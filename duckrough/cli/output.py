"""Prints a query's rows for the command line."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyRelation

from duckrough.conditions.values import CONTROLS
from duckrough.errors import RoughError

FORMATS = ("table", "csv", "json")

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def printable(text: str, also: str = "\t\n") -> str:
    """With control characters, and those of `also`, written as escapes."""
    return re.sub(f"[{CONTROLS}{also}]", lambda match: ascii(match[0])[1:-1], text)


def printable_sql(sql: str) -> str:
    """An escape would change its meaning. The tested dialects spell values without such signs."""
    if printable(sql, also="") != sql:
        raise RoughError(
            "a name or a value has a character that a terminal would obey; "
            "change it in a view, or give --format json"
        )
    return sql


def _encodable(text: str) -> str:
    """A character that the output's encoding lacks becomes an escape."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def write_rows(relation: DuckDBPyRelation, form: str, long_column: str | None = None) -> None:
    """A table has the cells of `long_column` beneath it, as numbered notes."""
    # All rows first, so that an error leaves no partial output.
    table = relation.to_arrow_table()
    names, notes = table.column_names, {}
    if form == "table" and long_column:
        cells = table[long_column].to_pylist()
        notes = {text: f"[{at}]" for at, text in enumerate(filter(None, cells), 1)}
        marks = pa.array(map(notes.get, cells), pa.string())
        table = table.set_column(names.index(long_column), long_column, marks)
    rows = (
        row
        for batch in table.to_batches(10_000)
        for row in zip(*map(_values, batch.columns), strict=True)
    )
    {"table": _write_table, "csv": _write_csv, "json": _write_json}[form](names, rows)
    for text, mark in notes.items():
        print(f"\n{mark} {_table_cell(text)}")


def _values(cells: pa.Array) -> list[Any]:
    values: list[Any] = cells.to_pylist()
    if not pa.types.is_map(cells.type):
        return values
    return [pairs if pairs is None else {str(key): item for key, item in pairs} for pairs in values]


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float) else str(value)


def _text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        return json.dumps(_plain(value), ensure_ascii=False)
    return "" if value is None else str(value)


def _write_json(names: list[str], rows: Iterable[tuple[Any, ...]]) -> None:
    """JSON's own escapes keep the text exact."""
    is_utf8 = (sys.stdout.encoding or "utf-8").lower().startswith("utf")
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        text = json.dumps(dict(zip(names, _plain(row), strict=True)), ensure_ascii=not is_utf8)
        text = re.sub(f"[{CONTROLS}]", lambda match: f"\\u{ord(match[0]):04x}", text)
        sys.stdout.write(",\n " * bool(index) + text)
    sys.stdout.write("]\n")


def _csv_cell(value: Any) -> str:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe stands before it."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    text = _encodable(printable(_text(value), also=""))
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" * (is_formula and isinstance(value, str)) + text


def _write_csv(names: list[str], rows: Iterable[tuple[Any, ...]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _table_cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else _encodable(printable(_text(value)))


def _write_table(names: list[str], rows: Iterable[tuple[Any, ...]]) -> None:
    header, *lines = ([_table_cell(value) for value in row] for row in (names, *rows))
    widths = [max(map(len, cells)) for cells in zip(header, *lines, strict=True)]
    for cells in (header, ["-" * width for width in widths], *lines):
        print("  ".join(map(str.ljust, cells, widths)).rstrip())
