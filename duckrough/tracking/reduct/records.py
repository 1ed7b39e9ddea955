"""A ledger as records of the log: one with all rows, and then one for each revision."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.table.vocabulary import Vocabulary
from duckrough.tracking.answer import Answer
from duckrough.tracking.log import Record, end_to_end
from duckrough.tracking.reduct.layout import layout_of, state_of, vocabularies
from duckrough.tracking.reduct.ledger import Ledger, Revision, keys_of
from duckrough.tracking.reduct.rows import LABEL, VALUES, Rows
from duckrough.tracking.reduct.state import State


def first_record(state: State, rows: Rows) -> Record:
    return Record(_news(None, state), _arrays(rows))


def next_record(before: State, after: State, revision: Revision) -> Record | None:
    """None if nothing has changed."""
    slots = {"removed": revision.removed, "recounted": revision.recounted}
    arrays = {name: array.astype(np.int32) for name, array in slots.items()}
    arrays |= _arrays(revision.added) | {"new_counts": revision.counts}
    header = _news(before, after)
    return Record(header, arrays) if header or any(map(len, arrays.values())) else None


def ledger_of(records: Sequence[Record], answer: Answer, options: Options) -> Ledger:
    words: dict[str, list[str | None]] = defaultdict(list)
    layout: dict[str, Any] = {}
    for header, _ in records:
        layout = header.get("layout", layout)
        for name, new in header.get("words", {}).items():
            words[name] += new
    revisions = [
        Revision(
            _rows(record), *(record.arrays[name] for name in ("removed", "recounted", "new_counts"))
        )
        for record in records[1:]
    ]
    return Ledger(state_of(layout, words, answer, options), _rows(records[0]), revisions)


def without_unused_words(state: State, rows: Rows) -> State:
    """Words that came and went would pile up. The rows get their new codes in place."""
    fit, floats, is_object = state.fit, rows.floats, rows.is_object
    cells = {fit.decision.name: LABEL} | {name: VALUES + at for at, name in enumerate(fit.names)}
    layout, words = layout_of(state), {}
    for name, vocabulary in vocabularies(fit).items():
        has_code = is_object & ~np.isnan(floats[:, cells[name]])
        codes = floats[has_code, cells[name]].astype(np.int64)
        is_used = np.bincount(codes, minlength=len(vocabulary)) > 0
        if not is_used.all():
            floats[has_code, cells[name]] = (np.cumsum(is_used) - 1)[codes]
        words[name] = vocabulary.words.filter(is_used).to_pylist()
    return replace(state, fit=state_of(layout, words, state.answer, fit.options).fit)


def _news(before: State | None, after: State) -> dict[str, Any]:
    known = {} if before is None else vocabularies(before.fit)
    words = {
        name: new.to_pylist()
        for name, vocabulary in vocabularies(after.fit).items()
        if len(new := vocabulary.words[len(known.get(name, Vocabulary())) :])
    }
    layout = layout_of(after)
    news = {"words": words, "layout": {} if before and layout_of(before) == layout else layout}
    return {name: value for name, value in news.items() if value}


def _arrays(rows: Rows) -> dict[str, Array]:
    ends, text = end_to_end(rows.keys)
    return {"cells": rows.cells, "counts": rows.counts, "key_ends": ends, "key_text": text}


def _rows(record: Record) -> Rows:
    arrays = record.arrays
    keys = keys_of(np.append(0, arrays["key_ends"]), arrays["key_text"])
    return Rows(arrays["cells"], arrays["counts"], keys)
