"""Counts the conflicts on sets of attributes, and finds the attribute that leaves the fewest.

Conflicts only shrink as attributes are added. While they are many, a sample of them leaves each
of the next rounds a few contenders, and one scan settles those and draws the next sample.
Once they are few, that scan keeps them all, and the scans stop.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.race import Field, Race
from duckrough.granulation.conflicts.returning import (
    returning_in_list,
    returning_in_scan,
    total_within,
)
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles
from duckrough.granulation.scans.sorted_window import single_conflicts
from duckrough.granulation.scans.tile_scan import TileScan

# Gives the field of the round that starts from a sample's attributes.
_Entries: TypeAlias = Callable[[ConflictList], Field]


class Conflicts:
    def __init__(self, space: Space, rounds: int) -> None:
        """`rounds` is how many attributes a search may choose, one after the other."""
        self._space, self._rounds, self._race = space, rounds, Race(space)
        self._counts: dict[frozenset[int], int] = {frozenset(): space.table.enemy_pairs}
        # `count` never writes the rest, so it cannot change the next plan.
        self._fields: dict[frozenset[int], Field] = {}
        self._bounds: dict[frozenset[int], int] = {}  # Lower ones, from further rounds.
        self._settled: set[frozenset[int]] = set()  # Rounds whose scan has run.
        self._recent: list[ConflictList] = []  # Samples or lists.
        self._lists: list[ConflictList] = []  # For pruning. The longest comes first.
        self._tested = 0.0
        self._pruned: TileScan | None = None

    def remember(self, attributes: Sequence[int], count: int) -> None:
        self._counts[frozenset(attributes)] = count

    def count(self, attributes: Sequence[int]) -> int:
        key = frozenset(attributes)
        if key not in self._counts:
            self._counts[key] = self._count_anew(attributes)
        return self._counts[key]

    def best_addition(self, chosen: Sequence[int]) -> int:
        """The attribute that leaves the fewest conflicts, and the earliest of equals."""
        key, candidates = frozenset(chosen), self._others(chosen)
        if len(candidates) == 1:
            return candidates[0]
        if key not in self._settled:
            sample = self._sample_on(chosen)
            if sample.rate == 1:
                winner, left = self._race.on_list(sample, candidates)
                self._keep(left)
                return winner
            self._scan_ahead(sample, self._field, self._rounds)
        return self._winner(chosen)

    def _winner(self, chosen: Sequence[int]) -> int:
        """Of a round whose scan has run. A rival is counted unless its bound rules it out."""
        key, has_drawn = frozenset(chosen), False
        leader, *rivals = self._fields[key].contenders
        best = self.count([*chosen, leader]), leader
        for bound, rival in sorted((self._bounds.get(key | {at}, 0), at) for at in rivals):
            if (bound, rival) < best:
                if bound and len(chosen) + 1 < self._rounds and not has_drawn:
                    # It is likely to win, so its scan should serve the next round too.
                    load = self._load(chosen).after(max(best[0], self.count(chosen) / 4))
                    self._draw([*chosen, rival], plan.keep_rate(load, len(rivals)))
                    has_drawn = True
                best = min(best, (self.count([*chosen, rival]), rival))
        return best[1]

    def count_steps(self, attributes: Sequence[int]) -> None:
        """Count on the first attribute, the first two, and so on, in a few scans."""

        def following(sample: ConflictList) -> Field:
            return Field([attributes[len(sample.attributes)]], sample.rate)

        for length in range(1, len(attributes)):
            if frozenset(attributes[: length + 1]) not in self._counts:
                sample = self._sample_on(attributes[:length])
                if sample.rate == 1:
                    self._keep(sample.narrowed([attributes[length]]))
                else:
                    self._scan_ahead(sample, following, len(attributes))

    def stays_within(self, chosen: Sequence[int], rest: Sequence[int], limit: float) -> bool:
        """Whether `rest`, which lacks one of the chosen, has at most so many conflicts."""
        if len(rest) < 2 or frozenset(rest) in self._counts:
            return self.count(rest) <= limit
        count = self.count(chosen)
        if plan.are_few(count) and not self._lists:
            self._first_draw(chosen)
        listed = self._list_within(rest)
        if listed is None and plan.are_few(count):
            # A scan would look long for the few that return. The longest list has many of them.
            witnesses = returning_in_list(self._lists[0].unmeasured(), chosen, rest[::-1])
            if total_within(count, witnesses, limit) is None:
                return False
        if listed is not None:
            returning = returning_in_list(listed, chosen, rest)
        else:
            if self._pruned is None or set(self._pruned.attributes) != set(chosen):
                self._pruned = self._scan(chosen)
            returning = returning_in_scan(self._pruned, rest)
        if (total := total_within(count, returning, limit)) is not None:
            self.remember(rest, total)
        return total is not None

    def _count_anew(self, attributes: Sequence[int]) -> int:
        if (listed := self._list_within(attributes)) is not None:
            return listed.narrowed(attributes).size
        if len(attributes) == 1:
            return single_conflicts(self._space, attributes[0])
        return self._scan(attributes).count().total

    def _field(self, sample: ConflictList) -> Field:
        """The proof allows one race for a round on each sample."""
        key = frozenset(sample.attributes)
        field = self._fields.get(key) or Field(self._others(sample.attributes), 0.0)
        if field.rate < sample.rate:
            field = self._fields[key] = self._race.on_sample(sample, field.contenders)
        return field

    def _scan_ahead(
        self, sample: ConflictList, entries: _Entries, last_round: int, may_redraw: bool = True
    ) -> None:
        """Count the contenders of the next rounds, as if each were won by its leader."""
        chosen, rounds = sample.attributes, []

        def forecasts(left: ConflictList) -> Iterator[plan.Forecast]:
            for _ in range(max(last_round - len(chosen), 1)):
                field, sampled = entries(left), left.size
                rounds.append(field.contenders)
                left = left.narrowed(field.contenders[:1])
                rivals = len(field.contenders) - 1
                yield plan.Forecast(sampled, rivals, field.chance, left.high_estimate)

        planned = plan.plan_scan(self._load(chosen), forecasts(sample), may_redraw)
        if not planned.rounds:
            return self._scan_ahead(self._draw(chosen, planned.rate), entries, last_round, False)
        path = [*chosen, *(contenders[0] for contenders in rounds[: planned.rounds])]
        tiled, further = path[: len(chosen) + planned.tiled], rounds[planned.tiled : planned.rounds]
        self._tested = planned.load.tested
        if len(path) > 1:
            self._draw(tiled, planned.rate if len(path) < last_round else 0.0, further)
        if entries == self._field:
            self._settled |= {frozenset(path[:size]) for size in range(len(chosen), len(path))}
        return None

    def _draw(
        self, attributes: Sequence[int], rate: float, rounds: Sequence[Sequence[int]] = ()
    ) -> ConflictList:
        scan = self._scan(attributes, rounds)
        found = scan.count(rate=rate)
        self.remember(attributes, found.total)
        counts = iter(found.by_contender.tolist())
        for size, (leader, *rivals) in enumerate(rounds, len(attributes)):
            before = frozenset(scan.attributes[:size])
            self._counts[before | {leader}] = next(counts)
            self._bounds |= {before | {rival}: next(counts) for rival in rivals}
        if rate < 1 and not rounds:
            self._tested = found.tested
        rate = rate if self.count(scan.attributes) else 1
        return self._keep(ConflictList(self._space, scan.attributes, found.kept, rate))

    def _keep(self, kept: ConflictList) -> ConflictList:
        if kept.rate:
            self._recent = [*self._recent[-2:], kept]
        if kept.rate == 1:
            self.remember(kept.attributes, kept.size)
            # Keeping only much shorter lists bounds their total.
            if all(kept.size * 4 < listed.size for listed in self._lists):
                self._lists.append(kept)
        return kept

    def _sample_on(self, chosen: Sequence[int]) -> ConflictList:
        """Narrowing leaves a sample of the new conflicts, at the same rate."""
        wanted = set(chosen)
        usable = [kept for kept in self._recent + self._lists if wanted >= set(kept.attributes)]
        is_listed = any(kept.rate == 1 for kept in usable)
        if not usable or (not is_listed and plan.is_worth_listing(self._load(chosen))):
            usable = [self._first_draw(chosen)]
        # What was kept for a wrong guess may yet serve, since attributes often just swap places.
        self._recent = [kept for kept in self._recent if len(kept.attributes) > len(chosen)]
        return self._keep(max(usable, key=lambda kept: (kept.rate, -kept.size)).narrowed(chosen))

    def _first_draw(self, chosen: Sequence[int]) -> ConflictList:
        load = self._load(chosen)
        if len(chosen) < 2 or not plan.are_few(load.conflicts):
            return self._draw(chosen, plan.keep_rate(load, math.sqrt(self._space.table.width)))
        # A list on the first few costs no more, and spares the pruning its scans.
        longest = plan.list_for_pruning(load.objects)
        sample = self._draw([], 20 / longest)
        while len(sample.attributes) < len(chosen) and sample.high_estimate > longest:
            sample = sample.narrowed([chosen[len(sample.attributes)]])
        return self._draw(sample.attributes, 1.0)

    def _list_within(self, attributes: Sequence[int]) -> ConflictList | None:
        """The shortest list that holds all conflicts on these attributes."""
        wanted = set(attributes)
        lists = (listed for listed in self._recent + self._lists if listed.rate == 1)
        usable = (listed for listed in lists if wanted.issuperset(listed.attributes))
        return min(usable, key=lambda listed: listed.size, default=None)

    def _load(self, attributes: Sequence[int]) -> plan.Load:
        return plan.Load(self._space.table.size, self.count(attributes), self._tested)

    def _scan(self, attributes: Sequence[int], rounds: Sequence[Sequence[int]] = ()) -> TileScan:
        return TileScan(self._space, attributes, make_tiles(self._space, attributes), True, rounds)

    def _others(self, chosen: Sequence[int]) -> list[int]:
        return sorted(set(range(self._space.table.width)).difference(chosen))
