"""`fuzzy`: the mean distance to the nearest object of another class."""

from collections.abc import Iterator, Sequence

import numpy as np

from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.nearest_enemies import NearestEnemies
from duckrough.measures.base import Measure
from duckrough.options import Options
from duckrough.runtime.arrays import Array, fixed_point_sums, from_fixed_point
from duckrough.runtime.lanes import WIDTH

_STEPS = (128, 8)  # A trial of pruning first looks at one object in so many.


class Fuzzy(Measure):
    name = "fuzzy"
    metric = "chebyshev"
    slack = 1e-13

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        self._enemies = NearestEnemies(space.table, space.workers)

    @staticmethod
    def score_of(merit: float, class_sizes: Array) -> float:
        return merit

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        return self._means(self._enemies.round_sums(chosen, candidates))

    def _ceilings(self, rest: Sequence[int], dropped: int, goal: float) -> Iterator[float]:
        """No object gains by the drop, so the loss of some is a part of the whole loss."""
        for step in _STEPS:
            if step * WIDTH <= self.table.size:
                objects = np.arange(0, self.table.size, step)
                sums = self._enemies.sums(rest, [dropped, NO_ATTRIBUTE], objects=objects)
                before, after = self._means(sums)
                yield self.merit([*rest, dropped]) - (before - after) + self.slack

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        return self._means(self._enemies.sums(outside, group, all_but_one=True))

    def _means(self, sums: Array) -> list[float]:
        merits: list[float] = (from_fixed_point(sums) / self.table.size).tolist()
        return merits

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if len(attributes) <= 1:
            return self._means(self._enemies.sums([], attributes))[0] if attributes else 0.0
        if len(attributes) == self.table.width:
            return self._means(fixed_point_sums(self._enemies.limits[None]))[0]
        return self._means(self._enemies.sums(attributes, [NO_ATTRIBUTE]))[0]
