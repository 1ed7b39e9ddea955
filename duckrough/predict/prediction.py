"""A learned model with all that it needs to answer for new rows, and those answers."""

from dataclasses import dataclass

import numpy as np

from duckrough.predict.calibration import Calibration, tails
from duckrough.predict.neighbors.model import NeighborModel
from duckrough.predict.neighbors.search import Names, Predictions
from duckrough.predict.novelty import Novelty
from duckrough.predict.points.model import Points
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.fit import Fit
from duckrough.table.source import Source
from duckrough.table.target import Numbers


@dataclass(frozen=True)
class Predictor:
    fit: Fit
    model: Points | NeighborModel  # A list of rules is a points model of one term.
    calibration: Calibration | None  # None if no row could be held out.
    may_miss: Array  # [attribute]: whether the source had missing values
    class_numbers: Array | None  # [class], if the classes are numbers

    @lazy_property
    def used(self) -> list[int]:
        """The attributes that new rows must have."""
        if isinstance(self.model, NeighborModel):
            return list(range(len(self.fit.attributes)))
        return sorted({attribute for term in self.model.terms for attribute in term.attributes})

    @lazy_property
    def used_fit(self) -> Fit:
        return self.fit.project(self.used)

    def read(self, rows: Source) -> Array:
        """[attribute, row]. Only the used attributes are filled in."""
        if len(self.used) == len(self.fit.attributes):
            return self.fit.read(rows)
        values = np.empty((len(self.fit.attributes), rows.size))
        values[self.used] = self.used_fit.read(rows)
        return values

    def predict(self, values: Array, workers: Workers, names: Names | None = None) -> "Answers":
        cells = [values[attribute] for attribute in self.used]
        novelty = Novelty.of(self.used_fit, self.may_miss[self.used], cells, values.shape[1])
        if isinstance(self.model, Points):
            return Answers(self, with_spread(self.model, values), novelty)
        return NeighborAnswers(self, self.model.predict(self.fit, values, workers, names), novelty)


def with_spread(model: Points, values: Array) -> Array:
    """The model's answers. An estimate has beside it the scale of its error."""
    answers = model.answers(values)
    if model.ends is None:
        return answers
    spreads = np.ones_like(answers)
    if model.link == "log":  # Its variance grows as the estimate does, as a count's.
        spreads = np.sqrt(answers / np.exp(model.base)) + 1e-3
    return np.hstack([answers, spreads])


class Answers:
    """Those of a points model, which are just what its SQL gives."""

    nearest: Array | None = None

    def __init__(self, predictor: Predictor, answers: Array, novelty: Novelty) -> None:
        self._predictor, self._answers, self.novelty = predictor, answers, novelty
        self._is_number = isinstance(predictor.fit.decision.absent(0), Numbers)

    @lazy_property
    def chances(self) -> Array:
        """[row, class]"""
        return self._answers

    @lazy_property
    def ranking(self) -> Array:
        """[row, rank]: the classes, the likeliest first."""
        chances = self.chances
        if chances.shape[1] == 2:  # To sort each row takes ten times as long.
            return np.not_equal.outer(chances[:, 1] > chances[:, 0], [False, True]).astype(np.intp)
        return np.argsort(-chances, axis=1, kind="stable").astype(np.int32)

    @lazy_property
    def ranked_chances(self) -> Array:
        return np.take_along_axis(self.chances, self.ranking, axis=1)

    def possible(self, coverage: float) -> Array:
        """[row, rank]"""
        chances, calibration = self.ranked_chances, self._predictor.calibration
        least = 1 if calibration is None else -calibration.bound(coverage)
        possible: Array = chances >= np.minimum(chances[:, :1], least)
        # The calibration saw no row with such new values, so this row's classes are taken until
        # their own probabilities add up to the coverage.
        doubted = np.flatnonzero(self._is_doubted(coverage) | (calibration is None))
        possible[doubted] |= chances[doubted].cumsum(axis=1) - chances[doubted] < coverage
        return possible

    def _is_doubted(self, coverage: float) -> Array:
        return self.novelty.is_new

    @lazy_property
    def estimates(self) -> Array | None:
        numbers = self._predictor.class_numbers
        if self._is_number:
            return self._numbers()
        return None if numbers is None else (self.chances * numbers).sum(axis=1)

    def _numbers(self) -> Array:
        return self._answers[:, 0]

    def interval(self, coverage: float) -> Array | None:
        """[low or high, row]. For classes that are numbers, the ends of the possible ones."""
        predictor = self._predictor
        if predictor.class_numbers is not None:
            ranked = predictor.class_numbers[self.ranking]
            numbers = np.where(self.possible(coverage), ranked, np.nan)
            by_rank = np.ascontiguousarray(numbers.T)  # NumPy is slow along a short axis.
            return np.stack([np.fmin.reduce(by_rank), np.fmax.reduce(by_rank)])
        if predictor.model.ends is None or predictor.calibration is None:
            return None
        (low, high), estimates = self._ends(predictor.calibration, coverage), self._numbers()
        # A quantity that never was below 0, such as a price, is taken to stay so.
        floor = 0 if predictor.model.ends[0] >= 0 else -np.inf
        return np.stack([low.clip(floor, estimates), np.maximum(high, estimates)])

    def _ends(self, calibration: Calibration, coverage: float) -> Array:
        return calibration.ends(self._answers, coverage)


class NeighborAnswers(Answers):
    """A value that the source never had makes an answer less sure, by its attribute's weight.

    An unseen or missing one tells nothing, so the answer moves to the base rate. One that is far
    out of range counts as the range's end, but is only half believed.
    """

    def __init__(self, predictor: Predictor, found: Predictions, novelty: Novelty) -> None:
        super().__init__(predictor, found.answers, novelty)
        assert isinstance(predictor.model, NeighborModel)
        self._model, self.nearest = predictor.model, found.nearest
        self._blind, far = novelty.shares(self._model.weights)
        self._far = far / 2

    @lazy_property
    def chances(self) -> Array:
        if not self.novelty.is_new.any():
            return self._answers
        shares, blind, far = self._model.shares, self._blind[:, None], self._far[:, None]
        even = (shares > 0) / np.count_nonzero(shares)
        chances: Array = (1 - blind - far) * self._answers + blind * shares + far * even
        return chances

    def _is_doubted(self, coverage: float) -> Array:
        return self._blind + self._far > 1 - coverage

    def _numbers(self) -> Array:
        scale, ends = self._model.scale, self._model.ends
        assert scale is not None and ends is not None
        return scale.restored((1 - self._blind) * self._answers[:, 0]).clip(*ends)

    def _ends(self, calibration: Calibration, coverage: float) -> Array:
        model, ends = self._model, calibration.ends(self._answers, coverage)
        assert model.scale is not None
        # An unseen value moves the interval to that of all rows. A far one widens it to hold both.
        plain = np.quantile(model.known.decisions, tails(coverage))[:, None]
        hull = np.stack([np.minimum(ends[0], plain[0]), np.maximum(ends[1], plain[1])])
        return model.scale.restored(ends + self._blind * (plain - ends) + self._far * (hull - ends))
