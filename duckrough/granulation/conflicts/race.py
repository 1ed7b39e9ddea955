"""Sets candidates aside on a random sample of the conflicts. docs/search.md has the proof."""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.lower_bounds import Grid, lower_bounds, make_grid
from duckrough.granulation.conflicts.plan import Field
from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property

RISK = 1e-12  # That a whole search sets any round's winner aside.


class Race:
    def __init__(self, space: Space) -> None:
        self._space = space

    def run(self, pairs: ConflictList, entrants: Sequence[int]) -> tuple[int, ConflictList, Array]:
        """The entrant that leaves the fewest pairs, the earliest of equals, and what it leaves.

        Gives lower bounds on what each leaves too. Only where one gives a chance is it made exact.
        """
        candidates = np.array(entrants)
        bounds = lower_bounds(pairs, self._grid, candidates)
        leader, led = entrants[0], None
        for position in np.lexsort((candidates, bounds)):
            if led is not None and (bounds[position], entrants[position]) > (led.size, leader):
                break
            left = pairs.narrowed([entrants[position]])
            bounds[position] = left.size
            if led is None or (left.size, entrants[position]) < (led.size, leader):
                leader, led = entrants[position], left
        assert led is not None
        return leader, led, bounds

    def on_sample(
        self, sample: ConflictList, entrants: Sequence[int], drawn: int
    ) -> tuple[Field, ConflictList]:
        """The field, and what its leader leaves. `drawn` counts the search's samples so far."""
        leader, led, left = self.run(sample, entrants)
        # At most this many pairs survive the leader, and not the other.
        only_leader = np.minimum(led.size, sample.size - left)
        shown, candidates = evidence(left - led.size, only_leader), np.array(entrants)
        is_rival = (shown <= evidence_needed(self._space.table.width, drawn)) & (
            candidates != leader
        )
        doubt = np.exp(-shown[is_rival]).sum() / 3
        return Field([*candidates[is_rival].tolist(), leader], sample.rate, 1 / (1 + doubt)), led

    @lazy_property
    def _grid(self) -> Grid:
        return make_grid(self._space)


def evidence(lead: Array, only_leader: Array) -> Array:
    """A sign test on the pairs that survive just one of two candidates.

    By Hoeffding's inequality, the one that is at least as good on all conflicts shows evidence
    of over e against itself with a chance of at most exp(-e).
    """
    lead = np.maximum(lead, 0.0)
    shown: Array = lead**2 / np.maximum(2 * (lead + 2 * only_leader), 1)
    return shown


def evidence_needed(width: int, drawn: int) -> float:
    """The risk is shared among a search's rounds, their leaders, and any number of samples."""
    return math.log(width**2 * drawn * (drawn + 1) / RISK)
