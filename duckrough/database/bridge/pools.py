"""The pools that running queries fill, and the UDFs through which they do."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import arrow_udf, by_receiver, udf
from duckrough.files.arff import with_outputs
from duckrough.options import DECISIONS, OPTIONS, parse_options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.parking import Parking
from duckrough.sql.names import columns_of
from duckrough.table.columns import Column
from duckrough.table.pool import Pool, capacity
from duckrough.table.source import Source

_OTHER_MACROS = (
    "this database stores the macros of another duckrough; call duckrough.register on this cursor"
)


def no_rows(names: list[str]) -> pa.StructArray:
    return pa.StructArray.from_arrays([pa.nulls(0)] * len(names), names)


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
        options = parse_options(given, OPTIONS | {"decision": DECISIONS})
        return Pool(self.types, with_outputs(options, outputs))

    def add(self, cells: pa.StructArray, positions: Array, hashes: Array) -> None:
        self.pool.add(cells, positions, hashes)

    def source(self) -> Source:
        with self.lock:  # A lateral join may give it to several jobs.
            return self._source

    @lazy_property
    def _source(self) -> Source:
        if self.pool.size:
            return self.pool.source()
        return Source.of(no_rows(self.names), self.types)


@dataclass
class Keeping(Filling):
    """Keeps the batches as they came, since to order or join them would copy the whole table.

    Its `source` has the columns, but no rows.
    """

    batches: list[pa.StructArray] = field(default_factory=list)

    def add(self, cells: pa.StructArray, positions: Array, hashes: Array) -> None:
        self.batches.append(cells)

    def column(self, index: int) -> Column:
        cells = pa.chunked_array([batch.field(index) for batch in self.batches])
        return Column(self.names[index], self.types[index], cells)


@dataclass
class Counting:
    """Takes a pool's place in a second scan, and keeps no row once it is counted."""

    types: list[str]
    counter: int | None  # None if there is nothing to count.
    lock: threading.Lock = field(default_factory=threading.Lock)
    waiting: list[pa.StructArray] = field(default_factory=list)

    def add(self, cells: pa.StructArray, positions: Array, hashes: Array) -> None:
        self.waiting.append(cells)
        if sum(map(len, self.waiting)) > capacity(len(self.types), None):
            self._count()

    def finish(self) -> None:
        self._count()
        if self.counter is not None:
            counters.drop(self.counter)

    def _count(self) -> None:
        waiting, self.waiting = self.waiting, []
        if waiting and self.counter is not None:
            counters.get(self.counter)(Source.of(pa.chunked_array(waiting), self.types))


_fillings: Parking[Filling | Counting] = Parking()
counters: Parking[Callable[[Source], None]] = Parking()


def take_pools(fields: dict[str, Any], job: object) -> None:
    """Put each pool in the place of its number. A second source has one of its own."""
    for name, value in fields.items():
        if name == "pool":
            fields[name] = _fillings.get_while(value.as_py(), job)
        elif isinstance(value, pa.StructScalar) and "pool" in value.type.names:
            fields[name] = dict(value)
            take_pools(fields[name], job)


@udf("__rough_columns_of", pa.struct(dict.fromkeys(("names", "types"), pa.list_(pa.string()))))
def _columns_of(row_type: str, *fingerprint: str) -> dict[str, list[str]]:
    """A macro adds its fingerprint, which only the extension looks at."""
    return columns_of(row_type)


@udf("__rough_open_pool", pa.int64())
def _open(columns: dict[str, list[str]], options: dict[str, Any] | None) -> int:
    if options is not None and "counter" in options:
        return _fillings.add(Counting(columns["types"], options["counter"]))
    kind = Keeping if columns["names"][-1] == "__rough_ranks" else Filling
    return _fillings.add(kind(columns["names"], columns["types"], options))


@arrow_udf("__rough_fill_pool", pa.string())
def _fill(*arguments: pa.ChunkedArray) -> pa.Array:
    """Takes the pools' numbers and the rows' positions, hashes and cells. Gives any error."""
    if len(arguments) != 4:
        return pa.repeat(_OTHER_MACROS, len(arguments[0]))
    positions, hashes = arguments[1].to_numpy() - 1, arguments[2].to_numpy()
    for number, rows, cells in by_receiver(arguments[0], arguments[3]):
        try:
            filling = _fillings.get(number)
            with filling.lock:
                filling.add(cells, positions[rows], hashes[rows])
        except Exception as error:
            _fillings.drop(number)
            return pa.repeat(error_line(error), len(positions))
    return pa.nulls(len(positions), pa.string())
