"""A tracked table's rows in memory, in the form in which refreshes compare and count them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lazy import pc
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.target import Classes

# A row's cells: two hashes, and then floats: its class, its attributes, and the counters.
DIGEST, IDENTITY, LABEL, VALUES = range(4)
NO_OBJECT = -1  # The class of a row that is skipped.
# A row's counts: its neighbours and those of its own class, on all attributes and on the reduct.
# On no attribute they are 0. Its layer keys on both follow them.
FULL, REDUCT, LAYERS = slice(0, 2), slice(2, 4), slice(4, 6)
LAYER, REDUCT_LAYER = range(LAYERS.start, LAYERS.stop)
_NO_KEY, _KEY_PREFIX = "", "="


@dataclass(frozen=True)
class StoredRows:
    cells: Array  # uint64 [row, cell], so that they compare bit for bit
    counts: Array  # int32 [row, 6]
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

    def take(self, rows: Array) -> "StoredRows":
        return StoredRows(self.cells.take(rows, 0), self.counts.take(rows, 0), self.keys.take(rows))

    def section(self, start: int, stop: int) -> "StoredRows":
        return StoredRows(self.cells[start:stop], self.counts[start:stop], self.keys[start:stop])

    def table(
        self, fit: Fit, objects: Array | None = None, attributes: Sequence[int] | None = None
    ) -> DecisionTable:
        """The decision table of some rows or all, which must be objects."""
        objects = np.arange(len(self)) if objects is None else objects
        attributes = range(len(fit.attributes)) if attributes is None else attributes
        values = np.empty((len(attributes), len(objects)))
        _gather(self.floats, objects, np.array(attributes, np.int64), values)
        target = Classes(self.floats[objects, LABEL].astype(np.int32), fit.decision.absent(0).names)
        return fit.project(attributes).table_of(values, target)


def join_rows(*parts: StoredRows) -> StoredRows:
    return StoredRows(
        np.concatenate([part.cells for part in parts]),
        np.concatenate([part.counts for part in parts]),
        pa.concat_arrays([part.keys for part in parts]),
    )


def prefixed_keys(texts: pa.Array) -> pa.Array:
    prefixed = pc.utf8_replace_slice(texts.cast(pa.large_string()), 0, 0, _KEY_PREFIX)
    return prefixed.fill_null(_NO_KEY)


def keys_of(offsets: Array, text: Array) -> pa.Array:
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text)
    )


def zero_counts(size: int) -> Array:
    return np.zeros((size, LAYERS.stop), np.int32)


def uncounted_rows(floats: Array, keys: pa.Array) -> StoredRows:
    """`keys` are plain texts, or NULL."""
    return StoredRows(floats.view(np.uint64), zero_counts(len(floats)), prefixed_keys(keys))


@kernel
def _gather(floats: Array, objects: Array, attributes: Array, values: Array) -> None:
    """In blocks of 64 rows, which stay in the cache."""
    for start in range(0, len(objects), 64):
        for attribute in range(len(values)):
            for member in range(np.uint64(start), np.uint64(min(start + 64, len(objects)))):
                values[attribute, member] = floats[objects[member], VALUES + attributes[attribute]]
