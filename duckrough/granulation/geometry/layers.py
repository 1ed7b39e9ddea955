"""Layer keys, computed in SQL: neighbours lie in the same or in adjacent layers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.sql import scratch
from duckrough.sql.templates import read_sql
from duckrough.table.encoded import DecisionTable

ANY_LAYER = -1  # SQL's NULL: compare with every layer.

_CELLS_PER_QUERY = 4_000_000


def layer_keys(table: DecisionTable, attributes: Sequence[int], delta: float, metric: str) -> Array:
    numeric = [attribute for attribute in attributes if not table.categorical[attribute]]
    if not numeric or not table.size:
        return np.zeros(table.size, np.int32)
    parameters = {"delta": delta, "metric": metric, "match_missing": table.match_missing}
    keys = []
    step = _CELLS_PER_QUERY // len(numeric)
    for start in range(0, table.size, step):
        with np.errstate(over="ignore"):
            gaps = np.abs(table.values[numeric, start : start + step].T - table.origins[numeric])
        cells = pa.array(gaps.ravel(), mask=np.isnan(gaps).ravel())
        rows = pa.ListArray.from_arrays(
            np.arange(0, gaps.size + 1, len(numeric), dtype=np.int32), cells
        )
        layers = scratch.query(read_sql("layer_keys"), pa.table({"gaps": rows}), parameters)
        keys.append(layers.fill_null(ANY_LAYER).to_numpy())
    return np.concatenate(keys)


def layers_to_arrow(layers: Array) -> pa.Array:
    return pa.array(layers, mask=layers == ANY_LAYER)
