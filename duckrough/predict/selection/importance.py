"""What each attribute is worth to a selection, and which others could take its place."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.scans.nested import JOIN, LEAVE
from duckrough.options import Options
from duckrough.predict.selection.guide import without
from duckrough.predict.selection.model import Model
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

_JOINERS = 5  # How many other attributes are also tried in the neighbourhoods.
_SIGNIFICANT = 2.0  # Standard errors.
# Of the attribute's importance: a loss that never counts, and one that always does.
_SLIGHT_LOSS, _GRAVE_LOSS = 0.05, 0.5
_LEAST_LIKENESS = 0.2
_MISSES = 2  # So many failures in a row end the tries.


def importances(
    table: DecisionTable, attributes: Sequence[int], options: Options, workers: Workers
) -> Array:
    """[attribute]: what a selection's score loses without it, or else gains with it."""
    if not table.size or not table.width:
        return np.zeros(table.width)
    return Ablation(Model.of(table, options, workers), attributes).importances()


class Ablation:
    """Scores a selection with one attribute dropped, added or replaced."""

    def __init__(self, model: Model, chosen: Sequence[int]) -> None:
        self.model, self.chosen, self.core = model, list(chosen), model.core(chosen)
        self._local = model.guide.estimates(self.core) if self.core else None
        self.whole = model.blend(self.chosen, self._local)
        self.others = sorted(set(range(model.table.width)) - set(chosen))

    def _replaced(self, attribute: int, by: int) -> Array:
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
        if model.options.delta is None:
            for attribute in self.others:
                found[attribute] = model.extended(self.whole, attribute).score - score
        joiners = self._joiners() if model.options.delta is None else self.others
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

    def substitutes(self, attribute: int) -> list[int]:
        """Its copies, and then the others that do as well in its place, the most alike first."""
        model, others = self.model, np.array(self.others, np.int64)
        likeness = model.cells.likeness(attribute, model.guide.objects)
        alike = others[likeness[others] > _LEAST_LIKENESS]
        alike = alike[np.argsort(-likeness[alike], kind="stable")].tolist()
        found = [other for other in alike if model.copies.are_copies(attribute, other)]
        misses = 0
        for other in [other for other in alike if other not in found]:
            if misses == _MISSES:
                break
            if model.copies.original(other, self.chosen) != other:
                continue
            misses += 1
            if self._is_as_good(other, attribute):
                found, misses = [*found, other], 0
        return found

    def _is_as_good(self, other: int, attribute: int) -> bool:
        """The loss must be small too: if the attribute adds little, no loss is significant."""
        loss = self.model.table.blocks.mean(self.whole.terms - self._replaced(attribute, other))
        chance, importance = _SIGNIFICANT * loss.error, self.losses[attribute]
        bearable = min(max(chance, _SLIGHT_LOSS * importance), _GRAVE_LOSS * importance)
        return loss.value <= bearable
