"""When a tracked selection raises an alert, and what it becomes.

A first alert needs strong evidence, as reviews are many. A change then takes a while to pass
through a window of rows. During that unrest, weak evidence is enough to keep the answer right.
"""

from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.search.drift.comparison import CLEAR, NOTICEABLE, Comparison, equal_sides
from duckrough.search.drift.reading import Reading
from duckrough.search.drift.side import Side
from duckrough.search.drift.watch import Unrest, Watch
from duckrough.search.drift.weakening import Onset, find_onset, has_fallen

# In standard errors.
_CHANGE_BAR, _FALL_BAR, _ONSET_BAR = 4.5, 4.5, 4.5
_OF_USE = 1.5

_NEARLY_GONE = 0.05  # As a share of the objects.
_BLIND_REVIEWS = 12  # How long unrest lasts if objects are not recognised from review to review.
_YOUNG = 500  # An answer from fewer objects is replaced once they have doubled.


class Verdict(NamedTuple):
    is_drifted: bool
    attributes: list[str]
    unrest: Unrest | None
    latest: int = 0  # How many of the latest objects are predicted worse, if that is known.


class Inquiry:
    """`reviews` has the review that first saw each object of the reading's snapshot."""

    def __init__(self, watch: Watch, reading: Reading, reviews: Array, objects: int) -> None:
        assert watch.reference is not None
        self._watch, self._reading, self._reviews = watch, reading, reviews
        self._number, self._old = watch.reviews + 1, watch.attributes
        self.has_grown = objects >= 2 * watch.reference_objects
        snapshot, setting, new = reading.snapshot, reading.setting, reading.selected
        setting.workers.stage = "comparing with the earlier rows"
        self._drawn = snapshot.drawn()
        # A model needs an attribute, and the first one is as good as any.
        names = [*self._old, *new, snapshot.names[0], watch.reference.names[0]]
        sample = snapshot.project(names).take(self._drawn)
        before, after = equal_sides(watch.reference.project(names), sample, setting)
        self.current = after if after.snapshot.size == sample.size else Side(sample, setting)
        self._comparison = Comparison(before, after, self._old, new)
        self._new = self._comparison.new.names

    @property
    def scores(self) -> tuple[float, float]:
        """Of the answer so far: at the last change, and now."""
        before, after = self._comparison.scores
        return before.value, after.value

    def verdict(self) -> Verdict:
        unrest, onset = self._watch.unrest, self._onset
        if onset or self._has_changed() or self._is_missing_attributes():
            is_mixed = onset is not None or self._is_mixed
            names = self._while_mixed() if is_mixed else list(self._new)
            return Verdict(True, names, self._next_unrest(), onset.objects if onset else 0)
        if unrest is not None:
            names = self._followed_up()
            return Verdict(names != self._old, names, None if self._has_settled else unrest)
        if self.has_grown and self._is_outgrown():
            return Verdict(False, self._reading.selected, None)
        return Verdict(False, self._old, None)

    @lazy_property
    def _onset(self) -> Onset | None:
        unrest = self._watch.unrest
        since = 0 if unrest is None else unrest.onset or unrest.told
        prediction = self.current.predict(self._comparison.baseline)
        onset = find_onset(prediction, self._reviews[self._drawn], since, _ONSET_BAR)
        is_news = onset is not None and (unrest is None or onset.review > unrest.told)
        if onset is None or not is_news:
            return None
        return onset._replace(objects=int(np.sum(self._reviews >= onset.review)))

    @lazy_property
    def _is_mixed(self) -> bool:
        """Whether objects from before a change that was told are known to be left."""
        unrest = self._watch.unrest
        return unrest is not None and bool(np.mean(self._reviews < unrest.onset) > _NEARLY_GONE)

    @property
    def _has_settled(self) -> bool:
        unrest = self._watch.unrest
        assert unrest is not None
        is_due = self._number >= unrest.earliest_end
        return is_due and bool(np.mean(self._reviews <= unrest.told) <= _NEARLY_GONE)

    def _has_changed(self) -> bool:
        comparison, old, new = self._comparison, self._old, self._new
        if any(comparison.change(name, _CHANGE_BAR) == "gained" for name in new if name not in old):
            return True
        # That the old attributes fade in a mixed window has been told.
        return not self._is_mixed and (
            any(comparison.change(name, _CHANGE_BAR) == "lost" for name in old if name not in new)
            or has_fallen(comparison, _FALL_BAR)
            or (bool(comparison.successors) and comparison.advantage.strength > _CHANGE_BAR)
        )

    def _is_missing_attributes(self) -> bool:
        return not set(self._old) <= set(self._reading.snapshot.names)

    def _next_unrest(self) -> Unrest:
        unrest, number = self._watch.unrest, self._number
        is_blind = self._reading.source.population is not None or (self._reviews == number).all()
        end = number + _BLIND_REVIEWS * bool(is_blind)
        if self._onset is None and unrest is not None and not self._has_settled:
            return Unrest(unrest.told, end, unrest.onset)
        return Unrest(number, end, self._onset.review if self._onset else 0)

    def _while_mixed(self) -> list[str]:
        """The old answer with what clearly helps. What is to go shows only later."""
        comparison, present = self._comparison, self._reading.snapshot.names
        kept = [name for name in self._old if name in present and name not in comparison.successors]
        joined = [
            name
            for name in self._new
            if name in kept
            or name in comparison.successors.values()
            or comparison.after.importance(comparison.recipes[1], name).strength > NOTICEABLE
        ]
        if set(joined) <= set(kept):
            return kept
        names = list(dict.fromkeys(joined + kept))
        return names[: self._reading.setting.options.max_attributes]

    def _followed_up(self) -> list[str]:
        comparison, old = self._comparison, self._old
        if self._is_mixed:
            return self._while_mixed() if comparison.advantage.strength > CLEAR else old
        if comparison.advantage.strength > NOTICEABLE and set(self._new) != set(old):
            return list(self._new)
        recipe = self.current.recipe(old)
        for name in reversed(old):
            if name not in self._new and self.current.importance(recipe, name).strength < _OF_USE:
                recipe = recipe.replaced(name)
        return list(recipe.names)

    def _is_outgrown(self) -> bool:
        side, new = self.current, self._reading.selected
        if set(new) == set(self._old):
            return False
        lead = side.lead(side.recipe(new), side.recipe(self._old))
        return self._watch.reference_objects < _YOUNG or lead.strength > _CHANGE_BAR
