"""How a list of attributes predicts each object, without the object's own decision.

Neighbourhoods see any shape in a few attributes, but drown small effects in their own noise. Sums
of one effect for each attribute see those. A prediction is the best blend of two: the sum alone,
and the sum on top of the neighbourhoods of the first few attributes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.granulation.scans.nested import GROW, JOIN
from duckrough.options import Options
from duckrough.predict.additive import corrected
from duckrough.predict.cells import Cells
from duckrough.predict.response import Response
from duckrough.predict.selection.copies import Copies
from duckrough.predict.selection.guide import Guide, Placement
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.sampling import shuffled, stratified

_RELATED, _RELATED_MARGIN = 4.0, 1.2  # Standard errors.
_LARGEST_POOL = 50_000
_POOL_ESTIMATES = 1_000_000  # Objects times classes.
FEWEST_NEIGHBORS, MOST_NEIGHBORS = 1200, 5000


@dataclass(frozen=True)
class Prediction:
    response: Response
    plain: Array  # [channel, object]: from the effects alone
    local: Array  # From the neighbourhoods, and then the effects.

    @lazy_property
    def estimates(self) -> Array:
        if self.local is self.plain:
            return self.plain
        lead = self.local - self.plain
        share = np.vdot(self.response.observed - self.plain, lead) / (np.vdot(lead, lead) or 1)
        estimates: Array = self.plain + min(max(share, 0), 1) * lead
        return estimates

    @property
    def errors(self) -> Array:
        errors: Array = self.response.observed - self.estimates
        return errors

    @lazy_property
    def terms(self) -> Array:
        return self.response.terms(self.response.own(self.estimates))

    @property
    def score(self) -> float:
        return float(self.terms.mean())


class Model:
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
        ordered = np.sort(table.values, axis=1)
        self.cells = Cells(table, ordered)
        placement = (
            Placement.at(table, options.radius, options.metric, workers)
            if options.delta is not None
            else Placement.standardized(table, ordered, options.metric)
        )
        sample = stratified(table.labels, neighbors, least=neighbors)
        self.guide = Guide(placement, self.response, sample, workers)
        self._nothing = Prediction(self.response, self.response.baseline, self.response.baseline)

    @classmethod
    def of(cls, table: DecisionTable, options: Options, workers: Workers) -> "Model":
        """On as many objects as the options ask for, or as are worth their time."""
        order = shuffled(table, options.seed)
        pool = table.take(order[stratified(table.labels[order], pool_size(table, options))])
        return cls(pool, neighbors_for(pool, options), options, workers)

    @lazy_property
    def is_related(self) -> Array:
        """[attribute]: whether the decision varies with it beyond doubt, so that it is no noise."""
        best_by_chance = math.sqrt(2 * math.log(self.table.width))
        threshold = max(_RELATED, best_by_chance + _RELATED_MARGIN)
        related: Array = self.cells.evidence(self.response.observed).deviations > threshold
        return related

    def view(self, attribute: int) -> Array:
        """[object]: as `Cells.view`, but a number's rank keeps the movements within a cell."""
        if self.table.categorical[attribute]:
            return self.cells.view(attribute)
        is_present = ~np.isnan(self.table.values[attribute])
        places, ties = tie_groups(self.table.values[attribute])
        return np.where(is_present, mid_ranks(ties)[places] / max(is_present.sum(), 1) - 0.5, 0)

    def on(self, objects: Array, workers: Workers) -> "Model":
        """On some of the objects, in random order, with the same share of them as neighbours."""
        neighbors = -(-self.guide.size * len(objects) // self.table.size)
        return Model(self.table.take(objects), neighbors, self.options, workers)

    def core(self, attributes: Sequence[int]) -> list[int]:
        """The attributes of the neighbourhoods: the start of the list that does best."""
        return list(attributes[: max(self._core_sizes(attributes), default=0)])

    def _core_sizes(self, attributes: Sequence[int]) -> list[int]:
        """The lengths at which the start of the list does better than any shorter one."""
        if self.options.delta is not None:
            return list(range(1, len(attributes) + 1))
        worths = self.guide.growth(attributes)
        return [place + 1 for place in range(len(worths)) if worths[: place + 1].argmax() == place]

    def predict(self, attributes: Sequence[int], core: Sequence[int]) -> Prediction:
        return self.blend(attributes, self.guide.estimates(core) if core else None)

    def blend(
        self, attributes: Sequence[int], local: Array | None, plain: Array | None = None
    ) -> Prediction:
        """From the neighbourhoods' estimates, if any, and from `plain` if that is at hand."""
        if self.options.delta is not None:
            return self._nothing if local is None else Prediction(self.response, local, local)
        if plain is None:
            plain = self._with_effects(self._nothing.plain, attributes)
        local = plain if local is None else self._with_effects(local, attributes)
        return Prediction(self.response, plain, local)

    def extended(self, prediction: Prediction, attribute: int) -> Prediction:
        """With the effect of one more attribute, in the same neighbourhoods."""
        plain = local = self._with_effects(prediction.plain, [attribute])
        if prediction.local is not prediction.plain:
            local = self._with_effects(prediction.local, [attribute])
        return Prediction(self.response, plain, local)

    def scores(self, attributes: Sequence[int]) -> list[float]:
        """Of no attribute, of the first, of the first two, and so on."""
        prediction, scores, sizes = self._nothing, [0.0], self._core_sizes(attributes)
        grown = self.guide.each_estimates([], self.core(attributes), GROW)
        for count, attribute in enumerate(attributes, 1):
            local = next(grown, None)
            if count in sizes:
                plain = self._with_effects(prediction.plain, [attribute])
                prediction = self.blend(attributes[:count], local, plain)
            else:
                prediction = self.extended(prediction, attribute)
            scores.append(prediction.score)
        return scores

    def scores_alone(self) -> Array:
        """[attribute]"""
        each = self.guide.each_estimates([], range(self.table.width), JOIN)
        return np.array([self.blend([item], local).score for item, local in enumerate(each)])

    def _with_effects(self, estimates: Array, attributes: Sequence[int]) -> Array:
        for attribute in attributes:
            self.workers.check()
            estimates = corrected(estimates, self.response, self.cells, attribute)
        return estimates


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
