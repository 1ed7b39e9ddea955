"""What follows from each object's counts, and the measure `information`."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.candidate_counts import Counts, Summary, summarize_candidates
from duckrough.granulation.scans.class_counts import SHARE_SLACK
from duckrough.granulation.scans.neighbor_counts import neighbor_counts
from duckrough.measures.base import Measure
from duckrough.runtime.arrays import Array, fixed_point_sums, from_fixed_point


def is_positive(neighbors: Array, same_class: Array, beta: float) -> Array:
    positive: Array = same_class >= beta * neighbors - SHARE_SLACK
    return positive


def information_terms(neighbors: Array, same_class: Array, shares: Array) -> Array:
    """The bits that an object's other neighbours tell about its class."""
    terms: Array = np.log2((same_class - 1 + shares) / (neighbors * shares))
    return terms


def positives(beta: float, counts: Counts) -> Array:
    return np.asarray(is_positive(counts.neighbors, counts.same_class, beta).sum(axis=1))


def _information(class_shares: Array, counts: Counts) -> Array:
    return fixed_point_sums(
        information_terms(counts.neighbors, counts.same_class, class_shares[counts.labels])
    )


def _merits(totals: Array) -> list[float]:
    merits: list[float] = (totals if totals.ndim == 1 else from_fixed_point(totals)).tolist()
    return merits


def merits_of_all_but_one(
    space: Space, outside: Sequence[int], group: Sequence[int], summary: Summary
) -> list[float]:
    return _merits(summarize_candidates(space, outside, group, summary, all_but_one=True))


class Information(Measure):
    name = "information"
    is_monotone = False

    @staticmethod
    def score_of(merit: float, class_sizes: Array) -> float:
        return merit / max(int(class_sizes.sum()), 1)

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        return _merits(summarize_candidates(self.space, chosen, candidates, self._summary()))

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        return merits_of_all_but_one(self.space, outside, group, self._summary())

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if len(attributes) == 1:
            return self.additions([], attributes)[0]
        neighbors, same_class = neighbor_counts(self.space, attributes)[:, None]
        unused_rival = np.zeros_like(neighbors)
        counts = Counts(neighbors, same_class, unused_rival, self.table.labels)
        return _merits(self._summary()(counts))[0]

    def _summary(self) -> Summary:
        return partial(_information, self.table.class_sizes / self.table.size)
