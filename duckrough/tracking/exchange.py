"""The exchange between one query and Python about a tracked table.

The query opens an exchange with a few facts, and is told whether to send the stored state and the
statement's batch. It then asks whether the whole table is needed too. So it scans only what Python
lacks.
"""

from collections import defaultdict

import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.runtime.workers import Workers
from duckrough.store.entry import Entry
from duckrough.store.head import Damaged, Head
from duckrough.store.objects import COUNT, OBJECT, joined
from duckrough.tracking.delivery import Delivery, Facts


class Exchange:
    wants_state = False
    wants_batch = False

    def __init__(self, entry: Entry, head: Head, facts: Facts) -> None:
        self.entry, self.head, self.facts = entry, head, facts
        self.options, self.summary = entry.options, head.summary
        self._chunks: dict[str, list[pa.StructArray]] = defaultdict(list)

    def feed(self, part: str, chunk: pa.StructArray) -> None:
        """`part` is 'new', 'old', 'table', the name of one of our tables, or an excerpt's."""
        self._chunks[part].append(chunk)

    def wants_table(self, workers: Workers) -> bool:
        return False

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
