"""A quick guess at which attributes would help a set, from each object's nearest neighbours.

An attribute is promising if the neighbours that mislead about an object lie further from it on
that attribute than the others. This is the slope of the squared error in the attribute's weight.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.predict.selection.nested import Voters, barred, capped_gap, joined
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    item,
    larger,
    load,
    magnitude,
    repeat,
    smaller,
    store,
)
from duckrough.runtime.workers import Workers

_JITTER = 2.0**-13  # Under the smallest squared radius.
_BLOCK = 256  # Objects whose slopes are summed together, however many threads there are.


class _Scratch(NamedTuple):
    jitter: Array
    distances: Array
    places: Array
    nearest: Array


def tie_breakers(count: int) -> Array:
    """What `own` adds to its distance from `other` is the item `own + other`."""
    return np.random.default_rng(0).random(count, np.float32) * np.float32(_JITTER)


def error_slopes(
    neighbors: Voters,
    rows: Array,
    caps: Array,
    decisions: Array,
    attributes: Sequence[int],
    workers: Workers,
) -> Array:
    """[attribute]: larger is more promising.

    `rows` is the neighbours' coordinates as [object, attribute], padded like `caps`.
    """
    chosen, size = np.array(attributes, np.int64), len(decisions)
    length = neighbors.coordinates.shape[1]
    jitter = tie_breakers(2 * length)

    def block(index: int) -> Array:
        slopes = np.zeros(len(caps), np.float32)
        distances = aligned_empty((length,), np.float32)
        buffer = _Scratch(jitter, distances, np.empty(WIDTH, np.float32), np.empty(WIDTH, np.int64))
        _add_slopes(neighbors, rows, caps, decisions, chosen, index * _BLOCK, buffer, slopes)
        return slopes

    cost = size * (size * (len(chosen) + 2) // 4 + WIDTH * len(caps) // 4)
    total: Array = np.sum(workers.each(block, -(-size // _BLOCK), cost), axis=0)
    return total[: len(neighbors.caps)]


@inlined
def _find_nearest(distances: Array, jitter: Array, places: Array, nearest: Array) -> int:
    """The nearest object of each lane. That needs no sort and no branch, and misses few."""
    least = repeat(np.float32(np.inf))
    for first in range(0, len(distances), WIDTH):
        distance = load(distances, first) + load(jitter, first)
        store(distances, first, distance)
        least = smaller(distance, least)
    place = repeat(np.float32(-1))
    for first in range(0, len(distances), WIDTH):
        shortfall = (least - load(distances, first)) * np.float32(1e30)
        place = larger(shortfall + np.float32(first), place)
    store(places, 0, place)
    count = 0
    for lane in range(WIDTH):
        nearest[count] = int(places[lane]) + lane
        count += places[lane] >= 0
    return count


@inlined
def _vote(decisions: Array, is_classes: bool, own: int, other: int) -> float:
    if is_classes:
        return 1.0 if decisions[other] == decisions[own] else 0.0
    return float(decisions[other])


@kernel
def _add_slopes(
    neighbors: Voters,
    rows: Array,
    caps: Array,
    decisions: Array,
    attributes: Array,
    start: int,
    buffer: _Scratch,
    slopes: Array,
) -> None:
    size, is_classes, norm = len(decisions), neighbors.priors.shape[1] > 1, neighbors.norm
    jitter, distances, places, nearest = buffer
    for own in range(start, min(start + _BLOCK, size)):
        for first in range(0, len(distances), WIDTH):
            distance = repeat(np.float32(0))
            for axis in range(len(neighbors.keys)):
                offset = axis * len(distances)
                keys = load(neighbors.keys, offset + first)
                distance = distance + barred(keys - item(neighbors.keys, offset + own))
            store(distances, first, distance)
        for attribute in attributes:
            offset, cap = attribute * len(distances), caps[attribute]
            value = item(neighbors.coordinates, offset + own)
            for first in range(0, len(distances), WIDTH):
                gap = capped_gap(load(neighbors.coordinates, offset + first) - value, cap, norm)
                store(distances, first, joined(load(distances, first), gap, norm))
        distances[size:] = distances[own] = np.inf
        others = nearest[: _find_nearest(distances, jitter[own:], places, nearest)]
        mean = 0.0
        for other in others:
            mean += _vote(decisions, is_classes, own, other)
        mean /= max(len(others), 1)
        error = (_vote(decisions, is_classes, own, own) - mean) / max(len(others), 1)
        if error == 0:
            continue
        for other in others:
            weight = error * (mean - _vote(decisions, is_classes, own, other))
            for first in range(0, len(caps), WIDTH):
                difference = load(rows, own * len(caps) + first) - load(
                    rows, other * len(caps) + first
                )
                gap = smaller(larger(magnitude(difference), 0), load(caps, first))
                store(slopes, first, load(slopes, first) + gap * weight)
