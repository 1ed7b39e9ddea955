"""Which objects still have a conflict with each candidate added. One witness settles an object.

As in F2HARNRS only boundary objects take part. As in EasiFFRA pairs of one class are skipped,
the nearest tiles come first, and one conflict settles both of its objects.
"""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry.reach import (
    adjacent_tiles,
    box_distances,
    distances,
    enemy_tiles,
    near_probes,
    neighbor_bits,
)
from duckrough.granulation.geometry.ruler import Ruler, add_gap
from duckrough.granulation.geometry.soundings import layered_if_cheap
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied, tile_columns
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT, single_counts
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, item, load, lowest_bit, store

_RINGS = (0.0, 0.05, 0.25, np.inf)  # Shares of the radius, in the ruler's units.


def boundary_with(
    space: Space, attributes: Sequence[int], objects: Array, candidates: Sequence[int]
) -> Array:
    """[candidate, object]: whether it has a conflict. Only pairs among `objects` count."""
    table, workers = space.table, space.workers
    conflicted = np.zeros((len(candidates), table.size), bool)
    if not len(attributes):

        def mark(position: int) -> None:
            neighbors, same_class, _ = single_counts(space, candidates[position])
            conflicted[position] = neighbors > same_class

        workers.each(mark, len(candidates), conflicted.size * SORT_CYCLES_PER_OBJECT)
    elif len(objects):
        tiles = layered_if_cheap(space, attributes, make_tiles(space, attributes, objects))
        count = len(tiles.sizes)
        columns = tile_columns(tiles, space.coordinates, candidates)
        settled = np.zeros((count, len(candidates)), np.uint32)
        shared = (
            tiles,
            space.ruler(attributes, candidates),
            np.array(candidates, np.int64),
            columns,
            settled,
        )
        cost = len(objects) * (count * (2 + len(attributes)) + 100 * len(candidates))
        parts = workers.split(cost, count)
        masks = np.empty_like(settled)
        for part, found in enumerate(workers.gather(_find_part, shared, parts)):
            masks[part::parts] = found
        flags = np.unpackbits(
            np.ascontiguousarray(masks.T).view(np.uint8), axis=1, bitorder="little"
        )
        held = occupied(tiles)
        conflicted[:, tiles.objects[held]] = flags.compress(held.ravel(), axis=1)
    return conflicted


def _find_part(
    tiles: Tiles,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    settled: Array,
    part: int,
    parts: int,
) -> Array:
    own = np.arange(part, len(tiles.sizes), parts)
    unsettled = np.empty((len(own), len(candidates)), np.int64)
    gaps = aligned_empty((len(tiles.low), WIDTH), np.float32)
    buffer = aligned_empty((WIDTH, WIDTH), np.float32)
    _find(tiles, ruler, candidates, columns, own, settled, gaps, buffer, unsettled)
    return (~unsettled).astype(np.uint32)


@inlined
def _meet(
    tiles: Tiles,
    tile: int,
    other: int,
    probes: int,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    settled: Array,
    buffer: Array,
    unsettled: Array,
) -> int:
    """Seek witnesses for some objects of a tile in another. Gives those that still need one."""
    live = needing = 0
    while probes:
        probe = lowest_bit(probes)
        probes &= probes - 1
        distance = distances(tiles, other, tiles, tile, probe, ruler.norm)
        store(buffer, (probe,), distance)
        live |= (bits(distance <= ruler.maybe) != 0) << probe
    if not live:
        return -1
    for position in range(len(candidates)):
        probes, witnesses = unsettled[position] & live, 0
        while probes:
            probe = lowest_bit(probes)
            probes &= probes - 1
            difference = load(columns, (other, position)) - item(columns, (tile, position, probe))
            distance = add_gap(load(buffer, (probe,)), difference, ruler.norm)
            member = item(tiles.objects, (tile, probe))
            hits = neighbor_bits(distance, ruler, candidates[position], tiles, other, member)
            unsettled[position] &= ~((hits != 0) << probe)
            witnesses |= hits
        if witnesses:
            # Threads may overwrite each other's marks here. A lost mark costs time, never truth.
            settled[other, position] |= witnesses
        needing |= unsettled[position]
    return needing


@kernel
def _find(
    tiles: Tiles,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    own: Array,
    settled: Array,
    gaps: Array,
    buffer: Array,
    unsettled: Array,
) -> None:
    for index in range(len(own)):
        tile, needing = own[index], 0
        for position in range(len(candidates)):
            unsettled[index, position] = (1 << tiles.sizes[tile]) - 1 & ~np.int64(
                settled[tile, position]
            )
            needing |= unsettled[index, position]
        inner = np.float32(-1)
        for ring in _RINGS:
            outer = min(np.float32(ring), ruler.maybe)
            for group in range(len(gaps)):
                near = enemy_tiles(tiles, tile, group)
                if not (near and needing):
                    continue
                if inner < 0:
                    store(
                        gaps, (group,), box_distances(tiles, tile, tiles, group, ruler.norm, False)
                    )
                near &= bits(load(gaps, (group,)) <= outer) & bits(load(gaps, (group,)) > inner)
                near &= adjacent_tiles(tiles, tile, tiles, group)
                while near and needing:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    probes = needing & near_probes(tiles, other, tiles, tile, ruler)
                    needing &= _meet(
                        tiles,
                        tile,
                        other,
                        probes,
                        ruler,
                        candidates,
                        columns,
                        settled,
                        buffer,
                        unsettled[index],
                    )
            inner = outer
