"""What the objects in a dozen nested neighbourhoods say about each object.

The squared radii are 1, 1/2, 1/4 and so on, so a float's exponent tells which of them hold a
pair. Neighbours come in runs that have the same decision, so the inner loop only counts. The
arithmetic is float32 without fused operations, which every CPU rounds alike.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import CHEBYSHEV, MANHATTAN
from duckrough.granulation.geometry.space import NORMS, Space
from duckrough.predict.response import Response
from duckrough.predict.standardizer import CATEGORY_GAP, LARGEST_GAP, Standardizer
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
from duckrough.table.encoded import DecisionTable

RADII = 12  # They span a factor of 45, from nearly all objects to nearly none.
# As so many objects weighs the estimate of a wider neighbourhood against the next one. A sharp
# pattern needs a small weight and a noisy one a large, so the weight that predicts best is used.
PRIOR_WEIGHTS = (5.0, 40.0)
_WIDEST_RADIUS = 4.0  # In standard deviations.
PRICE = 3.0  # The bits that an attribute must add to the merit. Noise seldom adds as many.
_LEVELS = 12  # A numeric decision is rounded to so many steps of a deviation, which make the runs.
_LONGEST_RUN = 120  # It must fit the int8 counters.
_VALUE_UNIT = 2.0**-10  # The scan sums a numeric decision as integers of this unit.
_BARRED = 1e6  # A distance past every radius.
_PART_COST = 2e6  # CPU cycles: about a millisecond, beside which the setup of a part is slight.
_PART_ESTIMATES = 50_000  # Objects times classes, which bounds the memory of a part of a scan.


class Placement(NamedTuple):
    """Where the objects lie, in units of the widest radius."""

    coordinates: Array  # [attribute, object]. NaN matches anything.
    caps: Array  # [attribute]: the largest gap
    metric: str
    radii: int

    @classmethod
    def standardized(cls, table: DecisionTable, metric: str) -> "Placement":
        """For all radii at once, so that dense and sparse regions each get a fitting one."""
        values = Standardizer.of(table.values)(table).values / _WIDEST_RADIUS
        values[table.categorical] = table.values[table.categorical]
        if not table.match_missing:
            values[np.isnan(values)] = -_BARRED
        caps = np.where(table.categorical, CATEGORY_GAP, LARGEST_GAP) / _WIDEST_RADIUS
        return cls(values.astype(np.float32), caps, metric, RADII)

    @classmethod
    def at(cls, table: DecisionTable, delta: float, metric: str, workers: Workers) -> "Placement":
        """For one radius. The margin keeps pairs at exactly delta together."""
        values = Space(table, delta * (1 + 1e-4), metric, workers).coordinates
        return cls(values, np.full(table.width, 2), metric, 1)


class _Voters(NamedTuple):
    """The objects that predict. Each run adds its value to one channel: a class, or the number."""

    points: Array  # float32 [axis of the blocks and then attribute, object]
    caps: Array  # float32 [attribute]
    norm: int
    run_starts: Array
    run_channels: Array
    run_values: Array  # int32


class Neighborhoods:
    """A sample of the objects serve as neighbours, but not of those that are alike to them."""

    def __init__(
        self, placement: Placement, response: Response, sample: Array, workers: Workers
    ) -> None:
        self._placement, self._all, self._workers = placement, response, workers
        self.objects = sample[np.argsort(response.values[sample], kind="stable")]
        self.response, self.size = response.take(self.objects), len(sample)
        self._keys, self._runs = response.blocks.keys(len(response.values)), _runs(self.response)
        self._unit = 1.0 if response.is_classes else _VALUE_UNIT
        self._priors = np.repeat(self.response.priors[:, None], len(response.values), axis=1)
        if not response.blocks.are_independent:  # They too must owe nothing to alike objects.
            (self._priors,) = self._means([], np.arange(len(response.values)))
        self._merit = cache(self._new_merit)

    def sample_estimates(self, attributes: Sequence[int]) -> Array:
        """[channel, object of the sample]"""
        if not attributes:
            return self._priors[:, self.objects]
        return _most_accurate(self._means(attributes, self.objects), self.response)

    def estimates(self, attributes: Sequence[int]) -> Array:
        """[channel, object]: for all objects, from their neighbours in the sample."""
        found, objects = self._priors[None], np.arange(len(self._all.values))
        if attributes:
            found = self._means(attributes, objects)
        if self._all.is_classes:  # The sample has more than its share of a rare class.
            found = found * (self._all.priors / self.response.priors)[:, None]
            found /= found.sum(axis=1, keepdims=True)
        return _most_accurate(found, self._all)

    def merit(self, attributes: Sequence[int]) -> float:
        """How much better the sample's objects predict each other on some attributes, in bits."""
        return self._merit(tuple(sorted(attributes))) - self._merit(())

    def _new_merit(self, attributes: tuple[int, ...]) -> float:
        own = self.response.own(self.sample_estimates(attributes))
        loss = float(self.response.losses(own).mean())
        return -self.size * (loss if self.response.is_classes else math.log2(loss + 1e-9) / 2)

    def _means(self, attributes: Sequence[int], objects: Array) -> Array:
        """[prior weight, channel, object]"""
        coordinates, caps, metric, radii = self._placement
        points, channels = np.vstack([self._keys, coordinates[[*attributes]]]), len(self._priors)
        caps, radii = caps[[*attributes]], radii if attributes else 1
        # Among many classes, the prior needs an object for each.
        weights = np.maximum(PRIOR_WEIGHTS, channels) if radii > 1 else np.ones(1)
        voters = _Voters(
            points.take(self.objects, axis=1), caps.astype(np.float32), NORMS[metric], *self._runs
        )

        def means_of(part: Array) -> Array:
            askers = aligned_empty((len(points), -(-len(part) // WIDTH) * WIDTH), np.float32)
            askers[:] = points[:, np.resize(part, askers.shape[1])]
            sums = np.zeros((radii, channels + 1, askers.shape[1]), np.int32)
            _sum_votes(askers, voters, aligned_empty((_LONGEST_RUN, WIDTH), np.int8), sums)
            means = np.tile(self._priors[:, part], (len(weights), 1, 1))
            _update_means(sums, self._unit, weights, means)
            return means

        cost = len(objects) * self.size * (len(points) + 3) / 8
        # The parts are the same for any number of threads, so that those change no digit.
        count = 1 + max(int(cost / _PART_COST), len(objects) * channels // _PART_ESTIMATES)
        parts = np.array_split(objects, count)
        return np.dstack(self._workers.each(lambda part: means_of(parts[part]), count, cost))


def _most_accurate(candidates: Array, response: Response) -> Array:
    return np.asarray(min(candidates, key=lambda own: response.losses(response.own(own)).sum()))


def _runs(response: Response) -> tuple[Array, Array, Array]:
    """Where each run of the sorted objects starts, its channel, and what each of them adds."""
    values = response.values
    levels = values if response.is_classes else np.rint(values * _LEVELS)
    places = np.arange(len(levels)) - np.searchsorted(levels, levels)
    starts = np.append(np.flatnonzero(places % _LONGEST_RUN == 0), len(levels))
    means = np.add.reduceat(values, starts[:-1]) / np.diff(starts)
    added = np.ones(len(means)) if response.is_classes else np.rint(means / _VALUE_UNIT)
    return starts, response.channels[starts[:-1]], added.astype(np.int32)


@inlined
def _squared_distances(askers: Array, first: int, voters: _Voters, voter: int) -> Lanes:
    distance, axes = repeat(np.float32(0)), len(askers) - len(voters.caps)
    for row in range(len(askers)):
        own = load(askers, row * askers.shape[1] + first)
        gap = magnitude(own - item(voters.points, row * voters.points.shape[1] + voter))
        if row < axes:  # Objects that are under 1 apart on any axis are alike.
            distance = distance + smaller(gap - np.float32(1), 0) * np.float32(-_BARRED)
            continue
        gap = smaller(larger(gap, 0), item(voters.caps, row - axes))
        if voters.norm == CHEBYSHEV:
            distance = larger(distance, gap * gap)
        else:
            distance = distance + (gap if voters.norm == MANHATTAN else gap * gap)
    return distance * distance if voters.norm == MANHATTAN else distance


@inlined
def _add(found: Lanes, voters: _Voters, run: int, first: int, sums: Array) -> None:
    counts, size = to_int32(found), sums.shape[1]
    own, last = voters.run_channels[run] * size + first, (len(sums) - 1) * size + first
    store(sums, own, load(sums, own) + counts * voters.run_values[run])
    store(sums, last, load(sums, last) + counts)


@kernel
def _sum_votes(askers: Array, voters: _Voters, powers: Array, sums: Array) -> None:
    """`sums` is [radius, channel, object]. A last channel counts the neighbours."""
    for first in range(0, askers.shape[1], WIDTH):
        for run in range(len(voters.run_values)):
            start = voters.run_starts[run]
            size = voters.run_starts[run + 1] - start
            for other in range(size):
                distances = _squared_distances(askers, first, voters, start + other)
                store(powers, (other,), exponents(distances))
            for radius in range(len(sums)):
                found = repeat(np.int8(0))
                for other in range(size):
                    found = tally(found, load(powers, (other,)) < -radius)
                if not bits(found > 0):  # The smaller neighbourhoods are empty too.
                    break
                _add(found, voters, run, first, sums[radius])


@kernel
def _update_means(sums: Array, unit: float, weights: Array, means: Array) -> None:
    """Each neighbourhood, from the widest on, corrects the `means` so far by its own objects."""
    for at, weight in enumerate(weights):
        for radius in range(len(sums)):
            for channel in range(means.shape[1]):
                own, votes, counts = means[at, channel], sums[radius, channel], sums[radius, -1]
                for row in range(len(own)):
                    own[row] = (weight * own[row] + unit * votes[row]) / (weight + counts[row])
