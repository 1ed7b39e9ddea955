"""Pairs a table's objects with the stored ones, as multisets.

Row ids change at a checkpoint and a table need not have a key, so only content can match them.
"""

import numpy as np

from duckrough.arrays import Array
from duckrough.granulation.compiling import inlined, kernel

UNMATCHED = -1


def match_rows(current: Array, stored: Array) -> Array:
    """For each current row, the position of an equal stored row, each used once, or UNMATCHED.

    Both are float64 [row, value], and are compared bit for bit.
    """
    matches = np.full(len(current), UNMATCHED)
    slots = np.full(1 << (2 * len(stored)).bit_length(), UNMATCHED, np.int32)
    chain, unused = np.empty((2, len(stored)), np.int32)
    _match(current.view(np.uint64), stored.view(np.uint64), slots, chain, unused, matches)
    return matches


@inlined
def _find_slot(rows: Array, row: int, stored: Array, slots: Array) -> int:
    """The slot of the stored row that equals this one, or else a free slot."""
    digest = np.uint64(0)
    for column in range(rows.shape[1]):
        digest = (digest ^ rows[row, column]) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(32)
    slot = int(np.int64(digest >> np.uint64(1))) & (len(slots) - 1)
    while slots[slot] != UNMATCHED:
        column = 0
        while column < rows.shape[1] and rows[row, column] == stored[slots[slot], column]:
            column += 1
        if column == rows.shape[1]:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _match(
    current: Array, stored: Array, slots: Array, chain: Array, unused: Array, matches: Array
) -> None:
    """A slot holds one of a set of equal stored rows. `unused` heads its chain of free ones."""
    for row in range(len(stored)):
        slot = _find_slot(stored, row, stored, slots)
        if slots[slot] == UNMATCHED:
            slots[slot], unused[row] = row, UNMATCHED
        chain[row], unused[slots[slot]] = unused[slots[slot]], row
    for row in range(len(current)):
        first = slots[_find_slot(current, row, stored, slots)]
        if first != UNMATCHED and unused[first] != UNMATCHED:
            matches[row], unused[first] = unused[first], chain[unused[first]]
