"""The climb's objective, the *merit*: how well each object's neighbours predict its decision."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from duckrough.granulation.geometry import ruler
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.predict.response import Response
from duckrough.predict.selection import nested
from duckrough.predict.selection.contrasts import error_slopes
from duckrough.predict.selection.nested import (
    GROW,
    JOIN,
    LEAVE,
    Askers,
    Voters,
    nested_estimates,
    padded,
)
from duckrough.predict.standardizer import CATEGORY_GAP, LARGEST_GAP, Standardizer
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

WIDEST_RADIUS = 4.0  # In standard deviations.
PRIOR_WEIGHT = 5.0  # In objects. Of many classes, each gets one.
_PRICE, _PRICE_IN_BITS = 0.4, 3.0  # For a merit in roots of probabilities, and one in bits.
_LEVELS = 12  # To a standard deviation of a numeric decision. A run has one level.
_REMEMBERED = 12  # Sets, whose estimates for the sample are kept.
_VALUE_UNIT = 2.0**-10  # The scan sums a numeric decision as integers of this unit.
_BATCH_SUMS = 512  # Sets times channels in one scan,
_BATCH_ESTIMATES = 4_000_000  # and that times objects.


@dataclass(frozen=True)
class Placement:
    """Where the objects lie, in units of the widest radius."""

    coordinates: Array
    caps: Array
    metric: str
    radii: int

    @classmethod
    def standardized(cls, table: DecisionTable, ordered: Array, metric: str) -> "Placement":
        """For all radii at once, so that dense and sparse regions each get a fitting one."""
        values = Standardizer.of(ordered)(table).values / WIDEST_RADIUS
        values[table.categorical] = table.values[table.categorical]
        if not table.match_missing:
            values[np.isnan(values)] = -1e6
        caps = np.where(table.categorical, CATEGORY_GAP, LARGEST_GAP) / WIDEST_RADIUS
        return cls(padded(values), caps.astype(np.float32), metric, nested.RADII)

    @classmethod
    def at(cls, table: DecisionTable, delta: float, metric: str, workers: Workers) -> "Placement":
        """For one radius. The margin keeps pairs at exactly delta together."""
        values = Space(table, delta * (1 + 1e-4), metric, workers).coordinates
        return cls(padded(values), np.full(table.width, 2, np.float32), metric, 1)

    @property
    def norm(self) -> int:
        if self.metric == "euclidean":
            return ruler.EUCLIDEAN if np.isnan(self.coordinates).any() else ruler.PLAIN_EUCLIDEAN
        return ruler.MANHATTAN if self.metric == "manhattan" else ruler.CHEBYSHEV


class Guide:
    """Scores sets of attributes on a sample. One that a set holds twice weighs twice."""

    def __init__(
        self, placement: Placement, response: Response, sample: Array, workers: Workers
    ) -> None:
        self._all, self.workers = response, workers
        self.objects = sample[np.argsort(response.values[sample], kind="stable")]
        self.response = response.take(self.objects)
        self.size, self.width = len(sample), len(placement.caps)
        self.is_nested = placement.radii > 1
        self._unit = 1.0 if response.is_classes else _VALUE_UNIT
        starts, values = _runs(self.response)
        keys = padded(response.blocks.keys(len(response.values)))
        self._all_points = Askers(placement.coordinates, keys, response.parts)
        self._neighbors = Voters(
            padded(placement.coordinates[:, self.objects]),
            padded(keys[:, self.objects]),
            placement.caps,
            placement.norm,
            starts,
            self.response.channels[starts[:-1]],
            values,
            self.response.part_priors / self._unit,
            max(PRIOR_WEIGHT, len(response.priors)) if self.is_nested else 1.0,
            placement.radii,
        )
        self._merits: dict[tuple[int, ...], float] = {(): 0.0}
        self._latest: dict[tuple[int, ...], Array] = {}
        self._slopes: dict[tuple[int, ...], Array] = {}

    @property
    def price(self) -> float:
        """What an attribute must add to the merit."""
        if not (self.is_nested and self.response.is_classes):
            return _PRICE_IN_BITS
        return _PRICE * math.sqrt(min(self.size / 1000, 1))  # Few objects have little to gain.

    def merit(self, attributes: Sequence[int]) -> float:
        key = tuple(sorted(attributes))
        if key not in self._merits:
            self.additions(attributes[:-1], attributes[-1:])
        return self._merits[key]

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
        """The merit with each candidate."""
        keys = [tuple(sorted([*chosen, candidate])) for candidate in candidates]
        return self._remembered(keys, chosen, candidates, JOIN)

    def removals(self, chosen: Sequence[int], leavers: Sequence[int]) -> Array:
        """The merit without each leaver, once."""
        keys = [tuple(sorted(without(chosen, leaver))) for leaver in leavers]
        return self._remembered(keys, chosen, leavers, LEAVE)

    def growth(self, attributes: Sequence[int]) -> Array:
        """The merit of the first attribute, of the first two, and so on."""
        keys = [tuple(sorted(attributes[: count + 1])) for count in range(len(attributes))]
        if not all(key in self._merits for key in keys):
            merits = self._merit(self._own(self._neighbors, [], attributes, GROW))
            self._merits = dict(zip(keys, merits.tolist(), strict=True)) | self._merits
        return np.array([self._merits[key] for key in keys])

    def terms(self, own: Array) -> Array:
        if not (self.is_nested and self.response.is_classes):
            return self.response.terms(own)
        # A root, unlike a logarithm, lets no single mislabelled object outweigh many others.
        terms: Array = 2 * (np.sqrt(own) - np.sqrt(self.response.own_baseline))
        return terms

    def slopes(self, chosen: Sequence[int]) -> Array:
        """[attribute]: a quick guess at how much more of it would add."""
        key = tuple(sorted(chosen))
        if key not in self._slopes:
            rows, caps = self._by_object
            decisions = self.response.values.astype(float)
            slopes = error_slopes(self._neighbors, rows, caps, decisions, chosen, self.workers)
            self._slopes[key] = slopes
        return self._slopes[key]

    def sample_estimates(self, attributes: Sequence[int]) -> Array:
        """[channel, object of the sample]"""
        if not attributes:
            return self.response.baseline
        key = tuple(sorted(attributes))
        if key not in self._latest:
            points = self._points(self._neighbors)
            found = self._estimates(points, self._neighbors, attributes, [NO_ATTRIBUTE], JOIN)[0]
            self._latest = dict([*self._latest.items()][-_REMEMBERED:]) | {key: found}
        return self._latest[key]

    def estimates(self, attributes: Sequence[int]) -> Array:
        """[channel, object]: for all objects, from their neighbours in the sample."""
        return next(self.each_estimates(attributes[:-1], attributes[-1:] or [NO_ATTRIBUTE], JOIN))

    def each_estimates(
        self, attributes: Sequence[int], changes: Sequence[int], mode: int
    ) -> Iterator[Array]:
        """The same for the set that each change makes."""
        step = max(min(_BATCH_ESTIMATES // self._all.observed.size, self._batch), 1)
        for start in range(0, len(changes), step):
            base = [*attributes, *changes[:start]] if mode == GROW else attributes
            batch = self._estimates(
                self._all_points, self._neighbors, base, changes[start : start + step], mode
            )
            if self._all.is_classes:  # The sample has more than its share of a rare class.
                batch *= (self._all.priors / self.response.priors)[:, None]
                batch /= batch.sum(axis=1, keepdims=True)
            yield from batch

    def at(self, placement: Placement) -> "Guide":
        return Guide(placement, self._all, self.objects, self.workers)

    @lazy_property
    def _by_object(self) -> tuple[Array, Array]:
        neighbors = self._neighbors
        return padded(neighbors.coordinates.T), padded(neighbors.caps[None])[0]

    @property
    def _batch(self) -> int:
        return max(_BATCH_SUMS // len(self.response.priors), 1)

    def _points(self, neighbors: Voters) -> Askers:
        return Askers(neighbors.coordinates, neighbors.keys, self.response.parts)

    def _estimates(
        self,
        points: Askers,
        neighbors: Voters,
        attributes: Sequence[int],
        changes: Sequence[int],
        mode: int,
    ) -> Array:
        channels = np.arange(len(self.response.priors))[:, None].repeat(len(points.parts), axis=1)
        estimates = nested_estimates(
            points, neighbors, channels, attributes, changes, self.workers, mode
        )
        estimates *= self._unit
        return estimates

    def _own(
        self,
        neighbors: Voters,
        attributes: Sequence[int],
        changes: Sequence[int],
        mode: int = JOIN,
    ) -> Array:
        points, channels = self._points(neighbors), self.response.channels[None]
        estimates: Array = nested_estimates(
            points, neighbors, channels, attributes, changes, self.workers, mode
        )[:, 0]
        return estimates * self._unit

    def _merit(self, own: Array) -> Array:
        if self.response.is_classes:
            return np.asarray(self.terms(own).sum(axis=1))
        # In bits, so that a step counts by the share of the remaining error that it takes.
        errors = ((self.response.values - own) ** 2).mean(axis=1) + 1e-9
        at_first = np.mean((self.response.values - self.response.own_baseline) ** 2) + 1e-9
        return np.asarray(self.size / 2 * np.log2(at_first / errors))

    def _remembered(
        self, keys: list[tuple[int, ...]], chosen: Sequence[int], changes: Sequence[int], mode: int
    ) -> Array:
        new = [pair for pair in zip(keys, changes, strict=True) if pair[0] not in self._merits]
        for start in range(0, len(new), self._batch):
            new_keys, new_changes = zip(*new[start : start + self._batch], strict=True)
            merits = self._merit(self._own(self._neighbors, chosen, new_changes, mode))
            self._merits.update(zip(new_keys, merits.tolist(), strict=True))
        return np.array([self._merits[key] for key in keys])


def without(attributes: Sequence[int], leaver: int) -> list[int]:
    """Less the last mention of one."""
    rest = list(reversed(attributes))
    rest.remove(leaver)
    return rest[::-1]


def _runs(response: Response) -> tuple[Array, Array]:
    """Where each run of the sorted objects starts, and what each of its objects adds."""
    values = response.values
    levels = values if response.is_classes else np.rint(values * _LEVELS)
    places = np.arange(len(levels)) - np.searchsorted(levels, levels)
    starts = np.append(np.flatnonzero(places % nested.LONGEST_RUN == 0), len(levels))
    if response.is_classes:
        return starts, np.ones(len(starts) - 1, np.int32)
    means = np.add.reduceat(values, starts[:-1]) / np.diff(starts)
    return starts, np.rint(means / _VALUE_UNIT).astype(np.int32)
