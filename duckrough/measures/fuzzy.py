"""`fuzzy`: the mean distance to the nearest object of another class."""

from collections.abc import Sequence

from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.nearest_enemies import NearestEnemies
from duckrough.measures.base import Measure
from duckrough.options import Options
from duckrough.runtime.arrays import Array, from_fixed_point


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
        return self._means(self._enemies.sums(chosen, candidates))

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        return self._means(self._enemies.sums(outside, group, all_but_one=True))

    def _means(self, sums: Array) -> list[float]:
        merits: list[float] = (from_fixed_point(sums) / self.table.size).tolist()
        return merits

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if len(attributes) <= 1:
            return self.additions([], attributes)[0] if attributes else 0.0
        return self.additions(attributes, [NO_ATTRIBUTE])[0]
