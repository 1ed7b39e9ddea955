"""A test of whether two series move together, which autocorrelation hardly affects.

Each series is whitened: every scale of its Haar transform gets the same variance, and the
transform is inverted. The products of the two are summed by window, and the windows are taken to
be independent.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from duckrough.runtime.arrays import Array

_COARSEST_CELLS = 32  # Fewer terms would not add up to anything like a normal deviate.


def whitened_association(
    first: Array,
    second: Array,
    controls: Sequence[Array],
    cells: Array,
    windows: int,
    is_time: bool,
) -> float:
    """The partial correlation of two [channel, object], as a normal deviate from 0 up.

    `cells` places each object. It is the best of several resolutions, since noise drowns a slow
    link at the finest.
    """
    sizes = np.bincount(cells)
    means = np.array([np.bincount(cells, row) / sizes for row in (*first, *second, *controls)])
    details = list(_haar_details(means))
    found = []
    for one, other in _whitened(_residuals(details, len(first)) if controls else details):
        if one.shape[1] >= min(_COARSEST_CELLS, len(sizes)):
            sums = (one * other).sum(axis=0).reshape(min(one.shape[1], windows), -1).sum(axis=1)
            # A self-normalised sum: by chance it is large no more often than a normal deviate.
            found.append(sums.sum() / (np.linalg.norm(sums) or 1))
    if is_time and found:
        # Series that change seldom, but at the very same rows, fill few windows. So their squared
        # correlation raises the deviate. Not so for groups, where all changes at each boundary.
        shared = np.vdot(one, other) ** 2 / (np.vdot(one, one) * np.vdot(other, other) or 1)
        found[-1] /= math.sqrt(max(1 - shared, 1 / len(sizes)))
    # Bonferroni's correction for taking the best. Neighbouring resolutions agree, so half count.
    return math.sqrt(max(max([0, *found]) ** 2 - 2 * math.log(max(len(found) / 2, 1)), 0))


def _haar_details(means: Array) -> Iterator[Array]:
    """Of [row, cell]: the differences of neighbouring cells, of neighbouring pairs, and so on."""
    while means.shape[1] > 1:
        yield means[:, ::2] - means[:, 1::2]
        means = (means[:, ::2] + means[:, 1::2]) / 2


def _residuals(details: list[Array], channels: int) -> list[Array]:
    """Both series, less what the controls after them explain by generalised least squares."""
    both = 2 * channels
    weighted = np.hstack([detail / _spread(detail[channels:both]) for detail in details])
    products = weighted[both:] @ weighted.T
    slopes = np.linalg.lstsq(products[:, both:], products[:, :both], rcond=1e-9)[0]
    return [detail[:both] - slopes.T @ detail[both:] for detail in details]


def _whitened(details: list[Array]) -> Iterator[Array]:
    """[series, channel, cell] in two cells, in four, and so on."""
    white = np.zeros(1)
    for detail in reversed(details):
        even = np.array([series / _spread(series) for series in np.split(detail, 2)])
        halves = np.stack([white + even, white - even], axis=3) / math.sqrt(2)
        white = halves.reshape(*even.shape[:2], -1)
        yield white


def _spread(detail: Array) -> float:
    """Infinite for mere rounding errors, so that they do not count."""
    spread = math.sqrt(np.square(detail).mean())
    return spread if spread > 1e-7 else math.inf
