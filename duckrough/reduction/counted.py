"""The measures that need each object's counts: `dependency` with beta, `error`, `information`."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from duckrough.arrays import Array, fixed_point_sums, from_fixed_point
from duckrough.granulation.candidates import Counts, Summary, summarize_candidates
from duckrough.granulation.ruler import NO_ATTRIBUTE
from duckrough.granulation.space import Space
from duckrough.reduction.measure import Measure


def is_positive(neighbors: Array, same_class: Array, beta: float) -> Array:
    positive: Array = same_class >= beta * neighbors - 1e-9
    return positive


def information_terms(neighbors: Array, same_class: Array, shares: Array) -> Array:
    """The bits that an object's other neighbours tell about its class."""
    terms: Array = np.log2((same_class - 1 + shares) / (neighbors * shares))
    return terms


def _positives(beta: float, counts: Counts) -> Array:
    return np.asarray(is_positive(counts.neighbors, counts.same_class, beta).sum(axis=1))


def _minus_errors(counts: Counts) -> Array:
    return np.asarray(-(counts.same_class <= counts.rival).sum(axis=1))


def _information(class_shares: Array, counts: Counts) -> Array:
    return fixed_point_sums(
        information_terms(counts.neighbors, counts.same_class, class_shares[counts.labels])
    )


class _Counted(Measure):
    is_monotone = False

    def __init__(self, space: Space, summary: Summary) -> None:
        super().__init__(space.table)
        self.space, self._summary = space, summary

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        totals = summarize_candidates(self.space, chosen, candidates, self._summary)
        merits: list[float] = (totals if totals.ndim == 1 else from_fixed_point(totals)).tolist()
        return merits

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if len(attributes) == 1:
            return self.additions([], attributes)[0]
        return self.additions(attributes, [NO_ATTRIBUTE])[0]


class VariablePrecision(_Counted):
    def __init__(self, space: Space, beta: float) -> None:
        super().__init__(space, partial(_positives, beta))


class Error(_Counted):
    def __init__(self, space: Space) -> None:
        super().__init__(space, _minus_errors)

    def score(self, merit: float) -> float:
        return abs(merit) / self.table.size


class Information(_Counted):
    def __init__(self, space: Space) -> None:
        super().__init__(space, partial(_information, space.table.class_sizes / space.table.size))
