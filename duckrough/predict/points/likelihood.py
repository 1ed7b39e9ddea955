"""How well totals explain the decisions: the slope and the curvature of the log-likelihood."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.predict.points.model import Link
from duckrough.runtime.arrays import Array
from duckrough.table.target import Classes, Target

_LARGEST_TOTAL = 30  # Its exponential, and the square of that, still fit a float32.
_CACHED_CELLS = 32_768


@dataclass(frozen=True)
class Likelihood:
    """A number is taken as normal. With the log link its variance grows as a count's does."""

    link: Link
    truth: Array  # [row]: the class, or (the number - origin) / unit
    weights: Array  # float32 [row]: the independent rows that it counts as
    width: int = 1  # The totals of a row.
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, target: Target, weights: Array, by_logarithm: bool = False) -> "Likelihood":
        own = weights.astype(np.float32)
        if isinstance(target, Classes):
            if len(target.names) == 2:
                return cls("logit", target.labels.astype(np.float32), own)
            return cls("softmax", target.labels, own, len(target.names))
        size = float(np.abs(target.values).max()) or 1.0  # Squares must not overflow.
        small = target.values / size
        mean = float(np.average(small, weights=weights))
        if by_logarithm and mean:
            return cls("log", (small / mean).astype(np.float32), own, unit=mean * size)
        deviation = float(np.average((small - mean) ** 2, weights=weights)) ** 0.5 or 1.0
        truth = ((small - mean) / deviation).astype(np.float32)
        return cls("identity", truth, own, origin=mean * size, unit=deviation * size)

    @property
    def is_number(self) -> bool:
        return self.link in ("identity", "log")

    def weighted(self, weights: Array) -> "Likelihood":
        return replace(self, weights=weights.astype(np.float32))

    def first_totals(self) -> Array:
        """[total]: those that need no attribute. Each class gets half a row more."""
        if self.is_number:
            return np.zeros(1)
        logs = np.log(np.bincount(self.truth.astype(int), self.weights, max(self.width, 2)) + 0.5)
        return np.asarray(logs[1:] - logs[0] if self.link == "logit" else logs - logs.mean())

    def means(self, totals: Array) -> Array:
        """[row, total]: what the totals expect of the truth."""
        if self.link == "identity":
            return totals.copy()
        if self.link == "logit":
            return np.asarray(0.5 + 0.5 * np.tanh(totals / 2))
        if self.link == "log":
            return np.asarray(np.exp(totals.clip(-_LARGEST_TOTAL, _LARGEST_TOTAL)))
        chances, step = np.empty_like(totals), _CACHED_CELLS // self.width + 1
        for first in range(0, len(totals), step):
            own, odds = totals[first : first + step], chances[first : first + step]
            # NumPy runs in vectors only along the axis that is side by side, so that is the longer.
            own = own.T if self.width > step else np.ascontiguousarray(own.T)
            shifted = own - own.max(axis=0)
            np.exp(np.maximum(shifted, -_LARGEST_TOTAL, out=shifted), out=shifted)
            np.multiply(shifted, 1 / shifted.sum(axis=0), out=odds.T)
        return chances

    def errors(self, totals: Array) -> Array:
        """[row, total]: the truth less what was expected."""
        errors = self.means(totals)
        np.negative(errors, out=errors)
        if self.link == "softmax":
            errors[np.arange(len(errors)), self.truth] += 1
        else:
            errors[:, 0] += self.truth
        return errors

    def slopes(self, totals: Array) -> Array:
        errors = self.errors(totals)
        errors *= self.weights[:, None]
        return errors

    def curvatures(self, totals: Array) -> Array:
        means = np.ones_like(totals) if self.link == "identity" else self.means(totals)
        if not self.is_number:
            means -= means * means
        means *= self.weights[:, None]
        return means

    def dispersion(self, totals: Array, freedom: float) -> float:
        """The variance of the errors over that which the curvatures imply."""
        if not self.is_number:
            return 1.0
        squares = self.weights @ np.square(self.errors(totals)[:, 0], dtype=float)
        rows = self.weights.sum(dtype=float)
        implied = self.curvatures(totals).sum(dtype=float) * max(1 - freedom / rows, 0.1)
        return max(float(squares / implied), 1e-6)  # Below that, float32 rounding would count.

    def losses(self, totals: Array) -> Array:
        """[row]: in nats, or else the squared error as a share of the number's variance."""
        if self.is_number:
            return np.asarray(np.square(self.errors(totals)[:, 0]) / (self.truth.var() or 1))
        if self.link == "logit":
            return np.asarray(np.logaddexp(0, totals[:, 0] * (1 - 2 * self.truth)))
        return np.asarray(-np.log(self.means(totals)[np.arange(len(totals)), self.truth]))
