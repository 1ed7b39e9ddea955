"""Sets candidates aside on a random sample of the conflicts. docs/search.md has the proof."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.lower_bounds import Grid, lower_bounds, make_grid
from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property

RISK = 1e-12  # That a whole search sets any round's winner aside.
SAMPLES_PER_ROUND = 4


class Field(NamedTuple):
    """The candidates that can still win a round."""

    contenders: list[int]  # The leader comes first.
    rate: float  # Of the sample that left them.
    chance: float = 1.0  # A guess that the leader wins. Only the plan relies on it.


class Race:
    def __init__(self, space: Space) -> None:
        self._space = space

    def on_list(self, listed: ConflictList, candidates: Sequence[int]) -> tuple[int, ConflictList]:
        """The winner on a list of all conflicts, and those that it leaves."""
        contenders = np.array(candidates)
        bounds = lower_bounds(listed, self._grid_for(listed, contenders), contenders)
        return _fewest(contenders, bounds, lambda candidate: listed.narrowed([candidate]))

    def on_sample(self, sample: ConflictList, entrants: Sequence[int]) -> Field:
        if len(entrants) == 1 or sample.rate == 1:
            return Field(list(entrants), sample.rate)
        candidates = np.array(entrants)
        grid = self._grid_for(sample, candidates)
        left = lower_bounds(sample, grid, candidates)
        leader, led = _fewest(candidates, left, sample.surviving)
        lead = left - led.size
        # At most this many pairs survive the leader, and not the candidate.
        only_leader = np.minimum(led.size - lower_bounds(led, grid, candidates), sample.size - left)
        shown = evidence(lead, only_leader)
        is_rival = (shown <= evidence_needed(self._space.table.width)) & (candidates != leader)
        doubt = np.exp(-shown[is_rival]).sum() / 3
        return Field([leader, *candidates[is_rival].tolist()], sample.rate, 1 / (1 + doubt))

    @lazy_property
    def _grid(self) -> Grid:
        return make_grid(self._space, range(self._space.table.width))

    def _grid_for(self, listed: ConflictList, candidates: Array) -> Grid:
        table = self._space.table
        if plan.is_worth_own_grid(listed.size, table.size, len(candidates), table.width):
            return make_grid(self._space, candidates)
        return self._grid


def evidence(lead: Array, only_leader: Array) -> Array:
    """A sign test on the pairs that survive just one of two candidates.

    By Hoeffding's inequality, the one that is at least as good on all conflicts shows evidence
    of over e against itself with a chance of at most exp(-e).
    """
    lead = np.maximum(lead, 0.0)
    shown: Array = lead**2 / np.maximum(2 * (lead + 2 * only_leader), 1)
    return shown


def evidence_needed(width: int) -> float:
    """The risk is shared among a search's samples, its rounds and their leaders."""
    return math.log(SAMPLES_PER_ROUND * width**3 / RISK)


def _fewest(
    candidates: Array, bounds: Array, find: Callable[[int], ConflictList]
) -> tuple[int, ConflictList]:
    """The candidate that leaves the fewest pairs, the earliest of equals, and what it leaves.

    `find` is exact, and is asked only where a lower bound leaves a chance. It raises that bound.
    """
    first, *others = np.lexsort((candidates, bounds))
    best, found = int(candidates[first]), find(int(candidates[first]))
    bounds[first] = found.size
    for position in others:
        candidate = int(candidates[position])
        if (bounds[position], candidate) > (found.size, best):
            break
        rival = find(candidate)
        bounds[position] = rival.size
        if (rival.size, candidate) < (found.size, best):
            best, found = candidate, rival
    return best, found
