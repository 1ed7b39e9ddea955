"""Counts pairs of neighbours, all or only the conflicts, and can list them on the way."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import (
    box_distances,
    is_small,
    near_boxes,
    near_tiles,
    tiles_between,
)
from duckrough.granulation.geometry.ruler import Ruler, shortened
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, columns_by_place, in_blocks
from duckrough.granulation.scans.further_rounds import Rounds, count_rounds, make_rounds
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs, join_pairs, keep_batch
from duckrough.granulation.scans.probes import (
    BATCH,
    Meeting,
    Probes,
    collect_probes,
    measure_probes,
)
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, count_bits, item

_CHUNK = 200_000  # The kernel hands over its pairs once it has kept this many.


class Sweep(NamedTuple):
    """All that a part of a scan needs."""

    tiles: Tiles
    block: int  # How many tiles a block has.
    coarse: Tiles  # With the boxes of their blocks.
    ruler: Ruler
    rounds: Rounds
    columns: Array  # Of their attributes.
    first_partners: Array  # [tile]: it meets the tiles from this one on
    short: Array  # [group]: the bits of its tiles that have spare lanes
    blocks: Array  # The first tile of each.


class Totals(NamedTuple):
    by_block: Array
    by_contender: Array  # Of further rounds.
    tested: int  # Pairs that the boxes could not decide.
    kept: list[PairBuffer]

    @property
    def total(self) -> int:
        return int(self.by_block.sum())


class TileScan:
    """Meets each pair of objects in different classes once, or else in different tiles.

    `rounds` are the contenders of further rounds. With them, the pairs that it keeps are those
    that are left after each round's last.
    """

    def __init__(
        self,
        space: Space,
        attributes: Sequence[int],
        tiles: Tiles,
        conflicts: bool = True,
        rounds: Sequence[Sequence[int]] = (),
    ) -> None:
        self.space, self.tiles = space, tiles
        self.attributes = (*attributes, *(contenders[-1] for contenders in rounds))
        further, count = make_rounds(rounds), len(tiles.sizes)
        self.ruler = space.ruler(self.attributes, further.contenders.tolist())
        first = tiles.class_starts[tiles.labels + 1] if conflicts else np.arange(1, count + 1)
        block, coarse = in_blocks(tiles)
        self.blocks = np.arange(0, np.searchsorted(first, count), block)
        is_short = np.append(tiles.sizes < WIDTH, np.zeros(-count % WIDTH, bool))
        short = np.packbits(is_short, bitorder="little").view("<u4")
        columns = columns_by_place(space, tiles, further.attributes.tolist())
        self.sweep = Sweep(
            tiles, block, coarse, self.ruler, further, columns, first, short, self.blocks
        )

    def parts(self, cycles_per_probe: float, blocks: Array) -> int:
        partners = (len(self.tiles.sizes) - self.sweep.first_partners[blocks]).sum()
        probes = partners * self.sweep.block * WIDTH
        return self.space.workers.split(probes * cycles_per_probe / 2, len(blocks))

    def count(
        self,
        blocks: Array | None = None,
        watch: Callable[[int], None] | None = None,
        keep: bool = False,
    ) -> Totals:
        """Count the pairs of some blocks, or of all. With `keep`, list them too.

        `watch` is told the running total, and may raise.
        """
        blocks = self.blocks if blocks is None else blocks
        sweep = self.sweep._replace(blocks=blocks)
        by_block, tested = np.zeros(len(sweep.blocks), np.int64), 0
        by_contender = np.zeros_like(sweep.rounds.contenders)
        parts = self.parts(8 + 3 * len(self.attributes) + 2 * len(by_contender), sweep.blocks)
        kept: list[PairBuffer] = []

        def collect(part: int, result: Totals) -> None:
            nonlocal tested
            by_block[part::parts] = result.by_block
            by_contender[:] += result.by_contender
            tested += result.tested
            kept.extend(result.kept)
            if watch is not None:
                watch(int(by_block.sum()))

        self.space.workers.scan(_count_part, (sweep, keep), parts, collect)
        return Totals(by_block, by_contender, tested, kept)

    def list(self, counts: Totals) -> list[PairBuffer]:
        """The pairs that a count of all blocks found."""
        return self.count(self.blocks[counts.by_block > 0], keep=True).kept


def _count_part(sweep: Sweep, keep: bool, part: int, parts: int) -> Totals:
    own = sweep._replace(blocks=sweep.blocks[part::parts].copy())
    counts = np.zeros_like(own.blocks), np.zeros_like(own.rounds.contenders)
    probes, kept, hits = Probes.allocate(), [], np.empty((len(counts[1]), BATCH), np.uint32)
    pairs = empty_pairs(_CHUNK + sweep.block * WIDTH**3 if keep else 0)
    index = group = tested = 0
    while index < len(own.blocks):
        index, group, size, more = _sweep(own, index, group, probes, *counts, hits, pairs, _CHUNK)
        tested += more
        if size:
            kept.append(join_pairs([pairs._replace(size=size)]))
    return Totals(*counts, tested, kept)


@inlined
def partner_tiles(sweep: Sweep, tile: int, group: int) -> int:
    tiles = sweep.tiles
    wanted = tiles_between(group, item(sweep.first_partners, tile), len(tiles.sizes))
    return near_tiles(tiles, tile, tiles, group, wanted, sweep.ruler)


@kernel
def _sweep(
    sweep: Sweep,
    first_index: int,
    first_group: int,
    probes: Probes,
    by_block: Array,
    by_contender: Array,
    hits: Array,
    pairs: PairBuffer,
    chunk: int,
) -> tuple[int, int, int, int]:
    """Gives the block and group at which to go on, the pairs kept, and the pairs tested."""
    tiles, batch, size, tested = sweep.tiles, probes.batch, 0, 0
    rounds, columns = sweep.rounds, sweep.columns
    ruler = shortened(sweep.ruler, tiles.points.shape[1])
    needs_distances = pairs.size > 0 or len(by_contender) > 0  # With no room it keeps no pairs.
    for index in range(first_index, len(by_block)):
        block, small = sweep.blocks[index], 0
        stop = min(block + sweep.block, len(tiles.sizes))
        for tile in range(block, block if needs_distances else stop):
            small |= is_small(tiles, tile, ruler.norm) << (tile - block)
        for group in range(max(sweep.first_partners[block] // WIDTH, first_group), len(tiles.low)):
            if size >= chunk:
                return index, group, size, tested
            if not near_boxes(sweep.coarse, block, tiles, group, ruler):
                continue
            for tile in range(block, stop):
                near = partner_tiles(sweep, tile, group)
                if not near:
                    continue
                tests_whole, whole = bool(small >> (tile - block) & 1), 0
                if tests_whole:
                    farthest = box_distances(tiles, tile, tiles, group, ruler.norm, True)
                    whole = near & bits(farthest <= ruler.sure) & ~item(sweep.short, group)
                    near ^= whole
                count, whole_probes = collect_probes(
                    tiles, tile, tiles, group, near, ruler, tests_whole, probes
                )
                found = (whole_probes + count_bits(whole) * WIDTH) * item(tiles.sizes, tile)
                by_block[index] += found
                meeting = Meeting(tiles, tile, tiles, batch, sweep.ruler)
                for start in range(0, count, BATCH):
                    found, live = measure_probes(tiles, tile, tiles, ruler, probes, start, count)
                    by_block[index] += found
                    live = count_rounds(meeting, live, rounds, columns, by_contender, hits)
                    if pairs.size:
                        size = keep_batch(meeting, live, pairs, size)
                tested += count * WIDTH
        first_group = 0
    return len(by_block), 0, size, tested
