"""Picks each item of a sequence with the same chance, independently, by drawing the gaps."""

import math
import secrets
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined

_NEVER = 2**62


class Draw(NamedTuple):
    rate: float
    scale: float  # From the logarithm of a uniform number to a gap.
    gap: Array  # [0]: the items to pass over before the next pick
    state: Array  # [0]: of the generator


def new_draw(rate: float) -> Draw:
    """The seed is fresh, so that no table can be made to suit it."""
    state = np.array([secrets.randbits(64)], np.uint64)
    if not 0 < rate < 1:
        return Draw(float(rate), 0.0, np.array([0 if rate else _NEVER]), state)
    scale = 1 / math.log1p(-rate)
    gap = int(math.log((secrets.randbits(53) + 1) * 2.0**-53) * scale)
    return Draw(rate, scale, np.array([gap]), state)


@inlined
def passes_over(draw: Draw, items: int) -> bool:
    """Pass over that many items, unless one of them is picked."""
    is_clear: bool = draw.gap[0] >= items
    draw.gap[0] -= items * is_clear
    return is_clear


@inlined
def pick(draw: Draw) -> int:
    """The position of the pick, counted as the gap is. The generator is SplitMix64."""
    position: int = draw.gap[0]
    word = draw.state[0] = draw.state[0] + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    word = (word ^ word >> np.uint64(31)) >> np.uint64(11)
    draw.gap[0] += 1 + int(math.log((np.int64(word) + 1) * 2.0**-53) * draw.scale)
    return position
