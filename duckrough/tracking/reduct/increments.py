"""IARNGCE's update: only the objects that came or went are compared, with the adjacent layers."""

import numpy as np

from duckrough.granulation.geometry.layers import layer_keys
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.neighbor_counts import counts_between, neighbor_counts
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.rows import (
    FULL,
    LAYER,
    LAYERS,
    REDUCT,
    REDUCT_LAYER,
    StoredRows,
    join_rows,
    zero_counts,
)
from duckrough.tracking.reduct.change import Change
from duckrough.tracking.reduct.ledger import Ledger, Revision
from duckrough.tracking.reduct.matching import UNMATCHED
from duckrough.tracking.reduct.state import State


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
    added = StoredRows(change.added.cells, counts, change.added.keys)
    return Revision(
        added, change.removed, near[differs], stored.counts[near[differs]] + steps[differs]
    )


def _count(
    change: Change, ledger: Ledger, state: State, workers: Workers
) -> tuple[Array, Array, Array]:
    """The slots near the change, the steps in their counts, and the counts of the new objects."""
    stored, fit, options = ledger.rows, state.fit, state.fit.options
    new, subsets = change.added.take(change.inserted), (range(len(fit.attributes)), state.reduct)
    keys = layer_keys(new.table(fit), subsets, options.radius, metric_of(options), workers)
    new.counts[:, LAYERS] = keys.T
    changed = join_rows(new, stored.take(change.deleted))
    near = np.setdiff1d(ledger.near(state, changed, workers), change.deleted, assume_unique=True)
    rows = join_rows(stored.take(near), changed)
    kept, inserted, deleted = np.split(np.arange(len(rows)), np.cumsum([len(near), len(new)]))
    space = Space(rows.table(fit), options.radius, metric_of(options), workers)
    steps = zero_counts(len(rows))
    for part, key, attributes in zip((FULL, REDUCT), (LAYER, REDUCT_LAYER), subsets, strict=True):
        if part == REDUCT and len(attributes) == len(fit.attributes):
            steps[:, REDUCT] = steps[:, FULL]
        elif len(attributes):
            layers = np.ascontiguousarray(rows.counts[:, key])
            found = neighbor_counts(space, attributes, inserted, layers)
            for sign, objects in ((1, inserted), (-1, deleted)):
                few, many = sorted((objects, kept), key=len)
                found += sign * counts_between(space, attributes, few, many, layers)
            steps[:, part] = found.T
    steps[inserted, LAYERS] = keys.T
    return near, steps[kept], steps[inserted]
