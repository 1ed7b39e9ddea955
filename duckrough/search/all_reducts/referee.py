"""Checks a set of attributes against all pairs of objects, and names pairs that it fails to part.

The goal is met if no pair is left in conflict that all attributes part. Under `dependency` that
is asked only of pairs with an object of the positive region.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import distances, neighbor_bits
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, tile_columns
from duckrough.granulation.scans.neighbor_counts import neighbor_counts
from duckrough.granulation.scans.probes import (
    BATCH,
    Probes,
    collect_probes,
    excess_at,
    measure_probes,
)
from duckrough.granulation.scans.tile_scan import Sweep, TileScan, partner_tiles
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.hashing import row_hashes
from duckrough.runtime.lanes import LANE_BITS, WIDTH, bits, item, lowest_bit, store
from duckrough.search.all_reducts.demands import hardness, weigh

_MISSES_PER_TILE = 64  # After these a tile stops looking, so that a poor set costs little.
_PAIRS_WEIGHED = 256
_PAIRS_NAMED = 8


class _Check(NamedTuple):
    sweep: Sweep  # On the attributes that are checked.
    whole: Tiles  # The same tiles on all attributes,
    ruler: Ruler  # and their ruler.
    mattering: Array  # [tile]: the bits of its objects that matter


class Referee:
    def __init__(self, space: Space, is_kept: Array, positive_only: bool) -> None:
        self.space, self.is_kept = space, is_kept
        self._everything = range(space.table.width)
        self._ruler = space.ruler(self._everything)
        self.objects = _distinct_objects(space)
        self.matters = np.ones(space.table.size, bool)  # A pair counts if one of its objects does.
        if positive_only:
            neighbors, same_class = neighbor_counts(space, self._everything, self.objects)
            self.matters = neighbors == same_class

    def missed_pairs(self, members: Array) -> tuple[Array, Array]:
        """The needs and weights of a few that are hard to part. None are missed by a solution."""
        space, attributes = self.space, np.flatnonzero(members | self.is_kept).tolist()
        tiles = make_tiles(space, attributes, self.objects)
        scan = TileScan(space, attributes, tiles)
        whole = tiles._replace(points=tile_columns(tiles, space.coordinates, self._everything))
        mattering = self.matters[tiles.objects] @ (1 << np.arange(WIDTH))
        check = _Check(scan.sweep, whole, self._ruler, mattering)
        parts = scan.parts(8 + 3 * len(attributes) + space.table.width, scan.blocks)
        found = space.workers.gather(_missed_part, (check,), parts)
        first, second, distance = map(np.concatenate, zip(*found, strict=True))
        nearest = np.argsort(distance, kind="stable")[:_PAIRS_WEIGHED]
        needs, weights = weigh(self._ruler, self.is_kept, first[nearest], second[nearest])
        # Pairs that are equally hard are mostly the same demand.
        hardest = np.unique(hardness(needs, weights), return_index=True)[1][:_PAIRS_NAMED]
        return needs[hardest], weights[hardest]


def _distinct_objects(space: Space) -> Array:
    """The objects without most repeats, which would only demand the same again."""
    table = space.table
    keys = row_hashes([table.labels, *table.values], table.size)
    order = np.argsort(keys)
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    for values in (table.labels, *table.values.view(np.uint64)):
        repeats = repeats[values[order[repeats]] == values[order[repeats + 1]]]
    return np.sort(np.delete(order, repeats))


def _missed_part(check: _Check, part: int, parts: int) -> tuple[Array, Array, Array]:
    """For each object in a missed pair: itself, its nearest such enemy, and their distance."""
    tiles = check.sweep.tiles
    own = (check.sweep.blocks[part::parts, None] + np.arange(check.sweep.block)).ravel()
    own = own[own < len(tiles.sizes)]
    enemies = np.full((len(own), WIDTH), -1, np.int32)
    nearest = np.empty((len(own), 2 * WIDTH), np.float32)  # The second half is for the probe.
    _find(check, own, Probes.allocate(), enemies, nearest)
    missed = enemies >= 0
    return tiles.objects[own][missed], enemies[missed], nearest[:, :WIDTH][missed]


@inlined
def _note_misses(
    check: _Check, tile: int, place: int, hits: int, enemies: Array, nearest: Array
) -> bool:
    """Note those of a probe's neighbours in a tile that all attributes part from it."""
    _, whole, ruler, mattering = check
    if not mattering[place >> LANE_BITS] >> (place & WIDTH - 1) & 1:
        hits &= mattering[tile]
    if not hits:
        return False
    member = item(whole.objects, place)
    distance = distances(whole, tile, whole, place >> LANE_BITS, place & WIDTH - 1, ruler.norm)
    hits &= ~neighbor_bits(distance, ruler, NO_ATTRIBUTE, whole, tile, member)
    has_missed = hits != 0
    if has_missed:
        store(nearest, WIDTH, distance)
    while hits:
        lane = lowest_bit(hits)
        hits &= hits - 1
        if enemies[lane] < 0 or nearest[WIDTH + lane] < nearest[lane]:
            enemies[lane], nearest[lane] = member, nearest[WIDTH + lane]
    return has_missed


@kernel
def _find(check: _Check, own: Array, probes: Probes, enemies: Array, nearest: Array) -> None:
    sweep, tiles, ruler = check.sweep, check.sweep.tiles, check.sweep.ruler
    for row, tile in enumerate(own):
        misses = 0
        for group in range(sweep.first_partners[tile] // WIDTH, len(tiles.low)):
            near = partner_tiles(sweep, tile, group)
            count, _ = collect_probes(tiles, tile, tiles, group, near, ruler, False, probes)
            for start in range(0, count, BATCH):
                live = measure_probes(tiles, tile, tiles, ruler, probes, start, count)[-1]
                for index in range(live):
                    place, excess = excess_at(probes.batch, index)
                    hits = bits(excess < 0)
                    misses += _note_misses(check, tile, place, hits, enemies[row], nearest[row])
            if misses >= _MISSES_PER_TILE:
                break
