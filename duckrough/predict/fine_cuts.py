"""Moves the cuts of a rule or a segment from the edges of their bins to the best round numbers."""

from collections.abc import Callable, Mapping

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Condition, matches, without
from duckrough.runtime.arrays import Array

_ROUNDING = 1e-6


def with_fine_cuts(
    condition: Condition,
    values: Array,
    channels: Array,
    units: Mapping[int, Units],
    merit: Callable[[Array], Array],
    slack: Callable[[Array], Array | float],
) -> Condition:
    """`merit` is of the sums of `channels[row]` inside each cut. A row of zeros has no say.

    `slack` is what a rounder cut may lose, from the sums between it and the best.
    """
    has_say = channels[:, 0] != 0
    for position, comparison in enumerate(condition):
        if not comparison.has_cut:
            continue
        cells = values[comparison.attribute]
        rows = has_say & matches(without(condition, position), values) & ~np.isnan(cells)
        distinct, places = np.unique(cells[rows], return_inverse=True)
        if len(distinct) < 2:
            continue
        # Entry k is for a cut with k + 1 distinct values below it.
        below = np.stack([np.bincount(places, own) for own in channels[rows].T], 1).cumsum(axis=0)
        sums = (below if comparison.is_upper_bound else below[-1] - below)[:-1]
        merits = merit(sums)
        ties = np.flatnonzero(merits > merits.max() - _ROUNDING)
        best = ties[len(ties) // 2]
        is_as_good = merits.max() - merits < slack(np.abs(sums - sums[best])) + _ROUNDING
        gap = distinct[best : best + 2].tolist()
        for form in units[comparison.attribute].round_forms(comparison, *gap):
            place = np.count_nonzero(form.holds(distinct) == form.is_upper_bound) - 1
            if 0 <= place < len(merits) and is_as_good[place]:
                condition = (*condition[:position], form, *condition[position + 1 :])
                break
    return condition
