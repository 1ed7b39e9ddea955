"""The rows of a report that are no objects: its totals, whatever their label, and its notes."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.files.header_row import is_value, is_word
from duckrough.runtime.arrays import Array
from duckrough.table.columns import Column

MOST_FOOTER_ROWS = 10  # A report's totals, means and notes take a few rows each.
# The log odds against chance that make a row a total. Subtotals need less, as all must agree.
_SURE, _LIKELY = math.log(1e4), math.log(1e2)
_AMOUNT = re.compile(r"\D{0,5}\d([\d.,'\s]|[eE][-+]?\d)*+\D{0,8}")
_LABEL = re.compile(
    r"(?i)\W*(grand |overall )?(totaa?l[es]?|sum(me|a|ma)?|gesamt\w*|итого|合計|合计)\W*$"
)


def summary_rows(last: pa.Table, size: int, whole: Callable[[], Iterable[pa.Table]]) -> list[int]:
    """Their positions among `size` rows. All are read again only if the `last` look like totals."""
    filled = np.sum([cells.is_valid() for cells in last.columns], axis=0)
    notes = _count_notes(last, filled)
    numbers, stop = _numbers(last[: len(last) - notes]), size - notes
    if len(last) < size and _may_have_totals(numbers):
        numbers = _numbers(pa.concat_tables(whole())[:stop])
    ends = range(max(len(last) - notes - MOST_FOOTER_ROWS, 0), len(last) - notes)
    labelled = [size - len(last) + row for row in ends if _has_label(last, row)]
    totals = _Sums(numbers).totals(labelled) if len(numbers) == stop > 2 and numbers.size else []
    if not totals and not filled[len(last) - notes :].any():
        return []
    empty = np.flatnonzero(filled == 0) + size - len(last)
    return sorted({*totals, *range(stop, size), *empty.tolist()})


def _has_label(rows: pa.Table, row: int) -> bool:
    return any(_LABEL.match(cells[row].as_py() or "") for cells in rows.columns[:2])


def _count_notes(rows: pa.Table, filled: Array) -> int:
    """Of the last rows that are empty, or have nothing but words in a first column of values."""
    if filled[-1] > 1 or rows.num_columns < 2:
        return 0
    first = [(cell or "").strip() for cell in rows.column(0).to_pylist()]
    has_values = 2 * sum(map(is_value, first)) > sum(map(bool, first))
    is_note = filled == [has_values and is_word(cell) for cell in first]
    return int(is_note[::-1].argmin())


def _numbers(rows: pa.Table) -> Array:
    """[row, column of numbers], with NaN for a gap."""
    found = []
    for name, cells in zip(rows.column_names, rows.columns, strict=True):
        first = cells.drop_null()[:MOST_FOOTER_ROWS].to_pylist()
        if any(map(_AMOUNT.fullmatch, first)):
            with suppress(RoughError):
                try:
                    found.append(cells.cast(pa.float64()).to_numpy())
                except pa.ArrowInvalid:
                    column = Column(name, "VARCHAR", cells)
                    found += [] if column.is_temporal else [column.numbers()]
    numbers = np.array(found, float).reshape(len(found), len(rows)).T
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)  # Squares must not overflow.


def _may_have_totals(numbers: Array) -> bool:
    """Whether the end has a number that may sum more rows than these, or a subtotal."""
    if len(numbers) <= MOST_FOOTER_ROWS or not numbers.size:
        return bool(numbers.size)
    above, end = np.nan_to_num(numbers[:-MOST_FOOTER_ROWS]), np.abs(numbers[-MOST_FOOTER_ROWS:])
    least = np.maximum(np.abs(above.sum(axis=0)), np.abs(above).max(axis=0))
    sums, rows = _Sums(numbers), range(len(numbers) - 3, len(numbers))
    odds = (sums.odds(numbers[row], np.arange(row), row).max() for row in rows)
    return bool((end > least).any() or max(odds) > _SURE)


class _Sums:
    """Running sums of [row, column], so that any stretch of rows is quick to add up."""

    def __init__(self, numbers: Array) -> None:
        self._numbers, cells = numbers, np.nan_to_num(numbers)
        self._sums, self._counts, self._squares = (
            np.cumsum(np.insert(terms, 0, 0, axis=0), axis=0)
            for terms in (cells, (cells != 0).astype(float), cells**2)
        )
        # The grid that a column's values lie on, within the digits that any float has.
        scale = 10 ** (6 - np.ceil(np.log10(np.abs(cells).max(axis=0) + 1e-100)))
        self._steps = np.gcd.reduce(np.rint(cells * scale).astype(np.int64)).clip(1) / scale

    def odds(self, cells: Array, start: Array | int, stop: Array | int) -> Array:
        """The log odds against chance, that the cells are the sums from start to stop."""
        sums, counts, squares = (
            own[stop] - own[start] for own in (self._sums, self._counts, self._squares)
        )
        errors, steps = np.abs(cells - sums), self._steps
        odds = np.abs(sums) / (errors + steps)  # A large sum is rarely hit by chance.
        # The terms may be rounded and their sum be that of the exact ones, or the other way round.
        is_rounded = (errors <= (steps * np.sqrt(counts)).clip(0.5)) & (odds > 1e3)
        is_sum = ((errors < steps / 2) | is_rounded) & (counts > 1)
        # A sum is also larger than its n terms. For a row of data that is a chance of 1 in n,
        # and less the further it stands out.
        lead = sums**2 / np.maximum(squares, steps**2)
        odds = np.maximum(odds, 1) * np.where(lead > 1.5, counts * lead, 1)
        # A column that is no sum halves the odds, unless its cell is empty.
        found: Array = np.log(np.where(is_sum, odds, np.where(np.isnan(cells), 1, 0.5))).sum(-1)
        return found

    def totals(self, labelled: list[int]) -> list[int]:
        """A total and the rows round it that it does not count, such as a mean, are a footer.

        A row that is `labelled` as a total need only add up.
        """
        numbers, size = self._numbers, len(self._numbers)
        subtotals = self._subtotals()
        end = subtotals[-1] + 1 if subtotals else 0
        rest = numbers[end:][~np.isnan(numbers[end:]).all(axis=1)]
        if end and (not len(rest) or (len(rest) == 1 and self.odds(2 * rest[0], 0, end) > _LIKELY)):
            return [*subtotals, *range(end, size)]
        stops = np.arange(size - 1, max(size - MOST_FOOTER_ROWS, 2) - 1, -1)
        # Each further row of numbers in the footer makes it ten times less likely.
        prior = (1 - np.cumsum(~np.isnan(numbers[stops]).all(axis=1))) * math.log(10)
        for row in stops[::-1]:
            odds = np.where(stops <= row, self.odds(numbers[row], 0, stops) + prior, -np.inf)
            stop, odds = int(stops[odds.argmax()]), odds + _SURE * (row in labelled)
            # In a series that doubles, each row is about the sum of those before it.
            if odds.max() > _SURE and self.odds(numbers[stop - 1], 0, stop - 1) < _LIKELY:
                return list(range(stop, size))
        return []

    def _subtotals(self) -> list[int]:
        """Rows that each sum those since the one before. That of a single row only repeats it."""
        numbers, found, start, reach, sums = self._numbers, [], 0, 64, 0  # `reach` grows as needed.
        while start < len(numbers) - 1:
            rows = np.arange(start + 1, min(start + reach, len(numbers)))
            matches = rows[self.odds(numbers[rows], start, rows) > _LIKELY]
            is_equal = (numbers[start + 1] == numbers[start])[~np.isnan(numbers[start + 1])]
            is_repeat = is_equal.all() and is_equal.any() and start + 2 not in matches
            if is_repeat or len(matches):
                found.append(start + 1 if is_repeat else int(matches[0]))
                start, sums = found[-1] + 1, sums + (not is_repeat)
            elif start + reach < len(numbers):
                reach *= 4
            else:
                break
        return found if 2 * sums > len(found) > 1 else []
