"""The cyclic parts of a temporal column. Unlike the time itself, they recur in later rows."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.table.attributes import NumericAttribute
from duckrough.table.columns import MISSING_CODE, Column
from duckrough.table.number_times import DAY, TIME_FORMS

_HOUR = 3600
# In seconds, by the name of DuckDB's function for the part.
_CYCLES = {"isodow": 7 * DAY, "hour": DAY, "month": 365 * DAY}
_FEWEST_CYCLES = 2  # Within one cycle, a part would only stand in for the time itself.
# A class lacks a date by more than chance if it has so many rows, and such a share without one.
_FEWEST_ROWS, _MOST_UNDATED = 5, 0.9
PART_NAMES = {"isodow": "weekday", "hour": "hour", "month": "month"}


@dataclass(frozen=True)
class CalendarAttribute(NumericAttribute):
    """It has its column's name. A time with a zone is read in UTC."""

    part: str = "isodow"
    time_form: str | None = None  # For times that were saved as numbers.

    def read(self, column: Column) -> Array:
        seconds = super().read(column)
        if self.time_form is not None:
            seconds = TIME_FORMS[self.time_form].seconds(seconds)
        if self.part == "isodow":
            return np.asarray((seconds // DAY + 3) % 7 + 1)  # 1970 began on a Thursday.
        if self.part == "hour":
            return np.asarray(seconds // _HOUR % 24)
        months = (np.nan_to_num(seconds) // DAY).astype("M8[D]").astype("M8[M]").astype(np.int64)
        return np.where(np.isnan(seconds), np.nan, months % 12 + 1)


def seconds_of(column: Column) -> Array | None:
    """Of dates or times of day. None for any other column, and for dates that are ambiguous."""
    if column.time_form is not None:
        return TIME_FORMS[column.time_form].seconds(column.numbers())
    if not column.is_temporal or column.sql_type in ("INTERVAL", "TIME WITH TIME ZONE"):
        return None
    try:
        return column.numbers()
    except RoughError:
        return None


def is_time_of_day(column: Column) -> bool:
    if column.time_form is not None:
        return False
    if column.kind == "text":
        return not any("%d" in form for form in column.date_text.readings)
    return not column.sql_type.startswith(("DATE", "TIMESTAMP"))


def is_outcome_date(column: Column, decision: Column) -> bool:
    """Whether the rows of some decision lack it, as those who stay lack a date of cancelling."""
    seconds = seconds_of(column)
    if seconds is None or not (is_undated := np.isnan(seconds)).any():
        return False
    codes = decision.categories.codes - MISSING_CODE
    sizes, undated = np.bincount(codes), np.bincount(codes, is_undated)
    return bool(((sizes >= _FEWEST_ROWS) & (undated > _MOST_UNDATED * sizes)).any())


def calendar_attributes(column: Column) -> list[CalendarAttribute]:
    """The parts of which the rows span enough cycles, in steps shorter than a cycle."""
    if column.holds_date_text and column.date_text.readings:
        column.date_text.seconds()  # It refuses an order in doubt, which may hide a series.
    seconds = seconds_of(column)
    if seconds is None or len(times := np.unique(seconds[~np.isnan(seconds)])) < 2:
        return []
    span, step = times[-1] - times[0], np.diff(times).min()
    longest = (span + step) / _FEWEST_CYCLES
    parts = [part for part, cycle in _CYCLES.items() if step < cycle <= longest]
    if not (parts := ["hour"] if is_time_of_day(column) else parts):
        return []
    blank = CalendarAttribute(
        column.name,
        date_format=column.date_text.format if column.holds_date_text else None,
        markers=column.markers,
        time_form=column.time_form,
    )
    offered = (replace(blank, part=part) for part in parts)
    return [item for item in offered if np.nanmin(cells := item.read(column)) < np.nanmax(cells)]
