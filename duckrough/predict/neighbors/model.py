"""The model of the neighbours: how it is learned, and how it predicts.

It stands on a points model, its trend. Neighbourhoods miss many small effects that add up, and are
lopsided at the edge of the data, and a trend has neither fault. Predictions for held-out objects
decide how far each is trusted, and set the probabilities, the possible classes and the intervals.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from duckrough.predict.calibration import Calibration
from duckrough.predict.neighbors.blend import Blend
from duckrough.predict.neighbors.distance import place
from duckrough.predict.neighbors.nearest import in_order
from duckrough.predict.neighbors.search import NEAREST, Index, Names, Predictions, Trends
from duckrough.predict.neighbors.votes import Votes, in_full
from duckrough.predict.neighbors.weights import learn_weights, without_negligible
from duckrough.predict.points.learning import Settings, choose_settings, learn_points
from duckrough.predict.points.model import Points
from duckrough.predict.rows import Rows
from duckrough.predict.standardizer import Scale, Standardizer
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks, Split
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.sampling import draw
from duckrough.table.target import Classes, Numbers

_FOLDS = 4  # Each costs a trend and a distance, and learns from three quarters of the objects.
# A fold's models only set a few factors, so they need no more objects, or cells, than these.
_MOST_OBJECTS, _MOST_CELLS = 20_000, 5_000_000
_MOST_CALIBRATED, _MOST_CALIBRATED_CHANCES = 8000, 200_000  # Objects, and that times classes.


@dataclass(frozen=True)
class NeighborModel:
    """Its answers are probabilities as [row, class], or `Blend`'s in the units of `scale`."""

    standardize: Standardizer
    known: DecisionTable  # Standardised, and in a random order.
    weights: Array  # [attribute]: in the distance
    trend: Points
    decide: Votes | Blend
    shares: Array  # [class]
    # Only for a number: its scale, its range, and each known object's decision less its trend.
    scale: Scale | None = None
    ends: tuple[float, float] | None = None
    residuals: Array | None = None
    is_trend_standardized: bool = False  # Whether it reads the attributes as the distance does.

    def predict(
        self, fit: Fit, values: Array, workers: Workers, names: Names | None
    ) -> Predictions:
        workers.stage = "predicting"
        if not values.shape[1]:
            width = len(self.known.classes) if self.scale is None else 2
            return Predictions(np.empty((0, width)), np.empty((0, NEAREST), np.int64))
        rows = self.standardize(fit.scaled(values.copy(), fit.decision.absent(values.shape[1])))
        cells = rows.values if self.is_trend_standardized else values
        trends, index = _trends(self.trend, cells, self.scale), self._index
        return index.predict(rows, index.originals(rows, names), trends, self.decide, workers)

    @lazy_property
    def _index(self) -> Index:
        return Index(self.known, self.weights, self.residuals, Workers())


def _trends(trend: Points, values: Array, scale: Scale | None) -> Trends:
    def of(rows: Array) -> Array:
        totals = trend.totals(values.take(rows, axis=1))
        if scale is not None:
            return scale.scaled(trend.answers_of(totals)[:, 0])
        return totals * [-0.5, 0.5] if trend.link == "logit" else totals

    return of


class _Fold(NamedTuple):
    split: Split
    trend: Points
    weights: Array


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
        learned = rows.drawn(rows.fit.options.sample, np.random.default_rng(rows.fit.options.seed))
        settings = choose_settings(learned, workers)
        trend = learn_points(learned, workers, settings)

        # From here on, the known objects come first.
        workers.stage = "learning the distance"
        self._order = np.append(self.objects, np.setdiff1d(np.arange(rows.size), drawn, True))
        rows, size = rows.take(self._order), len(drawn)
        table, scale, ends = rows.scaled(), None, None
        standardize = Standardizer.of(table.values[:, :size])
        if isinstance(table.target, Numbers):
            numbers = table.target.values[:size]
            scale, ends = Scale.of(numbers), (float(numbers.min()), float(numbers.max()))
            table = replace(table, target=Numbers(scale.scaled(table.target.values)))
        self._table = table = standardize(table)
        self._values, self._scale = rows.values, scale
        counts = weights / rows.class_weights[table.labels[:size]] * rows.counts.mean()
        self._folds = self._learn_folds(rows, counts, settings, random)

        workers.stage = "trying the distance"
        known = table if size == table.size else table.take(np.arange(size))
        most = min(_MOST_CALIBRATED, _MOST_CALIBRATED_CHANCES // len(known.classes))
        tried, tried_weights = draw(known.labels, weights, most, random)
        features = self._held_out(tried, in_full).answers
        decide = _deciding(features, known.take(tried), tried_weights, workers)
        self.calibration = Calibration.of(decide(features), known.target.take(tried), tried_weights)
        self.model = NeighborModel(
            standardize,
            replace(known, blocks=Blocks()),
            without_negligible(np.mean([fold.weights for fold in self._folds], axis=0)),
            trend,
            decide,
            np.bincount(known.labels, weights, len(known.classes)) / weights.sum(),
            scale,
            ends,
            self._residuals(trend, np.arange(size)),
        )

    def _learn_folds(
        self, rows: Rows, counts: Array, settings: Settings, random: np.random.Generator
    ) -> list[_Fold]:
        """`counts` has the source's rows that each known object stands for."""
        table, workers, size = self._table, self._workers, len(counts)
        most = min(_MOST_OBJECTS, _MOST_CELLS // max(table.width, len(table.classes)))
        few, _ = draw(table.labels[:size], np.ones(size), most, random)
        splits = [  # A lone object or block has no others to learn from.
            split if split.learned[few].any() else split._replace(learned=split.tested | True)
            for split in table.blocks.splits(table.labels, _FOLDS, random)
        ]

        def learn_trend(fold: int) -> Points:
            objects = few[splits[fold].learned[few]]
            alone = Workers(1, lambda *_: workers.check(fold / len(splits)))
            learned = replace(rows.take(objects), counts=counts[objects])
            return learn_points(learned, alone, settings)

        cost = 100 * len(few) * table.width * len(table.classes)
        trends = workers.each(learn_trend, len(splits), cost)
        even = place(table.take(few), np.ones(table.width), workers)
        weights = (learn_weights(even, np.flatnonzero(own.learned[few]), random) for own in splits)
        return list(map(_Fold, splits, trends, weights))

    def _residuals(self, trend: Points, objects: Array) -> Array | None:
        if self._scale is None:
            return None
        expected = _trends(trend, self._values, self._scale)(objects)
        return np.asarray(self._table.decisions[objects] - expected)

    def _held_out(self, objects: Array, decide: Callable[..., Array]) -> Predictions:
        """For some objects, which are in order, each from the known ones outside its block."""
        table, size, workers, parts = self._table, len(self.objects), self._workers, []
        for split, trend, weights in self._folds:
            if not len(own := objects[split.tested[objects]]):
                continue
            known = np.flatnonzero(split.learned[:size] | table.blocks.are_independent)
            places = np.full(table.size, -1)
            places[known] = np.arange(len(known))
            index = Index(table.take(known), weights, self._residuals(trend, known), workers)
            trends = _trends(trend, self._values[:, own], self._scale)
            answers, nearest = index.predict(table.take(own), places[own], trends, decide, workers)
            parts.append((own, answers, np.where(nearest < 0, -1, known[nearest])))
        return Predictions(*in_order(parts))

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

    Objects of a block that err alike count for less, which draws the answers towards the base rate.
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
