"""The measures that count conflicts: `entropy` and `correlation`.

A round bounds every candidate from below, and counts exactly only those that can still win.
Conflicts only ever shrink, so once they are few they are listed, and the scans stop.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.arrays import Array
from duckrough.granulation.bounds import Bounds, bounds_alone
from duckrough.granulation.pair_list import PairList
from duckrough.granulation.pairs import BLOCK, PairCounts, PairScan
from duckrough.granulation.single import SORT_CYCLES_PER_OBJECT, single_counts
from duckrough.granulation.space import Space
from duckrough.granulation.tiles import make_tiles, without_attribute
from duckrough.lazy import lazy_property
from duckrough.reduction.measure import Measure

LIST_BUDGET = 40_000_000  # Pairs, at 12 bytes each.
LISTED_PAIRS_PER_OBJECT = 64
# A listed pair costs about as much as this many that a scan tests in its lanes.
LIST_COST = 8

# Where an early stop is checked, as shares of the work.
_STAGES = ((0, 1 / 64), (1 / 64, 1 / 16), (1 / 16, 1 / 4), (1 / 4, 1 / 2), (1 / 2, 1))


class _Scanned(NamedTuple):
    scan: PairScan
    counts: PairCounts

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.scan.attributes

    @property
    def size(self) -> int:
        return self.counts.total


class Entropy(Measure):
    """The merit is minus the number of conflicts."""

    perfect_merit = 0

    def __init__(self, space: Space) -> None:
        super().__init__(space.table)
        self.space = space
        self._latest: _Scanned | PairList | None = None
        self._lists: list[PairList] = []  # Ever shorter, and on ever more attributes.

    def score(self, merit: float) -> float:
        return 2 * abs(merit) / max(self.table.size**2, 1)

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        if chosen:
            return [self.merit([*chosen, candidate]) for candidate in candidates]
        cost = len(candidates) * self.table.size * SORT_CYCLES_PER_OBJECT
        return self.space.workers.each(
            lambda index: self._evaluate([candidates[index]]), len(candidates), cost
        )

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        current = self._stand_on(chosen) if chosen else None
        bounds = self._lower_bounds(current, candidates)
        best: tuple[int, int] | None = None
        for position in np.argsort(bounds, kind="stable"):
            candidate = candidates[position]
            if best is not None and (bounds[position], candidate) > best:
                break
            # One attribute alone is quicker sorted than scanned.
            found = self._conflicts([*chosen, candidate], current) if chosen else None
            size = int(-self.merit([candidate])) if found is None else found.size
            if best is None or (size, candidate) < best:
                best, self._latest = (size, candidate), found
        assert best is not None
        self.remember([*chosen, best[1]], -best[0])
        return best[1]

    def reaches_without(self, chosen: Sequence[int], dropped: int, goal: float) -> bool:
        """Stop as soon as dropping the attribute has brought back too many conflicts."""
        rest = [attribute for attribute in chosen if attribute != dropped]
        if len(rest) < 2 or self.knows(rest):
            return self.merit(rest) >= goal
        merit = self.merit(chosen)
        for returned in self._returning_conflicts(chosen, rest):
            merit -= returned
            if merit < goal:
                return False
        self.remember(rest, merit)
        return True

    def _returning_conflicts(self, chosen: Sequence[int], rest: Sequence[int]) -> Iterator[int]:
        """The conflicts on `rest` that are none on `chosen`, counted in growing portions."""
        listed = self._list_within(rest)
        if listed is not None:
            for start, stop in _STAGES if listed.size > 20_000 else [(0, 1)]:
                loose = listed.section(start, stop).narrowed(rest)
                yield loose.size - loose.narrowed(chosen).size
            return
        scan = self._latest.scan if isinstance(self._latest, _Scanned) else None
        if scan is None or set(scan.attributes) != set(chosen):
            scan = self._scan(chosen)
            self._latest = _Scanned(scan, scan.count())
        assert isinstance(self._latest, _Scanned)
        (position,) = (index for index, item in enumerate(scan.attributes) if item not in rest)
        others = [item for item in scan.attributes if item in rest]
        loose_scan = PairScan(
            self.space, others, without_attribute(scan.tiles, position), conflicts=True
        )
        spread = scan.blocks[np.argsort(scan.blocks // BLOCK * 0.618034 % 1)]
        for start, stop in _STAGES:
            blocks = np.sort(spread[int(len(spread) * start) : int(len(spread) * stop)])
            if len(blocks):
                before = self._latest.counts.by_tile[blocks[:, None] + np.arange(BLOCK)].sum()
                yield loose_scan.count(blocks).total - int(before)

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if not attributes:
            return -self.table.enemy_pairs
        if len(attributes) == 1:
            neighbors, same_class, _ = single_counts(self.space, attributes[0])
            return (int(same_class.sum()) - int(neighbors.sum())) // 2
        latest = self._latest
        if latest is not None and not latest.size and set(latest.attributes) <= set(attributes):
            return 0
        return -self._conflicts(attributes, self._list_within(attributes)).size

    def _scan(self, attributes: Sequence[int]) -> PairScan:
        return PairScan(self.space, attributes, make_tiles(self.space, attributes), conflicts=True)

    def _conflicts(
        self, attributes: Sequence[int], known: _Scanned | PairList | None
    ) -> _Scanned | PairList:
        if isinstance(known, PairList):
            return known.narrowed(attributes)
        scan = self._scan(attributes)
        return _Scanned(scan, scan.count())

    def _list_within(self, attributes: Sequence[int]) -> PairList | None:
        """The shortest list that holds all conflicts on these attributes."""
        wanted = set(attributes)
        lists = [*self._lists, self._latest] if isinstance(self._latest, PairList) else self._lists
        return next(
            (listed for listed in reversed(lists) if wanted.issuperset(listed.attributes)), None
        )

    def _stand_on(self, chosen: Sequence[int]) -> _Scanned | PairList:
        """The conflicts of the chosen attributes, as a list if that pays."""
        current = self._latest
        if current is None or set(current.attributes) != set(chosen):
            current = self._conflicts(chosen, self._list_within(chosen))
        if isinstance(current, _Scanned) and self._is_worth_listing(current.counts):
            current = PairList(self.space, current.attributes, current.scan.list(current.counts))
        # Pruning reads the earlier lists. Keeping only much shorter ones bounds their total.
        if isinstance(current, PairList) and (
            not self._lists or current.size * 4 < self._lists[-1].size
        ):
            self._lists.append(current)
        self._latest = current
        return current

    def _is_worth_listing(self, counts: PairCounts) -> bool:
        budget = min(LIST_BUDGET, max(LISTED_PAIRS_PER_OBJECT * self.table.size, LIST_BUDGET // 10))
        return counts.total <= budget and counts.total * LIST_COST <= counts.tested + 200_000

    def _are_boxes_enough(self, counts: PairCounts) -> bool:
        """In few dimensions most pairs lie in boxes that are counted whole, without a test."""
        return (counts.tested * 4 + 1000 * self.table.size) * 4 < counts.total

    @lazy_property
    def _bounds(self) -> Bounds:
        return Bounds(self.space)

    def _lower_bounds(
        self, current: _Scanned | PairList | None, candidates: Sequence[int]
    ) -> Array:
        if len(candidates) == 1:
            return np.zeros(1)
        if current is None:
            return bounds_alone(self.space, candidates)
        if isinstance(current, PairList):
            return self._bounds.from_list(
                current.parts, self.space.ruler(current.attributes), candidates
            )
        if self._are_boxes_enough(current.counts):
            scans = (self._scan([*current.attributes, candidate]) for candidate in candidates)
            return np.array([scan.count(boxes_only=True).total for scan in scans])
        return self._bounds.from_tiles(current.scan, candidates)


class Correlation(Entropy):
    def score(self, merit: float) -> float:
        size = self.table.size
        return 2 * (self.table.enemy_pairs + merit) / max(size**2 - size, 1)
