"""Draws random samples of the conflicts.

With the objects in order of class, each is paired with those of the earlier classes. These pairs
are cut into square *cells*, and drawn cell by cell, so that their values stay in the cache.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lanes import item

_PICKS_PER_CELL = 1000  # Smaller cells cost more to set up than they save.
_PICKS_PER_PART = 100_000  # So many stay in the cache.


def draw_sample(space: Space, attributes: Sequence[int], rate: float) -> ConflictList:
    """Each conflict is drawn a Poisson number of times, `rate` on average, and on its own."""
    table = space.table
    order = np.argsort(table.labels.astype(np.min_scalar_type(len(table.classes))), kind="stable")
    side = 1 << min(int(math.log2(_PICKS_PER_CELL / rate) / 2), 16)  # A pick has 16 bits a side.
    cells = _cells(table.class_sizes, side)
    # Random bits pick evenly only among a power of two. So cells are padded, and some picks miss.
    padded = 1 << np.frexp(cells[:, 2:] - 1)[1].astype(np.int64)
    # Fresh seeds, so that no table can be made to suit them.
    picks = np.random.default_rng().poisson(rate * padded.prod(axis=1))
    cells = np.column_stack([cells, padded - 1, picks])
    parts = np.array_split(cells, min(picks.sum() // _PICKS_PER_PART, len(cells)) + 1)

    def draw(part: int) -> PairBuffer:
        picked = empty_pairs(int(parts[part][:, -1].sum()))
        noise = np.random.PCG64().random_raw(picked.size // 2 + 1).view(np.uint32)
        picked = picked._replace(size=_pick(parts[part], noise, order, picked))
        return ConflictList(space, (), [picked]).narrowed(attributes).parts[0]

    drawn = space.workers.each(draw, len(parts), 20 * picks.sum())
    return ConflictList(space, tuple(attributes), drawn, rate)


def _cells(class_sizes: Array, side: int) -> Array:
    """[cell]: its first row and column, its height and its width."""
    classes = pairwise(np.cumsum([0, *class_sizes]))
    bands = [(lo, row, min(hi - row, side)) for lo, hi in classes for row in range(lo, hi, side)]
    earlier, rows, heights = np.array(bands, np.int64).reshape(-1, 3).T
    band, step = np.nonzero(np.arange(0, class_sizes.sum(), side) < earlier[:, None])
    widths = np.minimum(earlier[band] - step * side, side)
    return np.column_stack([rows[band], step * side, heights[band], widths])


@kernel
def _pick(cells: Array, noise: Array, order: Array, picked: PairBuffer) -> int:
    used, size = 0, np.uint64(0)
    for row, column, height, width, row_mask, column_mask, picks in cells:
        for index in range(used, used + picks):
            down, across = item(noise, index) & row_mask, item(noise, index) >> 16 & column_mask
            picked.first[size] = item(order, row + min(down, height - 1))
            picked.second[size] = item(order, column + min(across, width - 1))
            picked.distance[size] = 0
            size += np.uint64((down < height) & (across < width))
        used += picks
    return int(size)
