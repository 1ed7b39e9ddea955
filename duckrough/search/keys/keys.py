"""Lists a table's keys: first those that are unique by design, and then the smallest others."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.clock import Clock
from duckrough.runtime.workers import Workers
from duckrough.search.all_reducts.prices import UNLIMITED
from duckrough.search.all_reducts.search import MOST_CELLS, Search
from duckrough.search.all_reducts.shortlist import Shortlist
from duckrough.search.keys import chance
from duckrough.search.keys.partitions import Partitions
from duckrough.search.keys.referee import KeyReferee

_LABEL_PRICE, _AMOUNT_PRICE = 2, 5  # Two labels are a likelier key than one column of fractions.
_UNITS_PER_NAT = 1e6
_SHARE_OF_BEST = 0.25  # Beside a key by design, a far weaker one is a side effect of it.
_SURE_SIZE = 3  # The search for likely keys up to this size may take half of the time.
# A search that may only better the list ends after this share of the time, and this many checks.
_PATIENCE, _FEWEST_CHECKS = 0.05, 500


class Key(NamedTuple):
    columns: tuple[int, ...]
    duplicates: int
    likely: bool


class KeySearch:
    def __init__(
        self, table: Partitions, allowed: int, options: Options, workers: Workers, clock: Clock
    ) -> None:
        self._table, self._options, self._workers, self._clock = table, options, workers, clock
        self._max_size = min(options.max_attributes or table.width, table.width)
        duplicates = table.size - table.distinct
        is_key_alone = duplicates <= allowed
        self._referee = KeyReferee(table, allowed, ~is_key_alone & (table.distinct > 1))
        self._referee.passed = {
            (column,): duplicates[column] for column in np.flatnonzero(is_key_alone).tolist()
        }
        has_fractions = [chance.has_fractions(table.column(index)) for index in range(table.width)]
        self._prices = np.where(has_fractions, _AMOUNT_PRICE, _LABEL_PRICE)
        self._surprises: dict[tuple[int, ...], float] = {}  # Of the keys that pass their bar.

    def run(self) -> tuple[list[Key], bool]:
        """The keys, and whether they are all."""
        likely = {key for key in self._referee.passed if chance.is_identifier(self._table, key[0])}
        with suppress(TimeoutError):
            self._find_surprising()
        is_complete = False
        with suppress(TimeoutError):
            is_complete = self._find_smallest()
        least = self._least_surprise()
        likely |= {key for key, surprise in self._surprises.items() if surprise >= least}
        passed, most = self._referee.passed, self._options.max_keys
        ranked = sorted(likely, key=self._rank) + sorted(passed.keys() - likely, key=self._size)
        minimal = [Key(own, passed[own], own in likely) for own in ranked[: most + 1]]
        keys = list(dict.fromkeys(own for key in minimal for own in (*self._completed(key), key)))
        return keys[:most], is_complete and len(keys) <= most

    def _find_surprising(self) -> None:
        """A column's price is the information in it, so the cheapest keys are most surprising."""
        table, referee = self._table, self._referee
        all_pairs = math.comb(table.size, 2)
        nats = -np.log(np.maximum(table.pair_chance, 1 / all_pairs))
        prices = np.maximum(nats * _UNITS_PER_NAT, 1).astype(np.int64)
        shortlist = Shortlist(prices, MOST_CELLS // table.width)

        def lower_ceiling() -> None:
            least = max(chance.bar(table.width, size), self._least_surprise())
            price = int(math.log(all_pairs / least) * _UNITS_PER_NAT) + size
            shortlist.ceiling = shortlist.ceiling._replace(price=price)

        def check(members: Array) -> tuple[Array, Array]:
            if self._clock() > self._options.max_seconds / 2 or self._is_tired(started):
                raise TimeoutError
            missed = self._check(members)
            lower_ceiling()
            return missed

        started = None
        for size in range(2, min(self._max_size, referee.is_usable.sum()) + 1):
            if size > _SURE_SIZE and started is None:
                started = self._clock(), referee.checks
            if math.prod(sorted(table.distinct.tolist())[-size:]) < table.size - referee.allowed:
                continue  # So few columns have too few combinations.
            lower_ceiling()
            search = Search(shortlist, prices, self._clock, size, referee.demands, [UNLIMITED])
            search.run(check, self._workers)

    def _find_smallest(self) -> bool:
        width, referee = self._table.width, self._referee
        shortlist = Shortlist(self._prices, min(self._options.max_keys, MOST_CELLS // width))
        for columns in referee.passed:
            shortlist.add(np.isin(np.arange(width), columns)[None])
        started, greedy = (self._clock(), referee.checks), self._greedy_keys()

        def check(members: Array) -> tuple[Array, Array]:
            if self._clock() - started[0] > _PATIENCE * self._options.max_seconds:
                while not shortlist.has_overflowed and (key := next(greedy, None)) is not None:
                    shortlist.add(key[None])
            if shortlist.has_overflowed and self._is_tired(started):
                raise TimeoutError
            return self._check(members)

        search = Search(shortlist, self._prices, self._clock, self._max_size, referee.demands)
        search.run(check, self._workers)
        return search.settled == UNLIMITED and not shortlist.has_overflowed

    def _greedy_keys(self) -> Iterator[Array]:
        """Some to show where all keys are large, and the search would be long in coming to one."""
        table, referee = self._table, self._referee
        usable = table.ordered(np.flatnonzero(referee.is_usable).tolist())
        for start in range(len(usable)):
            members = np.zeros(table.width, bool)
            for column in usable[start:] + usable[:start]:
                self._workers.check()
                members[column] = True
                if referee.passes(members):
                    break
            else:
                return
            for column in np.flatnonzero(members)[::-1]:
                self._workers.check()
                members[column] = False
                members[column] = not referee.passes(members)
            if members.sum() <= self._max_size:
                self._check(members)
                yield members

    def _check(self, members: Array) -> tuple[Array, Array]:
        needs, weights = self._referee.check(members)
        if not len(needs):
            key = tuple(np.flatnonzero(members).tolist())
            surprise = chance.key_surprise(self._table, key)
            if surprise >= chance.bar(self._table.width, len(key)):
                self._surprises[key] = surprise
        return needs, weights

    def _is_tired(self, started: tuple[float, int] | None) -> bool:
        return (
            started is not None
            and self._clock() - started[0] > _PATIENCE * self._options.max_seconds
            and self._referee.checks - started[1] > _FEWEST_CHECKS
        )

    def _least_surprise(self) -> float:
        return _SHARE_OF_BEST * max(self._surprises.values(), default=0)

    def _size(self, key: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
        return int(self._prices[list(key)].sum()), key

    def _rank(self, key: tuple[int, ...]) -> tuple[float, tuple[int, ...]]:
        """An identifier comes first, but a mere count of the rows says nothing of what they are."""
        if len(key) > 1:
            return -self._surprises[key] / self._size(key)[0], key
        column = self._table.column(key[0])
        values = chance.numbers(column)
        is_counter = len(values) and values.min() in (0, 1) and not chance.is_named_key(column)
        return 0 if is_counter and self._surprises else -math.inf, key

    def _completed(self, key: Key) -> list[Key]:
        """The key with one more column, if that is made to part its duplicates.

        Then they are different rows, and not one row twice. The column has so few values that by
        chance it would have left some together, which an amount that papers over them has not.
        """
        table = self._table
        if not (key.likely and key.duplicates and len(key.columns) < self._max_size):
            return []
        differs = chance.clashes(table, key.columns, table.of(key.columns))
        others = (table.distinct > 1).sum() - len(key.columns) - 1
        if not len(differs) or differs.sum(axis=1).mean() - 1 <= others / 2:
            return []
        luck = (1 - table.pair_chance) ** len(differs)
        is_apt = differs.all(axis=0) & (luck < math.exp(-chance.bar(1, 1)))
        for column in np.flatnonzero(is_apt & (self._prices == _LABEL_PRICE)).tolist():
            columns = tuple(sorted([*key.columns, column]))
            if not len(chance.clashes(table, columns, partition := table.of(columns))):
                return [Key(columns, partition.duplicates, True)]
        return []
