"""Sets candidates aside on random samples of the conflicts. docs/search.md has the proof."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.draws import draw_sample
from duckrough.granulation.conflicts.lower_bounds import Grid, lower_bounds, make_grid
from duckrough.granulation.conflicts.plan import Field
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.probe_sample import sample_probes
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.arrays import Array
from duckrough.runtime.lanes import WIDTH
from duckrough.runtime.lazy import lazy_property

RISK = 1e-12  # That a whole search sets any round's winner aside.
_BETS = 1 / (1 + 2.0 ** np.arange(-1, 13))  # From two thirds down, each about half of the last.


class Race:
    """A round is known by the attributes that were chosen before it."""

    def __init__(self, space: Space) -> None:
        self._space, self._drawn = space, 0
        self._fields: dict[frozenset[int], Field] = {}
        self._estimates: dict[frozenset[int], float] = {}  # Of conflicts, since the last draw.
        self.samples: list[ConflictList] = []  # The last two drawn, and the last one narrowed.

    def field(self, chosen: Sequence[int], others: list[int], load: plan.Load) -> Field:
        """Of the round that adds one of the others. It draws larger samples while that pays."""
        key = frozenset(chosen)
        field = self._fields.get(key) or Field(others, 0.0, 1 / len(others))
        while len(field.contenders) > 1:
            if (sample := self._sample_on(chosen, field.rate)) is None:
                if not (rate := plan.next_rate(load, field)):
                    break
                sample = self._draw(chosen, rate)
            field, self.samples[-1] = self.on_sample(sample, field.contenders)
        self._fields[key] = field
        return field

    def heat(self, route: plan.Route, rate: float, scan: TileScan) -> None:
        """Race all rounds of a route at once, on a sample of the probes of its scan."""
        sums, self._drawn = sample_probes(scan, rate), self._drawn + 1
        needed = evidence_needed(self._space.table.width, self._drawn)
        for length, (load, field) in enumerate(route.rounds, route.tiled):
            (left, spread), sums = np.hsplit(sums, [len(field.contenders)])
            best = np.lexsort((field.contenders, left))[0]
            # Spreads are squared distances from the old leader, which bound those from the best.
            lead, around = left - left[best], (np.sqrt(spread) + np.sqrt(spread[best])) ** 2
            shown = evidence_of_probes(lead, around), evidence_of_probes(left - left[-1], spread)
            contenders = list(compress(field.contenders, np.maximum(*shown) <= needed))
            as_pairs = rate / route.load.clustering(load)
            if as_pairs > field.rate or contenders[-1] != field.contenders[-1]:
                contenders.sort(key=field.contenders[best].__eq__)
                doubts = np.delete(lead**2 / (2 * np.maximum(spread, spread[best]) + 1), best)
                field = Field(contenders, max(as_pairs, field.rate), _chance(doubts))
            self._fields[frozenset(route.path[:length])] = field._replace(contenders=contenders)

    def load_after(self, chosen: Sequence[int], load: plan.Load) -> plan.Load:
        """An estimate, from the load without the last of the chosen."""
        if (key := frozenset(chosen)) not in self._estimates:
            least = plan.least_rate(self._space.table)
            sample = self._sample_on(chosen) or self._draw(chosen, least)
            self._estimates[key] = sample.high_estimate
        return load.after(self._estimates[key])

    def best(self, pairs: ConflictList, entrants: Sequence[int]) -> tuple[int, ConflictList, Array]:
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

    def on_sample(self, sample: ConflictList, entrants: list[int]) -> tuple[Field, ConflictList]:
        """Those that it does not set aside, and the pairs that their leader leaves."""
        leader, led, left = self.best(sample, entrants)
        needed, lead = evidence_needed(self._space.table.width, self._drawn), left - led.size
        # Of the leader's survivors, another removes at most all that it removes.
        is_rival = evidence(lead, np.minimum(led.size, sample.size - left)) <= needed
        is_rival[entrants.index(leader)] = False
        rivals, shown = np.array(entrants)[is_rival], lead[is_rival]
        if len(rivals):  # A second look tells more closely how many it removes.
            shown = evidence(shown, led.size - lower_bounds(led, self._grid, rivals))
        return Field([*rivals[shown <= needed].tolist(), leader], sample.rate, _chance(shown)), led

    def _draw(self, chosen: Sequence[int], rate: float) -> ConflictList:
        sample, self._drawn = draw_sample(self._space, chosen, rate), self._drawn + 1
        self.samples, self._estimates = [*self.samples[-2:-1], sample, sample], {}
        return sample

    def _sample_on(self, chosen: Sequence[int], above: float = 0) -> ConflictList | None:
        """At a rate `above` that one. Narrowing leaves a sample of the new conflicts, as dense."""
        within = set(chosen).issuperset
        usable = [own for own in self.samples if own.rate > above and within(own.attributes)]
        if not usable:
            return None
        self.samples[-1] = max(usable, key=lambda kept: (kept.rate, -kept.size)).narrowed(chosen)
        return self.samples[-1]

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


def evidence_of_probes(lead: Array, spread: Array) -> Array:
    """The same for probes, from the sum of two candidates' differences and that of their squares.

    It is the logarithm of the least that a bet on each difference has won, at the best of a few
    stakes. No difference is more than a tile's objects, so no bet can lose everything.
    """
    bets = _BETS[:, None]
    won = bets * lead / WIDTH + (bets + np.log1p(-bets)) * spread / WIDTH**2
    shown: Array = won.max(axis=0) - math.log(len(bets))
    return shown


def _chance(shown: Array) -> float:
    """A guess that a leader wins, from the evidence against each of its rivals."""
    return float(1 / (1 + np.exp(-shown).sum() / 3))


def evidence_needed(width: int, drawn: int) -> float:
    """The risk is shared among a search's rounds, their leaders, and any number of samples."""
    return math.log(width**2 * drawn * (drawn + 1) / RISK)
