"""Each attribute cut into a few cells, and tests of whether the errors vary by cell.

These need no pairs of objects, so they can afford many objects and all attributes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.predict.bins import Bins, joint_sums, quantile_cuts
from duckrough.runtime.arrays import Array, mid_ranks
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

# Narrower in the tails, where an effect often starts. One more cell holds the missing values.
_QUANTILES = np.array([0.04, 0.14, 0.3, 0.5, 0.7, 0.86, 0.96])
_SMALLEST_CATEGORY = 4  # Smaller ones share a cell.
_PAIR_CELLS = 16  # In a pair, more categories are dealt out to so many cells.
_BEST_PAIRS = 3  # Each costs a scan of the neighbourhoods.
_RIDGE = 1e-3  # Of a view's variance. It only settles the slopes of copies.
_DIRECTIONS = 15  # Of the errors. More classes than they tell apart are also tried merged.


class ScoreTests(NamedTuple):
    deviations: Array  # [attribute]: the test's statistic, as a normal deviate
    shares: Array  # [attribute]: the share of the errors' variance that it explains


class Cells:
    def __init__(self, bins: Bins) -> None:
        self._bins, self._objects = bins, np.arange(len(bins.places))
        self._counts = np.bincount(bins.places.ravel(), minlength=len(bins.keys))
        self.sizes = self._by_attribute(self._counts > 0)  # Its filled cells.
        # [cell]: its mean rank about the middle. 0 for a category, and for the missing values.
        owners = np.repeat(np.arange(len(bins.categorical)), np.diff(bins.starts))
        self._is_category = bins.categorical[owners]
        is_number = ~(self._is_category | np.isnan(bins.keys))
        counts = self._counts * is_number
        middles = mid_ranks(self._by_attribute(counts))[owners]
        self._positions = is_number * (mid_ranks(counts) - middles) / len(self._objects)

    @classmethod
    def of(cls, table: DecisionTable) -> "Cells":
        each = list(zip(table.values, table.categorical, strict=True))
        values = np.array([_by_size(cells) if is_coded else cells for cells, is_coded in each])
        edges = [None if is_coded else quantile_cuts(cells, _QUANTILES) for cells, is_coded in each]
        return cls(Bins.of(values, edges))

    def take(self, objects: Array) -> "Cells":
        return Cells(self._bins._replace(places=self._bins.places[objects]))

    def codes(self, attribute: int) -> Array:
        """[object]: its cell, from 0."""
        return np.asarray(self._bins.places[:, attribute] - self._bins.starts[attribute])

    def views(self) -> Array:
        """[attribute, object]: a number's rank, or a number at random for each category."""
        at_random = np.random.default_rng(0).normal(size=len(self._counts))
        numbers = np.where(self._is_category, at_random, self._positions).astype(np.float32)
        return np.ascontiguousarray(numbers[self._bins.places].T)

    def score_tests(self, errors: Array) -> ScoreTests:
        """The stronger of two score tests for each attribute: of a trend, and of any pattern."""
        errors, counts, positions = main_directions(errors), self._counts, self._positions
        sums, squares = np.split(self._sums(np.vstack([errors, errors**2])), 2)
        # A few large errors in a small cell, as of a rare class, are no pattern.
        variances, total = (counts + squares) / 2, self._by_attribute
        pattern = total(sums**2 / np.maximum(variances, counts.clip(1))).sum(axis=0)
        freedom = np.maximum(self.sizes - 1, 1) * len(errors)
        spreads = np.maximum(total(positions**2 * counts), total(positions**2 * variances))
        trend = (total(positions * sums) ** 2 / np.maximum(spreads, 1e-9)).sum(axis=0)
        return ScoreTests(
            np.maximum(deviate(pattern, freedom), deviate(trend, len(errors))),
            np.maximum(pattern - freedom, trend - len(errors)) / errors.size,
        )

    def partial_tests(self, errors: Array) -> Array:
        """[attribute]: in nats, what its view adds to a regression on all others.

        With under two objects for each attribute, that fits anything, and so tells nothing.
        """
        if len(self._objects) < 2 * len(self.sizes):
            return np.zeros(len(self.sizes))
        views, errors = self.views(), main_directions(errors)
        views -= views.mean(axis=1, keepdims=True)
        views /= np.linalg.norm(views, axis=1, keepdims=True) + 1e-9
        inverse = np.linalg.inv(views @ views.T + _RIDGE * np.eye(len(views)))
        slopes = inverse @ (views @ errors.T)
        noise = np.square(errors - slopes.T @ views).sum(axis=1) / (errors.shape[1] - len(views))
        return np.asarray((slopes**2 / (noise + 1e-9)).max(axis=1) / inverse.diagonal() / 2)

    def likeness(self, attribute: int) -> Array:
        """[attribute]: what its cells explain of one attribute, where 1 is all of a number."""
        own = self.codes(attribute) % _PAIR_CELLS
        views = np.equal.outer(np.arange(own.max() + 1), own).astype(float)
        if self._positions[places := self._bins.places[:, attribute]].any():
            views = np.array([self._positions[places], np.isnan(self._bins.keys[places])])
        squares = self._sums(main_directions(views)) ** 2 / self._counts.clip(1)
        return np.asarray((self._by_attribute(squares) - self.sizes).sum(axis=0) / len(own))

    def best_pairs(
        self, errors: Array, groups: Sequence[Sequence[int]], leading: int, workers: Workers
    ) -> list[list[int]]:
        """The attributes of the few pairs of groups over whose joint cells the errors vary most.

        Each pair has one of the `leading` groups. The cells of a group of several attributes are
        the combinations of their halves.
        """

        def cells_of(group: Sequence[int]) -> Array:
            each = list(map(self.codes, group))
            if len(each) > 1:
                return np.asarray(2 ** np.arange(len(each)) @ [own > own.mean() for own in each])
            return each[0]

        errors = main_directions(errors)[:2]
        codes = np.array(list(map(cells_of, groups)), np.uint32) % _PAIR_CELLS
        channels, side = np.zeros((len(self._objects), 3)), int(codes.max()) + 1
        channels[:, 0], channels[:, 1 : 1 + len(errors)] = 1, errors.T

        def with_later(first: int) -> Array:
            sums = joint_sums(codes[first], codes[first + 1 :], (side, side), channels)
            sizes, squares = sums[..., 0], sums[..., 1] ** 2 + sums[..., 2] ** 2
            freedom = np.maximum(np.count_nonzero(sizes, axis=(1, 2)) - 1, 1) * len(errors)
            return deviate((squares / sizes.clip(1)).sum(axis=(1, 2)), freedom)

        found = np.concatenate(workers.each(with_later, leading, 10 * codes.size * leading))
        pairs = np.transpose(np.triu_indices(leading, 1, len(codes)))
        best = pairs[np.argsort(-found, kind="stable")[:_BEST_PAIRS]]
        return [[*groups[first], *groups[second]] for first, second in best]

    def _sums(self, channels: Array) -> Array:
        """[channel, cell], from [channel, object]."""
        return self._bins.histogram(self._objects, np.ascontiguousarray(channels.T)).T

    def _by_attribute(self, cells: Array) -> Array:
        return np.asarray(np.add.reduceat(cells * 1, self._bins.starts[:-1], axis=-1))


def main_directions(errors: Array) -> Array:
    """[channel, object] as a few uncorrelated rows of unit variance, the largest first."""
    errors = errors - errors.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(errors @ errors.T / errors.shape[1])
    kept = np.flatnonzero(variances >= variances[-1] / 1000)[::-1][:_DIRECTIONS]
    rows: Array = (directions[:, kept] / np.sqrt(np.maximum(variances[kept], 1e-12))).T @ errors
    return rows


def deviate(statistic: Array, freedom: Array | int) -> Array:
    """A chi-squared statistic as a normal deviate, after Wilson and Hilferty."""
    variance = 2 / (9 * freedom)
    found: Array = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    return found


def _by_size(values: Array) -> Array:
    """Categories, and a missing value among them, numbered from the largest down."""
    codes = np.nan_to_num(values + 1).astype(np.int64)
    counts = np.bincount(codes)
    places = np.argsort(np.argsort(-counts, kind="stable"))
    return np.asarray(np.minimum(places, np.sum(counts >= _SMALLEST_CATEGORY))[codes], float)
