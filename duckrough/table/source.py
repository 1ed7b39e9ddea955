"""The rows that a call was given."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from duckrough.arrays import Array
from duckrough.errors import unknown_column
from duckrough.lazy import lazy_property
from duckrough.table.columns import Column


@dataclass(frozen=True)
class Population:
    """What SQL found out about a whole source, when only a pool of its rows was read."""

    decision: str
    strata: Array  # [pooled row]: its class, as SQL grouped them
    sizes: Array  # [stratum]
    ranges: Array  # [column, low or high]

    def weights(self) -> Array:
        """How many rows of the source each pooled row stands for."""
        weights: Array = self.sizes[self.strata] / np.bincount(self.strata)[self.strata]
        return weights


@dataclass(frozen=True)
class Source:
    columns: list[Column]
    population: Population | None = None

    @property
    def size(self) -> int:
        return len(self.columns[0])

    @lazy_property
    def _by_name(self) -> dict[str, Column]:
        # SQL ignores the case of ASCII letters only, so an exact match comes first.
        by_name = {column.name.lower(): column for column in self.columns}
        return by_name | {column.name: column for column in self.columns}

    def column(self, name: str, option: str) -> Column:
        for spelling in (name, name.lower()):
            if spelling in self._by_name:
                return self._by_name[spelling]
        raise unknown_column(name, option, (column.name for column in self.columns))

    def names(self, given: Iterable[str], option: str) -> list[str]:
        """The source's own spelling of the names in an option."""
        return list(dict.fromkeys(self.column(name, option).name for name in given))
