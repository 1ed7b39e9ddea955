"""Finds a ledger's rows by identity or by place.

An index covers the rows up to some slot. Later rows are looked at one by one, until they are so
many that it is built anew. A ledger's first refresh sifts all rows by place, and builds no index
for that, since many a process writes only once.
"""

import numpy as np

from duckrough.granulation.scans.nearby import NearbyPoints
from duckrough.granulation.scans.sieve import Sieve
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.edits import no_ids
from duckrough.store.rows import IDENTITY, LABEL, NO_OBJECT, VALUES, StoredRows
from duckrough.tracking.reduct.state import State

# An index is built anew once both are exceeded. Until then, to sift is a small part of a write.
_MOST_UNINDEXED, _UNINDEXED_SHARE = 4096, 1 / 16
_ROWS_PER_PART = 16_384  # Enough to be worth a thread.


def _is_outgrown(indexed: int, rows: StoredRows) -> bool:
    return len(rows) - indexed > max(_MOST_UNINDEXED, _UNINDEXED_SHARE * indexed)


class Lookup:
    """What it gives may include slots whose rows are gone."""

    def __init__(self) -> None:
        self._identities, self._slots = np.empty(0, np.uint64), no_ids()  # Sorted by identity.
        # The objects among the first `_placed` rows, as points on some axes.
        self._points: NearbyPoints | None = None
        self._placed, self._objects = 0, no_ids()
        self._axes: list[int] = []
        self._is_first = True
        self._highest: dict[int, tuple[int, float]] = {}

    @property
    def nbytes(self) -> int:
        arrays = self._identities, self._slots, self._objects, self._points
        return sum(own.nbytes for own in arrays if own is not None)

    def with_identity(self, rows: StoredRows, identities: Array) -> Array:
        """The identities must be distinct."""
        stored = rows.cells[:, IDENTITY]
        if _is_outgrown(len(self._slots), rows):
            order = np.argsort(stored)
            self._identities, self._slots = stored[order], order
        firsts = np.searchsorted(self._identities, identities)
        sizes = np.searchsorted(self._identities, identities, "right") - firsts
        places = np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        later = np.flatnonzero(np.isin(stored[len(self._slots) :], identities))
        return np.append(np.sort(self._slots[places]), later + len(self._slots))

    def near(self, rows: StoredRows, state: State, probes: StoredRows, workers: Workers) -> Array:
        """At least the objects that are neighbours of a probe, on the reduct or on all."""
        fit, axes = state.fit, axes_of(state)
        if not set(self._axes) <= set(axes):
            self._points, self._placed, self._axes = None, 0, []
        is_first, self._is_first, later = self._is_first, False, None
        if is_first or not _is_outgrown(self._placed, rows):
            later = _sifted(rows, self._placed, state, probes, workers)
        if later is None and _is_outgrown(self._placed, rows):
            objects, options = np.flatnonzero(rows.is_object), fit.options
            if len(objects):
                table = rows.table(fit, objects, axes)
                self._points = NearbyPoints(table, options.radius, metric_of(options), workers)
            self._placed, self._objects, self._axes = len(rows), objects, axes
        later = np.arange(self._placed, len(rows)) if later is None else later
        found: Array = later[rows.floats[later, LABEL] != NO_OBJECT]
        if self._points is None:
            return found
        indexed = self._points.near(probes.table(fit, None, self._axes), workers)
        return np.append(self._objects[indexed], found)

    def highest(self, rows: StoredRows, cell: int) -> float:
        """The greatest number that a cell has ever held."""
        seen, highest = self._highest.get(cell, (0, -np.inf))
        highest = np.fmax.reduce(rows.floats[seen:, cell], initial=highest)
        self._highest[cell] = len(rows), highest
        return float(highest)


def axes_of(state: State) -> list[int]:
    """Neighbours on the reduct include those on all attributes, so one search serves both."""
    return state.reduct or list(range(len(state.fit.attributes)))


def _sifted(
    rows: StoredRows, start: int, state: State, probes: StoredRows, workers: Workers
) -> Array | None:
    """The near rows from the slot `start` on. None if the sieve gives up on so many probes."""
    fit, axes = state.fit, axes_of(state)
    sieve = Sieve(probes.table(fit, None, axes), fit.options.radius, metric_of(fit.options))
    floats, columns = rows.floats, VALUES + np.array(axes)
    starts = range(start, len(rows), _ROWS_PER_PART)
    parts = workers.each(
        lambda part: sieve.near(floats[starts[part] :][:_ROWS_PER_PART], columns),
        len(starts),
        10 * (len(rows) - start) * len(axes),
    )
    if any(part is None for part in parts):
        return None
    return np.concatenate([no_ids(), *map(np.add, starts, parts)])
