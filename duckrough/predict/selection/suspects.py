"""Attributes that an analyst should look at before trusting a selection."""

import numpy as np

from duckrough.predict.selection.model import Model
from duckrough.runtime.arrays import Array
from duckrough.table.decision import FEWEST_TO_JUDGE

PREDICTS_ALONE = "predicts the decision almost perfectly alone: a possible leak"
FOLLOWS_FROM_DECISION = "its values are ranges of the decision: a possible leak"
NEARLY_IDENTIFIER = "nearly an identifier: most rows have a value of their own"

# Estimates are cautious, so even the decision itself stays under the best score.
_ALMOST_ALL_BITS, _ALMOST_ALL_VARIANCE = 0.85, 0.98
_OVERLAP = 0.02  # Of the changes of cell that a random order has.


def warnings(model: Model, alone: Array) -> list[str | None]:
    found: list[str | None] = [None] * model.table.width
    if model.table.size < FEWEST_TO_JUDGE:
        return found
    share = _ALMOST_ALL_BITS if model.response.is_classes else _ALMOST_ALL_VARIANCE
    for suspects, text in (
        (_near_identifiers(model), NEARLY_IDENTIFIER),
        (_ranges_of_decision(model), FOLLOWS_FROM_DECISION),
        (alone > share * model.response.best_score, PREDICTS_ALONE),
    ):
        for attribute in np.flatnonzero(suspects):
            found[attribute] = text
    return found


def _ranges_of_decision(model: Model) -> Array:
    """Such as `late` for the minutes of delay. In the decision's order it hardly ever changes."""
    cells = model.cells
    if model.response.is_classes:
        return np.zeros(len(cells.codes), bool)
    codes = cells.codes[:, np.argsort(model.response.values, kind="stable")]
    changes = np.count_nonzero(codes[:, 1:] != codes[:, :-1], axis=1)
    size = model.table.size
    by_chance = size - np.add.reduceat(cells.counts**2, cells.starts) / size
    found: Array = (changes <= _OVERLAP * by_chance) & (changes > 0)
    return found


def _near_identifiers(model: Model) -> Array:
    """Text of which most values occur once, or numbers that count the rows with few holes."""
    table = model.table
    steps = np.diff(np.sort(table.values, axis=1), axis=1)
    is_step = steps > 0
    distinct = is_step.sum(axis=1) + 1
    smallest = steps.min(axis=1, where=is_step, initial=np.inf)
    is_counter = (distinct > 0.95 * table.size) & (
        steps.sum(axis=1, where=is_step) < 2 * distinct * smallest
    )
    found: Array = np.where(table.categorical, distinct > 2 / 3 * table.size, is_counter)
    return found
