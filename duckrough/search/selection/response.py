"""The decision in channels: one for each class, or one for a number."""

from dataclasses import dataclass

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.target import Classes, Target

_DOUBT = 0.002  # So that one mislabelled object costs 9 bits at most.


@dataclass(frozen=True)
class Response:
    is_classes: bool
    values: Array  # [object]: the class, from 0 and without gaps, or the standardised number

    @classmethod
    def of(cls, target: Target) -> "Response":
        if isinstance(target, Classes):
            return cls(True, (np.cumsum(np.bincount(target.labels) > 0) - 1)[target.labels])
        return cls(False, _standardized(target.values))

    @lazy_property
    def observed(self) -> Array:
        """[channel, object]"""
        if not self.is_classes:
            return self.values[None]
        return np.equal.outer(np.arange(self.values.max() + 1), self.values).astype(float)

    @lazy_property
    def priors(self) -> Array:
        """[channel]: the estimate that needs no attribute."""
        priors: Array = self.observed.mean(axis=1)
        return priors

    @lazy_property
    def channels(self) -> Array:
        """[object]: the channel that an object's own decision is in."""
        return self.values if self.is_classes else np.zeros(len(self.values), np.int64)

    @property
    def best_score(self) -> float:
        """That of a perfect prediction."""
        return float(-self.priors @ np.log2(self.priors)) if self.is_classes else 1.0

    def take(self, objects: Array) -> "Response":
        return Response(self.is_classes, self.values[objects])

    def own(self, estimates: Array) -> Array:
        """Each object's own channel of [channel, object]."""
        own: Array = estimates[self.channels, np.arange(len(self.values))]
        return own

    def terms(self, own: Array) -> Array:
        """Each object's part of the score, whose mean is bits or the share of variance."""
        terms: Array
        if self.is_classes:
            terms = np.log2(1 + (1 - _DOUBT) * (own / self.priors[self.values] - 1))
        else:
            terms = (self.values - self.priors[0]) ** 2 - (self.values - own) ** 2
        return terms


def _standardized(values: Array) -> Array:
    """Unit variance. Far out in a tail the scale is logarithmic, so that no few objects decide."""
    values = values / (np.abs(values).max() or 1.0)
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    values = values - middle
    if not values.any():
        return np.zeros(len(values))
    reach = (high - low) or np.median(np.abs(values[values != 0]))
    sizes = np.abs(values) / max(reach, 1e-300)
    values = np.sign(values) * np.where(sizes > 1, 1 + np.log(np.maximum(sizes, 1)), sizes)
    result: Array = (values - values.mean()) / values.std()
    return result
