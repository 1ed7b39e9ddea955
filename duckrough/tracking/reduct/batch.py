"""The change that one statement made, from its batch alone. Any doubt gives None."""

from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.rows import DIGEST
from duckrough.table.attributes import NumericAttribute
from duckrough.table.fit import Fit
from duckrough.table.source import Source
from duckrough.tracking.delivery import Facts, WrittenBatch
from duckrough.tracking.reduct.change import Change, make_rows, replacing
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.matching import UNMATCHED, match_values
from duckrough.tracking.reduct.refitting import is_table_due, may_join, provisional_due
from duckrough.tracking.reduct.state import State


def change_of_batch(
    ledger: Ledger, batch: WrittenBatch, facts: Facts, workers: Workers
) -> tuple[State, Change] | None:
    """Also gives the state with any new words. The ledger must have been current before."""
    state = ledger.state
    slots = _removed_slots(ledger, batch, ledger.totals.size + len(batch.new) - facts.size)
    if slots is None:
        return None
    rows = ledger.rows.section(0, 0)
    if len(batch.new):
        if _brings_stray_dates(state, batch.new.source):
            return None
        try:
            encoded = state.fit.extended(batch.new.source).encode(batch.new.source)
        except RoughError:
            return None
        if _reads_numbers_anew(state.fit, encoded.fit):
            return None
        rows = make_rows(batch.new, encoded, state.ignored, workers)
        state = replace(state, fit=encoded.fit)
    change = replacing(ledger, slots, rows)
    objects = ledger.totals.objects + len(change.inserted) - len(change.deleted)
    needs_table = (
        (change and is_table_due(state, objects))
        or provisional_due(ledger, change)
        or (len(batch.new) and may_join(ledger, batch.new.source, change))
    )
    return None if needs_table else (state, change)


def _reads_numbers_anew(before: Fit, after: Fit) -> bool:
    """Only the whole column can show a decimal mark: 1.234 is ambiguous beside a stored 950."""
    pairs = zip(before.attributes, after.attributes, strict=True)
    return any(isinstance(old, NumericAttribute) and old != new for old, new in pairs)


def _brings_stray_dates(state: State, source: Source) -> bool:
    """By themselves they would read as seconds. Among the table's numbers they are refused."""
    return any(
        isinstance(item, NumericAttribute)
        and item.date_format is None
        and source.column(item.name, "attributes").holds_date_text
        for item in state.fit.attributes
    )


def _removed_slots(ledger: Ledger, batch: WrittenBatch, count: int) -> Array | None:
    """The slots of the rows that the statement took away. The table's size says how many."""
    if not count and not len(batch.old):
        return np.empty(0, np.int64)
    if batch.may_repeat_rows or not (len(batch.old) or batch.has_key):
        return None
    # An upsert does not show the rows that it replaced, but they had the keys of the new ones.
    shown = batch.old if len(batch.old) else batch.new
    slots = ledger.lookup.with_identity(ledger.rows, np.unique(shown.identities))
    slots = slots[ledger.is_present[slots]]
    if len(batch.old):  # Of equal rows, as many go as the statement shows.
        matches = match_values(batch.old.digests, ledger.rows.cells[slots, DIGEST])
        if (matches == UNMATCHED).any():
            return None
        slots = np.sort(slots[matches])
    return slots if len(slots) == count else None
