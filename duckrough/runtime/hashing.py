"""Hashes of numbers, for draws that follow a row's content and for finding equal rows.

A tracked selection stores such hashes, so a change here is one of the storage format.
"""

from collections.abc import Iterable

import numpy as np

from duckrough.runtime.arrays import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mixed(keys: Array) -> Array:
    """SplitMix64, which gives distinct 64-bit integers distinct and unrelated hashes."""
    hashes: Array = keys.astype(np.uint64) + _GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    hashes ^= hashes >> np.uint64(31)
    return hashes


def row_hashes(columns: Iterable[Array], size: int) -> Array:
    """Of the bits of each row's numbers."""
    hashes = np.zeros(size, np.uint64)
    for cells in columns:
        hashes ^= hashes >> np.uint64(29)
        hashes ^= cells.view(f"u{cells.itemsize}")
        hashes *= _GOLDEN
    return mixed(hashes)
