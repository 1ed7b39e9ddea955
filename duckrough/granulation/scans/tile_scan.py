"""Counts and lists pairs of neighbours: all of them, or only the conflicts."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import (
    box_distances,
    is_small,
    near_tiles,
    neighbor_bits,
    tiles_between,
)
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.granulation.scans.probes import (
    BATCH,
    Probes,
    collect_probes,
    count_measured,
    live_probes,
    measure_probes,
)
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    bits,
    count_bits,
    item,
    load,
    lowest_bit,
)

# This many tiles meet each group in turn, while the group is in the cache.
BLOCK = 8


class PairBuffer(NamedTuple):
    """Part of a list of pairs, with their float32 distances."""

    first: Array
    second: Array
    distance: Array
    size: int


class TileTotals(NamedTuple):
    by_tile: Array
    tested: int  # Pairs that the boxes could not decide.

    @property
    def total(self) -> int:
        return int(self.by_tile.sum())

    def by_block(self, blocks: Array) -> Array:
        sizes: Array = self.by_tile[blocks[:, None] + np.arange(BLOCK)].sum(axis=1)
        return sizes


class BlockTotals(NamedTuple):
    by_tile: Array  # [block of the part, tile in block]
    tested: int


class Partners(NamedTuple):
    """Which tiles each tile meets."""

    first: Array  # [tile]: from this one on
    masks: Array  # [tile]: and in each group only these


class TileScan:
    """Meets each pair of objects in different classes once, or else in different tiles."""

    def __init__(
        self, space: Space, attributes: Sequence[int], tiles: Tiles, conflicts: bool = True
    ) -> None:
        self.space, self.attributes, self.tiles = space, tuple(attributes), tiles
        self.ruler = space.ruler(attributes)
        count = len(tiles.sizes)
        first = tiles.class_starts[tiles.labels + 1] if conflicts else np.arange(1, count + 1)
        self.partners = Partners(first, np.full(count, -1))
        self.blocks = np.arange(0, np.searchsorted(first, count), BLOCK)

    def thinned(self, factor: int) -> "TileScan":
        """A scan of an even share of the pairs of tiles. The factor is at least 32."""
        slots = np.arange(len(self.tiles.sizes)) * 13 % factor
        thinned = copy(self)
        thinned.partners = self.partners._replace(
            masks=np.where(slots < WIDTH, 1 << slots % WIDTH, 0)
        )
        return thinned

    def parts(self, cycles_per_probe: float, blocks: Array) -> int:
        probes = (len(self.tiles.sizes) - self.partners.first[blocks]).sum() * BLOCK * WIDTH
        return self.space.workers.split(probes * cycles_per_probe / 2, len(blocks))

    def count(
        self,
        blocks: Array | None = None,
        watch: Callable[[int], None] | None = None,
    ) -> TileTotals:
        """Count the pairs of some blocks, or of all.

        `watch` is told the running total, and may raise.
        """
        blocks = self.blocks if blocks is None else blocks
        parts = self.parts(8 + 3 * len(self.attributes), blocks)
        results: dict[int, BlockTotals] = {}
        found = 0

        def collect(part: int, result: BlockTotals) -> None:
            nonlocal found
            results[part] = result
            if watch is not None:
                found += int(result.by_tile.sum())
                watch(found)

        shared = (self.tiles, self.ruler, self.partners, blocks)
        self.space.workers.scan(_count_part, shared, parts, collect)
        return self.join_counts([results[part] for part in range(parts)], blocks)

    def join_counts(self, parts: Sequence[BlockTotals], blocks: Array) -> TileTotals:
        by_tile = np.zeros(len(self.tiles.sizes) + BLOCK, np.int64)
        for part, counts in enumerate(parts):
            by_tile[blocks[part :: len(parts), None] + np.arange(BLOCK)] = counts.by_tile
        return TileTotals(by_tile, sum(counts.tested for counts in parts))

    def list(self, counts: TileTotals) -> list[PairBuffer]:
        """The pairs that `count` found."""
        sizes = counts.by_block(self.blocks)
        shared = (self.tiles, self.ruler, self.partners, self.blocks[sizes > 0], sizes[sizes > 0])
        parts = self.parts(12 + 3 * len(self.attributes), self.blocks[sizes > 0])
        return self.space.workers.gather(_list_part, shared, parts)


def _count_part(
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    blocks: Array,
    part: int,
    parts: int,
) -> BlockTotals:
    own = blocks[part::parts].copy()
    counts = np.zeros((len(own), BLOCK), np.int64)
    return BlockTotals(counts, _count_pairs(tiles, ruler, partners, own, Probes.allocate(), counts))


def empty_pairs(size: int) -> PairBuffer:
    """With room at the end, as kernels read and write several pairs at a time."""
    first, second, distance = aligned_empty((3, size + WIDTH), np.int32)
    return PairBuffer(first, second, distance.view(np.float32), size)


def _list_part(
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    blocks: Array,
    sizes: Array,
    part: int,
    parts: int,
) -> PairBuffer:
    return list_blocks(
        tiles, ruler, partners, blocks[part::parts].copy(), int(sizes[part::parts].sum())
    )


def list_blocks(
    tiles: Tiles, ruler: Ruler, partners: Partners, blocks: Array, size: int
) -> PairBuffer:
    """`size` must be the count of these blocks' pairs."""
    pairs = empty_pairs(size)
    _list(tiles, ruler, partners, blocks, Probes.allocate(), pairs)
    return pairs


