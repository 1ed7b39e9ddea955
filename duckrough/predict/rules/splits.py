"""The best comparison to add to a rule, from one histogram of the rows that it still covers.

Each row has a gain: positive if the rule should cover it, and negative if it should not.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rule import Comparison, Operator
from duckrough.predict.bins import Bins, add_row
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel

_OPERATORS: tuple[Operator, ...] = ("<=", ">", "in", "not in", "missing", "present")
_AT_MOST, _OVER, _IN, _NOT_IN, _MISSING, _PRESENT = range(len(_OPERATORS))
_NONE = -1
_ROUNDING = 1e-9


class _SplitSearch(NamedTuple):
    bins: Array  # [row, attribute]: positions in `sums`
    starts: Array
    categorical: Array
    tests_missing: bool
    word_price: float  # Of each word in a list but the first. If infinite, only `=` is tried.
    sums: Array  # [bin, wanted or unwanted]
    listed: Array  # [bin]: the words of the list that was tried last
    best_listed: Array


class Splits:
    def __init__(
        self, values: Array, edges: Sequence[Array | None], tests_missing: bool, word_price: float
    ) -> None:
        binned = Bins.of(values, edges)
        self._bins, starts = binned, binned.starts
        self._search = _SplitSearch(
            binned.places,
            starts,
            binned.categorical,
            tests_missing,
            word_price,
            np.empty((starts[-1], 2)),
            np.empty(starts[-1], bool),
            np.empty(starts[-1], bool),
        )

    def set_word_price(self, price: float) -> None:
        self._search = self._search._replace(word_price=price)

    def best(self, rows: Array, gains: Array, by_purity: bool) -> Comparison | None:
        """Of those that keep a wanted row and lose an unwanted one, the best comparison.

        It has the highest sum of gains, or `by_purity` the highest information gain (Quinlan's
        FOIL), which looks ahead to the comparisons that may follow.
        """
        search = self._search
        attribute, kind, place = _best_split(search, rows, gains, by_purity)
        if attribute == _NONE:
            return None
        keys, start = self._bins.keys[self._bins.span(attribute)], search.starts[attribute]
        if kind in (_AT_MOST, _OVER):
            return Comparison(attribute, _OPERATORS[kind], float(keys[place - start]))
        if kind in (_MISSING, _PRESENT):
            return Comparison(attribute, _OPERATORS[kind])
        is_list = place == _NONE
        words = keys[search.best_listed[start : start + len(keys)] if is_list else [place - start]]
        return Comparison(attribute, _OPERATORS[kind], codes=tuple(map(int, words)))


@inlined
def _merit(wanted: float, unwanted: float, totals: tuple[float, float], by_purity: bool) -> float:
    if wanted < _ROUNDING or unwanted > totals[1] - _ROUNDING:
        return -np.inf
    if not by_purity:
        return wanted - unwanted
    return wanted * math.log(wanted * (totals[0] + totals[1]) / ((wanted + unwanted) * totals[0]))


@inlined
def _list_words(
    search: _SplitSearch, start: int, end: int, for_wanted: float, for_unwanted: float
) -> tuple[float, float, int]:
    """List the words that are worth their price, with each kind of row counted as given."""
    wanted, unwanted, words = 0.0, 0.0, 0
    # The more words there are, the more the best of them gain by chance.
    price = search.word_price * max(math.log10(end - start + 1), 1.0) ** 2
    for place in range(start, end):
        gain = for_wanted * search.sums[place, 0] + for_unwanted * search.sums[place, 1]
        search.listed[place] = gain > price
        if search.listed[place]:
            wanted += search.sums[place, 0]
            unwanted += search.sums[place, 1]
            words += 1
    return wanted, unwanted, words


@inlined
def _fill_histogram(search: _SplitSearch, rows: Array, gains: Array) -> tuple[float, float]:
    search.sums[:] = 0.0
    wanted = unwanted = 0.0
    for row in rows:
        side, weight = np.uint64(gains[row] < 0), abs(gains[row])
        wanted += max(gains[row], 0.0)
        unwanted += max(-gains[row], 0.0)
        add_row(search.bins, row, side, weight, search.sums)
    return wanted, unwanted


@kernel
def _best_split(
    search: _SplitSearch, rows: Array, gains: Array, by_purity: bool
) -> tuple[int, int, int]:
    """The attribute, the kind of comparison, and its bin (none for a list of words)."""
    sums, totals = search.sums, _fill_histogram(search, rows, gains)
    best, found = -np.inf, (_NONE, _NONE, _NONE)
    for attribute in range(len(search.categorical)):
        start, end = search.starts[attribute], search.starts[attribute + 1] - 1
        all_wanted, all_unwanted = totals[0] - sums[end, 0], totals[1] - sums[end, 1]
        is_categorical = search.categorical[attribute]
        has_lists = is_categorical and search.word_price < np.inf
        wanted = unwanted = 0.0
        for place in range(start, end if is_categorical else end - 1):
            if sums[place, 0] + sums[place, 1] == 0:
                continue
            wanted = sums[place, 0] + (0.0 if is_categorical else wanted)
            unwanted = sums[place, 1] + (0.0 if is_categorical else unwanted)
            merit = _merit(wanted, unwanted, totals, by_purity)
            if merit > best + _ROUNDING:
                best, found = merit, (attribute, _IN if is_categorical else _AT_MOST, place)
            # Of two words, `= b` says more than `<> a`.
            if not is_categorical or (has_lists and end - start > 2):
                merit = _merit(all_wanted - wanted, all_unwanted - unwanted, totals, by_purity)
                if merit > best + _ROUNDING:
                    best, found = merit, (attribute, _NOT_IN if is_categorical else _OVER, place)
        for kind in range(_MISSING, _PRESENT + 1):
            if kind == _PRESENT:
                merit = _merit(all_wanted, all_unwanted, totals, by_purity)
            else:
                merit = _merit(sums[end, 0], sums[end, 1], totals, by_purity)
            if merit > best + _ROUNDING and (search.tests_missing or kind == _PRESENT):
                best, found = merit, (attribute, kind, end)
        for kind in range(_IN, _NOT_IN + 1 if has_lists else _IN):
            sign, odds = 1.0 if kind == _IN else -1.0, totals[0] / totals[1] if by_purity else 1.0
            wanted, unwanted, words = _list_words(search, start, end, sign, -sign * odds)
            if kind == _NOT_IN:
                wanted, unwanted = all_wanted - wanted, all_unwanted - unwanted
            merit = _merit(wanted, unwanted, totals, by_purity) - (words - 1) * search.word_price
            if words > 1 and merit > best + _ROUNDING:
                best, found = merit, (attribute, kind, _NONE)
                for place in range(start, end):
                    search.best_listed[place] = search.listed[place]
    return found
