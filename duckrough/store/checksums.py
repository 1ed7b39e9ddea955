"""Checksums that are sums over rows, so that a refresh can update them without the other rows.

They are part of the storage format: a change here makes every stored state look damaged.
"""

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.sql.arrow_forms import end_to_end

MODULUS = 2**64
MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: odd, with well-mixed bits.


def row_hashes(rows: pa.StructArray) -> Array:
    """Of integers, large strings, and large lists of doubles or of large strings."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.flatten():
        hashes = hashes * MIXER + _hashes(column)
    return hash_runs(hashes, np.arange(1, len(hashes) + 1))


def linear_sum(ids: Array, numbers: Array) -> int:
    """Of integers [column, row]. Rows of one id count as much as one row with their sums."""
    weights = np.cumprod(np.full(len(numbers), MIXER))
    factors = (2 * ids.astype(np.uint64) + np.uint64(1)) * MIXER
    by_column = np.array([column.astype(np.uint64) @ factors for column in numbers], np.uint64)
    return int(by_column @ weights)


def _hashes(column: pa.Array) -> Array:
    if pa.types.is_large_list(column.type):
        offsets = column.offsets.to_numpy()
        return hash_runs(_hashes(column.flatten()), offsets[1:] - offsets[0])
    if pa.types.is_large_string(column.type):
        ends, text = end_to_end(column)
        hashes = hash_runs(text, ends)
    elif pa.types.is_floating(column.type):
        hashes = column.to_numpy(zero_copy_only=False).view(np.uint64)
    else:
        hashes = column.fill_null(0).to_numpy().astype(np.uint64)
    if column.null_count:
        return np.where(column.is_null().to_numpy(zero_copy_only=False), MIXER, hashes)
    return hashes


def hash_runs(items: Array, ends: Array) -> Array:
    """A hash for each run of the items, up to each of the `ends`."""
    hashes, items = np.empty(len(ends), np.uint64), items.view()
    items.flags.writeable = False  # Or else numba would compile for both kinds.
    _mix_runs(items, ends, hashes)
    return hashes


@kernel
def _mix_runs(items: Array, ends: Array, hashes: Array) -> None:
    start = 0
    for run in range(len(ends)):
        mixed = np.uint64(ends[run] - start)
        for index in range(np.uint64(start), np.uint64(ends[run])):
            mixed = (mixed ^ np.uint64(items[index])) * MIXER
            mixed ^= mixed >> np.uint64(32)
        hashes[run], start = mixed, ends[run]
