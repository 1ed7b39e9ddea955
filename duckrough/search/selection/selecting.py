"""`rough_select`: the attributes that predict the decision. docs/choosing.md gives the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem
from duckrough.search.selection.climb import Climb
from duckrough.search.selection.guide import Placement
from duckrough.search.selection.model import Model
from duckrough.search.selection.weak_effects import with_weak_effects
from duckrough.table.columns import finite_range
from duckrough.table.encoded import DecisionTable

_DELTAS = (0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5)


@dataclass(frozen=True)
class Selection:
    attributes: list[int]
    scores: list[float]  # Of no attribute, of the first, and so on.
    delta: float


def select(
    table: DecisionTable, options: Options, keep: Sequence[int], has_delta: bool, workers: Workers
) -> Selection:
    """For classes or a number, on a table of any size: a large one is sampled."""
    if not table.size or not table.width:
        return Selection([], [0.0], options.delta)
    model = Model.of(table, options, has_delta, workers)
    chosen = choose(model, keep)
    workers.stage = "scoring"
    if has_delta and model.response.is_classes:
        problem = Problem(
            model.table.project(chosen), replace(options, measure="information"), workers
        )
        scores = [problem.score(range(step)) for step in range(len(chosen) + 1)]
    else:
        scores = model.scores(chosen)
    is_settled = has_delta or not chosen
    return Selection(chosen, scores, options.delta if is_settled else _best_delta(model, chosen))


def choose(model: Model, keep: Sequence[int]) -> list[int]:
    core = Climb(model, keep).run()
    if model.has_delta:
        return list(dict.fromkeys(core))
    chosen = with_weak_effects(model, core)
    return [item if item in keep else _first_twin(model, item, chosen) for item in chosen]


def _first_twin(model: Model, attribute: int, chosen: list[int]) -> int:
    """Only rounding decides between twins, so the first in the table stands for them all."""
    likeness = model.cells.likeness(attribute, model.guide.objects)
    earlier: list[int] = np.flatnonzero(likeness[:attribute] > 0.5).tolist()
    twins = (
        other
        for other in earlier
        if model.copies.are_twins(attribute, other)
        and model.copies.original(other, chosen) == attribute
    )
    return next(twins, attribute)


def _best_delta(model: Model, chosen: list[int]) -> float:
    """The one radius at which the attributes do best, by a walk uphill from a usual one."""
    table, options = model.table.project(chosen), model.options
    ranges = [finite_range(values) for values in table.values[~table.categorical]]
    spans = [high - low for low, high in ranges if low < high]
    if not spans:
        return options.delta
    unit = max(spans) if options.scale == "none" else 1

    @cache
    def worth(place: int) -> float:
        placement = Placement.at(table, _DELTAS[place] * unit, options.metric, model.workers)
        return model.guide.at(placement).worth(range(table.width))

    place = _DELTAS.index(0.15)
    while True:
        near = [other for other in (place, place - 1, place + 1) if 0 <= other < len(_DELTAS)]
        if (best := max(near, key=worth)) == place:
            return float(_DELTAS[place] * unit)
        place = best
