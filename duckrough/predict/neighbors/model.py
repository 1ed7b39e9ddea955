"""The model of the neighbours: how it is learned, and how it predicts.

Predictions for held-out objects decide how far the neighbours and the trends are trusted, and set
the probabilities, the possible classes and the intervals. New rows get the folds' mean metric.
"""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.folds import NEAREST, Folds, Index, Metric, Predictions, in_order
from duckrough.predict.neighbors.votes import Votes, in_full
from duckrough.predict.standardizer import Standardizer
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks
from duckrough.table.encoded import DecisionTable
from duckrough.table.sampling import draw
from duckrough.table.target import Classes, Numbers

_MOST_CALIBRATED, _MOST_CALIBRATED_CHANCES = 8000, 200_000  # Objects, and that times classes.


@dataclass(frozen=True)
class Scale:
    """Gives a number mean 0 and variance 1, without an overflow on the way."""

    least: float
    most: float
    mean: float
    deviation: float

    @classmethod
    def of(cls, numbers: Array) -> "Scale":
        ends = cls(float(numbers.min()), float(numbers.max()), 0.0, 1.0)
        small = ends.scaled(numbers)
        return replace(ends, mean=float(small.mean()), deviation=float(small.std()) or 1.0)

    @property
    def _size(self) -> float:
        return max(abs(self.least), abs(self.most)) or 1.0

    def scaled(self, numbers: Array) -> Array:
        return (numbers / self._size - self.mean) / self.deviation

    def restored(self, scaled: Array) -> Array:
        with np.errstate(over="ignore"):
            numbers: Array = (scaled * self.deviation + self.mean) * self._size
        return numbers


@dataclass(frozen=True)
class Calibration:
    """How the truth scored on held-out objects, for conformal sets and intervals."""

    scores: Array  # Sorted.
    held: Array  # The weight of the objects up to each score. Their mean weight is 1.

    @classmethod
    def of(cls, scores: Array, weights: Array) -> "Calibration":
        order = np.argsort(scores)
        return cls(scores[order], np.cumsum(weights[order]))

    def bound(self, share: float) -> float:
        """What so great a share of new objects do not pass. Infinite, if too few were tried."""
        place = np.searchsorted(self.held, share * (self.held[-1] + 1) - 1e-9)
        return float(self.scores[place]) if place < len(self.held) else np.inf


@dataclass(frozen=True)
class NeighborModel:
    """Its answers are probabilities as [row, class], or `Blend`'s in the units of `scale`."""

    standardize: Standardizer
    known: DecisionTable  # Standardised, and in a random order.
    objects: Array  # [known object]: its place in the table that was learned from
    metric: Metric
    decide: Votes | Blend
    scale: Scale | None  # For a number.
    shares: Array  # [class]
    calibration: Calibration

    def predict(self, rows: DecisionTable, workers: Workers) -> Predictions:
        """For rows under the same fit. Their decisions are not read."""
        workers.stage = "predicting"
        known = self.known
        if not rows.size:
            width = len(known.classes) if self.scale is None else 2
            return Predictions(np.empty((0, width)), np.empty((0, NEAREST), np.int64))
        return self.placed(self._index.predict(self.standardize(rows), self.decide, workers))

    @lazy_property
    def _index(self) -> Index:
        return Index(self.metric, self.known)

    def placed(self, found: Predictions) -> Predictions:
        return Predictions(
            found.answers, np.where(found.nearest < 0, -1, self.objects[found.nearest])
        )


class NeighborLearner:
    """`weights` has the number of rows that each object stands for."""

    def __init__(
        self, table: DecisionTable, weights: Array, sample: int | None, seed: int, workers: Workers
    ) -> None:
        self._workers, random = workers, np.random.default_rng(seed)
        drawn, weights = draw(table.labels, weights, sample or table.size, random)
        # Ties go to the earlier object, which must say nothing about its decision.
        order = random.permutation(len(drawn))
        objects, weights = drawn[order], weights[order]
        workers.stage = "learning the distance"
        self._order = np.append(objects, np.setdiff1d(np.arange(table.size), drawn, True))
        table, size, scale = table.take(self._order), len(objects), None
        standardize = Standardizer.of(np.sort(table.values[:, :size], axis=1))
        table = standardize(table)
        if isinstance(table.target, Numbers):
            scale = Scale.of(table.target.values[:size])
            table = replace(table, target=Numbers(scale.scaled(table.target.values)))
        self._folds = Folds(table, size, random, workers)
        known = table if size == table.size else table.take(np.arange(size))

        workers.stage = "trying the distance"
        shares = np.bincount(known.labels, weights, len(known.classes)) / weights.sum()
        size = min(_MOST_CALIBRATED, _MOST_CALIBRATED_CHANCES // len(known.classes))
        tried, weights = draw(known.labels, weights, size, random)
        features = self._folds.predict(tried, in_full, workers).answers
        decide, scores = _calibrated(features, known.take(tried), weights, workers)
        self.model = NeighborModel(
            standardize,
            replace(known, blocks=Blocks()),
            objects,
            self._folds.mean_metric,
            decide,
            scale,
            shares,
            Calibration.of(scores, weights),
        )

    def predict_own(self) -> Predictions:
        """For each object of the table, from those outside its own block."""
        self._workers.stage = "predicting"
        found = self._folds.predict(np.arange(len(self._order)), self.model.decide, self._workers)
        return in_order([(self._order, *self.model.placed(found))])


def _calibrated(
    features: Array, tried: DecisionTable, weights: Array, workers: Workers
) -> tuple[Votes | Blend, Array]:
    """What turns features into answers, and each object's score of nonconformity.

    Objects whose errors agree count for less, which draws the answers towards the base rate.
    """
    target = tried.target

    def fitted(weights: Array) -> tuple[Votes | Blend, Array]:
        if isinstance(target, Classes):
            votes = Votes.fitted(features, target.labels, weights, workers)
            truth = np.equal.outer(target.labels, np.arange(features.shape[1]))
            return votes, truth - votes(features)
        blend = Blend.fitted(features, target.values, weights)
        return blend, target.values[:, None] - blend(features)[:, :1]

    decide, errors = fitted(weights)
    if not tried.blocks.are_independent:
        decide, errors = fitted(weights / tried.blocks.design_effect(errors.T * weights))
    answers = decide(features)
    if isinstance(target, Numbers):
        return decide, errors[:, 0] / answers[:, 1]
    # Sadinle et al.'s sets, but the likeliest class is always in them.
    own = answers[np.arange(tried.size), target.labels]
    return decide, -np.where(own == answers.max(axis=1), 1.0, own)
