"""A tracked table's rows, in the form in which they are stored."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lazy import pc
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Encoded, Fit
from duckrough.table.target import Classes
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.reduct.state import Outsiders

# A row's cells: two hashes, and then floats: its class, its attributes, and the counters.
DIGEST, IDENTITY, LABEL, VALUES = range(4)
NO_OBJECT = -1  # The class of a row that is skipped.
# A row's counts: N and S on all attributes, and on the reduct. On no attribute they are 0.
FULL, REDUCT = slice(0, 2), slice(2, 4)
_NO_KEY, _KEY_PREFIX = "", "="


@dataclass(frozen=True)
class Rows:
    cells: Array  # uint64 [row, cell], so that they compare bit for bit
    counts: Array  # int32 [row, 4]
    keys: pa.Array  # large_string, with a prefix that tells an empty key from none

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def floats(self) -> Array:
        return self.cells.view(np.float64)

    @property
    def labels(self) -> Array:
        return self.floats[:, LABEL].astype(np.int32)

    @property
    def is_object(self) -> Array:
        found: Array = self.floats[:, LABEL] != NO_OBJECT
        return found

    @property
    def key_texts(self) -> pa.Array:
        return pc.if_else(pc.equal(self.keys, _NO_KEY), None, pc.utf8_slice_codeunits(self.keys, 1))

    def take(self, rows: Array) -> "Rows":
        return Rows(self.cells.take(rows, 0), self.counts.take(rows, 0), self.keys.take(rows))

    def section(self, start: int, stop: int) -> "Rows":
        return Rows(self.cells[start:stop], self.counts[start:stop], self.keys[start:stop])

    def table(
        self, fit: Fit, objects: Array | None = None, attributes: Sequence[int] | None = None
    ) -> DecisionTable:
        """The decision table of some rows or all, which must be objects."""
        objects = np.arange(len(self)) if objects is None else objects
        attributes = range(len(fit.attributes)) if attributes is None else attributes
        values = np.empty((len(attributes), len(objects)))
        _gather(self.floats, objects, np.array(attributes, np.int64), values)
        target = Classes(self.labels[objects], fit.decision.absent(0).names)
        return fit.project(attributes).table_of(values, target)


def join_rows(*parts: Rows) -> Rows:
    return Rows(
        np.concatenate([part.cells for part in parts]),
        np.concatenate([part.counts for part in parts]),
        pa.concat_arrays([part.keys for part in parts]),
    )


def prefixed_keys(texts: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(texts.cast(pa.large_string()), 0, 0, _KEY_PREFIX).fill_null(
        _NO_KEY
    )


def blank_rows(size: int, width: int) -> Rows:
    """Rows that are no objects, with `width` cells after the class."""
    floats = np.full((size, VALUES + width), np.nan)
    floats[:, :LABEL], floats[:, LABEL] = 0, NO_OBJECT
    keys = pa.repeat(pa.scalar(_NO_KEY, pa.large_string()), size)
    return Rows(floats.view(np.uint64), np.zeros((size, 4), np.int32), keys)


def make_rows(delivery: Delivery, encoded: Encoded, outsiders: Outsiders, workers: Workers) -> Rows:
    """Not counted yet."""
    source, table, objects, fit = delivery.source, encoded.table, encoded.rows, encoded.fit
    rows = blank_rows(len(delivery), table.width + len(outsiders.counters))
    rows.cells[:, DIGEST], rows.cells[:, IDENTITY] = delivery.digests, delivery.identities
    floats = rows.floats
    floats[objects, LABEL] = table.labels
    ends = np.linspace(0, table.size, workers.threads + 1).astype(int).tolist()
    workers.each(
        lambda part: _scatter(table.values, objects, ends[part], ends[part + 1], floats),
        workers.threads,
        4 * table.values.size,
    )
    for cell, (name, offset) in enumerate(outsiders.counters.items(), VALUES + table.width):
        labelled = fit.decision.known_rows(source.column(fit.decision.name, "decision"))
        with suppress(RoughError):  # A column that is left out, or gone, cannot stop a fold.
            numbers = source.column(name, "attributes").on_rows(labelled).numbers(offset)
            floats[labelled, cell] = np.where(np.isnan(numbers), np.nan, numbers)
    if fit.options.key is None:
        return rows
    keys = prefixed_keys(source.column(fit.options.key, "key").text)
    return Rows(rows.cells, rows.counts, keys)


@kernel
def _scatter(values: Array, objects: Array, lo: int, hi: int, floats: Array) -> None:
    """In blocks that stay in the cache. Equal values get equal bits: one zero, and one NaN."""
    for start in range(lo, hi, 64):
        for attribute in range(len(values)):
            for member in range(np.uint64(start), np.uint64(min(start + 64, hi))):
                value = values[attribute, member]
                floats[objects[member], VALUES + attribute] = (
                    value + 0.0 if value == value else np.nan
                )


@kernel
def _gather(floats: Array, objects: Array, attributes: Array, values: Array) -> None:
    for start in range(0, len(objects), 64):
        for attribute in range(len(values)):
            for member in range(np.uint64(start), np.uint64(min(start + 64, len(objects)))):
                values[attribute, member] = floats[objects[member], VALUES + attributes[attribute]]
