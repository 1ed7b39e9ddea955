"""The query for delimited text. DuckDB finds the dialect and the types, and we check the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import mode
from typing import Any, NoReturn

import duckdb

from duckrough.errors import RoughError
from duckrough.files.header_row import (
    Row,
    is_header,
    is_units,
    names_of_short_header,
    title_rows,
)
from duckrough.files.spaced import spaced_query, spaced_rows
from duckrough.files.spelling import NewSpelling, SourceDates, Spelling
from duckrough.files.text_file import RAGGED, Line, TextFile, reader_call, text_list
from duckrough.sql.names import literal

_DELIMITERS = ",;\t|"
_DIALECT = {
    **{"delim": "Delimiter", "quote": "Quote", "escape": "Escape", "comment": "Comment"},
    **{"dateformat": "DateFormat", "timestampformat": "TimestampFormat"},
}
# From the first rows alone, a late 1.5 among whole numbers would be rounded without a word.
ALL_ROWS = {"sample_size": "-1"}
_LENIENT = {"null_padding": "true", "strict_mode": "false"}


def delimited_query(files: list[TextFile], source_dates: SourceDates | None = None) -> str:
    """The first file shows how all are laid out. `source_dates` is given if they are new rows."""
    file, layout = files[0], _layout(files[0])
    if layout is None:
        queries = (spaced_query(item, source_dates) for item in files)
        return " UNION ALL BY NAME ".join(f"({query})" for query in queries)
    options, found = layout
    types = {item["name"]: item["type"] for item in found["Columns"]}
    spelling: Spelling | NewSpelling
    if source_dates is None:
        rows = _rows(file.head, found["Delimiter"], found["Comment"])
        body = [row for row in rows if row.number > found["SkipRows"]]
        spelling = Spelling(types, body[found["HasHeader"] :])
    else:
        spelling = NewSpelling(types, list(_guessed_formats(found)), source_dates)
    as_text = dict.fromkeys(spelling.as_text, "VARCHAR")
    if len(files) > 1:
        options |= {"files_to_sniff": "-1"} | ({"types": _struct(as_text)} if as_text else {})
        query = reader_call("read_csv", text_list([item.path for item in files]), options)
    else:
        query = reader_call(
            "read_csv", literal(file.path), _as_found(found, options, types | as_text)
        )
    return spelling.applied(query, file.cursor)


def date_formats(file: TextFile) -> dict[str, str]:
    """By lower-case name, the format of each column of dates that are not ISO 8601."""
    layout = _layout(file)
    if layout is None:
        return {}
    formats = _guessed_formats(layout[1])
    return {
        column["name"].lower(): formats[column["type"]]
        for column in layout[1]["Columns"]
        if column["type"] in formats
    }


def _guessed_formats(found: dict[str, Any]) -> dict[str, str]:
    formats = {"DATE": found["DateFormat"], "TIMESTAMP": found["TimestampFormat"]}
    return {
        kind: form for kind, form in formats.items() if form and not form.startswith("%Y-%m-%d")
    }


def _layout(file: TextFile) -> tuple[dict[str, str], dict[str, Any]] | None:
    """The reader's options, and what it finds with them. None if runs of spaces part the cells."""
    options = dict(ALL_ROWS)
    if not file.head:
        raise RoughError(f"{file.path} is empty; name a file that has rows")
    found = _sniff(file, options)
    if found is None or len(found["Columns"]) == 1:
        delimiter = _commonest_delimiter(file)
        widths = {len(row.cells) for row in spaced_rows(file)[1:]}
        if widths - {1} and (delimiter is None or (delimiter == "\t" and len(widths) == 1)):
            return None
        if delimiter is not None:
            _refuse_ragged(file, delimiter)
            # Every row is whole, so only lines of spaces or mixed line ends were in the way.
            options |= {"delim": literal(delimiter), **_LENIENT}
    return options, _with_true_header(file, options, found if options == ALL_ROWS else None)


def _sniff(file: TextFile, options: dict[str, str]) -> dict[str, Any] | None:
    try:
        query = reader_call("sniff_csv", literal(file.path), options)
        found: dict[str, Any] = file.cursor.sql(query).to_arrow_table().to_pylist()[0]
    except duckdb.InvalidInputException as error:
        if "automatically detect" not in str(error):
            raise
        return None
    return {name: "" if value == "(empty)" else value for name, value in found.items()}


def _as_found(
    found: dict[str, Any], options: dict[str, str], types: dict[str, str]
) -> dict[str, str]:
    """The options that spare the reader a second look at every row."""
    return {
        **{name: literal(found[key]) for name, key in _DIALECT.items() if found[key] is not None},
        "auto_detect": "false",
        "skip": str(found["SkipRows"]),
        "header": str(found["HasHeader"]),
        **{name: options[name] for name in _LENIENT if name in options},
        "columns": _struct(types),
    }


