"""The cost model. It decides how rounds are worked out, and never what comes out.

Costs are rough counts of CPU cycles, measured on one machine with AVX2.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.probes import BATCH
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT
from duckrough.runtime.arrays import Array
from duckrough.runtime.lanes import WIDTH
from duckrough.table.encoded import DecisionTable

_PER_SCAN = 3.5e6  # Its plan and its set-up take about a millisecond.
_PER_TILED_OBJECT = 200
_PER_PROBE, _PER_PROBE_ATTRIBUTE = 16, 4.5
_PER_CONTENDER, _PER_BITMAP = 8, 40  # For each probe that is live in a further round.
_PER_BATCH = 100  # And for each batch of those.
_PER_PICK = 30
_PER_RACED_PAIR, _PER_LISTED_PAIR = 90, 60  # The second is carried through the later rounds.
_PER_BOUNDED_PAIR = 15  # For each vector of candidates.
_PAIRS_PER_LIVE_PROBE = 2.5  # Where few probes are live.
_SAMPLED_PROBE = 2.5  # A probe costs so many times more at random than in a scan.
_PER_GATHERED_VALUE = 10

_HIGHEST_RATE = 1 / 16  # To draw more pairs costs as much as to scan them all.
_SMALLEST_USEFUL_SAMPLE = 1000  # Fewer conflicts set hardly a candidate aside.
_GROWTH = 40  # The most from one sample to the next, as a smaller one may already do.
_PICKS_PER_OBJECT = 4  # So many cost less than to put it into a tile.
_HALVINGS = 12  # Of the highest rate. A smaller sample of probes costs only its set-up.
_NEARLY = 0.9  # Of the most that any sample of probes would gain.

_Rate = TypeVar("_Rate", float, Array)


class Field(NamedTuple):
    """The candidates that can still win a round."""

    contenders: list[int]  # The leader comes last.
    rate: float  # Of the sample that left them.
    chance: float  # A guess that the leader wins.


class Load(NamedTuple):
    """What is known of the conflicts on some attributes."""

    space: Space
    attributes: int
    conflicts: float
    tested: float  # The pairs that the boxes leave to their scan.

    @property
    def near(self) -> float:
        """The pairs that a scan tests if it needs each distance, even of tiles wholly in reach."""
        return max(self.tested, self.conflicts + self.tested / 2, 1)

    def scan_cost(self, has_rounds: bool = False) -> float:
        if self.attributes == 1 and not has_rounds:  # A sort and a window take the scan's place.
            return _PER_SCAN / 2 + 3 * SORT_CYCLES_PER_OBJECT * self.space.table.size
        if has_rounds and suits_bitmaps(self):
            return self._tiling + self.attributes * self.contender_cost(self.conflicts)
        return self._tiling + self._testing(self.near if has_rounds else self.tested)

    def contender_cost(self, conflicts: float) -> float:
        """In a further round of this scan, which starts from that many conflicts."""
        if suits_bitmaps(self):
            sort = SORT_CYCLES_PER_OBJECT * self.space.table.size
            return _PER_BITMAP * self._live(conflicts, WIDTH**2) + sort
        return self._counting(conflicts)

    def heat_cost(self, rounds: Sequence[tuple["Load", Field]], rate: _Rate) -> _Rate:
        """Of a race of these rounds on a sample of this scan's probes."""
        columns = len({added for _, field in rounds for added in field.contenders})
        counts = sum(len(field.contenders) * self._counting(own.conflicts) for own, field in rounds)
        fixed = 2 * self._tiling + _PER_GATHERED_VALUE * columns * self.space.table.size
        return fixed + rate * _SAMPLED_PROBE * (self._testing(self.near) + counts)

    def clustering(self, later: "Load") -> float:
        """How many conflicts of sampled probes tell as much as one that is drawn on its own."""
        return 1.5 + WIDTH / 4 * later.conflicts / self.near

    @property
    def _tiling(self) -> float:
        objects = self.space.table.size
        return _PER_SCAN + _PER_TILED_OBJECT * objects + objects**2 / 2000

    def _testing(self, pairs: float) -> float:
        return pairs / WIDTH * (_PER_PROBE + _PER_PROBE_ATTRIBUTE * self.attributes)

    def _live(self, conflicts: float, lanes: int) -> float:
        return conflicts / (conflicts * lanes / self.near + _PAIRS_PER_LIVE_PROBE)

    def _counting(self, conflicts: float) -> float:
        live = self._live(conflicts, WIDTH)
        return _PER_CONTENDER * live + _PER_BATCH * min(live, self.near / (WIDTH * BATCH))

    def takes_in(self, later: "Load", has_rounds: bool, rivals: int, chance: float) -> bool:
        """Whether this scan should count a later round, which the search reaches by that chance.

        The first such round makes it test all near pairs.
        """
        more_tests = self.scan_cost(True) - self.scan_cost(has_rounds)
        cost = more_tests + (1 + rivals) * self.contender_cost(later.conflicts)
        return is_worth_sharing(cost, chance * min(later.round_costs(rivals)))

    def round_costs(self, rivals: int) -> tuple[float, float]:
        """Of the round that starts here: with one scan for all contenders, and one for each."""
        shared = self.scan_cost(True) + (1 + rivals) * self.contender_cost(self.conflicts)
        return shared, (1 + rivals) * self.after(self.conflicts).scan_cost()

    def stake(self, field: Field, later: "Load | None" = None) -> float:
        """What this round, or a later one of its scan, would save without rivals or doubt."""
        rivals, wasted = len(field.contenders) - 1, (1 - field.chance) * self.scan_cost(True)
        if later is not None:
            return wasted + rivals * self.contender_cost(later.conflicts)
        return wasted + min(self.round_costs(rivals)) - min(self.round_costs(0))

    def after(self, conflicts: float) -> "Load":
        """With one more attribute, which leaves that many. Boxes then decide fewer pairs."""
        rim = 20 * WIDTH * conflicts / self.space.table.size
        tested = max(self.tested, math.sqrt(self.tested * self.conflicts), rim)
        return Load(self.space, self.attributes + 1, min(conflicts, self.conflicts), tested)


