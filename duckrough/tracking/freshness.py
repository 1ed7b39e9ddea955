"""An exchange that only reads: is the stored answer that of the table as the reader sees it?"""

from dataclasses import dataclass

from duckrough.errors import RoughError
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.entry import Entry
from duckrough.store.head import Head
from duckrough.tracking.delivery import Delivery, Facts
from duckrough.tracking.exchange import Exchange, problem_of, refuse_large_table
from duckrough.tracking.reduct.comparison import TableDiff, fit_applies, range_drift
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.storing import load_ledger

# Up to here a table whose rows differ is compared, in case no object does.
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
        self._wants_table = (
            is_reduct
            and bool(facts.types)
            and (self._stale_by_facts is None or function == "status")
        )
        self.wants_state = self._wants_table or (is_reduct and function == "objects")

    def wants_table(self, workers: Workers) -> bool:
        return self._wants_table and self.facts.size <= self.options.max_objects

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
            if self._wants_table and stale is not False:
                stale = TableDiff(self.table, self.ledger, workers).is_stale or stale
        except RoughError as error:
            return Freshness(True, problem_of(error))
        return Freshness(bool(stale), self.head.problem if stale else None)

    def drift(self) -> float | None:
        """How far the ranges have moved. None if the rows cannot be read as they were fitted."""
        try:
            if not self._wants_table:
                return None
            state, source = self.ledger.state, self.table.source
            applies = fit_applies(state.fit, state.types, self.facts.types)
            return (
                range_drift(state.fit.extended(source).encode(source), source) if applies else None
            )
        except RoughError:
            return None
