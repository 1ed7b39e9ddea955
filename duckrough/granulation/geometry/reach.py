"""What a scan can skip, or count without looking: the tests on layers and boxes.

Each test takes one tile, and answers for 32 tiles of a group or for the 32 objects of a tile.
A least distance is on the attributes that tiles were split on. The others would add little to it.
"""

import numpy as np

from duckrough.granulation.geometry.ruler import PLAIN_EUCLIDEAN, Ruler, add_gap, are_neighbors
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
    add_square,
    bits,
    item,
    larger,
    load,
    lowest_bit,
    repeat,
    smaller,
)


@inlined
def tiles_between(group: int, lo: int, hi: int) -> int:
    """The bits of a group's tiles from `lo` up to `hi`."""
    below_lo = (1 << min(max(lo - group * WIDTH, 0), WIDTH)) - 1
    below_hi = (1 << min(max(hi - group * WIDTH, 0), WIDTH)) - 1
    return below_hi & ~below_lo


@inlined
def adjacent_tiles(own: Tiles, tile: int, others: Tiles, group: int) -> int:
    """The bits of a group's tiles that have a layer next to one of this tile's."""
    not_below: int = bits(load(others.last_layer, (group,)) >= item(own.first_layer, tile) - 1)
    not_above: int = bits(load(others.first_layer, (group,)) <= item(own.last_layer, tile) + 1)
    return not_below & not_above


@inlined
def _box(tiles: Tiles, tile: int, position: int) -> tuple[Lanes, Lanes]:
    index = (tile >> LANE_BITS, position, tile & (WIDTH - 1))
    return repeat(item(tiles.low, index)), repeat(item(tiles.high, index))


@inlined
def box_distances(
    own: Tiles, tile: int, others: Tiles, group: int, norm: int, farthest: bool
) -> Lanes:
    """The least (or greatest) distance from this tile's box to each box of a group."""
    distance = repeat(np.float32(0))
    for step in range(own.points.shape[1] if farthest else len(own.split)):
        position = step if farthest else item(own.split, step)
        low, high = _box(own, tile, position)
        other_low, other_high = (
            load(others.low, (group, position)),
            load(others.high, (group, position)),
        )
        if farthest:
            gap = larger(other_high - low, high - other_low)
        else:
            gap = larger(larger(other_low - high, low - other_high), 0)
        distance = add_gap(distance, gap, norm)
    return distance


@inlined
def point_distances(
    own: Tiles, tile: int, others: Tiles, other: int, norm: int, farthest: bool
) -> Lanes:
    """The least (or greatest) distance from this tile's box to each object of another tile."""
    distance = load(others.start, (other,))
    for step in range(own.points.shape[1] if farthest else len(own.split)):
        position = step if farthest else item(own.split, step)
        low, high = _box(own, tile, position)
        points = load(others.points, (other, position))
        if farthest:
            gap = larger(points - low, high - points)
        else:
            gap = points - smaller(larger(points, low), high)
        distance = add_gap(distance, gap, norm)
    return distance


@inlined
def near_boxes(own: Tiles, tile: int, others: Tiles, group: int, ruler: Ruler) -> int:
    near: int = bits(box_distances(own, tile, others, group, ruler.norm, False) <= ruler.maybe)
    return near


@inlined
def near_tiles(own: Tiles, tile: int, others: Tiles, group: int, wanted: int, ruler: Ruler) -> int:
    """Those of the wanted tiles of a group that may hold a neighbour of this tile's objects."""
    if wanted:
        wanted &= near_boxes(own, tile, others, group, ruler)
    if wanted:
        wanted &= adjacent_tiles(own, tile, others, group)
    return wanted


@inlined
def near_probes(own: Tiles, tile: int, others: Tiles, other: int, ruler: Ruler) -> int:
    """The objects of another tile that may be a neighbour of this tile's objects."""
    near: int = bits(point_distances(own, tile, others, other, ruler.norm, False) <= ruler.maybe)
    return near


@inlined
def is_small(tiles: Tiles, tile: int, norm: int) -> bool:
    """Whether a tile lies so often wholly inside a neighbourhood that testing for it pays."""
    diagonal = repeat(np.float32(0))
    for position in range(tiles.points.shape[1]):
        low, high = _box(tiles, tile, position)
        diagonal = add_gap(diagonal, high - low, norm)
    return bool(bits(diagonal < 0.7))


@inlined
def distances(own: Tiles, tile: int, others: Tiles, other: int, probe: int, norm: int) -> Lanes:
    """The distance from one object of another tile to each object of this one."""
    distance = load(own.start, (tile,))
    count = own.points.shape[1]
    lanes_at, probe_at = tile * count * WIDTH, other * count * WIDTH + probe
    if norm == PLAIN_EUCLIDEAN:  # The hottest loop of all, spelled out so that it has no branch.
        for step in range(count):
            point = item(others.points, probe_at + step * WIDTH)
            distance = add_square(distance, load(own.points, lanes_at + step * WIDTH) - point)
    else:
        for step in range(count):
            point = item(others.points, probe_at + step * WIDTH)
            distance = add_gap(distance, load(own.points, lanes_at + step * WIDTH) - point, norm)
    return distance


@inlined
def settle(ruler: Ruler, extra: int, tiles: Tiles, tile: int, doubtful: int, member: int) -> int:
    """Those of the doubtful lanes of a tile that are neighbours of `member`, in float64."""
    confirmed = 0
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        confirmed |= are_neighbors(ruler, extra, item(tiles.objects, (tile, lane)), member) << lane
    return confirmed


@inlined
def neighbor_bits(
    distance: Lanes, ruler: Ruler, extra: int, tiles: Tiles, tile: int, member: int
) -> int:
    """The lanes of a tile that are neighbours of `member`, given their float32 distances."""
    sure: int = bits(distance <= ruler.sure)
    doubtful = bits(distance <= ruler.maybe) ^ sure
    if doubtful:
        sure |= settle(ruler, extra, tiles, tile, doubtful, member)
    return sure


@inlined
def tiles_of_class(tiles: Tiles, group: int, label: int) -> int:
    starts = tiles.class_starts
    return tiles_between(group, item(starts, label), item(starts, label + 1))
