"""The stored objects, and how they differ from the rows that a table has now."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.granulation.geometry.layers import ANY_LAYER
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import NumericAttribute
from duckrough.table.columns import finite_range
from duckrough.table.fit import Encoded
from duckrough.table.fitting import Labelled
from duckrough.tracking.matching import UNMATCHED, match_rows, to_points


@dataclass(frozen=True)
class Granules:
    """Each object's layer key and counts on one set of attributes."""

    layers: Array
    counts: Array  # Two rows: N and S.

    def differs_from(self, other: "Granules", matches: Array) -> Array:
        differs: Array = self.layers != other.layers.take(matches)
        for own, others in zip(self.counts, other.counts, strict=True):
            differs |= own != others.take(matches)
        return differs


class StoredObjects:
    """Rows of `rough.tracked_objects`, in no order."""

    def __init__(self, rows: pa.StructArray) -> None:
        self._rows = rows
        self.ids: Array = rows.field("object_id").to_numpy()
        self.keys: pa.Array = rows.field("key")

    @lazy_property
    def points(self) -> Array:
        """[object, value]: the scaled attributes, then the code of the class."""
        blobs = self._rows.field("point")
        if not len(blobs):
            return np.empty((0, 1))
        # The blobs are equally long and lie end to end, so they can be read where they are.
        _, offsets, data = blobs.buffers()
        ends = np.frombuffer(offsets, np.int64 if blobs.type == pa.large_binary() else np.int32)
        start, stop = ends[blobs.offset], ends[blobs.offset + len(blobs)]
        return np.frombuffer(data, np.uint8)[start:stop].view("<f8").reshape(len(blobs), -1)

    def granules(self, prefix: str = "") -> Granules:
        layers = self._rows.field(prefix + "layer").fill_null(ANY_LAYER).to_numpy()
        counts = [
            self._rows.field(prefix + name).to_numpy() for name in ("neighbors", "same_class")
        ]
        return Granules(layers, np.stack(counts))


class CurrentObjects:
    """A table's objects, in the form in which they are stored."""

    def __init__(self, labelled: Labelled, encoded: Encoded, workers: Workers) -> None:
        self.table, self.fit = encoded.table, encoded.fit
        self._labelled, self._rows = labelled, encoded.rows
        key = labelled.options.key
        self.keys = (
            None if key is None else labelled.source.column(key, "key").text.take(encoded.rows)
        )
        self.points = to_points(self.table.values, self.table.labels.astype(float), workers)

    def range_of(self, attribute: NumericAttribute) -> tuple[float, float]:
        """The range that fitting a numeric attribute would give now."""
        column = self._labelled.source.column(attribute.name, "attributes").on_rows(self._rows)
        return finite_range(attribute.read(column))


class Difference:
    def __init__(self, current: CurrentObjects, stored: StoredObjects, workers: Workers) -> None:
        self.current, self.stored = current, stored
        self.matches = np.full(current.table.size, UNMATCHED)
        if len(stored.ids) and current.table.size:
            by_age = np.argsort(stored.ids, kind="stable")
            self.matches = match_rows(*_with_keys(current, stored), by_age, workers)
        self.inserted = np.flatnonzero(self.matches == UNMATCHED)
        self.kept = np.flatnonzero(self.matches != UNMATCHED)
        is_gone = np.ones(len(stored.ids), bool)
        is_gone[self.matches[self.kept]] = False
        self.deleted = np.flatnonzero(is_gone)

    def __bool__(self) -> bool:
        return bool(len(self.inserted) or len(self.deleted))


def _with_keys(current: CurrentObjects, stored: StoredObjects) -> tuple[Array, Array]:
    if current.keys is None:
        return current.points, stored.points
    keys = pa.concat_arrays([current.keys, stored.keys.cast(current.keys.type)])
    codes = keys.dictionary_encode(null_encoding="encode").indices.to_numpy()
    own, others = np.split(codes, [len(current.keys)])
    return np.column_stack([current.points, own]), np.column_stack([stored.points, others])
