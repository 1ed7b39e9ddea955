"""Checks whether a set of columns is a key, or determines a column, and says why not."""

from collections.abc import Iterable

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.all_reducts.demands import crisp
from duckrough.search.keys.partitions import Partition, Partitions

_FIRST_ROWS = 4096
_PAIRS_SEEN = 128
_PAIRS_NAMED = 8


class KeyReferee:
    """A set passes if at most `allowed` rows would have to go. It takes only usable columns."""

    def __init__(
        self, table: Partitions, allowed: int, is_usable: Array, decision: int | None = None
    ) -> None:
        self._table, self.allowed = table, allowed
        self.is_usable, self._decision = is_usable, decision
        self.passed: dict[tuple[int, ...], int] = {}  # With the rows that would have to go.
        self.demands: list[Array] = []  # [column]: a set that passes has one of these.
        self.checks = 0

    def check(self, members: Array) -> tuple[Array, Array]:
        columns = tuple(np.flatnonzero(members).tolist())
        self.checks += 1
        demands = np.empty((0, len(members)), bool)
        if columns not in self.passed:
            partition, faults = self._first_faults(columns)
            if faults > self.allowed:
                demands = ~self._failing_sets(members, partition) & self.is_usable
                self.demands.extend(demands)
            else:
                self.passed[columns] = faults
        return crisp(demands)

    def passes(self, members: Array) -> bool:
        return self._first_faults(np.flatnonzero(members).tolist())[1] <= self.allowed

    def faults(self, partition: Partition) -> int:
        if self._decision is None:
            return partition.duplicates
        return self._table.split(partition, self._decision)[1]

    def _first_faults(self, columns: Iterable[int]) -> tuple[Partition, int]:
        """Most sets fail on a small part of the rows, so look at more only while they do not."""
        rows = 4 * self.allowed + _FIRST_ROWS
        all_rows = len(self._table.of(self._table.ordered(columns)[:1]).rows)
        while True:
            partition = self._table.of(columns, rows)
            faults = self.faults(partition)
            if faults > self.allowed or rows >= all_rows:
                return partition, faults
            # By powers of two, so that sets with columns in common share their partitions.
            rows = rows << (self.allowed // faults).bit_length() if faults else all_rows

    def _failing_sets(self, members: Array, partition: Partition) -> Array:
        """[set, column]: large supersets that fail too. The larger, the more they rule out."""
        codes = self._table.codes
        first, second = partition.head(_FIRST_ROWS if self.allowed else len(codes[0])).pairs()
        if self._decision is not None:
            differs = codes[self._decision, first] != codes[self._decision, second]
            first, second = first[differs], second[differs]
        step = len(first) // _PAIRS_SEEN + 1
        is_equal = (codes[:, first[::step]] == codes[:, second[::step]]).T & self.is_usable
        if not self.allowed:  # One pair is enough to fail all the columns that it is equal in.
            largest = is_equal[np.argsort(-is_equal.sum(axis=1), kind="stable")]
            return np.array(list({row.tobytes(): row for row in largest}.values())[:_PAIRS_NAMED])
        grown = members.copy()
        others = np.flatnonzero(self.is_usable & ~members)
        for column in others[np.argsort(-is_equal.sum(axis=0)[others], kind="stable")]:
            partition = self._table.split(partition, column)[0]
            if self.faults(partition) <= self.allowed:
                break
            grown[column] = True
        return grown[None]
