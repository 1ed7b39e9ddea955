"""The rows that a call was given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown, unknown_column
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.columns import Column

_MOST_JOINED_CELLS = 1_000_000  # Some megabytes. A larger table is not copied.


@dataclass(frozen=True)
class Population:
    """What is known of a whole source, when only a pool of its rows was kept."""

    decision: str
    positions: Array  # [pooled row]: its position in the whole source, from 0
    strata: Array  # [pooled row]: its class, or 0 for all if the decision may be a number
    sizes: Array  # [stratum], and last the number of rows without a decision
    ranges: Array  # [column, low or high]

    def weights(self) -> Array:
        """How many rows of the source each pooled row stands for."""
        weights: Array = self.sizes[self.strata] / np.bincount(self.strata)[self.strata]
        return weights


@dataclass(frozen=True)
class Source:
    columns: list[Column]
    population: Population | None = None
    given_weights: Array | None = None  # [row], by the option `weight`

    @classmethod
    def of(cls, rows: pa.StructArray | pa.ChunkedArray, types: Sequence[str]) -> "Source":
        """From the rows as DuckDB sends them, and the SQL type of each column."""
        batches = rows.chunks if isinstance(rows, pa.ChunkedArray) else [rows]
        if len(batches) > 1 and len(rows) * len(types) <= _MOST_JOINED_CELLS:
            batches = [pa.concat_arrays(batches)]  # Or each use of a column would join its own.
        # Not `flatten`, which aborts the process on a UNION.
        fields = ([batch.field(index) for batch in batches] for index in range(len(types)))
        columns = (own[0] if len(own) == 1 else pa.chunked_array(own) for own in fields)
        return cls(list(map(Column, rows.type.names, types, columns)))

    @property
    def size(self) -> int:
        return len(self.columns[0])

    @property
    def types(self) -> dict[str, str]:
        return {column.name: column.sql_type for column in self.columns}

    @property
    def weights(self) -> Array:
        """1 for each row, unless they are given or the rows are a pool of a larger source."""
        if self.given_weights is not None:
            return self.given_weights
        return np.ones(self.size) if self.population is None else self.population.weights()

    @property
    def positions(self) -> Array:
        """Each row's position in the whole source, from 0."""
        return np.arange(self.size) if self.population is None else self.population.positions

    @lazy_property
    def _by_name(self) -> dict[str, Column]:
        # SQL ignores the case of ASCII letters only, so an exact match comes first.
        by_name = {column.name.lower(): column for column in self.columns}
        return by_name | {column.name: column for column in self.columns}

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name, self._by_name.get(name.lower()))

    def column(self, name: str, option: str) -> Column:
        column = self.find(name)
        if column is None:
            raise unknown_column(name, option, (column.name for column in self.columns))
        return column

    def take(self, rows: Array) -> "Source":
        """Some rows as a source of their own, such as those that a cross-validation learns from."""
        return Source(
            [Column(item.name, item.sql_type, item.cells.take(rows)) for item in self.columns]
        )

    def names(self, given: Iterable[str], option: str) -> list[str]:
        """The source's own spelling of the names in an option."""
        return list(dict.fromkeys(self.column(name, option).name for name in given))

    def by_column(self, given: Mapping[str, float] | None, option: str) -> dict[str, float]:
        """An option's map, under the source's own spelling of the names."""
        found: dict[str, float] = {}
        for key, value in (given or {}).items():
            if found.setdefault(name := self.column(key, option).name, value) != value:
                raise RoughError(f"{option} names the column {shown(name)} twice; name it once")
        return found


def refuse_repeated_header(source: Source) -> None:
    """As when files were joined end to end, which leaves every column text."""
    columns = source.columns
    if len(columns) > 1 and all(
        column.kind == "text" and column.name in column.categories.words.to_pylist()
        for column in columns
    ):
        raise RoughError(
            f"each column name, such as {shown(columns[0].name)}, is also a value in its column; "
            "remove the repeated header, or if the file has none use a view on "
            "read_csv('file.csv', header = false)"
        )
