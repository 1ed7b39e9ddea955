"""Which words and numbers stand for a missing value in each column of a source."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from duckrough.errors import RoughError
from duckrough.options import MISSING_MARKERS, Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.sql.names import ascii_lower
from duckrough.table.cell_text import matching
from duckrough.table.columns import MISSING_CODE, Column

# As loggers and surveys write "no reading": nines, as in 99, -7999, 999.9 and 998, or eights;
# a round negative number; an end of an integer's range, also in tenths; or a huge number.
_FILL = re.compile(
    r"-?(9{2,}(\.9+|\.25)?|9\.9{2,}|[1-8]9{3,}|9+[78]|7{3,}|8{3,})|-[1-9]0*"
    r"|255|-12[78]|-?3276\.?[78]|6553\.?5|-?214748364[78]|4294967295|-?[\d.]+e\+([2-9]\d|\d{3})"
)
# A gap is far if it is wider than all other values together, and this many times any gap among
# them. The tail of a skewed column has wide gaps of its own.
_FAR = 10
_NEARBY = 10  # The gaps that a value at a column's end is compared with.
_REGIONS = ("EMEA", "APAC", "APJ", "LATAM", "MEA", "MENA", "ANZ", "EUR", "ASIA", "ROW", "INTL")

ByColumn: TypeAlias = Mapping[str, Sequence[str]]


class Markers:
    """Those that `missing_values` states, or else the usual ones and what the cells show."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        options: Options,
        settled: ByColumn | None = None,
        categorical: Collection[str] = (),
    ) -> None:
        """A column that an earlier reading has `settled` keeps its markers."""
        self._columns, self._stated, self._settled = columns, options.missing_values, settled or {}
        self._categorical = categorical
        self._marked: dict[str, Column] = {}

    def column(self, name: str) -> Column:
        """The column with its markers."""
        if name not in self._marked:
            self._marked[name] = self._columns[name].marked(self._of(self._columns[name]))
        return self._marked[name]

    def _of(self, column: Column) -> tuple[str, ...]:
        if column.name in self._settled:
            return tuple(self._settled[column.name])
        if self._stated is not None:
            return stated_markers(self._stated)
        if _has_code_na(column):
            return tuple(word for word in MISSING_MARKERS if word != "na")
        if column.name in self._categorical or not len(values := _values_if_filled(column)):
            return MISSING_MARKERS
        # A fill value that stands far apart in any column need only stand a little apart in this.
        fills = _far_fills(column, values)
        rest = values[~np.isin(values, fills)]
        found = [_spelled(column, fill) for fill in fills]
        for end, *others in (rest[: _NEARBY + 2], rest[::-1][: _NEARBY + 2]):
            # The end of a scale, such as the age 99 after 97 and 98, is no fill value.
            gaps, word = np.abs(np.diff(np.divide([end, *others], 2))), _spelled(column, end)
            is_apart = len(gaps) > 1 and gaps[0] > gaps[1:].max()
            if is_apart and _FILL.fullmatch(word) and word in self._fills:
                found.append(word)
        return (*MISSING_MARKERS, *sorted(found, key=float))

    @lazy_property
    def _fills(self) -> set[str]:
        """Those that stand far apart in some column."""
        return {
            _spelled(column, fill)
            for column in self._columns.values()
            for fill in _far_fills(column, _values_if_filled(column))
        }


def marker_note(column: Column, options: Options) -> str:
    """What was guessed about the column's missing values, as a part of its role's reason."""
    if options.missing_values is not None or column.markers == MISSING_MARKERS:
        return ""
    fills = column.markers[len(MISSING_MARKERS) :]
    if not fills:
        return "; 'NA' counts as a category"
    return f"; missing where it has the fill value {' or '.join(fills)}"


def stated_markers(words: tuple[str, ...]) -> tuple[str, ...]:
    """In the form in which cells are compared. They are sorted, and so never `MISSING_MARKERS`."""
    return tuple(sorted({"", *(ascii_lower(word.strip()) for word in words)}))


def _spelled(column: Column, number: float) -> str:
    shortest = float(str(np.float32(number))) if column.sql_type == "FLOAT" else float(number)
    return repr(shortest).removesuffix(".0")


def _values_if_filled(column: Column) -> Array:
    """The distinct numbers in order, or none unless one of the ends looks like a fill value."""
    with suppress(RoughError):  # Deciding its role says why a column cannot be read.
        is_measured = column.holds_numbers and not column.looks_like_codes
        if is_measured and any(_FILL.fullmatch(_spelled(column, end)) for end in column.ends):
            values = np.unique(column.numbers())
            return np.asarray(values[~np.isnan(values)])
    return np.zeros(0)


def _far_fills(column: Column, values: Array) -> list[float]:
    """The repeated values that look like fill values, and stand far apart from all the rest."""

    def count_fill_like(ends: Array) -> int:
        return len(list(takewhile(lambda end: _FILL.fullmatch(_spelled(column, end)), ends)))

    above, below = count_fill_like(values[:1:-1]), count_fill_like(values[:-2])
    found: list[float] = []
    # From each end in turn, without what may be fill values at the other.
    for side, count in ((values[: len(values) - above], below), (values[below:][::-1], above)):
        for taken in range(min(count, len(side) - 2), 0, -1):
            rest = side[taken:]
            gaps = np.abs(np.diff(side[taken - 1 :] / 2))  # Halves cannot overflow.
            is_far = gaps[0] > gaps[1:].sum() and gaps[0] >= _FAR * gaps[1:].max()
            # Prices such as 9.99, 14.99 and 99.99 all end in a nine.
            if is_far and not all(_spelled(column, value).endswith("9") for value in rest):
                found += side[:taken].tolist()
                break
    return [value for value in found if np.count_nonzero(column.numbers() == value) > 1]


def _has_code_na(column: Column) -> bool:
    """Whether NA names something, as North America or Namibia, and is no missing value."""
    if not column.has_words or not column.categories.has_markers:
        return False
    codes, written, _ = column.written_categories.on_rows(column.rows)
    if pc.index(written, "NA").as_py() < 0 or column.is_temporal:
        return False
    others = column.categories.words
    if not len(others) or column.number_text.all_numbers:
        return False
    if pc.index(written, "").as_py() >= 0 or (codes == MISSING_CODE).any():
        return True  # Whoever wrote the column had another way to say that a value is missing.
    are_codes = matching(others, "^[A-Z][A-Z&/-]{1,7}$").mean() > 0.9
    # Another code must be a region, or have two letters and be no answer such as NO.
    like_it = rf"^([A-MO-Z][A-Z]|N[A-NP-Z]|{'|'.join(_REGIONS)})$"
    return bool(are_codes and matching(others, like_it).any())
