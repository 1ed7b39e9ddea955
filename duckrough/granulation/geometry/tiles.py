"""Objects sorted by class, then cut into tiles of 32, each with a box and a range of layers.

A tile fills the lanes of one vector. The boxes of 32 tiles, a group, do the same.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.layers import ANY_LAYER
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.splitting import positions_to_split
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH

# Thin layers are joined into bands, because a short run makes loose and half-empty tiles.
_OBJECTS_PER_BAND = 2048
_LAST_LAYER = 2**30
_FEWEST_BLOCKS = 64  # Fewer long blocks would not share out evenly among the threads.
_SPREAD_SAMPLE = 16  # Objects that choose the attribute to split on.


class Tiles(NamedTuple):
    objects: Array  # [tile, lane]. Spare lanes repeat the tile's first object.
    points: Array  # [tile, attribute, lane]
    start: Array  # [tile, lane]. Where a distance starts: 0, or infinity in a spare lane.
    sizes: Array  # [tile]
    labels: Array  # [tile]
    class_starts: Array  # Class c has the tiles from class_starts[c] to class_starts[c + 1].
    split: Array  # The positions of the attributes that tiles were split on, or of all.
    low: Array  # [group, attribute, tile in group]
    high: Array
    first_layer: Array  # [group, tile in group]
    last_layer: Array


def make_tiles(
    space: Space,
    attributes: Sequence[int],
    objects: Array | None = None,
    layers: Array | None = None,
    compact: bool = True,
    by_class: bool = True,
    splits_all: bool = False,
) -> Tiles:
    """Tile some objects, or all. `layers` has a key for each object of the space.

    Without `compact` the boxes are loose, which suits a large side that meets only a few tiles.
    Only then are objects sorted by layer: compact tiles of a thin layer have larger boxes.
    Without `by_class` all objects count as of the first class, so many classes cost no more.
    `splits_all` suits a search for the nearest objects, whose reach is not delta.
    """
    chosen, classes = np.array(attributes, np.int64), len(space.table.classes)
    object_labels = space.table.labels * by_class
    order, run_starts = _sort_into_runs(
        object_labels, classes, objects, None if compact else layers
    )
    split = np.arange(len(chosen)) if splits_all else positions_to_split(space, attributes)
    runs = len(run_starts) - 1
    first_tiles = np.zeros(runs + 1, np.int64)
    np.cumsum(-(-np.diff(run_starts) // WIDTH), out=first_tiles[1:])
    count = int(first_tiles[-1])
    groups = -(-count // WIDTH)
    labels = np.repeat(object_labels[order[run_starts[:-1]]], np.diff(first_tiles))
    tiles = Tiles(
        objects=np.empty((count, WIDTH), np.int32),
        points=aligned_empty((count, len(chosen), WIDTH), np.float32),
        start=aligned_empty((count, WIDTH), np.float32),
        sizes=np.empty(count, np.int64),
        labels=labels,
        class_starts=np.searchsorted(labels, np.arange(classes + 1)),
        split=split,
        low=np.zeros((groups, len(chosen), WIDTH), np.float32),
        high=np.zeros((groups, len(chosen), WIDTH), np.float32),
        first_layer=np.zeros((groups, WIDTH), np.int32),
        last_layer=np.full((groups, WIDTH), _LAST_LAYER, np.int32),
    )
    coordinates = space.coordinates

    def fill_run(run: int) -> None:
        members = order[run_starts[run] : run_starts[run + 1]]
        if compact and len(split):
            _split(
                coordinates,
                coordinates.view(np.int32),
                chosen[split],
                members,
                np.empty(128, np.int64),
            )
        _fill(coordinates, chosen, members, first_tiles[run], tiles)

    space.workers.each(fill_run, runs, len(order) * (120 * compact + 6 * len(chosen)))
    return tiles if layers is None else with_layers(tiles, layers)


def with_layers(tiles: Tiles, layers: Array) -> Tiles:
    """The same tiles, each with the range of its objects' keys."""
    own, (first, last) = layers[tiles.objects], np.zeros((2, *tiles.first_layer.shape), np.int32)
    lowest = first.reshape(-1)[: len(own)] = own.min(axis=1)
    last.reshape(-1)[: len(own)] = np.where(lowest == ANY_LAYER, _LAST_LAYER, own.max(axis=1))
    return tiles._replace(first_layer=first, last_layer=last)


