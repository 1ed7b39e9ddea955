"""The attributes whose neighbourhoods predict the decision, by a greedy search."""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.predict.selection.guide import without
from duckrough.predict.selection.model import HeldOutModel

_DOUBTFUL = 2  # How many of the chosen are tried for removal after each step.
_STEP_PAIRS = 2e6  # The budget of one step, in pairs of objects times candidates.
_FEWEST_CANDIDATES = 5
_PAIR_LOOKUPS = 1.5e8  # That of one look at pairs of attributes, in objects times pairs.
_PAIRS_TRIED = 3
_HEAVIEST = 2  # How often a set may hold one attribute.


class Climb:
    """Forward selection with backward steps. An attribute listed twice weighs twice."""

    def __init__(self, model: HeldOutModel, keep: Sequence[int]) -> None:
        self._model, self._guide, self._keep = model, model.guide, list(keep)
        self._width, self._workers = model.table.width, model.workers
        self._most = model.options.max_attributes or self._width

    def run(self) -> list[int]:
        """Proposals, some of which may be chance."""
        chosen = self._climb(self._keep)
        while pair := self._best_pair(chosen):
            chosen = self._climb(chosen + pair)
        return chosen

    def _net(self, attributes: Sequence[int]) -> float:
        return self._guide.merit(attributes) - self._guide.price * len(attributes)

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
