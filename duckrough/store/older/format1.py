"""Format 1: a row for each object in `rough.tracked_objects`, and all else as JSON in the entry."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.sql.arrow_forms import end_to_end, plain_array
from duckrough.sql.names import identifier
from duckrough.store.entry import Entry
from duckrough.store.head import Answer, Head, Summary
from duckrough.store.older import OlderState, current_layout
from duckrough.store.rows import LABEL, VALUES, StoredRows, uncounted_rows
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.number_text import NumberText
from duckrough.table.roles import CONSTANT, COUNTER, EMPTY
from duckrough.table.vocabulary import Vocabulary

HISTORY = ("rough", "tracked_history")
TABLES = (("rough", "tracked_changes"), HISTORY, ("rough", "tracked_objects"))


def read_state(connection: DuckDBPyConnection, catalog: str, entry: Entry) -> OlderState:
    own, schema = f"WHERE table_id = {entry.table_id}", identifier(catalog, "rough")
    ((problem,),) = connection.sql(f"SELECT problem FROM {schema}.tracked_tables {own}").fetchall()
    found = connection.sql(
        f"SELECT stored FROM {schema}.tracked_objects AS stored {own} ORDER BY object_id ASC"
    )
    objects = plain_array(found.to_arrow_table()[0].combine_chunks())
    saved = json.loads(entry.state_json or "")
    decision, attributes = saved["fit"]["decision"], saved["fit"]["attributes"]
    words = {decision: _vocabulary(saved["classes"])} | {
        item["name"]: _vocabulary(item["vocabulary"]) for item in attributes if item["vocabulary"]
    }
    layout = _layout(saved, words[decision])
    rows = _rows(objects, saved, len(layout["counters"]))
    if entry.options.scale != "none" and len(rows) >= FEWEST_TO_JUDGE:
        layout["young"] = _provisional(attributes, rows) if entry.options.bins is None else {}
    answer = Answer(
        decision, saved["reduct"], saved["scores"], saved["full_score"], len(rows), saved["batch"]
    )
    # The rows have no digests yet, so the summary has no `hash_version`.
    return OlderState(Head(Summary(answer, layout=layout), problem), rows, words)


def _rows(objects: pa.StructArray, saved: Mapping[str, Any], counters: int) -> StoredRows:
    width = len(saved["fit"]["attributes"])
    floats = np.full((len(objects), VALUES + width + counters), np.nan)
    points = end_to_end(objects.field("point").cast(pa.large_binary()))[1].view("<f8")
    points = np.where(np.isnan(points), np.nan, points + 0.0).reshape(len(objects), width + 1)
    floats[:, :LABEL], floats[:, LABEL] = 0, points[:, -1]
    floats[:, VALUES : VALUES + width] = points[:, :-1]
    return uncounted_rows(floats, objects.field("key"))


def _layout(saved: Mapping[str, Any], classes: Vocabulary) -> dict[str, Any]:
    fit = saved["fit"]
    reasons = {name: role["reason"] for name, role in fit["roles"].items()}
    as_in_format_2 = {
        "decision": [fit["decision"], NumberText("", classes.words.drop_null()).all_numbers],
        "roles": {name: [role["role"], role["reason"]] for name, role in fit["roles"].items()},
        "attributes": {
            item["name"]: None
            if item["vocabulary"]
            else [item["offset"], None, item["low"], item["high"], None]
            for item in fit["attributes"]
        },
        "types": saved["types"],
        "fitted_objects": saved["fitted_objects"],
        "outsiders": {
            "quiet": [name for name, reason in reasons.items() if reason in (CONSTANT, EMPTY)],
            "counters": {name: 0 for name, reason in reasons.items() if reason == COUNTER},
        },
    }
    return current_layout(as_in_format_2)


def _vocabulary(saved: Mapping[str, Any]) -> Vocabulary:
    """A code whose word had left the table was not given out again."""
    words = {code: word for word, code in saved["codes"].items()}
    return Vocabulary(pa.array(map(words.get, range(saved["issued"])), pa.large_string()))


def _provisional(attributes: list[dict[str, Any]], rows: StoredRows) -> dict[str, list[int | None]]:
    """It is not stored how many values a range was fitted on, but all of those lie within it."""
    values = rows.floats[:, VALUES : VALUES + len(attributes)]
    within = np.count_nonzero((values >= 0) & (values <= 1), axis=0).tolist()
    return {
        item["name"]: [count, None]
        for item, count in zip(attributes, within, strict=True)
        if count < FEWEST_TO_JUDGE and not item["vocabulary"]
    }
