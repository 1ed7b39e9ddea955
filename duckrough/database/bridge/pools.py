"""The pools that running queries fill, and the UDFs through which they do."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import Udf, value_udf
from duckrough.options import parse_options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.parking import Parking
from duckrough.sql.arrow_forms import plain_array
from duckrough.table.files.arff import with_outputs
from duckrough.table.pool import Pool
from duckrough.table.source import Source


@dataclass
class Filling:
    names: list[str]
    types: list[str]
    options: dict[str, Any] | None  # None if all rows are to be kept.
    lock: threading.Lock = field(default_factory=threading.Lock)

    @lazy_property
    def pool(self) -> Pool:
        if self.options is None:
            return Pool(self.types, None)
        given = dict(self.options)
        outputs = given.pop("outputs")
        return Pool(self.types, with_outputs(parse_options(given), outputs))

    def source(self) -> Source:
        with self.lock:  # A lateral join may give it to several jobs.
            return self._source

    @lazy_property
    def _source(self) -> Source:
        if self.pool.size:
            return self.pool.source()
        no_rows = pa.StructArray.from_arrays([pa.nulls(0)] * len(self.names), self.names)
        return Source.of(no_rows, self.types)


_fillings: Parking[Filling] = Parking()


def take_pools(fields: dict[str, Any], job: object) -> None:
    """Put each pool in the place of its number. A second source has one of its own."""
    for name, value in fields.items():
        if name == "pool":
            fields[name] = _fillings.get_while(value.as_py(), job)
        elif isinstance(value, pa.StructScalar) and "pool" in value.type.names:
            fields[name] = dict(value)
            take_pools(fields[name], job)


def _open(columns: dict[str, list[str]], options: dict[str, Any] | None) -> int:
    return _fillings.add(Filling(columns["names"], columns["types"], options))


def _add(number: int, cells: pa.StructArray, positions: Array) -> None:
    filling = _fillings.get(number)
    try:
        with filling.lock:
            filling.pool.add(cells, positions)
    except BaseException:
        _fillings.drop(number)
        raise


def _fill(*arguments: pa.ChunkedArray) -> pa.Array:
    numbers, positions = arguments[0].to_numpy(), arguments[1].to_numpy() - 1
    (cells,) = arguments[2].chunks
    try:
        if (numbers == numbers[0]).all():
            _add(int(numbers[0]), cells, positions)
        else:  # A lateral join fills several pools at once.
            for number in np.unique(numbers).tolist():
                rows = np.flatnonzero(numbers == number)
                _add(number, plain_array(cells).take(rows), positions[rows])
    except Exception as error:
        return pa.repeat(error_line(error), len(cells))
    return pa.nulls(len(cells), pa.string())


POOL_UDFS = {
    "__rough_open_pool": value_udf(_open, pa.int64(), has_effects=True),
    "__rough_fill_pool": Udf(_fill, pa.string()),
}
