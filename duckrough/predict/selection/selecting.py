"""`rough_select`: the attributes that predict the decision. docs/choosing.md gives the method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate

from duckrough.options import Options
from duckrough.predict.selection.acceptance import choose
from duckrough.predict.selection.merging import with_merged_classes
from duckrough.predict.selection.model import HeldOutModel
from duckrough.predict.selection.neighborhoods import Neighborhoods, Placement
from duckrough.predict.selection.suspects import warnings
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem
from duckrough.table.columns import finite_range
from duckrough.table.encoded import DecisionTable

_DELTAS = (0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5)


@dataclass(frozen=True)
class Selection:
    attributes: list[int]
    scores: list[float]  # Of no attribute, of the first, and so on.
    delta: float
    design_effect: float = 1.0  # Of the objects that it was made on,
    objects: int = 1  # which are so many.
    warnings: dict[int, str] = field(default_factory=dict)  # By attribute.

    def independent_rows(self, rows: float) -> float:
        """What a table of so many rows is worth, of which the objects are a sample."""
        return rows / (1 + (self.design_effect - 1) * rows / self.objects)

    def steps(self, names: Sequence[str]) -> tuple[dict[str, list[int]], list[float]]:
        """Each chosen column's attributes, of which a calendar has several, and the scores."""
        columns: dict[str, list[int]] = {}
        for attribute in self.attributes:
            columns.setdefault(names[attribute], []).append(attribute)
        ends = accumulate(map(len, columns.values()), initial=0)
        return columns, [self.scores[end] for end in ends]


def select(
    table: DecisionTable, options: Options, keep: Sequence[int], workers: Workers
) -> Selection:
    """For classes or a number, on a table of any size: a large one is sampled."""
    if not table.size or not table.width:
        return Selection([], [0.0], options.radius)
    model, chosen = chosen_model(table, options, keep, workers)
    names = [table.names[attribute] for attribute in chosen]
    chosen.sort(key=lambda attribute: names.index(table.names[attribute]))
    workers.stage = "scoring"
    if options.delta is not None and model.response.is_classes:
        problem = Problem(
            model.table.project(chosen).take(model.neighborhoods.objects),
            replace(options, measure="information"),
            workers,
        )
        scores = [problem.score(range(step)) for step in range(len(chosen) + 1)]
    else:
        scores = model.scores(chosen)
    is_settled = options.delta is not None or not chosen
    delta = options.radius if is_settled else _best_delta(model, chosen)
    blocks, suspects = model.table.blocks, warnings(model, chosen, scores[-1])
    if blocks.are_independent:
        return Selection(chosen, scores, delta, warnings=suspects)
    errors = model.predict(chosen, model.core(chosen)).errors
    effect = blocks.design_effect(errors - errors.mean(axis=1, keepdims=True))
    return Selection(chosen, scores, delta, effect, model.table.size, suspects)


def chosen_model(
    table: DecisionTable, options: Options, keep: Sequence[int], workers: Workers
) -> tuple[HeldOutModel, list[int]]:
    """Many classes are also tried as a few, as a neighbourhood holds too few objects of each."""
    tables = [table]
    if options.delta is None and (merged := with_merged_classes(table, options.seed)) is not None:
        tables.append(merged)
    found = [
        (model := HeldOutModel.of(own, options, workers), choose(model, keep)) for own in tables
    ]
    if len(found) == 1:
        return found[0]
    return max(found, key=lambda pair: pair[0].scores(pair[1])[-1])


def _best_delta(model: HeldOutModel, chosen: list[int]) -> float:
    """The one radius at which the attributes do best, by a walk uphill from a usual one."""
    table, options = model.table.project(chosen), model.options
    ranges = [finite_range(values) for values in table.values[~table.categorical]]
    spans = [high - low for low, high in ranges if low < high]
    if not spans:
        return options.radius
    unit = max(spans) if options.scale == "none" else 1

    @cache
    def merit(place: int) -> float:
        placement = Placement.at(table, _DELTAS[place] * unit, options.metric, model.workers)
        near = Neighborhoods(placement, model.response, model.neighborhoods.objects, model.workers)
        return near.merit(range(table.width))

    place = _DELTAS.index(0.15)
    while True:
        nearby = [other for other in (place, place - 1, place + 1) if 0 <= other < len(_DELTAS)]
        if (best := max(nearby, key=merit)) == place:
            return float(_DELTAS[place] * unit)
        place = best
