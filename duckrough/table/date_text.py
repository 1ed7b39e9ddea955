"""Dates and times that are written as text, and the format that their owner meant."""

import math
import re

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, UnreadableColumn, shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.sql import scratch
from duckrough.sql.names import literal
from duckrough.table.cell_text import matching
from duckrough.table.number_times import DAY

_DAY, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(1[6-9]|2[01])\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATES = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    rf"{_DAY}[-/.]{_DAY}[-/.]\d\d",
    r"\d\d[-/](0[1-9]|1[0-2])[-/][0-3]\d",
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
_MAY_BE_MOMENT = re.compile(r"(?![-+]?\d+[.,]\d+$)\D*\d+\D+\d")  # Two numbers, and no decimal.
_VERSION = r"^\d+\.\d+\.\d\d?$|^\d\d?-\d+-\d\d$"  # Or a part's number, such as 4-10-12.
_FIRST_WORDS = 30  # A first look at so few rules out most columns at little cost.
_MONTHS = 12
_STANDS_OUT = math.log2(100)  # In bits: a reading must be a hundred times as likely as the next.


def are_dates(words: pa.Array) -> bool:
    """Whether over 90% of a column's distinct values look like dates or times."""
    # Most text has no digit at all, and the full pattern is slow to compile.
    first = words[:_FIRST_WORDS]
    if not any(map(_MAY_BE_MOMENT.match, first.to_pylist())):
        return False
    if matching(first, _MOMENT).mean() <= 0.5 or matching(words, _MOMENT).mean() <= 0.9:
        return False
    if matching(words, _VERSION).mean() <= 0.5 or matching(words, r"(^|[-.])0\d").any():
        return True
    # A version has no zero in front of a digit, and no part that runs through month after month.
    parts = zip(*(map(int, re.findall(r"\d+", word)) for word in words.to_pylist()), strict=False)
    varying = [values for values in map(set, parts) if len(values) > 1]
    has_days = any(len(values) > _MONTHS and max(values) <= 31 for values in varying)
    return has_days and len(varying) > 1 and bool(_fitting(words))


def moment_sql(cell: str, date_format: str) -> str:
    """`date_format` is strptime's, with two additions.

    A bar parts alternatives. An ending such as >1950 gives the earliest year of two digits.
    """
    forms, _, earliest = date_format.partition(">")
    formats = ", ".join(map(literal, forms.split("|")))
    moment = f"try_strptime(trim({cell}), {f'[{formats}]' if '|' in forms else formats})"
    if not earliest.isdecimal():
        return moment
    return f"({moment} - to_years(if(year({moment}) >= {int(earliest) + 100}, 100, 0)))"


def iso_sql(cell: str, date_format: str) -> str:
    """The cell as ISO 8601 text. One that is not in the format stays as it is."""
    kind = "TIMESTAMP" if re.search("%[HI]", date_format) else "DATE"
    return f"coalesce({moment_sql(cell, date_format)}::{kind}::VARCHAR, {cell})"


def as_iso(cells: pa.Array, date_format: str) -> pa.ChunkedArray:
    query = f"SELECT {iso_sql('cell', date_format)} FROM input"
    return scratch.query(query, pa.table({"cell": cells}))


class DateText:
    """The distinct values of a column of dates as text, in the order of the rows."""

    def __init__(self, column: str, words: pa.Array) -> None:
        self._column, self._words, self.readings = column, words, likely_readings(words)

    @property
    def format(self) -> str:
        if len(self.readings) != 1:
            raise self._error()
        return next(iter(self.readings))

    def seconds(self) -> Array:
        """To tell earlier from later, the format need not be certain if all give the same order."""
        if len({own.argsort(kind="stable").tobytes() for own in self.readings.values()}) != 1:
            raise self._error()
        return min(self.readings.values(), key=np.ptp)

    def _error(self) -> UnreadableColumn:
        other = "year" if any(form.startswith("%y") for form in self.readings) else "month"
        problem = f"whose day and {other} could be swapped"
        return UnreadableColumn(
            self._column,
            f"holds dates {problem if self.readings else 'in no one known format'}, "
            f"such as {shown(self._words[0].as_py())}",
            "write them as 2024-01-31, convert it with strptime in a view",
        )


def likely_readings(words: pa.Array) -> dict[str, Array]:
    """The seconds by the format that stands out, or else by each that remains in doubt."""
    readings = _fitting(words)
    if len(readings) < 2:
        return readings
    # Few write a year of two digits first, so that reading must prove itself.
    bits = {
        form: _bits(seconds) + form.startswith("%y") * (_STANDS_OUT + 1)
        for form, seconds in readings.items()
    }
    best = min(bits, key=bits.__getitem__)
    if not _is_plausible(readings[best]):
        return readings
    return {form: readings[form] for form in bits if bits[form] < bits[best] + _STANDS_OUT}


