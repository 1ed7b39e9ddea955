"""What a model leaves unexplained, once all that is no drift has been allowed for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.drift.snapshot import Snapshot
from duckrough.predict.bins import Bins
from duckrough.predict.points.likelihood import Likelihood
from duckrough.runtime.arrays import Array

_VAGUE = 0.1  # The precision of a coefficient of which nothing is known.
_MOST_STEPS, _CONVERGED = 30, 0.02  # Newton's method ends when it promises so few nats.
_LONGEST_STEP = 1.5  # In log odds. Newton's method overshoots where a class is rare.
_DAMPING = 1.5  # Each of several classes steps as if the others stood still, and so too far.
_MOST_INTERCEPTS = 20  # More periods than this share them, to keep the solve small.
_STRETCH = 3  # So many of a series' 30 blocks share an intercept.
_DOUBT = 0.02  # The share of the objects whose class may owe nothing to the model.
_LARGEST_TILT = 8.0  # In log odds. Beyond, an exponential would only lose digits.
# The exponents that Chernoff's bound tries, as multiples of the best one for a normal curve.
_TILTS = np.geomspace(0.1, 2, 12)
_BEYOND_DOUBT = 4.0  # Standard errors, which the best of a thousand noise columns seldom reaches.
_CLIP = 3.0  # Standard deviations. So a few wild numbers prove nothing.


def time_stretches(snapshot: Snapshot) -> Array:
    """[object]: its tenth of a series. Objects without a time are all in one."""
    time = next((axis for axis in snapshot.blocks.axes if axis.is_time), None)
    return np.zeros(snapshot.size, np.int64) if time is None else time.ids // _STRETCH


def intercepts(snapshot: Snapshot, periods: Array) -> Array:
    """[intercept, object]: flags that give each period and each stretch of time its own intercept.

    So a class may get rarer at any pace, and a column that moves as slowly gets no credit for it.
    """
    distinct, places = np.unique(periods, return_inverse=True)
    groupings = places // math.ceil(len(distinct) / _MOST_INTERCEPTS), time_stretches(snapshot)
    flags = (np.equal.outer(np.unique(ids), ids) for ids in groupings)
    return np.vstack([np.ones(snapshot.size), *flags])


def _corrected(likelihood: Likelihood, totals: Array, free: Array) -> Array:
    """The totals plus the likeliest sum of free[regressor, object], by Newton's method."""
    coefficients = np.zeros((len(free), likelihood.width))
    for _ in range(_MOST_STEPS):
        curvatures = likelihood.curvatures(totals)
        slopes = free @ likelihood.slopes(totals) - _VAGUE * coefficients
        hessians = [(free * own) @ free.T + _VAGUE * np.eye(len(free)) for own in curvatures.T]
        steps = np.linalg.solve(np.array(hessians), slopes.T[..., None])[..., 0].T
        if np.vdot(steps, slopes) < _CONVERGED * likelihood.width:
            break
        if not likelihood.is_number:
            excess = np.abs(steps).max(axis=0).clip(_LONGEST_STEP) / _LONGEST_STEP
            steps /= excess * (_DAMPING if steps.shape[1] > 1 else 1)
        coefficients, totals = coefficients + steps, totals + free.T @ steps
    return totals


