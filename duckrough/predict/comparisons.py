"""The search for the best comparison by a given merit, from one histogram of the rows.

Each comparison holds on a run of an attribute's bins. For that the categories are put in the
order in which they lean, so a list of the highest or of the lowest is a run, as a cut is.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from duckrough.conditions.rule import Comparison
from duckrough.predict.bins import Bins
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel

Merit: TypeAlias = Callable[[Array], Array]  # From the sums over some rows, as [..., channel].
_DIGITS = 9  # Of attributes whose merits agree so far, the first is taken.


class ComparisonSearch:
    """`word_prices[attribute]` is what each category of a list costs, but the first.

    Without them, only single categories are tried.
    """

    def __init__(self, bins: Bins, tests_missing: bool, word_prices: Array | None = None) -> None:
        self.bins, self._tests_missing, self.word_prices = bins, tests_missing, word_prices
        self._owners = np.repeat(np.arange(len(bins.categorical)), np.diff(bins.starts))
        self._is_word = bins.categorical[self._owners] & ~np.isnan(bins.keys)
        self._spans = np.stack([bins.starts[:-1], bins.starts[1:] - 1, bins.starts[1:]], axis=1)

    def ranked(
        self, histogram: Array, merit: Merit, leaning: Merit
    ) -> Iterator[tuple[float, Comparison]]:
        """Each attribute's best comparison with its merit, the best first.

        The histogram's first channel is the rows' weight. A merit of -inf rules a comparison out.
        """
        order = np.flatnonzero(histogram[:, 0] > 0)
        spans, categorical = order.searchsorted(self._spans), self.bins.categorical
        has_lists = self.word_prices is not None
        if has_lists and len(words := order[is_word := self._is_word[order]]):
            order[is_word] = words[np.lexsort((leaning(histogram[words]), self._owners[words]))]
        runs = np.empty((3, 3 * len(order) + len(spans)), np.int64)
        firsts = np.empty(len(spans) + 1, np.int64)
        count = _list_runs(spans, categorical, has_lists, self._tests_missing, runs, firsts)
        starts, ends, further_words = runs[:, :count]
        sums = np.empty((histogram.shape[1], count))
        _sum_runs(histogram, order, starts, ends, np.zeros(len(order) + 1), sums)
        merits = net = merit(sums.T)
        if self.word_prices is not None and categorical.any():
            net = merits - further_words * self.word_prices.repeat(firsts[1:] - firsts[:-1])
        bests = np.maximum.reduceat(net, firsts[:-1]).round(_DIGITS)
        for attribute in (-bests).argsort(kind="stable").tolist():
            if bests[attribute] == -np.inf:
                return
            at = firsts[attribute] + net[firsts[attribute] : firsts[attribute + 1]].argmax()
            low, high, _ = spans[attribute]
            keys = self.bins.keys[order[low:high]]
            yield float(merits[at]), self._named(attribute, keys, starts[at] - low, ends[at] - low)

    def _named(self, attribute: int, keys: Array, start: int, end: int) -> Comparison:
        """That which holds on `keys[start:end]`. Beyond them lie the missing values."""
        if start == len(keys):
            return Comparison(attribute, "missing")
        if end - start == len(keys):
            return Comparison(attribute, "present")
        if not self.bins.categorical[attribute]:
            cut = float(keys[(start or end) - 1])
            return Comparison(attribute, ">" if start else "<=", cut)
        words = keys.astype(int).tolist()
        inside, outside = words[start:end], words[:start] + words[end:]
        if len(inside) <= len(outside):
            return Comparison(attribute, "in", codes=tuple(sorted(inside)))
        return Comparison(attribute, "not in", codes=tuple(sorted(outside)))


@kernel
def _sum_runs(
    histogram: Array, order: Array, starts: Array, ends: Array, below: Array, sums: Array
) -> None:
    """[channel, run]. NumPy sums slowly down a table with so few columns."""
    for channel, own in enumerate(sums):
        total = 0.0
        for place, at in enumerate(order):
            total += histogram[np.uint64(at), channel]
            below[place + 1] = total
        for run in range(len(own)):
            own[run] = below[np.uint64(ends[run])] - below[np.uint64(starts[run])]


@inlined
def _add_run(runs: Array, count: int, start: int, end: int, further_words: int) -> int:
    runs[0, count], runs[1, count], runs[2, count] = start, end, further_words
    return count + 1


@kernel
def _list_runs(
    spans: Array,
    categorical: Array,
    has_lists: bool,
    tests_missing: bool,
    runs: Array,
    firsts: Array,
) -> int:
    """Fills `runs`, of which each attribute's begin at its item of `firsts`, and counts them."""
    count = 0
    for attribute in range(len(spans)):
        firsts[attribute] = count
        start, end, end_of_missing = spans[attribute]
        if categorical[attribute]:
            for at in range(start, end):
                count = _add_run(runs, count, at, at + 1, 0)
        if has_lists or not categorical[attribute]:
            for cut in range(start + 1, end):
                # The shorter side of a cut through categories is the one that is listed.
                words = (min(cut - start, end - cut) - 1) * categorical[attribute]
                count = _add_run(runs, _add_run(runs, count, start, cut, words), cut, end, words)
        if tests_missing and end < end_of_missing:
            count = _add_run(runs, count, end, end_of_missing, 0)
        count = _add_run(runs, count, start, end, 0)
    firsts[-1] = count
    return count
