"""The rows that a call was given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from duckrough.arrays import Array
from duckrough.errors import unknown_column
from duckrough.table.columns import Column


@dataclass(frozen=True)
class Population:
    """What SQL found out about a whole source of which only a pool of rows was read."""

    class_sizes: Array  # For each row of the pool, how many rows of the source it stands for.
    ranges: Mapping[str, tuple[float, float]]

    @property
    def size(self) -> int:
        return round(self.class_sizes.sum())


@dataclass(frozen=True)
class Source:
    columns: list[Column]

    @property
    def size(self) -> int:
        return len(self.columns[0])

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        # SQL ignores the case of ASCII letters only, so an exact match comes first.
        by_name = {column.name.lower(): column for column in self.columns}
        return by_name | {column.name: column for column in self.columns}

    def get(self, name: str) -> Column | None:
        found = self._by_name.get(name)
        return self._by_name.get(name.lower()) if found is None else found

    def column(self, name: str, option: str) -> Column:
        found = self.get(name)
        if found is None:
            raise unknown_column(name, option, (column.name for column in self.columns))
        return found

    def names(self, given: Iterable[str], option: str) -> list[str]:
        """The source's own spelling of the names in an option."""
        return list(dict.fromkeys(self.column(name, option).name for name in given))
