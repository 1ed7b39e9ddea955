"""Format 2: a head, and a log of records in the pages of `__rough.log`.

A record is an 8-byte length, that much JSON, and raw arrays, each part padded to 8 bytes. A
reduct's first record has all rows, and each later one what a refresh changed.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.runtime.arrays import Array
from duckrough.sql.names import identifier
from duckrough.store.edits import no_ids
from duckrough.store.entry import Entry
from duckrough.store.head import Answer, Damaged, Head, Manifest, Summary
from duckrough.store.older import OlderState, current_layout
from duckrough.store.pages import joined_pages
from duckrough.store.rows import StoredRows, keys_of, zero_counts
from duckrough.table.vocabulary import Vocabulary

HISTORY = ("__rough", "history")
TABLES = (HISTORY, ("__rough", "log"))

_Record = tuple[dict[str, Any], dict[str, Array]]


def read_state(connection: DuckDBPyConnection, catalog: str, entry: Entry) -> OlderState:
    own, schema = f"WHERE table_id = {entry.table_id}", identifier(catalog, "__rough")
    heads = connection.sql(f"SELECT summary, problem FROM {schema}.heads {own}")
    ((text, problem),) = heads.fetchall()
    saved = json.loads(text)
    answer, log = Answer(**saved["answer"]), saved["log"]
    summary = Summary(answer, Manifest(), saved["size"], saved["stamp"], saved["fingerprint"])
    summary = replace(summary, untested=tuple(saved["untested"]))
    pages = connection.sql(f"SELECT log FROM {schema}.log {own}").to_arrow_table()[0]
    try:
        records = list(_records(joined_pages(pages.chunks, log["checksum"])))
    except Damaged:
        return OlderState(Head(Summary(answer), problem))
    if entry.options.method == "select":
        return OlderState(Head(summary, problem), value=records[0][1]["watch"].tobytes())
    layout = [header["layout"] for header, _ in records if "layout" in header][-1]
    head = Head(replace(summary, layout=current_layout(layout)), problem)
    return OlderState(head, _rows(records), _words(records))


def _records(data: Array) -> Iterator[_Record]:
    position = 0

    def take(size: int) -> Array:
        nonlocal position
        start, position = position, position + size + -size % 8
        return data[start : start + size]

    while position < len(data):
        header, forms = json.loads(take(int(take(8).view("<u8")[0])).tobytes())
        arrays = {
            name: take(math.prod(shape) * np.dtype(kind).itemsize).view(kind).reshape(shape)
            for name, (kind, shape) in forms.items()
        }
        yield header, arrays


def _words(records: list[_Record]) -> dict[str, Vocabulary]:
    words: dict[str, list[str | None]] = defaultdict(list)
    for header, _ in records:
        for name, new in header.get("words", {}).items():
            words[name] += new
    return {name: Vocabulary(pa.array(own, pa.large_string())) for name, own in words.items()}


def _rows(records: list[_Record]) -> StoredRows:
    """Later records name rows by their position among all that the log has added."""
    parts = [arrays for _, arrays in records]
    cells = np.concatenate([part["cells"] for part in parts])
    keys = [keys_of(np.append(0, part["key_ends"]), part["key_text"]) for part in parts]
    removed = np.concatenate([no_ids(), *(part["removed"] for part in parts[1:])])
    rows = StoredRows(cells, zero_counts(len(cells)), pa.concat_arrays(keys))
    return rows.take(np.setdiff1d(np.arange(len(cells)), removed))
