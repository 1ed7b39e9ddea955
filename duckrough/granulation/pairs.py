"""Counts and lists pairs of neighbours: all of them, or only the conflicts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.arrays import Array
from duckrough.granulation.compiling import kernel
from duckrough.granulation.lanes import WIDTH, bits, count_bits, item, lowest_bit, store
from duckrough.granulation.reach import (
    box_distances,
    distances,
    is_small,
    near_rows,
    near_tiles,
    neighbor_bits,
    point_distances,
    tiles_between,
)
from duckrough.granulation.ruler import NO_ATTRIBUTE, Ruler
from duckrough.granulation.space import Space
from duckrough.granulation.tiles import Tiles

# This many tiles meet each group in turn, while the group is in the cache.
BLOCK = 8


class Pairs(NamedTuple):
    """Part of a list of pairs, with their float32 distances."""

    first: Array
    second: Array
    distance: Array


class PairCounts(NamedTuple):
    by_tile: Array
    tested: int  # Pairs that the boxes could not decide.

    @property
    def total(self) -> int:
        return int(self.by_tile.sum())


class PairScan:
    """Meets each unordered pair once: a tile looks only at tiles from `partners[tile]` on."""

    def __init__(
        self, space: Space, attributes: Sequence[int], tiles: Tiles, conflicts: bool
    ) -> None:
        self.space, self.attributes, self.tiles = space, tuple(attributes), tiles
        self.ruler = space.ruler(attributes)
        count = len(tiles.sizes)
        self.partners = tiles.class_starts[tiles.labels + 1] if conflicts else np.arange(count)
        self.blocks = np.arange(0, np.searchsorted(self.partners, count), BLOCK)

    def parts(self, cycles_per_row: float, blocks: Array) -> int:
        rows = (len(self.partners) - self.partners[blocks]).sum() * BLOCK * WIDTH
        return self.space.workers.split(rows * cycles_per_row / 2, len(blocks))

    def count(
        self,
        blocks: Array | None = None,
        boxes_only: bool = False,
        watch: Callable[[int], None] | None = None,
    ) -> PairCounts:
        """Count the pairs of some blocks, or of all.

        `boxes_only` gives a lower bound. `watch` is told the running total, and may raise.
        """
        blocks = self.blocks if blocks is None else blocks
        parts = self.parts(0.5 if boxes_only else 8 + 3 * len(self.attributes), blocks)
        by_tile = np.zeros(len(self.partners) + BLOCK, np.int64)
        tested = found = 0

        def collect(part: int, result: tuple[Array, int]) -> None:
            nonlocal tested, found
            by_tile[blocks[part::parts, None] + np.arange(BLOCK)] = result[0]
            tested += result[1]
            if watch is not None:
                found += int(result[0].sum())
                watch(found)

        shared = (self.tiles, self.ruler, self.partners, blocks, boxes_only)
        self.space.workers.scan(_count_part, shared, parts, collect)
        return PairCounts(by_tile, tested)

    def list(self, counts: PairCounts) -> list[Pairs]:
        """The pairs that `count` found."""
        sizes = counts.by_tile[self.blocks[:, None] + np.arange(BLOCK)].sum(axis=1)
        shared = (self.tiles, self.ruler, self.partners, self.blocks[sizes > 0], sizes[sizes > 0])
        parts = self.parts(12 + 3 * len(self.attributes), self.blocks[sizes > 0])
        return self.space.workers.gather(_list_part, shared, parts)


def _count_part(
    tiles: Tiles,
    ruler: Ruler,
    partners: Array,
    blocks: Array,
    boxes_only: bool,
    part: int,
    parts: int,
) -> tuple[Array, int]:
    own = blocks[part::parts].copy()
    counts = np.zeros((len(own), BLOCK), np.int64)
    return counts, _count(tiles, ruler, partners, own, boxes_only, counts)


def empty_pairs(size: int) -> Pairs:
    # Whole vectors are read from the distances, so the last one needs room.
    distance = np.empty(size + WIDTH, np.float32)
    return Pairs(np.empty(size, np.int32), np.empty(size, np.int32), distance)


def _list_part(
    tiles: Tiles, ruler: Ruler, partners: Array, blocks: Array, sizes: Array, part: int, parts: int
) -> Pairs:
    pairs = empty_pairs(int(sizes[part::parts].sum()))
    _list(tiles, ruler, partners, blocks[part::parts].copy(), pairs, np.empty(WIDTH, np.float32))
    return pairs


@kernel
def _count(
    tiles: Tiles, ruler: Ruler, partners: Array, blocks: Array, boxes_only: bool, counts: Array
) -> int:
    end, norm, tested = len(partners), ruler.norm, 0
    for index in range(len(blocks)):
        block = blocks[index]
        small = 0
        for tile in range(block, min(block + BLOCK, end)):
            small |= is_small(tiles, tile, norm) << (tile - block)
        for group in range(partners[block] // WIDTH, len(tiles.low)):
            for tile in range(block, min(block + BLOCK, end)):
                near = near_tiles(
                    tiles, tile, tiles, group, tiles_between(group, partners[tile], end), ruler
                )
                tests_whole = small >> (tile - block) & 1
                whole_rows = found = 0
                if near and tests_whole:
                    whole = bits(box_distances(tiles, tile, tiles, group, norm, True) <= ruler.sure)
                    whole &= near & tiles_between(group, tile + 1, end)
                    near ^= whole
                    while whole:
                        whole_rows += item(tiles.sizes, group * WIDTH + lowest_bit(whole))
                        whole &= whole - 1
                while near:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    rows = near_rows(tiles, tile, tiles, other, ruler)
                    if rows and tests_whole and other != tile:
                        whole = bits(
                            point_distances(tiles, tile, tiles, other, norm, True) <= ruler.sure
                        )
                        whole_rows += count_bits(whole)
                        rows &= ~whole
                    tested += count_bits(rows)
                    while rows and not boxes_only:
                        row = lowest_bit(rows)
                        rows &= rows - 1
                        distance = distances(tiles, tile, tiles, other, row, norm)
                        member = item(tiles.objects, (other, row))
                        hits = neighbor_bits(distance, ruler, NO_ATTRIBUTE, tiles, tile, member)
                        found += count_bits(hits & (1 << row) - 1 if other == tile else hits)
                counts[index, tile - block] += found + whole_rows * tiles.sizes[tile]
    return tested * WIDTH


@kernel
def _list(
    tiles: Tiles, ruler: Ruler, partners: Array, blocks: Array, pairs: Pairs, spilled: Array
) -> None:
    end, size = len(partners), np.uint64(0)
    for block in blocks:
        for group in range(partners[block] // WIDTH, len(tiles.low)):
            for tile in range(block, min(block + BLOCK, end)):
                near = near_tiles(
                    tiles, tile, tiles, group, tiles_between(group, partners[tile], end), ruler
                )
                while near:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    rows = near_rows(tiles, tile, tiles, other, ruler)
                    while rows:
                        row = lowest_bit(rows)
                        rows &= rows - 1
                        distance = distances(tiles, tile, tiles, other, row, ruler.norm)
                        member = item(tiles.objects, (other, row))
                        hits = neighbor_bits(distance, ruler, NO_ATTRIBUTE, tiles, tile, member)
                        if other == tile:
                            hits &= (1 << row) - 1
                        store(spilled, 0, distance)
                        while hits:
                            lane = lowest_bit(hits)
                            hits &= hits - 1
                            pairs.first[size] = item(tiles.objects, (tile, lane))
                            pairs.second[size] = member
                            pairs.distance[size] = item(spilled, lane)
                            size += np.uint64(1)
