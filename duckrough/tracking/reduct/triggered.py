"""A trigger's refresh that tries an excerpt first, if the process lacks the stored rows."""

from contextlib import suppress

import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.edits import no_ids
from duckrough.store.entry import Entry
from duckrough.store.head import Damaged, Head
from duckrough.tracking import cache
from duckrough.tracking.delivery import Facts
from duckrough.tracking.reduct.excerpt import Excerpt, NeedsAllRows, Picker, picker_for
from duckrough.tracking.reduct.write import ReductWrite
from duckrough.tracking.write import Outcome, Purpose

# To load and index all rows costs about as much as this many excerpts, and spares all later ones.
_MOST_EXCERPTS = 4


def tries_excerpt(table_id: int) -> bool:
    """Asked while an INSERT is planned. Either answer leads to the same refresh."""
    kept = cache.peek(table_id)
    return kept is None or (isinstance(kept, Excerpt) and kept.turn < _MOST_EXCERPTS)


class TriggeredWrite(ReductWrite):
    """An INSERT's trigger may call the three public methods in turn, before `wants_table`."""

    _picker: Picker | None = None
    _finished: Outcome | None = None
    _excerpts = 0  # How many refreshes in a row, before this one, took an excerpt.

    def __init__(
        self, entry: Entry, head: Head, facts: Facts, purpose: Purpose, token: int
    ) -> None:
        super().__init__(entry, head, facts, purpose, token)
        if isinstance(self._state, Excerpt):
            self._excerpts, self._state, self.wants_state = self._state.turn, None, True

    def wants_excerpt(self, workers: Workers) -> bool:
        def picker() -> Picker | None:
            return picker_for(self._batch.new, self.facts.size, self.summary, self.options, workers)

        if self.wants_state and self.wants_batch:
            self._picker = self._unless_failed(picker)
        return self._picker is not None

    def picked_ids(self) -> Array:
        return no_ids() if self._picker is None else self._picker.ids

    def wants_all_rows(self, workers: Workers) -> bool:
        """Only the refresh itself can tell whether the excerpt is enough, so it is done here."""
        self._finished = self._unless_failed(lambda: self._refresh_of_excerpt(workers))
        return self.wants_state and self._finished is None

    def wants_table(self, workers: Workers) -> bool:
        return self._finished is None and super().wants_table(workers)

    def _take_in(self, part: str, chunk: pa.StructArray) -> None:
        if part != "candidates":
            return super()._take_in(part, chunk)
        assert self._picker is not None
        return self._picker.take_in(chunk)

    def _refresh(self, workers: Workers) -> Outcome:
        return self._finished or super()._refresh(workers)

    def _refresh_of_excerpt(self, workers: Workers) -> Outcome | None:
        picker, self._picker = self._picker, None
        if picker is None:
            return None
        with suppress(Damaged, NeedsAllRows):
            self._state = picker.excerpt(*self._stored_rows("picked_"), self._excerpts + 1)
            if not self._needs_table(self._batch, workers):
                return self._refresh(workers)
        self._state = self._change = None
        return None
