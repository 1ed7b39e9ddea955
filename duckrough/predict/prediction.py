"""From a source to predictions for its own objects, or for new rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from duckrough.predict.neighbors.folds import Predictions
from duckrough.predict.neighbors.model import NeighborLearner, NeighborModel
from duckrough.predict.novelty import Novelty
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.decision import holds_numbers
from duckrough.table.fit import Encoded, Fit
from duckrough.table.sampling import balanced_weights
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers


@dataclass(frozen=True)
class Predictor:
    fit: Fit
    model: NeighborModel
    may_miss: Array  # [attribute]: whether the source had missing values
    class_numbers: Array | None  # [class], if the classes are numbers

    def predict(self, rows: Source, workers: Workers) -> "Answers":
        values = self.fit.read(rows)
        novelty = Novelty.of(self.fit, self.may_miss, values)
        table = self.fit.scaled(values, self.fit.decision.absent(rows.size))
        return Answers(self, self.model.predict(table, workers), novelty)


class Learning:
    """`weights` has the number of rows that each of the source's stands for."""

    def __init__(
        self,
        source: Source,
        encoded: Encoded,
        workers: Workers,
        weights: Array | None = None,
        sample: int | None = None,
    ) -> None:
        table, fit, options = encoded.table, encoded.fit, encoded.fit.options
        weights = (source.weights if weights is None else weights)[encoded.rows]
        if options.balanced:
            weights = balanced_weights(table.labels, weights)
        self._learner = NeighborLearner(
            table, weights, sample or options.sample, options.seed, workers
        )
        decision, numbers = source.column(fit.decision.name, "decision"), None
        if isinstance(table.target, Classes) and holds_numbers(decision):
            numbers = np.zeros(len(table.classes))
            numbers[table.labels] = decision.on_rows(encoded.rows).numbers()
        may_miss = np.isnan(table.values.max(axis=1))
        self.predictor = Predictor(fit, self._learner.model, may_miss, numbers)

    def predict_own(self) -> "Answers":
        found, names = self._learner.predict_own(), self.predictor.fit.names
        nothing_new = Novelty(names, np.zeros((len(names), len(found.answers)), np.int8))
        return Answers(self.predictor, found, nothing_new)


class Answers:
    """A value that the source never had makes an answer less sure, by its attribute's weight.

    An unseen or missing one tells nothing, so the answer moves to the base rate. One that is far
    out of range counts as the range's end, but is only half believed.
    """

    def __init__(self, predictor: Predictor, found: Predictions, novelty: Novelty) -> None:
        self._model, self._class_numbers = predictor.model, predictor.class_numbers
        self._answers, self.nearest, self.novelty = found.answers, found.nearest, novelty
        self._blind, far = novelty.shares(self._model.metric.weights)
        self._far = far / 2

    @lazy_property
    def chances(self) -> Array:
        """[row, class]"""
        shares, blind, far = self._model.shares, self._blind[:, None], self._far[:, None]
        even = (shares > 0) / np.count_nonzero(shares)
        chances: Array = (1 - blind - far) * self._answers + blind * shares + far * even
        return chances

    @lazy_property
    def ranking(self) -> Array:
        """[row, rank]: the classes, the likeliest first."""
        return np.argsort(-self.chances, axis=1, kind="stable")

    def possible(self, coverage: float) -> Array:
        """[row, rank]"""
        chances = np.take_along_axis(self.chances, self.ranking, axis=1)
        least = -self._model.calibration.bound(coverage)
        # No held-out object was like a doubtful row, so its own probabilities must add up.
        is_doubted = (self._blind + self._far > 1 - coverage)[:, None]
        is_needed = chances.cumsum(axis=1) - chances < coverage
        possible: Array = (chances >= np.minimum(chances[:, :1], least)) | (is_doubted & is_needed)
        return possible

    @property
    def estimates(self) -> Array | None:
        scale = self._model.scale
        if scale is None:
            numbers = self._class_numbers
            return None if numbers is None else (self.chances * numbers).sum(axis=1)
        return scale.restored((1 - self._blind) * self._answers[:, 0]).clip(scale.least, scale.most)

    def interval(self, coverage: float) -> Array | None:
        """[low or high, row]. For classes that are numbers, the ends of the possible ones."""
        model, tails = self._model, [(1 - coverage) / 2, (1 + coverage) / 2]
        if model.scale is not None and isinstance(model.known.target, Numbers):
            scores = model.calibration
            bounds = np.array([scores.bound(tail) for tail in tails]).clip(*scores.scores[[0, -1]])
            ends = self._answers[:, 0] + bounds[:, None] * self._answers[:, 1]
            plain = np.quantile(model.known.target.values, tails)[:, None]
            hull = np.stack([np.minimum(ends[0], plain[0]), np.maximum(ends[1], plain[1])])
            ends = ends + self._blind * (plain - ends) + self._far * (hull - ends)
            low, high = model.scale.restored(ends)
            estimates = self.estimates
            assert estimates is not None
            # A quantity that never was below 0, such as a price, is taken to stay so.
            floor = 0 if model.scale.least >= 0 else -np.inf
            return np.stack([low.clip(floor, estimates), np.maximum(high, estimates)])
        if self._class_numbers is None:
            return None
        numbers = np.where(self.possible(coverage), self._class_numbers[self.ranking], np.nan)
        return np.stack([np.nanmin(numbers, axis=1), np.nanmax(numbers, axis=1)])


def object_names(source: Source, encoded: Encoded) -> pa.Array:
    key = encoded.fit.options.key
    if key is None:
        return pa.array(source.positions[encoded.rows] + 1).cast(pa.string())
    return source.column(key, "key").text.take(encoded.rows)
