"""Corrects a prediction by one attribute's effect, which no object has a part in for itself.

The effect is a trend in the ranks and a step for each cell. Both are shrunk by as much as they
may be chance, so a useless attribute changes next to nothing.
"""

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.search.selection.cells import Cells
from duckrough.search.selection.response import Response

_TINY = 1e-9


def corrected(estimates: Array, response: Response, cells: Cells, attribute: int) -> Array:
    """One Newton step on [channel, object]."""
    codes, positions = cells.codes[attribute], cells.positions[cells.span(attribute)]
    # All classes move at once, so each goes only part of the way (as in Friedman's boosting).
    damping = len(estimates) / max(len(estimates) - 1, 1) if response.is_classes else 0.0
    sums = np.zeros((len(estimates), len(positions), 3))
    _add_errors(codes, response.observed, estimates, damping, sums)
    effects, leverages = _shrunk_effects(sums, positions)
    result = np.empty_like(estimates)
    _apply(codes, response.observed, estimates, damping, effects, leverages, result)
    if response.is_classes:
        result /= result.sum(axis=0)
    return result


def _shrunk_effects(sums: Array, positions: Array) -> tuple[Array, Array]:
    """[channel, cell]: the effect, and how far an error of 1 in that cell moves it."""
    errors, weights, squares = sums[..., 0], sums[..., 1] + _TINY, sums[..., 2]
    # [channel]: what chance gives for the square of a sum of errors, over its weight.
    chance = squares.sum(axis=1) / weights.sum(axis=1)
    spreads = weights @ positions**2 + _TINY
    slopes = errors @ positions / spreads
    kept = max(1 - chance.sum() / (slopes**2 @ spreads + _TINY), 0)
    trend = kept * np.outer(slopes, positions)
    rest = errors - trend * weights
    excess = ((rest**2 - squares) / (weights + 1)).sum()
    variance = max(excess, 0) / (weights**2 / (weights + 1)).sum()
    steps = variance / (variance * (weights + 1) + chance.mean() + _TINY)
    trend_leverages = kept * positions**2 / (spreads[:, None] + _TINY)
    return trend + steps * rest, steps + (1 - steps * weights) * trend_leverages


@inlined
def _weight(estimate: float, damping: float) -> float:
    return damping * estimate * (1 - estimate) if damping else 1.0


@kernel
def _add_errors(
    codes: Array, observed: Array, estimates: Array, damping: float, sums: Array
) -> None:
    for channel in range(len(estimates)):
        own = sums[channel]
        for position in range(len(codes)):
            cell, estimate = codes[position], estimates[channel, position]
            error = observed[channel, position] - estimate
            own[cell, 0] += error
            own[cell, 1] += _weight(estimate, damping)
            own[cell, 2] += error * error


@kernel
def _apply(
    codes: Array,
    observed: Array,
    estimates: Array,
    damping: float,
    effects: Array,
    leverages: Array,
    result: Array,
) -> None:
    for channel in range(len(estimates)):
        for position in range(len(codes)):
            cell, estimate = codes[position], estimates[channel, position]
            leverage = leverages[channel, cell]
            others = effects[channel, cell] - leverage * (observed[channel, position] - estimate)
            share = max(1 - leverage * _weight(estimate, damping), 0.5)
            # The step is others / share. For odds, 1 + step is exp(step) without its overshoot.
            if damping:
                result[channel, position] = (
                    estimate * (share + max(others, 0)) / (share + max(-others, 0))
                )
            else:
                result[channel, position] = estimate + others / share
