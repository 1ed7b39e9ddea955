"""Counts the conflicts on sets of attributes, and finds the attribute that leaves the fewest.

Conflicts only shrink as attributes are added. While they are many, a sample of them leaves each
of the next rounds a few contenders, and one scan counts those. Once they are few, that scan lists
them, and the scans stop.
"""

from collections.abc import Sequence

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.forecast import Forecast, draw_sample
from duckrough.granulation.conflicts.race import Race
from duckrough.granulation.conflicts.returning import (
    returning_in_list,
    returning_in_scan,
    total_within,
)
from duckrough.granulation.geometry.soundings import layered_if_cheap
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles
from duckrough.granulation.scans.sorted_window import single_conflicts
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.arrays import Array


class Conflicts:
    def __init__(self, space: Space, rounds: int) -> None:
        """`rounds` is how many attributes a search may choose, one after the other."""
        self._space, self._rounds, self._race = space, rounds, Race(space)
        self._forecast = Forecast(space, self._race)
        self._counts: dict[frozenset[int], int] = {frozenset(): space.table.enemy_pairs}
        # `count` never writes the rest, so it cannot change the next plan.
        self._contenders: dict[frozenset[int], list[int]] = {}  # Of rounds whose scan has run.
        self._bounds: dict[frozenset[int], int] = {}  # Lower ones, for their rivals.
        self._lists: list[ConflictList] = []  # The longest comes first.
        self._tested = 0.0
        self._pruned: TileScan | None = None

    def remember(self, attributes: Sequence[int], count: int) -> None:
        self._counts[frozenset(attributes)] = count

    def count(self, attributes: Sequence[int]) -> int:
        key = frozenset(attributes)
        if key not in self._counts:
            self._counts[key] = self._count_anew(attributes)
        return self._counts[key]

    def of_each_object(self, attributes: Sequence[int]) -> Array | None:
        """How many conflicts each object has, if a list tells that."""
        if (listed := self._list_within(attributes)) is None:
            return None
        return listed.narrowed(attributes).of_each_object()

    def best_addition(self, chosen: Sequence[int]) -> int:
        """The attribute that leaves the fewest conflicts, and the earliest of equals."""
        key, candidates = frozenset(chosen), self._others(chosen)
        if len(candidates) == 1:
            return candidates[0]
        if key not in self._contenders:
            if (listed := self._list_on(chosen)) is not None:
                winner, left, _ = self._race.run(listed, candidates)
                self._keep(left)
                return winner
            self._contenders |= self._scan_ahead(chosen, self._load(chosen))
        *rivals, leader = self._contenders[key]
        best = self.count([*chosen, leader]), leader
        for bound, rival in sorted((self._bounds.get(key | {at}, 0), at) for at in rivals):
            if (bound, rival) < best:
                if bound:
                    self._count_likely_winner(chosen, rival, 1 - bound / best[0])
                best = min(best, (self.count([*chosen, rival]), rival))
        return best[1]

    def count_steps(self, attributes: Sequence[int]) -> None:
        """Count on the first attribute, the first two, and so on, in a few scans."""
        for length in range(1, len(attributes)):
            if frozenset(attributes[: length + 1]) in self._counts:
                continue
            if (listed := self._list_on(attributes[:length])) is not None:
                self._keep(listed.narrowed([attributes[length]]))
            else:
                self._scan_ahead(attributes[:length], self._load(attributes[:length]), attributes)

    def stays_within(self, chosen: Sequence[int], rest: Sequence[int], limit: float) -> bool:
        """Whether `rest`, which lacks one of the chosen, has at most so many conflicts."""
        if len(rest) < 2 or frozenset(rest) in self._counts:
            return self.count(rest) <= limit
        count = self.count(chosen)
        if plan.are_few(count) and not self._lists:
            self._make_list(chosen)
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

    def _count_likely_winner(self, chosen: Sequence[int], rival: int, lead: float) -> None:
        """By the scan that the rounds after it will need. Its bound leads by that share."""
        path = [*chosen, rival]
        if frozenset(path) in self._counts or self._list_within(path) or len(path) == self._rounds:
            return
        load = self._forecast.load_after(path, self._load(chosen))
        if self._forecast.samples[-1].doubtful_share > lead:  # As with whole numbers.
            return
        if plan.is_worth_listing(load):
            self._run(path, [], keep=True)
        else:
            self._contenders |= self._scan_ahead(path, load)

    def _scan_ahead(
        self, chosen: Sequence[int], load: plan.Load, order: Sequence[int] = ()
    ) -> dict[frozenset[int], list[int]]:
        """Count the contenders of the next rounds, as if each were won by its leader. Gives them.

        The first round's rivals may be left to scans of their own, if boxes make those cheaper.
        With an `order` of the attributes, each round has just that one entrant.
        """

        def entrants(path: list[int]) -> list[int]:
            return [order[len(path)]] if order else self._others(path)

        path, last_round = list(chosen), len(order) or self._rounds
        field = self._forecast.field(path, entrants(path), load)
        rounds, chance = {frozenset(path): field.contenders}, field.chance
        shares = plan.is_worth_sharing(*load.round_costs(len(field.contenders) - 1))
        path.append(field.contenders[-1])
        last = self._forecast.load_after(path, load)
        tiled, scanned = (chosen, load) if shares else (path.copy(), last)
        keep, width = False, self._space.table.width
        # After a wrong guess two attributes have often just swapped places, so it may be known.
        while len(path) < last_round and frozenset(path) not in self._contenders:
            if plan.is_worth_listing(last):
                keep = self._list_within(path) is None
                break
            field = self._forecast.field(path, entrants(path), last)
            _, later = plan.next_sample(last, width, field)
            now = plan.extra_cost(scanned, shares, last, len(field.contenders) - 1)
            if not plan.is_worth_sharing(now, chance * later):
                break
            rounds[frozenset(path)], chance = field.contenders, chance * field.chance
            path.append(field.contenders[-1])
            last, shares = self._forecast.load_after(path, last), True
        self._tested = last.tested
        if len(path) > 1:
            self._run(tiled, list(rounds.values())[len(tiled) - len(chosen) :], keep)
        return rounds

    def _run(self, tiled: Sequence[int], rounds: Sequence[Sequence[int]], keep: bool) -> None:
        scan = self._scan(tiled, rounds)
        found = scan.count(keep=keep)
        self.remember(tiled, found.total)
        counts = iter(found.by_contender.tolist())
        for size, (*rivals, leader) in enumerate(rounds, len(tiled)):
            before = frozenset(scan.attributes[:size])
            self._bounds |= {before | {rival}: next(counts) for rival in rivals}
            self._counts[before | {leader}] = next(counts)
        if keep:
            self._lists = [ConflictList(self._space, scan.attributes, found.kept)]
        elif not rounds:
            self._tested = found.tested

    def _list_on(self, chosen: Sequence[int]) -> ConflictList | None:
        """All their conflicts, if those are listed or worth listing."""
        if self._list_within(chosen) is None and plan.is_worth_listing(self._load(chosen)):
            self._make_list(chosen)
        if (listed := self._list_within(chosen)) is None:
            return None
        self._forecast.samples.clear()
        return listed.narrowed(chosen)

    def _make_list(self, chosen: Sequence[int]) -> None:
        if len(chosen) > 1 and plan.are_few(self.count(chosen)):
            # A list on the first few costs no more, and spares the pruning its scans.
            longest = plan.list_for_pruning(self._space.table.size)
            sample = draw_sample(self._space, [], 20 / longest)
            while len(sample.attributes) < len(chosen) and sample.high_estimate > longest:
                sample = sample.narrowed([chosen[len(sample.attributes)]])
            chosen = sample.attributes
        self._run(chosen, [], keep=True)

    def _keep(self, listed: ConflictList) -> None:
        self.remember(listed.attributes, listed.size)
        # Pruning needs the earlier lists. Keeping only much shorter ones bounds their total.
        if len(self._lists) > 1 and self._lists[-1].size * 4 >= self._lists[-2].size:
            self._lists.pop()
        self._lists.append(listed)

    def _list_within(self, attributes: Sequence[int]) -> ConflictList | None:
        """The latest list that holds all conflicts on these attributes."""
        wanted = set(attributes)
        return next(
            (kept for kept in self._lists[::-1] if wanted.issuperset(kept.attributes)), None
        )

    def _load(self, attributes: Sequence[int]) -> plan.Load:
        table, count = self._space.table, self.count(attributes)
        return plan.Load(table.size, table.enemy_pairs, len(attributes), count, self._tested)

    def _scan(self, attributes: Sequence[int], rounds: Sequence[Sequence[int]] = ()) -> TileScan:
        space = self._space
        tiles = layered_if_cheap(space, attributes, make_tiles(space, attributes))
        return TileScan(space, attributes, tiles, True, rounds)

    def _others(self, chosen: Sequence[int]) -> list[int]:
        return sorted(set(range(self._space.table.width)).difference(chosen))
