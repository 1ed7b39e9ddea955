"""The model of the neighbours: how it is learned, and how it predicts.

It stands on a points model, its trend. Neighbourhoods miss many small effects that add up, and are
lopsided at the edge of the data, and a trend has neither fault. Predictions for held-out objects
decide how far each is trusted, and set the probabilities, the possible classes and the intervals.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.distance import place
from duckrough.predict.neighbors.search import (
    NEAREST,
    Index,
    NeighborSearch,
    Predictions,
    Trends,
    in_order,
    surprises_of,
)
from duckrough.predict.neighbors.votes import Votes, in_full
from duckrough.predict.neighbors.weights import learn_weights, without_negligible
from duckrough.predict.points.learning import choose_settings, learn_points
from duckrough.predict.points.model import Points
from duckrough.predict.rows import Rows
from duckrough.predict.standardizer import Standardizer
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.sampling import draw
from duckrough.table.target import Classes, Numbers

_FOLDS = 4
_MOST_OBJECTS, _MOST_CELLS = 20_000, 5_000_000  # That a fold learns from.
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

    @property
    def unit(self) -> float:
        return self.deviation * self._size

    def scaled(self, numbers: Array) -> Array:
        return (numbers / self._size - self.mean) / self.deviation

    def restored(self, scaled: Array) -> Array:
        with np.errstate(over="ignore"):
            numbers: Array = (scaled * self.deviation + self.mean) * self._size
        return numbers


@dataclass(frozen=True)
class NeighborModel:
    """Its answers are probabilities as [row, class], or `Blend`'s in the units of `scale`."""

    standardize: Standardizer
    known: DecisionTable  # Standardised, and in a random order.
    weights: Array  # [attribute]: in the distance
    trend: Points
    surprises: Array | None  # [known object]: its number less its trend
    decide: Votes | Blend
    scale: Scale | None  # For a number.
    shares: Array  # [class]
    is_trend_standardized: bool = False  # Whether it reads the attributes as the distance does.

    @property
    def ends(self) -> tuple[float, float] | None:
        return None if self.scale is None else (self.scale.least, self.scale.most)

    def predict(self, fit: Fit, values: Array, workers: Workers) -> Predictions:
        workers.stage = "predicting"
        if not values.shape[1]:
            width = len(self.known.classes) if self.scale is None else 2
            return Predictions(np.empty((0, width)), np.empty((0, NEAREST), np.int64))
        rows = self.standardize(fit.scaled(values.copy(), fit.decision.absent(values.shape[1])))
        trends = _trends(
            self.trend, rows.values if self.is_trend_standardized else values, self.scale
        )
        return self._index.predict(rows, trends, self.decide, workers)

    @lazy_property
    def _index(self) -> Index:
        return Index(self.weights, self.known, self.surprises)


def _trends(trend: Points, values: Array, scale: Scale | None) -> Trends:
    def of(objects: Array) -> Array:
        totals = trend.totals(values.take(objects, axis=1))
        if scale is not None:
            return scale.scaled(trend.answers_of(totals)[:, 0])
        return totals * [-0.5, 0.5] if trend.link == "logit" else totals

    return of


