"""`dependency` at beta = 1, where one conflict is enough to know about an object."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.witnesses import boundary_with
from duckrough.measures.base import Measure
from duckrough.measures.per_object import merits_of_all_but_one, positives
from duckrough.options import Options
from duckrough.runtime.arrays import Array


class PositiveRegion(Measure):
    """The merit is the number of objects without a conflict."""

    name = "dependency"

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        self.perfect_merit = self.table.size
        everyone = np.full(self.table.size, self.table.enemy_pairs > 0)
        # An object that is positive on some attributes stays so on more.
        self._boundaries: dict[frozenset[int], Array] = {frozenset(): everyone}

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        sizes = np.count_nonzero(self._boundary_with(chosen, candidates), axis=1)
        merits: list[float] = (self.table.size - sizes).tolist()
        return merits

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        boundaries = self._boundary_with(chosen, candidates)
        position = int(np.count_nonzero(boundaries, axis=1).argmin())
        self._boundaries[frozenset([*chosen, candidates[position]])] = boundaries[position].copy()
        return candidates[position]

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        return merits_of_all_but_one(self.space, outside, group, partial(positives, 1.0))

    def _evaluate(self, attributes: Sequence[int]) -> float:
        boundary = self._boundaries.get(frozenset(attributes))
        if boundary is not None:
            return self.table.size - int(np.count_nonzero(boundary))
        if len(attributes) == 1:
            return self.additions([], attributes)[0]
        return self.additions(attributes, [NO_ATTRIBUTE])[0]

    def _boundary_with(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        wanted = frozenset(chosen)
        nearest = max((known for known in self._boundaries if known <= wanted), key=len)
        return boundary_with(
            self.space, chosen, np.flatnonzero(self._boundaries[nearest]), candidates
        )
