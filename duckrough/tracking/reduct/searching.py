"""The search of a refresh, and the counts on its result. Both use the counts that are known."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from duckrough.granulation.scans.neighbor_counts import neighbor_counts
from duckrough.measures.registry import MEASURE_TYPES
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, describe, exact_reduct, grow, prune
from duckrough.store.rows import FULL, LAYER, REDUCT, REDUCT_LAYER, zero_counts
from duckrough.table.encoded import DecisionTable
from duckrough.tracking.reduct.judging import Merits, attributes_to_keep, refuse_continuous
from duckrough.tracking.reduct.ledger import merits_of
from duckrough.tracking.reduct.state import State

# On a larger table the first steps' scores would cost most of a fresh search.
_MOST_OBJECTS_TO_RESCORE = 50_000


class Solution(NamedTuple):
    state: State  # With a reduct that meets the goal.
    counts: Array  # Of each object, as rows hold them.
    scores: list[float | None] | None  # Of each step, if a search has given them.


def solve(
    state: State, table: DecisionTable, workers: Workers, counts: Array | None = None
) -> Solution:
    """Goes on from the state's reduct. Given `counts` are on that, and are changed in place."""
    refuse_continuous(state, table.class_sizes)
    problem, keep = Problem(table, state.fit.options, workers), attributes_to_keep(state)
    scores: list[float | None] | None = None
    if not state.reduct:
        found = exact_reduct(problem, keep)
        state, counts, scores = state.with_reduct(found.attributes), None, [*found.scores]
    counts = fresh_counts(problem, state.reduct) if counts is None else counts
    merits = Merits(state, table.class_sizes, merits_of(counts, state))
    if merits.meet_the_goal:
        return Solution(state, counts, scores)

    everything = list(range(table.width))
    problem.measure.remember(everything, merits.full)
    chosen = _regrown(problem, state.reduct, counts[:, REDUCT], keep)
    known, part = (everything, FULL) if len(chosen) == table.width else (state.reduct, REDUCT)
    layers = counts[:, REDUCT_LAYER] = problem.space.layers_on(chosen)[0]
    counts[:, REDUCT] = _recounted(problem, chosen, layers, known, counts[:, part])
    is_small = table.size <= _MOST_OBJECTS_TO_RESCORE
    scores = [*describe([problem], chosen).scores] if is_small else None
    return Solution(state.with_reduct(chosen), counts, scores)


def _regrown(problem: Problem, start: list[int], counts: Array, keep: Sequence[int]) -> list[int]:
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


def fresh_counts(problem: Problem, reduct: list[int]) -> Array:
    space, counts = problem.space, zero_counts(problem.table.size)
    (layers,) = space.layers_on(reduct)
    on_reduct = _recounted(problem, reduct, layers, [], counts[:, REDUCT])
    everything = range(problem.table.width)
    counts[:, FULL] = _recounted(problem, everything, space.layers, reduct, on_reduct)
    counts[:, REDUCT], counts[:, LAYER], counts[:, REDUCT_LAYER] = on_reduct, space.layers, layers
    return counts


def _recounted(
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
