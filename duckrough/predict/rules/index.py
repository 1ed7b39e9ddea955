"""Finds the few rows of a narrow rule without a look at every row."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from duckrough.conditions.rule import Comparison, Condition
from duckrough.runtime.arrays import Array


def as_bits(flags: Array) -> Array:
    """64 rows to a word."""
    return np.packbits(np.pad(flags, (0, -len(flags) % 64))).view(np.uint64)


class BitmapIndex:
    """Cuts are moved outward to the edges of bins, so that rules share their rows' bitmaps."""

    def __init__(self, values: Array, edges: Sequence[Array | None]) -> None:
        self._values, self._all = values, as_bits(np.ones(values.shape[1], bool))
        self._edges = [[-np.inf, *([] if own is None else own.tolist()), np.inf] for own in edges]
        # So many bitmaps take twice the memory of the values.
        self._bitmap = lru_cache(128 * len(values))(self._make_bitmap)

    def rows(self, condition: Condition, among: Array | None = None) -> Array:
        """The rows that satisfy it, of all or of those in a bitmap."""
        bits = (self._all if among is None else among).copy()
        for comparison in condition:
            bits &= self._bitmap(self._loosened(comparison))
        words = np.flatnonzero(bits)
        places = np.flatnonzero(np.unpackbits(bits[words].view(np.uint8)))
        rows: Array = words[places >> 6] * 64 + (places & 63)
        for comparison in condition:
            if comparison.has_cut and len(rows):
                rows = rows[comparison.holds(self._values[comparison.attribute][rows])]
        return rows

    def _loosened(self, comparison: Comparison) -> Comparison:
        if not comparison.has_cut:
            return comparison
        attribute, cut = comparison.attribute, comparison.cut
        edges = self._edges[attribute]
        if comparison.is_upper_bound:
            return Comparison(attribute, "<=", edges[bisect_left(edges, cut)])
        return Comparison(attribute, ">=", edges[bisect_right(edges, cut) - 1])

    def _make_bitmap(self, comparison: Comparison) -> Array:
        return as_bits(comparison.holds(self._values[comparison.attribute]))
