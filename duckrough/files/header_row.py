"""Which of a file's first rows are titles, names, units and data."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low

from duckrough.files.dialect import Row, usual_width
from duckrough.options import DECISION_NAMES, MISSING_MARKERS
from duckrough.table.cell_text import GAPS, PLAIN_NUMBER

_MOST_TITLE_ROWS = 20  # More rows of three cells or more are data of another width.
_FEWEST_BELOW_UNIT = 10  # Rows of values that show one word above them to be a unit.
_ENOUGH_ROWS = 30  # To see which columns hold values.
_YEARS = range(1700, 2101)  # That may name a column.
_VALUE = re.compile(r"(?i)[^\w#]*\d([\W\d]|e[-+]?\d|t\d|z$|[ap]m$)*+")


def is_value(cell: str) -> bool:
    """A number, an amount, a date or a time."""
    return _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in GAPS and not is_value(cell)


class FirstRows:
    """A file's columns of values show which rows hold labels instead."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.width = width = usual_width(rows)
        self._rows = [_tidied(row, width) for row in rows]
        whole = [row for row in self._rows if len(row.cells) == width]
        lower = [row for row in whole[len(whole) // 2 :] if row.filled][:_ENOUGH_ROWS] or whole
        columns = list(zip(*(row.cells for row in lower), strict=True))
        # The positions of the columns that have any cell, and of those that mostly have values.
        self._used = [index for index, cells in enumerate(columns) if any(cells)]
        self._measured = [
            index
            for index, cells in enumerate(columns)
            if sum(map(is_value, cells)) >= max(sum(map(is_word, cells)), 1)
        ]
        self._filled = median_low(row.filled for row in lower)  # The cells of a usual row.
        first = next(filter(self._is_data, whole), lower[0])
        self._above = [row for row in self._rows if row.number < first.number]
        below = (row.cells for row in whole if row.number >= first.number)
        self._below = list(zip(*below, strict=True))
        self._plain = [  # The columns that have nothing but values.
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
        # Data of another width is no title. The rows then start with it, so that it is refused.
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
        while count and not rest[count - 1].filled:  # A last empty row belongs to the data.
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
        """Where the names are numbers, or all columns are text, no row has words above values."""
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
        # A lone word may be a remark in a row of data, such as 'broken' beside a sensor's name.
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


class _TopCell:
    """A cell of the first row, and the cells below it that are not missing."""

    def __init__(self, cell: str, below: list[str]) -> None:
        self.cell, self.below, self.number = cell, below, number_in(cell)
        self.is_word = self.number is None and cell.lower() not in MISSING_MARKERS
        self.recurs = cell in below

    @property
    def stands_out(self) -> bool:
        """Whether it is unlike the cells below, as a name is."""
        numbers = [number for cell in self.below if (number := number_in(cell)) is not None]
        if 2 * len(numbers) <= len(self.below):
            return not self.recurs and 2 * len(set(self.below)) <= len(self.below) > 0
        if (own := self.number) is None:
            return self.is_word
        has_fractions = 2 * sum(number % 1 > 0 for number in numbers) > len(numbers)
        return not min(numbers) <= own <= max(numbers) or (has_fractions and self.cell.isdigit())


def _is_header(rows: Sequence[Row], by_types: bool) -> bool:
    """`by_types` is whether the first row has a word above values, or all columns are text."""
    first = rows[0].cells
    rest = [row.cells for row in rows[1:] if len(row.cells) == len(first) and row.cells != first]
    index, *others = tops = [
        _TopCell(cell, [row[at] for row in rest if row[at].lower() not in MISSING_MARKERS])
        for at, cell in enumerate(first)
    ]
    is_index = not index.cell and len(index.below) == len(rest)  # As pandas and R save one.
    if is_index and all(top.is_word and not top.recurs for top in others):
        return True
    return _has_numbers_for_names(tops) or (by_types and not _is_like_the_rest(tops))


def _has_numbers_for_names(tops: list[_TopCell]) -> bool:
    """Such as pandas' 0, 1, 2..., or years, or wavelengths."""
    words = [top for top in tops if top.is_word]
    numbers = [top.number for top in tops if top.number is not None]
    if not numbers or any(top.recurs for top in words):
        return False
    if any(top.cell.lower() in DECISION_NAMES for top in words):
        return True
    unlike = sum(top.stands_out for top in tops if top.number is not None)
    are_years = numbers == sorted(set(numbers)) and all(number in _YEARS for number in numbers)
    are_names = are_years or (words and all(top.stands_out for top in words))
    if 2 * unlike > len(numbers) > 1 and are_names:
        return True
    steps = {round(after - before, 9) for before, after in pairwise(numbers)}
    is_series = len(steps) == 1 and min(steps) > 0 and len(numbers) > 2
    is_count = steps <= {1} and numbers[0] in (0, 1) and len(numbers) > 1
    return (is_series or is_count) and any(top.stands_out for top in tops if top.cell)


def _is_like_the_rest(tops: list[_TopCell]) -> bool:
    names = (top for top in tops if top.is_word and not top.recurs and top.stands_out)
    if any(number_in(top.below[0]) is not None for top in names):
        return False
    alike = [not top.is_word or top.recurs for top in tops if top.cell]
    return 2 * sum(alike) > len(alike) and alike[-1]


def number_in(cell: str) -> float | None:
    plain = cell.replace(",", ".")
    return float(plain) if PLAIN_NUMBER.fullmatch(plain) else None
