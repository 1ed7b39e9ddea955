"""A row of `__rough.folds`: what a refresh did, and the answer that it left."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from duckrough.measures.registry import MEASURE_TYPES
from duckrough.options import Options
from duckrough.store.head import Answer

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
_STEP = pa.struct(
    {"step": pa.int64(), "attribute": pa.string(), "score": pa.float64(), "gain": pa.float64()}
)
HISTORY_ROW = pa.struct([*HISTORY_COLUMNS, ("decision", pa.string()), ("steps", pa.list_(_STEP))])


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


def history_rows(entry: dict[str, Any], answer: Answer, options: Options) -> pa.StructArray:
    row = entry | {"decision": answer.decision, "steps": answer_steps(answer, options)}
    return pa.array([row], HISTORY_ROW)


def answer_steps(answer: Answer, options: Options) -> list[tuple[Any, ...]]:
    """Each one's number, attribute, score and gain. An empty answer has one, with the number 0."""
    measure = MEASURE_TYPES[options.measure if options.method == "reduct" else "information"]
    scores: Sequence[float | None] = answer.scores or [None]
    rows = zip(answer.attributes, scores[1:], measure.gains(scores), strict=True)
    return [(number, *row) for number, row in enumerate(rows, 1)] or [(0, None, scores[0], None)]
