"""What a reduct does not say by itself: that an attribute is noise, or repeats another.

Any column with many values parts objects, so the search takes noise gladly. The test for it is
Pearson's chi-square of the classes on an attribute's bins, alone and within those of each other.
"""

import math
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array, tie_groups
from duckrough.runtime.compiling import kernel
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

NO_SIGN = "it shows no sign of telling the classes apart beyond chance, alone or beside another"
_LEVEL = 0.01  # Of the test alone, and by Bonferroni's bound of all those beside another.
_BINS, _STRATA = 6, 3
# Beyond so many cells in a table, or categories beside another, the rarest categories share one.
_MOST_CELLS, _MOST_BESIDE = 2**22, 32
_NEARLY = 0.99  # The rank correlation, or the share of agreeing categories, of a repeat.
_SAMPLE = 1000  # Objects, which place a quantile or such a correlation well enough.


def reduct_warnings(
    table: DecisionTable, attributes: Sequence[int], workers: Workers
) -> list[str | None]:
    if not attributes:
        return []
    workers.stage = "testing the attributes"
    drawn = np.arange(table.size)
    if table.size > _SAMPLE:
        drawn = np.random.default_rng(0).choice(table.size, _SAMPLE, replace=False)
    classes, sample = len(table.classes), table.take(drawn).project(attributes)
    order = np.argsort(sample.values)  # Missing values come last.
    width, cost = len(attributes), 3 * table.size * len(attributes)
    levels = workers.each(
        lambda at: _bins(table, attributes[at], sample.values[at, order[at]]), width, cost
    )
    whole, most = np.zeros((1, table.size), np.uint8), _MOST_CELLS // classes
    alone = _each_tail([_counts(codes, table.labels, classes, whole, most) for codes in levels])
    doubtful = [at for at in range(width) if alone[at] >= _LEVEL]
    strata = list(map(_strata, levels, sample.categorical)) if doubtful else []

    def is_noise(index: int) -> bool:
        at, step = doubtful[index], max(_MOST_CELLS // (_MOST_BESIDE**2 * classes), 1)
        others = strata[:at] + strata[at + 1 :]
        parts = (others[first : first + step] for first in range(0, len(others), step))
        tests = (_counts(levels[at], table.labels, classes, part, _MOST_BESIDE) for part in parts)
        return not any(min(_tails(part)) < _LEVEL / len(others) for part in tests)

    noise = set(compress(doubtful, workers.each(is_noise, len(doubtful), cost * len(doubtful))))
    repeats = {at: [f"it nearly repeats {name}"] for at, name in _repeated(sample, order).items()}
    return [
        "; ".join([NO_SIGN] * (at in noise) + repeats.get(at, [])) or None for at in range(width)
    ]


def _bins(table: DecisionTable, attribute: int, ordered: Array) -> Array:
    """[object]: its bin, by the quantiles of an `ordered` sample. Missing values have their own."""
    cells = table.values[attribute]
    if table.categorical[attribute]:
        codes: Array = pa.array(cells).dictionary_encode().indices.to_numpy()
        return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
    present = ordered[: np.searchsorted(ordered, np.nan)]
    present = present if len(present) else np.sort(np.append(cells[~np.isnan(cells)], 0))
    cuts = present[np.arange(1, _BINS) * len(present) // _BINS]
    if cuts[-1] == present[-1]:  # A cut at the greatest value would part nothing, so it goes below.
        cuts = np.minimum(cuts, np.nextafter(np.fmax.reduce(cells), -np.inf))
    _cut(cells, cuts, bins := np.empty(len(cells), np.uint8))
    return bins


def _strata(bins: Array, is_categorical: Array) -> Array:
    if is_categorical:
        return bins.clip(max=_MOST_BESIDE).astype(np.uint8)
    strata = bins // (_BINS // _STRATA)
    return strata if np.ptp(strata) else bins


def _counts(
    codes: Array, labels: Array, classes: int, strata: Collection[Array], last: int
) -> Array:
    """[test, stratum, bin, class], with a test within the strata of each of several attributes.

    The bins after the `last` join it.
    """
    depth, rows = max(int(own.max()) for own in strata) + 1, min(int(codes.max()), last) + 1
    counts = np.zeros((len(strata), depth, rows, classes), int)
    for own, found in zip(strata, counts, strict=True):
        _tally(own, codes, labels, found)
    return counts.astype(float)


@kernel
def _tally(strata: Array, codes: Array, labels: Array, counts: Array) -> None:
    last = counts.shape[1] - 1
    for index in range(len(codes)):
        counts[strata[index], np.uint32(min(codes[index], last)), np.uint32(labels[index])] += 1


@kernel
def _cut(cells: Array, cuts: Array, bins: Array) -> None:
    for index in range(len(cells)):
        found = _BINS * (cells[index] != cells[index])
        for at in range(_BINS - 1):
            found += cells[index] > cuts[at]
        bins[index] = found


@kernel
def _centre_ranks(values: Array, order: Array, ranks: Array) -> None:
    """Ties share a rank. A missing value keeps 0, so to be missing together is no likeness."""
    for cells, places, own in zip(values, order, ranks):  # noqa: B905  numba has no `strict`.
        present = start = 0
        for cell in cells:
            present += cell == cell
        for end in range(1, present + 1):
            if end == present or cells[places[end]] != cells[places[start]]:
                for at in range(start, end):
                    own[places[at]] = (start + end - present) / 2
                start = end


def _each_tail(tests: list[Array]) -> dict[int, float]:
    """By position. Those of one shape go together, as NumPy's calls cost more than their work."""
    found: dict[int, float] = {}
    for shape in {own.shape for own in tests}:
        places = [at for at, own in enumerate(tests) if own.shape == shape]
        found |= zip(places, _tails(np.concatenate([tests[at] for at in places])), strict=True)
    return found


def _tails(tables: Array) -> list[float]:
    """For each test of `_counts`, the chance of so strong a relation.

    The statistic is judged by its exact mean and variance over all shuffles (Haldane, Dawson).
    The usual degrees of freedom would pass noise where a class or a category is rare.
    """
    down, across = tables.sum(axis=3), tables.sum(axis=2)
    is_tested = down.sum(axis=2) > 3
    size = np.where(is_tested, down.sum(axis=2), 4)
    inverses = [np.divide(1, own, out=0 * own, where=own > 0) for own in (down, across)]
    statistic = size * (np.einsum("psrc,psr,psc->ps", tables**2, *inverses) - 1)
    filled = [np.count_nonzero(own, axis=2) for own in inverses]
    mean = (filled[0] - 1) * (filled[1] - 1) * size / (size - 1)
    spreads = [(own - 1) * (size - own) / (size - 1) for own in filled]
    skews = [
        (size * own.sum(axis=2) - count**2) / (size - 2)
        for own, count in zip(inverses, filled, strict=True)
    ]
    variance = 2 * size / (size - 3) * (spreads[0] - skews[0]) * (spreads[1] - skews[1])
    variance += size**2 / (size - 1) * skews[0] * skews[1]
    sums = (np.array([statistic, mean, variance]) * is_tested).sum(axis=2)
    return [_tail(*own) for own in sums.T.tolist()]


def _tail(statistic: float, mean: float, variance: float) -> float:
    """Of the chi-square law with these moments, by Wilson and Hilferty's cube root."""
    if min(statistic, mean, variance) < 1e-6:
        return 1.0
    spread = variance / mean**2 / 9
    return math.erfc(((statistic / mean) ** (1 / 3) - 1 + spread) / math.sqrt(2 * spread)) / 2


def _repeated(table: DecisionTable, order: Array) -> dict[int, str]:
    """For each attribute that nearly repeats an earlier one, the first of those."""
    ranks = np.zeros(table.values.shape)
    _centre_ranks(table.values, order, ranks)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-30
    is_alike = (np.abs(ranks @ ranks.T) >= _NEARLY) & ~np.logical_or.outer(*[table.categorical] * 2)
    words = np.flatnonzero(table.categorical).tolist()
    # Categories that agree have the same counts, which spares most pairs the comparison.
    groups = {at: tie_groups(np.nan_to_num(table.values[at], nan=np.inf)) for at in words}
    largest = {at: sizes.max() for at, (_, sizes) in groups.items()}
    for place, at in enumerate(words):
        for other in words[:place]:
            most = (1 - _NEARLY) * (table.size - largest[at])
            if abs(largest[at] - largest[other]) < most and len(groups[at][1]) < table.size / 2:
                is_alike[at, other] = _disagreements(groups[at][0], groups[other][0]) <= most
    earlier = np.tril(is_alike, -1)
    repeating = np.flatnonzero(earlier.any(axis=1)).tolist()
    return {at: table.names[earlier[at].argmax()] for at in repeating}


def _disagreements(first: Array, second: Array) -> int:
    """The objects that are left when each category is matched with its usual partner."""
    width = int(second.max()) + 1
    cells = np.bincount(first * width + second, minlength=(int(first.max()) + 1) * width)
    return len(first) - min(int(cells.reshape(-1, width).max(axis=side).sum()) for side in (0, 1))
