"""Lower bounds on the conflicts that each candidate attribute would leave, all in one pass.

A conflict survives a candidate when its gap there is within the radius that the chosen
attributes leave over. Gaps and radii are rounded to int16, always against survival, so one
vector instruction tests twice as many pairs as in float32. The bounds are tight enough that
usually only the winner needs an exact count.
"""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.conflicts.grid import Grid, make_grid, radii_left
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, tile_columns
from duckrough.granulation.scans.probes import (
    BATCH,
    Probes,
    collect_probes,
    count_measured,
    live_probes,
    measure_probes,
)
from duckrough.granulation.scans.tile_scan import (
    BLOCK,
    BlockTotals,
    PairBuffer,
    Partners,
    TileScan,
    TileTotals,
    partner_tiles,
)
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    item,
    lane_sum,
    load,
    lowest_bit,
    magnitude,
    repeat,
    store,
    tally,
)

_BUFFERED_PROBES = 128
_LISTED_BATCH = 1024


class Bounds:
    def __init__(self, space: Space) -> None:
        self._space = space
        self.grid = make_grid(space)

    def from_tiles(
        self, scan: TileScan, candidates: Sequence[int], counting: bool = False
    ) -> tuple[Array, TileTotals]:
        """The bounds, and with `counting` the exact counts of the scan's own pairs."""
        even = [*candidates, *candidates[: len(candidates) % 2]]  # The kernel takes two at a time.
        columns = tile_columns(scan.tiles, self.grid.positions.T, even)
        steps = self.grid.steps
        shared = (scan.tiles, scan.ruler, scan.partners, scan.blocks, columns, steps, counting)
        parts = scan.parts(20 + 3 * (len(scan.attributes) + len(candidates)), scan.blocks)
        found = self._space.workers.gather(_bound_tiles_part, shared, parts)
        bounds = np.sum([part_bounds for part_bounds, _ in found], axis=0)[: len(candidates)]
        counts = scan.join_counts([part_counts for _, part_counts in found], scan.blocks)
        return np.where(self.grid.fits.take(candidates), bounds, 0), counts

    def from_list(self, listed: ConflictList) -> Array:
        """A bound for every attribute."""
        ruler, cost = (
            self._space.ruler(listed.attributes),
            listed.size * self.grid.positions.shape[1] / 8,
        )
        bounds = self._space.workers.each(
            lambda part: bound_listed(listed.parts[part], ruler, self.grid), len(listed.parts), cost
        )
        total: Array = np.sum(bounds, axis=0)
        return total


def bound_listed(pairs: PairBuffer, ruler: Ruler, grid: Grid) -> Array:
    bounds = np.zeros(grid.positions.shape[1], np.int64)
    radii, spilled = np.empty(_LISTED_BATCH, np.int16), np.empty(WIDTH, np.int16)
    _bound_listed(pairs, ruler, grid.positions, grid.steps, radii, spilled, bounds)
    return np.where(grid.fits, bounds[: len(grid.fits)], 0)


def _bound_tiles_part(
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    blocks: Array,
    columns: Array,
    steps: np.float32,
    counting: bool,
    part: int,
    parts: int,
) -> tuple[Array, BlockTotals]:
    own = blocks[part::parts].copy()
    bounds, counts = np.zeros(columns.shape[1], np.int64), np.zeros((len(own), BLOCK), np.int64)
    radii = aligned_empty((_BUFFERED_PROBES + BATCH, WIDTH), np.int16)
    offsets = np.empty(len(radii), np.int64)
    tested = _bound_tiles(
        tiles,
        ruler,
        partners,
        own,
        columns,
        steps,
        Probes.allocate(),
        radii,
        offsets,
        bounds,
        counts if counting else counts[:0],
    )
    return bounds, BlockTotals(counts, tested)


@inlined
def count_survivors(
    columns: Array, tile: int, radii: Array, offsets: Array, probes: int, bounds: Array
) -> None:
    """The inner loop: buffered probes against one tile, on each candidate."""
    for position in range(0, len(bounds), 2):
        first, second = load(columns, (tile, position)), load(columns, (tile, position + 1))
        first_count = second_count = repeat(np.int16(0))
        for probe in range(probes):
            radius, at = load(radii, (probe,)), item(offsets, probe) + position * WIDTH
            first_count = tally(first_count, magnitude(first - item(columns, at)) < radius)
            second_count = tally(
                second_count, magnitude(second - item(columns, at + WIDTH)) < radius
            )
        bounds[position] += lane_sum(first_count)
        bounds[position + 1] += lane_sum(second_count)


@kernel
def _bound_tiles(
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    blocks: Array,
    columns: Array,
    steps: np.float32,
    probes: Probes,
    radii: Array,
    offsets: Array,
    bounds: Array,
    counts: Array,
) -> int:
    tested = 0
    for number in range(len(blocks)):
        block = blocks[number]
        for group in range(partners.first[block] // WIDTH, len(tiles.low)):
            for tile in range(block, min(block + BLOCK, len(tiles.sizes))):
                near = partner_tiles(tiles, tile, partners, group, ruler)
                count, _ = collect_probes(tiles, tile, tiles, group, near, ruler, False, probes)
                buffered = 0
                tested += count * WIDTH
                for start in range(0, count, BATCH):
                    size = min(count - start, BATCH)
                    measure_probes(tiles, tile, tiles, ruler, probes, start, size)
                    if len(counts):
                        counts[number, tile - block] += count_measured(
                            tiles, tile, ruler, probes, start, size
                        )
                    live = live_probes(probes, size, ruler.sure)
                    while live:
                        index = lowest_bit(live)
                        live &= live - 1
                        place = np.int64(item(probes.places, start + index))
                        store(
                            radii,
                            (buffered,),
                            radii_left(load(probes.distances, (index,)), ruler, steps),
                        )
                        offsets[np.uint64(buffered)] = (place >> LANE_BITS) * len(
                            bounds
                        ) * WIDTH + (place & WIDTH - 1)
                        buffered += 1
                    if buffered >= _BUFFERED_PROBES or (buffered and start + size == count):
                        count_survivors(columns, tile, radii, offsets, buffered, bounds)
                        buffered = 0
    return tested


@kernel
def _bound_listed(
    pairs: PairBuffer,
    ruler: Ruler,
    grid: Array,
    steps: np.float32,
    radii: Array,
    spilled: Array,
    bounds: Array,
) -> None:
    """Here the lanes are attributes, and each pair takes one step."""
    width = grid.shape[1]
    for start in range(0, pairs.size, _LISTED_BATCH):
        size = min(pairs.size - start, _LISTED_BATCH)
        for offset in range(0, size, WIDTH):
            store(radii, offset, radii_left(load(pairs.distance, start + offset), ruler, steps))
        for column in range(0, width, WIDTH):
            counts = repeat(np.int16(0))
            for index in range(size):
                first = load(grid, item(pairs.first, start + index) * width + column)
                second = load(grid, item(pairs.second, start + index) * width + column)
                counts = tally(counts, magnitude(first - second) < item(radii, index))
            store(spilled, 0, counts)
            for lane in range(WIDTH):
                bounds[column + lane] += spilled[lane]
