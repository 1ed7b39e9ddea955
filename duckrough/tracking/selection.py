"""A refresh of a tracked selection. It stores no counts, and tests whether the answer holds."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.edits import Edits
from duckrough.store.head import Answer, Summary
from duckrough.store.history import history_entry
from duckrough.store.pages import read_value
from duckrough.table.pool import Pool
from duckrough.table.source import Source
from duckrough.tracking.delivery import WrittenBatch, source_of
from duckrough.tracking.write import Outcome, Write

_TESTED_AFTER = 0.02  # The share of the rows that must change before a trigger tests.


@dataclass(frozen=True)
class _Stored:
    """Bytes that only `drift` can read."""

    monitor: bytes

    @property
    def nbytes(self) -> int:
        return len(self.monitor)


class SelectionWrite(Write):
    _state: _Stored | None
    _counted: Summary | None = None  # The summary with the batch in it, if that was seen.
    _is_due = True
    _fingerprint = 0

    def _load(self) -> _Stored:
        return _Stored(read_value(self._chunks.pop("pages", []), self.summary.manifest))

    def _needs_table(self, batch: WrittenBatch | None, workers: Workers) -> bool:
        if batch is not None and self.summary.fingerprint is not None:
            self._counted = _with_batch(self.summary, batch, self.facts.size)
        if self._counted is not None:
            inserted, deleted = self._counted.untested
            tested = self._counted.size - inserted + deleted
            self._is_due = max(inserted, deleted) >= max(_TESTED_AFTER * tested, 1)
        return self._is_due

    def _take_in(self, part: str, chunk: pa.StructArray) -> None:
        if part != "table":
            return super()._take_in(part, chunk)
        digests = chunk.field("digest").to_numpy()
        self._fingerprint = (self._fingerprint + int(digests.sum())) % 2**64
        row = chunk.field("row")
        cells = pa.StructArray.from_arrays(
            [row.field(name) for name in self._types], list(self._types)
        )
        return self._pool.add(cells, chunk.field("position").to_numpy() - 1, digests)

    @lazy_property
    def _types(self) -> dict[str, str]:
        return {name: kind for name, kind in self.facts.types.items() if self.plan.reads(name)}

    @lazy_property
    def _reading(self) -> Options:
        """The options for a source without the columns that were not read."""
        whole = source_of(None, self.facts.types, 0)

        def read(option: str) -> tuple[str, ...]:
            names = whole.names(getattr(self.options, option), option)
            return tuple(name for name in names if name in self._types)

        decision = self.summary.answer.decision or self.options.decision
        return replace(
            self.options,
            decision=decision,
            exclude=read("exclude"),
            categorical=read("categorical"),
        )

    @lazy_property
    def _pool(self) -> Pool:
        return Pool(list(self._types.values()), self._reading)

    @lazy_property
    def _source(self) -> Source:
        return self._pool.source() if self._pool.size else source_of(None, self._types, 0)

    def _refresh(self, workers: Workers) -> Outcome:
        if not self._is_due:
            assert self._counted is not None
            return self._outcome(self._counted, None)
        from duckrough.drift.monitor import Monitor
        from duckrough.drift.review import review, start

        started, earlier = time.perf_counter(), self.summary.answer
        arguments = self._source, self._reading, workers, self.plan.primary_key
        if self._state is None or self.purpose == "rebuild":
            found, action = start(*arguments), "rebuilt" if earlier.batch else "built"
            note = None if found.monitor.decision_kind else found.note
        else:
            found = review(Monitor.from_bytes(self._state.monitor), *arguments)
            action, note = found.action, found.note
        monitor = found.monitor
        scores: list[float | None] = [*monitor.scores]
        batch = earlier.batch + 1
        answer = Answer(monitor.decision, monitor.attributes, scores, None, monitor.objects, batch)
        summary = Summary(answer, size=self._pool.size, fingerprint=self._fingerprint)
        is_news = action != "folded" or any(self.summary.untested) or self._rows_differ(summary)
        stored = _Stored(monitor.to_bytes())
        edits = None if stored == self._state else Edits.of_value(stored.monitor, self.token)
        outcome = self._outcome(summary if is_news else replace(summary, answer=earlier), edits)
        self._state = stored
        if not is_news:
            return outcome
        history = history_entry(earlier, answer, action, 0, started) | self._written()
        return replace(outcome, history=history, note=note)

    def _rows_differ(self, summary: Summary) -> bool:
        return (summary.size, summary.fingerprint) != (self.summary.size, self.summary.fingerprint)

    def _written(self) -> dict[str, int | None]:
        """The rows that came and went since the last test. Only triggers see that."""
        if not self.summary.answer.batch:
            return {}
        now = Summary(size=self._pool.size, fingerprint=self._fingerprint)
        seen = self._counted or (None if self._rows_differ(now) else self.summary)
        inserted, deleted = (None, None) if seen is None else seen.untested
        return {"inserted": inserted, "deleted": deleted}


def _with_batch(summary: Summary, batch: WrittenBatch, size: int) -> Summary | None:
    """None if the table has rows that no trigger saw."""
    removed = summary.size + len(batch.new) - size
    if removed < len(batch.old):
        return None
    # An upsert does not show the rows that it replaced, so the answer is stale until the next test.
    fingerprint = summary.fingerprint
    if fingerprint is not None and removed == len(batch.old) and not batch.may_repeat_rows:
        fingerprint = (fingerprint + batch.new.fingerprint - batch.old.fingerprint) % 2**64
    same = len(np.intersect1d(batch.new.digests, batch.old.digests))
    inserted, deleted = summary.untested
    return replace(
        summary,
        size=size,
        fingerprint=fingerprint,
        untested=(inserted + len(batch.new) - same, deleted + removed - same),
    )