def tile_columns(tiles: Tiles, source: Array, attributes: Sequence[int]) -> Array:
    """source[attribute, object] laid out as [tile, attribute, lane]. NO_ATTRIBUTE gives zeros."""
    count, lanes = tiles.objects.shape
    columns = aligned_empty((count, len(attributes), lanes), source.dtype)
    _gather(source, np.array(attributes, np.int64), tiles.objects, columns)
    return columns


def columns_by_place(space: Space, tiles: Tiles, attributes: Sequence[int]) -> Array:
    """The coordinates as [attribute, tile, lane]. NO_ATTRIBUTE gives zeros."""
    whole = tiles._replace(objects=tiles.objects.reshape(1, -1))
    return tile_columns(whole, space.coordinates, attributes).reshape(-1, *tiles.objects.shape)


def in_blocks(tiles: Tiles) -> tuple[int, Tiles]:
    """The length of a *block*, and the same tiles, each with the box round its whole block.

    A block's tiles meet each group in turn, while the group is in the cache. Long blocks read it
    less often, and short ones share a small scan more evenly among the threads.
    """
    block = WIDTH if len(tiles.sizes) >= _FEWEST_BLOCKS * WIDTH else WIDTH // 4
    firsts = np.arange(0, WIDTH, block)
    low = np.minimum.reduceat(tiles.low, firsts, axis=2).repeat(block, axis=2)
    high = np.maximum.reduceat(tiles.high, firsts, axis=2).repeat(block, axis=2)
    return block, tiles._replace(low=low, high=high)


def without_attribute(tiles: Tiles, position: int) -> Tiles:
    """The same tiles with one attribute less. Their layers do not hold there."""
    points, low, high = (
        np.ascontiguousarray(np.delete(array, position, axis=1))
        for array in (tiles.points, tiles.low, tiles.high)
    )
    split = (tiles.split - (tiles.split > position))[tiles.split != position]
    layer = np.zeros_like(tiles.first_layer)
    return tiles._replace(
        points=points, split=split, low=low, high=high, first_layer=layer, last_layer=layer
    )


def occupied(tiles: Tiles) -> Array:
    """[tile, lane]: whether the lane holds an object of its own."""
    mask: Array = tiles.start == 0
    return mask


