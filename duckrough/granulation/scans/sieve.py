"""Finds, in one pass over many points, all that may be neighbours of a few fixed probes.

It indexes the probes, where `NearbyPoints` indexes the points, so it suits points that are met
only once. It too may find too many, but never too few.

Each axis is cut into bins, and a bin has one bit for each probe that reaches it. A point is
compared only with the probes whose bits are set in all of its bins.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reflection import Axes, Reflection, place_of
from duckrough.granulation.geometry.ruler import add_gap
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, item, load, lowest_bit, repeat
from duckrough.table.encoded import DecisionTable

# A step is a look at the bins of 1,024 probes, or a comparison with 32. To index a point costs
# about this many.
_MOST_STEPS = 32
_BINS_PER_DELTA = 8
_BINS = 512  # They repeat along the axis.
_EVERYWHERE = _BINS  # The bin of a value that matches anything.
_MOST_BINNED_AXES = 16  # It bounds the memory. Further axes count in the comparison alone.
_STAGE = 4  # After this many attributes, most probes are out of reach.


class _Mesh(NamedTuple):
    axes: Axes
    probes: Array  # float32 [tile, attribute, lane]
    reached: Array  # int32 [group, axis, bin, tile of the group]: a bit for each lane
    norm: int
    reach: np.float32


class Sieve:
    def __init__(self, probes: DecisionTable, delta: float, metric: str) -> None:
        self._mesh: _Mesh | None = None
        groups, binned = -(-probes.size // WIDTH**2), min(probes.width, _MOST_BINNED_AXES)
        if groups <= _MOST_STEPS:
            reflection = Reflection(probes, delta, metric)
            lanes, reached = (
                reflection.in_lanes(probes),
                np.zeros((groups, binned, _BINS + 1, WIDTH), np.int32),
            )
            self._mesh = _Mesh(reflection.axes, lanes, reached, reflection.norm, reflection.reach)
            _fill_bins(self._mesh, probes.size)

    def near(self, points: Array, columns: Array) -> Array | None:
        """Positions among `points`, which are [point, column]. Each axis is one of the columns.

        Once an index has proved to be quicker, it gives only None.
        """
        mesh, found, points = self._mesh, np.zeros(len(points), bool), points.view()
        points.flags.writeable = False  # Or else numba would compile for both kinds.
        place = np.empty(len(columns), np.float32)
        if mesh and _mark(mesh, points, points.view(np.uint64), columns, place, found):
            return np.flatnonzero(found)
        self._mesh = None
        return None


@inlined
def _bin_of(place: float) -> int:
    return int(place * _BINS_PER_DELTA)


@kernel
def _fill_bins(mesh: _Mesh, probe_count: int) -> None:
    for probe in range(probe_count):
        tile, bit = probe // WIDTH, np.int32(1 << probe % WIDTH)
        for axis in range(mesh.reached.shape[1]):
            place, first, last = mesh.probes[tile, axis, probe % WIDTH], 0, _BINS - 1
            if place == place:
                first, last = _bin_of(place - mesh.reach), _bin_of(place + mesh.reach)
            for position in range(first, last + 1):
                mesh.reached[tile // WIDTH, axis, position & _BINS - 1, tile % WIDTH] |= bit
            mesh.reached[tile // WIDTH, axis, _EVERYWHERE, tile % WIDTH] |= bit


@inlined
def _reaches(mesh: _Mesh, place: Array, tile: int) -> bool:
    distance = repeat(np.float32(0))
    for axis in range(len(place)):
        distance = add_gap(distance, load(mesh.probes, (tile, axis)) - item(place, axis), mesh.norm)
        if axis % _STAGE == _STAGE - 1 and not bits(distance <= mesh.reach):
            return False
    return bool(bits(distance <= mesh.reach))


@inlined
def _tiles_in_bins(mesh: _Mesh, place: Array, group: int) -> int:
    """A bit for each tile of the group that has a probe in all of the point's bins."""
    probes = repeat(np.int32(-1))
    for axis in range(mesh.reached.shape[1]):
        own = item(place, axis)
        position = _bin_of(own) & _BINS - 1 if own == own else _EVERYWHERE
        probes = probes & load(mesh.reached, (group, axis, position))
    tiles: int = bits(probes != 0)
    return tiles


@kernel
def _mark(
    mesh: _Mesh, points: Array, raw: Array, columns: Array, place: Array, found: Array
) -> bool:
    """False if it has run out of steps."""
    steps_left = _MOST_STEPS * len(found)
    for point in range(len(found)):
        for axis in range(len(place)):
            cell = point * points.shape[1] + item(columns, axis)
            place[axis] = place_of(mesh.axes, axis, item(points, cell), item(raw, cell))
        group, is_near = 0, False
        while group < len(mesh.reached) and not is_near:
            tiles = _tiles_in_bins(mesh, place, group)
            while tiles and not is_near:
                is_near = _reaches(mesh, place, group * WIDTH + lowest_bit(tiles))
                tiles, steps_left = tiles & tiles - 1, steps_left - 1
            group, steps_left = group + 1, steps_left - 1
        if steps_left < 0:
            return False
        found[point] = is_near
    return True
