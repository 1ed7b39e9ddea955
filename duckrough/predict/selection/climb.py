"""The attributes whose neighbourhoods predict the decision, by a greedy search with tests."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from duckrough.predict.selection import coincidence
from duckrough.predict.selection.guide import without
from duckrough.predict.selection.model import Model
from duckrough.runtime.arrays import Array
from duckrough.table.sampling import stratified

_SHUFFLES, _FIRST_SHUFFLES = 32, 8
_DOUBTFUL = 2  # How many of the chosen are tried for removal after each step.
_CONFIRMED = 1.0  # Standard errors that unseen objects must lose without an attribute.
_STEP_PAIRS = 2e6  # The budget of one step, in pairs of objects times candidates.
_FEWEST_CANDIDATES = 5
_PAIR_LOOKUPS = 1.5e8  # That of one look at pairs of attributes, in objects times pairs.
_PAIRS_TRIED = 3
_HEAVIEST = 2  # How often a set may hold one attribute.
# A gain that shuffled decisions hardly ever reach: in standard errors, or else in bits.
_REAL_GAIN_ERRORS = 4.0
_REAL_GAIN_BITS = 20.0


class Climb:
    """Forward selection with backward steps. An attribute listed twice weighs twice."""

    def __init__(self, model: Model, keep: Sequence[int]) -> None:
        self._model, self._guide, self._keep = model, model.guide, list(keep)
        self._width, self._workers = model.table.width, model.workers
        self._most = model.options.max_attributes or self._width
        self._random = np.random.default_rng(model.options.seed)
        self._unseen = _unseen(model.table.labels, self._guide.size)
        self._blocks = self._guide.response.blocks
        # The expected maximum of this many standard normal deviates, plus a margin.
        self._threshold = math.sqrt(2 * math.log(self._width)) + 1

    def run(self) -> list[int]:
        chosen = self._tested(self._climb(self._keep))
        if not self._is_real_gain(self._keep, chosen):
            chosen = self._keep
        while (pair := self._best_pair(chosen)) and self._is_real_gain(chosen, chosen + pair):
            longer = self._tested(self._climb(chosen + pair))
            if self._net(longer) <= self._net(chosen):
                break
            chosen = longer
        return chosen

    def _net(self, attributes: Sequence[int]) -> float:
        return self._guide.worth(attributes) - self._guide.price * len(attributes)

    def _climb(self, start: list[int]) -> list[int]:
        """Add the best attribute and drop those it made needless, until two steps bring nothing."""
        chosen, best, misses = start, start, 0
        while misses < 2 and (attribute := self._best_addition(chosen)) is not None:
            chosen = [*chosen, attribute]
            while leavers := self._doubtful(chosen, attribute):
                rest = without(chosen, leavers[self._guide.removals(chosen, leavers).argmax()])
                if self._net(rest) <= max(self._net(chosen), self._net(best)):
                    break
                chosen = rest
            misses += 1
            if self._net(chosen) > self._net(best):
                best, misses = chosen, 0
        return best

    def _leavers(self, chosen: list[int]) -> list[int]:
        return [item for item in dict.fromkeys(chosen) if item not in self._keep]

    def _doubtful(self, chosen: list[int], newest: int) -> list[int]:
        leavers = [item for item in self._leavers(chosen) if item != newest]
        if len(leavers) <= _DOUBTFUL + 1:
            return leavers
        slopes = self._guide.slopes(chosen)
        return sorted(leavers, key=lambda leaver: slopes[leaver])[:_DOUBTFUL]

    def _best_addition(self, chosen: list[int]) -> int | None:
        self._workers.stage = f"choosing attribute {len(set(chosen)) + 1}"
        if len(set(chosen)) >= self._most:
            return None
        heaviest = _HEAVIEST if self._guide.is_nested and len(set(chosen)) > 1 else 1
        is_open = np.bincount(chosen, minlength=self._width) < heaviest
        candidates = self._promising(chosen, np.flatnonzero(is_open).tolist(), self._shortlist)
        for position in np.argsort(-self._guide.additions(chosen, candidates), kind="stable"):
            attribute = self._model.copies.original(candidates[position], chosen)
            if is_open[attribute]:
                return attribute
        return None

    @property
    def _shortlist(self) -> int:
        return max(int(_STEP_PAIRS / max(self._guide.size, 300) ** 2), _FEWEST_CANDIDATES)

    def _promising(self, chosen: list[int], candidates: list[int], count: int) -> list[int]:
        if len(candidates) <= 1.5 * count:  # The guess costs as much as a few candidates.
            return candidates
        order = np.argsort(-self._guide.slopes(chosen)[candidates], kind="stable")
        return sorted(candidates[position] for position in order[:count])

    def _tested(self, chosen: list[int]) -> list[int]:
        if self._blocks.are_independent:
            return self._without_chance_finds(self._confirmed(chosen))
        return self._without_coincidences(chosen)

    def _without_coincidences(self, chosen: list[int]) -> list[int]:
        """For dependent objects, which neither a holdout of rows nor a permutation test fits."""
        self._workers.stage = "testing on held-out blocks"
        while leavers := self._leavers(chosen):
            rests = [[item for item in chosen if item != leaver] for leaver in leavers]
            strengths = [self._strength(rest, chosen) for rest in rests]
            if min(strengths) > self._threshold:
                break
            chosen = rests[int(np.argmin(strengths))]
        return chosen

    def _strength(self, before: Sequence[int], after: Sequence[int]) -> float:
        guide, added = self._guide, sorted(set(after).difference(before))
        old, new = map(guide.sample_estimates, (before, after))
        # Even a useless attribute may smooth the old estimates, but so do its shuffled values.
        effect = new - guide.shuffled_estimates(after, added, self._random)
        views = (self._model.view(attribute)[guide.objects] for attribute in added)
        return coincidence.strength(guide.response, old, new, effect, views)

    def _confirmed(self, chosen: list[int]) -> list[int]:
        """Drop what does not also help the objects that the climb did not see."""
        self._workers.stage = "confirming on other objects"
        while len(self._unseen) and (leavers := self._leavers(chosen)):
            losses = self._guide.losses_on(self._unseen, chosen, leavers)
            if losses.min() > _CONFIRMED:
                break
            chosen = without(chosen, leavers[losses.argmin()])
        return chosen

    def _without_chance_finds(self, chosen: list[int]) -> list[int]:
        """Drop the weakest attribute for as long as shuffled copies of it do nearly as well."""
        self._workers.stage = "testing against shuffled attributes"
        while leavers := self._leavers(chosen):
            self._guide.removals(chosen, leavers)  # One scan for most of the worths below.
            rests = {leaver: [item for item in chosen if item != leaver] for leaver in leavers}
            weakest = max(rests, key=lambda leaver: self._guide.worth(rests[leaver]))
            rest = rests[weakest]
            if self._beats_shuffles(self._guide.worth(chosen), rest, weakest):
                break
            chosen = rest
        return chosen

    def _beats_shuffles(self, worth: float, rest: list[int], attribute: int) -> bool:
        """A few shuffles settle a clear case."""
        shuffled = partial(self._guide.shuffled_worths, rest, attribute, random=self._random)
        worths = shuffled(_FIRST_SHUFFLES)
        if 0.5 * worths.std() < (worth - worths.mean()) / self._threshold < 2.5 * worths.std():
            worths = np.append(worths, shuffled(_SHUFFLES - _FIRST_SHUFFLES))
        return bool(worth > worths.mean() + self._threshold * worths.std())

    def _best_pair(self, chosen: list[int]) -> list[int]:
        """Attributes that matter only together show no gain alone."""
        guide, copies = self._guide, self._model.copies
        others = sorted(set(range(self._width)) - set(chosen))
        if len(set(chosen)) + 2 > self._most or len(others) < 2:
            return []
        self._workers.stage = "trying pairs of attributes"
        affordable = int(math.sqrt(_PAIR_LOOKUPS / (guide.size + 300)))
        candidates = self._promising(chosen, others, max(affordable, 2))
        errors = guide.response.observed - guide.sample_estimates(chosen)
        pairs = [
            [first, second]
            for first, second in self._model.cells.best_pairs(
                errors, guide.objects, candidates, _PAIRS_TRIED, self._workers
            )
            if copies.original(first, chosen) == first
            and copies.original(second, [*chosen, first]) == second
        ]
        return max([[], *pairs], key=lambda pair: self._net(chosen + pair))

    def _is_real_gain(self, before: Sequence[int], after: Sequence[int]) -> bool:
        """The best of many tries gains a little by chance, so a gain must stand out."""
        guide, response = self._guide, self._guide.response
        old, new = guide.own_estimates(before), guide.own_estimates(after)
        gains = guide.terms(new) - guide.terms(old)
        if not self._blocks.are_independent:
            return (
                self._blocks.mean(gains).strength > 1
                and self._strength(before, after) > self._threshold
            )
        if self._blocks.mean(gains).strength > _REAL_GAIN_ERRORS:
            return True
        # A class of a few objects cannot reach many standard errors, however well it is told.
        bits = (response.terms(new) - response.terms(old)).sum()
        return bool(response.is_classes and gains.sum() > 0 and bits > _REAL_GAIN_BITS)


def _unseen(labels: Array, neighbors: int) -> Array:
    """The last objects of each class, as the neighbours are the first. Empty if few are left."""
    size = min(len(labels) - neighbors, 2 * neighbors)
    if 2 * size < neighbors - 1:
        return np.empty(0, np.int64)
    objects: Array = len(labels) - 1 - stratified(labels[::-1], size, least=size)
    return objects
