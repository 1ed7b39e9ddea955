"""Single objects, and pairs of them."""

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.requests import Request
from duckrough.database.bridge.results import Columns
from duckrough.database.functions.declaration import (
    MEASURE_OPTIONS,
    TABLE_OPTIONS,
    accepting,
    function,
)
from duckrough.granulation.geometry.layers import layers_to_arrow
from duckrough.granulation.scans.neighbor_counts import neighbor_counts
from duckrough.granulation.scans.neighbor_pairs import neighbor_pairs
from duckrough.measures.per_object import is_positive
from duckrough.runtime.arrays import Array
from duckrough.search.analysis import Analysis


def _keys(analysis: Analysis, objects: Array | slice = slice(None)) -> pa.Array | None:
    if (name := analysis.options.key) is None:
        return None
    return analysis.source.column(name, "key").text.take(analysis.rows[objects])


@function(
    "Each object's layer key. Neighbours lie in the same or in adjacent layers.",
    "rows",
    accepting(f"{TABLE_OPTIONS} delta metric measure key max_objects"),
    "object BIGINT, layer BIGINT, key VARCHAR",
    example="FROM rough_layers('sensors')",
)
def layers(request: Request) -> Columns:
    analysis = request.analysis
    return {
        "object": analysis.rows + 1,
        "layer": layers_to_arrow(analysis.problem().space.layers),
        "key": _keys(analysis),
    }


@function(
    "Each object's neighbourhood counts and region.",
    "rows",
    accepting(f"{MEASURE_OPTIONS} key"),
    "object BIGINT, decision VARCHAR, layer BIGINT, neighbors BIGINT, same_class BIGINT, "
    "entropy_term BIGINT, region VARCHAR, key VARCHAR",
    example="FROM rough_granules('sensors')",
)
def granules(request: Request) -> Columns:
    analysis = request.analysis
    table, space = analysis.table, analysis.problem().space
    neighbors, same_class = neighbor_counts(space, range(table.width), layers=space.layers)
    positive = is_positive(neighbors, same_class, request.options.beta)
    return {
        "object": analysis.rows + 1,
        "decision": pa.array(table.classes).take(table.labels),
        "layer": layers_to_arrow(space.layers),
        "neighbors": neighbors,
        "same_class": same_class,
        "entropy_term": neighbors - same_class,
        "region": pa.array(["boundary", "positive"]).take(positive.astype(np.int8)),
        "key": _keys(analysis),
    }


@function(
    "Each unordered pair of neighbours.",
    "rows",
    accepting(f"{TABLE_OPTIONS} delta metric measure key conflicts max_pairs max_objects"),
    "object BIGINT, neighbor BIGINT, distance DOUBLE, conflict BOOLEAN, key VARCHAR, "
    "neighbor_key VARCHAR",
    example="FROM rough_neighbors('sensors', delta := 0.05)",
)
def neighbors(request: Request) -> Columns:
    analysis, options = request.analysis, request.options
    space, labels = analysis.problem().space, analysis.table.labels
    first, second, distance = neighbor_pairs(space, options.conflicts, options.max_pairs)
    return {
        "object": analysis.rows[first] + 1,
        "neighbor": analysis.rows[second] + 1,
        "distance": distance,
        "conflict": labels[first] != labels[second],
        "key": _keys(analysis, first),
        "neighbor_key": _keys(analysis, second),
    }
