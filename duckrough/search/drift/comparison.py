"""The test of `rough_drift`: whether an attribute's importance differs on two sides.

Two selections differ by chance, and each scores too well on the objects that chose it. So the
selections only say where to look. The test is of one and the same contrast, taken on each side.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

from duckrough.runtime.lazy import lazy_property
from duckrough.search.drift.side import Estimate, Recipe, Side
from duckrough.search.drift.snapshot import Snapshot

# In standard errors.
NOTICEABLE, CLEAR = 2.0, 3.0
_MARGIN = 1.0
_WHERE = 2.5  # Enough to say which attribute, once a change is sure.

# From sample to sample, scores vary about this much more than those of independent objects would.
_DEPENDENCE, _FEW_OBJECTS = 1.25, 40
_SAME_SIZE = 1.2
_SUBSTITUTE_LOSS = 0.25  # The share of an attribute's importance that a substitute may lose.
_REMAINDER = 1 / 3  # Of the importance that is gained or lost, no more is on the other side.


Change: TypeAlias = Literal["gained", "lost"]


class Shift(NamedTuple):
    before: Estimate
    after: Estimate

    @property
    def strength(self) -> float:
        return self.after.less(self.before).strength


def equal_sides(before: Snapshot, after: Side) -> tuple[Side, Side]:
    """More objects give higher scores, so the larger side is cut to the size of the smaller."""
    later = after.snapshot
    if before.size > later.size * _SAME_SIZE:
        before = before.take(before.drawn(later.size))
    elif later.size > before.size * _SAME_SIZE:
        after = Side(later.take(later.drawn(before.size)), after.setting)
    return Side(before, after.setting), after


class Comparison:
    """`old` and `new` are the selections of the sides, once substitutes have been swapped."""

    def __init__(self, before: Side, after: Side, old: Sequence[str], new: Sequence[str]) -> None:
        self.before, self.after = before, after
        self.baseline = before.recipe(old)
        self.new, _ = in_terms_of(after, after.recipe(new), old)
        # {attribute: the one that could take its place before, and now has}
        self.old, self.successors = in_terms_of(before, self.baseline, self.new.names)

    @lazy_property
    def scores(self) -> Shift:
        return self._across(self.before.score(self.baseline), self.after.score(self.baseline))

    @lazy_property
    def advantage(self) -> Estimate:
        """Of the new selection over the baseline's, on the later side."""
        return self.after.lead(self.new, self.baseline)

    @lazy_property
    def recipes(self) -> tuple[Recipe, Recipe]:
        """For each side. They differ only if each selection is clearly better on its own side."""
        old, new = self.old, self.new
        if self.after.lead(new, old).strength < NOTICEABLE:
            return old, old
        names = tuple(dict.fromkeys(old.names + new.names))
        if self.before.setting.has_delta:
            return Recipe(names, names), Recipe(names, names)
        earlier, later = Recipe(names, old.core), Recipe(names, new.core)
        return earlier if self.before.lead(earlier, later).strength > CLEAR else later, later

    def shift(self, name: str) -> Shift:
        earlier, later = self.recipes
        return self._across(
            self.before.importance(earlier, name), self.after.importance(later, name)
        )

    def changes(self, bar: float, among: Collection[str]) -> dict[str, Change]:
        """`bar` is in standard errors.

        Attributes that share their work show little of it one by one. So once the selections are
        known to differ as wholes, less evidence is enough to say where.
        """
        has_collapsed = self._has_collapsed(bar)
        is_sure = has_collapsed or self._is_overtaken(bar + _MARGIN)
        changes: dict[str, Change] = {}
        for name in self.recipes[1].names:
            if name not in among:
                continue
            if change := self._change(name, _WHERE if is_sure else bar):
                changes[name] = change
            elif has_collapsed and name not in self.new.names and self._predicted_alone(name):
                changes[name] = "lost"
        return changes

    def _change(self, name: str, bar: float) -> Change | None:
        earlier, later = self.recipes
        could_gain = name in self.new.names and self.after.importance(later, name).strength > bar
        could_lose = name in self.old.names and self.before.importance(earlier, name).strength > bar
        if not (could_gain or could_lose):
            return None
        shift = self.shift(name)
        best = max(self.before.score(earlier).value, self.after.score(later).value)
        # What both sides select is of use on both, unless the evidence is stronger still.
        bar += _MARGIN * (name in self.old.names and name in self.new.names)
        if max(shift).value < self.after.smallest_change * best or not self._is_drastic(shift, bar):
            return None
        if shift.strength > 0:
            return "gained" if could_gain else None
        return "lost" if could_lose else None

    def _predicted_alone(self, name: str) -> bool:
        return self.before.score(Recipe((name,), (name,))).strength > NOTICEABLE

    def _has_collapsed(self, bar: float) -> bool:
        """Whether most of the old selection's score is gone."""
        scores = self._across(self.before.score(self.old), self.after.score(self.old))
        return scores.strength < 0 and self._is_drastic(scores, bar)

    def _is_overtaken(self, bar: float) -> bool:
        """Whether the new selection leads the old by far more than it did."""
        lead = self.after.lead(self.new, self.old)
        if lead.strength < bar or not self.after.is_great(lead, self.new):
            return False
        leads = self._across(self.before.lead(self.new, self.old), lead)
        return leads.strength > 0 and self._is_drastic(leads, bar)

    def _is_drastic(self, shift: Shift, bar: float) -> bool:
        """Also as a share of a perfect score, since all scores shrink when a class gets rare."""
        # To do harm is no more of a change than to be of no use.
        before, after = (item._replace(value=max(item.value, 0)) for item in shift)
        relative = Shift(
            before.times(self.after.perfect_score), after.times(self.before.perfect_score)
        )
        return shift.strength * relative.strength > 0 and all(
            abs(item.strength) > bar and min(item).value < _REMAINDER * max(item).value
            for item in (Shift(before, after), relative)
        )

    def _across(self, before: Estimate, after: Estimate) -> Shift:
        """With errors that allow for each object's part in the predictions of the others."""
        widening = _DEPENDENCE * math.sqrt(1 + _FEW_OBJECTS / self.before.snapshot.size)
        return Shift(*(item._replace(error=item.error * widening) for item in (before, after)))


def in_terms_of(
    side: Side, recipe: Recipe, preferred: Sequence[str], tolerance: float = _SUBSTITUTE_LOSS
) -> tuple[Recipe, dict[str, str]]:
    """The recipe with each preferred attribute that can take another's place, and those swaps."""
    swaps = {}
    for name in recipe.names:
        for other in preferred:
            if name in preferred or other in recipe.names or not side.are_alike(name, other):
                continue
            swapped = recipe.replaced(name, other)
            loss = side.lead(recipe, swapped)
            if (
                loss.strength < NOTICEABLE
                or loss.value < tolerance * side.importance(recipe, name).value
            ):
                recipe, swaps[name] = swapped, other
                break
    return recipe, swaps
