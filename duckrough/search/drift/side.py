"""One of the two sets of objects in a comparison, and what attributes score on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.drift.snapshot import Snapshot
from duckrough.search.selection.model import Model, Prediction, neighbors_for

_SMALLEST_ERROR = 1e-9
_GREAT_SHARE = 1 / 3
_ALIKE = 0.7  # A rank correlation.


@dataclass(frozen=True)
class Setting:
    """What every model of one call shares."""

    options: Options
    has_delta: bool
    workers: Workers


class Estimate(NamedTuple):
    value: float
    error: float  # Its standard error.

    @classmethod
    def mean(cls, terms: Array) -> "Estimate":
        return cls(float(terms.mean()), float(terms.std() / math.sqrt(len(terms))))

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * factor)

    def less(self, other: "Estimate") -> "Estimate":
        """For estimates from different objects."""
        return Estimate(self.value - other.value, math.hypot(self.error, other.error))

    @property
    def strength(self) -> float:
        return self.value / max(self.error, _SMALLEST_ERROR)


class Recipe(NamedTuple):
    """The attributes of a prediction, and those of them that make its neighbourhoods."""

    names: tuple[str, ...]
    core: tuple[str, ...]

    def replaced(self, name: str, *others: str) -> "Recipe":
        names, core = (
            tuple(new for old in part for new in (others if old == name else [old]))
            for part in self
        )
        return Recipe(names, core)


class Side:
    """An attribute that it lacks, such as one that is constant here, counts for nothing."""

    def __init__(self, snapshot: Snapshot, setting: Setting) -> None:
        self.snapshot, self.setting = snapshot, setting
        options, has_delta = setting.options, setting.has_delta
        self._positions = {name: position for position, name in enumerate(snapshot.names)}
        table = snapshot.table(options)
        neighbors = neighbors_for(table, options, has_delta)
        self._model = Model(table, neighbors, options, has_delta, setting.workers)
        self._predictions: dict[Recipe, Prediction] = {}

    @property
    def perfect_score(self) -> float:
        return self._model.response.best_score

    @property
    def smallest_change(self) -> float:
        """As a share of the score. Among few objects, a handful of odd ones can make more."""
        return float(np.clip(50 / self.snapshot.size, 0.02, 0.05))

    def recipe(self, names: Sequence[str]) -> Recipe:
        """The one that does best here for a selection in its order."""
        core = self._model.core(self._found(names))
        return Recipe(tuple(names), tuple(self.snapshot.names[position] for position in core))

    def scores(self, names: Sequence[str]) -> list[float]:
        """Of no attribute, of the first, and so on."""
        return self._model.scores(self._found(names))

    def predict(self, recipe: Recipe) -> Prediction:
        if recipe not in self._predictions:
            names, core = self._found(recipe.names), self._found(recipe.core)
            self._predictions[recipe] = self._model.predict(names, core)
        return self._predictions[recipe]

    def score(self, recipe: Recipe) -> Estimate:
        return self._mean(self.predict(recipe).terms)

    def lead(self, recipe: Recipe, other: Recipe) -> Estimate:
        """By how much one scores better than the other, object by object."""
        return self._mean(self.predict(recipe).terms - self.predict(other).terms)

    def is_great(self, lead: Estimate, recipe: Recipe) -> bool:
        """Whether a lead is much of the leader's score."""
        return lead.value > _GREAT_SHARE * self.score(recipe).value

    def importance(self, recipe: Recipe, name: str) -> Estimate:
        """What the score loses without an attribute, or gains with one that it has not."""
        if name not in self._positions:
            return Estimate(0.0, 0.0)
        whole, names, core = self.predict(recipe), self._found(recipe.names), recipe.core
        position = self._positions[name]
        if name in recipe.names:
            return self.lead(recipe, recipe.replaced(name))
        if self.setting.has_delta:
            longer = self._model.predict([*names, position], self._found([*core, name]))
        else:
            longer = self._model.extended(whole, position)
        return self._mean(longer.terms - whole.terms)

    def are_alike(self, first: str, second: str) -> bool:
        """Whether two attributes vary together, so that one may stand in for the other."""
        pair = self._found([first, second])
        if len(pair) < 2:
            return False
        cells = self._model.cells
        codes, others = cells.codes[pair].astype(np.int64)
        if self._model.table.categorical[pair].any():
            return min(_told_by(codes, others), _told_by(others, codes)) >= _ALIKE**2
        return bool(codes.std() and others.std() and abs(np.corrcoef(codes, others)[0, 1]) > _ALIKE)

    def _mean(self, terms: Array) -> Estimate:
        """For a number, a share of the variance. So an object also counts by its part in that."""
        response = self._model.response
        if not response.is_classes:
            terms = terms - terms.mean() * (response.values**2 - 1)
        return Estimate.mean(terms)

    def _found(self, names: Sequence[str]) -> list[int]:
        return [self._positions[name] for name in names if name in self._positions]


def _told_by(codes: Array, others: Array) -> float:
    """The share of the entropy of some codes that the others account for."""

    def entropy(values: Array) -> float:
        shares = np.unique(values, return_counts=True)[1] / len(values)
        return float(-shares @ np.log(shares))

    own = entropy(codes)
    return (own + entropy(others) - entropy(codes << 16 | others)) / (own or 1)