def _struct(types: dict[str, str]) -> str:
    return (
        "{" + ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items()) + "}"
    )


def _with_true_header(
    file: TextFile, options: dict[str, str], found: dict[str, Any] | None
) -> dict[str, Any]:
    """Adds to the options until what DuckDB finds is right."""
    found = found or _sniff(file, options) or _refuse_dialect(file)
    fixes = {} if "names" in options else _header_fixes(file, found)
    if fixes.keys() <= options.keys():
        return found
    options |= fixes
    return _with_true_header(file, options, None)


def _header_fixes(file: TextFile, found: dict[str, Any]) -> dict[str, str]:
    rows = list(_rows(file.head, found["Delimiter"], found["Comment"]))
    width = len(found["Columns"])
    above = [row for row in rows if row.number <= found["SkipRows"]]
    body = rows[len(above) :]
    if not found["Quote"] and any(text.startswith('"') for _, text in file.head):
        _refuse_ragged(file, found["Delimiter"])  # One open quote makes DuckDB keep them all.
    if len(above) > 3 * len(body):  # A last line that is too wide makes all others a title.
        _refuse_ragged(file, found["Delimiter"])
    if len(body) < 2 or width == 1:
        return {}
    if titles := title_rows(body):
        return {"skip": str(body[titles].number - 1)}
    if is_header(body, found["HasHeader"]):
        if not found["HasHeader"]:
            return {"header": "true"}
        if not is_units(body[1:]):
            return {}
        named = text_list([item["name"] for item in found["Columns"]])
        return {"header": "false", "skip": str(body[1].number), "names": named}
    if sum(row.filled >= max(width - 1, 2) for row in above) > 1:  # Rows were taken for a title.
        _refuse_ragged(file, found["Delimiter"])
    if above and above[-1].filled == len(above[-1].cells) == width - 1 > 1:
        names = names_of_short_header(above[-1], body)
        if names is None:
            problem = f"it has {width - 1} names for {width} columns; add the missing name"
            raise file.error(above[-1].number, problem)
        return {"header": "false", "skip": str(above[-1].number), "names": text_list(names)}
    if above and above[-1].filled > width:
        _refuse_ragged(file, found["Delimiter"], above[-1].number)
    return {"header": "false"} if found["HasHeader"] else {}


def _rows(lines: Iterable[Line], delimiter: str, comment: str = "") -> Iterator[Row]:
    """A row whose quote is never closed has no cells."""
    numbers: list[int] = []  # Of the lines of the current row.

    def texts() -> Iterator[str]:
        for number, text in lines:
            if numbers or not (comment and text.startswith(comment)):
                numbers.append(number)
                yield text + "\n"
        numbers.append(0)

    with suppress(csv.Error):  # A cell that is over the module's limit.
        for cells in csv.reader(texts(), delimiter=delimiter, skipinitialspace=True):
            yield Row(numbers[0], [cell.strip() for cell in cells] if numbers[-1] else [])
            numbers.clear()
    if any(numbers[1:]):
        yield Row(numbers[0], [])


def _commonest_delimiter(file: TextFile) -> str | None:
    lines = [re.sub('"[^"]*"', "", text) for _, text in file.head]
    counts = {mark: sum(mark in line for line in lines) for mark in _DELIMITERS}
    # A comma is last among equals, as it may be a decimal mark.
    best = max(reversed(counts), key=counts.__getitem__)
    return best if 2 * counts[best] > len(lines) else None


def _refuse_ragged(file: TextFile, delimiter: str, first: int | None = None) -> None:
    head = list(_rows(file.head, delimiter, "#"))
    width = mode([len(row.cells) for row in reversed(head) if row.cells] or [1])
    first = first or next((row.number for row in head if len(row.cells) >= max(width - 1, 2)), 1)
    for number, cells in _rows(file.lines(), delimiter, "#"):
        if number < first or len(cells) == width:
            continue
        if not cells or any("\n" in cell for cell in cells):
            raise file.error(number, "a quote is not closed; close it, or write it twice")
        way_out = ", or use a view on read_csv with null_padding = true" * (len(cells) < width)
        raise RoughError(RAGGED.format(file.path, number, len(cells), width) + way_out)


def _refuse_dialect(file: TextFile) -> NoReturn:
    raise RoughError(
        f"DuckDB finds no delimiter and quote that fit {file.path}; name them in a view on read_csv"
    )
