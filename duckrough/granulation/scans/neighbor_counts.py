"""Each object's neighbourhood counts N and S on one set of attributes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import (
    is_small,
    near_boxes,
    near_tiles,
    tiles_between,
    tiles_of_class,
)
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, in_blocks, make_tiles, occupied
from duckrough.granulation.scans.probes import (
    BATCH,
    Probes,
    collect_probes,
    excess_at,
    measure_probes,
)
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    bits,
    count_bits,
    item,
    load,
    lowest_bit,
    store,
    tally,
    upper_halves,
)

_SAME, _OTHER = 0, 1


class _Scan(NamedTuple):
    own: Tiles
    others: Tiles
    is_mutual: bool  # Whether both are the same tiles, of which each two meet once.
    with_enemies: bool
    ruler: Ruler
    block: int  # How many tiles a block has.
    coarse: Tiles  # The own ones, with the boxes of their blocks.


def neighbor_counts(
    space: Space,
    attributes: Sequence[int],
    objects: Array | None = None,
    layers: Array | None = None,
    conflicts: Array | None = None,
) -> Array:
    """Two rows, N and S, among some objects or all. Objects left out get zeros.

    If each object's `conflicts` are known, only objects of one class are compared.
    """
    counts = np.zeros((2, space.table.size), np.int64)
    size = space.table.size if objects is None else len(objects)
    if not len(attributes) or size <= 1:  # Then all are neighbours.
        members = slice(None) if objects is None else objects
        labels = space.table.labels[members]
        counts[0, members], counts[1, members] = len(labels), np.bincount(labels)[labels]
    else:
        tiles = make_tiles(space, attributes, objects, layers)
        _add_counts(counts, tiles, _scan(space, attributes, tiles, None, conflicts is None).sum(0))
        counts[0] += 0 if conflicts is None else conflicts
    return counts


def counts_between(
    space: Space, attributes: Sequence[int], few: Array, many: Array, layers: Array | None = None
) -> Array:
    """Two rows: what the objects of each of two disjoint sets add to N and S in the other."""
    counts = np.zeros((2, space.table.size), np.int64)
    if len(few) and len(many):
        own = make_tiles(space, attributes, few, layers)
        # Sorting the large side into compact tiles costs as much as meeting a hundred tiles.
        others = make_tiles(space, attributes, many, layers, compact=len(few) > 100 * WIDTH)
        own_counts, other_counts = _scan(space, attributes, own, others, True)
        _add_counts(counts, own, own_counts[: len(own.sizes)])
        _add_counts(counts, others, other_counts[: len(others.sizes)])
    return counts


def _add_counts(counts: Array, tiles: Tiles, by_lane: Array) -> None:
    held = occupied(tiles)
    members, same, other = tiles.objects[held], by_lane[:, _SAME][held], by_lane[:, _OTHER][held]
    counts[0, members] += same + other
    counts[1, members] += same


def _scan(
    space: Space, attributes: Sequence[int], own: Tiles, others: Tiles | None, with_enemies: bool
) -> Array:
    """[side, tile, same or other class, lane]. Without `others` the tiles meet each other."""
    probes = len(own.sizes) / 2 if others is None else len(others.sizes)
    cost = len(own.sizes) * probes * WIDTH * (6 + len(attributes))
    block, coarse = in_blocks(own)
    parts = space.workers.split(cost, -(-len(own.sizes) // block))
    shape = 2, max(len(own.sizes), len((others or own).sizes)), 2, WIDTH
    scan = _Scan(
        own, others or own, others is None, with_enemies, space.ruler(attributes), block, coarse
    )
    return space.workers.tally(_count_part, (scan,), parts, shape)


def _count_part(counts: Array, scan: _Scan, part: int, parts: int) -> None:
    _count_neighbors(scan, part, parts, Probes.allocate(), counts)


@inlined
def _add_to_probe(counts: Array, place: int, kind: int, tile: int, amount: int) -> None:
    """Within one tile every ordered pair comes up, so there the lanes count for both sides."""
    if place >> LANE_BITS != tile:
        counts[1, np.uint64(place >> LANE_BITS), kind, np.uint64(place & WIDTH - 1)] += amount


@inlined
def _meet(
    scan: _Scan, tile: int, group: int, near: int, kind: int, probes: Probes, counts: Array
) -> None:
    """Raise the counts on both sides, for near tiles of one kind: of this tile's class or not."""
    own, others, is_mutual, _, ruler, _, _ = scan
    same_tile, tests_whole = tile if is_mutual else -1, is_small(own, tile, ruler.norm)
    count, whole_probes = collect_probes(own, tile, others, group, near, ruler, tests_whole, probes)
    while whole_probes and near:
        slot, near = lowest_bit(near), near & near - 1
        whole = item(probes.whole_masks, slot)
        while whole:
            place, whole = (group * WIDTH + slot) * WIDTH + lowest_bit(whole), whole & whole - 1
            _add_to_probe(counts, place, kind, same_tile, own.sizes[tile])
    found = load(counts, (0, tile, kind)) + whole_probes
    for start in range(0, count, BATCH):
        for index in range(measure_probes(own, tile, others, ruler, probes, start, count)[1]):
            place, excess = excess_at(probes.batch, index)
            found = tally(found, excess < 0)
            _add_to_probe(
                counts, place, kind, same_tile, count_bits(bits(upper_halves(excess) < 0))
            )
    store(counts, (0, tile, kind), found)


@kernel
def _count_neighbors(scan: _Scan, part: int, parts: int, probes: Probes, counts: Array) -> None:
    own, others, is_mutual, with_enemies, ruler, length, coarse = scan
    for block in range(part * length, len(own.sizes), parts * length):
        for group in range(block // WIDTH if is_mutual else 0, len(others.low)):
            if not near_boxes(coarse, block, others, group, ruler):
                continue
            for tile in range(block, min(block + length, len(own.sizes))):
                wanted = tiles_between(group, tile if is_mutual else 0, len(others.sizes))
                friends = tiles_of_class(others, group, own.labels[tile])
                wanted = wanted if with_enemies else wanted & friends
                near = near_tiles(own, tile, others, group, wanted, ruler)
                for kind in range(2):
                    chosen = near & (friends if kind == _SAME else ~friends)
                    if chosen:
                        _meet(scan, tile, group, chosen, kind, probes, counts)
