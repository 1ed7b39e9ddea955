"""`dependency` at beta = 1, where one conflict is enough to know about an object."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList, list_conflicts
from duckrough.granulation.conflicts.draws import draw_sample
from duckrough.granulation.conflicts.removals import removals_from_lists
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.witnesses import boundary_with
from duckrough.measures.base import Measure
from duckrough.measures.boundaries import Boundaries
from duckrough.measures.per_object import merits_of_all_but_one, positives
from duckrough.options import Options
from duckrough.runtime.arrays import Array

_SCANNED_PER_LISTED = 40  # Pairs that a scan rules out while a candidate filters one of a list.
_SHORTEST_LIST = 100_000  # Where only a shorter one would pay, the scans are quick anyway.


class PositiveRegion(Measure):
    """The merit is the number of objects without a conflict."""

    name = "dependency"

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        self.perfect_merit = self.table.size
        self._boundaries = Boundaries(self.table)
        self._listed: ConflictList | None = None  # The conflicts of the last round, if few.

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        sizes = np.count_nonzero(self._boundary_with(chosen, candidates), axis=1)
        merits: list[float] = (self.table.size - sizes).tolist()
        return merits

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        if (listed := self._list_on(chosen)) is None:
            boundaries = self._boundary_with(chosen, candidates)
        else:
            boundaries = np.array(
                [listed.narrowed([added]).of_each_object() > 0 for added in candidates]
            )
        sizes = np.count_nonzero(boundaries, axis=1)
        best = int(sizes.argmin())
        self._boundaries.remember([*chosen, candidates[best]], boundaries[best])
        self.remember([*chosen, candidates[best]], self.table.size - int(sizes[best]))
        return candidates[best]

    def _list_on(self, chosen: Sequence[int]) -> ConflictList | None:
        """All their conflicts, if it costs less to filter those than to scan for the objects."""
        if self._listed is None or not set(chosen).issuperset(self._listed.attributes):
            if (longest := self._longest_list(chosen)) < _SHORTEST_LIST:
                return None
            if draw_sample(self.space, chosen, plan.least_rate(self.table)).high_estimate > longest:
                return None
            self._listed = list_conflicts(self.space, chosen, self._boundaries.around(chosen))
        self._listed = self._listed.narrowed(chosen)
        return self._listed

    def _longest_list(self, chosen: Sequence[int]) -> float:
        """A scan spends its time on the objects that lose their last conflict, as they meet all."""
        before, now = (len(self._boundaries.around(own)) for own in (chosen[:-1], chosen))
        per_candidate = (before - now) * now / (self.table.width - len(chosen))
        # No sample and no earlier list take memory beside it, so it may be twice as long.
        return min(per_candidate / _SCANNED_PER_LISTED, 2 * plan.longest_list(self.table))

    def _merit_of_list(self, listed: ConflictList) -> float:
        return self.table.size - int(np.count_nonzero(listed.of_each_object()))

    def _quick_removals(self) -> dict[int, float]:
        return removals_from_lists(self.space, self._merit_of_list)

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
