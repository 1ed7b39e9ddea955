"""Which of a file's first rows are titles, names, units and data."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from duckrough.files.dialect import Row, usual_width
from duckrough.options import DECISION_NAMES, MISSING_MARKERS
from duckrough.table.cell_text import GAPS, PLAIN_NUMBER

_MOST_TITLE_ROWS = 20  # More rows of three cells or more are data of another width.
_FEWEST_BELOW_UNIT = 10  # Rows of values that show one word above them to be a unit.
_ENOUGH_ROWS = 30  # To see which columns hold values.
_YEARS = frozenset(range(1700, 2101))
_VALUE = re.compile(r"(?i)[^\w#]*\d([\W\d]|e[-+]?\d|t\d|z$|[ap]m$)*+")


def is_value(cell: str) -> bool:
    """A number, an amount, a date or a time."""
    return _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in GAPS and not is_value(cell)


class Top:
    """The first rows of a file. Its columns of values show which rows hold labels instead."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.width = width = usual_width(rows)
        self._rows = [_tidied(row, width) for row in rows]
        whole = [row for row in self._rows if len(row.cells) == width]
        lower = [row for row in whole[len(whole) // 2 :] if row.filled][:_ENOUGH_ROWS] or whole
        columns = list(zip(*(row.cells for row in lower), strict=True))
        self._used = [index for index, cells in enumerate(columns) if any(cells)]
        self._measured = [
            index
            for index, cells in enumerate(columns)
            if sum(map(is_value, cells)) >= max(sum(map(is_word, cells)), 1)
        ]
        self._filled = median_low(row.filled for row in lower)
        first = next(filter(self._is_data, whole), lower[0])
        self._above = [row for row in self._rows if row.number < first.number]
        below = (row.cells for row in whole if row.number >= first.number)
        self._below = list(zip(*below, strict=True))
        self._plain = [
            at for at in self._measured if not any(map(is_word, self._below[at][:_ENOUGH_ROWS]))
        ]

    def _is_data(self, row: Row) -> bool:
        has_words = any(is_word(row.cells[index]) for index in self._measured)
        return row.filled >= self._filled and not has_words

    def header(self, known: Sequence[str] = ()) -> tuple[Row | None, Row | None]:
        """The row of names, and the first of data. `known` are the names in an earlier file."""
        rows = self._rows
        header = self._labelled_header() or self._guessed_header(known)
        start = header or next(row for row in rows if len(row.cells) == self.width)
        titles = [row for row in rows if row.number < start.number and not row.may_be_comment]
        # Rows of another width are no titles. They are to be refused as what they are.
        lost = [row for row in titles if row.filled > 1 and is_value(row.cells[0])]
        wide = [row for row in titles if row.filled > 2]
        if len(lost) > bool(header) or len(wide) > _MOST_TITLE_ROWS:
            return None, (lost or wide)[0]
        if header is None:
            is_header_wider = titles and titles[-1].filled > self.width > 1
            return None, titles[-1] if is_header_wider else start
        rest = [row for row in rows if row.number > header.number]
        units = [row for row in self._above if row.number > header.number]
        count = next((at for at, row in enumerate(units) if not self._is_units(row)), len(units))
        while count and not rest[count - 1].filled:  # An empty row of the data is a skipped one.
            count -= 1
        return header, next(iter(rest[count:]), None)

    def _labelled_header(self) -> Row | None:
        """Of the rows of labels above the data, the one that names the most columns."""
        best, run = {}, 0
        for before, row in pairwise([Row(0, []), *self._above]):
            cells = [""] * (self.width == len(row.cells) + 1 > 2) + row.cells  # R omits a name.
            is_labels = len(cells) == self.width and (
                self._labels(row.cells) > 0 or self._labels(cells) > 0
            )
            run += not is_labels or row.number > before.number + 1
            if is_labels and 2 * row.filled > self._filled:
                names = {cells[index] for index in self._used if is_word(cells[index])}
                is_remark = row.cells[0].startswith("# ") or row.cells[0].endswith(":")
                merit = len(names) - sum(map(is_value, cells))
                # Among equals it is the first of the last run, since units follow the names.
                best[merit, not is_remark, len(row.cells), run, -row.number] = row
        return best[max(best)] if best else None

    def _guessed_header(self, known: Sequence[str]) -> Row | None:
        """Where names are numbers, or no column has any."""
        whole = [row for row in self._rows if len(row.cells) == self.width]
        # A spreadsheet pads its titles with separators.
        titles = next((at for at, row in enumerate(whole) if 2 * row.filled > self._filled), 0)
        rows, cells = whole[titles:], whole[titles].cells
        if known:  # Unless it shows some sign of a header, this file only continues that one.
            shared = set(map(str.lower, known)) & set(map(str.lower, cells))
            is_named = any(map(is_word, shared)) or len(shared) == self.width
            return rows[0] if is_named or _is_header(rows, by_types=False) else None
        by_types = not self._plain or any(is_word(cells[index]) for index in self._plain)
        return rows[0] if len(rows) < 2 or _is_header(rows, by_types) else None

    def _labels(self, cells: list[str]) -> int:
        """Its words above columns of values, or 0 if a third of what it holds are values."""
        words = {index for index, cell in enumerate(cells) if is_word(cell)}
        return len(words & set(self._plain)) * (len(words) > 2 * sum(map(is_value, cells)))

    def _is_units(self, row: Row) -> bool:
        if not any(is_word(cell) or is_value(cell) for cell in row.cells):
            return not row.filled or all(set(cell) <= {"-"} for cell in row.cells)
        if len(row.cells) != self.width and (row.may_be_comment or not self._measured):
            return row.may_be_comment
        columns = list(zip(row.cells, self._below, strict=False))
        if any(is_word(cell) and cell in below for cell, below in columns):
            return False
        if (labels := self._labels(row.cells)) != 1:
            return labels > 1
        # One word may also be a remark in place of a number, in the row of some member.
        names_member = any(
            cell[:1].isalnum() and index not in self._measured and 2 * len(set(below)) > len(below)
            for index, (cell, below) in enumerate(columns)
        )
        return len(self._below[0]) >= _FEWEST_BELOW_UNIT and not names_member

    def names_of_short_header(self, header: Row) -> list[str] | None:
        """R writes no name above its row names. None if the rows do not begin with such names."""
        first, last = self._below[0], self._below[-1]
        if not any(last):
            return [*header.cells, f"column{len(header.cells)}"]
        are_names = len(set(first)) == len(first) or all(map(str.isdigit, first))
        return ["column0", *header.cells] if are_names else None


def _tidied(row: Row, width: int) -> Row:
    """LabVIEW ends its header with a name under which the rows have no cell."""
    cells = [cell.strip() for cell in row.cells]
    is_padded = not any(cells[width:]) or cells[width:] == ["Comment"]
    return Row(row.number, cells[:width] if is_padded else cells)


class _TopCell(NamedTuple):
    """A cell of the first row, and the cells below it that are not missing."""

    cell: str
    below: list[str]

    @property
    def is_word(self) -> bool:
        return self.cell.lower() not in MISSING_MARKERS and number_in(self.cell) is None

    @property
    def recurs(self) -> bool:
        return self.cell in self.below

    @property
    def stands_out(self) -> bool:
        """Whether it is unlike the cells below, as a name is."""
        numbers = [number for cell in self.below if (number := number_in(cell)) is not None]
        own = number_in(self.cell)
        if 2 * len(numbers) <= len(self.below):
            return not self.recurs and 2 * len(set(self.below)) <= len(self.below) > 0
        if own is None:
            return self.is_word
        has_fractions = 2 * sum(number % 1 > 0 for number in numbers) > len(numbers)
        return not min(numbers) <= own <= max(numbers) or (has_fractions and self.cell.isdigit())


def _is_header(rows: Sequence[Row], by_types: bool) -> bool:
    """`by_types` is whether the first row has a word above values, or all columns are text."""
    first = rows[0].cells
    rest = [row.cells for row in rows[1:] if len(row.cells) == len(first) and row.cells != first]
    tops = _tops(first, rest)
    is_plain = _has_numbers_for_names(tops) or _has_blank_above_index(tops, len(rest))
    return is_plain or (by_types and not _is_like_the_rest(tops))


def _has_blank_above_index(tops: list[_TopCell], rows: int) -> bool:
    index, *others = tops
    is_index = not index.cell and len(index.below) == rows
    return is_index and all(top.is_word and not top.recurs for top in others)


def _tops(first: list[str], rest: list[list[str]]) -> list[_TopCell]:
    rest = [row for row in rest if len(row) == len(first)]
    return [
        _TopCell(cell, [row[index] for row in rest if row[index].lower() not in MISSING_MARKERS])
        for index, cell in enumerate(first)
    ]


def _has_numbers_for_names(tops: list[_TopCell]) -> bool:
    """Such as pandas' 0, 1, 2..., or years, or wavelengths."""
    words = [top for top in tops if top.is_word]
    numbers = [number for top in tops if (number := number_in(top.cell)) is not None]
    if not numbers or any(top.recurs for top in words):
        return False
    if any(top.cell.lower() in DECISION_NAMES for top in words):
        return True
    unlike = sum(top.stands_out for top in tops if number_in(top.cell) is not None)
    are_years = numbers == sorted(set(numbers)) and all(number in _YEARS for number in numbers)
    are_names = are_years or (words and all(top.stands_out for top in words))
    if 2 * unlike > len(numbers) > 1 and are_names:
        return True
    steps = {round(after - before, 9) for before, after in pairwise(numbers)}
    is_series = len(steps) == 1 and min(steps) > 0 and len(numbers) > 2
    is_count = steps <= {1} and numbers[0] in (0, 1) and len(numbers) > 1
    return (is_series or is_count) and any(top.stands_out for top in tops if top.cell)


def _is_like_the_rest(tops: list[_TopCell]) -> bool:
    words = [top for top in tops if top.is_word]
    if any(
        top.stands_out and number_in(top.below[0]) is not None for top in words if not top.recurs
    ):
        return False
    filled = [top for top in tops if top.cell]
    alike = [not top.is_word or top.recurs for top in filled]
    return 2 * sum(alike) > len(alike) and alike[-1]


def number_in(cell: str) -> float | None:
    plain = cell.replace(",", ".")
    return float(plain) if PLAIN_NUMBER.fullmatch(plain) else None
