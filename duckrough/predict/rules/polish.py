"""Fits a list, which was learned on a sample and on coarse cuts, to all rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Comparison, Condition, Rule, matches, without
from duckrough.predict.rules.ordered import price_unit, right_from
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_CHANCE_LOSS = 0.5  # What a rounder cut may lose, in standard errors.
_SLACK = 1e-6


def polished(
    rules: Sequence[Rule],
    values: Array,
    labels: Array,
    weights: Array,
    units: Mapping[int, Units],
    workers: Workers,
) -> list[Rule]:
    """Each cut moves to its best and roundest place, and what then gains nothing is dropped."""
    right = right_from(rules, labels, lambda condition: matches(condition, values))
    most_lost = price_unit(weights)
    kept, left = [], weights
    for (condition, label), right_later in zip(rules, right[1:], strict=False):
        gains = left * (labels == label) - left * right_later
        for position, comparison in enumerate(condition):
            workers.check()
            if comparison.has_cut:
                cells = values[comparison.attribute]
                rows = matches(without(condition, position), values) & (gains != 0)
                moved = _recut(
                    comparison, cells[rows], gains[rows], units[comparison.attribute], most_lost
                )
                condition = (*condition[:position], moved, *condition[position + 1 :])
        condition = _without_needless(condition, values, gains)
        covered = matches(condition, values)
        if gains[covered].sum() > _SLACK:
            kept.append(Rule(condition, label))
            left = left * ~covered
            if not condition:
                return kept
    return [*kept, rules[-1]]


def _recut(
    comparison: Comparison, cells: Array, gains: Array, units: Units, most_lost: float
) -> Comparison:
    present = ~np.isnan(cells)
    distinct, places = np.unique(cells[present], return_inverse=True)
    # Entry k is for a cut with k distinct values below it.
    below, squares = (
        np.append(0.0, np.cumsum(np.bincount(places, terms)))
        for terms in (gains[present], gains[present] ** 2)
    )
    net_gains = below if comparison.is_upper_bound else below[-1] - below
    if len(distinct) < 2 or net_gains[1:-1].max() < below[-1] + _SLACK:
        return Comparison(comparison.attribute, "present")
    ties = 1 + np.flatnonzero(net_gains[1:-1] > net_gains[1:-1].max() - _SLACK)
    best = ties[len(ties) // 2]

    def is_as_good(form: Comparison) -> bool:
        place = distinct.searchsorted(form.cut, "right" if form.operator in ("<=", ">") else "left")
        chance = _CHANCE_LOSS * np.sqrt(abs(squares[place] - squares[best]))
        lost = net_gains[best] - net_gains[place]
        return bool(0 < place < len(distinct) and lost < min(chance, most_lost) + _SLACK)

    gap = distinct[best - 1 : best + 1].tolist()
    return next(filter(is_as_good, units.round_forms(comparison, *gap)))


def _without_needless(condition: Condition, values: Array, gains: Array) -> Condition:
    """That includes any comparison that the others imply."""
    net_gain = gains[matches(condition, values)].sum()
    for position in reversed(range(len(condition))):
        shorter = without(condition, position)
        if gains[matches(shorter, values)].sum() > net_gain - _SLACK:
            return _without_needless(shorter, values, gains)
    return condition
