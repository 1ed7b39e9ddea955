"""Looks inside a table: what each attribute is worth, and how well each class is delimited."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.nearest_enemies import NearestEnemies
from duckrough.granulation.scans.neighbor_counts import counts_between, neighbor_counts
from duckrough.measures.per_object import is_positive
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
    without = [
        measure.merit(everything[:left_out] + everything[left_out + 1 :]) for left_out in everything
    ]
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
    neighbors, same_class = neighbor_counts(problem.space, everything)
    lower, upper = np.zeros((2, len(table.classes)))
    for label in range(len(table.classes)):
        inside = table.labels == label
        own = np.where(inside, same_class, _neighbors_among(problem.space, inside))
        lower[label] = np.count_nonzero(inside & is_positive(neighbors, own, beta))
        # The upper approximation is what the other classes together cannot claim.
        upper[label] = np.count_nonzero(inside | ~is_positive(neighbors, neighbors - own, beta))
    return lower, upper


def _neighbors_among(space: Space, members: Array) -> Array:
    attributes = range(space.table.width)
    counts: Array = counts_between(
        space, attributes, np.flatnonzero(members), np.flatnonzero(~members)
    )[0]
    return counts
