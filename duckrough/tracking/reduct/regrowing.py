"""Counts from scratch, and the search of a refresh, which starts from counts that are known."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from duckrough.granulation.scans.neighbor_counts import neighbor_counts
from duckrough.measures.registry import MEASURE_TYPES
from duckrough.runtime.arrays import Array
from duckrough.search.greedy import Problem, describe, grow, prune
from duckrough.store.rows import FULL, LAYER, REDUCT, REDUCT_LAYER, StoredRows, zero_counts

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


def count_anew(problem: Problem, reduct: list[int], rows: StoredRows) -> None:
    """In place. The problem's table has the objects among the rows."""
    space, counts = problem.space, zero_counts(problem.table.size)
    (layers,) = space.layers_on(reduct)
    on_reduct = recounted(problem, reduct, layers, [], counts[:, REDUCT])
    everything = range(problem.table.width)
    counts[:, FULL] = recounted(problem, everything, space.layers, reduct, on_reduct)
    counts[:, REDUCT], counts[:, LAYER], counts[:, REDUCT_LAYER] = on_reduct, space.layers, layers
    rows.counts[rows.is_object] = counts


def recounted(
    problem: Problem, attributes: Sequence[int], layers: Array, known: list[int], counts: Array
) -> Array:
    """[object, N or S] on some attributes, given the counts on the known ones."""
    problem.workers.stage = "counting neighbours"
    if set(known) == set(attributes):
        return counts
    if not attributes:
        return np.zeros_like(counts)
    # An object that is alone stays so on more attributes.
    objects = np.flatnonzero(counts[:, 0] > 1) if known and set(known) < set(attributes) else None
    conflicts = problem.measure.known_conflicts(attributes)
    return np.maximum(neighbor_counts(problem.space, attributes, objects, layers, conflicts), 1).T
