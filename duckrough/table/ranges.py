"""The ranges of all rows of a source, gathered batch by batch while a pool of them is drawn."""

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.table.cell_text import marked_numbers, plain_numbers
from duckrough.table.columns import Column, finite_range
from duckrough.table.source import Source
from duckrough.table.unit_text import numbers_and_units

_FIRST_ROWS = 100  # They tell whether a column of text holds numbers.


class Ranges:
    """`ends` is [column, low or high], and NaN for a column that has shown no number."""

    def __init__(self, first: Source, with_temporal: bool) -> None:
        self.ends = np.full((len(first.columns), 2), np.nan)
        kinds = ("number", "temporal") if with_temporal else ("number",)
        self._typed = [index for index, item in enumerate(first.columns) if item.kind in kinds]
        self._has_unit: dict[int, bool] = {}  # Of the columns of text that hold numbers.
        for index, item in enumerate(first.columns):
            head = Column(item.name, item.sql_type, item.cells[:_FIRST_ROWS])
            if item.kind == "text" and head.number_text.all_numbers:
                self._has_unit[index] = bool(head.number_text.unit())

    def widen(self, batch: Source, rows: Array) -> None:
        if not len(rows):
            return
        found = np.full_like(self.ends, np.nan)
        for index in self._typed:
            found[index] = _typed_range(batch.columns[index].on_rows(rows))
        for index, has_unit in self._has_unit.items():
            found[index] = _text_range(batch.columns[index].text.take(rows), has_unit)
        self.ends[:, 0] = np.fmin(self.ends[:, 0], found[:, 0])
        self.ends[:, 1] = np.fmax(self.ends[:, 1], found[:, 1])


def is_true_range(column: Column, low: float, high: float) -> bool:
    """A batch is read before the column's offset, fill values and decimal mark are known."""
    if column.offset or {low, high} & {*marked_numbers(column.markers, column.sql_type)}:
        return False
    return column.kind != "text" or not (column.is_temporal or column.number_text.has_grouping)


def _typed_range(column: Column) -> tuple[float, float]:
    if pa.types.is_decimal(column.cells.type):  # They are slow to convert, so only the ends are.
        ends = pc.min_max(column.on_own_rows(column.cells))
        column = Column(column.name, column.sql_type, pa.array([ends["min"], ends["max"]]))
    return finite_range(column.numbers())


def _text_range(cells: pa.Array, has_unit: bool) -> tuple[float, float]:
    words = pc.utf8_trim_whitespace(cells)
    numbers = plain_numbers(numbers_and_units(words)[0] if has_unit else words, None)
    return finite_range(np.where(np.isinf(numbers), np.nan, numbers))
