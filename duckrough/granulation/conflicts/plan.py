"""The cost model. It decides how rounds are worked out, and never what comes out.

Costs are rough counts of CPU cycles.
"""

import math
from typing import NamedTuple

from duckrough.runtime.lanes import WIDTH

_PER_SCAN = 1.2e6
_PER_TILED_OBJECT = 200
_PER_PROBE = 14
_PER_PROBE_ATTRIBUTE = 5.5
_PER_LEADER = 14  # For each probe that is live in a further round,
_PER_RIVAL = 7  # and for each rival there.
_PER_PICK = 70
_PER_RACED_PAIR = 40.0
_PER_BOUNDED_PAIR = 20  # For each vector of candidates.
_PER_LISTED_PAIR = 80  # To list it, and to carry it through the later rounds.
_PAIRS_PER_LIVE_PROBE = 2.5  # Where few probes are live.

_LONGEST_LIST = 6_000_000  # Or sample, at 12 bytes a pair.
_HIGHEST_RATE = 1 / 16
_SMALLEST_USEFUL_SAMPLE = 1000


class Field(NamedTuple):
    """The candidates that can still win a round."""

    contenders: list[int]  # The leader comes last.
    rate: float  # Of the sample that left them.
    chance: float  # A guess that the leader wins.


class Load(NamedTuple):
    """What is known of the conflicts on some attributes."""

    objects: int
    pairs: int  # Of different classes.
    attributes: int
    conflicts: float
    tested: float  # The pairs that the boxes leave to their scan.

    @property
    def near(self) -> float:
        """The pairs that a scan tests if it needs each distance, and so takes no box whole."""
        return max(self.tested, self.conflicts + self.tested / 2, 1)

    def scan_cost(self, is_shared: bool = False) -> float:
        probes = (self.near if is_shared else self.tested) / WIDTH
        tiles = _PER_SCAN + _PER_TILED_OBJECT * self.objects + self.objects**2 / 2000
        return tiles + probes * (_PER_PROBE + _PER_PROBE_ATTRIBUTE * self.attributes)

    def live(self, conflicts: float) -> float:
        """The probes of this scan that are live while that many conflicts are left."""
        return conflicts / (conflicts * WIDTH / self.near + _PAIRS_PER_LIVE_PROBE)

    def shared_cost(self, rivals: float, conflicts: float) -> float:
        """Of a further round in this scan, which starts from that many conflicts."""
        return self.live(conflicts) * (_PER_LEADER + _PER_RIVAL * rivals)

    def round_costs(self, rivals: float) -> tuple[float, float]:
        """Of the round that starts here: with one scan for all contenders, and one for each."""
        shared = self.scan_cost(True) + self.shared_cost(rivals, self.conflicts)
        return shared, (1 + rivals) * self.after(self.conflicts).scan_cost()

    def after(self, conflicts: float) -> "Load":
        """With one more attribute, which leaves that many. Boxes then decide fewer pairs."""
        rim = 20 * WIDTH * conflicts / self.objects
        tested = max(self.tested, math.sqrt(self.tested * self.conflicts), rim)
        return Load(
            self.objects, self.pairs, self.attributes + 1, min(conflicts, self.conflicts), tested
        )


def is_worth_sharing(cost: float, otherwise: float) -> bool:
    """Whether a scan should count contenders that are not among its tiles' attributes."""
    return cost < otherwise


def extra_cost(scanned: Load, shares: bool, last: Load, rivals: int) -> float:
    """Of one more round in a scan, which `shares` if it has one already."""
    unboxing = scanned.scan_cost(True) - scanned.scan_cost(shares)
    return unboxing + scanned.shared_cost(rivals, last.conflicts)


def is_worth_listing(load: Load) -> bool:
    return load.conflicts <= min(_LONGEST_LIST, 2 * load.scan_cost() / _PER_LISTED_PAIR)


def next_sample(load: Load, width: int, field: Field) -> tuple[float, float]:
    """The rate of a larger sample that would pay for a round, or 0, and the round's cost then.

    At stake are the counts of the rivals, and the scan that a wrong leader wastes. Both fall as
    the root of the sample's size, so its best size has a closed form. Later rounds bear half of
    its cost.
    """
    least = min(load.round_costs(0))
    stake = min(load.round_costs(len(field.contenders) - 1)) - least
    stake += (1 - field.chance) * load.scan_cost()
    per_pair = _PER_RACED_PAIR + _PER_BOUNDED_PAIR * math.ceil(width / WIDTH)
    per_pair += _PER_PICK * load.pairs / (load.conflicts + 1)
    sampled = field.rate * load.conflicts
    size = (stake * math.sqrt(max(sampled, _SMALLEST_USEFUL_SAMPLE)) / per_pair) ** (2 / 3)
    size = min(size, _LONGEST_LIST, _HIGHEST_RATE * load.conflicts)
    left = stake * math.sqrt((sampled + 1) / (size + 1)) + (_PER_SCAN + per_pair * size) / 2
    if size > 2 * sampled and left < stake:
        return size / load.conflicts, least + left
    return 0.0, least + stake


def least_rate(load: Load) -> float:
    """Of a sample that is only to tell how many conflicts the next attributes leave."""
    return min((load.objects + _SMALLEST_USEFUL_SAMPLE) / (load.pairs + 1), _HIGHEST_RATE)


def are_few(conflicts: float) -> bool:
    """Whether it takes much of a scan to find one that returns when an attribute is dropped."""
    return conflicts < 1000


def list_for_pruning(objects: int) -> int:
    """The length of a list that adds little to the cost of its scan."""
    return min(8 * objects + 1000, _LONGEST_LIST)


def list_for_removals(pairs: int) -> int:
    """The length of a list that costs about as much to filter as a scan of so many pairs."""
    return min(int(_PER_SCAN + pairs) // (2 * _PER_LISTED_PAIR), _LONGEST_LIST)
