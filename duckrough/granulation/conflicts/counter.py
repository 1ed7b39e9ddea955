"""Counts and bounds the conflicts on sets of attributes, each time in the cheapest way.

Conflicts only shrink as attributes are added. While they are many, tiles are scanned. Once they
are rare among the pairs that a scan tests, they are listed, and the scans stop.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.granulation.conflicts.cells import Cells, cell_bounds, make_cells
from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.lookahead import look_ahead
from duckrough.granulation.conflicts.lower_bounds import Bounds
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles, without_attribute
from duckrough.granulation.scans.sorted_window import single_counts
from duckrough.granulation.scans.tile_scan import BLOCK, TileScan, TileTotals
from duckrough.runtime.arrays import Array
from duckrough.runtime.lanes import WIDTH
from duckrough.runtime.lazy import lazy_property

LIST_BUDGET = 32_000_000  # PairBuffer, at 12 bytes each. A smaller table gets a part of it.

_CELL_SIDES = (0.05, 0.025)  # In deltas. At the first, a bound is about 3% low per attribute.

# Where an early stop is checked, as shares of the work.
_STAGES = ((0, 1 / 64), (1 / 64, 1 / 16), (1 / 16, 1 / 4), (1 / 4, 1 / 2), (1 / 2, 1))


class _Scanned(NamedTuple):
    scan: TileScan
    counts: TileTotals
    bounds: Array | None = None  # For every attribute, if the same scan found them.

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.scan.attributes

    @property
    def size(self) -> int:
        return self.counts.total


_Found: TypeAlias = _Scanned | ConflictList


class Conflicts:
    def __init__(self, space: Space, rounds: int = 0) -> None:
        """`rounds` is how many attributes a search may choose, one after the other."""
        self._space, self._rounds = space, rounds
        self._budget = min(LIST_BUDGET, max(64 * space.table.size, LIST_BUDGET // 8))
        self._counts: dict[frozenset[int], int] = {frozenset(): space.table.enemy_pairs}
        self._foreseen_bounds: dict[frozenset[int], Array] = {}
        self._lists: list[ConflictList] = []
        self._base: _Found | None = None  # On the attributes that the search has chosen.
        self._leader: _Found | None = None  # The fewest that were counted since.

    def count(self, attributes: Sequence[int]) -> int:
        key = frozenset(attributes)
        if key not in self._counts and len(key) == 1:
            neighbors, same_class, _ = single_counts(self._space, attributes[0])
            self._counts[key] = int(neighbors.sum() - same_class.sum()) // 2
        if key not in self._counts:
            if self._leader and not self._leader.size and key.issuperset(self._leader.attributes):
                return 0
            self._note(attributes, self._find(attributes))
        return self._counts[key]

    def lower_bounds(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        """For each candidate, at most the conflicts that adding it would leave."""
        if len(candidates) == 1:
            return np.zeros(1)
        if not chosen:
            scan = self._scan(chosen)
            return cell_bounds(scan, make_cells(scan, 0), self._bounds.grid, candidates)
        key = frozenset(chosen)
        if key not in self._foreseen_bounds:
            base = self._stand_on(chosen)
            if isinstance(base, ConflictList):
                return self._bounds.from_list(base).take(candidates)
            if not self._is_worth_looking_ahead(base.counts):
                bounds = self._bounds_by_scan(base, np.array(candidates))
                self._count_with_next_bounds(base, candidates, bounds)
                return bounds
            self._look_ahead(base)
        return self._foreseen_bounds[key].take(candidates)

    def returning(self, chosen: Sequence[int], rest: Sequence[int]) -> Iterator[int]:
        """The conflicts on `rest` that the one more attribute of `chosen` ends, in portions."""
        listed = self._list_within(rest)
        if listed is not None:
            for start, stop in _STAGES if listed.size > 20_000 else [(0, 1)]:
                loose = listed.section(start, stop).narrowed(rest)
                yield loose.size - loose.narrowed(chosen).size
            return
        if not isinstance(self._leader, _Scanned) or set(self._leader.attributes) != set(chosen):
            self._leader = self._scanned(chosen)
        scan, counts, _ = self._leader
        (position,) = (index for index, item in enumerate(scan.attributes) if item not in rest)
        others = [item for item in scan.attributes if item in rest]
        loose_scan = TileScan(self._space, others, without_attribute(scan.tiles, position))
        # Steps of the golden ratio spread each portion over the whole table.
        spread = scan.blocks[np.argsort(scan.blocks // BLOCK * 0.618034 % 1)]
        for start, stop in _STAGES:
            blocks = np.sort(spread[int(len(spread) * start) : int(len(spread) * stop)])
            if len(blocks):
                yield loose_scan.count(blocks).total - int(counts.by_block(blocks).sum())

    @lazy_property
    def _bounds(self) -> Bounds:
        return Bounds(self._space)

    def _note(self, attributes: Sequence[int], found: _Found) -> None:
        self._counts[frozenset(attributes)] = found.size
        if self._leader is None or found.size < self._leader.size:
            self._leader = found

    def _scan(self, attributes: Sequence[int]) -> TileScan:
        return TileScan(self._space, attributes, make_tiles(self._space, attributes))

    def _scanned(self, attributes: Sequence[int]) -> _Scanned:
        scan = self._scan(attributes)
        return _Scanned(scan, scan.count())

    def _find(self, attributes: Sequence[int]) -> _Found:
        listed = self._list_within(attributes)
        return self._scanned(attributes) if listed is None else listed.narrowed(attributes)

    def _list_within(self, attributes: Sequence[int]) -> ConflictList | None:
        """The shortest list that holds all conflicts on these attributes."""
        wanted = set(attributes)
        lists = (
            item
            for item in (self._leader, self._base, *self._lists)
            if isinstance(item, ConflictList)
        )
        usable = (listed for listed in lists if wanted.issuperset(listed.attributes))
        return min(usable, key=lambda listed: listed.size, default=None)

    def _stand_on(self, chosen: Sequence[int]) -> _Found:
        """The conflicts of the chosen attributes, as a list if that pays."""
        base, self._leader = self._leader, None
        if base is None or set(base.attributes) != set(chosen):
            base = self._find(chosen)
        if isinstance(base, _Scanned) and self._is_worth_listing(base.counts):
            base = ConflictList(self._space, base.attributes, base.scan.list(base.counts))
        # Pruning reads the earlier lists. Keeping only much shorter ones bounds their total.
        if isinstance(base, ConflictList) and all(
            base.size * 4 < listed.size for listed in self._lists
        ):
            self._lists.append(base)
        self._base = base
        return base

    def _bounds_by_scan(self, base: _Scanned, candidates: Array) -> Array:
        """Each way is tighter than the one before, and takes the candidates that can still win."""
        if base.bounds is not None:
            return base.bounds.take(candidates)
        bounds, fewest, cell_count = np.zeros(len(candidates), np.int64), base.size, 0
        for side in _CELL_SIDES:
            cells, alive = make_cells(base.scan, side), bounds <= fewest
            if len(cells.spans) < 1.5 * cell_count or not self._is_worth_cells(
                base, cells, alive.sum()
            ):
                break
            bounds[alive] = cell_bounds(
                base.scan, cells, self._bounds.grid, candidates[alive].tolist()
            )
            likeliest = int(candidates[bounds.argmin()])
            fewest = min(fewest, self.count([*base.attributes, likeliest]))
            cell_count = len(cells.spans)
        alive = bounds <= fewest
        if self._is_worth_bounding(base, base.size, alive.sum()):
            bounds[alive], _ = self._bounds.from_tiles(base.scan, candidates[alive].tolist())
        return bounds

    def _count_with_next_bounds(
        self, base: _Scanned, candidates: Sequence[int], bounds: Array
    ) -> None:
        """Counting the likely winner measures the same distances as its next round's bounds."""
        likeliest = candidates[int(bounds.argmin())]
        attributes = [*base.attributes, likeliest]
        rest = [candidate for candidate in candidates if candidate != likeliest]
        is_new = frozenset(attributes) not in self._counts
        if not is_new or len(attributes) >= self._rounds or len(rest) < 2:
            return
        if self._expects_bounds_by_tiles(base, int(bounds.min()), len(rest)):
            scan, following = self._scan(attributes), np.zeros(self._space.table.width, np.int64)
            following[rest], counts = self._bounds.from_tiles(scan, rest, counting=True)
            self._note(attributes, _Scanned(scan, counts, following))

    def _look_ahead(self, base: _Scanned) -> None:
        self._lists.clear()
        foreseen = look_ahead(base.scan, base.counts, self._bounds, self._budget)
        self._counts |= foreseen.counts
        self._foreseen_bounds |= foreseen.bounds
        self._lists += filter(None, [foreseen.remaining])

    def _next_tested(self, base: _Scanned) -> int:
        """A count takes whole boxes at once, though fewer with each attribute. A bound cannot."""
        if isinstance(self._leader, _Scanned):
            return self._leader.counts.tested
        return max(base.counts.tested, math.isqrt(base.counts.tested * base.size))

    def _count_cycles(self, base: _Scanned, candidates: int) -> float:
        return candidates * (1.1 * self._next_tested(base) + 350 * self._space.table.size)

    def _bound_cycles(self, size: int, candidates: int) -> float:
        return size * (1.4 + 0.075 * candidates)

    def _expects_bounds_by_tiles(self, base: _Scanned, size: int, candidates: int) -> bool:
        """Whether the round after this one, on about `size` conflicts, will find no better way."""
        expected = TileTotals(np.array([size]), self._next_tested(base))
        return (
            self._boxes_decide_few(expected)
            and not self._is_worth_listing(expected)
            and not self._is_worth_looking_ahead(expected)
            and self._is_worth_bounding(base, size, candidates)
        )

    def _boxes_decide_few(self, counts: TileTotals) -> bool:
        return 3 * counts.tested > counts.total

    def _is_worth_bounding(self, base: _Scanned, size: int, candidates: int) -> bool:
        """Bounds on `size` conflicts can spare every count but the winner's."""
        return self._bound_cycles(size, candidates) < self._count_cycles(base, candidates - 1)

    def _is_worth_cells(self, base: _Scanned, cells: Cells, candidates: int) -> bool:
        """Their bounds are loose where the boxes decide few pairs, and never settle everything."""
        if self._boxes_decide_few(base.counts) or not base.size:
            return False
        objects = base.scan.tiles.sizes[: cells.spans[-1, 1]].sum()
        cycles = candidates * len(cells.spans) * (2.4 * base.size / objects + 4000)
        otherwise = (
            self._bound_cycles(base.size, candidates),
            self._count_cycles(base, candidates - 1),
        )
        return bool(3 * cycles < min(otherwise))

    def _is_worth_listing(self, counts: TileTotals) -> bool:
        """A listed pair costs several times as much as one that a scan tests in its lanes."""
        return counts.total <= self._budget and counts.total * 8 <= counts.tested + 200_000

    def _is_worth_looking_ahead(self, counts: TileTotals) -> bool:
        return self._budget < counts.total <= min(2 * WIDTH * self._budget, counts.tested / 14)
