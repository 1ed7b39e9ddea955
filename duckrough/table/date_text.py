"""Dates and times that arrive as text, in a form that the file's reader did not know."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, UnreadableColumn, shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.sql import scratch
from duckrough.sql.names import literal

_DAY, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(1[6-9]|2[01])\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATES = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d",
    rf"{_DAY}(st|nd|rd|th)?[-/ ]?{_MONTH},?[-/ ]?({_YEAR}|\d\d)",
    rf"{_MONTH}[-/ ]{_DAY}(st|nd|rd|th)?,?[-/ ]{_YEAR}",
    rf"{_DAY}\.? (de )?\pL{{3,}}\.? (de )?{_YEAR}",  # The months of other languages.
    rf"{_YEAR}[年년] ?{_DAY}[月월] ?{_DAY}[日일]",
)
_CLOCK = r"[0-2]?\d:[0-5]\d"
_DOTTED = r"[0-3]?\d\.[0-5]\d\.\d\d"  # A time such as 18.00.00, or a date.
_MOMENT = (
    rf"(?i)^((\pL+,? )?({'|'.join(_DATES)})(,?[ T]({_CLOCK}|{_DOTTED}).{{0,20}})?|{_DOTTED}"
    rf"|{_CLOCK}(:[0-5]\d(\.\d+)?|(:[0-5]\d)? ?[ap]m))$"
)
_FIRST_WORDS = 30


def are_dates(words: pa.Array) -> bool:
    """Whether over 90% of a column's distinct values look like dates or times."""

    def share(some: pa.Array, pattern: str = _MOMENT) -> float:
        return float(pc.match_substring_regex(some, pattern).true_count / len(some))

    # Most text has no digit at all, and the full pattern is slow to compile.
    first = words[:_FIRST_WORDS]
    may_be = any(re.search(r"\d\D+\d", word) and not _is_number(word) for word in first.to_pylist())
    if not (may_be and share(first) > 0.5 and share(words) > 0.9):
        return False
    # A version such as 1.10.12 never has a zero in front of a digit.
    return bool(share(words, f"^{_DOTTED}$") <= 0.5 or share(words, r"(^|\.)0\d"))


def _is_number(word: str) -> bool:
    return re.fullmatch(r"[-+]?\d+[.,]\d+", word) is not None


def moment_sql(cell: str, date_format: str) -> str:
    return f"try_strptime(trim({cell}), {literal(date_format)})"


def seconds_sql(cell: str, date_format: str) -> str:
    return f"epoch({moment_sql(cell, date_format)})"


def iso_sql(cell: str, date_format: str) -> str:
    """The cell as ISO 8601 text. One that is not in the format stays as it is."""
    kind = "TIMESTAMP" if re.search("%[HI]", date_format) else "DATE"
    return f"coalesce({moment_sql(cell, date_format)}::{kind}::VARCHAR, {cell})"


def as_iso(cells: pa.Array, date_format: str) -> pa.ChunkedArray:
    query = f"SELECT {iso_sql('cell', date_format)} FROM input"
    return scratch.query(query, pa.table({"cell": cells}))


def formats_in_readers(readers: Mapping[str, str]) -> dict[str, str]:
    """A model of storage format 3 holds SQL for each date. Only the format in it is used."""
    pattern = r", '(%[^']*)'\)::(?:DATE|TIMESTAMP)::VARCHAR, "
    return {name: found[1] for name, sql in readers.items() if (found := re.search(pattern, sql))}


def read_dates(column: str, words: pa.Array) -> tuple[str, Array]:
    """The format that reads all the words, and their seconds since 1970."""
    cells, formats = pa.table({"cell": words}), _formats(words[0].as_py())
    tries = ", ".join(f"{seconds_sql('cell', form)} IS NOT NULL" for form in formats)
    fits = scratch.query(f"SELECT [{tries}] FROM input", cells[:1])[0].as_py()
    readings = {}
    for form in np.array(formats)[fits].tolist():
        seconds = scratch.query(f"SELECT {seconds_sql('cell', form)} FROM input", cells)
        if not seconds.null_count:
            readings[form] = seconds.to_numpy()
    if len({seconds.tobytes() for seconds in readings.values()}) == 1:
        return next(iter(readings.items()))
    problem = "whose day and month could be swapped" if readings else "in no one known format"
    raise UnreadableColumn(
        column,
        f"holds dates {problem}, such as {shown(words[0].as_py())}",
        "convert it with strptime in a view",
    )


def seconds_in_format(column: str, words: pa.Array, date_format: str) -> Array:
    """For later rows, whose own values might suggest another format."""
    query = f"SELECT {seconds_sql('cell', date_format)} FROM input"
    seconds: Array = scratch.query(query, pa.table({"cell": words})).to_numpy()
    if len(misfits := np.flatnonzero(np.isnan(seconds))):
        raise RoughError(
            f"column {shown(column)} has held dates in the format {shown(date_format)}, and "
            f"{shown(words[misfits[0]].as_py())} is not in it; correct that value"
        )
    return seconds


def _formats(example: str) -> list[str]:
    year = "%Y" if re.search(r"\d{4}", example) else "%y"
    orders = [("%d", "%m", year), ("%m", "%d", year), *[(year, "%m", "%d")] * (year == "%Y")]
    dates = [mark.join(order) for order in orders for mark in "-/."]
    for month in ("%B", "%b"):
        dates += [mark.join(("%d", month, year)) for mark in (" ", "-", "/", "")]
        dates += [f"{month} %d, {year}", f"{month} %d {year}"]
    days = [f"{date} " for date in dates] + ["%Y-%m-%dT", ""]
    if ":" not in example:
        return dates + [f"{day}%H.%M.%S" for day in days if re.search(f"{_DOTTED}$", example)]
    clocks = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
    return [day + clock for day in days for clock in clocks]
