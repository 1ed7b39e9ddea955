"""Lists which columns follow from others, without what is an accident or goes without saying."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.clock import Clock
from duckrough.runtime.workers import Workers
from duckrough.search.all_reducts.demands import crisp
from duckrough.search.all_reducts.prices import UNLIMITED
from duckrough.search.all_reducts.search import MOST_CELLS, Search
from duckrough.search.all_reducts.shortlist import Shortlist
from duckrough.search.keys import chance
from duckrough.search.keys.partitions import Partitions
from duckrough.search.keys.referee import KeyReferee

_NEARLY_A_KEY = 0.1  # With at most this share of duplicates, too few rows could break a dependency.
_CROWDED = 0.1  # Equal pairs expected for each combination of values, where few are left unused.


class FunctionalDependency(NamedTuple):
    column: int
    determined_by: tuple[int, ...]
    exceptions: int


class DependencySearch:
    def __init__(self, table: Partitions, allowed: int, workers: Workers, clock: Clock) -> None:
        self._table, self._allowed, self._workers, self._clock = table, allowed, workers, clock
        self._few = max(allowed, _NEARLY_A_KEY * table.size)
        self._duplicates = cache(lambda columns: table.of(columns).duplicates)
        self._found: list[FunctionalDependency] = []

    def run(
        self, decisions: Sequence[int], max_size: int
    ) -> tuple[list[FunctionalDependency], bool]:
        """The dependencies, and whether they are all. Small sets go first, as time may run out."""
        table, is_complete = self._table, False
        columns = np.arange(table.width)
        is_usable = (table.size - table.distinct > self._few) & (table.distinct > 1)
        referees = {
            decision: KeyReferee(table, self._allowed, is_usable & (columns != decision), decision)
            for decision in decisions
        }
        with suppress(TimeoutError):
            for size in range(1, min(max_size, is_usable.sum()) + 1):
                for decision, referee in referees.items():
                    self._search(decision, referee, size)
            is_complete = True
        for item in sorted(self._found, key=lambda item: len(item.determined_by))[::-1]:
            self._found.remove(item)
            self._add(item)
        return sorted(self._found), is_complete

    def _search(self, decision: int, referee: KeyReferee, size: int) -> None:
        prices = np.ones(self._table.width, np.int64)
        shortlist = Shortlist(prices, MOST_CELLS // len(prices))
        search = Search(shortlist, prices, self._clock, size, referee.demands, [UNLIMITED])
        found = []

        def check(members: Array) -> tuple[Array, Array]:
            columns = tuple(np.flatnonzero(members).tolist())
            if self._is_dead_end(columns):
                return crisp(members[None][:0])
            needs, weights = referee.check(members)
            if not len(needs) and len(columns) == size:
                item = FunctionalDependency(decision, columns, referee.passed[columns])
                if self._is_real(item, referee):
                    found.append(item)
                    if size > 1:
                        referee.allowed = min(referee.allowed, item.exceptions)
            return needs, weights

        try:
            search.run(check, self._workers)
        finally:
            # A few columns nearly determine much. Only the sets that do best are worth a row.
            referee.allowed = min([referee.allowed, *(item.exceptions for item in found)])
            for item in sorted(found, key=lambda item: (item.exceptions, item)):
                if size == 1 or item.exceptions == referee.allowed:
                    self._add(item)

    def _is_dead_end(self, columns: tuple[int, ...]) -> bool:
        """Sets that are nearly keys lead to nothing. Count only for those that chance makes so."""
        expected = chance.expected_pairs(self._table, columns, self._table.size)[0]
        return expected <= 2 * self._few and self._duplicates(columns) <= self._few

    def _is_real(self, item: FunctionalDependency, referee: KeyReferee) -> bool:
        table, columns = self._table, item.determined_by
        duplicates = self._duplicates(columns)
        if duplicates <= self._few:
            return False
        bar = chance.bar(table.width, len(columns)) + np.log(table.width)
        # Any column removes exceptions as it removes duplicates. Each must do far more than that.
        for left_out in columns:
            rest = tuple(column for column in columns if column != left_out)
            faults = referee.faults(table.of(rest))
            expected = faults * duplicates / self._duplicates(rest)
            if faults <= self._allowed or chance.surprise(expected, item.exceptions) < bar:
                return False
        # Where rows come in blocks of equal values, as the flights of one hour share its weather,
        # a set may be a key of the blocks by accident. So judge its combinations as a key's rows.
        combinations = table.size - duplicates
        expected, clump = chance.expected_pairs(table, columns, combinations)
        if len(columns) == 1 or expected >= _CROWDED * combinations:
            return True
        seen = duplicates - table.of([*columns, item.column]).duplicates
        expected *= 1 - table.pair_chance[item.column]
        return bool(chance.surprise(expected / clump, seen / clump) >= bar)

    def _add(self, new: FunctionalDependency) -> None:
        """Unless it follows from those so far. None follows from one with more exceptions."""
        known = set(new.determined_by)
        usable = [item for item in self._found if item.exceptions <= new.exceptions]
        while new.column not in known:
            reached = {item.column for item in usable if known.issuperset(item.determined_by)}
            if reached <= known:
                self._found.append(new)
                return
            known |= reached
