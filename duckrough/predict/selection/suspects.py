"""Attributes that an analyst should look at before trusting a selection."""

from collections.abc import Sequence

import numpy as np

from duckrough.predict.selection.acceptance import first_bar
from duckrough.predict.selection.evidence import evidence
from duckrough.predict.selection.model import HeldOutModel
from duckrough.runtime.arrays import Array, tie_groups
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.encoded import DecisionTable

PREDICTS_ALONE = "predicts the decision almost perfectly alone: a possible leak"
FOLLOWS_FROM_DECISION = "its values are ranges of the decision: a possible leak"
REVEALS_SOME_ROWS = "tells the class of some rows without error: a possible leak"
NEARLY_IDENTIFIER = "nearly an identifier: most rows have a value of their own"

# Estimates are cautious, so even the decision itself stays under the best score.
_ALMOST_ALL_BITS, _ALMOST_ALL_VARIANCE = 0.85, 0.98
# Rows are pure if chance would put so many of other classes among them, and this share is there.
_FEWEST_EXPECTED, _EXCEPTIONS = 25, 0.01
_NOTICEABLE = 0.01  # As a share of the decision's variance.
_SURE = 4.0  # Standard errors.
_OVERLAP = 0.02  # Of the changes of cell that a random order has.


def warnings(model: HeldOutModel, attributes: Sequence[int], best_alone: float) -> dict[int, str]:
    """For those of the attributes that need one. None of them scores over `best_alone`."""
    if model.table.size < FEWEST_TO_JUDGE:
        return {}
    response, found = model.response, {}
    most = response.best_score * (_ALMOST_ALL_BITS if response.is_classes else _ALMOST_ALL_VARIANCE)
    is_related = model.quick_tests.deviations > _SURE
    identifiers = _near_identifiers(model.table.project(attributes))
    for attribute, is_identifier in zip(attributes, identifiers, strict=True):
        may_tell_all = best_alone > most and is_related[attribute]
        if may_tell_all and model.predict([attribute], [attribute]).score > most:
            found[attribute] = PREDICTS_ALONE
        elif response.is_classes and _reveals_some_rows(model, attribute):
            found[attribute] = REVEALS_SOME_ROWS
        elif not response.is_classes and _is_range_of_decision(model, attribute):
            found[attribute] = FOLLOWS_FROM_DECISION
        elif is_identifier and model.table.names.count(model.table.names[attribute]) == 1:
            # A date that comes with its calendar counts days, and not rows.
            found[attribute] = NEARLY_IDENTIFIER
    return found


def unheld_warnings(model: HeldOutModel, attributes: Sequence[int], alone: Array) -> dict[int, str]:
    """For those that seem to predict only while alike rows vouch for each other."""
    blocks, guess = model.table.blocks, model.predict([])
    if blocks.are_independent:
        return {}
    # The quick test takes the rows for independent, so it tells what random rows would show.
    deviations, shares = model.quick_tests
    return {
        attribute: f"predicts random rows, but not surely {blocks.held_out}"
        for attribute in attributes
        if deviations[attribute] > _SURE
        and shares[attribute] > _NOTICEABLE
        and (
            alone[attribute] <= 0
            or evidence(model, guess, model.predict([attribute])) < first_bar(model)
        )
    }


def _is_range_of_decision(model: HeldOutModel, attribute: int) -> bool:
    """Such as `late` for the minutes of delay. In the decision's order it hardly ever changes."""
    codes = model.cells.codes(attribute)[model.response.order]
    by_chance = len(codes) - np.square(np.bincount(codes)).sum() / len(codes)
    return bool(0 < np.count_nonzero(np.diff(codes)) <= _OVERLAP * by_chance)


def _reveals_some_rows(model: HeldOutModel, attribute: int) -> bool:
    """Whether the rows with its usual value, or those with another, or with none, are of one class.

    What is only recorded after one outcome is 0 or missing after the others. A strong cause has
    pure ranges too, but they do not end at its usual value.
    """
    values, response = model.table.values[attribute], model.response
    places, sizes = tie_groups(values)
    is_usual, is_missing = places == sizes.argmax(), np.isnan(values)
    for rows in (is_usual, ~is_usual, is_missing, ~is_missing):
        counts = np.bincount(response.values[rows], minlength=len(response.priors))
        own = counts.argmax()
        expected = counts.sum() * (1 - response.priors[own])  # Of other classes, by chance.
        if expected >= _FEWEST_EXPECTED and counts.sum() - counts[own] <= _EXCEPTIONS * expected:
            return True
    return False


def _near_identifiers(table: DecisionTable) -> Array:
    """Text of which most values occur once, or numbers that count the rows with few holes."""
    steps = np.diff(np.sort(table.values, axis=1), axis=1)
    is_step = steps > 0
    distinct = is_step.sum(axis=1) + 1
    smallest = steps.min(axis=1, where=is_step, initial=np.inf)
    is_counter = (distinct > 0.95 * table.size) & (
        steps.sum(axis=1, where=is_step) < 2 * distinct * smallest
    )
    found: Array = np.where(table.categorical, distinct > 2 / 3 * table.size, is_counter)
    return found
