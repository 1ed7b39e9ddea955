"""A selection's state in formats 2 and 3: a line of JSON, and then NumPy arrays."""

import io
import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from duckrough.drift.monitor import Monitor
from duckrough.drift.reference import Reference
from duckrough.drift.snapshot import NUMBERS, WORDS, FeatureKey, Snapshot
from duckrough.options import MISSING_MARKERS
from duckrough.runtime.workers import Workers
from duckrough.table.columns import ZONED


def current_selection(data: bytes, version: int, types: Mapping[str, str]) -> Monitor:
    """Without a reference, the next review learns one and gives no alert.

    `types` are those of a table's columns. A view's are not known.
    """
    stream = io.BytesIO(data)
    saved = json.loads(stream.readline())
    names = ("decision", "decision_kind", "attributes", "scores", "objects")
    monitor = Monitor(**{name: saved[name] for name in names})
    if version == 3:  # It knew only the usual markers of a missing value.
        roles = {name: [*role, False, MISSING_MARKERS] for name, role in saved["roles"].items()}
        # While a reported change passes through, only later rows can be the reference.
        since = saved["since"] and saved["reviews"] + 2
        return replace(monitor, roles=roles, reviews=saved["reviews"], since=since)
    if saved["names"] is None:
        return monitor
    if saved["unrest"]:  # A reported change is still passing through, and is not reported again.
        return replace(monitor, since=2)
    if types.get(monitor.decision) == ZONED:  # Its classes were spelled in the writer's zone.
        return monitor
    # Format 2 kept a sample of the rows, which is replaced by what it teaches.
    categorical, values, decisions = (np.load(stream, allow_pickle=False) for _ in range(3))
    keys = map(FeatureKey, saved["names"], (WORDS if flag else NUMBERS for flag in categorical))
    is_classes = monitor.decision_kind == "class"
    sample = Snapshot(dict(zip(keys, values, strict=True)), decisions, is_classes)
    arrivals = np.zeros(sample.size, np.int32)
    reference = Reference.learn(sample, monitor.attributes, arrivals, Workers())
    return replace(monitor, reference=reference, learned_from=saved["reference_objects"])
