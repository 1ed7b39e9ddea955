"""Each kernel scores one set of attributes. `values` is [attribute, object]."""

import numpy as np
from numba import njit, prange

from duckrough.runtime.arrays import Array

BLOCK = 512  # Objects whose distances fit the first cache.

compiled = njit(cache=True, fastmath=True, error_model="numpy")
parallel = njit(cache=True, fastmath=True, error_model="numpy", parallel=True)


@njit(cache=True, fastmath=True, inline="always")
def block_distances(values: Array, row: int, lo: int, hi: int, chebyshev: bool, out: Array) -> None:
    """From one object to a run of others: squared Euclidean, or Chebyshev. LLVM vectorises it."""
    out[: hi - lo] = 0
    for attribute in range(len(values)):
        own, others = values[attribute, row], values[attribute, lo:hi]
        if chebyshev:
            for index in range(hi - lo):
                out[index] = max(out[index], abs(others[index] - own))
        else:
            for index in range(hi - lo):
                out[index] += (others[index] - own) ** 2


@parallel
def layered_conflicts(
    values: Array, labels: Array, ends: Array, limit: float, chebyshev: bool
) -> int:
    """Objects are in order of layer, and `ends` is where the next layer after an object's ends."""
    size, bound, found = len(labels), limit if chebyshev else limit * limit, 0
    for stripe in prange(64):
        distances = np.empty(BLOCK)
        for first in range(stripe * 16, size, 64 * 16):
            last = min(first + 16, size)
            for start in range(first, ends[last - 1], BLOCK):
                for row in range(first, last):
                    lo, hi = max(start, row + 1), min(start + BLOCK, ends[row])
                    if lo < hi:
                        block_distances(values, row, lo, hi, chebyshev, distances)
                        label, others, count = labels[row], labels[lo:hi], 0
                        for index in range(hi - lo):
                            count += (distances[index] <= bound) & (others[index] != label)
                        found += count
    return found


@njit(cache=True, fastmath=True, nogil=True)
def find_boundary(
    rows: Array, labels: Array, spans: Array, limit: float, is_easi: bool
) -> tuple[Array, int]:
    """Each object seeks one conflict in its spans of `rows`. Also gives the distances computed."""
    in_boundary, computed = np.zeros(len(rows), np.bool_), 0
    for row in range(len(rows)):
        for span in range(spans.shape[1]):
            if in_boundary[row]:
                break
            for other in range(spans[row, span, 0], spans[row, span, 1]):
                if is_easi and labels[other] == labels[row]:
                    continue
                computed += 1
                distance = 0.0
                for attribute in range(rows.shape[1]):
                    distance += (rows[row, attribute] - rows[other, attribute]) ** 2
                if distance <= limit * limit and labels[other] != labels[row]:
                    in_boundary[row] = True
                    in_boundary[other] |= is_easi
                    break
    return in_boundary, computed


@parallel
def decision_errors(values: Array, labels: Array, starts: Array, limit: float) -> int:
    """Objects are in order of class, and class c begins at `starts[c]`."""
    errors = 0
    for stripe in prange(64):
        distances, votes = np.empty(BLOCK), np.empty(len(starts) - 1, np.int64)
        for row in range(stripe, len(labels), 64):
            for label in range(len(votes)):
                count = 0
                for lo in range(starts[label], starts[label + 1], BLOCK):
                    hi = min(lo + BLOCK, starts[label + 1])
                    block_distances(values, row, lo, hi, False, distances)
                    for index in range(hi - lo):
                        count += distances[index] <= limit * limit
                votes[label] = count
            own, votes[labels[row]] = votes[labels[row]], 0
            errors += own <= votes.max()
    return errors


@parallel
def nearest_enemies(values: Array, labels: Array, starts: Array) -> Array:
    """Objects are in order of class, as above."""
    nearest = np.ones(len(labels))
    for stripe in prange(64):
        distances, least = np.empty(BLOCK), np.empty(BLOCK)
        for row in range(stripe, len(labels), 64):
            least[:] = 1
            for start, stop in ((0, starts[labels[row]]), (starts[labels[row] + 1], len(labels))):
                for lo in range(start, stop, BLOCK):
                    hi = min(lo + BLOCK, stop)
                    block_distances(values, row, lo, hi, True, distances)
                    for index in range(hi - lo):
                        least[index] = min(least[index], distances[index])
            nearest[row] = least.min()
    return nearest


@compiled
def relation_matrix(values: Array, limit: float) -> tuple[Array, int]:
    """SANRM: one attribute's neighbourhood relation by sorting, as rows of bits."""
    order, size = np.argsort(values), len(values)
    matrix = np.empty((size, (size + 63) // 64), np.uint64)
    window, lo, hi = np.zeros(matrix.shape[1], np.uint64), 0, 0
    for row in order:
        while hi < size and values[order[hi]] - values[row] <= limit:
            window[order[hi] // 64] ^= np.uint64(1) << np.uint64(order[hi] % 64)
            hi += 1
        while values[row] - values[order[lo]] > limit:
            window[order[lo] // 64] ^= np.uint64(1) << np.uint64(order[lo] % 64)
            lo += 1
        matrix[row] = window
    return matrix, 2 * size + hi + lo
