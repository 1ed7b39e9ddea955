"""What a refresh adds to our tables and removes from them, with their new manifest."""

import zlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.head import Manifest
from duckrough.store.history import HISTORY_ROW
from duckrough.store.objects import COUNT, OBJECT, checksums, first_counts, stored_objects
from duckrough.store.pages import PAGE, cut_pages
from duckrough.store.rows import StoredRows
from duckrough.table.fit import Fit

# The columns after `table_id`. The first is the key by which rows are removed.
ROW_TYPES = {"objects": OBJECT, "counts": COUNT, "pages": PAGE, "folds": HISTORY_ROW}
_ROW_GROUP = 122_880  # DuckDB's unit of storage. Its threads insert one such chunk each.


def no_ids() -> Array:
    return np.empty(0, np.int64)


class Edits(NamedTuple):
    manifest: Manifest
    added: dict[str, pa.StructArray | pa.ChunkedArray]  # By table.
    removed: dict[str, Array]  # By table, the keys of the earlier rows that go.

    @classmethod
    def of_all_rows(
        cls, fit: Fit, rows: StoredRows, ids: Array, earlier: Array, token: int, threads: int = 1
    ) -> "Edits":
        """They take the place of the objects with the `earlier` ids. Nothing interrupts this."""

        def row_group(number: int) -> tuple[pa.StructArray, pa.StructArray, list[int]]:
            start, stop = number * _ROW_GROUP, (number + 1) * _ROW_GROUP
            own, own_ids = rows.section(start, stop), ids[start:stop]
            objects, counts = stored_objects(fit, own, own_ids), first_counts(own, own_ids)
            return objects, counts, checksums(objects, counts)

        with Workers(threads) as workers:
            groups = workers.each(row_group, len(rows) // _ROW_GROUP + 1, 10 * rows.cells.size)
        objects, counts, sums = zip(*groups, strict=True)
        added = {"objects": pa.chunked_array(objects), "counts": pa.chunked_array(counts)}
        manifest = Manifest(token, np.array(sums, np.uint64).sum(axis=0).tolist())
        return cls(manifest, added, dict.fromkeys(added, earlier))

    @classmethod
    def of_value(cls, data: bytes, earlier: Array, token: int) -> "Edits":
        """Its pages take the place of those of the `earlier` generations."""
        manifest = Manifest(token, [zlib.crc32(data)])
        return cls(manifest, {"pages": cut_pages(data, token)}, {"pages": earlier})
