"""Finds the best set at each cost, by Pareto local search.

A set that no cheaper one matches is tried with a bundle more, one less, and one exchanged. Two
bundles that only tell together are added together.
"""

from collections.abc import Mapping

import numpy as np

from duckrough.predict.budget.bundles import Bundles, Choice
from duckrough.predict.budget.screen import Screen
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_SLIGHT = 0.005  # A set must add this share to a cheaper one: a quarter of what `enough` gives up.
_NEARLY = 0.05
_NOTHING = 1e-3  # A decision of whose variance no set explains more has no say.
_EXCHANGED = 3  # The weakest bundles of a set, which are each tried against all others.


class Search:
    def __init__(self, screen: Screen, bundles: Bundles, spare: bool, workers: Workers) -> None:
        self._screen, self._bundles, self._spare = screen, bundles, spare
        offers, nothing = [own for own in screen.needs if own], frozenset[int]()
        screen.rate_larger(nothing, offers)
        self._baseline = screen.losses(nothing)
        least = np.min([screen.losses(own) for own in (*offers, bundles.every)], axis=0)
        self._gains = np.where(least < (1 - _NOTHING) * self._baseline, self._baseline - least, 0)
        self._slight = min(_SLIGHT, 0.25 / len(bundles.every))
        self._worth: dict[Choice, float] = {}
        # The worst decision and the worst failure alone would hide the first steps towards both.
        self._promise: dict[Choice, float] = {}
        self._rate(bundles.kept, [bundles.kept])
        done: set[Choice] = set()
        while waiting := [own for own in self._front(self._promise) if own not in done]:
            done.add(chosen := waiting[0])
            weakest = [own for own in self.by_importance(chosen) if own not in bundles.kept]
            for base in (chosen, *(chosen - {own} for own in weakest[:_EXCHANGED])):
                workers.check()
                self._rate(base, [base, *(base | offer for offer in offers)])

    def _shares(self, losses: Array) -> Array:
        gains = self._baseline - losses
        return np.asarray(np.divide(gains, self._gains, out=0 * gains + 1, where=self._gains > 0))

    def _rate(self, base: Choice, sets: list[Choice]) -> None:
        screen = self._screen
        sets = [own for own in sets if own not in self._worth and self._bundles.allows(own)]
        screen.rate_larger(base, sets)
        for bundle in sorted(base) * self._spare:
            screen.rate_larger(base - {bundle}, [own - {bundle} for own in sets])
        for chosen in sets:
            failures = list(screen.without_each(chosen)) if self._spare else []
            shares = self._shares(np.array([screen.losses(chosen), *failures]))
            self._worth[chosen] = float(shares.min() + shares.mean() / 100)
            self._promise[chosen] = float(shares.min() + shares.mean()) / 2

    def _front(self, values: Mapping[Choice, float]) -> list[Choice]:
        front = [self._bundles.kept]
        for chosen in sorted(values, key=lambda own: (self._bundles.price(own), -values[own])):
            if values[chosen] > values[front[-1]] + self._slight:
                front.append(chosen)
        return front

    @property
    def sets(self) -> list[Choice]:
        """The cheapest first, each better than the one before."""
        return self._front(self._worth)

    @property
    def knee(self) -> Choice:
        """The cheapest set that is nearly as good as any."""
        sets = self.sets
        return next(own for own in sets if self._worth[own] >= self._worth[sets[-1]] - _NEARLY)

    def best_like(self, other: Choice) -> Choice:
        """The best set that costs no more than another."""
        most, price = self._bundles.price(other), self._bundles.price
        if not most[0]:  # Every set of free bundles has this cost.
            return [own for own in self.sets if price(own) <= most][-1]
        return max(
            (own for own in self._worth if price(own)[0] <= most[0]), key=self._worth.__getitem__
        )

    def by_importance(self, chosen: Choice) -> list[int]:
        """A set's bundles, from the one that is least missed to the one that is most."""
        if not chosen:
            return []
        shares = self._shares(self._screen.without_each(chosen))
        order = np.argsort(-shares.min(axis=1) - shares.mean(axis=1) / 100, kind="stable")
        members = sorted(chosen)
        return [members[at] for at in order]
