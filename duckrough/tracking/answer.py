"""A tracked table's answer, and the entry that a fold adds to its history."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

_NAMES = pa.list_(pa.string())
HISTORY_COLUMNS = pa.schema(
    {
        "batch": pa.int64(),
        "folded_at": pa.timestamp("us"),
        "inserted": pa.int64(),
        "deleted": pa.int64(),
        "objects": pa.int64(),
        "action": pa.string(),
        "attributes": _NAMES,
        "added": _NAMES,
        "removed": _NAMES,
        "score": pa.float64(),
        "full_score": pa.float64(),
        "seconds": pa.float64(),
    }
)


@dataclass(frozen=True)
class Answer:
    decision: str | None = None
    attributes: list[str] = field(default_factory=list)
    # Of no attribute, of the first, of the first two, and so on.
    scores: list[float | None] = field(default_factory=list)
    full_score: float | None = None  # A selection has none.
    objects: int = 0
    batch: int = 0


def history_entry(
    before: Answer, after: Answer, action: str, deleted: int, started: float
) -> dict[str, Any]:
    """`started` is a reading of `time.perf_counter`."""
    # Under a new fit fewer rows may be objects, though none was deleted.
    deleted = max(deleted, before.objects - after.objects)
    return {
        "batch": after.batch,
        "folded_at": datetime.now(UTC).replace(tzinfo=None),
        "inserted": after.objects - before.objects + deleted,
        "deleted": deleted,
        "objects": after.objects,
        "action": action,
        "attributes": after.attributes,
        "added": [name for name in after.attributes if name not in before.attributes],
        "removed": [name for name in before.attributes if name not in after.attributes],
        "score": after.scores[-1],
        "full_score": after.full_score,
        "seconds": time.perf_counter() - started,
    }
