"""Pairs a table's rows with the stored ones, as multisets.

Row ids change at a checkpoint and a table need not have a key, so only content can match them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.workers import Workers

UNMATCHED = -1


def match_rows(current: Array, stored: Array, candidates: Array, workers: Workers) -> Array:
    """For each current row an equal one of the candidates, each used once, or UNMATCHED.

    Both tables are uint64 [row, cell]. `candidates` are positions in `stored`, best in the order
    that the current rows would have after mere appends.
    """
    matches, common = np.full(len(current), UNMATCHED), min(len(current), len(candidates))
    _in_spans(
        lambda lo, hi: _confirm(current[lo:hi], stored, candidates[lo:hi], matches[lo:hi]),
        current[:common],
        workers,
    )
    left = np.flatnonzero(matches == UNMATCHED)
    unused = np.concatenate([candidates[left[left < common]], candidates[common:]])
    if len(left) and len(unused):
        found = _match_by_hash(current.take(left, 0), stored.take(unused, 0), workers)
        matches[left] = np.append(unused, UNMATCHED)[found]
    return matches


def _match_by_hash(current: Array, stored: Array, workers: Workers) -> Array:
    own, others = _digested(current, workers), _digested(stored, workers)
    matches = np.full(len(current), UNMATCHED)
    slots = np.full(1 << (2 * len(stored)).bit_length(), UNMATCHED, np.int32)
    chain, unused = np.empty((2, len(stored)), np.int32)
    _match(own, others, slots, chain, unused, matches)
    return matches


class _Rows(NamedTuple):
    bits: Array
    digests: Array


def _in_spans(step: Callable[[int, int], None], rows: Array, workers: Workers) -> None:
    ends = np.linspace(0, len(rows), workers.threads + 1).astype(int).tolist()
    workers.each(lambda part: step(ends[part], ends[part + 1]), workers.threads, 4 * rows.size)


def _digested(bits: Array, workers: Workers) -> _Rows:
    digests = np.empty(len(bits), np.uint64)
    _in_spans(lambda lo, hi: _digest(bits[lo:hi], digests[lo:hi]), bits, workers)
    return _Rows(bits, digests)


@kernel
def _digest(bits: Array, digests: Array) -> None:
    for row in range(len(bits)):
        digest = np.uint64(0)
        for column in range(bits.shape[1]):
            digest = (digest ^ bits[row, column]) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
        digests[row] = digest


@inlined
def _are_equal(bits: Array, row: int, other_bits: Array, other: int) -> bool:
    differences = np.uint64(0)
    for column in range(bits.shape[1]):
        differences |= bits[row, column] ^ other_bits[other, column]
    return not differences


@kernel
def _confirm(current: Array, stored: Array, guesses: Array, matches: Array) -> None:
    for row in range(len(matches)):
        if _are_equal(current, row, stored, guesses[row]):
            matches[row] = guesses[row]


@inlined
def _find_slot(rows: _Rows, row: int, stored: _Rows, slots: Array) -> int:
    """The slot of the stored row that equals this one, or else a free slot."""
    slot = int(np.int64(rows.digests[row] >> np.uint64(1))) & (len(slots) - 1)
    while slots[slot] != UNMATCHED:
        other = slots[slot]
        is_alike = rows.digests[row] == stored.digests[other]
        if is_alike and _are_equal(rows.bits, row, stored.bits, other):
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _match(
    current: _Rows, stored: _Rows, slots: Array, chain: Array, unused: Array, matches: Array
) -> None:
    """A slot holds one of a set of equal stored rows. `unused` heads its chain of free ones."""
    for row in range(len(chain)):
        slot = _find_slot(stored, row, stored, slots)
        if slots[slot] == UNMATCHED:
            slots[slot], unused[row] = row, UNMATCHED
        chain[row], unused[slots[slot]] = unused[slots[slot]], row
    for row in range(len(matches)):
        first = slots[_find_slot(current, row, stored, slots)]
        if first != UNMATCHED and unused[first] != UNMATCHED:
            matches[row], unused[first] = unused[first], chain[unused[first]]
