"""The objects that have a conflict, on each set of attributes that a search has passed."""

from collections.abc import Iterator, Sequence

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.encoded import DecisionTable

_GROWTH = 3


class Boundaries:
    """An object without a conflict has none on more attributes, so later scans leave it out."""

    def __init__(self, table: DecisionTable) -> None:
        self._known = {frozenset[int](): np.full(table.size, table.enemy_pairs > 0)}

    def remember(self, attributes: Sequence[int], has_conflict: Array) -> None:
        self._known[frozenset(attributes)] = has_conflict.astype(bool)

    def around(self, attributes: Sequence[int]) -> Array:
        """Objects among which are all that have a conflict on these attributes."""
        wanted = frozenset(attributes)
        nearest = max((known for known in self._known if known <= wanted), key=len)
        return np.flatnonzero(self._known[nearest])

    def suspects(self, attributes: Sequence[int], fewest: float) -> Iterator[Array]:
        """Growing sets of more than the fewest objects, all smaller than `around`.

        Those that kept a conflict longest are the likeliest to get one back.
        """
        most = len(self.around(attributes))
        for has_conflict in sorted(self._known.values(), key=np.count_nonzero):
            if fewest < (size := int(np.count_nonzero(has_conflict))) < most:
                yield np.flatnonzero(has_conflict)
                fewest = _GROWTH * size
