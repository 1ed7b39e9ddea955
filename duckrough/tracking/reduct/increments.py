"""IARNGCE's update: only the objects that came or went are compared, with those near them."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.neighbor_counts import counts_between, neighbor_counts
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.matching import UNMATCHED
from duckrough.tracking.reduct.rows import FULL, REDUCT, Rows, join_rows
from duckrough.tracking.reduct.state import State


def stored_counts(space: Space, attributes: Sequence[int], objects: Array | None = None) -> Array:
    """[object, N or S] from scratch, as rows hold them."""
    if not len(attributes):
        return np.zeros((space.table.size, 2), np.int32)
    return neighbor_counts(space, attributes, objects).T


def revision_of(change: Change, ledger: Ledger, state: State, workers: Workers) -> Revision:
    stored, counts = ledger.rows, np.zeros_like(change.added.counts)
    has_origin = change.origins != UNMATCHED
    origins = change.origins[has_origin]
    counts[has_origin] = stored.counts[origins]
    near, steps = np.empty(0, np.int64), counts[:0]
    if change.object_count and state.fit.attributes:
        near, steps, counts[change.inserted] = _count(change, ledger, state, workers)
        is_carried = np.isin(origins, near)
        counts[np.flatnonzero(has_origin)[is_carried]] += steps[
            np.searchsorted(near, origins[is_carried])
        ]
    differs = steps.any(axis=1) & ~np.isin(near, origins)
    added = Rows(change.added.cells, counts, change.added.keys)
    return Revision(
        added, change.removed, near[differs], stored.counts[near[differs]] + steps[differs]
    )


def _count(
    change: Change, ledger: Ledger, state: State, workers: Workers
) -> tuple[Array, Array, Array]:
    """The slots near the change, the steps in their counts, and the counts of the new objects."""
    stored, fit, options = ledger.rows, state.fit, state.fit.options
    changed = join_rows(change.added.take(change.inserted), stored.take(change.deleted))
    near = np.sort(ledger.lookup.near(stored, state, changed.table(fit), workers))
    near = near[ledger.is_present[near] & ~np.isin(near, change.deleted)]
    table = join_rows(stored.take(near), changed).table(fit)
    kept, inserted, deleted = np.split(
        np.arange(table.size), np.cumsum([len(near), len(change.inserted)])
    )
    space = Space(table, options.delta, metric_of(options), workers)
    steps = np.zeros((table.size, 4), np.int32)
    for part, attributes in ((FULL, range(table.width)), (REDUCT, state.reduct)):
        if part == REDUCT and len(attributes) == table.width:
            steps[:, REDUCT] = steps[:, FULL]
        elif len(attributes):
            found = neighbor_counts(space, attributes, inserted)
            found += counts_between(space, attributes, *sorted((inserted, kept), key=len))
            found -= counts_between(space, attributes, *sorted((deleted, kept), key=len))
            steps[:, part] = found.T
    return near, steps[kept], steps[inserted]
