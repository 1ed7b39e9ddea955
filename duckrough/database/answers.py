"""The functions that read a source. Each gives its result as columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from duckrough.arrays import Array
from duckrough.database.requests import Request
from duckrough.granulation.counts import neighbor_counts
from duckrough.granulation.layers import layer_keys, layers_to_arrow
from duckrough.granulation.neighbors import neighbor_pairs
from duckrough.options import MEASURES
from duckrough.reduction.analysis import Analysis
from duckrough.reduction.counted import is_positive
from duckrough.reduction.inspection import (
    approximate_classes,
    improvement,
    information_problem,
    rank_attributes,
)
from duckrough.table.report import describe_columns

# A value that is no list or array stands for the same value in every row.
Columns: TypeAlias = dict[str, Any]


def _analysis(request: Request) -> Analysis:
    return Analysis(request.source, request.options, request.workers)


def step_columns(names: Sequence[str], scores: Sequence[float | None], measure: str) -> Columns:
    """`scores` starts with that of no attributes."""
    return {
        "step": list(range(1, len(names) + 1)),
        "attribute": list(names),
        "score": list(scores[1:]),
        "gain": [
            None if before is None or after is None else improvement(measure, before, after)
            for before, after in pairwise(scores)
        ],
    }


def reduct(request: Request) -> Columns:
    analysis = _analysis(request)
    found = analysis.reduct()
    steps = step_columns(analysis.names(found.attributes), found.scores, request.options.measure)
    return steps | {"full_score": found.full_score, "decision": analysis.decision}


def select(request: Request) -> Columns:
    analysis = _analysis(request)
    found = analysis.select(has_delta=request.value("options")["delta"] is not None)
    steps = step_columns(analysis.names(found.attributes), found.scores, "information")
    return steps | {"delta": found.delta, "decision": analysis.decision}


def sweep(request: Request) -> Columns:
    analysis = _analysis(request)
    deltas = list(request.options.deltas)
    found = [analysis.reduct(delta) for delta in deltas]
    problems = (information_problem(analysis.sampled_problem(delta)) for delta in deltas)
    return {
        "delta": deltas,
        "size": [len(reduct.attributes) for reduct in found],
        "attributes": [analysis.names(reduct.attributes) for reduct in found],
        "score": [reduct.scores[-1] for reduct in found],
        "information": [
            problem.score(reduct.attributes)
            for problem, reduct in zip(problems, found, strict=True)
        ],
    }


def columns(request: Request) -> Columns:
    return describe_columns(request.source, request.options)


def score(request: Request) -> Columns:
    analysis = _analysis(request)
    measures = (
        list(MEASURES) if request.value("options")["measure"] is None else [request.options.measure]
    )
    problems = (analysis.problem(replace(request.options, measure=measure)) for measure in measures)
    scores = [problem.score(range(analysis.table.width)) for problem in problems]
    return {"measure": measures, "score": scores, "objects": analysis.table.size}


def rank(request: Request) -> Columns:
    analysis = _analysis(request)
    return {"attribute": analysis.table.names, **rank_attributes(analysis.problem())._asdict()}


def approximation(request: Request) -> Columns:
    analysis = _analysis(request)
    lower, upper = approximate_classes(analysis.problem())
    table = analysis.table
    return {
        "decision": table.classes,
        "objects": table.class_sizes,
        "lower": lower,
        "upper": upper,
        "accuracy": lower / upper,
    }


def _layers(analysis: Analysis) -> Array:
    options = analysis.options
    return layer_keys(
        analysis.table, range(analysis.table.width), options.delta, options.measure_metric
    )


def _keys(analysis: Analysis, objects: Array | slice = slice(None)) -> pa.Array | None:
    name = analysis.options.key
    return (
        None
        if name is None
        else analysis.source.column(name, "key").text.take(analysis.rows[objects])
    )


def layers(request: Request) -> Columns:
    analysis = _analysis(request)
    return {
        "object": analysis.rows + 1,
        "layer": layers_to_arrow(_layers(analysis)),
        "key": _keys(analysis),
    }


def granules(request: Request) -> Columns:
    analysis = _analysis(request)
    table, layers = analysis.table, _layers(analysis)
    neighbors, same_class = neighbor_counts(
        analysis.problem().space, range(table.width), layers=layers
    )
    positive = is_positive(neighbors, same_class, request.options.beta)
    return {
        "object": analysis.rows + 1,
        "decision": pa.array(table.classes).take(table.labels),
        "layer": layers_to_arrow(layers),
        "neighbors": neighbors,
        "same_class": same_class,
        "entropy_term": neighbors - same_class,
        "region": pa.array(["boundary", "positive"]).take(positive.astype(np.int8)),
        "key": _keys(analysis),
    }


def neighbors(request: Request) -> Columns:
    analysis, options = _analysis(request), request.options
    space, labels = analysis.problem().space, analysis.table.labels
    first, second, distance = neighbor_pairs(
        space, _layers(analysis), options.conflicts, options.max_pairs
    )
    return {
        "object": analysis.rows[first] + 1,
        "neighbor": analysis.rows[second] + 1,
        "distance": distance,
        "conflict": labels[first] != labels[second],
        "key": _keys(analysis, first),
        "neighbor_key": _keys(analysis, second),
    }
