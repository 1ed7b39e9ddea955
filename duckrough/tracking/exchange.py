"""The exchange between one query and Python about a tracked table.

The query opens it with a few facts. It then offers one kind of rows after another, and scans only
those that Python wants.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.runtime.workers import Workers
from duckrough.store.entry import Entry
from duckrough.store.head import Damaged, Head
from duckrough.store.objects import COUNT, OBJECT, joined
from duckrough.tracking.delivery import Delivery, Facts

# In the order of the query. Only a trigger has a batch, and only some INSERTs offer an excerpt.
OFFERS = ("facts", "batch", "excerpt", "state", "table", "nothing")


class Exchange(ABC):
    _workers: Workers  # Those of the offer that is being answered.

    def __init__(self, entry: Entry, head: Head, facts: Facts) -> None:
        self.entry, self.head, self.facts = entry, head, facts
        self.options, self.summary = entry.options, head.summary
        self._chunks: dict[str, list[pa.StructArray]] = defaultdict(list)
        self._wanted, self._later = "facts", self._needs()
        # An error waits here for the job, since one that a UDF raised would undo the write.
        self._failure: Exception | None = None

    @abstractmethod
    def _needs(self) -> Iterator[str]:
        """Yields each offer that it wants, and goes on once those rows have come."""

    def wants(self, offer: str, workers: Workers) -> bool:
        self._workers = workers
        try:
            while OFFERS.index(self._wanted) < OFFERS.index(offer):
                self._wanted = next(self._later, "nothing")
        except Exception as error:
            self._fail(error)
        if offer == "table":  # No offer follows, and an open generator would keep our rows alive.
            self._later = iter(())
        return self._wanted == offer

    def feed(self, part: str, chunk: pa.StructArray) -> None:
        """`part` is 'new', 'old', 'table', the name of one of our tables, or an excerpt's."""
        try:
            if self._failure is None:
                self._take_in(part, chunk)
        except Exception as error:
            self._fail(error)

    def _take_in(self, part: str, chunk: pa.StructArray) -> None:
        self._chunks[part].append(chunk)

    def _fail(self, error: Exception) -> None:
        self._failure, self._wanted = error, "nothing"

    def _stored_rows(self, prefix: str = "") -> tuple[pa.StructArray, pa.StructArray]:
        """Of a reduct: its objects and its counts."""
        objects, counts = (self._chunks[prefix + table] for table in ("objects", "counts"))
        return joined(objects, OBJECT), joined(counts, COUNT)

    def _delivery(self, part: str) -> Delivery:
        return Delivery.of(self._chunks.pop(part, []), self.facts.types)


def refuse_large_table(entry: Entry, size: int) -> None:
    if size > entry.options.max_objects:
        raise RoughError(
            f"the source has {size:,} rows, and the limit is {entry.options.max_objects:,}; "
            "delete old rows, or track it anew with a higher max_objects := or method := 'select'"
        )


def problem_of(error: Exception, is_new: bool = False) -> str:
    """Why a refresh could not be done, for `rough_status`."""
    if isinstance(error, MemoryError):
        return "the refresh ran out of memory; free some, and call rough_refresh"
    if not isinstance(error, RoughError):
        return f"the refresh failed unexpectedly, please report it: {error!r}"
    if is_new or isinstance(error, Damaged):
        return str(error)
    return f"{error} (to change the options, call rough_untrack and then rough_track)"
