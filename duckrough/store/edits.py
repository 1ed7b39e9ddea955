"""What a refresh inserts into our tables and deletes from them, with their new manifest."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.store.head import Manifest
from duckrough.store.objects import COUNT, OBJECT, checksums, first_counts, stored_objects
from duckrough.store.pages import cut_pages, manifest_of
from duckrough.store.rows import StoredRows
from duckrough.table.fit import Fit


def no_ids() -> Array:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Edits:
    manifest: Manifest
    # Of a reduct: new rows, the objects that go, and those whose earlier counts go.
    objects: pa.StructArray = field(default_factory=lambda: pa.array([], OBJECT))
    counts: pa.StructArray = field(default_factory=lambda: pa.array([], COUNT))
    deleted: Array = field(default_factory=no_ids)
    uncounted: Array = field(default_factory=no_ids)
    # Of a selection: pages that take the place of the earlier ones.
    pages: pa.Array = field(default_factory=lambda: cut_pages(b""))

    @classmethod
    def of_all_rows(
        cls, fit: Fit, rows: StoredRows, ids: Array, earlier: Array, token: int
    ) -> "Edits":
        """They take the place of the objects with the `earlier` ids."""
        objects, counts = stored_objects(fit, rows, ids), first_counts(rows, ids)
        return cls(Manifest(token, checksums(objects, counts)), objects, counts, earlier, earlier)

    @classmethod
    def of_value(cls, data: bytes, token: int) -> "Edits":
        return cls(manifest_of(data, token), pages=cut_pages(data))
