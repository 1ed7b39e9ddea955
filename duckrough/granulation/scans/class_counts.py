"""The lower and upper approximations of all classes, in one scan however many they are."""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry.reach import is_small, near_tiles, tiles_between
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles
from duckrough.granulation.scans.probes import (
    BATCH,
    Probes,
    collect_probes,
    excess_at,
    measure_probes,
)
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, item, load, lowest_bit, store, tally

SHARE_SLACK = 1e-9  # An object is positive when S >= beta * N - SHARE_SLACK.


def approximation_sizes(space: Space, attributes: Sequence[int], beta: float) -> Array:
    """Two rows by class: the objects in its lower approximation, and in its upper one."""
    tiles = make_tiles(space, attributes, by_class=False)
    count, table = len(tiles.sizes), space.table
    parts = space.workers.split(count * table.size * (6 + len(attributes)), count)
    shared = (tiles, table.labels[tiles.objects], len(table.classes), space.ruler(attributes), beta)
    return space.workers.total(_approximate_part, shared, parts)


def _approximate_part(
    tiles: Tiles, labels: Array, classes: int, ruler: Ruler, beta: float, part: int, parts: int
) -> Array:
    own, sizes = np.arange(part, len(tiles.sizes), parts), np.zeros((2, classes), np.int64)
    counts = np.zeros((classes, WIDTH), np.int32), np.zeros(classes, np.int32)
    _approximate(tiles, labels, ruler, beta, own, Probes.allocate(), *counts, sizes)
    return sizes


@inlined
def _count_by_class(
    tiles: Tiles,
    tile: int,
    group: int,
    labels: Array,
    ruler: Ruler,
    probes: Probes,
    by_lane: Array,
    by_tile: Array,
) -> None:
    """`by_tile` takes the probes that are neighbours of every lane."""
    near = near_tiles(tiles, tile, tiles, group, tiles_between(group, 0, len(tiles.sizes)), ruler)
    count, whole_probes = collect_probes(
        tiles, tile, tiles, group, near, ruler, is_small(tiles, tile, ruler.norm), probes
    )
    while whole_probes and near:
        slot = lowest_bit(near)
        near &= near - 1
        whole = item(probes.whole_masks, slot)
        while whole:
            by_tile[np.uint32(item(labels, (group * WIDTH + slot, lowest_bit(whole))))] += 1
            whole &= whole - 1
    for start in range(0, count, BATCH):
        for index in range(measure_probes(tiles, tile, tiles, ruler, probes, start, count)[-1]):
            place, excess = excess_at(probes.batch, index)
            label = item(labels, place)
            store(by_lane, (label,), tally(load(by_lane, (label,)), excess < 0))


@kernel
def _approximate(
    tiles: Tiles,
    labels: Array,
    ruler: Ruler,
    beta: float,
    own: Array,
    probes: Probes,
    by_lane: Array,
    by_tile: Array,
    sizes: Array,
) -> None:
    for tile in own:
        for group in range(len(tiles.low)):
            _count_by_class(tiles, tile, group, labels, ruler, probes, by_lane, by_tile)
        for lane in range(tiles.sizes[tile]):
            neighbors, own_label = 0, labels[tile, lane]
            for label in range(len(by_tile)):
                by_lane[label, lane] += by_tile[label]
                neighbors += by_lane[label, lane]
            least = beta * neighbors - SHARE_SLACK
            sizes[0, own_label] += by_lane[own_label, lane] >= least
            for label in range(len(by_tile)):
                # The upper approximation is what the other classes together cannot claim.
                sizes[1, label] += (label == own_label) | (neighbors - by_lane[label, lane] < least)
        by_lane[:], by_tile[:] = 0, 0
