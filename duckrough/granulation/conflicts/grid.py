"""Attributes and radii in whole steps, always rounded so that a bound can only get lower."""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import CHEBYSHEV, MANHATTAN, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    Lanes,
    inverse_root_guess,
    larger,
    multiply_add,
    repeat,
    smaller,
    to_int16,
)

GRID_TOP = 32000
_FINEST_STEPS = 8192.0
_WIDEST_EXTENT = 128.0  # A wider attribute would coarsen the grid of all, so it gets no bound.


class Grid(NamedTuple):
    positions: Array  # int16 [object, attribute], padded to whole vectors
    steps: np.float32  # To one delta.
    fits: Array  # [attribute]


def make_grid(space: Space) -> Grid:
    fits = space.extents <= _WIDEST_EXTENT
    steps = np.float32(min(GRID_TOP / space.extents[fits].max(initial=1.0), _FINEST_STEPS))
    padded_width = -(-space.table.width // WIDTH) * WIDTH
    positions = aligned_empty((space.table.size, padded_width), np.int16)
    _fill(space.coordinates, steps, positions)
    return Grid(positions, steps, fits)


@kernel
def _fill(coordinates: Array, steps: np.float32, positions: Array) -> None:
    for member in range(len(positions)):
        for attribute in range(len(coordinates)):
            position = coordinates[attribute, member] * steps + np.float32(0.5)
            # A value that matches anything may stand anywhere: the bound only gets lower.
            positions[member, attribute] = np.int16(position) if position < GRID_TOP + 1 else 0


@inlined
def radii_left(distance: Lanes, ruler: Ruler, steps: np.float32) -> Lanes:
    """A gap of fewer grid steps than this surely keeps the pair neighbours."""
    left = larger(repeat(ruler.sure) - distance, np.float32(1e-20))
    if ruler.norm == CHEBYSHEV:
        return to_int16(smaller(left * np.float32(1e13), steps - np.float32(0.1)))
    if ruler.norm == MANHATTAN:
        return to_int16(multiply_add(left, steps, -0.1))
    # One Newton step comes within 0.2% of the root, always from below, and is quicker than it.
    inverse = inverse_root_guess(left)
    root = left * inverse
    return to_int16(
        multiply_add(root, multiply_add(root * inverse, -0.5 * steps, 1.5 * steps), -0.1)
    )
