"""How a table's rows differ from the stored ones: one value, however it was found."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.workers import Workers
from duckrough.store.rows import (
    DIGEST,
    IDENTITY,
    LABEL,
    NO_OBJECT,
    VALUES,
    StoredRows,
    uncounted_rows,
)
from duckrough.table.fit import Encoded
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.matching import UNMATCHED, match_rows
from duckrough.tracking.reduct.state import IgnoredColumns


@dataclass(frozen=True)
class Change:
    added: StoredRows  # Not counted yet.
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


def make_rows(
    delivery: Delivery, encoded: Encoded, ignored: IgnoredColumns, workers: Workers
) -> StoredRows:
    """Not counted yet."""
    source, table, objects, fit = delivery.source, encoded.table, encoded.rows, encoded.fit
    floats = np.empty((len(delivery), VALUES + table.width + len(ignored.counters)))
    ends = np.linspace(0, table.size, workers.threads + 1).astype(int).tolist()
    workers.each(
        lambda part: _scatter(table.values, objects, ends[part], ends[part + 1], floats),
        workers.threads,
        4 * table.values.size,
    )
    cells, labels = floats.view(np.uint64), np.full(len(floats), NO_OBJECT)
    labels[objects] = table.labels
    cells[:, DIGEST], cells[:, IDENTITY] = delivery.digests, delivery.identities
    floats[:, LABEL] = labels
    floats[labels == NO_OBJECT, VALUES:] = floats[:, VALUES + table.width :] = np.nan
    for cell, (name, offset) in enumerate(ignored.counters.items(), VALUES + table.width):
        labelled = fit.decision.known_rows(source.column(fit.decision.name, "decision"))
        with suppress(RoughError):  # A column that is left out, or gone, cannot stop a refresh.
            numbers = source.column(name, "attributes").on_rows(labelled).numbers(offset)
            floats[labelled, cell] = np.where(np.isnan(numbers), np.nan, numbers)
    key = fit.options.key
    keys = pa.nulls(len(cells)) if key is None else source.column(key, "key").text
    return uncounted_rows(floats, keys)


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


def replacing(ledger: Ledger, slots: Array, rows: StoredRows) -> Change:
    """The change that puts these rows in the place of those in the slots."""
    if not len(slots):
        return Change(
            rows, slots, np.full(len(rows), UNMATCHED), np.flatnonzero(rows.is_object), slots
        )
    stored, width = ledger.rows, len(ledger.state.fit.attributes)
    matches = match_rows(rows.cells, stored.cells, slots)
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
        origins[new] = np.append(removed, UNMATCHED)[match_rows(own.take(new, 0), others, old)]
        # Objects that stay keep their order, as `rough_objects` shows it.
        order = np.argsort(np.where(origins == UNMATCHED, len(stored), origins), kind="stable")
        added, origins = added.take(order), origins[order]
    inserted = np.flatnonzero(added.is_object & (origins == UNMATCHED))
    return Change(added, removed, origins, inserted, _without(removed[old], origins))


def _without(slots: Array, taken: Array) -> Array:
    left: Array = slots[~np.isin(slots, taken)]
    return left
