"""What a refresh adds to our tables and removes from them, with their new manifest."""

import zlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.store.head import Manifest
from duckrough.store.history import HISTORY_ROW
from duckrough.store.objects import COUNT, OBJECT, checksums, first_counts, stored_objects
from duckrough.store.pages import PAGE, cut_pages
from duckrough.store.rows import StoredRows
from duckrough.table.fit import Fit

# The columns after `table_id`. The first is the key by which rows are removed.
ROW_TYPES = {"objects": OBJECT, "counts": COUNT, "pages": PAGE, "folds": HISTORY_ROW}


def no_ids() -> Array:
    return np.empty(0, np.int64)


class Edits(NamedTuple):
    manifest: Manifest
    added: dict[str, pa.StructArray]  # By table.
    removed: dict[str, Array]  # By table, the keys of the earlier rows that go.

    @classmethod
    def of_all_rows(
        cls, fit: Fit, rows: StoredRows, ids: Array, earlier: Array, token: int
    ) -> "Edits":
        """They take the place of the objects with the `earlier` ids."""
        added = {"objects": stored_objects(fit, rows, ids), "counts": first_counts(rows, ids)}
        return cls(Manifest(token, checksums(**added)), added, dict.fromkeys(added, earlier))

    @classmethod
    def of_value(cls, data: bytes, earlier: Array, token: int) -> "Edits":
        """Its pages take the place of those of the `earlier` generations."""
        manifest = Manifest(token, [zlib.crc32(data)])
        return cls(manifest, {"pages": cut_pages(data, token)}, {"pages": earlier})
