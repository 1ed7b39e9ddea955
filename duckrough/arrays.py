"""The array type of annotations, and sums that do not depend on the order of their terms."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_LIMB = 2.0**30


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


def exact_sum(terms: Array) -> Array:
    return from_fixed_point(fixed_point_sums(terms))
