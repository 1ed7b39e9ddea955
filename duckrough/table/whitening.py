"""A test of whether two series move together, which autocorrelation hardly affects.

Each scale of the Haar transform is brought to one variance. The products of what is then put
together again are summed by window, and the windows are taken to be independent.
"""

import math
from collections.abc import Iterator

import numpy as np

from duckrough.runtime.arrays import Array

_COARSEST_CELLS = 32


def whitened_association(
    first: Array, second: Array, cells: Array, windows: int, is_time: bool
) -> float:
    """Of two [channel, object], as a normal deviate from 0 up. `cells` places each object.

    It is the best of several resolutions, since noise drowns a slow link at the finest.
    """
    sizes = np.bincount(cells)
    means = np.array([[np.bincount(cells, row) / sizes for row in own] for own in (first, second)])
    found = []
    for one, other in _whitened(means):
        if one.shape[1] >= min(_COARSEST_CELLS, len(sizes)):
            sums = (one * other).sum(axis=0).reshape(min(one.shape[1], windows), -1).sum(axis=1)
            # For sums that are as likely below 0 as above, this has a tail under the normal's.
            found.append(sums.sum() / (np.linalg.norm(sums) or 1))
    if is_time and found:
        # Series that change seldom, but at the very same rows, fill few windows. So their squared
        # correlation raises the deviate. Not so for groups, where all changes at each boundary.
        shared = np.vdot(one, other) ** 2 / (np.vdot(one, one) * np.vdot(other, other) or 1)
        found[-1] /= math.sqrt(max(1 - shared, 1 / len(sizes)))
    # Neighbouring resolutions agree, so every second one counts as a try.
    return math.sqrt(max(max([0, *found]) ** 2 - 2 * math.log(max(len(found) / 2, 1)), 0))


def _whitened(means: Array) -> Iterator[Array]:
    """[series, channel, cell] in two cells, in four, and so on."""
    details = []
    while means.shape[2] > 1:
        detail = means[..., ::2] - means[..., 1::2]
        spreads = np.sqrt(np.square(detail).mean(axis=(1, 2), keepdims=True))
        details.append(detail / np.where(spreads > 1e-12, spreads, np.inf))
        means = (means[..., ::2] + means[..., 1::2]) / 2
    white = np.zeros_like(means)
    for detail in reversed(details):
        halves = np.stack([white + detail, white - detail], axis=3) / math.sqrt(2)
        white = halves.reshape(*white.shape[:2], -1)
        yield white
