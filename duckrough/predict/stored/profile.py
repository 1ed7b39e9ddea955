"""What a column looked like, and how far it moved from one stretch of the rows to the next.

A profile keeps shares, rounded quantiles and the values that many rows had, but no row.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from duckrough.predict.bins import intervals
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import NumericAttribute
from duckrough.table.blocks import PERIODS, Blocks
from duckrough.table.calendar import seconds_of
from duckrough.table.fit import Encoded
from duckrough.table.number_times import DAY
from duckrough.table.source import Source

RANKS = (np.arange(200) + 0.5) / 200  # Of the quantiles: fine enough to see a share of 1%.
_SAMPLE = 4096  # Rows that place a quantile to within 1%.
# A stretch needs rows for its shares to mean much, and each costs a pass over the counts.
_FEWEST_IN_STRETCH, _MOST_STRETCHES = 50, 400
_FEWEST_ALIKE, _COMMON = 5, 0.01  # The rows, and their share, that make a value a common one.
_LEAST_MEMORY = 0.2  # The correlation of neighbouring rows that makes a column a series.
_SURPRISE = math.log(1e5)  # A share has risen if chance gives that once in 100,000 times.
_ODDS = 10  # A stretch's share is real at such odds against any stretch having it by chance.
_KINDS = 4  # Of value: missing, repeated, small and large. Each common value is one more.

_no_numbers = partial(np.empty, 0)


class Stretches:
    """Runs of rows, long and short, in an order in which later rows may come."""

    def __init__(self, size: int, order: Array | None = None, days: Array | None = None) -> None:
        """`days` has the day of each row, in that order. Each day is then a stretch too."""
        self.order, self.size = slice(None) if order is None else order, size
        # Each array of `starts` cuts all rows into stretches of one length.
        counts = np.clip(size // _FEWEST_IN_STRETCH, min(size, 2), [PERIODS, _MOST_STRETCHES])
        self.starts = [np.arange(count) * size // count for count in np.unique(counts)]
        if days is not None:
            starts = np.unique(days, return_index=True)[1]
            self.starts += [starts] * (len(starts) * _FEWEST_ALIKE < size)
        self.cuts = np.unique(np.concatenate([*self.starts, [size]]))

    @classmethod
    def along(cls, size: int, blocks: Blocks, rows: Array | None = None) -> list["Stretches"]:
        """In the table's order, and along each axis of the blocks, which are those of `rows`."""
        rows = np.arange(size) if rows is None else rows
        orders = (rows[np.argsort(axis.order)] for axis in blocks.axes)
        return [cls(size), *(cls(len(own), own) for own in orders if (np.diff(own) < 0).any())]

    def extremes(self, counts: Array) -> Array:
        """[least or most, kind]: its share of a stretch. One that chance explains does not count.

        `counts` is [kind, rows between two cuts].
        """
        mean = counts.sum(axis=1, keepdims=True) / self.size
        shares = [mean]
        for starts in self.starts:
            sizes = np.diff(starts, append=self.size)
            own = np.add.reduceat(counts, np.searchsorted(self.cuts, starts), axis=1) / sizes
            is_real = sizes * _divergence(own, mean) > math.log(_ODDS * len(starts))
            shares.append(np.where(is_real, own, mean))
        return np.array([bound(np.hstack(shares), axis=1) for bound in (np.min, np.max)])

    def most_unseen(self, codes: Array) -> float:
        """In a stretch of the later half, the share of categories that no earlier one had."""
        count, present = len(self.starts[0]), np.flatnonzero(~np.isnan(codes))
        places, codes = present * count // self.size, codes[present].astype(np.intp)
        first = np.empty(codes.max(initial=0) + 1, np.int64)
        first[codes[::-1]] = places[::-1]
        new = np.bincount(places, first[codes] == places, count)
        return min(float(new[count // 2 :].max()) * count / self.size, 1)


@dataclass(frozen=True)
class Profile:
    """Models of format 3 lack the fields with defaults, under which no share counts as a jump."""

    attribute: int
    missing: float  # A share of the rows, like the next two.
    most_missing: float  # In any stretch.
    most_unseen: float
    longest_run: int  # Of one value.
    is_series: bool  # Whether a value is like the one before.
    sizes: Array  # Percentiles of the numbers' magnitudes, other than 0. Empty for categories.
    quantiles: Array = field(default_factory=_no_numbers)  # Of numbers or codes, at `RANKS`.
    common: Array = field(default_factory=_no_numbers)  # Values, in ascending order.
    shares: Array = field(default_factory=lambda: np.empty((2, 0)))  # [least or most, common value]
    most_other: float = 1.0  # No other value had more of a stretch.
    # The most of a stretch that lay below the lower quartile of `sizes`, and above the upper one.
    most_small: float = 0.25
    most_large: float = 0.25

    @classmethod
    def of(
        cls, attribute: int, cells: Array, offset: float | None, orders: Sequence[Stretches]
    ) -> "Profile":
        """`cells` are numbers less an `offset`, or else codes. Only a sample of them is sorted."""
        random, is_missing = np.random.default_rng(0), np.isnan(cells)
        sample = cells[~is_missing] if is_missing.any() else cells
        if len(sample) > _SAMPLE:
            sample = sample[random.integers(len(sample), size=_SAMPLE)]
        sample = np.sort(sample)
        values, ties = np.unique(sample, return_counts=True)
        common = values[ties >= max(_COMMON * len(sample), _FEWEST_ALIKE)]
        quantiles = sample[(RANKS * len(sample)).astype(int)] if len(sample) else sample
        sizes, ends, nonzero = np.empty(0), (0.0, np.inf), 1.0
        if offset is not None and len(sample):  # Numbers are rounded, so that none is a row's own.
            spread = quantiles[150] / 2 - quantiles[50] / 2 or sample[-1] / 2 - sample[0] / 2
            quantiles = np.where(np.isin(quantiles, common), quantiles, _rounded(quantiles, spread))
            quantiles.sort()
            if len(sizes := np.sort(magnitudes(sample, offset))):
                nonzero = len(sizes) / len(sample) * (1 - is_missing.mean())
                sizes = sizes[np.linspace(0, len(sizes) - 1, 101).round().astype(int)]
                sizes[-1] = np.fmax.reduce(np.abs(cells + offset))
                sizes = _rounded(sizes, sizes)
                ends = float(sizes[25]), float(sizes[75])
        extremes, unseen, run, is_series = [], 0.0, 1, False
        for stretches in orders:
            own = np.ascontiguousarray(cells[stretches.order])
            counts, longest = _counts(own, stretches.cuts, common, offset or 0, ends)
            run = max(run, longest)
            extremes.append(stretches.extremes(counts))
            if offset is None:
                unseen = max(unseen, stretches.most_unseen(own))
            own = own[~np.isnan(own)] if is_missing.any() else own
            is_series = is_series or _has_memory(own, quantiles, random)
        least, most = np.min(extremes, axis=0)[0], np.max(extremes, axis=0)[1]
        missing, repeated, *tails = most[:_KINDS].tolist()
        facts = float(is_missing.mean()), missing, unseen, run, is_series, sizes, quantiles
        # A value that has a share s of a stretch follows itself on s squared of its rows.
        other = math.sqrt(repeated)
        shares = np.stack([least[_KINDS:], most[_KINDS:]])
        return cls(attribute, *facts, common, shares, other, *np.divide(tails, nonzero).tolist())

    def has_turned_missing(self, cells: Array, least: float) -> bool:
        return has_risen(np.isnan(cells), self.most_missing, least)

    def jump(self, cells: Array) -> tuple[float, float, float] | None:
        """The value whose share has risen most, that share, and its highest in any stretch."""
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if not len(values):
            return None
        most = np.full(len(values), self.most_other)
        if len(self.quantiles):  # Not even a slow series leaps by three times its range.
            low, high = self.quantiles[[0, -1]] / 8  # Eighths, so that nothing overflows.
            is_far = np.abs(values / 8 - (low + high) / 2) > 3 * (high - low)
            most[is_far & (len(self.sizes) > 0) & (low < high)] = 0
        is_common = np.isin(values, self.common)
        most[is_common] = self.shares[1, np.searchsorted(self.common, values[is_common])]
        best = int(np.argmax(counts / len(cells) - most))
        if not has_risen(cells == values[best], most[best], 0):
            return None
        return float(values[best]), counts[best] / len(cells), float(most[best])

    def distance(self, cells: Array) -> float:
        """How far numbers have moved, by the statistic of Kolmogorov and Smirnov."""
        ordered = np.sort(cells[~np.isnan(cells)])
        if not len(ordered) or not len(self.quantiles):
            return float(len(ordered) > 0)
        below = ordered.searchsorted(self.quantiles) / len(ordered)
        up_to = ordered.searchsorted(self.quantiles, "right") / len(ordered)
        return float(np.maximum(below - RANKS, RANKS - up_to).max())


def _counts(
    cells: Array, cuts: Array, common: Array, offset: float, ends: tuple[float, float]
) -> tuple[Array, int]:
    """[kind, rows between two cuts], and the longest run of one value."""
    is_missing, sizes = np.isnan(cells), np.abs(cells + offset)
    present, is_repeat = cells[~is_missing], np.zeros(len(cells), bool)
    is_repeat[~is_missing] = goes_on = present == np.append(np.nan, present[:-1])
    is_repeat[is_repeat] = ~np.isin(cells[is_repeat], common)
    kinds = is_missing, is_repeat, (sizes > 0) & (sizes < ends[0]), sizes > ends[1]
    each = chain(kinds, (cells == value for value in common))
    counts = np.array([np.diff(np.flatnonzero(flags).searchsorted(cuts)) for flags in each])
    return counts, int(np.diff(np.flatnonzero(~goes_on), append=len(present)).max(initial=0))


def has_risen(flags: Array, usual: float, least: float) -> bool:
    """By more than `least`, and by more than chance allows, after Chernoff's bound."""
    share, usual = float(flags.mean()), max(usual, 1e-3)
    return share > usual + least and bool(len(flags) * _divergence(share, usual) > _SURPRISE)


def _divergence(share: Array | float, usual: Array | float) -> Array:
    """Kullback and Leibler's, of two shares, in nats."""
    share, usual = np.clip(share, 1e-12, 1 - 1e-12), np.clip(usual, 1e-12, 1 - 1e-12)
    others = (1 - share) * np.log((1 - share) / (1 - usual))
    return np.asarray(share * np.log(share / usual) + others)


def magnitudes(cells: Array, offset: float) -> Array:
    sizes = np.abs(cells + offset)
    positive: Array = sizes[sizes > 0]
    return positive


def profiles_of(source: Source, encoded: Encoded, workers: Workers) -> list[Profile]:
    orders = Stretches.along(source.size, encoded.table.blocks, encoded.rows)
    times = next((found for found in map(seconds_of, source.columns) if found is not None), None)
    if times is not None:
        order = np.argsort(times, kind="stable")
        orders.append(Stretches(source.size, order, times[order] // DAY))
    weights, found = source.weights, []
    is_weighted = np.ptp(weights) > 0
    for position, attribute in enumerate(encoded.fit.attributes):
        workers.check()
        cells = attribute.read(source.column(attribute.name, "attributes"))
        offset = float(attribute.offset) if isinstance(attribute, NumericAttribute) else None
        profile = Profile.of(position, cells, offset, orders)
        if is_weighted:  # Later rows may be weighted too, or be the single rows behind them.
            shares = [*profile.shares, (profile.common[:, None] == cells) @ weights / weights.sum()]
            profile = replace(profile, shares=np.stack([np.min(shares, 0), np.max(shares, 0)]))
        found.append(profile)
    return found


def _rounded(numbers: Array, spread: Array | float) -> Array:
    """Towards 0, in the fourth digit of the spread."""
    steps = 10.0 ** (np.floor(np.log10(np.maximum(spread, 1e-300))) - 3)
    return np.asarray(numbers - np.fmod(numbers, steps))


def _has_memory(present: Array, quantiles: Array, random: np.random.Generator) -> bool:
    """Whether the ranks of neighbouring values are correlated."""
    firsts = np.arange(len(present) - 1)
    if len(firsts) > _SAMPLE:
        firsts = random.integers(len(firsts), size=_SAMPLE)
    if not len(firsts):
        return False
    ranks = intervals(np.append(present[firsts], present[firsts + 1]), quantiles[::4])
    one, other = np.split(ranks - ranks.mean(), 2)
    return bool(one @ other > max(_LEAST_MEMORY, 3 / len(one) ** 0.5) * (one @ one))
