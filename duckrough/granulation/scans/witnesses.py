"""Which objects still have a conflict with each candidate added. One witness settles an object.

As in F2HARNRS only boundary objects take part. As in EasiFFRA pairs of one class are skipped,
the nearest tiles come first, and one conflict settles both of its objects.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry import reach
from duckrough.granulation.geometry.estimates import layered_if_cheap
from duckrough.granulation.geometry.ruler import Ruler, add_gap
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied, tile_columns
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT, single_counts
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, item, load, lowest_bit, store

_RINGS = (0.0, 0.05, 0.25, np.inf)  # Shares of the radius, in the ruler's units.


class _WitnessScan(NamedTuple):
    tiles: Tiles
    ruler: Ruler
    candidates: Array
    columns: Array  # [tile, candidate, lane]
    settled: Array  # [tile, candidate]: a bit for each object that has been another's witness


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
        scan = _WitnessScan(
            tiles, space.ruler(attributes, candidates), np.array(candidates), columns, settled
        )
        cost = len(objects) * (count * (2 + len(attributes)) + 100 * len(candidates))
        parts = workers.split(cost, count)
        masks = np.empty_like(settled)
        for part, found in enumerate(workers.gather(_find_part, (scan,), parts)):
            masks[part::parts] = found
        flags = np.unpackbits(masks.T.copy().view(np.uint8), axis=1, bitorder="little")
        held = occupied(tiles)
        conflicted[:, tiles.objects[held]] = flags.compress(held.ravel(), axis=1)
    return conflicted


def _find_part(scan: _WitnessScan, part: int, parts: int) -> Array:
    own = np.arange(part, len(scan.settled), parts)
    unsettled = np.repeat((1 << scan.tiles.sizes[own, None]) - 1, len(scan.candidates), axis=1)
    gaps, buffer = (
        aligned_empty((rows, WIDTH), np.float32) for rows in (len(scan.tiles.low), WIDTH)
    )
    _find(scan, own, gaps, buffer, unsettled)
    return np.asarray(~unsettled, np.uint32)


@inlined
def _meet(
    scan: _WitnessScan, tile: int, other: int, needing: int, buffer: Array, unsettled: Array
) -> int:
    """Seek witnesses for some objects of a tile in another. Gives those that still need one."""
    tiles, ruler, candidates, columns, settled = scan
    probes, live = needing & reach.near_probes(tiles, other, tiles, tile, ruler), 0
    while probes:
        probe, probes = lowest_bit(probes), probes & probes - 1
        distance = reach.distances(tiles, other, tiles, tile, probe, ruler.norm)
        store(buffer, (probe,), distance)
        live |= (bits(distance <= ruler.maybe) != 0) << probe
    needing *= not live
    for position in range(len(candidates) if live else 0):
        probes, witnesses = unsettled[position] & live, 0
        while probes:
            probe, probes = lowest_bit(probes), probes & probes - 1
            difference = load(columns, (other, position)) - item(columns, (tile, position, probe))
            distance = add_gap(load(buffer, (probe,)), difference, ruler.norm)
            member = item(tiles.objects, (tile, probe))
            hits = reach.neighbor_bits(distance, ruler, candidates[position], tiles, other, member)
            unsettled[position] &= ~((hits != 0) << probe)
            witnesses |= hits
        if witnesses:
            # Threads may overwrite each other's marks here. A lost mark costs time, never truth.
            settled[other, position] |= witnesses
        needing |= unsettled[position]
    return needing


@kernel
def _find(scan: _WitnessScan, own: Array, gaps: Array, buffer: Array, unsettled: Array) -> None:
    tiles, ruler = scan.tiles, scan.ruler
    for index, tile in enumerate(own):
        inner, needing = np.float32(-1), 0
        for position in range(len(scan.candidates)):
            unsettled[index, position] &= ~np.int64(scan.settled[tile, position])
            needing |= unsettled[index, position]
        for ring in _RINGS:
            outer = min(np.float32(ring), ruler.maybe)
            for group in range(len(gaps)):
                near = reach.tiles_between(group, 0, len(tiles.sizes))
                near &= ~reach.tiles_of_class(tiles, group, tiles.labels[tile])
                if not (near and needing):
                    continue
                if inner < 0:
                    boxes = reach.box_distances(tiles, tile, tiles, group, ruler.norm, False)
                    store(gaps, (group,), boxes)
                near &= bits(load(gaps, (group,)) <= outer) & bits(load(gaps, (group,)) > inner)
                near &= reach.adjacent_tiles(tiles, tile, tiles, group)
                while near and needing:
                    other, near = group * WIDTH + lowest_bit(near), near & near - 1
                    needing = _meet(scan, tile, other, needing, buffer, unsettled[index])
            inner = outer
