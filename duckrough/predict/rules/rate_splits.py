"""The comparison that best parts some rows by their residuals, from one histogram of them."""

from collections.abc import Collection, Sequence
from copy import copy

import numpy as np

from duckrough.conditions.rule import Comparison, Operator
from duckrough.predict.binning import CUTS, quantile_cuts
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.workers import Workers

# Before any row is seen, a comparison's effect has a deviation of 0.5, in log odds or deviations.
RIDGE = 4.0
_OTHER, _MISSING = CUTS + 1, CUTS + 2  # The bins of a rare category, and of a missing value.
_OPERATORS: tuple[Operator, ...] = ("<=", ">", "in", "missing")
_AT_MOST, _OVER, _IN, _IS_MISSING = range(len(_OPERATORS))
_WORD_PRICE = 1.0  # In nats.


class RateSplits:
    def __init__(
        self, values: Array, numeric: Collection[int], tests_missing: bool, workers: Workers
    ) -> None:
        self._tests_missing = tests_missing
        self._is_numeric = np.array([attribute in numeric for attribute in range(len(values))])
        self._bins = np.empty(values.shape[::-1], np.uint8)
        self._keys = []  # What each bin stands for: its upper edge, or its category.
        for attribute, cells in enumerate(values):
            workers.check()
            if attribute in numeric:
                keys = quantile_cuts(cells, np.ones(len(cells)))
                bins = np.searchsorted(keys, cells)
            else:
                codes, places, sizes = np.unique(cells, return_inverse=True, return_counts=True)
                order = np.argsort(-sizes, kind="stable")
                keys, bins = codes[order[:_OTHER]], np.argsort(order).clip(max=_OTHER)[places]
            self._bins[:, attribute] = np.where(np.isnan(cells), _MISSING, bins)
            self._keys.append(keys)

    def take(self, rows: Array) -> "RateSplits":
        taken = copy(self)
        taken._bins = self._bins[rows]
        return taken

    def best(
        self, regions: Sequence[Array], prices: Sequence[float], gradients: Array, curvatures: Array
    ) -> tuple[int, Comparison] | None:
        """Which of the sets of rows to part, and how. None if no gain is worth its set's price."""
        best, found = 0.0, None
        for region, (rows, price) in enumerate(zip(regions, prices, strict=True)):
            sums = np.zeros((len(self._keys), _MISSING + 1, 2))
            listed = np.zeros((2, _OTHER), np.int64)
            _add_up(self._bins, rows, gradients, curvatures, sums)
            gain, *split = _best_split(sums, self._is_numeric, self._tests_missing, listed)
            if gain - price > best:
                best, found = gain - price, (region, self._comparison(split, listed[1]))
        return found

    def _comparison(self, split: Sequence[int], words: Array) -> Comparison:
        attribute, kind, place = split
        keys, operator = self._keys[attribute], _OPERATORS[kind]
        if operator == "in":
            codes = tuple(sorted(map(int, keys[words[: place + 1]])))
            return Comparison(attribute, operator, codes=codes)
        return Comparison(attribute, operator, 0.0 if operator == "missing" else float(keys[place]))


@kernel
def _add_up(bins: Array, rows: Array, gradients: Array, curvatures: Array, sums: Array) -> None:
    for row in rows:
        gradient, curvature = gradients[row], curvatures[row]
        for attribute in range(bins.shape[1]):
            place = bins[row, attribute]
            sums[attribute, place, 0] += gradient
            sums[attribute, place, 1] += curvature


@inlined
def _gain(gradient: float, curvature: float, all_gradient: float, all_curvature: float) -> float:
    """In nats. A tie goes to the smaller side, so an odd later value stays with the many."""
    rest = all_curvature - curvature
    if min(curvature, rest) < 1e-9 * all_curvature + 1e-12:
        return 0.0
    parted = gradient**2 / (curvature + RIDGE) + (all_gradient - gradient) ** 2 / (rest + RIDGE)
    return (
        (parted - all_gradient**2 / (all_curvature + RIDGE)) / 2 * (1 + 1e-7 * (rest > curvature))
    )


@kernel
def _best_split(
    sums: Array, is_numeric: Array, tests_missing: bool, listed: Array
) -> tuple[float, int, int, int]:
    """The gain, attribute, kind and last bin. `listed[1]` gets the order of a list's words."""
    all_gradient = all_curvature = 0.0
    for place in range(_MISSING + 1):
        all_gradient += sums[0, place, 0]
        all_curvature += sums[0, place, 1]
    best = (0.0, 0, 0, 0)
    for attribute in range(len(sums)):
        own = sums[attribute]
        gain = _gain(own[_MISSING, 0], own[_MISSING, 1], all_gradient, all_curvature)
        if tests_missing and gain > best[0]:
            best = (gain, attribute, _IS_MISSING, 0)
        if is_numeric[attribute]:
            last = _OTHER
            while last and own[last, 1] == 0:
                last -= 1
            gradient = curvature = 0.0
            for place in range(last):
                if own[place, 1] == 0:
                    continue
                gradient, curvature = gradient + own[place, 0], curvature + own[place, 1]
                gain = _gain(gradient, curvature, all_gradient, all_curvature)
                if gain > best[0]:
                    best = (gain, attribute, _AT_MOST, place)
                over = all_curvature - own[_MISSING, 1] - curvature
                gain = _gain(
                    all_gradient - own[_MISSING, 0] - gradient, over, all_gradient, all_curvature
                )
                if gain > best[0]:
                    best = (gain, attribute, _OVER, place)
            continue
        order, words = listed[0], 0  # By their rates.
        for place in range(_OTHER):
            if own[place, 1] > 0:
                rate, slot = own[place, 0] / (own[place, 1] + RIDGE), words
                while slot and own[order[slot - 1], 0] / (own[order[slot - 1], 1] + RIDGE) > rate:
                    order[slot] = order[slot - 1]
                    slot -= 1
                order[slot], words = place, words + 1
        for is_reversed in range(2):
            gradient = curvature = 0.0
            for count in range(words):
                place = order[words - 1 - count if is_reversed else count]
                gradient, curvature = gradient + own[place, 0], curvature + own[place, 1]
                gain = _gain(gradient, curvature, all_gradient, all_curvature) - _WORD_PRICE * count
                if gain > best[0]:
                    best = (gain, attribute, _IN, count)
                    for slot in range(count + 1):
                        listed[1, slot] = order[words - 1 - slot if is_reversed else slot]
    return best
