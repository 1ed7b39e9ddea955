"""What the search asks of a measure."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import ClassVar

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property

_GROUPS = 8
_SMALLEST_GROUP = 3  # Fewer attributes are quicker one by one.


class Measure(ABC):
    """Gives each set of attributes a merit, where higher is better.

    A merit is a count wherever the measure allows, so that comparing two is exact. `score` turns
    it into the figure that users see.
    """

    name: ClassVar[str]
    metric: ClassVar[str | None] = None  # The only one that it is defined on, if any.
    is_loss = False  # Whether a lower score is the better one.
    is_monotone = True
    slack = 0.0  # Merits this close are equal.
    perfect_merit: float | None = None  # No set can do better.

    def __init__(self, space: Space, options: Options) -> None:
        self.space, self.table, self.options = space, space.table, options
        self._merits: dict[frozenset[int], float] = {}

    @abstractmethod
    def _evaluate(self, attributes: Sequence[int]) -> float: ...

    @abstractmethod
    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        """The merit of the chosen attributes with each candidate added."""

    @staticmethod
    def merit_of_counts(neighbors: Array, same_class: Array, beta: float) -> int:
        """What these objects add to the merit, for a measure that follows from N and S alone."""
        raise NotImplementedError

    @staticmethod
    def score_of(merit: float, class_sizes: Array) -> float:
        return abs(merit) / max(int(class_sizes.sum()), 1)

    @classmethod
    def improvement(cls, before: float, after: float) -> float:
        """The gain from one score to another."""
        return before - after if cls.is_loss else after - before

    @classmethod
    def gains(cls, scores: Sequence[float | None]) -> list[float | None]:
        """From each score to the next, where both are known."""
        return [
            None if before is None or after is None else cls.improvement(before, after)
            for before, after in pairwise(scores)
        ]

    def score(self, merit: float) -> float:
        return self.score_of(merit, self.table.class_sizes)

    def merit(self, attributes: Sequence[int]) -> float:
        key = frozenset(attributes)
        if key not in self._merits:
            self._merits[key] = self._evaluate(attributes)
        return self._merits[key]

    def steps(self, attributes: Sequence[int]) -> list[float]:
        """The merit of no attribute, of the first, of the first two, and so on."""
        return [self.merit(attributes[:length]) for length in range(len(attributes) + 1)]

    def remember(self, attributes: Sequence[int], merit: float) -> None:
        self._merits[frozenset(attributes)] = merit

    def knows(self, attributes: Sequence[int]) -> bool:
        return frozenset(attributes) in self._merits

    def known_conflicts(self, attributes: Sequence[int]) -> Array | None:
        """How many conflicts each object has, if the search has found that out on its way."""
        has_none = self.knows(attributes) and self.merit(attributes) == self.perfect_merit
        return np.zeros(self.table.size, np.int64) if has_none else None

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        """The best candidate, and the earliest of equals. They are all the other attributes."""
        merits = self.additions(chosen, candidates)
        top = max(merits) - self.slack
        best, merit = next(pair for pair in zip(candidates, merits, strict=True) if pair[1] >= top)
        self.remember([*chosen, best], merit)
        return best

    def removals(self) -> list[float]:
        """The merit of all attributes but one, for each.

        A scan for each would cost the square of the width. So a wide table has a fixed number of
        groups, and one scan on the attributes outside a group serves all of its members.
        """
        everything = list(range(self.table.width))
        merits: list[float] = []
        quick = self._quick_removals()
        size = 1 if len(everything) < _GROUPS * _SMALLEST_GROUP else -(-len(everything) // _GROUPS)
        for start in range(0, len(everything), size):
            group = everything[start : start + size]
            outside = everything[:start] + everything[start + size :]
            if all(at in quick for at in group):
                merits += (quick[at] for at in group)
            elif len(group) == 1:
                merits.append(self.merit(outside))
            elif self.is_monotone and self.merit(outside) == self.full_merit:
                merits += [self.merit(outside)] * len(group)
            else:
                merits += self._all_but_one(outside, group)
        return merits

    def _quick_removals(self) -> dict[int, float]:
        """Those of `removals` that the measure has a quicker way to, by attribute."""
        return {}

    @abstractmethod
    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        """For each of the group, the merit of the rest of it and the attributes outside."""

    def reaches_without(self, chosen: Sequence[int], dropped: int, goal: float) -> bool:
        """A trial of pruning needs only yes or no, and a few objects often prove the no."""
        rest = [attribute for attribute in chosen if attribute != dropped]
        is_cheap = len(rest) < 2 or self.knows(rest)
        if not is_cheap and any(most < goal for most in self._ceilings(rest, dropped, goal)):
            return False
        return self.merit(rest) >= goal

    def _ceilings(self, rest: Sequence[int], dropped: int, goal: float) -> Iterator[float]:
        """Upper bounds on the merit of the rest, from ever more objects."""
        return iter(())

    @lazy_property
    def full_merit(self) -> float:
        return self.merit(range(self.table.width))

    def goal(self, tolerance: float) -> float:
        return lowest_merit(self.full_merit, self.merit([]), tolerance) - self.slack


def lowest_merit(full: float, empty: float, tolerance: float) -> float:
    """The goal. A tolerance counts as the decimal that the user wrote, so 0.29 of 100 is 29."""
    allowance = Fraction(repr(tolerance)) * Fraction(abs(full - empty))
    return full - (math.floor(allowance) if isinstance(full, int) else float(allowance))
