"""What each attribute is worth to a selection."""

from collections.abc import Sequence

import numpy as np

from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.search.selection.model import Model
from duckrough.table.encoded import DecisionTable

_JOINERS = 5  # How many other attributes are also tried in the neighbourhoods.


def importances(
    table: DecisionTable,
    attributes: Sequence[int],
    options: Options,
    has_delta: bool,
    workers: Workers,
) -> Array:
    """[attribute]: what a selection's score loses without it, or else gains with it."""
    if not table.size or not table.width:
        return np.zeros(table.width)
    return Weighing(Model.of(table, options, has_delta, workers), attributes).importances()


class Weighing:
    """A selection, and its neighbours that differ in one attribute."""

    def __init__(self, model: Model, chosen: Sequence[int]) -> None:
        self.model, self.chosen, self.core = model, list(chosen), model.core(chosen)
        self.whole = model.predict(self.chosen, self.core)
        self.others = sorted(set(range(model.table.width)) - set(chosen))

    def replaced(self, attribute: int, by: Sequence[int]) -> Array:
        """Each object's term with other attributes, or none, in the place of a chosen one."""
        chosen, core = (
            [new for old in part for new in (by if old == attribute else [old])]
            for part in (self.chosen, self.core)
        )
        return self.model.predict(chosen, core).terms

    @lazy_property
    def losses(self) -> dict[int, float]:
        """What the score loses without each chosen attribute."""
        return {item: self.whole.score - self.replaced(item, []).mean() for item in self.chosen}

    def importances(self) -> Array:
        model, score = self.model, self.whole.score
        model.workers.stage = "weighing the attributes"
        found = np.zeros(model.table.width)
        found[self.chosen] = list(self.losses.values())
        joiners = self.others if model.has_delta else self._joiners()
        if model.has_delta:
            found[joiners] = -np.inf
        else:
            for attribute in self.others:
                found[attribute] = model.extended(self.whole, attribute).score - score
        for attribute in joiners:
            joined = model.predict([*self.chosen, attribute], [*self.core, attribute])
            found[attribute] = max(found[attribute], joined.score - score)
        return found

    def _joiners(self) -> list[int]:
        """The few attributes that would improve the neighbourhoods most, copies aside."""
        guide, copies = self.model.guide, self.model.copies
        order = np.argsort(-guide.slopes(self.core)[self.others], kind="stable")[:_JOINERS]
        likely = [self.others[position] for position in order]
        return [
            attribute
            for attribute, worth in zip(likely, guide.additions(self.core, likely), strict=True)
            if worth > guide.worth(self.core)
            and copies.original(attribute, self.chosen) == attribute
        ]
