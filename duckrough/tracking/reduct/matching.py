"""Pairs a table's rows with the stored ones, as multisets.

Row ids change at a checkpoint and a table need not have a key, so only content can match them.
"""

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.store.checksums import hash_runs

UNMATCHED = -1


def match_rows(current: Array, stored: Array, candidates: Array) -> Array:
    """For each current row an equal one of the candidates, each used once, or UNMATCHED.

    Both tables are uint64 [row, cell]. `candidates` are positions in `stored`, best in the order
    that the current rows would have after mere appends.
    """
    matches, common = np.full(len(current), UNMATCHED), min(len(current), len(candidates))
    matches[:common] = candidates[:common]
    _unmatch_unequal(current, stored, matches)
    left = np.flatnonzero(matches == UNMATCHED)
    unused = np.concatenate([candidates[left[left < common]], candidates[common:]])
    if len(left) and len(unused):
        own, others = _hashes(current, left), _hashes(stored, unused)
        matches[left] = np.append(unused, UNMATCHED)[match_values(own, others)]
        _unmatch_unequal(current, stored, matches)  # Hashes may collide.
    return matches


def match_values(own: Array, others: Array) -> Array:
    """For each value the position of an equal one of the others, each used once, or UNMATCHED."""
    order, other_order = np.argsort(own), np.argsort(others)
    own, others = own[order], others[other_order]
    equal_before = np.arange(len(own)) - np.searchsorted(own, own)
    places = np.searchsorted(others, own) + equal_before
    is_found = places < np.searchsorted(others, own, "right")
    matches = np.full(len(own), UNMATCHED)
    matches[order[is_found]] = other_order[places[is_found]]
    return matches


def _hashes(cells: Array, rows: Array) -> Array:
    return hash_runs(cells.take(rows, 0).ravel(), cells.shape[1] * np.arange(1, len(rows) + 1))


@kernel
def _unmatch_unequal(current: Array, stored: Array, matches: Array) -> None:
    for row in range(len(matches)):
        if matches[row] != UNMATCHED:
            differences = np.uint64(0)
            for column in range(current.shape[1]):
                differences |= current[row, column] ^ stored[matches[row], column]
            if differences:
                matches[row] = UNMATCHED