class Residuals:
    """After the model's totals are corrected by a regression on `intercepts` and any `more`.

    Each array is [object, total]. `raw` has the truth less its mean, `errors` the weighted
    slopes of the likelihood, and `variances` theirs. `totals` are the model's own, centred.
    """

    def __init__(
        self, likelihood: Likelihood, totals: Array, intercepts: Array, more: Sequence[Array] = ()
    ) -> None:
        self.likelihood, self.model_totals = likelihood, totals
        self.intercepts, self._more = intercepts, more
        self.totals = totals - totals.mean(axis=0)
        totals = _corrected(likelihood, totals, np.vstack([intercepts, *more]))
        self.raw, self.means = likelihood.errors(totals), likelihood.means(totals)
        self.loss = likelihood.weights @ likelihood.losses(totals)
        weights = likelihood.weights[:, None]
        if likelihood.is_number:
            self.errors = (self.raw * weights**0.5).clip(-_CLIP, _CLIP) * weights**0.5
            self.variances = weights
        else:
            self.errors = self.raw * weights
            self.chances = (1 - _DOUBT) * self.means + _DOUBT * self.means.mean(axis=0)
            self.variances = self.chances * (1 - self.chances) * weights

    def allowing(self, features: Array) -> "Residuals":
        return Residuals(
            self.likelihood, self.model_totals, self.intercepts, [*self._more, *features]
        )

    def most_telling(self, bins: Bins, but: Sequence[int]) -> int | None:
        """The attribute on which the errors depend most, if that is beyond doubt."""
        channels = np.hstack([self.errors, self.errors**2])
        errors, squares = np.split(bins.histogram(np.arange(len(channels)), channels), 2, axis=1)
        excess, freedom = (
            np.add.reduceat(own.sum(axis=1), bins.starts[:-1])
            for own in ((errors**2 - squares) / (squares + 1e-9), squares > 0)
        )
        strengths = excess / np.sqrt(2 * freedom + 1)
        strengths[list(but)] = 0
        return int(strengths.argmax()) if strengths.max() > _BEYOND_DOUBT else None

    def surprise(
        self, score: float, factors: Array, objects: Array, total: int, doubt: float
    ) -> float:
        """Minus the log of Chernoff's bound on `score`, a sum of the errors times `factors`.

        `doubt` is the variance that the reference's own sampling error adds.
        """
        spreads = self.variances[objects, total]
        variance = factors**2 @ spreads + doubt + 1e-9
        if self.likelihood.is_number:
            return float(score**2 / variance / 2)
        chances = self.chances[objects, total] * (spreads > 0)
        steepest = _LARGEST_TILT / (np.abs(factors).max() + 1e-9)
        tilts = _TILTS * np.clip(score / variance, -steepest, steepest)
        steps = np.outer(tilts, factors)
        cumulants = (np.log1p(chances * np.expm1(steps)) - chances * steps).sum(axis=1)
        return float((tilts * score - cumulants - tilts**2 * doubt / 2).max())

    def along(self, totals: Array, objects: Array | slice = slice(None)) -> tuple[Array, float]:
        """The score test for rescaling `totals`: each object's score, and their information."""
        totals, variances = totals[objects], self.variances[objects]
        if totals.shape[1] > 1:
            totals = totals - (totals * self.means[objects]).sum(axis=1, keepdims=True)
            variances = self.chances[objects] * self.likelihood.weights[objects, None]
        totals = totals - (totals * variances).sum(axis=0) / (variances.sum(axis=0) + 1e-9)
        scores = (totals * self.errors[objects]).sum(axis=1)
        return scores, float((totals**2 * variances).sum()) + 1e-9


class Sums(NamedTuple):
    """All that the scan needs to know of some objects' residuals."""

    errors: Array  # [bin, total], like the next two
    variances: Array
    squares: Array
    pairs: Array  # [total, attribute, attribute]: the errors, by the product of the two's signs
    variance: Array  # [total]: of all the errors' sum
    strength: float  # In standard errors: how much more closely they follow the totals.

    @classmethod
    def of(
        cls, bins: Bins, signs: Array, own: Residuals, errors: Array, rows: Array | None = None
    ) -> "Sums":
        rows = np.arange(len(errors)) if rows is None else rows
        sums = bins.histogram(rows, np.hstack([errors, own.variances, errors**2]))
        halves = signs[bins.places[rows]]
        pairs = [(halves.T * column) @ halves for column in errors[rows].T.astype(np.float32)]
        scores = (errors * own.totals)[rows].sum(axis=1)
        strength = float(scores.sum() / np.sqrt(scores @ scores + 1e-9))
        plain, variances, squares = np.split(sums, 3, axis=1)
        variance = own.variances[rows].sum(axis=0)
        return cls(plain, variances, squares, np.array(pairs), variance, strength)
