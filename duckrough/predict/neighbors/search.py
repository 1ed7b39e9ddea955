"""From objects to their nearest known ones, and from those to an answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.predict.dependence.groups import BY_CHANCE
from duckrough.predict.neighbors.blend import NEIGHBORS, number_features
from duckrough.predict.neighbors.distance import Placed, place
from duckrough.predict.neighbors.nearest import NOBODY, NearestScan
from duckrough.predict.neighbors.votes import (
    MOST_CLASSES,
    OF_ANY_CLASS,
    PER_CLASS,
    NearClasses,
    class_features,
)
from duckrough.runtime.arrays import Array, tie_groups
from duckrough.runtime.hashing import row_hashes
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Numbers, Target

NEAREST = 3


class Predictions(NamedTuple):
    answers: Array  # [row, ...]
    nearest: Array  # [row, rank]: known objects, or -1


# For some objects, what a points model expects: [object, class] log odds, or [object] numbers.
Trends: TypeAlias = Callable[[Array], Array]


class NeighborSearch:
    """`surprises` has each known object's number less its trend."""

    def __init__(
        self, placed: Placed, known: Array, objects: Array, surprises: Array | None
    ) -> None:
        self._target, self._surprises = placed.space.table.target, surprises
        self._by_class = len(self._target.names) <= MOST_CLASSES
        count = PER_CLASS if self._by_class else OF_ANY_CLASS
        count = count if surprises is None else NEIGHBORS
        self.scan = NearestScan(placed, known, objects, count, self._by_class)

    def predict(
        self, scan: NearestScan, trends: Trends, answer: Callable[..., Array], workers: Workers
    ) -> Predictions:
        target = self._target

        def predict_part(part: int) -> tuple[Array, ...]:
            own, found = scan.part(part)
            if isinstance(target, Numbers):
                assert self._surprises is not None
                answers = answer(
                    number_features(found, trends(own), target.values, self._surprises)
                )
            elif self._by_class:
                answers = answer(class_features(found, trends(own)))
            else:
                answers = answer(NearClasses.of(found, target.labels, trends(own)))
            nearest = found.of_any_class(NEAREST)
            return own, answers, np.where(nearest.keys == NOBODY, -1, nearest.positions)

        return in_order(workers.each(predict_part, scan.parts, scan.cost))


class Index:
    """The known objects, laid out once for any number of later rows."""

    def __init__(self, weights: Array, known: DecisionTable, surprises: Array | None) -> None:
        placed, objects = place(known, weights, Workers()), np.arange(known.size)
        self._search = NeighborSearch(placed, objects, objects[:1], surprises)
        self._weights, self._known = weights, known
        self._hashes = row_hashes(known.values, known.size)
        self._order = np.argsort(self._hashes)

    def predict(
        self, rows: DecisionTable, trends: Trends, answer: Callable[..., Array], workers: Workers
    ) -> Predictions:
        space = place(rows, self._weights, workers).space
        scan = self._search.scan.for_others(space, self._originals(rows))
        return self._search.predict(scan, trends, answer, workers)

    def _originals(self, rows: DecisionTable) -> Array:
        """[row]: the known object that it is, or -1. As its own neighbour it would be right."""
        hashes = row_hashes(rows.values, rows.size)
        equal = self._order.take(self._hashes.searchsorted(hashes, sorter=self._order), mode="clip")
        is_equal = self._hashes[equal] == hashes
        return np.where(is_equal.any() and is_equal & self._is_singular[equal], equal, -1)

    @lazy_property
    def _is_singular(self) -> Array:
        """[known object]: whether no other row is likely to equal it.

        One is if the table repeats its rows, or if the object's values are all common.
        """
        known, (places, copies) = self._known, tie_groups(self._hashes)
        is_alone, by_chance = copies[places] == 1, np.full(known.size, float(known.size))
        for values, counts in map(tie_groups, known.values):
            by_chance *= (counts[values] - 1) / known.size
        is_singular: Array = is_alone & (np.maximum(by_chance, 1 - is_alone.mean()) < BY_CHANCE)
        return is_singular


def in_order(parts: Sequence[tuple[Array, ...]]) -> Predictions:
    """Each part is some objects, with their answers and their nearest."""
    objects = np.sort(np.concatenate([part[0] for part in parts]))
    whole = [np.empty((len(objects), *own.shape[1:]), own.dtype) for own in parts[0][1:]]
    for own, *arrays in parts:
        for all_objects, array in zip(whole, arrays, strict=True):
            all_objects[np.searchsorted(objects, own)] = array
    return Predictions(*whole)


def surprises_of(target: Target, size: int, trends: Trends) -> Array | None:
    """Of the first objects."""
    return target.values[:size] - trends(np.arange(size)) if isinstance(target, Numbers) else None
