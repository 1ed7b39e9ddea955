"""`rough_select`: the attributes that predict the class. docs/choosing.md gives the method."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.options import Options
from duckrough.runtime.arrays import exact_sum
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem
from duckrough.search.selection.guides import Guide, NestedGuide, RadiusGuide
from duckrough.table.columns import finite_range
from duckrough.table.encoded import DecisionTable

RARE_CLASS_OBJECTS = 50
_SHUFFLES = 32
_PAIR_TESTS = 2.5e10  # The budget of one look at all pairs of attributes.
_DELTAS = (
    0.001,
    0.003,
    0.01,
    0.02,
    0.03,
    0.05,
    0.075,
    0.1,
    0.15,
    0.2,
    0.25,
    0.3,
    0.4,
    0.5,
    0.7,
    1,
    1.5,
)
# A gain that shuffled classes hardly ever reach: in standard errors, or else in bits.
_REAL_GAIN_ERRORS = 4.0
_REAL_GAIN_BITS = 20.0


@dataclass(frozen=True)
class Selection:
    attributes: list[int]
    scores: list[float]  # The information of no attribute, of the first, and so on.
    delta: float


def default_sample_size(width: int) -> int:
    """As many objects as leave time to try all pairs of attributes."""
    return int(np.clip(math.sqrt(2 * _PAIR_TESTS) / width, 1500, 5000))


def select(
    table: DecisionTable, options: Options, keep: Sequence[int], has_delta: bool, workers: Workers
) -> Selection:
    def guide_for(objects: DecisionTable) -> Guide:
        if has_delta:
            return RadiusGuide(Space(objects, options.delta, options.metric, workers))
        return NestedGuide(objects, options.metric, workers)

    # In a fixed order, so that the shuffles do not depend on that of the rows.
    table = table.take(np.lexsort([*table.values, table.labels]))
    chosen = _Climb(guide_for, table, keep, options, workers).run()
    workers.stage = "scoring"
    selected, steps = table.project(chosen), range(len(chosen) + 1)
    deltas = [options.delta] if has_delta or not chosen else _candidate_deltas(selected, options)
    problems = [
        Problem(selected, replace(options, measure="information", delta=delta), workers)
        for delta in deltas
    ]
    best = max(problems, key=lambda problem: problem.score(range(len(chosen))))
    return Selection(chosen, [best.score(range(step)) for step in steps], best.options.delta)


def _candidate_deltas(table: DecisionTable, options: Options) -> list[float]:
    ranges = [finite_range(values) for values in table.values[~table.categorical]]
    spans = [high - low for low, high in ranges if low < high]
    if not spans:
        return [options.delta]
    return [delta * (max(spans) if options.scale == "none" else 1) for delta in _DELTAS]


class _Climb:
    def __init__(
        self,
        guide_for: Callable[[DecisionTable], Guide],
        table: DecisionTable,
        keep: Sequence[int],
        options: Options,
        workers: Workers,
    ) -> None:
        self._guide_for, self._guide = guide_for, guide_for(table)
        self._table, self._keep, self._workers = table, list(keep), workers
        self._most = min(options.max_attributes or table.width, table.width)
        self._random = np.random.default_rng(options.seed)

    def run(self) -> list[int]:
        chosen = self._without_chance_finds(self._climb(self._keep))
        if not self._is_real_gain(self._keep, chosen):
            chosen = self._keep
        while (pair := self._best_pair(chosen)) and self._is_real_gain(chosen, chosen + pair):
            longer = self._without_chance_finds(self._climb(chosen + pair))
            if self._net(longer) <= self._net(chosen):
                break
            chosen = longer
        return chosen

    def _net(self, attributes: Sequence[int], worth: float | None = None) -> float:
        worth = self._guide.worth(attributes) if worth is None else worth
        return worth - self._guide.price * len(attributes)

    def _others(self, chosen: Sequence[int]) -> list[int]:
        return sorted(set(range(self._table.width)) - set(chosen))

    def _climb(self, start: list[int]) -> list[int]:
        """Add the best attribute and drop those it made needless, until two steps bring nothing."""
        chosen, best, best_net, misses = start, start, self._net(start), 0
        while len(chosen) < self._most and misses < 2:
            self._workers.stage = f"choosing attribute {len(chosen) + 1}"
            candidates = self._others(chosen)
            worths = self._guide.additions(chosen, candidates)
            chosen = [*chosen, candidates[worths.argmax()]]
            net = self._net(chosen, worths.max())
            for attribute in chosen[len(self._keep) : -1]:
                rest = [other for other in chosen if other != attribute]
                if (rest_net := self._net(rest)) > max(net, best_net):
                    chosen, net = rest, rest_net
            misses += 1
            if net > best_net:
                best, best_net, misses = chosen, net, 0
        return best

    def _without_chance_finds(self, chosen: list[int]) -> list[int]:
        """Drop the weakest attribute for as long as shuffled copies of it do nearly as well."""
        self._workers.stage = "testing against shuffled attributes"
        # About where the best of this many useless attributes lands, and a margin.
        deviations = math.sqrt(2 * math.log(self._table.width)) + 1
        while len(chosen) > len(self._keep):
            rests = {
                item: [other for other in chosen if other != item]
                for item in chosen[len(self._keep) :]
            }
            weakest = max(rests, key=lambda item: self._guide.worth(rests[item]))
            rest = rests[weakest]
            probes = self._table.project(rest + [weakest] * _SHUFFLES)
            probes.values[len(rest) :] = self._random.permuted(probes.values[len(rest) :], axis=1)
            worths = self._guide_for(probes).additions(
                range(len(rest)), range(len(rest), probes.width)
            )
            if self._guide.worth(chosen) > worths.mean() + deviations * worths.std():
                break
            chosen = rest
        return chosen

    def _best_pair(self, chosen: list[int]) -> list[int]:
        """Attributes that matter only together show no gain alone."""
        candidates = self._others(chosen)
        if len(chosen) + 2 > self._most:
            return []
        self._workers.stage = "trying pairs of attributes"
        affordable = max(int(math.sqrt(2 * _PAIR_TESTS) / max(self._table.size, 1000)), 2)
        if len(candidates) > affordable:
            order = np.argsort(-self._guide.additions(chosen, candidates), kind="stable")
            candidates = sorted(candidates[position] for position in order[:affordable])
        best, best_net = [], self._net(chosen)
        for position, first in enumerate(candidates[:-1], 1):
            worths = self._guide.additions([*chosen, first], candidates[position:])
            pair = [first, candidates[position + worths.argmax()]]
            if (net := self._net(chosen + pair, worths.max())) > best_net:
                best, best_net = pair, net
        return best

    def _is_real_gain(self, before: Sequence[int], after: Sequence[int]) -> bool:
        """The best of many tries gains a little by chance, so a gain must stand out."""
        guide = self._guide
        old, new = guide.terms(before), guide.terms(after)
        total = float(exact_sum(new - old))
        noise = math.sqrt(max(float(exact_sum((new - old) ** 2)) - total * total / len(new), 0))
        # A class of a few objects cannot reach many standard errors, however well it is told.
        bits = float(exact_sum(guide.to_bits(new) - guide.to_bits(old)))
        return total > _REAL_GAIN_ERRORS * noise or (total > 0 and bits > _REAL_GAIN_BITS)
