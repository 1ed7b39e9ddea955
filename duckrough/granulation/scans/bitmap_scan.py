"""Counts conflicts under the Chebyshev distance with bitmaps, and no arithmetic on values.

There, two objects are neighbours if they are so on each attribute alone. Sorted by one attribute,
an object's neighbours are a window of ranks. A block of 1,024 objects has a table whose row i
marks its i lowest objects. So the difference of two rows marks those in a window, and an AND adds
the attribute to a probe's neighbours so far. The windows come from float64, so nothing is in doubt.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied
from duckrough.granulation.scans.further_rounds import Rounds, make_rounds
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs, join_pairs
from duckrough.granulation.scans.sorted_window import rank_windows
from duckrough.granulation.scans.tile_scan import Totals
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    count_bits,
    count_ones,
    item,
    load,
    lowest_bit,
    repeat,
    store,
)

_BOXED = 4  # Attributes. On more, the boxes of blocks would be too loose to skip any.
_CHUNK = 8192  # Probes. So many share each attribute's table while it is in the cache.


class _BitmapScan(NamedTuple):
    tiles: Tiles
    rounds: Rounds  # The known attributes come first, each as a round without rivals.
    windows: Array  # [attribute, object]: the start and end of its window, and its rank
    wild: Array  # [attribute]: the rank from which on values match anything
    reach: np.float32


class _Block(NamedTuple):
    """A block's tables, and the state of the probes that meet it."""

    members: Array  # Their places, in the order of their bits.
    rows: Array  # [attribute, i, lane]: the bits of the i lowest members
    ranks: Array  # [attribute, rank // 32]: 32 bits that mark members, and below, the count before
    starts: Array  # [live probe]: the rows of its window
    ends: Array
    bitmaps: Array  # [probe, lane]: its neighbours so far
    live: Array  # The probes that have some.


def count_by_bitmaps(
    space: Space, attributes: Sequence[int], rounds: Sequence[Sequence[int]], keep: bool
) -> Totals:
    """The same as a `TileScan` for conflicts counts and keeps."""
    tiles, known = make_tiles(space, attributes[:_BOXED]), len(attributes)
    steps = make_rounds([*([attribute] for attribute in attributes), *rounds])
    windows, wild = rank_windows(space, steps.attributes, tiles.objects.ravel())
    scan = _BitmapScan(tiles, steps, windows, wild, space.ruler(attributes).maybe)
    blocks = [at for lo, hi in pairwise(tiles.class_starts[:-1]) for at in range(lo, hi, WIDTH)]
    cost = 8 * len(blocks) * space.table.size * len(steps.slots)
    parts = space.workers.split(cost, len(blocks))
    found = space.workers.gather(_count_part, (scan, blocks, keep), parts)
    counts = np.sum([own for own, _ in found], axis=0)
    return Totals(counts[known - 1 : known], counts[known:], 0, [pairs for _, pairs in found])


def _count_part(
    scan: _BitmapScan, blocks: list[int], keep: bool, part: int, parts: int
) -> tuple[Array, PairBuffer]:
    tiles, width, held = scan.tiles, len(scan.wild), occupied(scan.tiles)
    counts, kept = np.zeros_like(scan.rounds.slots), []
    rows = aligned_empty((width, WIDTH**2 + 1, WIDTH), np.int32)
    ranks = aligned_empty((width, len(held) + 1), np.int64)
    bitmaps = aligned_empty((_CHUNK, WIDTH), np.int32)
    live, starts, ends = np.empty((3, _CHUNK), np.uint32)
    low, high = (box.swapaxes(1, 2).reshape(-1, box.shape[1]) for box in (tiles.low, tiles.high))
    for first in blocks[part::parts]:
        enemies = tiles.class_starts[tiles.labels[first] + 1]
        own, others = np.arange(first, min(first + WIDTH, enemies)), np.arange(enemies, len(held))
        gaps = np.maximum(low[others] - high[own].max(axis=0), low[own].min(axis=0) - high[others])
        others = others[(gaps <= scan.reach).all(axis=1)]
        members, probes = (np.add.outer(at * WIDTH, range(WIDTH))[held[at]] for at in (own, others))
        block = _Block(members, rows, ranks, starts, ends, bitmaps, live)
        _tabulate(scan, block)
        for start in range(0, len(probes), _CHUNK):
            chunk, before = probes[start : start + _CHUNK], counts[-1]
            size = _count(scan, block, chunk, counts)
            kept.append(empty_pairs(int(counts[-1] - before) * keep))
            _list(tiles.objects, block, chunk, size * keep, kept[-1])
    return counts, join_pairs(kept)


