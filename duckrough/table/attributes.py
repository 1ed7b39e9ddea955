"""How one attribute's cells become the values of a decision table."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.options import MISSING_MARKERS, Options
from duckrough.runtime.arrays import Array, mid_ranks
from duckrough.table.cell_text import WHITE_SPACE
from duckrough.table.columns import Categories, Column, finite_range
from duckrough.table.date_text import seconds_in_format
from duckrough.table.vocabulary import Vocabulary

_LARGEST = 1e300  # A value far outside the fitted range must stay finite.
COPY_TOLERANCE = 1e-6  # As a share of the range.


class Ranks(NamedTuple):
    values: Array  # Distinct and sorted.
    ranks: Array  # From 0 to 1.

    @classmethod
    def of(cls, numbers: Array) -> "Ranks":
        present = numbers[~np.isnan(numbers)]
        values, ties = np.unique(present if len(present) else np.zeros(1), return_counts=True)
        return cls(values, (mid_ranks(ties) - 0.5) / max(len(present) - 1, 1))


@dataclass(frozen=True)
class NumericAttribute:
    name: str
    offset: int = 0  # Subtracted exactly from each cell, before anything else.
    decimal_mark: str | None = None  # For numbers in text, once a value has shown it.
    low: float = 0.0
    high: float = 0.0
    ranks: Ranks | None = None
    date_format: str | None = None  # For dates in text.
    unit: str = ""  # For numbers in text.
    markers: tuple[str, ...] = MISSING_MARKERS
    radius: float | None = None  # If `radii` has given one: the gap that is scaled to `delta`.

    @classmethod
    def of(cls, column: Column, radius: float | None = None) -> "NumericAttribute":
        return cls(
            column.name,
            column.offset,
            date_format=column.date_text.format if column.holds_date_text else None,
            unit=column.unit,
            markers=column.markers,
            radius=radius,
        )

    def read(self, column: Column) -> Array:
        """Unscaled numbers, with NaN for a missing value."""
        column = column.marked(self.markers)
        if self.date_format is not None and column.kind == "text":
            seconds = seconds_in_format(self.name, column.categories.words, self.date_format)
            return column.categories.spread(seconds, np.nan)
        if column.kind == "text" and not column.is_temporal:
            column.number_text.later_unit(self.unit)
        return column.numbers(self.offset, self.decimal_mark)

    def extended(self, column: Column) -> "NumericAttribute":
        """With the unit and the decimal mark, if this column is the first to show them."""
        column = column.marked(self.markers)
        if self.date_format or column.kind != "text" or column.is_temporal:
            return self
        text = column.number_text
        unit, mark = text.later_unit(self.unit), self.decimal_mark or text.decimal_mark
        is_same = (unit, mark) == (self.unit, self.decimal_mark)
        return self if is_same else replace(self, unit=unit, decimal_mark=mark)

    def fitted(
        self, numbers: Array, options: Options, wider: tuple[float, ...] = ()
    ) -> "NumericAttribute":
        """With the range of these numbers and of `wider`, the ends of a whole source."""
        ends = [end for end in (*finite_range(numbers), *wider) if not math.isnan(end)]
        ranks = Ranks.of(numbers) if options.scale == "rank" and self.radius is None else None
        return replace(self, low=min(ends, default=0.0), high=max(ends, default=0.0), ranks=ranks)

    def origin(self, options: Options) -> float:
        """The scaled minimum, from which the layers are measured."""
        if self.ranks is not None:
            return float(self.ranks.ranks[0])
        return self.low if options.scale == "none" and self.radius is None else 0.0

    def scale(self, numbers: Array, options: Options) -> None:
        """In place. An unseen number gets a rank between its neighbours', or that of the end."""
        if self.ranks is not None:
            present = ~np.isnan(numbers)
            numbers[present] = np.interp(numbers[present], *self.ranks)
        elif self.radius is not None:
            self._stretch(numbers, self.radius / options.radius)
        elif options.scale == "minmax":
            self._stretch(numbers, self.high - self.low)
        if options.bins is not None:  # A value on an edge stays above it, however it was rounded.
            np.clip(np.floor(numbers * options.bins + 1e-9), 0, options.bins - 1, out=numbers)

    def _stretch(self, numbers: Array, span: float) -> None:
        low = self.low
        if span == np.inf and self.radius is None:  # The range of halves cannot overflow.
            numbers /= 2
            low, span = self.low / 2, self.high / 2 - self.low / 2
        with np.errstate(over="ignore"):
            numbers -= low
            numbers /= span or 1.0
        numbers.clip(-_LARGEST, _LARGEST, out=numbers)


class Copy(NamedTuple):
    """The line on which a column that is left out lies, against the attribute that it copies."""

    original: str
    offset: int
    ends: tuple[float, float]  # Its values where the original has its `original_ends`.
    original_ends: tuple[float, float]

    @classmethod
    def of(cls, own: NumericAttribute, original: NumericAttribute, is_mirrored: bool) -> "Copy":
        ends = (own.high, own.low) if is_mirrored else (own.low, own.high)
        return cls(original.name, own.offset, ends, (original.low, original.high))

    def holds(self, numbers: Array, originals: Array) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            own, other = (
                (cells - start) / (end - start or 1)
                for cells, (start, end) in ((numbers, self.ends), (originals, self.original_ends))
            )
            return np.allclose(own, other, 0, COPY_TOLERANCE, equal_nan=True)


@dataclass(frozen=True)
class CategoricalAttribute:
    name: str
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    markers: tuple[str, ...] = MISSING_MARKERS
    padding: str = WHITE_SPACE  # What is trimmed from a word, besides the usual.

    def read(self, column: Column) -> Array:
        """Codes, with NaN for a missing value. Each unseen category gets a code of its own."""
        categories = self._categories(column)
        return categories.spread(self.vocabulary.codes(categories.words), np.nan)

    def extended(self, column: Column) -> "CategoricalAttribute":
        if not set(column.padding) <= set(self.padding):
            padding = "".join(sorted({*self.padding, *column.padding}))
            return replace(self, padding=padding).extended(column)
        vocabulary = self.vocabulary.extended(self._categories(column).words)
        return self if vocabulary is self.vocabulary else replace(self, vocabulary=vocabulary)

    def _categories(self, column: Column) -> Categories:
        return column.categories_for(self.vocabulary.words, self.markers, self.padding)


Attribute: TypeAlias = NumericAttribute | CategoricalAttribute
