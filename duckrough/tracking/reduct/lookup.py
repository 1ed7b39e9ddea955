"""Finds a ledger's rows by identity or by place.

A ledger's first fold scans the layers next to its batch, since many a process writes only once.
Later ones use an index, and need no pass over the rows.

Each index is a few runs of consecutive slots. New slots get a run of their own, which takes in
the runs before it that are not much longer, so a row is indexed anew only a few times.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from duckrough.granulation.scans.adjacent_layers import LayeredProbes
from duckrough.granulation.scans.nearby import NearbyPoints
from duckrough.measures.registry import metric_of
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.store.rows import IDENTITY, LAYER, REDUCT_LAYER, Rows
from duckrough.tracking.reduct.state import State

_GROWTH = 16
_SHORTEST_RUN = 256
_MOST_PROBES = 2000  # To meet more than these costs a stored object more than to index it.
_ROWS_PER_PART = 16_384

Index = TypeVar("Index")


class _Runs(Generic[Index]):
    def __init__(self) -> None:
        self.indexes: list[Index] = []
        self._ends = [0]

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

    def with_identity(self, rows: Rows, identities: Array) -> Array:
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

    def near(self, rows: Rows, state: State, probes: Rows, workers: Workers) -> Array:
        """At least the objects that are neighbours of a probe, on the reduct or on all attributes.

        Neighbours on some attributes include those on more, so one search serves both.
        """
        fit, wanted = state.fit, state.reduct or list(range(len(state.fit.attributes)))
        is_first, self._is_first = self._is_first, False
        if is_first and (found := _in_adjacent_layers(rows, state, wanted, probes, workers)):
            return np.concatenate(found)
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

        table, runs = probes.table(fit, None, self._axes), self._places.cover(len(rows), build)
        found = [slots[points.near(table, workers)] for points, slots in runs if points]
        return np.concatenate([np.empty(0, np.int64), *found])

    def highest(self, rows: Rows, cell: int) -> float:
        """The greatest number that a cell has ever held."""
        seen, highest = self._highest.get(cell, (0, -np.inf))
        highest = np.fmax.reduce(rows.floats[seen:, cell], initial=highest)
        self._highest[cell] = len(rows), highest
        return float(highest)


def _in_adjacent_layers(
    rows: Rows, state: State, axes: list[int], probes: Rows, workers: Workers
) -> list[Array] | None:
    """The slots, in parts. None if an index would be quicker."""
    fit, key = state.fit, REDUCT_LAYER if state.reduct else LAYER
    table, layers = probes.table(fit, None, axes), rows.counts[:, key]
    layered = LayeredProbes(
        table, probes.counts[:, key], fit.options.radius, metric_of(fit.options)
    )
    first, stop = layered.adjacent(layers[:: len(rows) // _ROWS_PER_PART + 1])
    if (stop - first).sum() > _MOST_PROBES * len(first):
        return None

    def scan(part: int) -> Array:
        start = part * _ROWS_PER_PART
        own = rows.section(start, start + _ROWS_PER_PART)
        first, stop = layered.adjacent(own.counts[:, key])
        met = np.flatnonzero((first < stop) & own.is_object)
        slots: Array = start + met[layered.near(own.table(fit, met, axes), first[met], stop[met])]
        return slots

    return workers.each(scan, -(-len(rows) // _ROWS_PER_PART), 100 * len(rows) * len(axes))
