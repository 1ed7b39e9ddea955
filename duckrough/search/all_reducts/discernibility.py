"""The minimal discernibility sets of all pairs, where every pair is crisp.

They are Skowron and Rauszer's matrix after absorption, gathered without ever holding the matrix.
A set of attributes that hits them all is a solution, and needs no check against the objects.
"""

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.search.all_reducts.referee import Referee

_MOST_ATTRIBUTES = 64  # A set is one word.
_MOST_SETS = 100_000
_BLOCK = 512
_CHUNK = 32
_WORK_PER_CALL = 30_000_000
_UNUSED = -1  # The set of all attributes absorbs no other.


class Survey:
    """Goes through the pairs a stretch at a time."""

    @staticmethod
    def suits(referee: Referee) -> bool:
        space = referee.space
        is_crisp = space.metric == "chebyshev" or not space.limit or space.table.categorical.all()
        return bool(is_crisp) and space.table.width <= _MOST_ATTRIBUTES

    def __init__(self, referee: Referee) -> None:
        table = referee.space.table
        objects = referee.objects[np.argsort(table.labels[referee.objects], kind="stable")]
        self._values = table.values.take(objects, axis=1)
        if not table.match_missing:  # Infinity is far from every number, and not from itself.
            self._values[np.isnan(self._values)] = np.inf
        self._limits = np.where(table.categorical, 0.0, referee.space.limit)
        self._matters = referee.matters[objects]
        self._kept = np.bitwise_or.reduce(1 << np.flatnonzero(referee.is_kept))
        labels = table.labels[objects]
        self._enemy_starts = np.searchsorted(labels, labels, side="right")
        self._place = 0, int(self._enemy_starts[0])
        self._sets = np.full(_MOST_SETS + _BLOCK + _CHUNK, _UNUSED)
        self._count = self._minimal_count = 0

    @property
    def is_over(self) -> bool:
        return self._place[1] == len(self._matters)

    @property
    def has_overflowed(self) -> bool:
        return self._count >= _MOST_SETS

    def advance(self) -> None:
        most = min(self._minimal_count * 2 + _CHUNK, _MOST_SETS)
        first, second, self._count = _survey(
            self._values,
            self._limits,
            self._matters,
            self._kept,
            self._enemy_starts,
            *self._place,
            self._sets,
            self._count,
            most,
            np.empty(_BLOCK, np.int64),
        )
        self._place = first, second
        if (self._count >= most or self.is_over) and not self.has_overflowed:
            sets = self._sets[: self._count][np.argsort(self.sets().sum(axis=1), kind="stable")]
            self._sets[: self._count] = _UNUSED
            self._count = self._minimal_count = _add_all(self._sets, sets)

    def sets(self) -> Array:
        """[set, attribute]"""
        flags: Array = self._sets[: self._count, None] >> np.arange(len(self._limits)) & 1 == 1
        return flags


@inlined
def _add(sets: Array, count: int, new: int) -> tuple[int, int]:
    """Add a set unless it contains a known one. Gives the new count, and the sets looked at."""
    for start in range(0, count, _CHUNK):
        absorbing = 0
        for index in range(_CHUNK):
            absorbing += sets[np.uint64(start + index)] & ~new == 0
        if absorbing:
            return count, start + _CHUNK
    sets[count] = new
    return count + 1, count


@kernel
def _add_all(sets: Array, smallest_first: Array) -> int:
    count = 0
    for new in smallest_first:
        count, _ = _add(sets, count, new)
    return count


@kernel
def _survey(
    values: Array,
    limits: Array,
    matters: Array,
    kept: int,
    enemy_starts: Array,
    first: int,
    second: int,
    sets: Array,
    count: int,
    most: int,
    block: Array,
) -> tuple[int, int, int]:
    """Go on from a pair of objects. Gives the next pair, and the new count of sets."""
    work, size = 0, len(matters)
    while second < size and count < most and work < _WORK_PER_CALL:
        length = min(size - second, _BLOCK)
        block[:] = 0
        for attribute in range(len(limits)):
            own, others = values[attribute, first], values[attribute, second : second + length]
            limit, bit = limits[attribute], 1 << attribute
            for index in range(length):
                block[index] |= bit if abs(others[index] - own) > limit else 0
        for known in sets[: min(count, _CHUNK)]:  # The smallest absorb most, many at a time.
            for index in range(length):
                block[index] = block[index] if known & ~block[index] else 0
        work += length * len(limits)
        for index in range(length):
            new = block[index]
            if new and not new & kept and (matters[first] or matters[second + index]):
                count, effort = _add(sets, count, new)
                work += effort
        second += length
        if second == size:
            first += 1
            second = enemy_starts[first]
    return first, second, count
