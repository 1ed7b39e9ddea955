"""Chooses the attributes on which objects are split into tiles.

One split on each of many attributes leaves all boxes touching. A few splits on each of a few part
far more tiles, and only those few need to be tested.
"""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array
from duckrough.runtime.lanes import WIDTH

_FEWEST_OBJECTS = 16_000  # On fewer, to choose takes a tenth of a scan.
FEWEST_TO_SPLIT = 5  # Attributes. On fewer, too many objects are near each other.
_FINEST = 1 / 4  # Of delta. A box that is narrower than this skips hardly more.
_MOST_SPLITS = 3  # On one attribute, however wide. A further one skips more on another.


def positions_to_split(space: Space, attributes: Sequence[int]) -> Array:
    """Of the fewest attributes that have room for all splits down to a tile, or else of all.

    They are taken as in a pivoted QR factorisation: next comes the one whose gaps are widest,
    beyond what those of the earlier ones tell.
    """
    everything, table = np.arange(len(attributes)), space.table
    if len(attributes) <= FEWEST_TO_SPLIT + 1 or table.size < _FEWEST_OBJECTS:
        return everything
    gaps, chosen = space.sampled_gaps[list(attributes)], list[int]()
    near = np.mean(np.abs(gaps) <= _FINEST, axis=1).clip(2.0**-_MOST_SPLITS)
    splits_left = math.log2(table.size / len(table.classes) / WIDTH)
    whole = new = np.square(gaps).sum(axis=1)
    while splits_left > 0 or len(chosen) < FEWEST_TO_SPLIT:
        best = int(new.argmax())
        if np.isclose(new[best], 0) or len(chosen) + 2 >= len(attributes):
            return everything
        chosen.append(best)
        splits_left -= max(math.log2(math.sqrt(new[best] / whole[best]) / near[best]), 0)
        gaps = gaps - np.outer(gaps @ gaps[best] / new[best], gaps[best])
        new = np.square(gaps).sum(axis=1)
    return np.sort(chosen)
