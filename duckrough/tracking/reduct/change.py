"""How a table's rows differ from the stored ones: one value, however it was found."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.matching import UNMATCHED, match_rows
from duckrough.tracking.reduct.rows import LABEL, VALUES, Rows


@dataclass(frozen=True)
class Change:
    added: Rows  # Not counted yet.
    removed: Array  # Slots.
    # [added row]: the removed slot that held the same object, or UNMATCHED. Such a row has
    # changed only where no neighbourhood notices.
    origins: Array
    inserted: Array  # The added rows that are new objects.
    deleted: Array  # The removed slots whose objects are gone.

    @property
    def object_count(self) -> int:
        return len(self.inserted) + len(self.deleted)

    def __bool__(self) -> bool:
        return bool(len(self.added) or len(self.removed))


def replacing(ledger: Ledger, slots: Array, rows: Rows, workers: Workers) -> Change:
    """The change that puts these rows in the place of those in the slots."""
    stored, width = ledger.rows, len(ledger.state.fit.attributes)
    matches = match_rows(rows.cells, stored.cells, slots, workers)
    added = rows.take(np.flatnonzero(matches == UNMATCHED))
    removed = _without(slots, matches)
    gone = stored.take(removed)
    new, old = np.flatnonzero(added.is_object), np.flatnonzero(gone.is_object)
    origins = np.full(len(added), UNMATCHED)
    if len(new) and len(old):
        keys = pa.concat_arrays([added.keys, gone.keys]).dictionary_encode().indices.to_numpy()
        own, others = (
            np.column_stack([side.cells[:, LABEL : VALUES + width], codes.astype(np.uint64)])
            for side, codes in zip((added, gone), np.split(keys, [len(added)]), strict=True)
        )
        origins[new] = np.append(removed, UNMATCHED)[
            match_rows(own.take(new, 0), others, old, workers)
        ]
        # Objects that stay keep their order, as `rough_objects` shows it.
        order = np.argsort(np.where(origins == UNMATCHED, len(stored), origins), kind="stable")
        added, origins = added.take(order), origins[order]
    inserted = np.flatnonzero(added.is_object & (origins == UNMATCHED))
    return Change(added, removed, origins, inserted, _without(removed[old], origins))


def _without(slots: Array, taken: Array) -> Array:
    left: Array = slots[~np.isin(slots, taken)]
    return left
