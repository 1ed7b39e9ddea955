"""Finds the points that may be neighbours of a few probes, in the probes' adjacent layers.

This is IARNGCE's scan. It needs no index, so it suits points that are met only once. Like
`NearbyPoints` it may find too many, but never too few.
"""

import numpy as np

from duckrough.granulation.geometry.layers import ANY_LAYER
from duckrough.granulation.geometry.ruler import add_gap
from duckrough.granulation.scans.nearby import Folding
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import WIDTH, bits, load, repeat
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

_STAGE = 4  # After this many attributes, most probes are out of reach.


class LayeredProbes:
    """Sorted by layer, so that a point meets one run of them."""

    def __init__(self, table: DecisionTable, layers: Array, delta: float, metric: str) -> None:
        order = np.argsort(layers, kind="stable")
        self._folding = Folding(delta, metric, table.width)
        # The spare lanes repeat the last probe.
        padded = np.pad(order, (0, -len(order) % WIDTH), mode="edge")
        self._probes = self._folding.in_lanes(table.take(padded), Workers())
        self._layers, firsts = np.unique(layers[order], return_index=True)
        self._starts = np.append(firsts, len(order))
        self._everywhere = int(np.count_nonzero(layers == ANY_LAYER))

    def adjacent(self, layers: Array) -> tuple[Array, Array]:
        """For each point, the first probe that it meets and the one after the last."""
        first = self._starts[np.searchsorted(self._layers, layers - 1)]
        stop = self._starts[np.searchsorted(self._layers, layers + 1, "right")]
        if self._everywhere:  # They come first, and meet every point.
            first[:], stop = 0, np.maximum(stop, self._everywhere)
        stop[layers == ANY_LAYER] = self._starts[-1]
        return first, stop

    def near(self, table: DecisionTable, first: Array, stop: Array) -> Array:
        """Whether each point may be a neighbour of one of its run of probes."""
        folding, found = self._folding, np.zeros(table.size, bool)
        places = np.empty(table.values.shape)
        folding.place(table, places, Workers())
        _mark(places, first, stop, self._probes, folding.norm, folding.reach, found)
        return found


@inlined
def _reaches(
    places: Array, point: int, probes: Array, block: int, norm: int, reach: np.float32
) -> bool:
    distance = repeat(np.float32(0))
    for position in range(len(places)):
        gap = load(probes, (block, position)) - np.float32(places[position, np.uint64(point)])
        distance = add_gap(distance, gap, norm)
        if position % _STAGE == _STAGE - 1 and not bits(distance <= reach):
            return False
    return bool(bits(distance <= reach))


@kernel
def _mark(
    places: Array,
    first: Array,
    stop: Array,
    probes: Array,
    norm: int,
    reach: np.float32,
    found: Array,
) -> None:
    for point in range(len(found)):
        for block in range(first[point] // WIDTH, (stop[point] + WIDTH - 1) // WIDTH):
            if _reaches(places, point, probes, block, norm, reach):
                found[point] = True
                break