@inlined
def partner_tiles(tiles: Tiles, tile: int, partners: Partners, group: int, ruler: Ruler) -> int:
    wanted = tiles_between(group, item(partners.first, tile), len(tiles.sizes)) & item(
        partners.masks, tile
    )
    return near_tiles(tiles, tile, tiles, group, wanted, ruler)


@kernel
def _count_pairs(
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    blocks: Array,
    probes: Probes,
    counts: Array,
) -> int:
    tested = 0
    for index in range(len(blocks)):
        block, small = blocks[index], 0
        stop = min(block + BLOCK, len(tiles.sizes))
        for tile in range(block, stop):
            small |= is_small(tiles, tile, ruler.norm) << (tile - block)
        for group in range(partners.first[block] // WIDTH, len(tiles.low)):
            for tile in range(block, stop):
                near = partner_tiles(tiles, tile, partners, group, ruler)
                if not near:
                    continue
                tests_whole, whole_probes = bool(small >> (tile - block) & 1), 0
                if tests_whole:
                    whole = near & bits(
                        box_distances(tiles, tile, tiles, group, ruler.norm, True) <= ruler.sure
                    )
                    near ^= whole
                    while whole:
                        whole_probes += item(tiles.sizes, group * WIDTH + lowest_bit(whole))
                        whole &= whole - 1
                count, more_whole_probes = collect_probes(
                    tiles, tile, tiles, group, near, ruler, tests_whole, probes
                )
                found = (whole_probes + more_whole_probes) * tiles.sizes[tile]
                for start in range(0, count, BATCH):
                    size = min(count - start, BATCH)
                    measure_probes(tiles, tile, tiles, ruler, probes, start, size)
                    found += count_measured(tiles, tile, ruler, probes, start, size)
                counts[index, tile - block] += found
                tested += count * WIDTH
    return tested


@inlined
def _list_measured(
    tiles: Tiles,
    tile: int,
    ruler: Ruler,
    probes: Probes,
    start: int,
    count: int,
    pairs: PairBuffer,
    size: int,
) -> int:
    live = live_probes(probes, count, ruler.maybe)
    while live:
        index = lowest_bit(live)
        live &= live - 1
        member = item(tiles.objects, item(probes.places, start + index))
        hits = neighbor_bits(
            load(probes.distances, (index,)), ruler, NO_ATTRIBUTE, tiles, tile, member
        )
        at, size = size, size + count_bits(hits)
        while hits:  # Four at a time, wanted or not: the arrays have room.
            for step in range(4):
                lane, slot = lowest_bit(hits) & WIDTH - 1, np.uint64(at + step)
                hits &= hits - 1
                pairs.first[slot], pairs.second[slot] = item(tiles.objects, (tile, lane)), member
                pairs.distance[slot] = item(probes.distances, (index, lane))
            at += 4
    return size


@kernel
def _list(
    tiles: Tiles, ruler: Ruler, partners: Partners, blocks: Array, probes: Probes, pairs: PairBuffer
) -> None:
    listed = 0
    for block in blocks:
        for group in range(partners.first[block] // WIDTH, len(tiles.low)):
            for tile in range(block, min(block + BLOCK, len(tiles.sizes))):
                near = partner_tiles(tiles, tile, partners, group, ruler)
                count, _ = collect_probes(tiles, tile, tiles, group, near, ruler, False, probes)
                for start in range(0, count, BATCH):
                    size = min(count - start, BATCH)
                    measure_probes(tiles, tile, tiles, ruler, probes, start, size)
                    listed = _list_measured(tiles, tile, ruler, probes, start, size, pairs, listed)
