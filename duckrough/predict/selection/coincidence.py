"""Tells an attribute's effect from a coincidence, among objects that are alike.

Two slow series agree for long by chance, on held-out periods too. A real effect also shows in their
quicker movements, of which there are many.
"""

import math
from collections.abc import Iterable

import numpy as np

from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array

_LEAST_IN_SERIES = 3.0  # Two slow drifts often reach less than this by chance.
_FEW_CHANGES = 10


def strength(
    response: Response, old: Array, new: Array, by_chance: Array, added: Iterable[Array]
) -> float:
    """How surely held-out estimates gain by some attributes, as a normal deviate.

    The estimates are [channel, object]: without the attributes, with them, and with them shuffled,
    since even a useless attribute may smooth the old ones. `added` has the attributes' views.
    """
    blocks, errors = response.blocks, response.observed - old
    # This sees an effect of any shape. But objects predict each other, so luck counts twice.
    found = [blocks.association(new - by_chance, errors) / math.sqrt(2)]
    for view in added:
        found.append(blocks.association(np.outer(errors @ (view - view.mean()), view), errors))
        if _is_step(view, response):
            found.append(gain(response, old, new))
    return 0.0 if blocks.axes[0].is_time and max(found) < _LEAST_IN_SERIES else max(found)


def gain(response: Response, old: Array, new: Array) -> float:
    """In the score, in standard errors."""
    before, after = (response.terms(response.own(own)) for own in (old, new))
    return response.blocks.mean(after - before).strength


def _is_step(view: Array, response: Response) -> bool:
    """Whether it seldom changes in time, as the year does. Whitening would leave nothing of it."""
    axis = response.blocks.axes[0]
    changes = np.count_nonzero(np.diff(view[np.argsort(axis.order)]))
    return bool(axis.is_time and changes < _FEW_CHANGES)
