"""The measures that count conflicts: `entropy` and `correlation`."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.conflicts import Conflicts
from duckrough.granulation.space import Space
from duckrough.reduction.measure import Measure


class Entropy(Measure):
    """The merit is minus the number of conflicts."""

    perfect_merit = 0

    def __init__(self, space: Space, rounds: int = 0) -> None:
        super().__init__(space.table)
        self._conflicts = Conflicts(space, rounds)

    def score(self, merit: float) -> float:
        return 2 * abs(merit) / max(self.table.size**2, 1)

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        return [self.merit([*chosen, candidate]) for candidate in candidates]

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        """Bound every candidate from below, and count exactly only those that can still win."""
        bounds = self._conflicts.lower_bounds(chosen, candidates)
        best = (self.table.enemy_pairs + 1, 0)
        for position in np.argsort(bounds, kind="stable"):
            candidate = candidates[position]
            if (bounds[position], candidate) > best:
                break
            best = min(best, (self._conflicts.count([*chosen, candidate]), candidate))
        self.remember([*chosen, best[1]], -best[0])
        return best[1]

    def reaches_without(self, chosen: Sequence[int], dropped: int, goal: float) -> bool:
        """Stop as soon as dropping the attribute has brought back too many conflicts."""
        rest = [attribute for attribute in chosen if attribute != dropped]
        if len(rest) < 2 or self.knows(rest):
            return self.merit(rest) >= goal
        merit = self.merit(chosen)
        for returned in self._conflicts.returning(chosen, rest):
            merit -= returned
            if merit < goal:
                return False
        self.remember(rest, merit)
        return True

    def _evaluate(self, attributes: Sequence[int]) -> float:
        return -self._conflicts.count(attributes)


class Correlation(Entropy):
    def score(self, merit: float) -> float:
        size = self.table.size
        return 2 * (self.table.enemy_pairs + merit) / max(size**2 - size, 1)
