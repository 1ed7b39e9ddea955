"""The one greedy search. The published methods are settings of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from duckrough.granulation.geometry.space import Space
from duckrough.measures.base import Measure
from duckrough.measures.entropy import Entropy
from duckrough.measures.registry import make_measure, metric_of
from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable


@dataclass(frozen=True)
class Reduct:
    attributes: list[int]
    scores: list[float]  # Of no attribute, of the first, of the first two, and so on.
    full_score: float


class Problem:
    """A table with a measure and a goal."""

    def __init__(self, table: DecisionTable, options: Options, workers: Workers) -> None:
        self.table, self.options, self.workers = table, options, workers

    @lazy_property
    def space(self) -> Space:
        return Space(self.table, self.options.radius, metric_of(self.options), self.workers)

    @lazy_property
    def measure(self) -> Measure:
        return make_measure(self.space, self.options)

    @lazy_property
    def _conflicts(self) -> Measure:
        return (
            self.measure if isinstance(self.measure, Entropy) else Entropy(self.space, self.options)
        )

    @lazy_property
    def goal(self) -> float:
        return self.measure.goal(self.options.tolerance)

    def score(self, attributes: Sequence[int]) -> float:
        return self.measure.score(self.measure.merit(attributes))

    def is_solved_by(self, chosen: Sequence[int]) -> bool:
        return self.measure.merit(chosen) >= self.goal

    def is_solved_without(self, chosen: Sequence[int], dropped: int) -> bool:
        return self.measure.reaches_without(chosen, dropped, self.goal)

    def next_attribute(self, chosen: Sequence[int]) -> int | None:
        """The attribute to add, or None if the goal is met."""
        measure, taken = self.measure, set(chosen)
        candidates = [attribute for attribute in range(self.table.width) if attribute not in taken]
        if not candidates or measure.merit(chosen) == measure.perfect_merit:
            return None
        # Here any gain proves the goal unmet. So the full score can wait until it is cheap.
        goal_can_wait = measure.is_monotone and not self.options.tolerance
        if (not goal_can_wait or measure.knows(range(self.table.width))) and self.is_solved_by(
            chosen
        ):
            return None
        self.workers.stage = f"choosing attribute {len(chosen) + 1}"
        best = measure.best_addition(chosen, candidates)
        if measure.merit([*chosen, best]) > measure.merit(chosen) + measure.slack:
            return best
        if self.is_solved_by(chosen):
            return None
        return (
            best
            if self._conflicts is measure
            else self._conflicts.best_addition(chosen, candidates)
        )


def grow(problem: Problem, start: Sequence[int]) -> list[int]:
    chosen, most = list(start), problem.options.max_attributes
    while (most is None or len(chosen) < most) and (
        attribute := problem.next_attribute(chosen)
    ) is not None:
        chosen.append(attribute)
    return chosen


def prune(problems: Sequence[Problem], chosen: Sequence[int], keep: Sequence[int]) -> list[int]:
    """Drop, in the order chosen, each attribute without which every goal is still met."""
    kept = list(chosen)
    if problems[0].options.prune and all(problem.is_solved_by(kept) for problem in problems):
        for step, attribute in enumerate(chosen, 1):
            problems[0].workers.stage = f"pruning {step} of {len(chosen)}"
            if attribute not in keep and all(
                problem.is_solved_without(kept, attribute) for problem in problems
            ):
                kept.remove(attribute)
    return kept


def describe(problems: Sequence[Problem], chosen: Sequence[int]) -> Reduct:
    """Score each step of an answer, as the mean over the problems."""
    problems[0].workers.stage = "scoring"
    steps = [map(problem.measure.score, problem.measure.steps(chosen)) for problem in problems]
    scores = [sum(step) / len(problems) for step in zip(*steps, strict=True)]
    full = sum(problem.score(range(problem.table.width)) for problem in problems)
    return Reduct(list(chosen), scores, full / len(problems))


def exact_reduct(problem: Problem, keep: Sequence[int] = ()) -> Reduct:
    return describe([problem], prune([problem], grow(problem, keep), keep))
