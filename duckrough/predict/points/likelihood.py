"""How well totals explain the decisions: the slope and the curvature of the log-likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.predict.points.model import Link
from duckrough.predict.standardizer import Scale
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.blocks import Split
from duckrough.table.target import Classes, Target

_LARGEST_TOTAL = 30  # Its exponential, and the square of that, still fit a float32.
_CACHED_CELLS = 32_768  # So many floats stay in the CPU's cache through the steps of a softmax.


@dataclass(frozen=True)
class Likelihood:
    """A number is taken as normal. With the log link its variance grows as a count's does."""

    link: Link
    truth: Array  # [row]: the class, or (the number - origin) / unit
    weights: Array  # float32 [row]: the independent rows that it counts as
    width: int = 1  # The totals of a row.
    origin: float = 0.0
    unit: float = 1.0
    folds: int = 1  # Each of the table's rows is here once for each fold, side by side.

    @classmethod
    def of(cls, target: Target, weights: Array, by_logarithm: bool = False) -> "Likelihood":
        own = weights.astype(np.float32)
        if isinstance(target, Classes):
            if len(target.names) == 2:
                return cls("logit", target.labels.astype(np.float32), own)
            return cls("softmax", target.labels, own, len(target.names))
        scale = Scale.of(target.values, weights)
        if by_logarithm and scale.origin:  # The unit is then the mean.
            truth = (target.values / scale.origin).astype(np.float32)
            return cls("log", truth, own, unit=scale.origin)
        truth = scale.scaled(target.values).astype(np.float32)
        return cls("identity", truth, own, origin=scale.origin, unit=scale.unit)

    @property
    def is_number(self) -> bool:
        return self.link in ("identity", "log")

    def weighted(self, weights: Array) -> "Likelihood":
        return replace(self, weights=weights.astype(np.float32))

    def in_folds(self, splits: Sequence[Split]) -> "Likelihood":
        """For a model of each fold, in which only the rows that it learns from weigh."""
        weights = self.weights[:, None] * np.transpose([split.learned for split in splits])
        truth = self.truth.repeat(len(splits))
        return replace(self, truth=truth, weights=weights.ravel(), folds=len(splits))

    def of_fold(self, fold: int) -> "Likelihood":
        own = np.s_[fold :: self.folds]
        return replace(self, truth=self.truth[own], weights=self.weights[own], folds=1)

    @lazy_property
    def first_totals(self) -> Array:
        """[fold, total]: those that need no attribute. Each class gets half a row more."""
        if self.is_number:
            return np.zeros((self.folds, 1))
        each, classes = map(self.of_fold, range(self.folds)), max(self.width, 2)
        sizes = [np.bincount(own.truth.astype(int), own.weights, classes) for own in each]
        logs = np.log(np.add(sizes, 0.5))
        if self.link == "logit":
            return np.asarray(logs[:, 1:] - logs[:, :1])
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def means(self, totals: Array) -> Array:
        """[row, total]: what the totals expect of the truth."""
        if self.link == "identity":
            return totals.copy()
        if self.link == "logit":
            return np.asarray(0.5 + 0.5 * np.tanh(totals / 2))
        if self.link == "log":
            return np.asarray(np.exp(totals.clip(-_LARGEST_TOTAL, _LARGEST_TOTAL)))
        chances, step = np.empty_like(totals, order="C"), _CACHED_CELLS // self.width + 1
        for first in range(0, len(totals), step):
            own, odds = totals[first : first + step], chances[first : first + step]
            # NumPy is fast only along the contiguous axis, so that must be the longer one.
            own = own.T if self.width > step else np.ascontiguousarray(own.T)
            shifted = own - own.max(axis=0)
            np.exp(np.maximum(shifted, -_LARGEST_TOTAL, out=shifted), out=shifted)
            np.multiply(shifted, 1 / shifted.sum(axis=0), out=odds.T)
        return chances

    def errors(self, totals: Array) -> Array:
        """[row, total]: the truth less what was expected."""
        errors = self.means(totals)
        if self.link != "softmax":
            return np.subtract(self.truth[:, None], errors, out=errors)
        np.negative(errors, out=errors).ravel()[self._own_cells] += 1
        return errors

    @lazy_property
    def _own_cells(self) -> Array:
        return np.arange(len(self.truth)) * self.width + self.truth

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
        """A number's noise: the variance of its errors, over that which the link implies."""
        if not self.is_number:
            return 1.0
        squares = self.weights @ np.square(self.errors(totals)[:, 0], dtype=float)
        rows = self.weights.sum(dtype=float)
        # The fit has used up `freedom` of the rows. A tenth is left even if it fits them all.
        implied = self.curvatures(totals).sum(dtype=float) * max(1 - freedom / rows, 0.1)
        return max(float(squares / implied), 1e-6)  # Below that, float32 rounding would count.

    def losses(self, totals: Array) -> Array:
        """[row]: in nats, or else the squared error as a share of the number's variance."""
        if self.is_number:
            return np.asarray(np.square(self.errors(totals)[:, 0]) / (self.truth.var() or 1))
        if self.link == "logit":
            return np.asarray(np.logaddexp(0, totals[:, 0] * (1 - 2 * self.truth)))
        return np.asarray(-np.log(self.means(totals)[np.arange(len(totals)), self.truth]))
