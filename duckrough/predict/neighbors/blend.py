"""From the nearest objects to the estimate of a number."""

from dataclasses import dataclass

import numpy as np

from duckrough.predict.neighbors.nearest import NOBODY, Neighbors
from duckrough.predict.neighbors.quadratic import bounded_minimum
from duckrough.predict.neighbors.votes import ordered_means
from duckrough.runtime.arrays import Array

NEIGHBORS = 64
# The kinds of mean: over so many neighbours, and with votes that fall so fast with the distance.
# They span a wide range, and held-out objects weigh them. Stored models have a factor for each.
SIZES, _SHARPNESSES = (1, 3, 8, 24, NEIGHBORS), (1.0, 3.0)
_SPREAD_SIZE = 24  # Neighbours, which tell a standard deviation to within 15%.
_RIDGE = 0.3  # In objects. It only settles the factors of means that are nearly equal.


def number_features(found: Neighbors, trends: Array, numbers: Array, residuals: Array) -> Array:
    """[object, kind]: estimates, each of which could stand alone. The numbers' mean is 0.

    The first is the trend. Each mean of the neighbours comes twice: of their numbers, and of their
    `residuals` over the trend, added to the object's own. The last column is instead their spread.
    """
    is_there = found.keys[:, 0] != NOBODY
    positions, distances = found.positions[:, 0], found.distances[:, 0]
    votes = [np.exp(sharpness * (distances[:, :1] - distances)) for sharpness in _SHARPNESSES]
    plain = numbers[positions]
    features = [trends[:, None]]
    for start, cells in ((0, plain * is_there), (trends[:, None], residuals[positions] * is_there)):
        features.append(start + ordered_means(cells, SIZES))
        features += [
            start + ((cells * vote).sum(axis=1) / vote.sum(axis=1))[:, None] for vote in votes
        ]
    return np.concatenate([*features, plain[:, :_SPREAD_SIZE].std(axis=1, keepdims=True)], axis=1)


@dataclass(frozen=True)
class Blend:
    """A weighted mean of the estimates and of the numbers' mean, by least squares.

    No fold can foresee a number beyond its own range. Factors that were free to add up to over 1
    would reach for those few, and so stretch the estimates of all other objects.
    """

    factors: Array  # [feature], none below 0
    usual_spread: float

    @classmethod
    def fitted(cls, features: Array, numbers: Array, weights: Array) -> "Blend":
        errors = np.column_stack([features[:, :-1], 0 * numbers]) - numbers[:, None]
        ones = np.ones(errors.shape[1])
        curvature = errors.T * weights @ errors + _RIDGE * np.diag(ones)
        # The best factors with a sum of 1 are in proportion to those that a slope of -1 gives.
        factors = bounded_minimum(curvature, -ones, 0 * ones)
        return cls(factors[:-1] / factors.sum(), float(features[:, -1].mean()) or 1.0)

    def __call__(self, features: Array) -> Array:
        """[object, its estimate or the scale of its error]"""
        estimates = (features[:, :-1] * self.factors).sum(axis=1)
        return np.stack([estimates, features[:, -1] + self.usual_spread / 2], axis=1)
