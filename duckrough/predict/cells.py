"""Each attribute cut into a few cells, and tests of whether the errors vary by cell.

These need no pairs of objects, so they can afford many objects and all attributes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks
from duckrough.runtime.compiling import kernel
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

# Narrower in the tails, where an effect often starts. One more cell holds the missing values.
_QUANTILES = np.array([0.04, 0.14, 0.3, 0.5, 0.7, 0.86, 0.96])
_NUMERIC_CELLS = len(_QUANTILES) + 2
_SMALLEST_CATEGORY = 4  # Smaller ones share a cell.
_PAIR_CELLS = 16  # In a pair, more categories are dealt out to so many cells.
_DIRECTIONS = 15  # Of the errors. More classes than they tell apart are also tried merged.


class Evidence(NamedTuple):
    deviations: Array  # [attribute]: the test's statistic, as a normal deviate
    shares: Array  # [attribute]: the share of the errors' variance that it explains


class Cells:
    def __init__(self, table: DecisionTable, ordered: Array | None = None) -> None:
        """`ordered` is each attribute's values, sorted."""
        ordered = np.sort(table.values, axis=1) if ordered is None else ordered
        self.codes = np.empty(table.values.shape, np.uint16)  # [attribute, object]
        _cut(table.values, ordered, _QUANTILES, np.empty(len(_QUANTILES)), self.codes)
        self.sizes = np.full(table.width, _NUMERIC_CELLS)
        for attribute in np.flatnonzero(table.categorical):
            self.codes[attribute] = _category_cells(table.values[attribute])
            self.sizes[attribute] = self.codes[attribute].max() + 1
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.counts = self._sums(np.ones((1, table.size)))[0, :, 0]
        # [cell]: its mean rank about the middle. 0 for a category, and for the missing values.
        self.positions = np.zeros(len(self.counts))
        numeric = self.starts[~table.categorical, None] + np.arange(_NUMERIC_CELLS - 1)
        counts = self.counts[numeric]
        ranks = mid_ranks(counts) - counts.sum(axis=1, keepdims=True) / 2
        self.positions[numeric] = ranks / table.size
        at_random = np.random.default_rng(0).normal(size=len(self.counts))
        is_category = np.repeat(table.categorical, self.sizes)
        self._numbers = np.where(is_category, at_random, self.positions).astype(np.float32)

    def span(self, attribute: int) -> slice:
        return slice(self.starts[attribute], self.starts[attribute] + self.sizes[attribute])

    def views(self) -> Array:
        """[attribute, object]"""
        views: Array = self._numbers[self.codes + self.starts[:, None]]
        return views

    def evidence(self, errors: Array) -> Evidence:
        """The stronger of two score tests for each attribute: of a trend, and of any pattern."""
        errors = main_directions(errors)
        sums, squares = self._sums(errors).transpose(2, 0, 1)
        # A few large errors in a small cell, as of a rare class, are no pattern.
        variances = np.maximum(self.counts, (self.counts + squares) / 2)

        def by_attribute(cells: Array) -> Array:
            return np.add.reduceat(cells, self.starts, axis=-1)

        pattern = by_attribute(sums**2 / np.maximum(variances, 1)).sum(axis=0)
        freedom = np.maximum(by_attribute((self.counts > 0) * 1) - 1, 1) * len(errors)
        spreads = np.maximum(
            by_attribute(self.positions**2 * self.counts),
            by_attribute(self.positions**2 * (self.counts + squares) / 2),
        )
        trend = (by_attribute(self.positions * sums) ** 2 / np.maximum(spreads, 1e-9)).sum(axis=0)
        return Evidence(
            np.maximum(deviate(pattern, freedom), deviate(trend, len(errors))),
            np.maximum(pattern - freedom, trend - len(errors)) / errors.size,
        )

    def likeness(self, attribute: int, objects: Array) -> Array:
        """[attribute]: what its cells explain of one attribute, where 1 is all of a number."""
        codes = self.codes.take(objects, axis=1)
        own = codes[attribute] % _PAIR_CELLS
        views = np.equal.outer(np.arange(own.max() + 1), own).astype(float)
        if (positions := self.positions[self.span(attribute)]).any():
            views = np.array([positions[own], own == _NUMERIC_CELLS - 1])
        views = main_directions(views)
        sums = np.zeros((1 + len(views), len(self.counts), 2))
        _add_by_cell(codes, self.starts, np.vstack([np.ones(len(own)), views]), sums)
        counts = sums[0, :, 0]
        beyond_chance = sums[1:, :, 0] ** 2 / np.maximum(counts, 1) - (counts > 0)
        explained = np.add.reduceat(beyond_chance, self.starts, axis=1).sum(axis=0)
        shares: Array = explained / len(own)
        return shares

    def best_pairs(
        self, errors: Array, objects: Array, attributes: Sequence[int], count: int, workers: Workers
    ) -> list[list[int]]:
        """The pairs of attributes over whose joint cells some objects' errors vary most."""
        errors = np.ascontiguousarray(main_directions(errors)[:2])
        codes = self.codes[list(attributes)].take(objects, axis=1) % _PAIR_CELLS
        side = int(codes.max()) + 1
        statistics, cells = np.zeros((2, len(codes), len(codes)))
        blocks = workers.split(codes.size * len(codes) * len(errors), len(codes))

        def block(first: int) -> None:
            sums = np.zeros((side**2, 2))
            _joint_patterns(codes, side, errors, first, blocks, sums, statistics, cells)

        workers.each(block, blocks, codes.size * len(codes))
        first, second = np.triu_indices(len(codes), 1)
        freedom = np.maximum(cells[first, second] - len(errors), 1)
        lacks = -deviate(statistics[first, second], freedom)
        last = min(count, len(lacks)) - 1
        best = np.flatnonzero(lacks <= np.partition(lacks, last)[last])
        best = best[np.argsort(lacks[best], kind="stable")[:count]]
        return [[attributes[first[pair]], attributes[second[pair]]] for pair in best]

    def _sums(self, values: Array) -> Array:
        """[channel, cell, sum or sum of squares]"""
        sums = np.zeros((len(values), self.sizes.sum(), 2))
        _add_by_cell(self.codes, self.starts, values, sums)
        return sums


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


