"""Lower bounds on the conflicts that each candidate attribute would leave, all in one pass.

A conflict survives a candidate when its gap there is within the radius that the chosen
attributes leave over. Gaps and radii are rounded to int16, always against survival, and the
candidates lie in the lanes, so a few instructions test one pair on 32 of them.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.geometry.ruler import CHEBYSHEV, MANHATTAN, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.kept_pairs import PairBuffer
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    Lanes,
    item,
    larger,
    load,
    magnitude,
    multiply_add,
    repeat,
    smaller,
    square_root,
    store,
    tally,
    to_int16,
    to_int32,
)

_TOP = 32000  # The highest position. A difference of two fits int16.
_FINEST_STEPS = 8192.0  # To a delta. Finer ones would show the rounding of float32.
_WIDEST_EXTENT = 128.0  # A wider attribute would coarsen the grid of all, so its bound is 0.
_BATCH = 1024  # Pairs whose radii stay in the first cache.


class Grid(NamedTuple):
    """The attributes in whole steps, in slabs of 32. One slab may stay in the cache."""

    positions: Array  # int16 [slab, object, attribute in it]
    steps: np.float32  # To one delta.
    fits: Array  # [attribute]


def make_grid(space: Space) -> Grid:
    size, extents = space.table.size, space.extents
    fits = extents <= _WIDEST_EXTENT
    steps = np.float32(min(_TOP / extents[fits].max(initial=1.0), _FINEST_STEPS))
    positions = aligned_empty((-(-len(extents) // WIDTH), size, WIDTH), np.int16)
    parts = -(-positions.size // 1_000_000)

    def fill(part: int) -> None:
        start, stop = size * part // parts, size * (part + 1) // parts
        _fill(space.coordinates, steps, start, stop, positions)

    space.workers.each(fill, parts, 2 * positions.size)
    return Grid(positions, steps, fits)


def lower_bounds(listed: ConflictList, grid: Grid, candidates: Array) -> Array:
    """For each candidate, at most the listed pairs that survive it."""
    ruler, parts, steps = listed.ruler, listed.parts, grid.steps
    # A short list takes all slabs in one call.
    slabs = grid.positions[:, None] if listed.size > 20_000 else grid.positions[None]
    tallies = np.zeros((len(parts), *slabs.shape[:2], WIDTH), np.int32)
    needed = np.unique(candidates // WIDTH) if len(slabs) > 1 else [0]

    def bound(step: int) -> None:
        slab, part = needed[step // len(parts)], step % len(parts)
        radii = np.empty(_BATCH, np.int16)
        _tally_survivors(parts[part], ruler, slabs[slab], steps, radii, tallies[part, slab])

    cycles = 15 * listed.size * len(needed) * slabs.shape[1]
    listed.space.workers.each(bound, len(needed) * len(parts), cycles)
    bounds: Array = tallies.sum(axis=0).ravel()[candidates] * grid.fits[candidates]
    return bounds


@kernel
def _fill(coordinates: Array, steps: np.float32, start: int, stop: int, positions: Array) -> None:
    for first in range(start, stop, 64):  # So that what is read and written stays in the cache.
        for column in range(len(coordinates)):
            at, slab = column * coordinates.shape[1], positions[column // WIDTH]
            for member in range(first, min(first + 64, stop)):
                position = item(coordinates, at + member) * steps + np.float32(0.5)
                # A value that matches anything may stand anywhere: the bound only gets lower.
                slab[np.uint64(member), column % WIDTH] = np.int16(
                    position if position < np.float32(_TOP + 1) else np.float32(0)
                )


@inlined
def _radii_left(distance: Lanes, ruler: Ruler, steps: np.float32) -> Lanes:
    """A gap of fewer grid steps than this surely keeps the pair neighbours."""
    left = larger(repeat(np.float32(2) - ruler.maybe) - distance, 0)  # The margin, below delta.
    if ruler.norm == CHEBYSHEV:
        left = smaller(left * np.float32(1e13), 1)
    elif ruler.norm != MANHATTAN:
        left = square_root(left)
    return to_int16(multiply_add(left, steps, -0.1))


@kernel
def _tally_survivors(
    pairs: PairBuffer,
    ruler: Ruler,
    positions: Array,
    steps: np.float32,
    radii: Array,
    tallies: Array,
) -> None:
    for start in range(0, pairs.size, _BATCH):
        size = min(pairs.size - start, _BATCH)
        for offset in range(0, size, WIDTH):
            store(radii, offset, _radii_left(load(pairs.distance, start + offset), ruler, steps))
        for slab in range(len(positions)):
            counts = repeat(np.int16(0))
            for index in range(size):
                first = load(positions, (slab, item(pairs.first, start + index)))
                second = load(positions, (slab, item(pairs.second, start + index)))
                counts = tally(counts, magnitude(first - second) < item(radii, index))
            store(tallies, (slab,), load(tallies, (slab,)) + to_int32(counts))
