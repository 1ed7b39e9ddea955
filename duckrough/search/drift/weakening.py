"""Whether a selection predicts later objects worse than earlier ones.

A score also falls when objects merely move to where the decision is harder to tell. But then the
decision still follows the predictions. So a fall counts only if it no longer does.
"""

from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.drift.comparison import CLEAR, NOTICEABLE, Comparison
from duckrough.search.drift.side import Estimate, Side
from duckrough.search.selection.model import Prediction

_FEWEST_OBJECTS = 40
_DOUBT = 0.1
_SIZE_STEP = 1.3  # From one group of latest objects that is tried to the next.
_SCORE_LEFT, _SLOPE_LEFT, _ERROR_GROWTH = 0.8, 0.85, 2.0  # Lesser changes are not worth an alert.


class Onset(NamedTuple):
    review: int  # The first to see objects that are predicted worse.
    objects: int
    strength: float


def find_onset(prediction: Prediction, reviews: Array, since: int, bar: float) -> Onset | None:
    """Try the objects of the last review, of the last two, and so on, against those before them.

    `reviews` has each object's. Those from before `since` have no say.
    """
    is_counted = reviews >= since
    best, needed, total = None, float(_FEWEST_OBJECTS), int(is_counted.sum())
    for review in np.unique(reviews[is_counted])[::-1].tolist():
        is_later = reviews >= review
        size = int(is_later.sum())
        if needed <= size <= total - _FEWEST_OBJECTS:
            needed = min(size * _SIZE_STEP, size + total / 20)
            is_earlier = is_counted & ~is_later
            strength = _departure(prediction, is_earlier, is_later)
            before, after = (
                Estimate.mean(prediction.terms[part]) for part in (is_earlier, is_later)
            )
            if strength > (best.strength if best else bar) and _is_fall(before, after, NOTICEABLE):
                best = Onset(review, size, strength)
    return best


def has_fallen(comparison: Comparison, bar: float) -> bool:
    """Whether the baseline's selection scores less on the later side."""
    if not _is_fall(*comparison.scores, bar):
        return False
    before, after, recipe = comparison.before, comparison.after, comparison.baseline
    both = before.snapshot.project(recipe.names).followed_by(after.snapshot)
    order = np.random.default_rng(before.setting.options.seed).permutation(both.size)
    is_later = order >= before.snapshot.size
    prediction = Side(both.take(order), before.setting).predict(recipe)
    return _departure(prediction, ~is_later, is_later) > CLEAR


def _is_fall(before: Estimate, after: Estimate, bar: float) -> bool:
    return before.less(after).strength > bar and after.value < _SCORE_LEFT * before.value


def _departure(prediction: Prediction, is_earlier: Array, is_later: Array) -> float:
    """How much less the later decisions follow the predictions, in standard errors, or else 0."""
    observed, estimates = prediction.response.observed, prediction.estimates
    is_classes = prediction.response.is_classes
    # In log odds, a class that is rarer than predicted counts as much as one that is commoner.
    weights = (
        np.log(estimates + _DOUBT * prediction.response.priors[:, None])
        if is_classes
        else estimates
    )
    before, after = (
        _slope(observed[:, part], estimates[:, part], weights[:, part])
        for part in (is_earlier, is_later)
    )
    strength = 0.0
    if after.value < _SLOPE_LEFT * before.value:
        strength = _difference(before, after, is_earlier, is_later)
    if not is_classes:
        errors = np.abs(prediction.errors[0])
        before, after = Estimate.mean(errors[is_earlier]), Estimate.mean(errors[is_later])
        if after.value**2 > _ERROR_GROWTH * before.value**2:
            strength = max(strength, -_difference(before, after, is_earlier, is_later))
    return strength


def _slope(*values: Array) -> Estimate:
    """Of the decision on its prediction, which is about 1 where predictions hold."""
    observed, estimates, weights = (item - item.mean(axis=1, keepdims=True) for item in values)
    spread = max(float(np.vdot(estimates, weights)), 1e-12)
    slope = float(np.vdot(observed, weights)) / spread
    parts = ((observed - slope * estimates) * weights).sum(axis=0)
    return Estimate(slope, float(np.linalg.norm(parts)) / spread)


def _difference(before: Estimate, after: Estimate, is_earlier: Array, is_later: Array) -> float:
    """A small group that lacks the rare objects looks surer than it is, so the other vouches."""
    ratio = float(np.sqrt(is_earlier.sum() / is_later.sum()))
    before, after = (
        Estimate(
            before.value, max(before.error, after.error / ratio) if ratio < 1 else before.error
        ),
        Estimate(after.value, max(after.error, before.error * ratio) if ratio > 1 else after.error),
    )
    return before.less(after).strength
