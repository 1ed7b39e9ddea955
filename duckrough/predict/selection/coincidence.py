"""Tells an attribute's effect from a coincidence, among objects that are alike.

Two slow series agree for long by chance, on held-out periods too. A real effect also shows in their
quicker movements, of which there are many.
"""

import math
from collections.abc import Iterable

import numpy as np

from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array

_LEAST_IN_SERIES = 3.0  # Below this, two unrelated slow series often agree by chance.
_FEW_CHANGES = 10


def strength(
    response: Response, old: Array, new: Array, effect: Array, added: Iterable[Array]
) -> float:
    """How surely held-out estimates gain by some attributes, as a normal deviate.

    All are [channel, object]: the estimates without the attributes and with them, and the part of
    the difference that is the attributes' own. `added` has the attributes' views.
    """
    blocks, observed = response.blocks, response.observed
    # A useless attribute changes how much the old estimates count, so they are the controls.
    # This test sees an effect of any shape. Objects predict each other, which doubles variance.
    found = [blocks.association(effect, observed, [*old]) / math.sqrt(2)]
    # Two steady trends agree in every stretch at every scale, which is one coincidence only.
    clock = [axis.cells / axis.cells.max() for axis in blocks.axes if axis.is_time]
    for view in added:
        slope = np.outer((observed - old) @ (view - view.mean()), view)
        found.append(blocks.association(slope, observed, [*old, *clock]))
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
