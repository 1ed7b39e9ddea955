"""`fuzzy`: the mean distance to the nearest object of another class."""

from collections.abc import Sequence

from duckrough.arrays import from_fixed_point
from duckrough.granulation.nearest import NearestEnemies
from duckrough.granulation.ruler import NO_ATTRIBUTE
from duckrough.granulation.workers import Workers
from duckrough.reduction.measure import Measure
from duckrough.table.encoded import DecisionTable


class Fuzzy(Measure):
    slack = 1e-13

    def __init__(self, table: DecisionTable, workers: Workers) -> None:
        super().__init__(table)
        self._enemies = NearestEnemies(table, workers)

    def score(self, merit: float) -> float:
        return merit

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        sums = from_fixed_point(self._enemies.sums(chosen, candidates))
        merits: list[float] = (sums / self.table.size).tolist()
        return merits

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if len(attributes) <= 1:
            return self.additions([], attributes)[0] if attributes else 0.0
        return self.additions(attributes, [NO_ATTRIBUTE])[0]
