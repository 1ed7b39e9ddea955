"""Blocks of dependent objects: periods of time, and groups. docs/dependence.md has the method.

An object is never predicted from its own block, nor from the periods next to its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.runtime.lazy import lazy_property
from duckrough.table.whitening import whitened_association

PERIODS = 30  # About the fewest clusters that give a steady cluster-robust error.
SHORTEST_BLOCK = 8  # Objects. In a shorter run, likeness cannot be told from chance.
_FEWEST_PERIODS_FOR_GAP = 12  # With fewer, a gap would leave too few periods to learn from.
_CROSSED_FOLDS = 3  # On each of two axes, which makes nine splits.
# For `whitened_association`: the first bounds its cost, and the others its independent sums.
_FINEST_CELLS, _FEWEST_WINDOWS, _MOST_WINDOWS = 32_768, 64, 512


class Estimate(NamedTuple):
    value: float
    error: float  # Its standard error.

    @property
    def strength(self) -> float:
        return self.value / max(self.error, 1e-15)


class Split(NamedTuple):
    """Two masks over the objects. None in `learned` is alike to one in `tested`."""

    learned: Array
    tested: Array


@dataclass(frozen=True)
class Axis:
    """One way in which objects are alike: by lying near in time, or in one group."""

    is_time: bool
    column: str | None  # The source's column that gives it, if one does.
    origin: str  # In words, such as "by date".
    ids: Array  # [object]: its period or its group, from 0
    order: Array  # [object]: its place in a sequence that has alike objects side by side
    count: int  # Of the periods or groups.

    @classmethod
    def of_time(cls, column: str | None, origin: str, times: Array, ties: Array) -> "Axis":
        """Periods have about as many objects each, and never part equal times."""
        places, sizes = tie_groups(times)
        periods = (mid_ranks(sizes) * PERIODS / len(times)).astype(np.int64)
        ids = np.unique(periods, return_inverse=True)[1][places]
        return cls(True, column, origin, ids, _places(ties, places), int(ids.max()) + 1)

    @classmethod
    def of_groups(cls, column: str | None, origin: str, keys: Array) -> "Axis":
        distinct, places = np.unique(keys, return_inverse=True)
        # Neighbouring keys may be alike too, as are customers who joined together.
        ids = np.random.default_rng(0).permutation(len(distinct))[places]
        return cls(False, column, origin, ids, _places(ids), len(distinct))

    @property
    def gap(self) -> int:
        """Blocks that are no further apart than this are not used to predict each other."""
        return int(self.is_time and self.count >= _FEWEST_PERIODS_FOR_GAP)

    @lazy_property
    def cells(self) -> Array:
        """[object]: its place among a power of two of equal cells along the axis."""
        size = len(self.order)
        count = min(1 << (size.bit_length() - 1), _FINEST_CELLS)
        cells: Array = _places(self.order) * count // size
        return cells

    @property
    def trends(self) -> list[Array]:
        """A line and a bend, by object. To share only these is a single coincidence."""
        places = self.cells / len(self.order)
        return [places, np.square(places)]

    @property
    def windows(self) -> int:
        """How many stretches of the axis may count as independent. It is a power of two."""
        most = min(
            len(self.order) // SHORTEST_BLOCK, _MOST_WINDOWS if self.is_time else self.count // 2
        )
        return 1 << (int(np.clip(most, _FEWEST_WINDOWS, _MOST_WINDOWS)).bit_length() - 1)

    @lazy_property
    def sizes(self) -> Array:
        return np.bincount(self.ids, minlength=self.count)

    def sums(self, terms: Array) -> Array:
        return np.bincount(self.ids, terms, self.count)

    def variance(self, sums: Array) -> float:
        """Of a total, from its blocks' sums about 0: the cluster-robust estimate.

        Autocorrelation reaches into the next period, so clusters of three periods are tried too.
        """
        variances = []
        for length in {1, 1 + 2 * self.gap}:
            starts = np.arange(0, self.count, length)
            clusters = int(np.count_nonzero(np.add.reduceat(self.sizes, starts)))
            squares = float(np.square(np.add.reduceat(sums, starts)).sum())
            variances.append(squares * clusters / max(clusters - 1, 1))
        return max(variances)

    def take(self, objects: Array) -> "Axis":
        return replace(self, ids=self.ids[objects], order=self.order[objects])

    def splits(self, count: int, random: np.random.Generator) -> list[Split]:
        """Up to `count` folds of whole blocks: stretches of time, or groups at random."""
        present, places = np.unique(self.ids, return_inverse=True)
        count = min(count, len(present))
        if self.is_time:
            folds = np.arange(len(present)) * count // len(present)
        else:  # The largest groups are handed out first, which evens the folds out.
            folds = deal(-np.bincount(places), count, random)
        gap = self.gap * (len(present) >= 3 * count)
        return [
            Split(~_within(present, present[folds == fold], gap)[places], folds[places] == fold)
            for fold in range(count)
        ]

    def later_splits(self, count: int) -> list[Split]:
        """The later half of the periods in `count` stretches, each after all that is learned."""
        first = min(self.count // 2, self.count - count)
        starts = first + np.arange(count + 1) * (self.count - first) // count
        return [
            Split(self.ids < start - self.gap, (start <= self.ids) & (self.ids < end))
            for start, end in pairwise(starts)
        ]


@dataclass(frozen=True)
class Blocks:
    """With no axis, each object stands alone. With two, the time comes first."""

    axes: tuple[Axis, ...] = ()

    @property
    def are_independent(self) -> bool:
        return not self.axes

    @property
    def held_out(self) -> str:
        """What a score is to hold for, in words."""
        kinds = (
            f"{'later rows' if axis.is_time else 'whole groups'}, {axis.origin}"
            for axis in self.axes
        )
        return ", and ".join(kinds) or "random rows"

    def take(self, objects: Array) -> "Blocks":
        return Blocks(tuple(axis.take(objects) for axis in self.axes)) if self.axes else self

    def keys(self, size: int) -> Array:
        """[axis, object]. Two objects are alike if they are under 1 apart on any axis."""
        if self.are_independent:
            return np.arange(size, dtype=np.float32)[None]
        return np.array([axis.ids / (axis.gap + 1) for axis in self.axes], np.float32)

    def splits(self, strata: Array, count: int, random: np.random.Generator) -> list[Split]:
        """Folds that test each object once. Independent objects share each stratum evenly."""
        if self.are_independent:
            folds = deal(strata, count, random)
            return [Split(folds != fold, folds == fold) for fold in range(min(count, len(strata)))]
        count = count if len(self.axes) == 1 else min(count, _CROSSED_FOLDS)
        crossed = map(_both, product(*(axis.splits(count, random) for axis in self.axes)))
        return [split for split in crossed if split.tested.any()]

    def forward_splits(self, strata: Array, count: int, random: np.random.Generator) -> list[Split]:
        """`splits`, but nothing is learned from a later time than is tested."""
        if self.are_independent or not self.axes[0].is_time:
            return self.splits(strata, count, random)
        time, *groups = self.axes
        each = [time.later_splits(count), *(axis.splits(count, random) for axis in groups)]
        return list(map(_both, zip(*each, strict=False)))

    def mean(self, terms: Array, weights: Array | None = None) -> Estimate:
        """With the cluster-robust error, by whichever blocks make it largest."""
        weights = np.ones(len(terms)) if weights is None else weights
        value = float(np.average(terms, weights=weights))
        deviations = weights * (terms - value)
        variance = (deviations @ deviations) * self.design_effect(deviations[None])
        return Estimate(value, math.sqrt(variance) / float(weights.sum()))

    def design_effect(self, deviations: Array) -> float:
        """The factor by which the blocks raise a sum's variance, for centred [channel, object]."""
        alone = float(np.vdot(deviations, deviations)) or 1.0
        each = (sum(axis.variance(axis.sums(row)) for row in deviations) for axis in self.axes)
        return max([alone, *each]) / alone

    def association(self, first: Array, second: Array, controls: Sequence[Array] = ()) -> float:
        """How surely two [channel, object] are correlated, as a normal deviate from 0 up.

        Both are whitened first, so it is only a little too high even for random walks. What the
        `controls` explain of them does not count.
        """
        return min(
            whitened_association(first, second, controls, axis.cells, axis.windows, axis.is_time)
            for axis in self.axes
        )


def deal(strata: Array, count: int, random: np.random.Generator) -> Array:
    """Each object's part, of `count` parts that share each stratum evenly."""
    order = random.permutation(len(strata))
    parts = np.empty(len(strata), np.int64)
    parts[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(strata)) % count
    return parts


def _places(*keys: Array) -> Array:
    """Each item's place when sorted by the last key, then by the one before it."""
    places = np.empty(len(keys[0]), np.int64)
    places[np.lexsort(keys)] = np.arange(len(places))
    return places


def _within(ids: Array, chosen: Array, gap: int) -> Array:
    return np.isin(ids, chosen[:, None] + np.arange(-gap, gap + 1))


def _both(splits: tuple[Split, ...]) -> Split:
    return Split(*np.all(splits, axis=0))
