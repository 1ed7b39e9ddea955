"""Finds the best set at each cost, by Pareto local search.

A set that no cheaper one matches is tried with a bundle more, one less, and one exchanged. Two
bundles that only tell together are added together.
"""

import math
from collections.abc import Mapping
from heapq import nlargest

import numpy as np

from duckrough.predict.budget.bundles import Bundles, Choice
from duckrough.predict.budget.screen import Screen
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_SLIGHT = 0.005  # A set must add this share to a cheaper one: a quarter of what `enough` gives up.
_NEARLY = 0.05  # A set that lacks only this share is nearly as good as the best.
_NOTHING = 1e-3  # A decision of whose variance no set explains more has no say.
_EXCHANGED = 4  # The bundles of a set that tell least for their cost are tried against others.
# Of over twice as many bundles, a step tries the likeliest and the best for their cost.
_OFFERS = 20


class ParetoSearch:
    def __init__(self, screen: Screen, bundles: Bundles, spare: bool, workers: Workers) -> None:
        self._screen, self._bundles, self._spare = screen, bundles, spare
        offers, nothing = [own for own in screen.needs if own], frozenset[int]()
        self._baseline = screen.losses(nothing)
        least = np.min([screen.losses(own) for own in (*offers, bundles.every)], axis=0)
        self._gains = np.where(least < (1 - _NOTHING) * self._baseline, self._baseline - least, 0)
        # The luckiest of the offers gains about so much of a decision that it has no bearing on.
        unexplained = np.divide(least, self._gains, out=0 * least, where=self._gains > 0).max()
        by_chance = 2 * math.log(len(offers) or 1) * unexplained / screen.rows
        self._slight = max(min(_SLIGHT, 0.25 / len(bundles.every)), min(by_chance, _NEARLY))
        self._prices = {own: bundles.cost(own) or 1e-300 for own in offers}
        self._costs: dict[Choice, float] = {}
        self._kept: dict[Choice, float] = {}
        # The worst decision and the worst failure alone would hide the first steps towards both.
        self._promise: dict[Choice, float] = {}
        self._rate([bundles.kept])
        done: set[Choice] = set()
        while waiting := [own for own in self._front(self._promise) if own not in done]:
            done.add(chosen := waiting[0])
            dearest = sorted(
                (lost / (bundles.cost(frozenset([own])) or 1e-300), own)
                for own, lost in self.missed(chosen).items()
                if own not in bundles.kept
            )
            for base in (chosen, *(chosen - {own} for _, own in dearest[:_EXCHANGED])):
                workers.check()
                self._rate([base, *(base | offer for offer in self._offers(base))])

    def _offers(self, base: Choice) -> list[Choice]:
        """With `spare`, also those that would make up for the loss of a bundle."""
        if len(offers := list(self._prices)) <= 2 * _OFFERS:
            return offers
        found: set[Choice] = set()
        for rest in (base, *(base - {bundle} for bundle in base if self._spare)):
            hints = self._screen.hints(rest)
            bargains = {own: hint / self._prices[own] for own, hint in hints.items()}
            for values in (hints, bargains):
                found.update(nlargest(_OFFERS, values, values.__getitem__))
        return [own for own in offers if own in found]

    def _shares(self, losses: Array) -> Array:
        gains = self._baseline - losses
        return np.asarray(np.divide(gains, self._gains, out=0 * gains + 1, where=self._gains > 0))

    def _rate(self, sets: list[Choice]) -> None:
        screen = self._screen
        for chosen in (own for own in sets if own not in self._kept and self._bundles.allows(own)):
            failures = list(screen.without_each(chosen)) if self._spare else []
            shares = self._shares(np.array([screen.losses(chosen), *failures]))
            self._costs[chosen] = self._bundles.cost(chosen)
            self._kept[chosen] = float(_worst(shares.ravel()))
            self._promise[chosen] = float(shares.min() + shares.mean()) / 2

    def _front(self, values: Mapping[Choice, float]) -> list[Choice]:
        front = [self._bundles.kept]
        for chosen in sorted(values, key=lambda own: (self._costs[own], -values[own])):
            if values[chosen] > values[front[-1]] + self._slight:
                front.append(chosen)
        return front

    @property
    def sets(self) -> list[Choice]:
        """The cheapest first, each better than the one before."""
        return self._front(self._kept)

    @property
    def knee(self) -> Choice:
        """The cheapest set that is nearly as good as any."""
        sets = self.sets
        return next(own for own in sets if self._kept[own] >= self._kept[sets[-1]] - _NEARLY)

    def best_for(self, cost: float) -> Choice:
        affordable = (own for own in self._kept if self._costs[own] <= cost)
        return max(affordable, key=self._kept.__getitem__)

    def filled(self, chosen: Choice, cost: float) -> Choice:
        """With the further bundles that a cost allows: first those that add or are missed most."""
        bundles, missed = self._bundles, self.missed(self._bundles.every)
        larger = {min(own): chosen | own for own in self._offers(chosen) if len(own) == 1}
        before = _worst(self._shares(self._screen.losses(chosen)))

        def promise(bundle: int) -> float:
            after = _worst(self._shares(self._screen.losses(larger.get(bundle, chosen))))
            return float(after - before + missed[bundle])

        least = min(bundles.cost(frozenset([own])) for own in bundles.every)
        for bundle in sorted(sorted(bundles.every - chosen), key=promise, reverse=True):
            if bundles.cost(more := chosen | {bundle}) <= cost and bundles.allows(more):
                chosen = more
            elif bundles.cost(chosen) + least > cost:
                break
        return chosen

    def missed(self, chosen: Choice) -> dict[int, float]:
        """The share that is lost with each bundle of a set, the largest first."""
        if not chosen:
            return {}
        shares = self._shares(
            np.vstack([self._screen.losses(chosen), self._screen.without_each(chosen)])
        )
        whole, *left = _worst(shares).tolist()
        lost = [(bundle, whole - own) for bundle, own in zip(sorted(chosen), left, strict=True)]
        return dict(sorted(lost, key=lambda item: -item[1]))


def _worst(shares: Array) -> Array:
    """Along the last axis. The mean settles ties."""
    return np.asarray(shares.min(axis=-1) + shares.mean(axis=-1) / 100)
