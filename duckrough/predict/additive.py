"""Corrects a prediction by one attribute's effect, learned from the other blocks.

The effect is a trend in the ranks and a step for each cell. Both are shrunk by as much as they
may be chance, so a useless attribute changes next to nothing.
"""

import numpy as np

from duckrough.predict.cells import Cells
from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel

_TINY = 1e-9


def corrected(estimates: Array, response: Response, cells: Cells, attribute: int) -> Array:
    """One Newton step on [channel, object]."""
    codes, positions = cells.codes[attribute], cells.positions[cells.span(attribute)]
    # All classes move at once, so each goes only part of the way (as in Friedman's boosting).
    damping = len(estimates) / max(len(estimates) - 1, 1) if response.is_classes else 0.0
    training_parts = response.blocks.training_parts
    # Each part has cells of its own, so that it can be given the effects of the others.
    cell_of = response.parts * len(positions) + codes
    sums = np.zeros((len(estimates), len(training_parts) * len(positions), 3))
    _add_errors(cell_of, response.observed, estimates, damping, sums)
    effects, leverages = np.zeros((2, *sums.shape[:2]))
    if response.blocks.are_independent:
        shrink_effects(sums, positions, effects, leverages)
    else:
        by_part = sums.reshape(len(sums), len(training_parts), -1, 3).swapaxes(0, 1)
        effects = np.concatenate(_held_out_effects(by_part, training_parts, positions), axis=1)
    result = np.empty_like(estimates)
    _apply(cell_of, response.observed, estimates, damping, effects, leverages, result)
    if response.is_classes:
        result /= result.sum(axis=0)
    return result


def _held_out_effects(sums: Array, training_parts: Array, positions: Array) -> list[Array]:
    """For each part [channel, cell], from `sums[part]` as `shrink_effects` takes them."""
    errors, weights = sums[..., 0], sums[..., 1]
    level = errors.sum(axis=(0, 2), keepdims=True) / (
        weights.sum(axis=(0, 2), keepdims=True) + _TINY
    )
    # Errors that agree within a part are one piece of evidence.
    sums[..., 2] = np.maximum(sums[..., 2], np.square(errors - level * weights))
    others = np.tensordot(training_parts, sums, 1)
    # Leaving a part out shifts the mean away from it. That must not look like an effect.
    totals = others.sum(axis=2, keepdims=True)
    others[..., 0] -= totals[..., 0] / (totals[..., 1] + _TINY) * others[..., 1]
    effects, leverages = np.empty((2, *others.shape[:3]))
    for own in zip(others, effects, leverages, strict=True):
        shrink_effects(own[0], positions, *own[1:])
    return list(effects)


@kernel
def shrink_effects(sums: Array, positions: Array, effects: Array, leverages: Array) -> None:
    """[channel, cell]: the effect, and how far an error of 1 in that cell moves it.

    `sums` is [channel, cell, errors or weights or squared errors].
    """
    channels, cells = effects.shape
    chance = trends = 0.0
    for channel in range(channels):
        total = squares = moment = 0.0
        spread = _TINY
        for cell in range(cells):
            weight = sums[channel, cell, 1] + _TINY
            total += weight
            squares += sums[channel, cell, 2]
            moment += sums[channel, cell, 0] * positions[cell]
            spread += weight * positions[cell] ** 2
        chance += squares / total  # For the square of a sum of errors, over its weight.
        trends += moment**2 / spread
        for cell in range(cells):
            effects[channel, cell] = positions[cell] * moment / spread
            leverages[channel, cell] = positions[cell] ** 2 / spread
    kept = max(1 - chance / (trends + _TINY), 0)
    excess = scale = 0.0
    for channel in range(channels):
        for cell in range(cells):
            weight = sums[channel, cell, 1] + _TINY
            rest = sums[channel, cell, 0] - kept * effects[channel, cell] * weight
            excess += (rest**2 - sums[channel, cell, 2]) / (weight + 1)
            scale += weight**2 / (weight + 1)
    variance = max(excess, 0) / scale  # Of the cells' true steps about the trend.
    for channel in range(channels):
        for cell in range(cells):
            weight, trend = sums[channel, cell, 1] + _TINY, kept * effects[channel, cell]
            step = variance / (variance * (weight + 1) + chance / channels + _TINY)
            effects[channel, cell] = trend + step * (sums[channel, cell, 0] - trend * weight)
            leverages[channel, cell] = step + (1 - step * weight) * kept * leverages[channel, cell]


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
