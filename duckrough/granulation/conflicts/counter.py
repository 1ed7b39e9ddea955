"""Counts the conflicts on sets of attributes, and finds the attribute that leaves the fewest.

Conflicts only get fewer as attributes are added. While they are many, samples of them leave each
of the next rounds a few *contenders*: the *leader*, which did best there, and its *rivals*. One
scan counts those. Once conflicts are few, that scan lists them, and later rounds filter the list.
"""

from collections.abc import Sequence

from duckrough.granulation.conflicts import plan
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.draws import draw_sample
from duckrough.granulation.conflicts.race import Race
from duckrough.granulation.conflicts.returning import (
    SHORTEST_PIECE,
    returning_in_list,
    returning_in_scan,
    total_within,
)
from duckrough.granulation.geometry.estimates import layered_if_cheap
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.splitting import FEWEST_TO_SPLIT
from duckrough.granulation.geometry.tiles import Tiles, make_tiles
from duckrough.granulation.scans.bitmap_scan import count_by_bitmaps
from duckrough.granulation.scans.sorted_window import single_conflicts
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.arrays import Array

_WITNESSES = 20  # Conflicts in a sample that is only to show that there are some, or many.


class Conflicts:
    def __init__(self, space: Space, rounds: int) -> None:
        """`rounds` is how many attributes a search may choose, one after the other."""
        self._space, self._rounds, self._race = space, rounds, Race(space)
        self._counts: dict[frozenset[int], int] = {frozenset(): space.table.enemy_pairs}
        self._contenders: dict[frozenset[int], list[int]] = {}  # By the attributes before a round.
        self._lists: list[ConflictList] = []  # The longest comes first.
        self._tested = {frozenset[int](): 0.0}  # The pairs that a scan on them tests.
        self._tiled: tuple[list[int], Tiles] | None = None  # The latest tiles, with attributes.
        self._random_pairs: ConflictList | None = None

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
        while key not in self._contenders:
            if (listed := self._list_on(chosen)) is not None:
                winner, left, _ = self._race.best(listed, candidates)
                self._keep(left)
                return winner
            self._scan_ahead(chosen)
        return min(sorted(self._contenders[key]), key=lambda added: self.count([*chosen, added]))

    def count_steps(self, attributes: Sequence[int]) -> None:
        """Count on the first attribute, the first two, and so on, in a few scans."""
        for length in range(1, len(attributes)):
            if frozenset(attributes[: length + 1]) in self._counts:
                continue
            if (listed := self._list_on(attributes[:length])) is not None:
                self._keep(listed.narrowed([attributes[length]]))
            else:
                self._scan_ahead(attributes[:length], attributes)

    def stays_within(self, chosen: Sequence[int], rest: Sequence[int], limit: float) -> bool:
        """Whether `rest`, which lacks one of the chosen, has at most so many conflicts."""
        if len(rest) < 2 or frozenset(rest) in self._counts:
            return self.count(rest) <= limit
        count = self.count(chosen)
        if plan.are_few(count) and not self._lists:
            self._make_list(chosen)
        if (listed := self._list_within(rest)) is not None:
            if listed.size <= SHORTEST_PIECE:
                return self.count(rest) <= limit
            returning = returning_in_list(listed, chosen, rest)
        elif count + 1 > limit and self._has_witness(chosen, rest):
            return False
        else:
            returning = returning_in_scan(self._scan(chosen), rest)
        if (total := total_within(count, returning, limit)) is not None:
            self.remember(rest, total)
        return total is not None

    def _has_witness(self, chosen: Sequence[int], rest: Sequence[int]) -> bool:
        """Whether a pair at hand returns, which shows sooner than a scan that some do."""
        table, count = self._space.table, self.count(chosen)
        if not plan.are_few(count):
            if self._random_pairs is None:
                rate = min(_WITNESSES / (count + 1), plan.least_rate(table))
                self._random_pairs = draw_sample(self._space, [], rate)
            return any(returning_in_list(self._random_pairs, chosen, rest[::-1]))
        # The listed pairs are equal in a listed category, so none returns without that.
        is_category = table.categorical[list(set(chosen).difference(rest))].all()
        suspects = self._lists[0].unmeasured()
        return not is_category and any(returning_in_list(suspects, chosen, rest[::-1]))

    def _count_anew(self, attributes: Sequence[int]) -> int:
        if (listed := self._list_within(attributes)) is not None:
            return listed.narrowed(attributes).size
        if len(attributes) == 1:
            return single_conflicts(self._space, attributes[0])
        load = plan.Load(self._space, len(attributes), self.count([]), 0)
        if plan.suits_bitmaps(load):  # Tiles would test about the conflicts on a few attributes.
            load = self._race.load_after(attributes[:FEWEST_TO_SPLIT], load)
        self._run(attributes, [], False, plan.suits_bitmaps(load._replace(tested=0)))
        return self.count(attributes)

    def _scan_ahead(self, chosen: Sequence[int], order: Sequence[int] = ()) -> None:
        """Count the contenders of the next rounds in one scan, as if each were won by its leader.

        With an `order` of the attributes, each round has just that one contender.
        """
        route = self._route(chosen, order)
        if not order and plan.suits_heats(route.load):
            while rate := plan.next_heat(route := self._route(chosen, hopeful=True)):
                self._race.heat(
                    route, rate, self._scan(route.path[: route.tiled], route.contenders)
                )
            route = self._route(chosen)
        path, tiled, rounds, load, _, keep = route
        if not order:
            fields = [[leader] for leader in path[len(chosen) : tiled]] + route.contenders
            for length, contenders in enumerate(fields, len(chosen)):
                self._contenders[frozenset(path[:length])] = contenders
        if len(path) > 1 and self._is_worth_running(route, chosen):
            by_bitmaps = bool(rounds) and plan.suits_bitmaps(load)
            self._run(path[:tiled], route.contenders, keep, by_bitmaps)

    def _is_worth_running(self, route: plan.Route, chosen: Sequence[int]) -> bool:
        """Not if its first round is counted, or if a scan for each contender skips more tiles."""
        if route.tiled > len(chosen):
            return frozenset(route.path[: route.tiled]) not in self._counts
        load, contenders = route.load, route.contenders[0]
        is_counted = all(frozenset([*chosen, added]) in self._counts for added in contenders)
        return not is_counted and plan.is_worth_sharing(*load.round_costs(len(contenders) - 1))

    def _route(
        self, chosen: Sequence[int], order: Sequence[int] = (), hopeful: bool = False
    ) -> plan.Route:
        """It takes in each further round that costs less now than in a later scan.

        A `hopeful` one also takes in those that would, if a heat left them no rivals and no doubt.
        """
        load = self._load(chosen)
        field = self._field(chosen, order, load)
        path, chance = [*chosen, field.contenders[-1]], field.chance
        is_alone = len(field.contenders) == 1  # Then its leader can be among the tiles' attributes.
        rounds = [] if is_alone else [(load, field)]
        is_check = not is_alone and frozenset(path) in self._counts
        route = plan.Route(path, len(chosen) + is_alone, rounds, load, is_check)
        if not self._is_worth_running(route, chosen):
            return route
        last = self._race.load_after(path, load)
        route = route._replace(load=last if is_alone else load)
        # After a wrong guess two attributes have often just swapped places, so the rest is known.
        while len(path) < (len(order) or self._rounds) and (
            order or frozenset(path) not in self._contenders
        ):
            self._tested.setdefault(frozenset(path), last.tested)
            if plan.is_worth_listing(last):
                return route._replace(keep=self._list_within(path) is None)
            field = self._field(path, order, last)
            outlooks = [(len(field.contenders) - 1, chance), *[(0, 1.0)] * hopeful]
            if not any(route.load.takes_in(last, bool(route.rounds), *own) for own in outlooks):
                break
            route.rounds.append((last, field))
            path.append(field.contenders[-1])
            chance, last = chance * field.chance, self._race.load_after(path, last)
        return route

    def _field(self, path: Sequence[int], order: Sequence[int], load: plan.Load) -> plan.Field:
        if order:
            return plan.Field([order[len(path)]], 1, 1)
        return self._race.field(path, self._others(path), load)

    def _run(
        self, tiled: Sequence[int], rounds: list[list[int]], keep: bool, by_bitmaps: bool = False
    ) -> None:
        path = (*tiled, *(contenders[-1] for contenders in rounds))
        if by_bitmaps:
            found = count_by_bitmaps(self._space, tiled, rounds, keep)
        else:
            found = self._scan(tiled, rounds).count(keep=keep)
        self.remember(tiled, found.total)
        entries = enumerate(rounds, len(tiled))
        sets = [frozenset([*path[:at], added]) for at, own in entries for added in own]
        self._counts.update(zip(sets, found.by_contender.tolist(), strict=True))
        if keep:
            self._lists = [ConflictList(self._space, path, found.kept)]
        elif not rounds:
            self._tested[frozenset(tiled)] = found.tested

    def _list_on(self, chosen: Sequence[int]) -> ConflictList | None:
        """All their conflicts, if those are listed or worth listing."""
        if self._list_within(chosen) is None and plan.is_worth_listing(self._load(chosen)):
            self._make_list(chosen)
        if (listed := self._list_within(chosen)) is None:
            return None
        self._race.samples.clear()
        return listed.narrowed(chosen)

    def _make_list(self, chosen: Sequence[int]) -> None:
        if len(chosen) > 1 and plan.are_few(self.count(chosen)):
            # A list on the first few costs no more, and spares the pruning its scans.
            longest = plan.list_for_pruning(self._space.table)
            sample = draw_sample(self._space, [], _WITNESSES / longest)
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
        count, key = self.count(attributes), frozenset(attributes)
        nearest = max((known for known in self._tested if known <= key), key=len)
        return plan.Load(self._space, len(attributes), count, self._tested[nearest])

    def _scan(self, attributes: Sequence[int], rounds: Sequence[Sequence[int]] = ()) -> TileScan:
        """Heats and the scan after them have the same tiles, and so have the trials of pruning."""
        space = self._space
        if self._tiled is None or set(self._tiled[0]) != set(attributes):
            self._tiled = (
                [*attributes],
                layered_if_cheap(space, attributes, make_tiles(space, attributes)),
            )
        return TileScan(space, *self._tiled, True, rounds)

    def _others(self, chosen: Sequence[int]) -> list[int]:
        return sorted(set(range(self._space.table.width)).difference(chosen))
