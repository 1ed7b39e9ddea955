"""Which of a delimited file's first lines is its header."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from duckrough.options import DECISION_NAMES, MISSING_MARKERS

_MOST_TITLE_ROWS = 20
_FEWEST_BELOW_UNITS = 10


class Row(NamedTuple):
    number: int  # Of its line, from 1.
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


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


def is_header(rows: Sequence[Row], by_types: bool = True) -> bool:
    """Whether the first row is a header. `by_types` is the guess of DuckDB's reader.

    It takes a first row of text for a header, and any that fits the columns' types for data.
    """
    first = rows[0].cells
    rest = [row.cells for row in rows[1:] if len(row.cells) == len(first) and row.cells != first]
    tops = _tops(first, rest)
    is_plain = _has_numbers_for_names(tops) or _has_blank_above_index(tops, len(rest))
    return is_plain or (by_types and not _is_like_the_rest(tops))


def _has_blank_above_index(tops: list[_TopCell], rows: int) -> bool:
    index, *others = tops
    is_index = not index.cell and len(index.below) == rows
    return is_index and all(top.is_word and not top.recurs for top in others)


def is_units(rows: Sequence[Row]) -> bool:
    """Whether the first row has no number, and words above most columns of numbers."""
    first, rest = rows[0].cells, [row.cells for row in rows[1:] if row.filled]
    if len(rest) < _FEWEST_BELOW_UNITS or any(number_in(cell) is not None for cell in first):
        return False
    above_numbers = [
        top
        for top in _tops(first, rest)
        if top.below and all(number_in(cell) is not None for cell in top.below)
    ]
    words = sum(top.is_word for top in above_numbers)
    return words > 1 and 2 * words >= len(above_numbers)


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
    if 2 * unlike > len(numbers) > 1 and words and all(top.stands_out for top in words):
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


def title_rows(rows: Sequence[Row]) -> int:
    """How many rows are a title that a spreadsheet has padded with separators."""
    if 2 * rows[0].filled > len(rows[0].cells):
        return 0
    # The header is as wide as the rows, but for the blank above an index column.
    least = max(max(row.filled for row in rows) - 1, 2)
    count = next((index for index, row in enumerate(rows) if row.filled >= least), 0)
    return count if count <= _MOST_TITLE_ROWS and is_header(rows[count:]) else 0


def names_of_short_header(header: Row, rows: Sequence[Row]) -> list[str] | None:
    """R writes no name above its row names. None if the rows do not begin with such names."""
    if not any(row.cells[-1] for row in rows):
        return [*header.cells, f"column{len(header.cells)}"]
    if len({row.cells[0] for row in rows}) == len(rows) or all(
        row.cells[0].isdigit() for row in rows
    ):
        return ["column0", *header.cells]
    return None


def number_in(cell: str) -> float | None:
    is_number = re.fullmatch(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", cell)
    return float(cell.replace(",", ".")) if is_number else None
