"""The search of a refresh, which starts from counts that are already known."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from duckrough.measures.registry import MEASURE_TYPES
from duckrough.runtime.arrays import Array
from duckrough.search.greedy import Problem, describe, grow, prune
from duckrough.tracking.reduct.increments import stored_counts

# On a larger table the first steps' scores would cost most of a fresh search.
_MOST_OBJECTS_TO_RESCORE = 50_000


def regrown(problem: Problem, start: list[int], counts: Array, keep: Sequence[int]) -> list[int]:
    """The reduct that meets the goal. `counts` are on `start`, and the full merit is known."""
    measure, options = problem.measure, problem.options
    merit_of = partial(MEASURE_TYPES[options.measure].merit_of_counts, beta=options.beta)
    measure.remember(start, merit_of(*counts.T))
    start, conflicted = list(dict.fromkeys([*start, *keep])), counts[:, 0] > counts[:, 1]
    if not measure.is_monotone or not conflicted.any():
        return prune([problem], grow(problem, start), keep)
    # More attributes only end conflicts, so objects without one have no say in the choice.
    few = Problem(problem.table.take(np.flatnonzero(conflicted)), options, problem.workers)
    others = merit_of(*counts[~conflicted].T)
    few.goal = problem.goal - others
    few.measure.remember(range(problem.table.width), measure.full_merit - others)
    chosen = grow(few, start)
    measure.remember(chosen, few.measure.merit(chosen) + others)
    return prune([problem], chosen, keep)


def step_scores(problem: Problem, chosen: list[int]) -> list[float | None] | None:
    if problem.table.size > _MOST_OBJECTS_TO_RESCORE:
        return None
    return [*describe([problem], chosen).scores]


def recounted(
    problem: Problem, attributes: Sequence[int], layers: Array, known: list[int], counts: Array
) -> Array:
    """The counts on some attributes, given those on the known ones."""
    problem.workers.stage = "counting neighbours"
    if set(known) == set(attributes):
        return counts
    conflicts = problem.measure.known_conflicts(attributes)
    if not known or not set(known) <= set(attributes):
        return stored_counts(problem.space, attributes, None, layers, conflicts)
    # An object that is alone stays so on more attributes.
    with_neighbors = np.flatnonzero(counts[:, 0] > 1)
    return np.maximum(
        stored_counts(problem.space, attributes, with_neighbors, layers, conflicts), 1
    )
