"""Layer keys, computed in SQL: neighbours lie in the same or in adjacent layers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sql import scratch
from duckrough.sql.templates import read_sql
from duckrough.table.encoded import DecisionTable

ANY_LAYER = -1  # Compare with every layer. Users see it as NULL.

_CELLS_PER_QUERY = 500_000
_NORMS = {
    "euclidean": "sqrt(list_sum(list_transform(steps, lambda step: step * step)))",
    "manhattan": "list_sum(steps)",
    "chebyshev": "list_max(steps)",
}


def layer_keys(
    table: DecisionTable,
    subsets: Sequence[Sequence[int]],
    delta: float,
    metric: str,
    workers: Workers,
) -> Array:
    """[subset of the attributes, object]. A small table takes one query for all subsets."""
    numeric = [[at for at in subset if not table.categorical[at]] for subset in subsets]
    cells = sum(map(len, numeric))
    if not (cells and table.size and delta):
        return np.zeros((len(subsets), table.size), np.int32)
    statement = read_sql(
        "layer_keys",
        delta=f"'{float(delta)!r}'::DOUBLE",
        norm=_NORMS[metric],
        any_layer=str(ANY_LAYER),
        is_placed="list_count(gaps) = len(gaps)" if table.match_missing else "true",
    )
    step = _CELLS_PER_QUERY // cells

    def keys_of(part: int) -> Array:
        values = table.values[:, part * step : (part + 1) * step]
        with np.errstate(over="ignore"):
            gaps = np.concatenate([(values[at].T - table.origins[at]).ravel() for at in numeric])
        ends = np.repeat([0, *map(len, numeric)], [1, *[values.shape[1]] * len(numeric)]).cumsum()
        rows = pa.LargeListArray.from_arrays(ends, pa.array(np.abs(gaps), from_pandas=True))
        return scratch.numbers(statement, pa.table({"gaps": rows})).reshape(len(subsets), -1)

    return np.hstack(workers.each(keys_of, -(-table.size // step), 50 * cells * table.size))


def layers_to_arrow(layers: Array) -> pa.Array:
    return pa.array(layers, mask=layers == ANY_LAYER)
