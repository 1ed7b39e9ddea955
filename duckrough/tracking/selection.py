"""A refresh of a tracked selection. It stores no counts, and tests whether the answer holds."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.edits import Edits, no_ids
from duckrough.store.head import Answer, Damaged, Summary
from duckrough.store.history import history_entry
from duckrough.store.pages import read_value
from duckrough.table.pool import Pool
from duckrough.table.source import Source
from duckrough.tracking.delivery import WrittenBatch, source_of
from duckrough.tracking.write import Outcome, Write

# The share of the rows that must change before a trigger tests, since a test reads them all.
_TESTED_AFTER = 0.02


class SelectionWrite(Write):
    _counted: Summary | None = None  # The summary with the batch in it, if that was seen.
    _fingerprint = 0  # Of the rows that the table has sent so far.

    def _needs(self) -> Iterator[str]:
        if self._trusts_batch and self.summary.fingerprint is not None:
            yield "batch"
            self._counted = _with_batch(self.summary, self._batch, self.facts.size)
        if self._counted is None or _is_test_due(self._counted):
            yield "state"
            yield "table"

    def _take_in(self, part: str, chunk: pa.StructArray) -> None:
        if part != "table":
            return super()._take_in(part, chunk)
        digests = chunk.field("digest").to_numpy()
        self._fingerprint = (self._fingerprint + int(digests.sum())) % 2**64
        row = chunk.field("row")
        cells = pa.StructArray.from_arrays(list(map(row.field, self._types)), list(self._types))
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
        if self._counted is not None and not _is_test_due(self._counted):
            return self._outcome(self._counted)
        from duckrough.drift.monitor import Monitor
        from duckrough.drift.review import review, start

        started, earlier = time.perf_counter(), self.summary.answer
        stored, pages = None, self._chunks["pages"]
        with suppress(Damaged):
            stored = read_value(pages, self.summary.manifest)
        arguments = self._source, self._reading, workers, self.plan.primary_key
        if stored is None or self.purpose == "rebuild":
            found, action = start(*arguments), "rebuilt" if earlier.batch else "built"
            note = None if found.monitor.decision_kind else found.note
        else:
            found = review(Monitor.from_bytes(stored), *arguments)
            action, note = found.action, found.note
        monitor = found.monitor
        scores: list[float | None] = [*monitor.scores]
        batch = earlier.batch + 1
        answer = Answer(monitor.decision, monitor.attributes, scores, None, monitor.objects, batch)
        summary = Summary(answer, size=self._pool.size, fingerprint=self._fingerprint)
        edits = None
        if (data := monitor.to_bytes()) != stored:
            generations = np.concatenate([no_ids(), *(page.field("generation") for page in pages)])
            edits = Edits.of_value(data, np.unique(generations), self.token)
        if action == "folded" and not any(self.summary.untested) and not self._have_rows_changed:
            return self._outcome(replace(summary, answer=earlier), edits)
        history = history_entry(earlier, answer, action, 0, started) | self._written()
        return replace(self._outcome(summary, edits, history), note=note)

    @property
    def _have_rows_changed(self) -> bool:
        return (self._pool.size, self._fingerprint) != (self.summary.size, self.summary.fingerprint)

    def _written(self) -> dict[str, int | None]:
        """The rows that came and went since the last test. Only triggers see that."""
        if not self.summary.answer.batch:
            return {}
        seen = self._counted or (None if self._have_rows_changed else self.summary)
        inserted, deleted = (None, None) if seen is None else seen.untested
        return {"inserted": inserted, "deleted": deleted}


def _is_test_due(summary: Summary) -> bool:
    inserted, deleted = summary.untested
    tested = summary.size - inserted + deleted
    return max(inserted, deleted) >= max(_TESTED_AFTER * tested, 1)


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
