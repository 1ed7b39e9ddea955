"""Adds the attributes whose effects are too small for neighbourhoods to see."""

import math

import numpy as np

from duckrough.predict.selection import coincidence
from duckrough.predict.selection.model import Model
from duckrough.runtime.arrays import Array

# The false discovery rate: for the first attribute of all, and later.
_FALSE_START, _FALSE_ADDITION = 0.002, 0.1
_BEYOND_DOUBT = 5.0  # Standard errors. A stronger find does not lower the threshold for faint ones.
_LIKELY = 1.65  # Enough for an attribute that is known to be no noise.
_SMALLEST_EFFECT = 0.001  # As a share of the variance that is left.
_SMALLEST_GAIN = 0.01  # As a share of the score so far.


def with_weak_effects(model: Model, core: list[int]) -> list[int]:
    """Add attributes for as long as the errors that are left vary with one of them."""
    model.workers.stage = "looking for weak effects"
    chosen, width, blocks = list(dict.fromkeys(core)), model.table.width, model.table.blocks
    prediction, faint = model.predict(chosen, core), 0
    deviations, shares = model.cells.evidence(prediction.errors)
    is_open = np.bincount(chosen, minlength=width) == 0
    while len(chosen) < (model.options.max_attributes or width):
        # The less is left to explain, the rarer is a real find, and the more a small one is worth.
        left = max(1 - prediction.score / (model.response.best_score or 1), 0.1)
        risk = _FALSE_ADDITION * left if chosen else _FALSE_START
        passes = is_open & (shares > _SMALLEST_EFFECT)
        if not has_discovery(deviations[passes], int(is_open.sum()), faint, risk):
            passes &= model.is_related & (deviations > _LIKELY)
            if not (chosen and passes.any()):
                break
        best = int(np.where(passes, deviations, -np.inf).argmax())
        is_open[best] = False
        if model.copies.original(best, chosen) != best:
            continue
        longer = model.extended(prediction, best)
        if longer.score - prediction.score <= _SMALLEST_GAIN * abs(prediction.score) * left**0.5:
            continue
        strength = deviations[best]
        if not blocks.are_independent:  # `evidence` assumes independent objects.
            old, new = prediction.estimates, longer.estimates
            if coincidence.gain(model.response, old, new) < (1 if chosen else 2):
                continue
            strength = coincidence.strength(model.response, old, new, new - old, [model.view(best)])
        tried = width - len(chosen)
        if blocks.are_independent or has_discovery(np.array([strength]), tried, faint, risk):
            faint += strength < _BEYOND_DOUBT
            chosen, prediction = [*chosen, best], longer
            deviations, shares = model.cells.evidence(prediction.errors)
    return chosen


def has_discovery(deviations: Array, tried: int, earlier: int, risk: float) -> bool:
    """By Benjamini and Hochberg's rule: the more faint effects, the lower the threshold."""
    # Twice the chance of one test, as each attribute gets two.
    chances = [math.erfc(deviation / math.sqrt(2)) for deviation in -np.sort(-deviations)]
    return any(chance * tried <= risk * found for found, chance in enumerate(chances, earlier + 1))
