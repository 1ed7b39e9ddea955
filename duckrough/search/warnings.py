"""What a reduct does not say by itself: that an attribute is noise, or repeats another.

Any column with many values parts objects, so the search takes noise gladly. The test for it is
Pearson's chi-square of the classes on an attribute's bins, alone and within those of each other.
"""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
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
    classes, own = len(table.classes), table.project(attributes)
    levels = [_levels(*cells, drawn) for cells in zip(own.values, own.categorical, strict=True)]
    alone = _each_tail(
        [_counts(codes.clip(max=_MOST_CELLS // classes), table.labels, [0]) for codes, _ in levels]
    )
    warnings: list[str | None] = []
    for at, repeated in enumerate(_repeated(own.take(drawn))):
        workers.check()
        if not (tells := alone[at] < _LEVEL) and len(levels) > 1:
            codes, others = levels[at][0], [own for _, own in levels[:at] + levels[at + 1 :]]
            step = max(_MOST_CELLS // (table.size + _MOST_BESIDE**2 * classes), 1)
            few, level = codes.clip(max=_MOST_BESIDE), _LEVEL / len(others)
            parts = (others[first : first + step] for first in range(0, len(others), step))
            tells = any(min(_tails(_counts(few, table.labels, part))) < level for part in parts)
        found = [NO_SIGN] * (not tells) + [f"it nearly repeats {name}" for name in repeated]
        warnings.append("; ".join(found) or None)
    return warnings


def _levels(cells: Array, is_categorical: bool, drawn: Array) -> tuple[Array, Array]:
    """[object]: its bin, and its coarser stratum. Missing values have their own."""
    is_missing = np.isnan(cells)
    if is_categorical:
        codes, sizes = tie_groups(np.where(is_missing, -1, cells))
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))[codes]
        return ranks, ranks.clip(max=_MOST_BESIDE)
    present = np.sort(cells[drawn][~is_missing[drawn]] if is_missing.any() else cells[drawn])
    present = present if len(present) else np.sort(np.append(cells[~is_missing], 0))
    cuts = present[np.arange(1, _BINS) * len(present) // _BINS]
    # A cut at the greatest value would part nothing, so it goes just below.
    cuts = np.minimum(cuts, np.nextafter(np.fmax.reduce(cells), -np.inf))
    bins = (cells > cuts[:, None]).sum(axis=0, dtype=np.uint8) + is_missing * np.uint8(_BINS)
    strata = bins // (_BINS // _STRATA)  # Bytes divide far faster than wider numbers.
    return bins.astype(int), (strata if np.ptp(strata) else bins).astype(int)


def _counts(codes: Array, labels: Array, strata: Sequence[Array | int]) -> Array:
    """[test, stratum, bin, class], with a test within the strata of each of several attributes."""
    rows, columns = int(codes.max()) + 1, int(labels.max()) + 1
    depth, cells = max(int(np.max(own)) for own in strata) + 1, codes * columns + labels
    counts = [
        np.bincount(cells + own * (rows * columns), None, depth * rows * columns) for own in strata
    ]
    return np.reshape(counts, (len(strata), depth, rows, columns)).astype(float)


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


def _repeated(table: DecisionTable) -> list[list[str]]:
    """For each attribute, the first earlier one that it nearly repeats, if there is one."""
    is_missing = np.isnan(table.values)
    groups = [tie_groups(own) for own in np.where(is_missing, np.inf, table.values)]
    ranks = np.array([mid_ranks(sizes)[codes] for codes, sizes in groups])
    # A missing value gets the mean rank, so that being missing together is no likeness.
    ranks = np.where(is_missing, 0, ranks - (~is_missing).sum(axis=1, keepdims=True) / 2)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-30
    is_alike = (np.abs(ranks @ ranks.T) >= _NEARLY) & ~np.logical_or.outer(*[table.categorical] * 2)
    words = np.flatnonzero(table.categorical).tolist()
    # Categories that agree have the same counts, which spares most pairs the comparison.
    largest = [sizes.max() for _, sizes in groups]
    for place, at in enumerate(words):
        for other in words[:place]:
            most = (1 - _NEARLY) * (table.size - largest[at])
            if abs(largest[at] - largest[other]) < most and len(groups[at][1]) < table.size / 2:
                is_alike[at, other] = _disagreements(groups[at][0], groups[other][0]) <= most
    return [
        [table.names[other] for other in np.flatnonzero(row[:at])[:1]]
        for at, row in enumerate(is_alike)
    ]


def _disagreements(first: Array, second: Array) -> int:
    """The objects that are left when each category is matched with its usual partner."""
    width = int(second.max()) + 1
    cells = np.bincount(first * width + second, minlength=(int(first.max()) + 1) * width)
    return len(first) - min(int(cells.reshape(-1, width).max(axis=side).sum()) for side in (0, 1))
