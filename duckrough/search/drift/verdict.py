"""When a tracked selection raises an alert, and what it becomes.

A first alert needs strong evidence, as reviews are many. A change then takes a while to pass
through a window of rows. During that unrest, weaker evidence is enough to keep the answer right.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.search.drift.comparison import (
    CLEAR,
    NOTICEABLE,
    Comparison,
    equal_sides,
    in_terms_of,
)
from duckrough.search.drift.moves import moved_back
from duckrough.search.drift.reading import Reading
from duckrough.search.drift.side import Estimate, Side
from duckrough.search.drift.watch import Unrest, Watch
from duckrough.search.drift.weakening import has_fallen, onset_of_fall, onset_of_lead
from duckrough.search.selection.model import Prediction

# In standard errors.
_CHANGE_BAR, _ONSET_BAR, _LEAD_BAR = 4.0, 4.2, 4.5
_OF_USE = 1.5

_NEARLY_GONE = 0.05  # As a share of the objects.
_BLIND_REVIEWS = 12  # How long unrest lasts if objects are not recognised from review to review.
_YOUNG = 500  # An answer from fewer objects is replaced once they have doubled.


class Verdict(NamedTuple):
    is_drifted: bool
    attributes: list[str]
    unrest: Unrest | None
    latest: int = 0  # How many of the latest objects are predicted worse, if that is news.


class Inquiry:
    """`reviews` has the review that first saw each object of the reading's snapshot."""

    def __init__(self, watch: Watch, reading: Reading, reviews: Array) -> None:
        self._watch, self._reading, self._reviews = watch, reading, reviews
        self._number, self._old = watch.reviews + 1, watch.attributes
        self.current = Side(reading.sample, reading.setting)
        self.recipe = self.current.recipe(self._old)
        self.has_grown = reading.objects >= 2 * watch.reference_objects
        self._present = [name for name in self._old if name in reading.fit.names]

    def without_moves(self) -> tuple["Inquiry", list[str]]:
        """On values that were moved back, if the answer then predicts better, and their names."""
        snapshot, onset = self._reading.snapshot, self._onset_of_fall
        numbers: dict[str, Array] = {}
        for name in self._present:
            position = snapshot.names.index(name)
            if not snapshot.categorical[position]:
                values = moved_back(snapshot.values[position], self._reviews, onset)
                numbers |= {} if values is None else {name: values}
        if numbers:
            other = Inquiry(self._watch, self._reading.with_numbers(numbers), self._reviews)
            gains = other._prediction.terms - self._prediction.terms
            if Estimate.mean(gains).strength > NOTICEABLE:
                return other, list(numbers)
        return self, []

    def verdict(self) -> Verdict:
        unrest, old = self._unrest, self._old
        if fall := self._onset_of_fall:
            return self._alert(fall)
        if unrest is not None and self._is_mixed(unrest.onset):
            names = self._with_new_causes(unrest.onset)
            return Verdict(names != old, names, unrest)
        if (rise := self._onset_of_lead()) and (alert := self._alert(rise)).attributes != old:
            return alert
        is_changed = self._present != old or self._has_changed()
        if unrest is not None:
            return self._in_unrest(unrest, is_changed)
        if is_changed:
            return Verdict(True, self._renewed(), Unrest(self._number, self._earliest_end, 0))
        is_outgrown = self.has_grown and self._is_outgrown()
        return Verdict(False, self._reading.selected if is_outgrown else old, None)

    def _alert(self, onset: int) -> Verdict:
        names = self._with_new_causes(onset) if self._is_mixed(onset) else self._renewed()
        unrest = Unrest(self._number, self._earliest_end, onset)
        return Verdict(True, names, unrest, int(np.sum(self._reviews >= onset)))

    def _in_unrest(self, unrest: Unrest, is_changed: bool) -> Verdict:
        if is_changed and self._is_blind:
            return Verdict(True, self._renewed(), replace(unrest, earliest_end=self._earliest_end))
        is_last, old = self._has_settled(unrest), self._old
        is_behind = self._comparison.advantage.strength > (NOTICEABLE if is_last else _LEAD_BAR)
        names = self._renewed() if is_changed or is_behind else self._pruned()
        if set(names) == set(old):
            names = old
        return Verdict(is_changed or names != old, names, None if is_last else unrest)

    @lazy_property
    def _comparison(self) -> Comparison:
        reference, new = self._watch.reference, self._reading.selected
        assert reference is not None
        self._reading.setting.workers.stage = "comparing with the earlier rows"
        # A model needs an attribute, and the first is as good as any.
        reference = reference.project([*self._old, *new, reference.names[0]])
        return Comparison(*equal_sides(reference, self.current), self._old, new)

    @property
    def _is_blind(self) -> bool:
        """Whether the objects' arrivals say little: of a large source, only a pool is seen."""
        return self._reading.source.population is not None or self._is_all_new

    @property
    def _is_all_new(self) -> bool:
        return bool((self._reviews == self._number).all())

    @property
    def _earliest_end(self) -> int:
        return self._number + _BLIND_REVIEWS * self._is_blind

    @property
    def _unrest(self) -> Unrest | None:
        """A new column makes all objects look new, though those from before a change are left."""
        unrest = self._watch.unrest
        if unrest is not None and unrest.onset and self._is_all_new:
            return replace(unrest, earliest_end=self._earliest_end, onset=0)
        return unrest

    @property
    def _prediction(self) -> Prediction:
        return self.current.predict(self.recipe)

    @lazy_property
    def _onset_of_fall(self) -> int | None:
        reviews = self._reviews[self._reading.drawn]
        return self._untold(onset_of_fall(self._prediction, reviews, self._since, _ONSET_BAR))

    def _onset_of_lead(self) -> int | None:
        """Of a fresh selection, if it has other attributes."""
        new = self._comparison.new
        if set(new.names) <= set(self._old):
            return None
        predictions, reviews = (
            (self.current.predict(new), self._prediction),
            self._reviews[self._reading.drawn],
        )
        return self._untold(onset_of_lead(*predictions, reviews, self._since, _LEAD_BAR))

    @property
    def _since(self) -> int:
        """The first review whose objects are from after the last change."""
        unrest = self._unrest
        return 0 if unrest is None else unrest.onset or unrest.told

    def _untold(self, onset: int | None) -> int | None:
        unrest = self._unrest
        return onset if onset and (unrest is None or onset > unrest.told) else None

    def _is_mixed(self, onset: int) -> bool:
        """Whether objects from before a change are known to be left."""
        return bool(np.mean(self._reviews < onset) > _NEARLY_GONE)

    def _has_settled(self, unrest: Unrest) -> bool:
        is_replaced = bool(np.mean(self._reviews <= unrest.told) <= _NEARLY_GONE)
        return self._number >= unrest.earliest_end and (is_replaced or self.has_grown)

    def _has_changed(self) -> bool:
        """Since the reference was drawn."""
        comparison = self._comparison
        old, new = set(self._old), set(comparison.new.names)
        changes = comparison.changes(_CHANGE_BAR, old ^ new)
        return (
            any((change == "gained") == (name in new) for name, change in changes.items())
            or has_fallen(comparison, _CHANGE_BAR)
            # `rough_drift` allows a substitute, but an answer cannot keep the one that has failed.
            or (bool(comparison.successors) and self._is_far_behind())
        )

    def _is_far_behind(self) -> bool:
        comparison = self._comparison
        return comparison.advantage.strength > _LEAD_BAR and comparison.after.is_great(
            comparison.advantage, comparison.new
        )

    def _with_new_causes(self, onset: int) -> list[str]:
        """The answer, and what predicts the objects from after the change.

        The earlier objects would drown that. They also keep the old attributes in use for now.
        """
        later = self._reading.take(np.flatnonzero(self._reviews >= onset))
        if later.shortage is not None or set(later.selected) <= set(self._present):
            return self._present
        side = Side(later.sample, later.setting)
        new, _ = in_terms_of(side, side.recipe(later.selected), self._present)
        if side.lead(new, side.recipe(self._present)).strength < CLEAR:
            return self._present
        added = [
            name
            for name in new.names
            if name not in self._present and side.importance(new, name).strength > CLEAR
        ]
        most = later.setting.options.max_attributes or len(self._present) + len(added)
        return self._present[: most - len(added)] + added

    def _renewed(self) -> list[str]:
        """A fresh selection, but for substitutes and for newcomers that may be chance."""
        side, whole = self.current, self._comparison.new
        recipe = whole
        for name in reversed(whole.names):
            shorter = recipe.replaced(name)
            if name not in self._old and side.lead(whole, shorter).strength < NOTICEABLE:
                recipe = shorter
        return list(recipe.names)

    def _pruned(self) -> list[str]:
        """The answer, less what has lost its use."""
        recipe, new = self.recipe, self._comparison.new.names
        for name in reversed(self._old):
            if name not in new and self.current.importance(recipe, name).strength < _OF_USE:
                recipe = recipe.replaced(name)
        return list(recipe.names)

    def _is_outgrown(self) -> bool:
        side, new = self.current, self._reading.selected
        if set(new) == set(self._old):
            return False
        lead = side.lead(side.recipe(new), self.recipe)
        return self._watch.reference_objects < _YOUNG or lead.strength > _LEAD_BAR
