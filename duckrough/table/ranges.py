"""The ranges of a source's columns, gathered batch by batch."""

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.table.cell_text import plain_numbers
from duckrough.table.columns import Column, finite_range
from duckrough.table.number_text import NumberText
from duckrough.table.source import Source
from duckrough.table.unit_text import Amounts

_FIRST_ROWS = 100  # They tell whether a column of text holds numbers.


class Ranges:
    """`ends` is [column, low or high], and NaN for a column that has shown no number."""

    def __init__(self, first: Source, with_temporal: bool) -> None:
        self.ends = np.full((len(first.columns), 2), np.nan)
        kinds = ("number", "temporal") if with_temporal else ("number",)
        self._typed = [index for index, item in enumerate(first.columns) if item.kind in kinds]
        heads = {
            index: _head(item) for index, item in enumerate(first.columns) if item.kind == "text"
        }
        # By column: whether it has a unit.
        self._text = {index: bool(text.unit()) for index, text in heads.items() if text.all_numbers}

    def widen(self, batch: Source, rows: Array) -> None:
        if not len(rows):
            return
        found = np.full_like(self.ends, np.nan)
        for index in self._typed:
            found[index] = _typed_range(batch.columns[index].on_rows(rows))
        for index, has_unit in self._text.items():
            found[index] = _text_range(batch.columns[index].text.take(rows), has_unit)
        self.ends[:, 0] = np.fmin(self.ends[:, 0], found[:, 0])
        self.ends[:, 1] = np.fmax(self.ends[:, 1], found[:, 1])


def _head(column: Column) -> NumberText:
    return Column(column.name, column.sql_type, column.cells[:_FIRST_ROWS]).number_text


def _typed_range(column: Column) -> tuple[float, float]:
    if pa.types.is_decimal(column.cells.type):  # They are slow to convert, so only the ends are.
        ends = pc.min_max(column.on_own_rows(column.cells))
        column = Column(column.name, column.sql_type, pa.array([ends["min"], ends["max"]]))
    return finite_range(column.numbers())


def _text_range(cells: pa.Array, has_unit: bool) -> tuple[float, float]:
    """Either mark counts as the decimal one, so a column that marks thousands has no use of it."""
    words = pc.utf8_trim_whitespace(cells)
    numbers = plain_numbers(Amounts.of(words).numbers if has_unit else words, [(",", ".")])
    return finite_range(np.where(np.isinf(numbers), np.nan, numbers))
