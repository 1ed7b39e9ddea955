"""Lower bounds for the first rounds, in which tiles are much smaller than delta.

Adjacent tiles are joined into a cell. An object's distance to the far corner of a cell leaves one
radius for all of the cell's objects. Two entries of a running histogram then tell how many of them
survive a candidate, so a larger cell is quicker, and its bound is looser.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.conflicts.grid import GRID_TOP, Grid, radii_left
from duckrough.granulation.geometry.reach import point_distances
from duckrough.granulation.geometry.ruler import Ruler
from duckrough.granulation.geometry.tiles import Tiles, tile_columns
from duckrough.granulation.scans.tile_scan import Partners, TileScan, partner_tiles
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    bits,
    item,
    larger,
    load,
    lowest_bit,
    smaller,
    store,
)

_COARSER_BITS = 4  # Than the grid, so that a histogram stays in the first cache.
_TOP = GRID_TOP >> _COARSER_BITS
_MOST_TILES = 256  # In a cell. The survivors of one batch then fit int32.
_BATCH = 16


class Cells(NamedTuple):
    tiles: Tiles  # The box of a cell's first tile is that of the whole cell.
    spans: Array  # [cell]: its first tile, and the one after its last


class _Buffer(NamedTuple):
    others: Array  # The tiles that a cell meets,
    radii: Array  # and what is left of their objects' radii.
    below: Array  # [position]: the cell's objects before it
    windows: Array  # [start or end, tile in batch, lane]


def make_cells(scan: TileScan, side: float) -> Cells:
    """Cells with a mean side of at most that many deltas, or else of one tile."""
    tiles = scan.tiles._replace(low=scan.tiles.low.copy(), high=scan.tiles.high.copy())
    spans = np.empty((np.searchsorted(scan.partners.first, len(tiles.sizes)), 2), np.int64)
    return Cells(tiles, spans[: _join(tiles, side * len(scan.attributes), spans)])


def cell_bounds(scan: TileScan, cells: Cells, grid: Grid, candidates: Sequence[int]) -> Array:
    by_tile = tile_columns(scan.tiles, grid.positions.T, candidates)
    columns = np.right_shift(by_tile.swapaxes(0, 1), _COARSER_BITS, order="C")
    steps = grid.steps / np.float32(1 << _COARSER_BITS)
    shared = (cells, scan.tiles, scan.ruler, scan.partners, columns, steps)
    workers, count = scan.space.workers, len(cells.spans)
    parts = workers.split(count * len(candidates) * (scan.space.table.size + _TOP), count)
    return np.where(grid.fits.take(candidates), workers.total(_bound_part, shared, parts), 0)


def _bound_part(
    cells: Cells,
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    columns: Array,
    steps: np.float32,
    part: int,
    parts: int,
) -> Array:
    buffer = _Buffer(
        np.empty(len(tiles.sizes), np.int64),
        aligned_empty((len(tiles.sizes), WIDTH), np.int16),
        np.empty(_TOP + 2, np.int32),
        aligned_empty((2, _BATCH, WIDTH), np.int16),
    )
    bounds = np.zeros(len(columns), np.int64)
    own = cells._replace(spans=cells.spans[part::parts].copy())
    _bound(own, tiles, ruler, partners, columns, steps, buffer, bounds)
    return bounds


@kernel
def _join(tiles: Tiles, girth: float, spans: Array) -> int:
    """Join tiles for as long as the sides of their box add up to at most `girth`."""
    low, high, count, first = tiles.low, tiles.high, 0, 0
    for tile in range(len(spans)):
        group, slot, own_group, own_slot = (
            tile >> LANE_BITS,
            tile & WIDTH - 1,
            first >> LANE_BITS,
            first & WIDTH - 1,
        )
        joined = 0.0
        for position in range(low.shape[1]):
            joined += max(high[group, position, slot], high[own_group, position, own_slot])
            joined -= min(low[group, position, slot], low[own_group, position, own_slot])
        has_room = 0 < tile - first < _MOST_TILES and tiles.labels[tile] == tiles.labels[first]
        if has_room and joined <= girth:
            for position in range(low.shape[1]):
                at = (own_group, position, own_slot)
                low[at] = min(low[at], low[group, position, slot])
                high[at] = max(high[at], high[group, position, slot])
        else:
            first, count = tile, count + 1
        spans[count - 1, 0], spans[count - 1, 1] = first, tile + 1
    return count


@inlined
def _count_below(tiles: Tiles, first: int, stop: int, column: Array, below: Array) -> None:
    below[:] = 0
    for tile in range(first, stop):
        for lane in range(tiles.sizes[tile]):
            below[np.uint64(item(column, (tile, lane)) + 1)] += 1
    total = np.int32(0)
    for position in range(len(below)):
        total += below[position]
        below[position] = total


@inlined
def _survivors(column: Array, buffer: _Buffer, start: int, count: int) -> int:
    for index in range(count):
        positions = load(column, (item(buffer.others, start + index),))
        radii = load(buffer.radii, (start + index,))
        ends = smaller(positions + radii, _TOP + 1)
        store(buffer.windows, (0, index), smaller(larger(positions - radii + 1, 0), ends))
        store(buffer.windows, (1, index), ends)
    gained = lost = np.int32(0)
    for index in range(count * WIDTH):
        lost = np.int32(lost + item(buffer.below, np.uint16(item(buffer.windows, index))))
        gained = np.int32(
            gained + item(buffer.below, np.uint16(item(buffer.windows, _BATCH * WIDTH + index)))
        )
    return int(gained - lost)


@kernel
def _bound(
    cells: Cells,
    tiles: Tiles,
    ruler: Ruler,
    partners: Partners,
    columns: Array,
    steps: np.float32,
    buffer: _Buffer,
    bounds: Array,
) -> None:
    for cell in range(len(cells.spans)):
        first, count = cells.spans[cell, 0], 0
        for group in range(partners.first[first] // WIDTH, len(tiles.low)):
            near = partner_tiles(cells.tiles, first, partners, group, ruler)
            while near:
                other = group * WIDTH + lowest_bit(near)
                near &= near - 1
                farthest = point_distances(cells.tiles, first, tiles, other, ruler.norm, True)
                store(buffer.radii, (count,), radii_left(farthest, ruler, steps))
                buffer.others[np.uint64(count)] = other
                count += bits(farthest < ruler.sure) != 0
        for position in range(len(bounds) if count else 0):
            _count_below(tiles, first, cells.spans[cell, 1], columns[position], buffer.below)
            for start in range(0, count, _BATCH):
                bounds[position] += _survivors(
                    columns[position], buffer, start, min(count - start, _BATCH)
                )
