"""Columns cut into bins, so that one histogram scores every comparison on them."""

from collections.abc import Sequence

import numpy as np

from duckrough.runtime.arrays import Array

CUTS = 62


class BinnedColumns:
    """`edges` has the cuts to try for each numeric attribute, and None for a categorical one."""

    def __init__(self, values: Array, edges: Sequence[Array | None]) -> None:
        self.bins = np.empty(values.shape[::-1], np.uint32)  # [row, attribute]
        # An attribute's bins run from its start to the next. The last is for missing values.
        self.starts = np.zeros(len(values) + 1, np.int64)
        self.keys = []  # What each bin stands for: its upper edge, or its category.
        self.categorical = np.array([cuts is None for cuts in edges])
        for attribute, (cells, cuts) in enumerate(zip(values, edges, strict=True)):
            missing = np.isnan(cells)
            keys = np.unique(cells[~missing]) if cuts is None else np.append(cuts, np.inf)
            own = np.where(missing, len(keys), np.searchsorted(keys, cells))
            self.bins[:, attribute] = self.starts[attribute] + own
            self.starts[attribute + 1] = self.starts[attribute] + len(keys) + 1
            self.keys.append(keys)


def quantile_cuts(cells: Array, weights: Array) -> Array:
    present = ~np.isnan(cells)
    distinct, places = np.unique(cells[present], return_inverse=True)
    if len(distinct) <= CUTS + 1:
        return distinct[:-1]
    below = np.cumsum(np.bincount(places, weights[present]))
    chosen = np.searchsorted(below, np.arange(1, CUTS + 1) / (CUTS + 1) * below[-1])
    # A frequent value gets a cut on either side.
    frequent = chosen[1:][np.diff(chosen) == 0]
    cuts: Array = distinct[np.unique(np.clip([*chosen, *(frequent - 1)], 0, len(distinct) - 2))]
    return cuts
