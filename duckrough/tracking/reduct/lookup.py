"""Finds a ledger's rows by identity or by place.

A ledger's first refresh sifts all rows, since many a process writes only once. Later ones use an
index, and sift only the latest rows, which it does not cover yet.

Each index is a few runs of consecutive slots. New slots get a run of their own, which takes in
the runs before it that are not much longer, so a row is indexed anew only a few times.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from duckrough.granulation.scans.nearby import NearbyPoints
from duckrough.granulation.scans.sieve import Sieve
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.rows import IDENTITY, LABEL, NO_OBJECT, VALUES, StoredRows
from duckrough.tracking.reduct.state import State

_GROWTH = 16
_SHORTEST_RUN = 256
_MOST_UNINDEXED = 4096  # To sift these costs less than to start a run.
_ROWS_PER_PART = 16_384

Index = TypeVar("Index")


class _Runs(Generic[Index]):
    def __init__(self) -> None:
        self.indexes: list[Index] = []
        self._ends = [0]

    @property
    def end(self) -> int:
        return self._ends[-1]

    def cover(self, size: int, build: Callable[[int, int], Index]) -> list[Index]:
        ends, kept = self._ends, len(self.indexes)
        if ends[-1] < size:
            while kept and ends[kept] - ends[kept - 1] < max(
                _GROWTH * (size - ends[kept]), _SHORTEST_RUN
            ):
                kept -= 1
            self.indexes = [*self.indexes[:kept], build(ends[kept], size)]
            self._ends = [*ends[: kept + 1], size]
        return self.indexes


class _Identities(NamedTuple):
    ordered: Array
    slots: Array


class _Places(NamedTuple):
    points: NearbyPoints | None
    slots: Array


class Lookup:
    """What it gives may include slots whose rows are gone."""

    def __init__(self) -> None:
        self._identities: _Runs[_Identities] = _Runs()
        self._places: _Runs[_Places] = _Runs()
        self._axes: list[int] = []
        self._is_first = True
        self._highest: dict[int, tuple[int, float]] = {}

    @property
    def nbytes(self) -> int:
        places = sum(
            run.points.nbytes + run.slots.nbytes for run in self._places.indexes if run.points
        )
        return places + sum(2 * run.slots.nbytes for run in self._identities.indexes)

    def with_identity(self, rows: StoredRows, identities: Array) -> Array:
        """The identities must be distinct."""

        def build(start: int, stop: int) -> _Identities:
            own = np.ascontiguousarray(rows.cells[start:stop, IDENTITY])
            order = np.argsort(own)
            return _Identities(own[order], order + start)

        found = [np.empty(0, np.int64)]
        for ordered, slots in self._identities.cover(len(rows), build):
            firsts = np.searchsorted(ordered, identities)
            sizes = np.searchsorted(ordered, identities, "right") - firsts
            found.append(
                slots[np.repeat(firsts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]
            )
        return np.sort(np.concatenate(found))

    def near(self, rows: StoredRows, state: State, probes: StoredRows, workers: Workers) -> Array:
        """At least the objects that are neighbours of a probe, on the reduct or on all."""
        fit, wanted = state.fit, axes_of(state)
        if not self._axes or not set(self._axes) <= set(wanted):
            self._axes, self._places = wanted, _Runs()

        def build(start: int, stop: int) -> _Places:
            run = rows.section(start, stop)
            objects = np.flatnonzero(run.is_object)
            if not len(objects):
                return _Places(None, objects)
            table = run.table(fit, objects, self._axes)
            points = NearbyPoints(table, fit.options.radius, metric_of(fit.options), workers)
            return _Places(points, objects + start)

        is_first, self._is_first, found = self._is_first, False, None
        if is_first or len(rows) - self._places.end <= _MOST_UNINDEXED:
            found = _sifted(rows, self._places.end, state, probes, workers)
        runs = self._places.cover(len(rows), build) if found is None else self._places.indexes
        table = probes.table(fit, None, self._axes)
        indexed = (slots[points.near(table, workers)] for points, slots in runs if points)
        return np.concatenate([np.empty(0, np.int64), *(found or ()), *indexed])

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
) -> list[Array] | None:
    """The near objects from the slot `start` on, in parts. None if an index is quicker."""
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
    found = map(np.add, starts, parts)
    return [slots[floats[slots, LABEL] != NO_OBJECT] for slots in found]
