"""An exchange that refreshes, by either method. If that fails, the write still stands."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias, TypeVar

import pyarrow as pa

from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.edits import Edits
from duckrough.store.entry import Entry
from duckrough.store.head import Damaged, Head, Summary
from duckrough.store.history import answer_entry
from duckrough.tracking import cache
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.delivery import Facts, WrittenBatch
from duckrough.tracking.exchange import Exchange, problem_of

# A 'migration' brings the stored form up to date, and takes in nothing that would change an answer.
Purpose: TypeAlias = Literal["trigger", "refresh", "rebuild", "migration"]
Value = TypeVar("Value")


@dataclass
class Outcome:
    """What the statements after a refresh store."""

    head: Head
    edits: Edits | None = None
    history: dict[str, Any] | None = None  # Its entry, to which `run` adds the answer.
    note: str | None = None
    taken: set[str] = field(default_factory=set)

    def take(self, part: str) -> bool:
        """True only once. Under a user's row trigger, DuckDB asks once for every row."""
        is_first = part not in self.taken
        self.taken.add(part)
        return is_first


class Write(Exchange, ABC):
    def __init__(
        self, entry: Entry, head: Head, facts: Facts, purpose: Purpose, token: int
    ) -> None:
        super().__init__(entry, head, facts)
        self.purpose, self.token = purpose, token
        self.plan = ColumnPlan.from_json(entry.state_json)
        self._state: Any = None  # A reduct's ledger or a selection's bytes, once loaded.
        self._failure: Exception | None = None
        if purpose == "trigger":  # The others read what is stored, so that they find any damage.
            self._state = cache.take(entry.table_id, self.summary.manifest.revision)
        self.wants_state = self._state is None
        # A column of such a name hides the row ids by which an INSERT's rows are found.
        self.wants_batch = (
            purpose == "trigger"
            and head.problem is None
            and self.summary.hash_version == facts.hash_version
            and {"rowid", "__rough_rowid"}.isdisjoint(map(str.lower, facts.types))
        )

    @abstractmethod
    def _load(self) -> cache.Sized: ...

    @abstractmethod
    def _needs_table(self, batch: WrittenBatch | None, workers: Workers) -> bool: ...

    @abstractmethod
    def _refresh(self, workers: Workers) -> Outcome:
        """It may be interrupted and called again, so it changes the state only at its very end."""

    def _take_in(self, part: str, chunk: pa.StructArray) -> None:
        super().feed(part, chunk)

    def feed(self, part: str, chunk: pa.StructArray) -> None:
        self._unless_failed(lambda: self._take_in(part, chunk))

    def wants_table(self, workers: Workers) -> bool:
        def needs_table() -> bool:
            self._state = self._state or self._stored_state()
            has_batch = self.wants_batch and self._state is not None
            return self._needs_table(self._batch if has_batch else None, workers)

        return bool(self._unless_failed(needs_table))

    def _unless_failed(self, step: Callable[[], Value]) -> Value | None:
        """An error waits for `run`, since one that a UDF raised would undo the write."""
        try:
            return step() if self._failure is None else None
        except Exception as error:
            self._failure = error
            return None

    @lazy_property
    def _batch(self) -> WrittenBatch:
        return WrittenBatch(
            self._delivery("new"), self._delivery("old"), bool(self.plan.primary_key)
        )

    def run(self, workers: Workers) -> Outcome:
        try:
            if self._failure is not None:
                raise self._failure
            outcome = self._refresh(workers)
        except Exception as error:
            outcome = Outcome(Head(self.summary, problem_of(error, not self.summary.answer.batch)))
        if self._state is not None and self.options.mode == "immediate":
            cache.keep(self.entry.table_id, outcome.head.summary.manifest.revision, self._state)
        if outcome.history is None:
            return outcome
        answer = answer_entry(outcome.head.summary.answer, self.options)
        return replace(outcome, history=outcome.history | answer)

    def _stored_state(self) -> cache.Sized | None:
        try:
            return self._load()
        except Damaged:
            return None

    def _outcome(self, summary: Summary, edits: Edits | None) -> Outcome:
        manifest = self.summary.manifest if edits is None else edits.manifest
        return Outcome(
            Head(replace(summary, manifest=manifest, hash_version=self.facts.hash_version)), edits
        )
