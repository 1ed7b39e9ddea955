"""Finds a ledger's rows by identity or by place.

An index covers the rows up to some slot, and later rows are looked at one by one. A ledger's first
refresh sifts all rows by place, and builds no index, since many a process writes only once.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.scans.nearby import NearbyPoints
from duckrough.granulation.scans.sieve import Sieve
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.edits import no_ids
from duckrough.store.rows import IDENTITY, LABEL, NO_OBJECT, VALUES, StoredRows
from duckrough.tracking.reduct.state import State

_MOST_UNINDEXED = 4096  # To sift these costs less than to index them.
_GROWTH = 16  # A new run takes in those before it that are not this many times as long.
_UNSORTED_SHARE = 1 / 64  # To compare so many identities takes a write no noticeable time.
_ROWS_PER_PART = 16_384  # Enough to be worth a thread.


class _Run(NamedTuple):
    """The index by place of consecutive slots. With a few such, a row is seldom indexed anew."""

    start: int
    stop: int
    objects: Array  # Their slots.
    points: NearbyPoints


class Lookup:
    """What it gives may include slots whose rows are gone."""

    def __init__(self) -> None:
        self._identities, self._slots = np.empty(0, np.uint64), no_ids()  # Sorted by identity.
        self._runs: list[_Run] = []
        self._axes: list[int] = []
        self._is_first = True
        self._highest: dict[int, tuple[int, float]] = {}

    @property
    def nbytes(self) -> int:
        places = sum(run.objects.nbytes + run.points.nbytes for run in self._runs)
        return places + self._identities.nbytes + self._slots.nbytes

    def with_identity(self, rows: StoredRows, identities: Array) -> Array:
        """The identities must be distinct."""
        stored = rows.cells[:, IDENTITY]
        if len(rows) - len(self._slots) > _UNSORTED_SHARE * len(rows):
            order = np.argsort(stored)
            self._identities, self._slots = stored[order], order
        firsts = np.searchsorted(self._identities, identities)
        sizes = np.searchsorted(self._identities, identities, "right") - firsts
        places = np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
        later = np.flatnonzero(np.isin(stored[len(self._slots) :], identities))
        return np.append(np.sort(self._slots[places]), later + len(self._slots))

    def near(self, rows: StoredRows, state: State, probes: StoredRows, workers: Workers) -> Array:
        """At least the objects that are neighbours of a probe, on the reduct or on all."""
        if not self._axes or not set(self._axes) <= set(axes_of(state)):
            self._axes, self._runs = axes_of(state), []
        indexed = self._runs[-1].stop if self._runs else 0
        is_first, self._is_first, later = self._is_first, False, None
        if is_first or len(rows) - indexed <= _MOST_UNINDEXED:
            later = _sifted(rows, indexed, state, probes, workers)
        if later is None:
            self._index(rows, indexed, state, workers)
        table = probes.table(state.fit, None, self._axes)
        found = (run.objects[run.points.near(table, workers)] for run in self._runs)
        return np.concatenate([no_ids() if later is None else later, *found])

    def _index(self, rows: StoredRows, start: int, state: State, workers: Workers) -> None:
        """Adds a run of the rows from `start` on."""
        runs, options = self._runs, state.fit.options
        while runs and start - runs[-1].start < _GROWTH * (len(rows) - start):
            runs, start = runs[:-1], runs[-1].start
        objects = start + np.flatnonzero(rows.section(start, len(rows)).is_object)
        if len(objects):
            table = rows.table(state.fit, objects, self._axes)
            points = NearbyPoints(table, options.radius, metric_of(options), workers)
            self._runs = [*runs, _Run(start, len(rows), objects, points)]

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
    """The near objects from the slot `start` on. None if the sieve gives up on so many probes."""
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
    slots = np.concatenate([no_ids(), *map(np.add, starts, parts)])
    objects: Array = slots[floats[slots, LABEL] != NO_OBJECT]
    return objects
