"""What can be unusual about a segment, and the evidence for it, in nats.

Evidence is minus the log of a bound on the chance of so great a departure. It is signed: above 0
where the segment raises the metric. Each contrast goes by sums of a few channels over the segment.
The objects come in cells, one for each way to match the segments so far, and only departures from
an object's own cell count. So a finding is not told twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.blocks import Blocks

_TINY = 1e-12


class Contrast(Protocol):
    channels: Array  # [object, channel]. The first is all ones.
    longest: int  # Of a condition, in comparisons.

    def nats(self, sums: Array) -> Array:
        """From [..., channel]."""

    def robust_nats(self, inside: Array, needed: float) -> float:
        """Unsigned and cluster-robust, for the objects of a mask.

        A result below `needed` is only an upper bound.
        """

    def design_effect(self, inside: Array) -> float:
        """How many of a mask's objects are one piece of evidence."""


@dataclass(frozen=True)
class Sample:
    """Of the source, or of the baseline."""

    objects: slice
    blocks: Blocks


class Level:
    """The metric inside against that of the rest."""

    def __init__(
        self, metric: Array, cells: Array, samples: Sequence[Sample], longest: int
    ) -> None:
        self.longest, self._samples = longest, samples
        self.errors = errors = metric - _cell_means(metric, cells)
        self.channels = np.stack([np.ones(len(errors)), errors, _cell_means(errors**2, cells)], 1)
        self._size, _, self._variance = self.channels.sum(axis=0)
        self._clustered = [_Clustered(errors[own.objects], own.blocks) for own in samples]
        self.skew = errors**2 @ errors / (self._variance + _TINY)

    def nats(self, sums: Array) -> Array:
        size, excess, variance = np.moveaxis(sums, -1, 0)
        variance = variance * (1 - variance / (self._variance + _TINY))
        return _tail(excess, variance, self.skew * (1 - 2 * size / self._size))

    def robust_nats(self, inside: Array, needed: float) -> float:
        return self.discounted(self, inside, needed)

    def discounted(self, contrast: Contrast, inside: Array, needed: float) -> float:
        """A contrast's nats over the design effect, and at most those of the whitened series.

        The cap is there since slow series agree by chance for longer than a block lasts.
        """
        nats = abs(float(contrast.nats(inside @ contrast.channels))) / self.design_effect(inside)
        is_timed = (any(axis.is_time for axis in own.blocks.axes) for own in self._samples)
        if nats < needed or not all(is_timed):
            return nats
        linked = 0.0
        for sample in self._samples:
            sides, errors = inside[sample.objects], self.errors[sample.objects]
            sides = sides - sides.mean()
            sides *= np.sign(sides @ errors)
            linked += sample.blocks.association(sides[None], errors[None]) ** 2 / 2
        return min(nats, linked)

    def design_effect(self, inside: Array) -> float:
        return max(
            clustered.design_effect(inside[sample.objects])
            for sample, clustered in zip(self._samples, self._clustered, strict=True)
        )


class Rate:
    """The segment's own change since the baseline, against that of the rest."""

    def __init__(self, level: Level, is_now: Array) -> None:
        """`level` has the baseline's objects in other cells than the source's."""
        self._level, self.longest, errors = level, level.longest, level.errors
        self.channels = np.stack(
            [np.ones(len(errors)), is_now, errors, is_now * errors, errors**2], 1
        )
        self._totals = self.channels.sum(axis=0)

    def nats(self, sums: Array) -> Array:
        sides = np.stack([sums, self._totals - sums])
        size, now, errors, errors_now, squares = np.moveaxis(sides, -1, 0)
        share = now / np.maximum(size, 1)
        # [inside or outside]: each side's change, its weight, and the variance of the former.
        changes, weights = errors_now - share * errors, share * (1 - share)
        variances = weights * (squares - errors**2 / np.maximum(size, 1))
        others = (weights * size)[::-1] / ((weights * size).sum(axis=0) + _TINY)
        skew = (others * (1 - 2 * share) * self._level.skew).sum(axis=0) * (others[0] - others[1])
        excess = others[0] * changes[0] - others[1] * changes[1]
        return _tail(excess, (others**2 * variances).sum(axis=0), skew)

    def robust_nats(self, inside: Array, needed: float) -> float:
        return self._level.discounted(self, inside, needed)

    def design_effect(self, inside: Array) -> float:
        return self._level.design_effect(inside)


