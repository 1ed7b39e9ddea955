"""`dependency` at beta = 1, where one conflict is enough to know about an object."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from duckrough.granulation.conflicts.removals import lists_without_each
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.witnesses import boundary_with
from duckrough.measures.base import Measure
from duckrough.measures.boundaries import Boundaries
from duckrough.measures.per_object import merits_of_all_but_one, positives
from duckrough.options import Options
from duckrough.runtime.arrays import Array


class PositiveRegion(Measure):
    """The merit is the number of objects without a conflict."""

    name = "dependency"

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        self.perfect_merit = self.table.size
        self._boundaries = Boundaries(self.table)

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        sizes = np.count_nonzero(self._boundary_with(chosen, candidates), axis=1)
        merits: list[float] = (self.table.size - sizes).tolist()
        return merits

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        boundaries = self._boundary_with(chosen, candidates)
        sizes = np.count_nonzero(boundaries, axis=1)
        best = int(sizes.argmin())
        self._boundaries.remember([*chosen, candidates[best]], boundaries[best])
        self.remember([*chosen, candidates[best]], self.table.size - int(sizes[best]))
        return candidates[best]

    def _quick_removals(self) -> dict[int, float]:
        merits: dict[int, float] = {}
        for group, listed in lists_without_each(self.space):
            merits |= dict.fromkeys(
                group, self.table.size - int(np.count_nonzero(listed.of_each_object()))
            )
        return merits

    def _ceilings(self, rest: Sequence[int], dropped: int, goal: float) -> Iterator[float]:
        for suspects in self._boundaries.suspects(rest, self.table.size - goal):
            boundary = boundary_with(self.space, rest, suspects, [NO_ATTRIBUTE])
            yield self.table.size - int(np.count_nonzero(boundary))

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        return merits_of_all_but_one(self.space, outside, group, partial(positives, 1.0))

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if not len(attributes):
            return self.table.size - len(self._boundaries.around([]))
        if len(attributes) == 1:
            return self.additions([], attributes)[0]
        return self.additions(attributes, [NO_ATTRIBUTE])[0]

    def _boundary_with(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        return boundary_with(self.space, chosen, self._boundaries.around(chosen), candidates)
