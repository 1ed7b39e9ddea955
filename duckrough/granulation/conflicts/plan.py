"""The cost model. It decides how rounds are worked out, and never what comes out.

Costs are rough counts of CPU cycles.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from duckrough.runtime.lanes import WIDTH

_PER_SCAN = 1_200_000
_PER_TILED_OBJECT = 200
_PER_PROBE = 44
_PER_LEADER = 20  # For each probe that is live in a further round,
_PER_RIVAL = 7  # and for each rival there.
_PER_DRAWN_PAIR = 250  # To pick it, and to try the candidates on it.
_PER_LISTED_PAIR = 50  # To list it, and to carry it through the later rounds.
_PER_BOUNDED_PAIR = 4  # For each vector of candidates.
_PAIRS_PER_LIVE_PROBE = 2.5  # Where few probes are live.

_LONGEST_LIST = 8_000_000  # Or sample, at 12 bytes a pair.
_SAMPLE_SHARE = 0.22  # Of the cost of the round that it is for.
_HIGHEST_RATE = 1 / 16  # A draw tries every pair of a live probe, so more is slower than a list.


class Load(NamedTuple):
    """What is known of the conflicts on some attributes."""

    objects: int
    conflicts: float
    tested: float  # The pairs that the boxes leave to their scan.

    @property
    def scan_cost(self) -> float:
        boxes = self.objects**2 / 2000
        probes = self.tested / WIDTH
        return _PER_SCAN + _PER_TILED_OBJECT * self.objects + boxes + _PER_PROBE * probes

    @property
    def probes(self) -> float:
        """Of a scan that needs each distance, and so cannot take whole boxes at once."""
        return max(self.tested, self.conflicts + self.tested / 2, 1) / WIDTH

    @property
    def unboxing_cost(self) -> float:
        return _PER_PROBE * (self.probes - self.tested / WIDTH)

    def round_cost(self, conflicts: float, rivals: float) -> float:
        """Of a further round in that scan, which starts from that many conflicts."""
        live = conflicts / (conflicts / self.probes + _PAIRS_PER_LIVE_PROBE)
        return live * (_PER_LEADER + _PER_RIVAL * rivals)

    def after(self, conflicts: float) -> "Load":
        """With one more attribute, which leaves that many. Boxes then decide fewer pairs."""
        rim = 20 * WIDTH * conflicts / self.objects
        tested = max(self.tested, math.sqrt(self.tested * self.conflicts), rim)
        return Load(self.objects, conflicts, tested)


class Forecast(NamedTuple):
    """What a sample tells of a round."""

    sampled: int  # The pairs that it had for this round.
    rivals: float  # Of the leader.
    chance: float  # That the leader wins.
    conflicts: float  # A high estimate of those that the leader leaves.


class Plan(NamedTuple):
    """One scan. Contenders that it leaves out are counted one by one."""

    tiled: int  # 1 if its tiles have the first round's leader too; 0 if it counts the rivals.
    rounds: int  # That it covers. With none, it only draws a larger sample.
    rate: float  # The share of the last leader's conflicts that it keeps.
    load: Load  # That it expects there.


def plan_scan(load: Load, forecasts: Iterable[Forecast], may_redraw: bool) -> Plan:
    """Forecasts cost time, so only as many are read as the scan may cover."""
    rest = iter(forecasts)
    first = next(rest)
    apart, shared = _round_costs(load, first.rivals)
    tiled, last = int(not is_worth_sharing(shared, apart)), load.after(first.conflicts)
    if may_redraw and (rate := _redraw_rate(load, first)):
        return Plan(0, 0, rate, load)
    base, rounds, chance, rivals = last if tiled else load, 1, first.chance, first.rivals
    entry = base.unboxing_cost * tiled
    while not is_worth_listing(last):
        # If the leaders so far win, the round needs no scan of its own.
        cost = entry + base.round_cost(last.conflicts, 1)
        if not is_worth_sharing(cost, chance * min(_round_costs(last, 1))):
            break
        if (forecast := next(rest, None)) is None:
            break
        cost = entry + base.round_cost(last.conflicts, forecast.rivals)
        # That scan would have a fresh sample, and so fewer rivals.
        fewer = forecast.rivals * math.sqrt(min(forecast.sampled / _sample_size(last, 1), 1))
        if not is_worth_sharing(cost, chance * min(_round_costs(last, fewer))):
            break
        last = last.after(forecast.conflicts)
        rounds, chance, entry, rivals = rounds + 1, chance * forecast.chance, 0, fewer
    return Plan(tiled, rounds, keep_rate(last, rivals), last)


def keep_rate(load: Load, rivals: float = 0) -> float:
    """The share of its conflicts that a scan should keep: 1 for a list."""
    if is_worth_listing(load):
        return 1.0
    return min(_sample_size(load, rivals) / load.conflicts, _HIGHEST_RATE)


def is_worth_listing(load: Load) -> bool:
    return load.conflicts <= min(_LONGEST_LIST, 2 * load.scan_cost / _PER_LISTED_PAIR)


def are_few(conflicts: float) -> bool:
    """Whether it takes much of a scan to find one that returns when an attribute is dropped."""
    return conflicts < 1000


def list_for_pruning(objects: int) -> int:
    """The length of a list that adds little to the cost of its scan."""
    return min(8 * objects + 1000, _LONGEST_LIST)


def is_worth_sharing(cost: float, otherwise: float) -> bool:
    """Whether a scan should count contenders that are not among its tiles' attributes."""
    return cost < otherwise


def is_worth_own_grid(pairs: int, objects: int, candidates: int, width: int) -> bool:
    """Whether to copy the candidates out of the grid of all attributes."""
    saved = _PER_BOUNDED_PAIR * pairs * (_vectors(width) - _vectors(candidates))
    return saved > objects * candidates


def _round_costs(load: Load, rivals: float) -> tuple[float, float]:
    """With a scan for each contender, and with one for all."""
    apart = (1 + rivals) * load.after(load.conflicts).scan_cost
    return apart, load.scan_cost + load.unboxing_cost + load.round_cost(load.conflicts, rivals)


def _sample_size(load: Load, rivals: float) -> float:
    return min(_SAMPLE_SHARE * min(_round_costs(load, rivals)) / _PER_DRAWN_PAIR, _LONGEST_LIST)


def _redraw_rate(load: Load, forecast: Forecast) -> float:
    """The rate of a larger sample that would pay for its own scan, or 0.

    Rivals fall as the root of a sample's size.
    """
    sampled, most = forecast.sampled + 1, min(_LONGEST_LIST, load.conflicts * _HIGHEST_RATE)
    least, rate = min(_round_costs(load, forecast.rivals)), 0.0
    for factor in (4, 16, 64, 256):
        size = min(factor * sampled, most)
        rivals = forecast.rivals * math.sqrt(sampled / (size + 1))
        cost = load.scan_cost + size * _PER_DRAWN_PAIR + min(_round_costs(load, rivals))
        if cost < least:
            least, rate = cost, size / load.conflicts
    return rate


def _vectors(attributes: int) -> int:
    return -(-attributes // WIDTH)
