"""The decision as a selection scores it: a *channel* for each class, or one for a number."""

from dataclasses import dataclass, field

import numpy as np

from duckrough.predict.standardizer import standardized
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.blocks import Blocks
from duckrough.table.target import Classes, Target

_DOUBT = 0.002  # So that one mislabelled object costs 9 bits at most.


@dataclass(frozen=True)
class Response:
    is_classes: bool
    values: Array  # [object]: the class, from 0 and without gaps, or the standardised number
    blocks: Blocks = field(default_factory=Blocks)

    @classmethod
    def of(cls, target: Target, blocks: Blocks) -> "Response":
        if isinstance(target, Classes):
            return cls(True, (np.cumsum(np.bincount(target.labels) > 0) - 1)[target.labels], blocks)
        return cls(False, standardized(target.values, np.sort(target.values)), blocks)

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

    @lazy_property
    def order(self) -> Array:
        """The objects, by their decision."""
        return np.argsort(self.values, kind="stable")

    @property
    def best_score(self) -> float:
        """That of a perfect prediction."""
        return float(-self.priors @ np.log2(self.priors)) if self.is_classes else 1.0

    def take(self, objects: Array) -> "Response":
        return Response(self.is_classes, self.values[objects], self.blocks.take(objects))

    def own(self, estimates: Array) -> Array:
        """Each object's own channel of [channel, object]."""
        own: Array = estimates[self.channels, np.arange(len(self.values))]
        return own

    def losses(self, own: Array) -> Array:
        """[object]: in bits, or the squared error."""
        if self.is_classes:
            return np.asarray(-np.log2(own + _DOUBT * (self.priors[self.values] - own)))
        return np.asarray(np.square(self.values - own))