@inlined
def _members_below(ranks: Array, rank: int) -> int:
    entry = item(ranks, rank >> LANE_BITS)
    below: int = (entry & 0xFFFFFFFF) + count_bits(entry >> WIDTH & (1 << (rank & WIDTH - 1)) - 1)
    return below


@kernel
def _tabulate(scan: _BitmapScan, block: _Block) -> None:
    for slot in range(len(scan.wild)):
        windows, rows, ranks, before = scan.windows[slot], block.rows[slot], block.ranks[slot], 0
        ranks[:] = 0
        for member in block.members:
            ranks[windows[member, 2] >> LANE_BITS] |= 1 << WIDTH + (windows[member, 2] & WIDTH - 1)
        for at in range(len(ranks)):
            ranks[at], before = ranks[at] + before, before + count_bits(ranks[at])
        rows[:] = 0
        for bit, member in enumerate(block.members):
            rows[_members_below(ranks, windows[member, 2]) + 1, bit // WIDTH] = 1 << bit % WIDTH
        for row in range(len(block.members)):
            store(rows, (row + 1,), load(rows, (row + 1,)) + load(rows, (row,)))


@kernel
def _count(scan: _BitmapScan, block: _Block, probes: Array, counts: Array) -> int:
    """Take some probes through the rounds. Gives how many stay live."""
    (members, _, _, starts, ends, bitmaps, live), size = block, len(probes)
    for probe in range(size):
        live[probe] = probe
        store(bitmaps, (probe,), repeat(np.int32(-1)))
    for step, slot in enumerate(scan.rounds.slots):
        windows, rows, ranks = scan.windows[slot], block.rows[slot], block.ranks[slot]
        for index in range(size):  # In a loop of its own, the cache misses overlap.
            cell = 3 * item(probes, item(live, index))
            starts[np.uint64(index)] = _members_below(ranks, item(windows, cell))
            ends[np.uint64(index)] = _members_below(ranks, item(windows, cell + 1))
        wild = load(rows, (len(members),)) - load(rows, (_members_below(ranks, scan.wild[slot]),))
        is_leader, found, kept = scan.rounds.is_leader[step], 0, 0
        for index in range(size):
            window = load(rows, (item(ends, index),)) - load(rows, (item(starts, index),)) + wild
            probe = item(live, index)
            bitmap = load(bitmaps, (probe,)) & window
            hits = count_ones(bitmap)
            found += hits
            if is_leader:
                store(bitmaps, (probe,), bitmap)
                live[np.uint64(kept)], kept = probe, kept + (hits > 0)
        counts[step], size = counts[step] + found, kept if is_leader else size
    return size


@kernel
def _list(objects: Array, block: _Block, probes: Array, live: int, pairs: PairBuffer) -> None:
    """Under this distance, any neighbours may as well be 0 apart."""
    size = 0
    for probe in block.live[:live]:
        for lane in range(WIDTH):
            marks = block.bitmaps[probe, lane] & 0xFFFFFFFF
            while marks:
                pairs.first[size] = item(objects, block.members[lane * WIDTH + lowest_bit(marks)])
                pairs.second[size], pairs.distance[size] = item(objects, probes[probe]), 0
                marks, size = marks & marks - 1, size + 1
