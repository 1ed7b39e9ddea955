"""An exchange that refreshes, by either method. If that fails, the write still stands."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.edits import Edits, no_ids
from duckrough.store.entry import Entry
from duckrough.store.head import Head, Summary
from duckrough.store.history import history_rows
from duckrough.tracking.column_plan import ColumnPlan
from duckrough.tracking.delivery import Facts, WrittenBatch
from duckrough.tracking.exchange import Exchange, problem_of

# A 'migration' brings the stored form up to date, and takes in nothing that would change an answer.
Purpose: TypeAlias = Literal["trigger", "refresh", "rebuild", "migration"]


@dataclass
class Outcome:
    """What the statements after a refresh store."""

    head: Head
    added: dict[str, pa.StructArray] = field(default_factory=dict)  # As in `Edits`.
    removed: dict[str, Array] = field(default_factory=dict)
    history: dict[str, Any] | None = None
    note: str | None = None
    taken: set[tuple[str, str]] = field(default_factory=set)

    def take(self, action: str, table: str) -> Array:
        """The positions of the rows to add to a table, or the keys of those to remove.

        Under a user's row trigger DuckDB asks once for every row, so it gives them only once.
        """
        if (action, table) in self.taken:
            return no_ids()
        self.taken.add((action, table))
        if action == "add":
            return np.arange(len(self.added.get(table, ())))
        return self.removed.get(table, no_ids())


class Write(Exchange):
    def __init__(
        self, entry: Entry, head: Head, facts: Facts, purpose: Purpose, token: int
    ) -> None:
        super().__init__(entry, head, facts)
        self.purpose, self.token = purpose, token
        self.plan = ColumnPlan.from_json(entry.state_json)
        self._trusts_batch = (
            purpose == "trigger"
            and head.problem is None
            and self.summary.hash_version == facts.hash_version
            # A column of such a name hides the row ids by which an INSERT's rows are found.
            and {"rowid", "__rough_rowid"}.isdisjoint(map(str.lower, facts.types))
        )

    def run(self, workers: Workers) -> Outcome:
        try:
            if self._failure is not None:
                raise self._failure
            return self._refresh(workers)
        except Exception as error:
            return Outcome(Head(self.summary, problem_of(error, not self.summary.answer.batch)))

    @abstractmethod
    def _refresh(self, workers: Workers) -> Outcome:
        """It may be interrupted and called again, so it changes nothing until its very end."""

    @lazy_property
    def _batch(self) -> WrittenBatch:
        new, old = self._delivery("new"), self._delivery("old")
        return WrittenBatch(new, old, has_key=bool(self.plan.primary_key))

    def _outcome(
        self, summary: Summary, edits: Edits | None = None, history: dict[str, Any] | None = None
    ) -> Outcome:
        manifest, added, removed = edits or Edits(self.summary.manifest, {}, {})
        if history is not None:
            added["folds"] = history_rows(history, summary.answer, self.options)
        head = Head(replace(summary, manifest=manifest, hash_version=self.facts.hash_version))
        return Outcome(head, added, removed, history)