class NeighborLearner:
    """At most `sample` of the rows are kept as neighbours, and `objects` says which.

    A trend and a distance fit the objects that they were learned from too well.
    So each fold has its own, which has seen none of its objects, nor any alike to them.
    """

    def __init__(self, rows: Rows, sample: int | None, workers: Workers) -> None:
        self._workers, random = workers, np.random.default_rng(rows.fit.options.seed)
        drawn, weights = draw(rows.target.labels, rows.weights, sample or rows.size, random)
        # Ties go to the earlier object, which must say nothing about its decision.
        order = random.permutation(len(drawn))
        self.objects, weights = drawn[order], weights[order]
        self._order = np.append(self.objects, np.setdiff1d(np.arange(rows.size), drawn, True))
        learned = rows.drawn(rows.fit.options.sample, np.random.default_rng(rows.fit.options.seed))
        settings = choose_settings(learned, workers)
        trend = learn_points(learned, workers, settings)

        workers.stage = "learning the distance"
        rows, size, scale = rows.take(self._order), len(drawn), None
        table = rows.scaled()
        standardize = Standardizer.of(table.values[:, :size])
        table = standardize(table)
        if isinstance(table.target, Numbers):
            scale = Scale.of(table.target.values[:size])
            table = replace(table, target=Numbers(scale.scaled(table.target.values)))

        counts = weights / rows.class_weights[table.labels[:size]] * rows.counts.mean()
        most = min(_MOST_OBJECTS, _MOST_CELLS // max(table.width, len(table.classes)))
        few, _ = draw(table.labels[:size], np.ones(size), most, random)
        self._splits = [  # A lone object or block has no others to learn from.
            split if split.learned[few].any() else split._replace(learned=split.tested | True)
            for split in table.blocks.splits(table.labels, _FOLDS, random)
        ]

        def fold_trend(fold: int) -> Points:
            objects = few[self._splits[fold].learned[few]]
            alone = Workers(1, lambda *_: workers.check(fold / len(self._splits)))
            return learn_points(
                replace(rows.take(objects), counts=counts[objects]), alone, settings
            )

        cost = 10 * len(few) * table.width * len(table.classes)
        models = workers.each(fold_trend, len(self._splits), cost)
        even, self._table = place(table.take(few), np.ones(table.width), workers), table
        self._weights = [
            learn_weights(even, np.flatnonzero(split.learned[few]), random)
            for split in self._splits
        ]
        self._trends = [_trends(own, rows.values, scale) for own in models]
        known = table if size == table.size else table.take(np.arange(size))
        surprises = surprises_of(table.target, size, _trends(trend, rows.values, scale))

        workers.stage = "trying the distance"
        shares = np.bincount(known.labels, weights, len(known.classes)) / weights.sum()
        most = min(_MOST_CALIBRATED, _MOST_CALIBRATED_CHANCES // len(known.classes))
        tried, tried_weights = draw(known.labels, weights, most, random)
        features = self._held_out(tried, in_full).answers
        decide = _deciding(features, known.take(tried), tried_weights, workers)
        self.calibration = Calibration.of(decide(features), known.target.take(tried), tried_weights)
        known = replace(known, blocks=Blocks())
        mean = without_negligible(np.mean(self._weights, axis=0))
        self.model = NeighborModel(
            standardize, known, mean, trend, surprises, decide, scale, shares
        )

    def _held_out(self, objects: Array, answer: Callable[..., Array]) -> Predictions:
        """For some objects, which are in order, each from the known ones outside its block."""
        table, size, workers, parts = self._table, len(self.objects), self._workers, []
        for split, weights, trends in zip(self._splits, self._weights, self._trends, strict=True):
            if len(own := objects[split.tested[objects]]):
                known = np.flatnonzero(split.learned[:size] | table.blocks.are_independent)
                surprises = surprises_of(table.target, size, trends)
                search = NeighborSearch(place(table, weights, workers), known, own, surprises)
                parts.append((own, *search.predict(search.scan, trends, answer, workers)))
        return in_order(parts)

    def predict_own(self, rows: Array) -> Predictions:
        """For some of the rows, each from those outside its own block."""
        self._workers.stage = "predicting"
        objects, places = np.unique(np.argsort(self._order)[rows], return_inverse=True)
        found = self._held_out(objects, self.model.decide)
        return Predictions(found.answers[places], found.nearest[places])


def _deciding(
    features: Array, tried: DecisionTable, weights: Array, workers: Workers
) -> Votes | Blend:
    """What turns features into answers.

    Objects whose errors agree count for less, which draws the answers towards the base rate.
    """
    target, blocks = tried.target, tried.blocks

    def fitted(weights: Array) -> tuple[Votes | Blend, Array]:
        if isinstance(target, Classes):
            votes = Votes.fitted(features, target.labels, weights, workers)
            truth = np.equal.outer(target.labels, np.arange(features.shape[1]))
            return votes, truth - votes(features)
        blend = Blend.fitted(features, target.values, weights)
        return blend, target.values[:, None] - blend(features)[:, :1]

    decide, errors = fitted(weights)
    if blocks.are_independent:
        return decide
    return fitted(weights / blocks.design_effect(errors.T * weights))[0]
