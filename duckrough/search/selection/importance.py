"""What each attribute is worth to a selection."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.scans.nested import JOIN, LEAVE
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.search.selection.guide import without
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
        self._local = model.guide.estimates(self.core) if self.core else None
        self.whole = model.blend(self.chosen, self._local)
        self.others = sorted(set(range(model.table.width)) - set(chosen))

    def replaced(self, attribute: int, by: int) -> Array:
        """Each object's term with another attribute in the place of a chosen one."""
        chosen = [by if item == attribute else item for item in self.chosen]
        if attribute in self.core:
            return self.model.predict(chosen, chosen[: len(self.core)]).terms
        return self.model.blend(chosen, self._local).terms

    @lazy_property
    def losses(self) -> dict[int, float]:
        """What the score loses without each chosen attribute."""
        model, core = self.model, self.core
        smaller = model.guide.each_estimates(core, core if len(core) > 1 else [], LEAVE)
        losses = {}
        for attribute in self.chosen:
            local = next(smaller, None) if attribute in core else self._local
            rest = model.blend(without(self.chosen, attribute), local)
            losses[attribute] = self.whole.score - rest.score
        return losses

    def importances(self) -> Array:
        model, score = self.model, self.whole.score
        model.workers.stage = "weighing the attributes"
        found = np.full(model.table.width, -np.inf)
        found[self.chosen] = list(self.losses.values())
        if not model.has_delta:
            for attribute in self.others:
                found[attribute] = model.extended(self.whole, attribute).score - score
        joiners = self.others if model.has_delta else self._joiners()
        larger = model.guide.each_estimates(self.core, joiners, JOIN)
        for attribute, local in zip(joiners, larger, strict=True):
            joined = model.blend([*self.chosen, attribute], local)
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
