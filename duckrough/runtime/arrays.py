"""Arrays: their type in annotations, their allocation, and sums that are the same in any order."""

import math
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

_LIMB = 2.0**30
_SMALL_MATRIX = 48  # Up to this size, LAPACK inverts as fast.


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Arrow's allocator aligns to cache lines, and reuses pages that malloc would fault in anew."""
    return np.ndarray(shape, dtype, pa.allocate_buffer(math.prod(shape) * np.dtype(dtype).itemsize))


def symmetric_inverse(matrices: Array) -> Array:
    """Of positive definite [..., row, column], by halves. That is twice as fast as LAPACK's LU."""
    if (size := matrices.shape[-1]) <= _SMALL_MATRIX:
        return np.linalg.inv(matrices)
    top, low, found = np.s_[: size // 2], np.s_[size // 2 :], np.empty_like(matrices)
    first = symmetric_inverse(matrices[..., top, top])
    slopes = first @ matrices[..., top, low]
    second = symmetric_inverse(matrices[..., low, low] - matrices[..., low, top] @ slopes)
    across = -slopes @ second
    found[..., top, top], found[..., top, low] = first - across @ slopes.mT, across
    found[..., low, top], found[..., low, low] = across.mT, second
    return found


def tie_groups(values: Array) -> tuple[Array, Array]:
    """Each value's place among the distinct ones, and how often each of those occurs."""
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def mid_ranks(counts: Array) -> Array:
    """The mean rank of each run of ties, whose sizes lie along the last axis."""
    ranks: Array = counts.cumsum(axis=-1) - counts / 2
    return ranks


def fixed_point_sums(terms: Array) -> Array:
    """Sum each row of small floats as two integers, to 2**-60 a term.

    Such sums can be added in any order, so rows, threads and machines do not change a score.
    """
    scaled = terms * _LIMB
    high = np.rint(scaled)
    low = np.rint((scaled - high) * _LIMB)
    return np.stack([high.sum(axis=-1, dtype=np.int64), low.sum(axis=-1, dtype=np.int64)])


def from_fixed_point(sums: Array) -> Array:
    total: Array = (sums[0] + sums[1] / _LIMB) / _LIMB
    return total
