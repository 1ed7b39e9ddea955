"""A logistic or a linear regression that goes on from what an earlier one has learned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property

VAGUE = 0.25  # The precision of a coefficient of which nothing is known.
_MOST_STEPS, _CONVERGED = 40, 0.05  # The second is in log-likelihood.


def chances(log_odds: Array) -> Array:
    result: Array = (1 + np.tanh(log_odds / 2)) / 2
    return result


class Gaussian(NamedTuple):
    """A normal distribution of the coefficients."""

    mean: Array
    precision: Array

    def widened(self, count: int) -> "Gaussian":
        """With more coefficients, of which nothing is known."""
        known = len(self.mean)
        precision = VAGUE * np.eye(known + count)
        precision[:known, :known] = self.precision
        return Gaussian(np.append(self.mean, np.zeros(count)), precision)

    def first(self, count: int) -> "Gaussian":
        """Of the first coefficients, whatever the others are."""
        own, mixed = self.precision[:count, :count], self.precision[:count, count:]
        others = self.precision[count:, count:]
        return Gaussian(self.mean[:count].copy(), own - mixed @ np.linalg.solve(others, mixed.T))


@dataclass(frozen=True)
class Regression:
    features: Array  # [feature, object]
    prior: Gaussian
    posterior: Gaussian
    errors: Array  # [object]: the derivative of its log-likelihood by its prediction,
    weights: Array  # and the variance of that.

    @classmethod
    def of(cls, features: Array, observed: Array, prior: Gaussian, noise: float) -> "Regression":
        """By Newton's method. `noise` is a number's residual variance, and 0 for a class."""

        def at(mean: Array) -> tuple[float, Array, Array]:
            linear = mean @ features
            cost = (mean - prior.mean) @ prior.precision @ (mean - prior.mean) / 2
            if noise:
                errors = (observed - linear) / noise
                return cost + noise * errors @ errors / 2, errors, np.full(len(errors), 1 / noise)
            expected = chances(linear)
            cost += (np.logaddexp(0, linear) - observed * linear).sum()
            return cost, observed - expected, expected * (1 - expected)

        mean = prior.mean
        cost, errors, weights = at(mean)
        for _ in range(_MOST_STEPS):
            weighted = features * np.sqrt(weights)
            precision = prior.precision + weighted @ weighted.T
            slope = features @ errors - prior.precision @ (mean - prior.mean)
            step = np.linalg.solve(precision, slope)
            gain = slope @ step / 2
            while (tried := at(mean + step))[0] > cost + _CONVERGED:
                step /= 2
            mean, (cost, errors, weights) = mean + step, tried
            if noise or gain < _CONVERGED:
                break
        return cls(features, prior, Gaussian(mean, precision), errors, weights)

    @lazy_property
    def _covariance(self) -> Array:
        return np.linalg.inv(self.posterior.precision)

    @lazy_property
    def leverages(self) -> Array:
        """[feature, object]: its part of the degrees of freedom."""
        leverages: Array = self._covariance @ self.features * self.features * self.weights
        return leverages

    def projection(self, directions: Array, objects: Array) -> tuple[Array, Array]:
        """For directions that are 0 but on some objects: the coefficients that come closest to
        each, and the variance of the score of what they leave.
        """
        weighted = directions * self.weights[objects]
        shared = weighted @ self.features[:, objects].T
        projection = shared @ self._covariance
        variances = (weighted * directions).sum(axis=1) - (projection * shared).sum(axis=1)
        return projection, np.maximum(variances, 1e-9)
