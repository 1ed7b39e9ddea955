"""A ledger from the rows of `rough.tracked_objects` and the JSON of an entry."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.number_text import NumberText
from duckrough.table.roles import CONSTANT, COUNTER, EMPTY
from duckrough.tracking.answer import Answer
from duckrough.tracking.entry import Entry
from duckrough.tracking.log import end_to_end
from duckrough.tracking.reduct.increments import stored_counts
from duckrough.tracking.reduct.layout import state_of
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.rows import (
    FULL,
    LABEL,
    REDUCT,
    VALUES,
    Rows,
    blank_rows,
    prefixed_keys,
)
from duckrough.tracking.reduct.state import State, Youth

COUNTS = ("neighbors", "same_class", "reduct_neighbors", "reduct_same_class")


def load(entry: Entry, objects: pa.StructArray, workers: Workers) -> tuple[Ledger, Array]:
    """Also gives the id of the object in each slot."""
    objects = objects.take(np.argsort(objects.field("object_id").to_numpy(), kind="stable"))
    state = _state(json.loads(entry.state_json or ""), entry, len(objects))
    width = len(state.fit.attributes)
    rows = blank_rows(len(objects), width + len(state.outsiders.counters))
    points = end_to_end(objects.field("point").cast(pa.large_binary()))[1].view("<f8")
    points = points.reshape(len(objects), width + 1)
    rows.floats[:, LABEL] = points[:, -1]
    rows.floats[:, VALUES : VALUES + width] = np.where(np.isnan(points), np.nan, points + 0.0)[
        :, :-1
    ]
    rows.counts[:] = np.column_stack([objects.field(name).to_numpy() for name in COUNTS])
    # Format 1 counted on no attributes too.
    rows.counts[:, FULL] *= bool(width)
    rows.counts[:, REDUCT] *= bool(state.reduct)
    rows = Rows(rows.cells, rows.counts, prefixed_keys(objects.field("key")))
    state = replace(
        state, young=_young(state, rows), is_miscounted=_is_miscounted(state, rows, workers)
    )
    return Ledger(state, rows), objects.field("object_id").to_numpy()


def _state(saved: Mapping[str, Any], entry: Entry, size: int) -> State:
    decision, roles, attributes = (
        saved["fit"][name] for name in ("decision", "roles", "attributes")
    )
    words = {decision: _words(saved["classes"])} | {
        item["name"]: _words(item["vocabulary"]) for item in attributes if item["vocabulary"]
    }
    classes = pa.array(words[decision], pa.large_string()).drop_null()
    reasons = {name: role["reason"] for name, role in roles.items()}
    layout = {
        "decision": [decision, NumberText.read("", classes).all_numbers],
        "roles": {name: [role["role"], role["reason"]] for name, role in roles.items()},
        "attributes": {
            item["name"]: None
            if item["vocabulary"]
            else [item["offset"], None, item["low"], item["high"], None]
            for item in attributes
        },
        "types": saved["types"],
        "fitted_objects": saved["fitted_objects"],
        "outsiders": {
            "quiet": {name: [] for name, reason in reasons.items() if reason in (CONSTANT, EMPTY)},
            "counters": {name: 0 for name, reason in reasons.items() if reason == COUNTER},
        },
        "lacks_decimal_marks": True,
    }
    answer = Answer(
        decision, saved["reduct"], saved["scores"], saved["full_score"], size, saved["batch"]
    )
    return state_of(layout, words, answer, entry.options)


def _words(saved: Mapping[str, Any]) -> list[str | None]:
    """A code whose word had left the table was not given out again."""
    words = {code: word for word, code in saved["codes"].items()}
    return list(map(words.get, range(saved["issued"])))


def _young(state: State, rows: Rows) -> dict[str, Youth]:
    """It is not stored how many values a range was fitted on, but all of those lie within it."""
    table = rows.table(state.fit)
    if state.fit.options.scale == "none" or table.size < FEWEST_TO_JUDGE:
        return {}
    within = np.count_nonzero((table.values >= 0) & (table.values <= 1), axis=1).tolist()
    return {
        name: Youth(count)
        for name, count, is_categorical in zip(table.names, within, table.categorical, strict=True)
        if count < FEWEST_TO_JUDGE and not is_categorical
    }


def _is_miscounted(state: State, rows: Rows, workers: Workers) -> bool:
    """Under a user's row trigger, format 1 could store wrong counts, and leave no other trace."""
    workers.stage = "checking the stored counts"
    table = rows.table(state.fit)
    space = Problem(table, state.fit.options, workers).space
    return any(
        (rows.counts[:, part] != stored_counts(space, attributes)).any()
        for part, attributes in ((FULL, range(table.width)), (REDUCT, state.reduct))
    )
