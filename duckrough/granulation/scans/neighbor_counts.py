"""Each object's neighbourhood counts N and S on one set of attributes."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry.reach import (
    is_small,
    near_tiles,
    settle,
    tiles_between,
)
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied
from duckrough.granulation.scans.probes import (
    BATCH,
    Probes,
    collect_probes,
    measure_probes,
    probe_at,
)
from duckrough.granulation.scans.tile_scan import BLOCK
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
    repeat,
    store,
    tally,
)

_SAME, _OTHER = 0, 1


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
    parts = space.workers.split(cost, -(-len(own.sizes) // BLOCK))
    shape = 2, max(len(own.sizes), len((others or own).sizes)), 2, WIDTH
    shared = own, others, with_enemies, space.ruler(attributes)
    return space.workers.tally(_count_part, shared, parts, shape)


def _count_part(
    counts: Array,
    own: Tiles,
    others: Tiles | None,
    with_enemies: bool,
    ruler: Ruler,
    part: int,
    parts: int,
) -> None:
    _count_neighbors(
        own,
        others or own,
        others is None,
        with_enemies,
        ruler,
        part,
        parts,
        Probes.allocate(),
        *counts,
    )


@inlined
def _add_to_probe(counts: Array, place: int, kind: int, tile: int, amount: int) -> None:
    """Within one tile every ordered pair comes up, so there the lanes count for both sides."""
    if place >> LANE_BITS != tile:
        counts[np.uint64(place >> LANE_BITS), kind, np.uint64(place & WIDTH - 1)] += amount


@inlined
def _meet(
    own: Tiles,
    tile: int,
    others: Tiles,
    group: int,
    near: int,
    kind: int,
    same_tile: int,
    ruler: Ruler,
    probes: Probes,
    own_counts: Array,
    other_counts: Array,
) -> None:
    """Raise the counts on both sides, for near tiles of one kind: of this tile's class or not."""
    count, whole_probes = collect_probes(
        own, tile, others, group, near, ruler, is_small(own, tile, ruler.norm), probes
    )
    while whole_probes and near:
        slot = lowest_bit(near)
        near &= near - 1
        whole = item(probes.whole_masks, slot)
        while whole:
            _add_to_probe(
                other_counts,
                (group * WIDTH + slot) * WIDTH + lowest_bit(whole),
                kind,
                same_tile,
                own.sizes[tile],
            )
            whole &= whole - 1
    found = repeat(np.int32(whole_probes))
    for start in range(0, count, BATCH):
        for index in range(measure_probes(own, tile, others, ruler, probes, start, count)[2]):
            place, distance = probe_at(probes.batch, index)
            found, hits = tally(found, distance <= ruler.sure), bits(distance <= ruler.sure)
            doubtful = bits(distance <= ruler.maybe) ^ hits
            if doubtful:
                confirmed = settle(
                    ruler, NO_ATTRIBUTE, own, tile, doubtful, item(others.objects, place)
                )
                hits |= confirmed
                while confirmed:
                    own_counts[tile, kind, lowest_bit(confirmed)] += 1
                    confirmed &= confirmed - 1
            _add_to_probe(other_counts, place, kind, same_tile, count_bits(hits))
    store(own_counts, (tile, kind), load(own_counts, (tile, kind)) + found)


@kernel
def _count_neighbors(
    own: Tiles,
    others: Tiles,
    mutual: bool,
    with_enemies: bool,
    ruler: Ruler,
    part: int,
    parts: int,
    probes: Probes,
    own_counts: Array,
    other_counts: Array,
) -> None:
    for block in range(part * BLOCK, len(own.sizes), parts * BLOCK):
        for group in range(block // WIDTH if mutual else 0, len(others.low)):
            for tile in range(block, min(block + BLOCK, len(own.sizes))):
                wanted = tiles_between(group, tile if mutual else 0, len(others.sizes))
                label = own.labels[tile]
                friends = tiles_between(
                    group, others.class_starts[label], others.class_starts[label + 1]
                )
                wanted = wanted if with_enemies else wanted & friends
                near = near_tiles(own, tile, others, group, wanted, ruler)
                for kind in range(2):
                    chosen = near & (friends if kind == _SAME else ~friends)
                    if chosen:
                        same_tile = tile if mutual else -1
                        _meet(
                            own,
                            tile,
                            others,
                            group,
                            chosen,
                            kind,
                            same_tile,
                            ruler,
                            probes,
                            own_counts,
                            other_counts,
                        )