def _category_cells(values: Array) -> Array:
    """From the largest category down."""
    codes = np.nan_to_num(values + 1).astype(np.int64)
    counts = np.bincount(codes)
    places = np.argsort(np.argsort(-counts, kind="stable"))
    large = min(int(np.sum(counts >= _SMALLEST_CATEGORY)), np.iinfo(np.uint16).max - 1)
    cells: Array = np.minimum(places, large)[codes]
    return cells


@kernel
def _cut(values: Array, ordered: Array, quantiles: Array, cuts: Array, codes: Array) -> None:
    """Equal values share the cell of their mean rank."""
    for attribute in range(len(values)):
        row, present = ordered[attribute], values.shape[1]
        while present > 1 and np.isnan(row[present - 1]):
            present -= 1
        for index, quantile in enumerate(quantiles):
            low = high = int(quantile * present)
            while low > 0 and row[low - 1] == row[high]:
                low -= 1
            while high < present and row[high] == row[low]:
                high += 1
            first = high if low + high < 2 * quantile * present else low
            cuts[index] = row[first] if first < present else np.inf
        for position, value in enumerate(values[attribute]):
            cell = 0
            for index in range(_NUMERIC_CELLS - 2):
                cell += value >= cuts[index]
            codes[attribute, position] = cell if value == value else _NUMERIC_CELLS - 1


@kernel
def _add_by_cell(codes: Array, starts: Array, values: Array, sums: Array) -> None:
    for channel in range(len(values)):
        for attribute in range(len(codes)):
            own = sums[channel, starts[attribute] :]
            for position in range(codes.shape[1]):
                cell, value = codes[attribute, position], values[channel, position]
                own[cell, 0] += value
                own[cell, 1] += value * value


@kernel
def _joint_patterns(
    codes: Array,
    side: int,
    errors: Array,
    start: int,
    step: int,
    sums: Array,
    statistics: Array,
    cells: Array,
) -> None:
    for first in range(start, len(codes), step):
        for second in range(first + 1, len(codes)):
            statistic, filled = 0.0, 0
            for row in errors:
                for position in range(codes.shape[1]):
                    both = np.uint64(codes[first, position] * side + codes[second, position])
                    sums[both, 0] += row[position]
                    sums[both, 1] += 1
                for cell in range(len(sums)):
                    statistic += sums[cell, 0] ** 2 / max(sums[cell, 1], 1)
                    filled += sums[cell, 1] > 0
                    sums[cell, 0] = sums[cell, 1] = 0
            statistics[first, second], cells[first, second] = statistic, filled
