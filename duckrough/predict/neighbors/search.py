"""From rows to their nearest known objects, and from those to an answer."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from duckrough.predict.dependence.groups import BY_CHANCE
from duckrough.predict.neighbors.blend import NEIGHBORS, number_features
from duckrough.predict.neighbors.distance import place
from duckrough.predict.neighbors.nearest import NOBODY, NearestScan, Neighbors
from duckrough.predict.neighbors.votes import (
    MOST_CLASSES,
    OF_ANY_CLASS,
    PER_CLASS,
    NearClasses,
    class_features,
)
from duckrough.runtime.arrays import Array, tie_groups
from duckrough.runtime.hashing import row_hashes
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

NEAREST = 3  # So many neighbours are named in the result.


class Predictions(NamedTuple):
    answers: Array  # [row, ...]
    nearest: Array  # [row, rank]: known objects, or -1


class Names(NamedTuple):
    """Those of the known objects. A new row is named by its key, or else by its row number."""

    known: pa.Array
    keys: pa.Array | None
    numbers: Array

    def match(self, objects: Array) -> Array:
        """[row]: whether it has the name of `objects[row]`."""
        own = pa.array(self.numbers) if self.keys is None else self.keys
        is_equal = pc.equal(self.known.take(objects), own.cast(self.known.type))
        return np.asarray(is_equal.fill_null(False))


# For some rows, what a points model expects: [row, class] log odds, or [row] numbers.
Trends: TypeAlias = Callable[[Array], Array]


class Index:
    """The known objects. For a number, `residuals` has each one's decision less its trend."""

    def __init__(
        self, known: DecisionTable, weights: Array, residuals: Array | None, workers: Workers
    ) -> None:
        self._known, self._weights, self._residuals = known, weights, residuals
        self._by_class = len(known.classes) <= MOST_CLASSES
        count = PER_CLASS if self._by_class else OF_ANY_CLASS
        count = count if residuals is None else NEIGHBORS
        self._scan = NearestScan(place(known, weights, workers), count, self._by_class)

    def predict(
        self,
        rows: DecisionTable,
        originals: Array,
        trends: Trends,
        decide: Callable[..., Array],
        workers: Workers,
    ) -> Predictions:
        """`decide` turns features into answers. A row's original is not among its neighbours."""

        def answer(own: Array, found: Neighbors) -> tuple[Array, Array]:
            nearest = found.of_any_class(NEAREST)
            positions = np.where(nearest.keys == NOBODY, -1, nearest.positions)
            return decide(self._features(found, trends(own))), positions

        space = place(rows, self._weights, workers).space
        return Predictions(*self._scan.each(space, originals, answer))

    def _features(self, found: Neighbors, trends: Array) -> Array | NearClasses:
        if self._residuals is not None:
            return number_features(found, trends, self._known.decisions, self._residuals)
        if self._by_class:
            return class_features(found, trends)
        return NearClasses.of(found, self._known.labels, trends)

    def originals(self, rows: DecisionTable, names: Names | None = None) -> Array:
        """[row]: the known object that it is, or -1. As its own neighbour it would be right."""
        (known, objects, may_repeat), hashes = self._lone, row_hashes(rows.values, rows.size)
        if not len(known):
            return np.full(rows.size, -1)
        places = known.searchsorted(hashes).clip(max=len(known) - 1)
        is_original = known[places] == hashes
        if may_repeat:  # Only its name then tells an object from a fresh row that equals it.
            is_original &= names is not None and names.match(objects[places])
        return np.where(is_original, objects[places], -1)

    @lazy_property
    def _lone(self) -> tuple[Array, Array, bool]:
        """The sorted hashes of the rare objects with no copy, those, and whether they may get one.

        An object whose values are all common is not rare. By Good and Turing's estimate, a fresh
        row equals a lone object as often as rare ones come in pairs.
        """
        known = self._known
        hashes, objects, copies = np.unique(
            row_hashes(known.values, known.size), return_index=True, return_counts=True
        )
        by_chance = np.full(len(objects), float(known.size))
        for places, counts in map(tie_groups, known.values):
            by_chance *= (counts[places[objects]] - 1) / known.size
        is_lone, is_pair = ((by_chance < BY_CHANCE) & (copies == count) for count in (1, 2))
        return hashes[is_lone], objects[is_lone], bool(2 * is_pair.sum() >= BY_CHANCE * known.size)
