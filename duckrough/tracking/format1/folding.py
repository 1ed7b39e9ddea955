"""A fold for the triggers of format 1, which apply rows of `rough.tracked_changes`."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.table.attributes import NumericAttribute
from duckrough.table.vocabulary import Vocabulary
from duckrough.tracking.answer import HISTORY_COLUMNS
from duckrough.tracking.entry import Entry
from duckrough.tracking.reduct.fold import Folded
from duckrough.tracking.reduct.layout import vocabularies
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.objects import object_columns
from duckrough.tracking.reduct.rows import LABEL, VALUES, Rows
from duckrough.tracking.reduct.state import State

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


def changes_of(folded: Folded, entry: Entry, ledger: Ledger, ids: Array) -> list[dict[str, Any]]:
    state, revision, sizes = folded.state, folded.rows, folded.totals.class_sizes
    changes: list[dict[str, Any]] = []
    if not isinstance(revision, Revision):
        added, deleted = revision, ids
    elif not state.reduct or state.reduct != ledger.state.reduct:
        added, deleted = ledger.rows_after(revision)[0], ids
    else:
        added, deleted, kept = (
            revision.added,
            ids[revision.removed],
            ledger.rows.take(revision.recounted),
        )
        columns = object_columns(state, Rows(kept.cells, revision.counts, kept.keys), sizes)
        changes.append({"change": "update", "object_id": ids[revision.recounted], **columns})
    added = added.take(np.flatnonzero(added.is_object))
    first_id = json.loads(entry.state_json or "")["next_object_id"]
    points = added.floats.take([*range(VALUES, VALUES + len(state.fit.attributes)), LABEL], axis=1)
    blobs = pa.Array.from_buffers(
        pa.binary(points.shape[1] * 8), len(points), [None, pa.py_buffer(points)]
    )
    inserted = {"object_id": first_id + np.arange(len(added)), "point": blobs}
    return [
        *changes,
        {"change": "delete", "object_id": deleted},
        {"change": "insert", **inserted, **object_columns(state, added, sizes)},
        {
            "change": ["summary"],
            "state": _json(state, first_id + len(added)),
            "entry": folded.history,
        },
    ]


def _json(state: State, next_object_id: int) -> str:
    fit, answer = state.fit, state.answer
    words = {name: _codes(vocabulary) for name, vocabulary in vocabularies(fit).items()}
    attributes = [
        {"name": item.name, "vocabulary": words.get(item.name)}
        | {
            name: getattr(item, name) if isinstance(item, NumericAttribute) else 0
            for name in ("offset", "low", "high")
        }
        for item in fit.attributes
    ]
    saved = {
        "fit": {"decision": fit.decision.name, "roles": fit.roles, "attributes": attributes},
        "types": state.types,
        "classes": words[fit.decision.name],
        "fitted_objects": state.fitted_objects,
        "reduct": answer.attributes,
        "scores": answer.scores,
        "full_score": answer.full_score,
        "batch": answer.batch,
        "next_object_id": next_object_id,
    }
    return json.dumps(saved, default=vars)


def _codes(vocabulary: Vocabulary) -> dict[str, Any]:
    words = enumerate(vocabulary.words.to_pylist())
    return {"codes": {word: code for code, word in words if word}, "issued": len(vocabulary)}
