"""Which attributes say the same as another."""

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.table.encoded import DecisionTable

_SAME_ORDER = 0.999  # A rank correlation. It is under 1, since a copy is often rounded.


class Copies:
    def __init__(self, table: DecisionTable) -> None:
        self._table = table
        self._known: dict[int, tuple[Array, Array]] = {}

    def are_copies(self, first: int, second: int) -> bool:
        """Numbers in the same or the opposite order, or categories under other names."""
        (codes, ranks), (other_codes, other_ranks) = self._ranked(first), self._ranked(second)
        table = self._table
        if table.categorical[first] or table.categorical[second]:
            count = codes.max() + 1
            if count != other_codes.max() + 1 or 2 * count > len(codes):
                return False
            renamed = np.empty(count, np.int64)
            renamed[codes] = other_codes
            return bool((renamed[codes] == other_codes).all())
        return bool(
            abs(ranks @ other_ranks) >= _SAME_ORDER
            and (np.isnan(table.values[first]) == np.isnan(table.values[second])).all()
        )

    def are_twins(self, first: int, second: int) -> bool:
        """Copies that also lie alike: categories, or a number in two units."""
        pair, table = [first, second], self._table
        if not self.are_copies(first, second) or table.categorical[pair].sum() == 1:
            return False
        if table.categorical[first]:
            return True
        values = table.values[pair][:, ~np.isnan(table.values[first])]
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(values)[0, 1]) >= _SAME_ORDER)

    def original(self, attribute: int, chosen: list[int]) -> int:
        """The first of the chosen that an attribute is a copy of, or else itself."""
        return next((other for other in chosen if self.are_copies(attribute, other)), attribute)

    def _ranked(self, attribute: int) -> tuple[Array, Array]:
        """Each object's place among the distinct values, and its rank in a vector of length 1."""
        if attribute not in self._known:
            values = self._table.values[attribute]
            codes, counts = tie_groups(values)
            is_present = ~np.isnan(values)
            ranks = (mid_ranks(counts)[codes] - is_present.sum() / 2) * is_present
            self._known[attribute] = codes, ranks / (np.linalg.norm(ranks) or 1)
        return self._known[attribute]