class Mix:
    """The segment's share of the rows has changed, and its metric is not the rest's.

    It has one comparison. With two, one might explain the share, and the other the metric.
    """

    longest = 1

    def __init__(self, level: Level, share: Level, samples: Sequence[Sample]) -> None:
        self._level, self._share, self._samples = level, share, samples
        self.channels = np.hstack([level.channels, share.channels])

    def nats(self, sums: Array) -> Array:
        """The geometric mean of both, as the effect on the whole is the product of the two gaps."""
        product = self._level.nats(sums[..., :3]) * self._share.nats(sums[..., 3:])
        nats: Array = np.sign(product) * np.sqrt(np.abs(product))
        return nats

    def robust_nats(self, inside: Array, needed: float) -> float:
        moved = abs(float(self._share.nats(inside @ self._share.channels)))
        return min(moved / self.design_effect(inside), self._level.robust_nats(inside, needed))

    def design_effect(self, inside: Array) -> float:
        return max(
            sample.blocks.design_effect((own := inside[None, sample.objects]) - own.mean())
            for sample in self._samples
        )


def _cell_means(values: Array, cells: Array) -> Array:
    means: Array = (np.bincount(cells, values) / np.maximum(np.bincount(cells), 1))[cells]
    return means


def _tail(excess: Array, variance: Array, skew: Array | float) -> Array:
    """Bennett's bound: Poisson's likelihood ratio for a rare class, and half of z² without skew."""
    variance = np.maximum(variance, 1e-6)
    steps = np.maximum(skew * excess / variance, 1e-4)
    nats: Array = (
        excess * np.abs(excess) / variance * ((1 + steps) * np.log1p(steps) - steps) / steps**2
    )
    return nats


class _Clustered:
    """A sample's errors, summed by block."""

    def __init__(self, errors: Array, blocks: Blocks) -> None:
        self._errors, self._axes = errors, blocks.axes
        self._sums, self._squares = [axis.sums(errors) for axis in blocks.axes], errors @ errors

    def design_effect(self, inside: Array) -> float:
        """Of the contrast between a mask and the rest, by the errors that it leaves."""
        if not self._axes or inside.all() or not inside.any():
            return 1.0
        rows = np.flatnonzero(inside)
        errors, share, effects = self._errors[rows], len(rows) / len(inside), [1.0]
        sides = np.array([1 - share, -share])  # As all below: inside, and outside.
        for axis, totals in zip(self._axes, self._sums, strict=True):
            sizes, sums = (np.bincount(axis.ids[rows], own, axis.count) for own in (None, errors))
            sizes, sums = np.stack([sizes, axis.sizes - sizes]), np.stack([sums, totals - sums])
            means = sums.sum(axis=1) / sizes.sum(axis=1)
            squares = [own := errors @ errors, self._squares - own] - means * sums.sum(axis=1)
            sums = sums - means[:, None] * sizes
            effects.append(axis.variance(sides @ sums) / (sides**2 @ squares + _TINY))
            # That is blind to a segment of one block, so Moulton's factor is tried too.
            agreement = np.square(sums.sum(axis=0)).sum() / (squares.sum() + _TINY) - 1
            if not axis.is_time and (picked := np.count_nonzero(sizes[0]) - 1):
                # To pick the groups that happen to be high hides up to this share of the agreement.
                hidden = min(2 * picked / axis.count * np.log(np.e * axis.count / picked), 1)
                whole = totals @ totals / (self._squares + _TINY) - 1
                agreement += hidden * max(whole - agreement, 0)
            correlation = agreement / max(axis.sizes @ axis.sizes / len(inside) - 1, _TINY)
            together = np.square(sides @ sizes).sum() / (sides**2 @ sizes.sum(axis=1))
            effects.append(1 + min(correlation, 1) * (together - 1))
        return max(effects)
