"""Stored rows in the form that `rough_objects` shows."""

from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.granulation.geometry.layers import layer_keys, layers_to_arrow
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.tracking.reduct.rows import FULL, REDUCT, Rows
from duckrough.tracking.reduct.state import State


def object_columns(state: State, rows: Rows, class_sizes: Array) -> dict[str, Any]:
    """The rows must be objects. Their layer keys follow from their values, so are not stored."""
    table, options = rows.table(state.fit), state.fit.options
    columns = {
        "key": rows.key_texts,
        "decision": pa.array(table.classes, pa.string()).take(table.labels),
    }
    for prefix, part, attributes in (
        ("", FULL, range(table.width)),
        ("reduct_", REDUCT, state.reduct),
    ):
        neighbors, same_class = np.ascontiguousarray(rows.counts[:, part].T)
        if not attributes:
            neighbors, same_class = (
                np.full(table.size, class_sizes.sum()),
                class_sizes[table.labels],
            )
        layers = layer_keys(table, attributes, options.delta, metric_of(options))
        columns |= {
            prefix + "layer": layers_to_arrow(layers),
            prefix + "neighbors": neighbors,
            prefix + "same_class": same_class,
            prefix + "entropy_term": neighbors - same_class,
        }
    return columns
