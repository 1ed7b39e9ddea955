"""A fold's result as rows of `rough.tracked_changes`, which plain SQL then applies."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.granulation.geometry.layers import layers_to_arrow
from duckrough.runtime.arrays import Array
from duckrough.tracking.fold import Revision
from duckrough.tracking.objects import Granules, StoredObjects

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
CHANGE_COLUMNS = pa.schema(
    {
        "change": pa.string(),  # 'insert', 'update' or 'delete' of an object, or the one 'summary'
        "object_id": pa.int64(),
        "key": pa.string(),
        "decision": pa.string(),
        "point": pa.binary(),
        **{
            prefix + name: pa.int32()
            for prefix in ("", "reduct_")
            for name in ("layer", "neighbors", "same_class")
        },
        "state": pa.string(),
        "problem": pa.string(),
        "entry": pa.struct(HISTORY_COLUMNS),
    }
)


def summary_change(
    state: str | None, problem: str | None, revision: Revision | None
) -> dict[str, Any]:
    return {
        "change": ["summary"],
        "state": state,
        "problem": problem,
        "entry": revision and revision.history,
    }


def object_changes(revision: Revision, stored: StoredObjects) -> list[dict[str, Any]]:
    objects, difference = revision.objects, revision.difference
    if difference is None:
        inserted, deleted_ids = np.arange(objects.table.size), stored.ids
        updated = updated_ids = inserted[:0]
    else:
        inserted, deleted_ids = difference.inserted, stored.ids[difference.deleted]
        updated = difference.kept
        if len(updated):
            differs = revision.full.differs_from(stored.granules(), difference.matches)
            differs |= revision.reduct.differs_from(stored.granules("reduct_"), difference.matches)
            updated = updated[differs[updated]]
        updated_ids = stored.ids[difference.matches[updated]]
    points = objects.points[inserted]
    blobs = pa.Array.from_buffers(
        pa.binary(points.shape[1] * 8), len(points), [None, pa.py_buffer(points)]
    )
    return [
        {"change": "delete", "object_id": deleted_ids},
        {"change": "update", "object_id": updated_ids, **_granule_columns(revision, updated)},
        {
            "change": "insert",
            "object_id": revision.first_new_id + np.arange(len(inserted)),
            "key": None if objects.keys is None else objects.keys.take(inserted),
            "decision": pa.array(objects.table.classes, pa.string()).take(
                objects.table.labels[inserted]
            ),
            "point": blobs,
            **_granule_columns(revision, inserted),
        },
    ]


def _granule_columns(revision: Revision, objects: Array) -> dict[str, Any]:
    return granule_columns(revision.full, objects) | granule_columns(
        revision.reduct, objects, "reduct_"
    )


def granule_columns(granules: Granules, objects: Array, prefix: str = "") -> dict[str, Any]:
    neighbors, same_class = granules.counts[:, objects]
    return {
        prefix + "layer": layers_to_arrow(granules.layers[objects]),
        prefix + "neighbors": neighbors,
        prefix + "same_class": same_class,
        prefix + "entropy_term": neighbors - same_class,
    }
