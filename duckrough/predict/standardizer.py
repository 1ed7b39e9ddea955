"""Scales for numbers. Each works on halves or shares of them, so that no float overflows."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.encoded import DecisionTable

CATEGORY_GAP = 2.0  # As between the two values of a balanced flag.
LARGEST_GAP = 3.0  # So that a spike or a missing value does not cut an object off.
FARTHEST = 100.0  # In standard deviations. It keeps the distances exact in float32.
_QUANTILES = np.array([0, 0.05, 0.5, 0.95, 1])  # The tails begin outside the middle nine tenths.


@dataclass(frozen=True)
class Scale:
    """The straight scale on which a numeric decision has mean 0 and variance 1."""

    origin: float
    unit: float

    @classmethod
    def of(cls, numbers: Array, weights: Array | None = None) -> "Scale":
        size = float(np.abs(numbers).max()) or 1.0
        mean = float(np.average(numbers / size, weights=weights))
        variance = float(np.average((numbers / size - mean) ** 2, weights=weights))
        return cls(mean * size, (variance**0.5 or 1.0) * size)

    def scaled(self, numbers: Array) -> Array:
        return numbers / self.unit - self.origin / self.unit

    def restored(self, scaled: Array) -> Array:
        with np.errstate(over="ignore"):
            return (scaled + self.origin / self.unit) * self.unit


def drawn_in(numbers: Array, sample: Array) -> Array:
    """Linear near the middle of a sorted sample, and logarithmic in its tails.

    So a few huge values decide no fit.
    """
    _, low, middle, high, _ = sample[np.rint((len(sample) - 1) * _QUANTILES).astype(int)] / 2
    if not (spread := high - low):  # Nearly all values are equal, so the others set the scale.
        gaps = np.abs(sample / 2 - middle)
        spread = np.median(gaps[gaps > 0]) if gaps.any() else abs(middle) or 1
    with np.errstate(over="ignore"):
        offsets = (numbers / 2 - middle) / spread
    return np.asarray(offsets.clip(-1, 1) * (1 + np.log(np.abs(offsets).clip(1, 1e30))))


def standardized(numbers: Array, sample: Array) -> Array:
    """`drawn_in`, on the scale that gives the sample mean 0 and variance 1."""
    usual = drawn_in(sample, sample)
    return np.asarray((drawn_in(numbers, sample) - usual.mean()) / (usual.std() or 1))


@dataclass(frozen=True)
class Standardizer:
    """Gives each numeric attribute unit variance, for the distance between rows.

    Its tails are drawn in by a root, as the stored neighbours of every release have them. A number
    past the fitted range counts as its end. The fields are [attribute, 1], of halved values.
    """

    least: Array
    most: Array
    middles: Array
    spreads: Array
    deviations: Array

    @classmethod
    def of(cls, values: Array) -> "Standardizer":
        ordered = np.sort(values, axis=1)
        counts = np.maximum(np.count_nonzero(ordered == ordered, axis=1, keepdims=True), 1)
        places = np.rint((counts - 1) * _QUANTILES).astype(np.int64)
        least, low, middle, high, most = np.take_along_axis(ordered, places, 1).T[..., None] / 2
        spreads = np.where(high > low, high - low, np.where(most > least, most - least, 1))
        drawn = np.nan_to_num(_rooted(ordered / 2, middle, spreads), copy=False)
        means = drawn.sum(axis=1, keepdims=True, dtype=float) / counts
        variances = np.square(drawn).sum(axis=1, keepdims=True, dtype=float) / counts - means**2
        return cls(least, most, middle, spreads, np.sqrt(np.where(variances > 0, variances, 1)))

    def __call__(self, table: DecisionTable) -> DecisionTable:
        halves = np.clip(table.values / 2, self.least, self.most)
        values = _rooted(halves, self.middles, self.spreads) / self.deviations
        values.clip(-FARTHEST, FARTHEST, out=values)
        values[table.categorical] = table.values[table.categorical]
        return replace(table, values=values)


def _rooted(halves: Array, middles: Array, spreads: Array) -> Array:
    """Linear near the middle, and a root far from it."""
    with np.errstate(over="ignore"):
        offsets: Array = np.clip((halves - middles) / spreads, -1e9, 1e9).astype(np.float32)
    offsets /= np.sqrt(np.sqrt(1 + offsets * offsets))
    return offsets
