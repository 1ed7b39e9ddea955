"""How one attribute's cells become the values of a decision table."""

from dataclasses import dataclass, field

import numpy as np

from duckrough.arrays import Array
from duckrough.options import Options
from duckrough.table.columns import Column

_LARGEST = 1e300  # A value far outside the fitted range must stay finite.


@dataclass
class Vocabulary:
    """A code for each word. A word keeps its code for as long as the table has it."""

    codes: dict[str, int] = field(default_factory=dict)
    issued: int = 0

    def adopt(self, words: list[str]) -> Array:
        """The codes of these words, which from now on are the only ones known."""
        known, self.codes = self.codes, {}
        for word in sorted(words):  # So that no code depends on the order of the rows.
            self.codes[word] = known.get(word, self.issued)
            self.issued += word not in known
        return np.fromiter(map(self.codes.get, words), float, len(words))


@dataclass
class Attribute:
    """What was fitted for one attribute. It is categorical if it has a vocabulary."""

    name: str
    vocabulary: Vocabulary | None = None
    low: float = 0.0
    high: float = 0.0
    offset: int = 0  # Subtracted exactly from each cell, before anything else.

    def read(self, column: Column) -> Array:
        """Unscaled numbers or category codes, with NaN for a missing value."""
        if self.vocabulary is None:
            return column.numbers(self.offset)
        categories = column.categories
        return categories.spread(self.vocabulary.adopt(categories.words.to_pylist()), np.nan)

    def scale(self, values: Array, options: Options) -> float:
        """Scale values in place, and give the scaled minimum: the origin of the layers."""
        if self.vocabulary is not None:
            return 0.0
        if options.scale == "none":
            return self.low
        origin = 0.0
        if options.scale == "rank":
            origin = _rank(values)
        else:
            self._stretch(values)
        if options.bins is not None:
            np.clip(np.floor(values * options.bins + 1e-9), 0, options.bins - 1, out=values)
        return origin

    def _stretch(self, values: Array) -> None:
        low, span = self.low, self.high - self.low
        if span == np.inf:
            values /= 2
            low, span = self.low / 2, self.high / 2 - self.low / 2
        with np.errstate(over="ignore"):
            values -= low
            values /= span or 1.0
        np.clip(values, -_LARGEST, _LARGEST, out=values)


def _rank(values: Array) -> float:
    present = ~np.isnan(values)
    _, position, ties = np.unique(values[present], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties + 1) / 2) / max(len(position) - 1, 1)
    values[present] = ranks[position]
    return float(ranks[0]) if len(ranks) else 0.0
