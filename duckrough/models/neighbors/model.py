"""The model of the neighbours: how it is learned, and how it predicts.

A distance fits the objects that it was learned from too well. So the objects are dealt into a few
groups, and each group is judged through a lens that was learned from the others. Those honest
predictions set the probabilities and `possible`. New rows are seen through the mean lens.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from duckrough.models.neighbors.blend import NEIGHBORS, Blend, number_signs
from duckrough.models.neighbors.distance import Standardizer, place
from duckrough.models.neighbors.nearest import NOBODY, NearestScan
from duckrough.models.neighbors.trends import Terms, Trend
from duckrough.models.neighbors.votes import PER_CLASS, Votes, class_signs
from duckrough.models.neighbors.weights import learn_weights, without_negligible
from duckrough.models.samples import deal, draw
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes, Numbers

NEAREST = 3
_GROUPS = 4
_TEACHERS, _TEACHER_CELLS = 20_000, 10_000_000  # What a lens is learned from, at most.
_JUDGES, _JUDGE_CLASSES = 8000, 200_000  # What the probabilities are set by, at most.


class Predictions(NamedTuple):
    answers: Array  # The probabilities as [row, class], or the estimates as [row].
    nearest: Array  # [row, rank]: objects of the table that was learned from, or -1


class _Lens(NamedTuple):
    weights: Array
    trend: Trend


def _look(
    table: DecisionTable,
    known: int,
    objects: Array,
    lens: _Lens,
    answer: Callable[[Array], Array],
    workers: Workers,
) -> Predictions:
    """`answer` of the signs of some objects, whose neighbours are among the first `known`."""
    target = table.target
    count = PER_CLASS if isinstance(target, Classes) else NEIGHBORS
    scan = NearestScan(place(table, lens.weights, workers), known, objects, count)
    if isinstance(target, Numbers):
        known_trends = lens.trend(table.values[:, :known])[:, 0]

    def look(part: int) -> tuple[Array, ...]:
        own, found = scan.part(part)
        trends = lens.trend(table.values[:, own])
        if isinstance(target, Numbers):
            signs = number_signs(found, trends, target.values, known_trends)
        else:
            signs = class_signs(found, trends)
        nearest = found.of_any_class(NEAREST)
        return own, answer(signs), np.where(nearest.keys == NOBODY, -1, nearest.positions)

    return _in_order(workers.each(look, scan.parts, scan.cost))


def _in_order(parts: Sequence[tuple[Array, ...]]) -> Predictions:
    objects, answers, nearest = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    order = np.argsort(objects)
    return Predictions(answers[order], nearest[order])


class _Groups(NamedTuple):
    known: DecisionTable
    groups: Array  # [object]
    lenses: list[_Lens]

    @classmethod
    def learned(
        cls, known: DecisionTable, random: np.random.Generator, workers: Workers
    ) -> "_Groups":
        count = min(_GROUPS, known.size)
        groups = deal(known.labels, count, random)
        size = min(_TEACHERS, _TEACHER_CELLS // max(known.width, len(known.classes)))
        drawn, _ = draw(known.labels, np.ones(known.size), size, random)
        teachers = known.take(drawn)
        others = [np.flatnonzero((groups[drawn] != group) | (count == 1)) for group in range(count)]
        even = place(teachers, np.ones(known.width), workers)
        weights = [learn_weights(even, objects, random) for objects in others]
        terms = Terms.of(teachers, np.mean(weights, axis=0))
        lenses = []
        for own, objects in zip(weights, others, strict=True):
            workers.check()
            lenses.append(_Lens(own, Trend.fitted(terms, teachers.take(objects))))
        return cls(known, groups, lenses)

    @property
    def mean_lens(self) -> _Lens:
        weights = without_negligible(np.mean([lens.weights for lens in self.lenses], axis=0))
        return _Lens(weights, Trend.mean([lens.trend for lens in self.lenses]))

    def look(
        self, objects: Array, answer: Callable[[Array], Array], workers: Workers
    ) -> Predictions:
        """At known objects, which are in order. None is its own neighbour, or shaped its lens."""
        parts = []
        for group, lens in enumerate(self.lenses):
            if len(own := objects[self.groups[objects] == group]):
                parts.append((own, *_look(self.known, self.known.size, own, lens, answer, workers)))
        return _in_order(parts)


@dataclass(frozen=True)
class _Scale:
    """Gives a number mean 0 and variance 1, without an overflow on the way."""

    size: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, numbers: Array) -> "_Scale":
        size = np.abs(numbers).max() or 1.0
        return cls(size, (numbers / size).mean(), (numbers / size).std() or 1.0)

    def __call__(self, numbers: Array) -> Array:
        return (numbers / self.size - self.mean) / self.deviation


class NeighborModel:
    """`weights` has the number of rows that each object stands for."""

    def __init__(
        self, table: DecisionTable, weights: Array, sample: int | None, seed: int, workers: Workers
    ) -> None:
        random = np.random.default_rng(seed)
        drawn, weights = draw(table.labels, weights, sample or table.size, random)
        # Ties go to the earlier object, which must say nothing about its decision.
        order = random.permutation(len(drawn))
        self._objects, weights = drawn[order], weights[order]
        workers.stage = "learning the distance"
        known = table.take(self._objects)
        self._standardize = Standardizer.of(known, workers)
        known = self._standardize(known)
        if isinstance(known.target, Numbers):
            numbers = known.target.values
            self._scale, self._range = _Scale.of(numbers), (numbers.min(), numbers.max())
            known = replace(known, target=Numbers(self._scale(numbers)))
        self._groups = _Groups.learned(known, random, workers)

        workers.stage = "trying the distance"
        size = min(_JUDGES, _JUDGE_CLASSES // len(known.classes))
        judges, weights = draw(known.labels, weights, size, random)
        signs = self._groups.look(judges, np.asarray, workers).answers
        self._decide: Votes | Blend
        if isinstance(known.target, Numbers):
            self._decide = Blend.fitted(signs, known.target.values[judges])
        else:
            self._decide = Votes.fitted(signs, known.labels[judges], weights, workers)
            chances = self._decide(signs)
            own = chances[np.arange(len(judges)), known.labels[judges]]
            chances = np.where(own == chances.max(axis=1), 1.0, own)
            order = np.argsort(-chances)
            self._true_chances, self._held = chances[order], np.cumsum(weights[order])

    @property
    def attribute_weights(self) -> Array:
        return self._groups.mean_lens.weights

    def least_possible(self, coverage: float) -> float:
        """The probability from which a class is possible. The likeliest always is.

        These are Sadinle et al.'s conformal sets, but never empty.
        """
        place = np.searchsorted(self._held, coverage * (self._held[-1] + 1) - 1e-9)
        return float(self._true_chances[place]) if place < len(self._held) else 0.0

    def predict(self, rows: DecisionTable, workers: Workers) -> Predictions:
        """For rows under the same fit. Their decisions are not read."""
        workers.stage = "predicting"
        known = self._groups.known
        if not rows.size:
            shape = (0, len(known.classes)) if isinstance(known.target, Classes) else (0,)
            return Predictions(np.empty(shape), np.empty((0, NEAREST), np.int64))
        both = replace(
            known,
            values=np.hstack([known.values, self._standardize(rows).values]),
            target=known.target.take(np.append(np.arange(known.size), np.zeros(rows.size, int))),
        )
        objects = np.arange(known.size, both.size)
        lens = self._groups.mean_lens
        return self._finished(_look(both, known.size, objects, lens, self._decide, workers))

    def predict_own(self, table: DecisionTable, workers: Workers) -> Predictions:
        """For each object of the table that it learned from, by the other objects."""
        unsampled = np.setdiff1d(np.arange(table.size), self._objects, assume_unique=True)
        others = self.predict(table.take(unsampled), workers)
        own = self._groups.look(np.arange(len(self._objects)), self._decide, workers)
        return _in_order([(unsampled, *others), (self._objects, *self._finished(own))])

    def _finished(self, found: Predictions) -> Predictions:
        answers = found.answers
        if isinstance(self._decide, Blend):
            scale = self._scale
            with np.errstate(over="ignore"):
                answers = np.clip(
                    (answers * scale.deviation + scale.mean) * scale.size, *self._range
                )
        return Predictions(answers, np.append(self._objects, -1)[found.nearest])
