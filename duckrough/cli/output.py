"""Prints a query's rows for the command line."""

import csv
import json
import math
import sys
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from duckdb import DuckDBPyRelation

FORMATS = ("table", "csv", "json")


def write_rows(relation: DuckDBPyRelation, form: str) -> None:
    # All rows first, so that an error leaves no partial output.
    table = relation.to_arrow_table()
    names = table.column_names
    rows = (
        row
        for batch in table.to_batches(10_000)
        for row in zip(*(cells.to_pylist() for cells in batch.columns), strict=True)
    )
    {"table": _write_table, "csv": _write_csv, "json": _write_json}[form](names, rows)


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
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        sys.stdout.write(
            ",\n " * bool(index)
            + json.dumps(dict(zip(names, _plain(row), strict=True)), ensure_ascii=False)
        )
    sys.stdout.write("]\n")


def _write_csv(names: list[str], rows: Iterable[tuple[Any, ...]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(map(_text, row) for row in rows)


def _write_table(names: list[str], rows: Iterable[tuple[Any, ...]]) -> None:
    lines = [
        [f"{value:.6g}" if isinstance(value, float) else _text(value) for value in row]
        for row in rows
    ]
    widths = [max(map(len, cells)) for cells in zip(names, *lines, strict=True)]
    for cells in (names, ["-" * width for width in widths], *lines):
        print("  ".join(map(str.ljust, cells, widths)).rstrip())
