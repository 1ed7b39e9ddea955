"""The cost model. It decides how rounds are worked out, and never what comes out.

Costs are rough counts of CPU cycles, measured on one machine with AVX2.
"""

import math
from typing import NamedTuple

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.probes import BATCH
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT
from duckrough.runtime.lanes import WIDTH
from duckrough.table.encoded import DecisionTable

_PER_SCAN = 1.2e6
_PER_TILED_OBJECT = 200
_PER_PROBE, _PER_PROBE_ATTRIBUTE = 16, 4.5
_PER_CONTENDER, _PER_BITMAP = 8, 40  # For each probe that is live in a further round.
_PER_BATCH = 100  # And for each batch of those.
_PER_PICK = 40
_PER_RACED_PAIR, _PER_LISTED_PAIR = 90, 60  # The second is carried through the later rounds.
_PER_BOUNDED_PAIR = 15  # For each vector of candidates.
_PAIRS_PER_LIVE_PROBE = 2.5  # Where few probes are live.

_HIGHEST_RATE = 1 / 16  # To draw more pairs costs as much as to scan them all.
_SMALLEST_USEFUL_SAMPLE = 1000  # Fewer conflicts set hardly a candidate aside.
_GROWTH = 40  # The most from one sample to the next, as a smaller one may already do.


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
        probes, objects = (self.near if has_rounds else self.tested) / WIDTH, self.space.table.size
        tiles = _PER_SCAN + _PER_TILED_OBJECT * objects + objects**2 / 2000
        if has_rounds and suits_bitmaps(self):
            return tiles + self.attributes * self.contender_cost(self.conflicts)
        return tiles + probes * (_PER_PROBE + _PER_PROBE_ATTRIBUTE * self.attributes)

    def contender_cost(self, conflicts: float) -> float:
        """In a further round of this scan, which starts from that many conflicts."""
        lanes = WIDTH**2 if suits_bitmaps(self) else WIDTH
        live = conflicts / (conflicts * lanes / self.near + _PAIRS_PER_LIVE_PROBE)
        if lanes > WIDTH:
            return _PER_BITMAP * live + SORT_CYCLES_PER_OBJECT * self.space.table.size
        return _PER_CONTENDER * live + _PER_BATCH * min(live, self.near / (WIDTH * BATCH))

    def further_cost(self, later: "Load", contenders: int, has_rounds: bool) -> float:
        """Of a later round in this scan. The first such round makes it test all near pairs."""
        more_tests = self.scan_cost(True) - self.scan_cost(has_rounds)
        return more_tests + contenders * self.contender_cost(later.conflicts)

    def round_costs(self, rivals: int) -> tuple[float, float]:
        """Of the round that starts here: with one scan for all contenders, and one for each."""
        shared = self.scan_cost(True) + (1 + rivals) * self.contender_cost(self.conflicts)
        return shared, (1 + rivals) * self.after(self.conflicts).scan_cost()

    def after(self, conflicts: float) -> "Load":
        """With one more attribute, which leaves that many. Boxes then decide fewer pairs."""
        rim = 20 * WIDTH * conflicts / self.space.table.size
        tested = max(self.tested, math.sqrt(self.tested * self.conflicts), rim)
        return Load(self.space, self.attributes + 1, min(conflicts, self.conflicts), tested)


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


def is_worth_a_pilot(table: DecisionTable) -> bool:
    """Whether each slice of a scan spreads over enough groups of tiles to tell of the whole."""
    return table.size > 100 * WIDTH**2


def is_worth_listing(load: Load) -> bool:
    affordable = 1.5 * load.scan_cost() / _PER_LISTED_PAIR
    return load.conflicts <= min(longest_list(load.space.table), affordable)


def next_rate(load: Load, field: Field) -> float:
    """Of a larger sample that would pay for a round, or else 0.

    A sample can save the counts of the rivals, and the scan that a wrong leader wastes. Both fall
    as the root of the sample's size, so the best size has a closed form. Later rounds use the
    sample too, and bear half of its cost.
    """
    stake = min(load.round_costs(len(field.contenders) - 1)) - min(load.round_costs(0))
    stake, table = stake + (1 - field.chance) * load.scan_cost(True), load.space.table
    per_pair: float = _PER_RACED_PAIR + _PER_BOUNDED_PAIR * math.ceil(table.width / WIDTH)
    per_pair += _PER_PICK * min(table.enemy_pairs, 3 * load.near) / (load.conflicts + 1)
    sampled = field.rate * load.conflicts
    size = (stake * math.sqrt(max(sampled, _SMALLEST_USEFUL_SAMPLE)) / per_pair) ** (2 / 3)
    size = min(size, _GROWTH * (sampled + 10 * _SMALLEST_USEFUL_SAMPLE))
    size = min(size, longest_list(table), _HIGHEST_RATE * load.conflicts)
    cost = _PER_SCAN + _PER_TILED_OBJECT * table.size + per_pair * size
    left = stake * math.sqrt((sampled + 1) / (size + 1)) + cost / 2
    return size / load.conflicts if size > 2 * sampled and left < stake else 0.0


def least_rate(load: Load) -> float:
    """Of a sample that is only to tell how many conflicts the next attributes leave."""
    table = load.space.table
    return min((table.size + _SMALLEST_USEFUL_SAMPLE) / (table.enemy_pairs + 1), _HIGHEST_RATE)


def are_few(conflicts: float) -> bool:
    """Whether it takes much of a scan to find one that returns when an attribute is dropped."""
    return conflicts < 1000


def list_for_pruning(table: DecisionTable) -> int:
    """The length of a list that adds little to the cost of its scan."""
    return min(8 * table.size + 1000, longest_list(table))


def list_for_removals(table: DecisionTable) -> int:
    """The length of a list that costs about as much to filter as a scan of all pairs."""
    return min(int(_PER_SCAN + table.enemy_pairs) // (3 * _PER_LISTED_PAIR), longest_list(table))
