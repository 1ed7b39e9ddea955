"""An exchange that only reads: is the stored answer that of the table as the reader sees it?"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from duckrough.errors import RoughError
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.entry import Entry
from duckrough.store.head import Head
from duckrough.tracking.delivery import Delivery, Facts
from duckrough.tracking.exchange import Exchange, problem_of, refuse_large_table
from duckrough.tracking.reduct.comparison import TableDiff
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.storing import load_ledger

# Rows may change while no object does. To find that out is too slow for a read of a larger table.
_MOST_ROWS_TO_COMPARE = 100_000
_GONE = "the table or view is gone; create it again and call rough_refresh, or call rough_untrack"


@dataclass(frozen=True)
class Freshness:
    stale: bool
    problem: str | None = None


class Read(Exchange):
    """`function` is the one that reads. A source that is gone has no columns."""

    def __init__(self, entry: Entry, head: Head, facts: Facts, function: str) -> None:
        super().__init__(entry, head, facts)
        is_reduct = self.options.method == "reduct"
        is_in_doubt = self._stale_by_facts is None or function == "status"
        self._compares = is_reduct and bool(facts.types) and is_in_doubt
        self._loads = self._compares or (is_reduct and function == "objects")

    def _needs(self) -> Iterator[str]:
        if self._loads:
            yield "state"
        if self._compares and self.facts.size <= self.options.max_objects:
            yield "table"

    @lazy_property
    def ledger(self) -> Ledger:
        return load_ledger(*self._stored_rows(), self.summary, self.options)

    @lazy_property
    def table(self) -> Delivery:
        refuse_large_table(self.entry, self.facts.size)
        return self._delivery("table")

    @property
    def _stale_by_facts(self) -> bool | None:
        """None if only a comparison of the rows can tell."""
        summary, facts = self.summary, self.facts
        is_alike = summary.hash_version is not None and summary.hash_version == facts.hash_version
        is_same = summary.fingerprint == facts.fingerprint
        if is_alike and is_same and summary.size == facts.size:
            return False
        is_large = is_alike and facts.size > _MOST_ROWS_TO_COMPARE
        return True if is_large or self.options.method == "select" else None

    def freshness(self, workers: Workers) -> Freshness:
        if not self.facts.types:
            return Freshness(True, _GONE)
        stale = self._stale_by_facts
        try:
            # A comparison also tells why a refresh would fail, if it would.
            if self._compares and stale is not False:
                stale = TableDiff(self.table, self.ledger, workers).is_stale or stale
        except RoughError as error:
            return Freshness(True, problem_of(error))
        return Freshness(bool(stale), self.head.problem if stale else None)

    def drift(self, workers: Workers) -> float | None:
        """How far the ranges have moved. None if the rows cannot be read as they were fitted."""
        with suppress(RoughError):
            if self._compares:
                return TableDiff(self.table, self.ledger, workers).range_drift()
        return None
