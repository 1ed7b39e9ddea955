"""Undoes a move of an attribute's values, as after a change of units.

While the old and the new values are in one window, the attribute predicts badly. Yet it matters
as much as ever, and will show that again once the window has passed.
"""

import numpy as np

from duckrough.runtime.arrays import Array

# Kolmogorov's statistic. The lower one is for a review at which something is known to have begun.
_MOVED, _MAYBE_MOVED = 2.0, 1.0
_QUANTILES = np.linspace(0, 1, 21)[1:-1]


def moved_back(values: Array, reviews: Array, onset: int | None) -> Array | None:
    """The values with one distribution before and after their move, or None if there is none.

    `reviews` has the review that first saw each object.
    """
    present = np.flatnonzero(~np.isnan(values))
    cut = _review_of_move(values[present], reviews[present], onset) if len(present) else None
    if cut is None:
        return None
    is_later = reviews[present] >= cut
    fewer, more = sorted([present[is_later], present[~is_later]], key=len)
    _, places, counts = np.unique(values[fewer], return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places] / len(fewer)
    result = values.copy()
    result[fewer] = np.sort(values[more])[(ranks * len(more)).astype(np.int64)]
    return result


def _review_of_move(values: Array, reviews: Array, onset: int | None) -> int | None:
    numbers, groups = np.unique(reviews, return_inverse=True)
    if len(numbers) < 2:
        return None
    cells = np.searchsorted(np.quantile(values, _QUANTILES, method="lower"), values)
    counts = np.zeros((len(numbers), len(_QUANTILES) + 1))
    np.add.at(counts, (groups, cells), 1)
    # [review, cell]: the objects up to both.
    below = counts.cumsum(axis=0).cumsum(axis=1)
    shares = below[:-1, -1] / len(values)
    gaps = np.abs(below[:-1] - np.outer(shares, below[-1])).max(axis=1)
    statistics = gaps / np.sqrt(len(values) * shares * (1 - shares))
    if statistics.max() > _MOVED:
        return int(numbers[statistics.argmax() + 1])
    return onset if (statistics[numbers[1:] == onset] > _MAYBE_MOVED).any() else None
