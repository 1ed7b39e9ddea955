"""How a list of attributes predicts each object, without the object's own decision.

The points model sees effects that add up, however small. Neighbourhoods see any shape in a few
attributes. A prediction is that of the points, moved by what only the neighbours see.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from duckrough.options import Options
from duckrough.predict.cells import Cells, ScoreTests
from duckrough.predict.response import Response
from duckrough.predict.selection.copies import Copies
from duckrough.predict.selection.folds import Folds
from duckrough.predict.selection.neighborhoods import Neighborhoods, Placement
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.sampling import shuffled, stratified

# In standard errors: a test that noise passes once in 1,000, and the lead over the best of noise.
_RELATED, _RELATED_MARGIN = 3.3, 1.0
# The *pool* is the objects that a selection is made on. These keep it to a second or two.
_LARGEST_POOL, _POOL_ESTIMATES = 50_000, 150_000  # Objects, and objects times classes.
FEWEST_NEIGHBORS, MOST_NEIGHBORS = 1200, 5000  # The work grows as their square.
_SHARES = (0.25, 0.5, 0.75, 1)  # How far the points are moved towards the neighbours' estimate.
_PATIENCE = 3  # After so many attributes that add nothing to the neighbourhoods, no more is tried.
_REMEMBERED = 16  # Sets, whose neighbours' estimates are kept.


@dataclass(frozen=True, eq=False)
class Prediction:
    response: Response
    estimates: Array  # [channel, object]
    guess: "Prediction | None" = None  # That of no attribute, which this is scored against.
    attributes: frozenset[int] = frozenset()

    @property
    def errors(self) -> Array:
        errors: Array = self.response.observed - self.estimates
        return errors

    @lazy_property
    def losses(self) -> Array:
        return self.response.losses(self.response.own(self.estimates))

    @property
    def terms(self) -> Array:
        """Each object's part of the score. A guess errs more on held-out blocks than on all."""
        guessed = (self.guess or self).losses
        return np.asarray(
            (guessed - self.losses) * self.response.best_score / (guessed.mean() or 1)
        )

    @property
    def score(self) -> float:
        return float(self.terms.mean())

    @lazy_property
    def nats(self) -> float:
        """The log likelihood ratio to a guess. No number is taken to be known past three digits."""
        guessed, own = (self.guess or self).losses, self.losses
        if self.response.is_classes:
            return float(guessed.sum() - own.sum()) * math.log(2)
        return len(own) / 2 * math.log((guessed.mean() + 1e-3) / (own.mean() + 1e-3))


