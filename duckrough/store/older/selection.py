"""A selection's state in format 2: a line of JSON, and a sample of rows as NumPy arrays."""

import io
import json

import numpy as np

from duckrough.runtime.workers import Workers


def current_selection(data: bytes) -> bytes:
    """The sample is replaced by what it teaches."""
    from duckrough.drift.monitor import Monitor
    from duckrough.drift.reference import Reference
    from duckrough.drift.snapshot import NUMBERS, WORDS, Key, Snapshot

    stream = io.BytesIO(data)
    saved = json.loads(stream.readline())
    kept = {name: saved[name] for name in ("decision_kind", "attributes", "scores", "objects")}
    if saved["names"] is None:
        return Monitor(saved["decision"], **kept).to_bytes()
    categorical, values, decisions = (np.load(stream, allow_pickle=False) for _ in range(3))
    keys = map(Key, saved["names"], (WORDS if flag else NUMBERS for flag in categorical))
    is_classes = saved["decision_kind"] == "class"
    sample = Snapshot(dict(zip(keys, values, strict=True)), decisions, is_classes)
    arrivals = np.zeros(sample.size, np.int32)
    if saved["unrest"]:  # A change that was told is still passing through, and is not told again.
        monitor = Monitor(saved["decision"], **kept, since=2)
    else:
        reference = Reference.learn(sample, saved["attributes"], arrivals, Workers())
        objects = saved["reference_objects"]
        monitor = Monitor(saved["decision"], **kept, reference=reference, learned_from=objects)
    return monitor.to_bytes()
