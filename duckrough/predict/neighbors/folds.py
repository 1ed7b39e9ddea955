"""Distances and trends that are learned on some objects, and tried on the others.

A distance fits the objects that it was learned from too well. So each fold has a metric of its
own, which none of its objects, and none alike to them, had a part in.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.predict.neighbors.blend import NEIGHBORS, number_features
from duckrough.predict.neighbors.distance import Landmarks, Placed, place
from duckrough.predict.neighbors.nearest import NOBODY, NearestScan
from duckrough.predict.neighbors.trends import Terms, Trend, fit_trends
from duckrough.predict.neighbors.votes import (
    MOST_CLASSES,
    OF_ANY_CLASS,
    PER_CLASS,
    Shortlist,
    class_features,
)
from duckrough.predict.neighbors.weights import learn_weights, without_negligible
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split
from duckrough.table.encoded import DecisionTable
from duckrough.table.sampling import draw
from duckrough.table.target import Numbers

NEAREST = 3
_FOLDS = 4
_MOST_OBJECTS, _MOST_CELLS = 20_000, 10_000_000  # That a metric is learned from.


class Predictions(NamedTuple):
    answers: Array  # [row, ...]
    nearest: Array  # [row, rank]: known objects, or -1


class Metric(NamedTuple):
    weights: Array  # [attribute]
    trend: Trend

    def predict(
        self,
        table: DecisionTable,
        known: Array,
        objects: Array,
        answer: Callable[..., Array],
        workers: Workers,
    ) -> Predictions:
        """`answer` of the features of some objects, whose neighbours are among the known ones."""
        search = _Search(self, table, place(table, self.weights, workers), known, objects)
        return search.predict(search.scan, table, answer, workers)


class _Search:
    def __init__(
        self, metric: Metric, table: DecisionTable, placed: Placed, known: Array, objects: Array
    ) -> None:
        self._trend, self._target = metric.trend, table.target
        self._by_class = len(table.classes) <= MOST_CLASSES
        count = PER_CLASS if self._by_class else OF_ANY_CLASS
        if isinstance(table.target, Numbers):
            count = NEIGHBORS
            self._known_trends = metric.trend(table.values[:, : known[-1] + 1])[:, 0, 0]
        self.scan = NearestScan(placed, known, objects, count, self._by_class)

    def predict(
        self,
        scan: NearestScan,
        table: DecisionTable,
        answer: Callable[..., Array],
        workers: Workers,
    ) -> Predictions:
        target = self._target

        def predict_part(part: int) -> tuple[Array, ...]:
            own, found = scan.part(part)
            trends = self._trend(table.values[:, own])
            if isinstance(target, Numbers):
                answers = answer(
                    number_features(found, trends[:, 0], target.values, self._known_trends)
                )
            elif self._by_class:
                answers = answer(class_features(found, trends))
            else:
                answers = answer(Shortlist.of(found, target.labels, trends))
            nearest = found.of_any_class(NEAREST)
            return own, answers, np.where(nearest.keys == NOBODY, -1, nearest.positions)

        return in_order(workers.each(predict_part, scan.parts, scan.cost))


class Index:
    """The known objects, laid out once for any number of later rows."""

    def __init__(self, metric: Metric, known: DecisionTable) -> None:
        placed, objects = place(known, metric.weights, Workers()), np.arange(known.size)
        self._search = _Search(metric, known, placed, objects, objects[:1])
        self._landmarks = Landmarks(placed.space, metric.weights)

    def predict(
        self, rows: DecisionTable, answer: Callable[..., Array], workers: Workers
    ) -> Predictions:
        scan = self._search.scan.for_others(self._landmarks.place(rows, workers))
        return self._search.predict(scan, rows, answer, workers)


def in_order(parts: Sequence[tuple[Array, ...]]) -> Predictions:
    """Each part is some objects, with their answers and their nearest."""
    objects, answers, nearest = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    order = np.argsort(objects)
    return Predictions(answers[order], nearest[order])


class Folds:
    """`table` has the known objects first, and then any others that are to be predicted."""

    def __init__(
        self, table: DecisionTable, size: int, random: np.random.Generator, workers: Workers
    ) -> None:
        self._table, self._size = table, size
        most = min(_MOST_OBJECTS, _MOST_CELLS // max(table.width, len(table.classes)))
        drawn, _ = draw(table.labels[:size], np.ones(size), most, random)
        # A lone object or block has no others to learn from.
        self._splits = [
            split if split.learned[drawn].any() else split._replace(learned=split.tested | True)
            for split in table.blocks.splits(table.labels, _FOLDS, random)
        ]
        sample = table.take(drawn)
        splits = [Split(*(rows[drawn] for rows in split)) for split in self._splits]
        even = place(sample, np.ones(table.width), workers)
        weights = [learn_weights(even, np.flatnonzero(split.learned), random) for split in splits]
        mean_weights = np.mean(weights, axis=0)
        trends = fit_trends(Terms.of(sample, mean_weights), sample, splits)
        self._metrics = list(map(Metric, weights, trends))
        self.mean_metric = Metric(without_negligible(mean_weights), Trend.mean(trends))

    def predict(
        self, objects: Array, answer: Callable[..., Array], workers: Workers
    ) -> Predictions:
        """For some objects, which are in order, each from the known ones outside its block."""
        table, parts = self._table, []
        for split, metric in zip(self._splits, self._metrics, strict=True):
            if len(own := objects[split.tested[objects]]):
                known = np.flatnonzero(split.learned[: self._size] | table.blocks.are_independent)
                parts.append((own, *metric.predict(table, known, own, answer, workers)))
        return in_order(parts)
