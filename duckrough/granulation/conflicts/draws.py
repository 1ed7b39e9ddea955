"""Draws random samples of the conflicts.

With the objects in order of class, each is paired with those of the earlier classes. These pairs
are cut into square *cells*, and drawn cell by cell, so that their values stay in the cache.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.geometry.ruler import CHEBYSHEV, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles, occupied
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs, join_pairs
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lanes import item

_PICKS_PER_CELL, _PICKS_PER_PART, _MOST_BANDS = 1000, 100_000, 1000
# In a large draw, so many attributes skip whole cells, and so many reject picks at a glance.
_BOXED, _GLANCE = 4, 8
_PICKS_FOR_BOXES = 50  # For each object. Glances pay from a tenth of that.


def draw_sample(space: Space, attributes: Sequence[int], rate: float) -> ConflictList:
    """Each conflict is drawn a Poisson number of times, `rate` on average, and on its own."""
    table = space.table
    picks_each = table.enemy_pairs * rate / max(table.size, 1)
    glanced = list(attributes[: _GLANCE * (10 * picks_each > _PICKS_FOR_BOXES)])
    boxed = glanced[: _BOXED * (picks_each > _PICKS_FOR_BOXES)]
    tiles, ruler = make_tiles(space, boxed), space.ruler(glanced)
    order = tiles.objects[occupied(tiles)]
    points = np.zeros((table.size, _GLANCE), np.float32)
    points[:, : len(glanced)] = space.coordinates[glanced].T[order]
    side = max(math.sqrt(_PICKS_PER_CELL / rate), table.size / _MOST_BANDS)
    side = 1 << min(int(math.log2(side)), 16)  # A pick has 16 random bits for each end.
    cells = _near_cells(table.class_sizes, side, points[:, : len(boxed)], ruler)
    # Random bits pick evenly only among a power of two. So cells are padded, and some picks miss.
    padded = 1 << np.frexp(cells[:, 2:] - 1)[1].astype(np.int64)
    # Fresh seeds, so that no table can be made to suit them.
    picks = np.random.default_rng().poisson(rate * padded.prod(axis=1))
    cells = np.column_stack([cells, padded - 1, picks])
    parts = np.array_split(cells, min(picks.sum() // _PICKS_PER_PART, len(cells)) + 1)

    def draw(part: int) -> PairBuffer:
        picked = empty_pairs(int(parts[part][:, -1].sum()))
        noise = np.random.PCG64().random_raw(picked.size // 2 + 1).view(np.uint32)
        size = _pick(parts[part], noise, points, ruler, order, picked)
        picked = join_pairs([picked._replace(size=size)])
        return ConflictList(space, (), [picked]).narrowed(attributes).parts[0]

    drawn = space.workers.each(draw, len(parts), 20 * picks.sum())
    return ConflictList(space, tuple(attributes), drawn, rate)


def _near_cells(class_sizes: Array, side: int, points: Array, ruler: Ruler) -> Array:
    """[cell]: its first row and column, its height and its width. Its two boxes are in reach."""
    bounds = np.cumsum([0, *class_sizes])
    bands = [
        (lo, row, min(hi - row, side)) for lo, hi in pairwise(bounds) for row in range(lo, hi, side)
    ]
    (earlier, rows, heights), columns = np.array(bands).T, np.arange(0, len(points), side)
    distance = np.where(columns < earlier[:, None], np.float32(0), np.float32(np.inf))
    for values in points.T:
        low, high = (
            extreme.reduceat(values, rows)[:, None] for extreme in (np.minimum, np.maximum)
        )
        gap = np.maximum(
            low - np.maximum.reduceat(values, columns), np.minimum.reduceat(values, columns) - high
        )
        distance = (np.maximum if ruler.norm == CHEBYSHEV else np.add)(
            distance, np.fmax(gap, 0) ** 2
        )
    band, step = np.nonzero(distance <= ruler.maybe**2)
    widths = np.minimum(earlier[band] - columns[step], side)
    return np.column_stack([rows[band], columns[step], heights[band], widths])


@kernel
def _pick(
    cells: Array, noise: Array, points: Array, ruler: Ruler, order: Array, picked: PairBuffer
) -> int:
    """It keeps every pick that may be a conflict. No pair is nearer by Manhattan than by Euclid."""
    size = used = 0
    for row, column, height, width, row_mask, column_mask, picks in cells:
        for index in range(used, used + picks):
            down, across = item(noise, index) & row_mask, item(noise, index) >> 16 & column_mask
            if down < height and across < width:
                first, second, distance = row + down, column + across, np.float32(0)
                for at in range(_GLANCE):
                    gap = item(points, first * _GLANCE + at) - item(points, second * _GLANCE + at)
                    distance = (
                        max(distance, gap * gap)
                        if ruler.norm == CHEBYSHEV
                        else distance + gap * gap
                    )
                if not distance > ruler.maybe * ruler.maybe:
                    picked.first[size], picked.second[size] = order[first], order[second]
                    picked.distance[size], size = 0, size + 1
        used += picks
    return size