class HeldOutModel:
    """On a table in random order, of which about `neighbors` objects serve as neighbours.

    With a given delta, a prediction is that of one neighbourhood on all attributes, and no more.
    """

    def __init__(
        self,
        table: DecisionTable,
        neighbors: int,
        options: Options,
        workers: Workers,
    ) -> None:
        self.table, self.options, self.workers = table, options, workers
        self.response, self.copies = Response.of(table.target, table.blocks), Copies(table)
        self.cells = Cells.of(table)
        placement = (
            Placement.at(table, options.radius, options.metric, workers)
            if options.delta is not None
            else Placement.standardized(table, options.metric)
        )
        sample = stratified(table.labels, neighbors, least=neighbors)
        self.neighborhoods = near = Neighborhoods(placement, self.response, sample, workers)
        self.sample_cells = self.cells.take(near.objects)
        self.folds = Folds(table, self.response, options.seed, workers)
        usual = self.folds.estimates([]) if options.delta is None else near.estimates([])
        self._guess = Prediction(self.response, usual)
        self._predict = lru_cache(_REMEMBERED)(self._new_prediction)
        self.surprises = lru_cache(_REMEMBERED)(self._surprises)
        self._local = lru_cache(_REMEMBERED)(near.estimates)

    @classmethod
    def of(cls, table: DecisionTable, options: Options, workers: Workers) -> "HeldOutModel":
        """On as many objects as the options ask for, or as are worth their time."""
        order = shuffled(table, options.seed)
        pool = table.take(order[stratified(table.labels[order], pool_size(table, options))])
        return cls(pool, neighbors_for(pool, options), options, workers)

    @lazy_property
    def quick_tests(self) -> ScoreTests:
        """Of each attribute alone. They take the objects for independent."""
        return self.cells.score_tests(self.response.observed)

    @lazy_property
    def is_related(self) -> Array:
        """[attribute]: whether the decision varies with it beyond doubt, so that it is no noise."""
        best_by_chance = math.sqrt(2 * math.log(self.table.width))
        threshold = max(_RELATED, best_by_chance + _RELATED_MARGIN)
        response, blocks = self.response, self.table.blocks
        effect = blocks.design_effect(response.observed - response.priors[:, None])
        related: Array = self.quick_tests.deviations > threshold * effect**0.5
        return related

    def is_new(self, attribute: int, chosen: list[int]) -> bool:
        """Whether it is none of the chosen, nor a copy of one."""
        return attribute not in chosen and self.copies.original(attribute, chosen) == attribute

    def first_twin(self, attribute: int, chosen: list[int]) -> int:
        """Only rounding decides between twins, so the first in the table stands for them all."""
        likeness = self.sample_cells.likeness(attribute)
        earlier: list[int] = np.flatnonzero(likeness[:attribute] > 0.5).tolist()
        twins = (
            other
            for other in earlier
            if self.copies.are_twins(attribute, other)
            and self.copies.original(other, chosen) == attribute
        )
        return next(twins, attribute)

    def on(self, objects: Array, workers: Workers) -> "HeldOutModel":
        """On some of the objects, in random order, with the same share of them as neighbours."""
        neighbors = -(-self.neighborhoods.size * len(objects) // self.table.size)
        return HeldOutModel(self.table.take(objects), neighbors, self.options, workers)

    def core(self, attributes: Sequence[int]) -> list[int]:
        """The attributes of the neighbourhoods: the start of the list that does best."""
        if self.options.delta is not None:
            return list(attributes)
        merit, best = self.neighborhoods.merit, min(len(attributes), 1)
        for count in range(2, len(attributes) + 1):
            if count <= best + _PATIENCE and merit(attributes[:count]) > merit(attributes[:best]):
                best = count
        return list(attributes[:best])

    def predict(self, attributes: Sequence[int], core: Sequence[int] = ()) -> Prediction:
        """`core` has those of the attributes that the neighbourhoods are on."""
        return self._predict(frozenset(attributes), tuple(sorted(core)))

    def _surprises(self, prediction: Prediction) -> Array:
        """[attribute]: in nats, how seldom chance makes independent errors vary so with it."""
        deviations = self.cells.score_tests(prediction.errors).deviations.clip(1)
        # The normal's tail by Mills's ratio, for the better of two tests.
        return np.asarray(deviations**2 / 2 + np.log(deviations * math.sqrt(2 * math.pi) / 2))

    def _new_prediction(self, attributes: frozenset[int], core: tuple[int, ...]) -> Prediction:
        response, guess = self.response, self._guess
        of = partial(Prediction, response, guess=guess, attributes=attributes)
        if self.options.delta is not None:
            return of(self._local(core)) if core else guess
        points = self.folds.estimates(attributes)
        best = of(points)
        if not core:
            return best
        local, plain = self._local(core), self.folds.estimates(core)
        for share in _SHARES:
            if response.is_classes:
                moved = (points + 1e-4) * ((local + 1e-4) / (plain + 1e-4)) ** share
                moved /= moved.sum(axis=0)
            else:
                moved = points + share * (local - plain)
            if (blend := of(moved)).nats <= best.nats:
                break
            best = blend
        if len(best.attributes) > len(set(core)):  # The others may say what the neighbours see.
            best = max(best, of(self.predict(core, core).estimates), key=lambda own: own.nats)
        return best

    def scores(self, attributes: Sequence[int]) -> list[float]:
        """Of no attribute, of the first, of the first two, and so on."""
        core, counts = self.core(attributes), range(len(attributes) + 1)
        return [self.predict(attributes[:count], core[:count]).score for count in counts]


def pool_size(table: DecisionTable, options: Options) -> int:
    if options.sample is not None:
        return 3 * options.sample  # The others confirm what is found on the sample.
    if options.delta is not None:
        return MOST_NEIGHBORS
    return min(max(_POOL_ESTIMATES // max(len(table.classes), 1), MOST_NEIGHBORS), _LARGEST_POOL)


def neighbors_for(pool: DecisionTable, options: Options) -> int:
    """Unless told, so many that the work on their pairs grows only as the pool does."""
    usual = int(np.clip(20 * math.sqrt(pool.size), FEWEST_NEIGHBORS, MOST_NEIGHBORS))
    if options.delta is not None:
        usual = MOST_NEIGHBORS
    if options.sample is not None:
        usual = min(options.sample, max(usual, 2 * pool.size // 3))
    return min(usual, pool.size)