def _fitting(words: pa.Array) -> dict[str, Array]:
    """The seconds by each format that reads all the words, and reads them in its own way."""
    timed = words.filter(pc.match_substring(words, ":"))
    example = (timed if len(timed) else words)[0].as_py()
    formats = _formats(example, len(timed) < len(words))
    tries = ", ".join(f"bool_and({moment_sql('cell', form)} IS NOT NULL)" for form in formats)
    # A few words rule out most formats at little cost.
    few = pa.table({"cell": words[:: len(words) // _FIRST_WORDS + 1]})
    fits = scratch.query(f"SELECT [{tries}] FROM input", few)[0].as_py()
    readings: dict[str, Array] = {}
    for form in np.array(formats)[fits].tolist():
        if readings and "%d" not in form:  # Words such as 10.11.12 are dates if all can be.
            continue
        if np.isnan(seconds := _seconds(words, form)).any():
            continue
        if "%y" in form and (earliest := _earliest_year(seconds)):
            form = f"{form}>{earliest}"
            seconds = _seconds(words, form)
        if not any(np.array_equal(seconds, known) for known in readings.values()):
            readings[form] = seconds
    return readings


def _earliest_year(seconds: Array) -> int | None:
    """The year from which two digits count, if DuckDB's 1969 would cut the dates in two.

    It lies in the widest gap between their years.
    """
    years = np.unique(_calendar(seconds)[0].astype("M8[Y]").astype(int)) + 1970
    gaps = np.diff(years, append=years[0] + 100)
    widest = len(gaps) - 1 - int(gaps[::-1].argmax())
    is_cut = years[0] < 2000 <= years[widest] and widest < len(gaps) - 1
    return int(years[widest] + (gaps[widest] + 1) // 2 - 100) if is_cut else None


def _bits(seconds: Array) -> float:
    """The bits that it takes to describe the dates, by minimum description length.

    A wrong format scatters and shuffles them, and so needs more.
    """
    days, months, in_month = _calendar(seconds)
    bits = _bits_on_grid(days)
    if len(np.unique(months)) == len(seconds):  # One in each month may be a monthly series.
        are_ends = in_month.min() == 1 or ((days + 1).astype("M8[M]") > months).all()
        which_days = len(days) * math.log2(len(np.unique(in_month)))
        bits = min(bits, _bits_on_grid(months) + which_days + (not are_ends) * math.log2(31))
    years = np.ptp(days.astype("M8[Y]").astype(int)) + 1
    falls = int(np.sum(np.diff(seconds) < 0))
    return bits + math.log2(years) + _bits_of_choice(len(seconds) - 1, falls)


def _bits_on_grid(times: Array) -> float:
    """The bits that give the widest grid on which the times lie, and their places on it."""
    ticks = times.astype(int)
    step = int(np.gcd.reduce(ticks - ticks[0])) or 1
    return 2 * math.log2(step) + _bits_of_choice(np.ptp(ticks) // step + 1, len(ticks))


def _bits_of_choice(among: int, chosen: int) -> float:
    ways = math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)
    return ways / math.log(2)


def _is_plausible(seconds: Array) -> bool:
    """Unsorted dates, strewn over several months, would not all avoid the days after the 12th."""
    _, months, in_month = _calendar(seconds)
    is_sorted = len(np.unique(np.sign(np.diff(seconds)))) < 2
    return bool(in_month.max() > _MONTHS or is_sorted or len(np.unique(months)) in (1, len(months)))


def _calendar(seconds: Array) -> tuple[Array, Array, Array]:
    """The distinct days, the month of each, and which day of it each is."""
    days = np.unique(seconds // DAY).astype(int).astype("M8[D]")
    months = days.astype("M8[M]")
    return days, months, (days - months).astype(int) + 1


def seconds_in_format(column: str, words: pa.Array, date_format: str) -> Array:
    """For later rows, whose own values might suggest another format."""
    seconds = _seconds(words, date_format)
    if len(misfits := np.flatnonzero(np.isnan(seconds))):
        raise RoughError(
            f"column {shown(column)} has held dates in the format {shown(date_format)}, and "
            f"{shown(words[misfits[0]].as_py())} is not in it; correct that value"
        )
    return seconds


def _seconds(words: pa.Array, date_format: str) -> Array:
    query = f"SELECT epoch({moment_sql('cell', date_format)}) FROM input"
    return np.asarray(scratch.query(query, pa.table({"cell": words})).to_numpy())


def _formats(example: str, has_bare_days: bool) -> list[str]:
    year = "%Y" if re.search(r"\d{4}", example.partition(":")[0]) else "%y"
    orders = [("%d", "%m", year), ("%m", "%d", year), (year, "%m", "%d")]
    dates = [mark.join(order) for order in orders for mark in "-/."]
    for month in ("%B", "%b"):
        dates += [mark.join(("%d", month, year)) for mark in (" ", "-", "/", "")]
        dates += [f"{month} %d, {year}", f"{month} %d {year}"]
    days = [f"{date} " for date in dates] + ["%Y-%m-%dT", ""]
    if ":" not in example:
        return dates + [f"{day}%H.%M.%S" for day in days if re.search(f"{_DOTTED}$", example)]
    clocks = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
    if has_bare_days:  # A spreadsheet leaves out the time at midnight.
        return [f"{date} {clock}|{date}" for date in dates for clock in clocks]
    return [day + clock for day in days for clock in clocks]
