"""When a tracked selection raises an alert, and what it becomes.

A first alert needs strong evidence, as reviews are many. A change then takes a while to pass
through a window of rows. During that unrest, weaker evidence is enough to keep the answer right.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.search.drift.answers import pruned, renewed, with_new_causes, without_faded
from duckrough.search.drift.comparison import (
    NOTICEABLE,
    Comparison,
    equal_sides,
)
from duckrough.search.drift.moves import moved_back
from duckrough.search.drift.reading import Reading
from duckrough.search.drift.side import Estimate, Side
from duckrough.search.drift.trends import has_fallen, onset_of_fall, onset_of_lead
from duckrough.search.drift.watch import Unrest, Watch
from duckrough.search.selection.model import Prediction

# In standard errors.
_CHANGE_BAR, _ONSET_BAR, _LEAD_BAR = 4.0, 3.8, 4.5

_NEARLY_GONE, _MOST = 0.05, 0.65  # As shares of the objects.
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
            names = self._while_mixed(unrest.onset)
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
        names = self._while_mixed(onset) if self._is_mixed(onset) else self._renewed()
        newcomers = [] if self._unrest is None else self._unrest.newcomers
        unrest = Unrest(self._number, self._earliest_end, onset, newcomers)
        return Verdict(True, names, unrest, int(np.sum(self._reviews >= onset)))

    def _in_unrest(self, unrest: Unrest, is_changed: bool) -> Verdict:
        if is_changed and self._is_blind:
            return Verdict(True, self._renewed(), replace(unrest, earliest_end=self._earliest_end))
        is_last = self._has_settled(unrest)
        following = None if is_last else unrest
        if is_last and not all(map(self._still_helps, set(unrest.newcomers) & set(self._old))):
            is_last, following = False, Unrest(self._number, self._earliest_end, 0)
        comparison, old = self._comparison, self._old
        if is_changed or comparison.advantage.strength > (NOTICEABLE if is_last else _LEAD_BAR):
            names = self._renewed()
        else:
            names = pruned(self.current, self.recipe, comparison.new)
        is_same = set(names) == set(old)
        return Verdict(is_changed or not is_same, old if is_same else names, following)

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
        prediction, reviews = self.current.predict(new), self._reviews[self._reading.drawn]
        onset = onset_of_lead(prediction, self._prediction, reviews, self._since, _LEAD_BAR)
        return self._untold(onset)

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
        is_replaced = not self._is_mixed(unrest.told + 1)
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

    def _still_helps(self, name: str) -> bool:
        """With the later half of the objects. After a passing fault, its cause does not."""
        reviews = self._reviews[self._reading.drawn]
        gains = self._prediction.terms - self.current.predict(self.recipe.replaced(name)).terms
        return Estimate.mean(gains[reviews >= np.median(reviews)]).strength > NOTICEABLE

    def _while_mixed(self, onset: int) -> list[str]:
        later = self._reading.take(np.flatnonzero(self._reviews >= onset))
        names = with_new_causes(self._present, later)
        # An onset may be put too late, so the earlier objects need not all be gone.
        if later.shortage is None and later.snapshot.size > _MOST * len(self._reviews):
            return without_faded(self.current, names, later)
        return names

    def _renewed(self) -> list[str]:
        return renewed(self.current, self._old, self._reading.selected)

    def _is_outgrown(self) -> bool:
        side, new = self.current, self._reading.selected
        if set(new) == set(self._old):
            return False
        lead = side.lead(side.recipe(new), self.recipe)
        return self._watch.reference_objects < _YOUNG or lead.strength > _LEAD_BAR
