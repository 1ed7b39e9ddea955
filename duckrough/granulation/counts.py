"""Each object's neighbourhood counts N and S on one set of attributes."""

from collections.abc import Sequence

import numpy as np

from duckrough.arrays import Array
from duckrough.granulation.compiling import kernel
from duckrough.granulation.lanes import (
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
from duckrough.granulation.pairs import BLOCK
from duckrough.granulation.reach import (
    distances,
    is_small,
    near_rows,
    near_tiles,
    point_distances,
    settle,
    tiles_between,
)
from duckrough.granulation.ruler import NO_ATTRIBUTE, Ruler
from duckrough.granulation.space import Space
from duckrough.granulation.tiles import Tiles, make_tiles, occupied

_SAME, _OTHER = 0, 1


def neighbor_counts(
    space: Space,
    attributes: Sequence[int],
    objects: Array | None = None,
    layers: Array | None = None,
) -> Array:
    """Two rows, N and S, among some objects or all. Objects left out get zeros."""
    counts = np.zeros((2, space.table.size), np.int64)
    if not len(attributes):
        members = slice(None) if objects is None else objects
        labels = space.table.labels[members]
        counts[0, members], counts[1, members] = len(labels), np.bincount(labels)[labels]
    elif space.table.size if objects is None else len(objects):
        tiles = make_tiles(space, attributes, objects, layers)
        _add_counts(counts, tiles, _scan(space, attributes, tiles, None).sum(axis=0))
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
        own_counts, other_counts = _scan(space, attributes, own, others)
        _add_counts(counts, own, own_counts[: len(own.sizes)])
        _add_counts(counts, others, other_counts[: len(others.sizes)])
    return counts


def _add_counts(counts: Array, tiles: Tiles, by_lane: Array) -> None:
    held = occupied(tiles)
    members, same, other = tiles.objects[held], by_lane[:, _SAME][held], by_lane[:, _OTHER][held]
    counts[0, members] += same + other
    counts[1, members] += same


def _scan(space: Space, attributes: Sequence[int], own: Tiles, others: Tiles | None) -> Array:
    """[side, tile, same or other class, lane]. Without `others` the tiles meet each other."""
    rows = len(own.sizes) / 2 if others is None else len(others.sizes)
    cost = len(own.sizes) * rows * WIDTH * (6 + len(attributes))
    parts = space.workers.split(cost, -(-len(own.sizes) // BLOCK))
    return space.workers.total(_count_part, (own, others, space.ruler(attributes)), parts)


def _count_part(own: Tiles, others: Tiles | None, ruler: Ruler, part: int, parts: int) -> Array:
    rows = own if others is None else others
    counts = np.zeros((2, max(len(own.sizes), len(rows.sizes)), 2, WIDTH), np.int32)
    _count(own, rows, others is None, ruler, part, parts, counts[0], counts[1])
    return counts


@kernel
def _count(
    own: Tiles,
    others: Tiles,
    mutual: bool,
    ruler: Ruler,
    part: int,
    parts: int,
    own_counts: Array,
    other_counts: Array,
) -> None:
    end = len(others.sizes)
    for block in range(part * BLOCK, len(own.sizes), parts * BLOCK):
        for group in range(block // WIDTH if mutual else 0, len(others.low)):
            for tile in range(block, min(block + BLOCK, len(own.sizes))):
                wanted = tiles_between(group, tile if mutual else 0, end)
                near = near_tiles(own, tile, others, group, wanted, ruler)
                tests_whole = near != 0 and is_small(own, tile, ruler.norm)
                while near:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    rows = near_rows(own, tile, others, other, ruler)
                    if not rows:
                        continue
                    kind = _SAME if own.labels[tile] == others.labels[other] else _OTHER
                    # Within one tile every ordered pair comes up, so one side is enough.
                    both_sides = not (mutual and other == tile)
                    whole = 0
                    if tests_whole:
                        whole = bits(
                            point_distances(own, tile, others, other, ruler.norm, True)
                            <= ruler.sure
                        )
                        rows &= ~whole
                    found = repeat(np.int32(count_bits(whole)))
                    while whole:
                        other_counts[other, kind, lowest_bit(whole)] += own.sizes[tile] * both_sides
                        whole &= whole - 1
                    while rows:
                        row = lowest_bit(rows)
                        rows &= rows - 1
                        distance = distances(own, tile, others, other, row, ruler.norm)
                        found = tally(found, distance <= ruler.sure)
                        hits = bits(distance <= ruler.sure)
                        doubtful = bits(distance <= ruler.maybe) ^ hits
                        if doubtful:
                            member = item(others.objects, (other, row))
                            confirmed = settle(ruler, NO_ATTRIBUTE, own, tile, doubtful, member)
                            hits |= confirmed
                            while confirmed:
                                own_counts[tile, kind, lowest_bit(confirmed)] += 1
                                confirmed &= confirmed - 1
                        other_counts[other, kind, row] += count_bits(hits) * both_sides
                    store(own_counts, (tile, kind), load(own_counts, (tile, kind)) + found)
