"""Looks inside a table: what each attribute is worth, and how well each class is delimited."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.scans.class_counts import approximation_sizes
from duckrough.granulation.scans.nearest_enemies import NearestEnemies
from duckrough.granulation.scans.witnesses import boundary_with
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array, from_fixed_point
from duckrough.search.greedy import Problem


class Ranking(NamedTuple):
    score: list[float]
    significance: list[float]
    in_core: list[bool]
    information: list[float]


def information_problem(problem: Problem) -> Problem:
    """The same neighbourhoods, scored by `information`."""
    options = replace(problem.options, measure="information", metric=metric_of(problem.options))
    return Problem(problem.table, options, problem.workers)


def rank_attributes(problem: Problem) -> Ranking:
    measure, information = problem.measure, information_problem(problem).measure
    everything = list(range(problem.table.width))
    full = measure.full_merit
    without = measure.removals()
    return Ranking(
        score=[measure.score(merit) for merit in measure.additions([], everything)],
        significance=[
            measure.improvement(measure.score(merit), measure.score(full)) for merit in without
        ],
        in_core=[merit < full - measure.slack for merit in without],
        information=[information.score(merit) for merit in information.additions([], everything)],
    )


def approximate_classes(problem: Problem) -> tuple[Array, Array]:
    """The sizes of each class's lower and upper approximation."""
    table, beta = problem.table, problem.options.beta
    everything = range(table.width)
    if problem.options.measure == "fuzzy":
        outward, inward = NearestEnemies(table, problem.workers).by_class(everything)
        return from_fixed_point(outward), table.size - from_fixed_point(inward)
    if beta == 1 and len(table.classes) == 2:  # Then an object's first conflict tells all.
        (boundary,) = boundary_with(
            problem.space, everything, np.arange(table.size), [NO_ATTRIBUTE]
        )
        lower = np.bincount(table.labels, ~boundary, 2)
        return lower, table.size - lower[::-1]
    lower, upper = approximation_sizes(problem.space, everything, beta).astype(float)
    return lower, upper
