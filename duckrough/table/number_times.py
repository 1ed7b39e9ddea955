"""Times that were saved as numbers: since 1970, as a spreadsheet's days, or as in 20220101."""

import re
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array

DAY = 86_400
SPREADSHEET_1970 = 25_569  # A spreadsheet's number for 1 January 1970.
_TIME_WORDS = (
    r"time|date|epoch|unix|\b(ts|t|dt|at|utc|day|hour|month|period|ym|ymd|stamp|created)\b"
)
# Many an amount lies among a spreadsheet's days, so only these names can tell. "To date" is a sum.
_DATE_WORDS = r"(?<!\bto )\bdate(time)?\b|^day$"
_LENGTH_WORDS = "elapsed|duration|latency|runtime|uptime"
_FEWEST_UNNAMED = 20  # Distinct values. Fewer may all be valid dates, or evenly spaced, by chance.


class TimeForm(NamedTuple):
    """A number outside `low` and `high`, such as a later 0 for never, is no time."""

    low: int
    high: int
    per_second: int = 0  # Of a count since 1970.
    pairs: int = 0  # Of digits after the year: for the month, day, hour, minute and second.
    counts_days: bool = False  # As a spreadsheet does.

    def field(self, position: int) -> int:
        """What to divide by to bring a pair of digits to the end. The month's position is 1."""
        return int(100 ** (self.pairs - position))

    @property
    def seconds_by_field(self) -> list[tuple[int, int]]:
        """For the day, hour and so on: its divisor, and the seconds in one."""
        lengths = (DAY, 3600, 60, 1)[: self.pairs - 1]
        return [(self.field(position), length) for position, length in enumerate(lengths, 2)]

    def seconds(self, numbers: Array) -> Array:
        """Whole seconds since 1970. A field that is too large carries over, as the hour 24 does."""
        is_time = (numbers >= self.low) & (numbers < self.high)
        whole = np.floor(np.where(is_time, numbers, self.low)).astype(np.int64)
        if self.counts_days:
            return np.where(is_time, (whole - SPREADSHEET_1970) * DAY, np.nan)
        if self.per_second:
            return np.where(is_time, whole // self.per_second, np.nan)
        months = (whole // self.field(0) - 1970) * 12 + whole // self.field(1) % 100 - 1
        seconds = months.astype("M8[M]").astype("M8[s]").astype(np.int64) - DAY * (self.pairs > 1)
        for divisor, length in self.seconds_by_field:
            seconds += whole // divisor % 100 * length
        return np.where(is_time, seconds, np.nan)

    def fits_digits(self, whole: Array) -> bool:
        fields = [whole // self.field(position) % 100 for position in range(1, self.pairs + 1)]
        ends = ((1, 12), (1, 31), (0, 24), (0, 59), (0, 60))
        return all(
            low <= field.min() and field.max() <= high
            for field, (low, high) in zip(fields, ends, strict=False)
        )


def _digits(pairs: int) -> TimeForm:
    return TimeForm(1800 * 100**pairs, 2200 * 100**pairs, pairs=pairs)


def _count(per_second: int) -> TimeForm:
    """From 1979 to 2099."""
    return TimeForm(3 * 10**8 * per_second, 41 * 10**8 * per_second, per_second)


# Digits come first, since 2022010100 is also a number of seconds, though in 2034.
TIME_FORMS = {
    "YYYYMM": _digits(1),
    "YYYYMMDD": _digits(2),
    "YYYYMMDDhh": _digits(3),
    "YYYYMMDDhhmm": _digits(4),
    "YYYYMMDDhhmmss": _digits(5),
    "seconds since 1970": _count(1),
    "milliseconds since 1970": _count(10**3),
    "microseconds since 1970": _count(10**6),
    "nanoseconds since 1970": _count(10**9),
    "a spreadsheet's days": TimeForm(20_000, 60_000, counts_days=True),  # From 1954 to 2064.
}


def forms_between(low: float, high: float) -> list[str]:
    return [name for name, form in TIME_FORMS.items() if form.low <= low < high < form.high]


def find_time_form(column: str, numbers: Array, forms: list[str]) -> str | None:
    """The first of the forms that the column's name, or else its values alone, bear out."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column).lower()
    is_named = bool(re.search(_TIME_WORDS, words)) and not re.search(_LENGTH_WORDS, words)
    values = np.unique(numbers[~np.isnan(numbers)])
    if not is_named and len(values) < _FEWEST_UNNAMED:
        return None
    for name in forms:
        form = TIME_FORMS[name]
        if form.counts_days:
            if re.search(_DATE_WORDS, words):
                return name
        elif form.pairs:
            if not (values % 1).any() and form.fits_digits(values.astype(np.int64)):
                return name
        elif is_named or _follow_a_clock(np.diff(values) / form.per_second, form):
            return name
    return None


def _follow_a_clock(steps: Array, form: TimeForm) -> bool:
    """Whether most steps are whole minutes, or one short interval. An amount has neither."""
    usual = float(np.median(steps))
    if np.mean(steps % 60 == 0) > 0.9:
        return bool((steps % 10_000).any())  # Or else it is an amount, rounded.
    # Serial numbers go up by 1 too.
    is_short = usual * form.per_second > 1 and usual <= DAY
    return bool(is_short and np.mean(np.abs(steps - usual) <= usual / 20) > 0.75)
