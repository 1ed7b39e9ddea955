"""A quick guess at which attributes would help a set, from each object's nearest neighbours.

An attribute is promising if the neighbours that mislead about an object lie further from it on
that attribute than the others. This is the slope of the squared error in the attribute's weight.
"""

from collections.abc import Sequence

import numpy as np

from duckrough.granulation.scans.nested import Neighbors, capped_gap, joined
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    bits,
    count_bits,
    item,
    larger,
    load,
    lowest_bit,
    magnitude,
    repeat,
    smaller,
    store,
)
from duckrough.runtime.workers import Workers

NEAREST = 32
_BLOCK = 256  # Objects whose slopes are summed together, however many threads there are.


def error_slopes(
    neighbors: Neighbors,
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

    def block(index: int) -> Array:
        slopes = np.zeros(len(caps), np.float32)
        distances = aligned_empty((neighbors.coordinates.shape[1],), np.float32)
        nearest = np.empty(size, np.int64)
        _add_slopes(
            neighbors, rows, caps, decisions, chosen, index * _BLOCK, distances, nearest, slopes
        )
        return slopes

    cost = size * (size * (len(chosen) + 8) // 8 + NEAREST * len(caps) // 4)
    total: Array = np.sum(workers.each(block, -(-size // _BLOCK), cost), axis=0)
    return total[: len(neighbors.caps)]


@inlined
def _count_within(distances: Array, limit: float) -> int:
    count = 0
    for first in range(0, len(distances), WIDTH):
        count += count_bits(bits(load(distances, first) <= limit))
    return count


@inlined
def _find_nearest(distances: Array, own: int, nearest: Array) -> int:
    """About NEAREST objects, spread evenly over the smallest ball that holds as many."""
    low, high = 2.0**-12, 2.0**4
    for _ in range(7):
        middle = np.sqrt(low * high)
        if _count_within(distances, middle) >= NEAREST:
            high = middle
        else:
            low = middle
    count = 0
    for first in range(0, len(distances), WIDTH):
        mask = bits(load(distances, first) <= high)
        while mask:
            nearest[count] = first + lowest_bit(mask)
            count += 1
            mask &= mask - 1
    step, kept = max(count // NEAREST, 1), 0
    for position in range(own % step, count, step):
        nearest[kept] = nearest[position]
        kept += 1
    return kept


@inlined
def _vote(decisions: Array, is_classes: bool, own: int, other: int) -> float:
    if is_classes:
        return 1.0 if decisions[other] == decisions[own] else 0.0
    return float(decisions[other])


@kernel
def _add_slopes(
    neighbors: Neighbors,
    rows: Array,
    caps: Array,
    decisions: Array,
    attributes: Array,
    start: int,
    distances: Array,
    nearest: Array,
    slopes: Array,
) -> None:
    size, is_classes, norm = len(decisions), len(neighbors.priors) > 1, neighbors.norm
    for own in range(start, min(start + _BLOCK, size)):
        for first in range(0, len(distances), WIDTH):
            store(distances, first, repeat(np.float32(0)))
        for attribute in attributes:
            offset, cap = attribute * len(distances), caps[attribute]
            value = item(neighbors.coordinates, offset + own)
            for first in range(0, len(distances), WIDTH):
                gap = capped_gap(load(neighbors.coordinates, offset + first) - value, cap, norm)
                store(distances, first, joined(load(distances, first), gap, norm))
        distances[size:] = distances[own] = np.inf
        others = nearest[: _find_nearest(distances, own, nearest)]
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