class Route(NamedTuple):
    """The next rounds, as if each were won by its leader, and the scan that would count them."""

    path: list[int]  # The attributes chosen so far, and then the leaders.
    tiled: int  # So many of them make the scan's tiles.
    rounds: list[tuple[Load, Field]]  # Those of the other leaders.
    load: Load  # On the tiles' attributes.
    is_check: bool  # Whether its first leader is counted, so that only rivals call for a scan.
    keep: bool = False  # Whether the scan lists the conflicts that are left at its end.

    @property
    def contenders(self) -> list[list[int]]:
        return [field.contenders for _, field in self.rounds]


def longest_list(table: DecisionTable) -> int:
    """Or sample. At 12 bytes a pair, it takes under 100 MB or less than the table's values."""
    return max(8_000_000, table.values.size // 2)


def suits_bitmaps(load: Load) -> bool:
    """They need a sort of each attribute, classes that fill much of a block, and compact blocks."""
    table = load.space.table
    is_large = load.near > 2000 * table.size and table.size > 256 * len(table.classes)
    return is_large and load.attributes > 2 and load.space.metric == "chebyshev"


def is_worth_sharing(cost: float, otherwise: float) -> bool:
    """Whether a scan should count contenders that are not among its tiles' attributes."""
    return cost < otherwise


def suits_heats(load: Load) -> bool:
    """Whether a scan takes much longer than to set up a sample of its probes."""
    return load.attributes > 0 and load.scan_cost(True) > 2 * load.heat_cost([], 0)


def next_heat(route: Route) -> float:
    """The rate of a sample of probes that would pay for a route's rounds, or else 0.

    It is the least that gains nearly the most, as it leaves a larger one fewer rivals to count.
    """
    load, rates = route.load, _HIGHEST_RATE / 2.0 ** np.arange(_HALVINGS)
    gains = -load.heat_cost(route.rounds, rates)
    for later, field in route.rounds:
        stake = load.stake(field, later if len(route.rounds) > 1 else None)
        stake += load.scan_cost(True) * (route.is_check and field is route.rounds[0][1])
        shares = field.rate * load.clustering(later) / rates
        gains += stake * (1 - np.sqrt(shares)) * (shares < 1 / 2)
    paying = rates[gains > max(_NEARLY * gains.max(), 0)]
    return float(paying[-1]) if len(paying) and load.attributes else 0.0


def is_worth_listing(load: Load) -> bool:
    affordable = 1.5 * load.scan_cost() / _PER_LISTED_PAIR
    return load.conflicts <= min(longest_list(load.space.table), affordable)


def next_rate(load: Load, field: Field) -> float:
    """Of a larger sample of pairs that would pay for a round, and cost less than a heat, or 0.

    A sample can save the counts of the rivals, and the scan that a wrong leader wastes. Both fall
    as the root of the sample's size, so the best size has a closed form. Later rounds use the
    sample too, and bear half of its cost.
    """
    stake, table = load.stake(field), load.space.table
    per_pair: float = _PER_RACED_PAIR + _PER_BOUNDED_PAIR * math.ceil(table.width / WIDTH)
    per_pair += _PER_PICK * table.enemy_pairs / (load.conflicts + 1)
    sampled = field.rate * load.conflicts
    size = (stake * math.sqrt(max(sampled, _SMALLEST_USEFUL_SAMPLE)) / per_pair) ** (2 / 3)
    size = min(size, _GROWTH * (sampled + 10 * _SMALLEST_USEFUL_SAMPLE))
    size = min(size, longest_list(table), _HIGHEST_RATE * load.conflicts)
    cost = _PER_SCAN + _PER_TILED_OBJECT * table.size + per_pair * size
    left = stake * math.sqrt((sampled + 1) / (size + 1)) + cost / 2
    if size <= 2 * sampled or left >= stake:
        return 0.0
    heat = load.heat_cost([(load, field)], size / load.conflicts * load.clustering(load))
    return 0.0 if suits_heats(load) and heat < cost else size / load.conflicts


def least_rate(table: DecisionTable) -> float:
    """Of a sample that is only to tell how many conflicts the next attributes leave."""
    picks = _PICKS_PER_OBJECT * table.size + _SMALLEST_USEFUL_SAMPLE
    return min(picks / (table.enemy_pairs + 1), _HIGHEST_RATE)


def are_few(conflicts: float) -> bool:
    """Whether it takes much of a scan to find one that returns when an attribute is dropped."""
    return conflicts < 1000


def list_for_pruning(table: DecisionTable) -> int:
    """The length of a list that adds little to the cost of its scan."""
    return min(8 * table.size + 1000, longest_list(table))


def list_for_removals(table: DecisionTable) -> int:
    """The length of a list that costs about as much to filter as a scan of all pairs."""
    return min(int(_PER_SCAN + table.enemy_pairs) // (3 * _PER_LISTED_PAIR), longest_list(table))