def _sort_into_runs(
    labels: Array, classes: int, objects: Array | None, layers: Array | None
) -> tuple[Array, Array]:
    """The objects in order of class and band of layers, and where each such run starts."""
    members = slice(None) if objects is None else objects
    keys = labels[members]
    bands = min(len(keys) // (_OBJECTS_PER_BAND * max(classes, 1)), 60)
    if layers is not None and bands > 1:
        own = layers[members]
        probe = np.sort(own[:: len(own) // 1024 + 1])
        keys = keys * bands + np.searchsorted(probe[np.arange(1, bands) * len(probe) // bands], own)
    # numpy sorts 16-bit keys by radix.
    order = np.argsort(keys.astype(np.min_scalar_type(classes * max(bands, 1))), kind="stable")
    sizes = np.bincount(keys)
    run_starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    return (order if objects is None else objects[order].astype(np.int64)), run_starts


@inlined
def _widest_attribute(
    coordinates: Array, attributes: Array, members: Array, lo: int, hi: int
) -> int:
    widest, widest_spread = attributes[0], -1.0
    step = (hi - lo) // _SPREAD_SAMPLE
    for attribute in attributes:
        total = squares = 0.0
        for index in range(_SPREAD_SAMPLE):
            value = np.float64(coordinates[attribute, members[lo + index * step] & 0xFFFFFFFF])
            total += value
            squares += value * value
        spread = squares * _SPREAD_SAMPLE - total * total
        if spread > widest_spread:
            widest, widest_spread = attribute, spread
    return int(widest)


@inlined
def _partition_at(keys: Array, lo: int, hi: int, middle: int) -> None:
    """Quickselect on distinct keys, without a branch that depends on them."""
    while lo < middle < hi:
        third = (hi - lo) // 3
        a, b, c = keys[lo + third // 2], keys[(lo + hi) // 2], keys[hi - 1 - third // 2]
        # The pivot is the median of three, but never the least key, so both sides shrink.
        pivot = max(min(a, b), min(max(a, b), c), min(a, b, c) + 1)
        boundary = np.uint64(lo)
        for index in range(np.uint64(lo), np.uint64(hi)):
            key = keys[index]
            keys[index] = keys[boundary]
            keys[boundary] = key
            boundary += np.uint64(key < pivot)
        if np.int64(boundary) <= middle:
            lo = int(np.int64(boundary))
        else:
            hi = int(np.int64(boundary))


@kernel
def _split(
    coordinates: Array, ranks: Array, attributes: Array, members: Array, stack: Array
) -> None:
    """Reorder members as the leaves of a k-d tree. `ranks` is the coordinates' bits."""
    stack[0], stack[1], depth = 0, len(members), 2
    while depth:
        depth -= 2
        lo, hi = stack[depth], stack[depth + 1]
        if hi - lo <= WIDTH:
            continue
        attribute = _widest_attribute(coordinates, attributes, members, lo, hi)
        for index in range(lo, hi):
            member = members[index] & 0xFFFFFFFF
            members[index] = np.int64(ranks[attribute, member]) << 32 | member
        unit = WIDTH**2 if hi - lo > WIDTH**2 else WIDTH  # So that groups are compact too.
        middle = lo + (hi - lo + unit - 1) // (2 * unit) * unit
        _partition_at(members, lo, hi, middle)
        stack[depth], stack[depth + 1], stack[depth + 2], stack[depth + 3] = middle, hi, lo, middle
        depth += 4
    for index in range(len(members)):
        members[index] &= 0xFFFFFFFF


@kernel
def _fill(
    coordinates: Array, attributes: Array, members: Array, first_tile: int, tiles: Tiles
) -> None:
    for offset in range(0, len(members), WIDTH):
        tile = first_tile + offset // WIDTH
        group, slot = tile // WIDTH, tile % WIDTH
        size = tiles.sizes[tile] = min(len(members) - offset, WIDTH)
        for lane in range(WIDTH):
            tiles.objects[tile, lane] = members[offset + (lane if lane < size else 0)]
            tiles.start[tile, lane] = 0 if lane < size else np.inf
        for position in range(len(attributes)):
            low, high, wildcards = np.float32(np.inf), np.float32(0), 0
            for lane in range(WIDTH):
                value = coordinates[attributes[position], np.uint32(tiles.objects[tile, lane])]
                tiles.points[tile, position, lane] = value
                low = value if value < low else low
                high = value if value > high else high
                wildcards += value != value
            tiles.low[group, position, slot] = -np.inf if wildcards else low
            tiles.high[group, position, slot] = np.inf if wildcards else high


@kernel
def _gather(source: Array, attributes: Array, objects: Array, columns: Array) -> None:
    for tile in range(len(objects)):
        for position in range(len(attributes)):
            attribute = attributes[position]
            for lane in range(objects.shape[1]):
                member = np.uint32(objects[tile, lane])
                columns[tile, position, lane] = (
                    0 if attribute == NO_ATTRIBUTE else source[attribute, member]
                )
