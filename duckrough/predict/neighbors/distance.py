"""The distance between objects: a weighted sum of gaps, each of which is capped.

The cap keeps a spike, a missing value or a strange category from cutting an object off.
"""

from dataclasses import dataclass

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.predict.standardizer import CATEGORY_GAP, FARTHEST, LARGEST_GAP
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable

# Gaps are whole steps, so float32 adds them exactly, and equal distances are equal on any CPU.
STEP = 2.0**-10
_WIDEST_GAP = 2.0  # The largest cap, in the space.


@dataclass(frozen=True)
class Placed:
    """Objects where the scans can measure them."""

    space: Space
    caps: Array  # float32 [attribute]
    unit: float  # A distance of 1 in the space, in weighted standard deviations.


def place(standardized: DecisionTable, weights: Array, workers: Workers) -> Placed:
    """The space has only the attributes whose weight is not 0.

    Where an object lies owes nothing to the others, so those of two spaces can be compared.
    """
    used = np.flatnonzero(weights)
    table, unit = standardized.project(used.tolist()), weights.max() * LARGEST_GAP / _WIDEST_GAP
    steps, space = weights[used] / unit / STEP, Space(table, 1.0, "manhattan", workers)
    for attribute, cells in enumerate(table.values):
        # Missing values lie at 0, and all others far enough above them.
        found = (cells + 1) * _WIDEST_GAP
        if not table.categorical[attribute]:
            found = np.rint(cells * steps[attribute]) * STEP + FARTHEST
        space.coordinates[attribute] = found if table.match_missing else np.nan_to_num(found)
    caps = np.rint(np.where(table.categorical, CATEGORY_GAP, LARGEST_GAP) * steps) * STEP
    return Placed(space, caps.astype(np.float32), float(unit))
