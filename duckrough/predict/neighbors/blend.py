"""From the nearest objects to the estimate of a number."""

from dataclasses import dataclass

import numpy as np

from duckrough.predict.neighbors.nearest import NOBODY, Neighbors
from duckrough.predict.neighbors.quadratic import bounded_minimum
from duckrough.predict.neighbors.votes import ordered_means
from duckrough.runtime.arrays import Array

NEIGHBORS = 64
SIZES = (1, 3, 8, 24, NEIGHBORS)
_SHARPNESSES = (1.0, 3.0)
_SPREAD_SIZE = 24
_RIDGE = 0.3


def number_features(found: Neighbors, trends: Array, numbers: Array, surprises: Array) -> Array:
    """[object, kind]: estimates, each of which could stand alone. The numbers' mean is 0.

    The first is the trend. Each mean of the neighbours comes twice: of their numbers, and of their
    `surprises` over the trend, added to the object's own. Last comes no estimate, but their spread.
    """
    is_there = found.keys[:, 0] != NOBODY
    positions, distances = found.positions[:, 0], found.distances[:, 0]
    votes = [np.exp(sharpness * (distances[:, :1] - distances)) for sharpness in _SHARPNESSES]
    plain = numbers[positions]
    features = [trends[:, None]]
    for start, cells in ((0, plain * is_there), (trends[:, None], surprises[positions] * is_there)):
        features.append(start + ordered_means(cells, SIZES))
        features += [
            start + ((cells * vote).sum(axis=1) / vote.sum(axis=1))[:, None] for vote in votes
        ]
    return np.concatenate([*features, plain[:, :_SPREAD_SIZE].std(axis=1, keepdims=True)], axis=1)


@dataclass(frozen=True)
class Blend:
    factors: Array  # [feature], none below 0
    usual_spread: float

    @classmethod
    def fitted(cls, features: Array, numbers: Array, weights: Array) -> "Blend":
        estimates, kinds = features[:, :-1], features.shape[1] - 1
        weighted = estimates.T * weights
        curvature = weighted @ estimates + _RIDGE * np.eye(kinds)
        factors = bounded_minimum(curvature, -weighted @ numbers, np.zeros(kinds))
        return cls(factors, float(features[:, -1].mean()) or 1.0)

    def __call__(self, features: Array) -> Array:
        """[object, its estimate or the scale of its error]"""
        estimates = (features[:, :-1] * self.factors).sum(axis=1)
        return np.stack([estimates, features[:, -1] + self.usual_spread / 2], axis=1)
