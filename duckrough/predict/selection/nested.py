"""What the objects in a dozen nested neighbourhoods say about each object, for many sets at once.

The squared radii are 1, 1/2, 1/4 and so on, so a float's exponent tells which of them hold a
pair. Neighbours come in runs that have the same decision, so the inner loop only counts. The
arithmetic is float32 without fused operations, which every CPU rounds alike.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import CHEBYSHEV, MANHATTAN, NO_ATTRIBUTE, PLAIN_EUCLIDEAN
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    WIDTH,
    Lanes,
    bits,
    exponents,
    item,
    larger,
    load,
    magnitude,
    repeat,
    smaller,
    store,
    tally,
    to_int32,
)
from duckrough.runtime.workers import Workers

RADII = 12
LONGEST_RUN = 120  # It must fit the int8 counters.
_BARRED = 1e6  # A distance past every radius, whatever is taken from it.
# How each change makes a set: it joins the attributes, leaves them, or joins the set before.
JOIN, LEAVE, GROW = range(3)


class Askers(NamedTuple):
    """The objects that are predicted."""

    coordinates: Array  # float32 [attribute, object], in widest radii, and padded to whole lanes
    keys: Array  # float32 [axis, object], padded: neighbours under 1 away on any axis have no say
    parts: Array  # [object]: its row of the neighbours' priors


class Voters(NamedTuple):
    """The objects that predict. Each run adds its value to one channel: a class, or the number."""

    coordinates: Array
    keys: Array
    caps: Array  # float32 [attribute]: the largest gap
    norm: int
    run_starts: Array
    run_channels: Array
    run_values: Array  # int32
    priors: Array  # [part, channel]
    prior_weight: float
    radii: int


class _Sets(NamedTuple):
    attributes: Array
    changes: Array
    mode: int


class _Buffer(NamedTuple):
    distances: Array  # [neighbour in run, lane]
    exponents: Array
    counts: Array  # [set, radius, lane]
    sums: Array  # [set, channel, radius, lane]
    factors: Array  # [radius, lane]


def padded(coordinates: Array) -> Array:
    width, size = coordinates.shape
    result = aligned_empty((width, -(-size // WIDTH) * WIDTH), np.float32)
    result[:, :size], result[:, size:] = coordinates, 0
    return result


def nested_estimates(
    points: Askers,
    neighbors: Voters,
    channels: Array,
    attributes: Sequence[int],
    changes: Sequence[int],
    workers: Workers,
    mode: int = JOIN,
) -> Array:
    """[change, k, object]: the neighbours' mean in the channel `channels[k, object]`.

    It starts as the prior. Each neighbourhood in turn, from the widest, corrects it by its own
    objects, against which the estimate so far weighs as `prior_weight` objects.
    """
    if mode == LEAVE and neighbors.norm == CHEBYSHEV:  # A maximum cannot be taken apart.
        found = []
        for change in changes:
            rest = list(attributes)
            if change != NO_ATTRIBUTE:
                rest.remove(change)
            found += [nested_estimates(points, neighbors, channels, rest, [NO_ATTRIBUTE], workers)]
        return np.concatenate(found)
    sets = _Sets(np.array(attributes, np.int64), np.array(changes, np.int64), mode)
    tiles = points.coordinates.shape[1] // WIDTH
    cost = tiles * int(neighbors.run_starts[-1]) * (4 * len(attributes) + 14 * len(changes))
    parts = workers.split(cost, tiles)
    found = workers.gather(_estimate_part, (points, neighbors, channels, sets), parts)
    return np.concatenate(found, axis=2)


def _estimate_part(
    points: Askers, neighbors: Voters, channels: Array, sets: _Sets, part: int, parts: int
) -> Array:
    tiles, count = points.coordinates.shape[1] // WIDTH, len(sets.changes)
    first, end = (tiles * index // parts * WIDTH for index in (part, part + 1))
    buffer = _Buffer(
        aligned_empty((LONGEST_RUN, WIDTH), np.float32),
        aligned_empty((LONGEST_RUN, WIDTH), np.int8),
        aligned_empty((count, RADII, WIDTH), np.int32),
        aligned_empty((count, neighbors.priors.shape[1], RADII, WIDTH), np.int32),
        np.empty((RADII, WIDTH)),
    )
    estimates = np.empty((count, len(channels), min(end, len(points.parts)) - first))
    _estimate(points, neighbors, channels, sets, first, buffer, estimates)
    return estimates


@inlined
def capped_gap(difference: Lanes, cap: float, norm: int) -> Lanes:
    """Squared, except in the Manhattan norm. A NaN difference is a match."""
    if norm == PLAIN_EUCLIDEAN:
        return smaller(difference * difference, cap * cap)
    gap = smaller(larger(magnitude(difference), 0), cap)
    return gap if norm == MANHATTAN else gap * gap


@inlined
def joined(distance: Lanes, gap: Lanes, norm: int) -> Lanes:
    return larger(distance, gap) if norm == CHEBYSHEV else distance + gap


@inlined
def barred(difference: Lanes) -> Lanes:
    """From a difference of keys: a distance that is 0 or past every radius."""
    return smaller(magnitude(difference) - np.float32(1), 0) * np.float32(-_BARRED)


@inlined
def _measure_run(
    points: Askers, neighbors: Voters, sets: _Sets, first: int, run: int, buffer: _Buffer
) -> None:
    start, norm = neighbors.run_starts[run], neighbors.norm
    size = neighbors.run_starts[run + 1] - start
    for axis in range(len(points.keys)):
        own = load(points.keys, axis * points.keys.shape[1] + first)
        offset = axis * neighbors.keys.shape[1] + start
        for other in range(size):
            distance = barred(own - item(neighbors.keys, offset + other))
            if axis:
                distance = distance + load(buffer.distances, (other,))
            store(buffer.distances, (other,), distance)
    for attribute in sets.attributes:
        own = load(points.coordinates, attribute * points.coordinates.shape[1] + first)
        offset, cap = attribute * neighbors.coordinates.shape[1] + start, neighbors.caps[attribute]
        for other in range(size):
            gap = capped_gap(own - item(neighbors.coordinates, offset + other), cap, norm)
            store(buffer.distances, (other,), joined(load(buffer.distances, (other,)), gap, norm))


@inlined
def _change_run(
    points: Askers,
    neighbors: Voters,
    change: int,
    mode: int,
    first: int,
    run: int,
    buffer: _Buffer,
) -> None:
    start, norm, attribute = neighbors.run_starts[run], neighbors.norm, max(change, 0)
    own = load(points.coordinates, attribute * points.coordinates.shape[1] + first)
    offset = attribute * neighbors.coordinates.shape[1] + start
    cap = neighbors.caps[attribute] * np.float32(change != NO_ATTRIBUTE)
    size = neighbors.run_starts[run + 1] - start
    if norm == PLAIN_EUCLIDEAN and mode == JOIN:  # The usual case, without a branch in its loop.
        for other in range(size):
            difference = own - item(neighbors.coordinates, offset + other)
            distance = load(buffer.distances, (other,)) + capped_gap(difference, cap, norm)
            store(buffer.exponents, (other,), exponents(distance))
        return
    for other in range(size):
        gap = capped_gap(own - item(neighbors.coordinates, offset + other), cap, norm)
        distance = load(buffer.distances, (other,))
        distance = distance - gap if mode == LEAVE else joined(distance, gap, norm)
        if mode == GROW:
            store(buffer.distances, (other,), distance)
        squared = distance * distance if norm == MANHATTAN else distance
        store(buffer.exponents, (other,), exponents(squared))


@inlined
def _count_run(neighbors: Voters, position: int, run: int, buffer: _Buffer) -> None:
    channel, value = neighbors.run_channels[run], neighbors.run_values[run]
    for radius in range(0, neighbors.radii, 4):
        first = second = third = fourth = repeat(np.int8(0))
        for other in range(neighbors.run_starts[run + 1] - neighbors.run_starts[run]):
            exponent = load(buffer.exponents, (other,))
            first = tally(first, exponent < -radius)
            second = tally(second, exponent < -radius - 1)
            third = tally(third, exponent < -radius - 2)
            fourth = tally(fourth, exponent < -radius - 3)
        _add(first, position, channel, radius, value, buffer)
        _add(second, position, channel, radius + 1, value, buffer)
        _add(third, position, channel, radius + 2, value, buffer)
        _add(fourth, position, channel, radius + 3, value, buffer)
        if not bits(fourth > 0):  # The smaller neighbourhoods are empty too.
            break


@inlined
def _add(
    found: Lanes, position: int, channel: int, radius: int, value: int, buffer: _Buffer
) -> None:
    count, at = to_int32(found), (position, channel, radius)
    store(buffer.counts, (position, radius), load(buffer.counts, (position, radius)) + count)
    store(buffer.sums, at, load(buffer.sums, at) + count * value)


@inlined
def _finish(
    neighbors: Voters, parts: Array, channels: Array, position: int, buffer: _Buffer, out: Array
) -> None:
    weight = neighbors.prior_weight
    for radius in range(neighbors.radii):
        for lane in range(WIDTH):
            buffer.factors[radius, lane] = 1 / (buffer.counts[position, radius, lane] + weight)
    for index in range(len(channels)):
        wanted, estimates = channels[index], out[index]
        for lane in range(len(parts)):
            estimates[lane] = neighbors.priors[parts[lane], wanted[lane]]
        for radius in range(neighbors.radii):  # Outermost, so that the lanes' chains overlap.
            for lane in range(len(parts)):
                total = item(buffer.sums, (position, wanted[lane], radius, lane))
                factor = item(buffer.factors, (radius, lane))
                estimates[lane] = (total + weight * estimates[lane]) * factor


@kernel
def _estimate(
    points: Askers,
    neighbors: Voters,
    channels: Array,
    sets: _Sets,
    start: int,
    buffer: _Buffer,
    estimates: Array,
) -> None:
    for done in range(0, estimates.shape[2], WIDTH):
        first, zeros = start + done, repeat(np.int32(0))
        for offset in range(0, buffer.counts.size, WIDTH):
            store(buffer.counts, offset, zeros)
        for offset in range(0, buffer.sums.size, WIDTH):
            store(buffer.sums, offset, zeros)
        for run in range(len(neighbors.run_values)):
            _measure_run(points, neighbors, sets, first, run, buffer)
            for position, change in enumerate(sets.changes):
                _change_run(points, neighbors, change, sets.mode, first, run, buffer)
                _count_run(neighbors, position, run, buffer)
        parts, wanted = points.parts[first : first + WIDTH], channels[:, first:]
        for position in range(len(sets.changes)):
            _finish(neighbors, parts, wanted, position, buffer, estimates[position, :, done:])
