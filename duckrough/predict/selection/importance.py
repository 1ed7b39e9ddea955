"""What each attribute is worth to a selection, and which others could take its place."""

from collections.abc import Callable, Sequence

import numpy as np

from duckrough.predict.selection.model import HeldOutModel, Prediction
from duckrough.predict.selection.neighborhoods import PRICE
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property

_FITTED = 100  # Attributes that get a fit of their own, which takes a few milliseconds or more.
_SIGNIFICANT = 2.0  # Standard errors.
# Of the attribute's importance: a loss that never counts, and one that always does.
_SLIGHT_LOSS, _GRAVE_LOSS = 0.05, 0.5
_LEAST_LIKENESS = 0.2  # What explains less of an attribute cannot take its place.
_MISSES = 2  # So many failures in a row end the tries.


def gains(model: HeldOutModel, old: Prediction, gain_of: Callable[[int], float]) -> Array:
    """[attribute]: what it adds to a score. In a wide table, the quick test rates the weakest."""
    deviations, shares = model.cells.score_tests(old.errors)
    found: Array = shares * (model.response.best_score - old.score)
    for attribute in np.argsort(-deviations, kind="stable")[:_FITTED].tolist():
        found[attribute] = gain_of(attribute)
    return found


class Ablation:
    """Scores a selection with one attribute dropped, added or replaced."""

    def __init__(self, model: HeldOutModel, chosen: Sequence[int]) -> None:
        self.model, self.chosen, self.core = model, list(chosen), model.core(chosen)
        self.whole = model.predict(self.chosen, self.core)
        self.others = sorted(set(range(model.table.width)) - set(chosen))

    def _replaced(self, old: Sequence[int], new: Sequence[int]) -> Prediction:
        """With other attributes, or none, in the place of some chosen ones."""
        chosen, core = (
            [item for item in own if item not in old] for own in (self.chosen, self.core)
        )
        return self.model.predict([*chosen, *new], core if core == self.core else [*core, *new])

    def terms(self, attributes: Sequence[int]) -> Array:
        """[object]: its part of what the score loses without chosen ones, or gains with others."""
        model, near, core = self.model, self.model.neighborhoods, [*self.core, *attributes]
        if not set(attributes).isdisjoint(self.chosen):
            return np.asarray(self.whole.terms - self._replaced(attributes, []).terms)
        if model.options.delta is None and near.merit(core) < near.merit(self.core) + PRICE:
            core = self.core
        return np.asarray(model.predict([*self.chosen, *attributes], core).terms - self.whole.terms)

    @lazy_property
    def losses(self) -> dict[int, float]:
        """What the score loses without each chosen attribute."""
        return {item: self.terms([item]).mean() for item in self.chosen}

    def importances(self) -> Array:
        """[attribute]: what the score loses without it, or else gains with it."""
        self.model.workers.stage = "weighing the attributes"

        def gain_of(item: int) -> float:
            return 0.0 if item in self.chosen else self.terms([item]).mean()

        found = gains(self.model, self.whole, gain_of)
        found[self.chosen] = list(self.losses.values())
        return found

    def substitutes(self, attribute: int) -> list[int]:
        """Its copies, and then the others that do as well in its place, the most alike first."""
        model, others = self.model, np.array(self.others, np.int64)
        likeness = model.sample_cells.likeness(attribute)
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
        loss = self.model.table.blocks.mean(
            self.whole.terms - self._replaced([attribute], [other]).terms
        )
        chance, importance = _SIGNIFICANT * loss.error, self.losses[attribute]
        bearable = min(max(chance, _SLIGHT_LOSS * importance), _GRAVE_LOSS * importance)
        return loss.value <= bearable
