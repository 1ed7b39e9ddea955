"""Whether a selection does otherwise on later objects than on earlier ones.

A score also falls when objects merely move to where the decision is harder to tell. But then the
decision still follows the predictions. So a fall counts only if it no longer does.
"""

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.drift.arrivals import splits
from duckrough.search.drift.comparison import CLEAR, NOTICEABLE, Comparison, Shift
from duckrough.search.drift.side import Estimate, Side
from duckrough.search.selection.model import Prediction

_DOUBT = 0.1  # The least probability of a class, as a part of its share.
_BALANCING_ROUNDS = 4
_SCORE_LEFT, _SLOPE_LEFT, _ERROR_GROWTH = 0.8, 0.85, 2.0  # Lesser changes are not worth an alert.


def onset_of_fall(prediction: Prediction, reviews: Array, since: int, bar: float) -> int | None:
    """The review from which on objects are predicted worse. See `splits` for the arguments."""
    strengths = {
        review: _departure(prediction, earlier, later)
        for review, earlier, later in splits(reviews, since)
        if _is_fall(_means(prediction.terms, earlier, later), NOTICEABLE)
    }
    return _strongest(strengths, bar)


def onset_of_lead(
    prediction: Prediction, other: Prediction, reviews: Array, since: int, bar: float
) -> int | None:
    """The review from which on one prediction leads another by more than before.

    That it was chosen for its lead favours the earlier and the later objects alike.
    """
    leads = prediction.terms - other.terms
    strengths = {
        review: -_difference(*_means(leads, earlier, later), earlier, later)
        for review, earlier, later in splits(reviews, since)
    }
    return _strongest(strengths, bar)


def has_fallen(comparison: Comparison, bar: float) -> bool:
    """Whether the baseline's selection scores less on the later side."""
    if not _is_fall(comparison.scores, bar):
        return False
    before, after, recipe = comparison.before, comparison.after, comparison.baseline
    both = before.snapshot.project(recipe.names).followed_by(after.snapshot)
    order = np.random.default_rng(before.setting.options.seed).permutation(both.size)
    is_later = order >= before.snapshot.size
    prediction = Side(both.take(order), before.setting).predict(recipe)
    return _departure(prediction, ~is_later, is_later) > CLEAR


def _strongest(strengths: dict[int, float], bar: float) -> int | None:
    passed = [review for review, strength in strengths.items() if strength > bar]
    return max(passed, key=strengths.__getitem__, default=None)


def _means(terms: Array, is_earlier: Array, is_later: Array) -> Shift:
    return Shift(Estimate.mean(terms[is_earlier]), Estimate.mean(terms[is_later]))


def _is_fall(scores: Shift, bar: float) -> bool:
    return scores.strength < -bar and scores.after.value < _SCORE_LEFT * scores.before.value


def _departure(prediction: Prediction, is_earlier: Array, is_later: Array) -> float:
    """How much less the later decisions follow the predictions, in standard errors, or else 0."""
    before, after = _slope(prediction, is_earlier), _slope(prediction, is_later)
    strength = 0.0
    if after.value < _SLOPE_LEFT * before.value:
        strength = _difference(before, after, is_earlier, is_later)
    if not prediction.response.is_classes:
        before, after = _means(np.abs(prediction.errors[0]), is_earlier, is_later)
        if after.value**2 > _ERROR_GROWTH * before.value**2:
            strength = max(strength, -_difference(before, after, is_earlier, is_later))
    return strength


def _slope(prediction: Prediction, is_counted: Array) -> Estimate:
    """Of some objects' decisions on their predictions, which is about 1 where those hold."""
    response = prediction.response
    observed, estimates = response.observed[:, is_counted], prediction.estimates[:, is_counted]
    weights = estimates
    if response.is_classes:
        # By the logarithm, a class that comes where it was ruled out counts most.
        weights = np.log(estimates + _DOUBT * response.priors[:, None])
        estimates = _with_shares(estimates, observed.mean(axis=1))
    observed, estimates, weights = (
        item - item.mean(axis=1, keepdims=True) for item in (observed, estimates, weights)
    )
    spread = max(float(np.vdot(estimates, weights)), 1e-12)
    slope = float(np.vdot(observed, weights)) / spread
    parts = ((observed - slope * estimates) * weights).sum(axis=0)
    return Estimate(slope, float(np.linalg.norm(parts)) / spread)


def _with_shares(estimates: Array, shares: Array) -> Array:
    """Probabilities for other shares of the classes, since those are no change of causes."""
    estimates = estimates + 1e-6
    for _ in range(_BALANCING_ROUNDS):
        estimates *= (shares / np.maximum(estimates.mean(axis=1), 1e-12))[:, None]
        estimates /= estimates.sum(axis=0)
    return estimates


def _difference(before: Estimate, after: Estimate, is_earlier: Array, is_later: Array) -> float:
    """A small group that lacks the rare objects looks surer than it is, so the other vouches."""
    ratio = float(np.sqrt(is_earlier.sum() / is_later.sum()))
    if ratio > 1:
        after = after._replace(error=max(after.error, before.error * ratio))
    else:
        before = before._replace(error=max(before.error, after.error / ratio))
    return before.less(after).strength
