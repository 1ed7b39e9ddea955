"""The measures that count conflicts: `entropy` and `correlation`."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.conflicts.counter import Conflicts
from duckrough.granulation.conflicts.removals import removals_from_lists
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.candidate_counts import Counts
from duckrough.measures.base import Measure
from duckrough.measures.per_object import merits_of_all_but_one
from duckrough.options import Options
from duckrough.runtime.arrays import Array


def _minus_conflicts(counts: Counts) -> Array:
    return np.asarray((counts.same_class - counts.neighbors).sum(axis=1, dtype=np.int64))


class Entropy(Measure):
    """The merit is minus the ordered pairs in conflict: two for each conflict."""

    name = "entropy"
    is_loss = True
    perfect_merit = 0

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        width = self.table.width
        self._conflicts = Conflicts(space, min(options.max_attributes or width, width))

    @staticmethod
    def merit_of_counts(neighbors: Array, same_class: Array, beta: float) -> int:
        return int(same_class.sum(dtype=np.int64) - neighbors.sum(dtype=np.int64))

    @staticmethod
    def score_of(merit: float, class_sizes: Array) -> float:
        return abs(merit) / max(int(class_sizes.sum()) ** 2, 1)

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        return [self.merit([*chosen, candidate]) for candidate in candidates]

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        return self._conflicts.best_addition(chosen)

    def known_conflicts(self, attributes: Sequence[int]) -> Array | None:
        known = super().known_conflicts(attributes)
        return self._conflicts.of_each_object(attributes) if known is None else known

    def steps(self, attributes: Sequence[int]) -> list[float]:
        self._conflicts.count_steps(attributes)
        return super().steps(attributes)

    def remember(self, attributes: Sequence[int], merit: float) -> None:
        super().remember(attributes, merit)
        self._conflicts.remember(attributes, int(-merit) // 2)

    def reaches_without(self, chosen: Sequence[int], dropped: int, goal: float) -> bool:
        """Stop as soon as dropping the attribute has brought back too many conflicts."""
        rest = [attribute for attribute in chosen if attribute != dropped]
        return self._conflicts.stays_within(chosen, rest, -goal / 2)

    def _quick_removals(self) -> dict[int, float]:
        return removals_from_lists(self.space, lambda listed: -2 * listed.size)

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        return merits_of_all_but_one(self.space, outside, group, _minus_conflicts)

    def _evaluate(self, attributes: Sequence[int]) -> float:
        return -2 * self._conflicts.count(attributes)


class Correlation(Entropy):
    name = "correlation"
    metric = "chebyshev"
    is_loss = False

    @staticmethod
    def score_of(merit: float, class_sizes: Array) -> float:
        size = int(class_sizes.sum())
        return (size**2 - int(class_sizes @ class_sizes) + merit) / max(size**2 - size, 1)
