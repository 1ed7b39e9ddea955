"""Draws random samples of the conflicts.

With the objects in order of class, each is paired with those of the earlier classes. These pairs
are cut into square *cells*, and drawn cell by cell, so that their values stay in the cache.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.geometry.ruler import CHEBYSHEV, Ruler
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import make_tiles, occupied
from duckrough.granulation.scans.kept_pairs import PairBuffer, empty_pairs, join_pairs
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lanes import WIDTH, bits, count_bits, item, load, pack

_PICKS_PER_CELL = 1000  # Smaller cells cost more to set up than their boxes save.
_MOST_BANDS = 1000  # Of cells, which bounds their memory.
_BANDS_IN_CACHE = 16  # So many take each column of cells in turn.
_PICKS_PER_PART = 100_000  # So many stay in the cache.
# A large draw skips the cells that lie far apart on a few attributes, and filters picks on a few.
_BOXED, _FILTERED = 4, 8
_PICKS_FOR_BOXES = 50  # For each object, to pay for sorting it. The filter pays from a tenth.


def draw_sample(space: Space, attributes: Sequence[int], rate: float) -> ConflictList:
    """Each conflict is drawn a Poisson number of times, `rate` on average, and on its own."""
    table = space.table
    picks_each = table.enemy_pairs * rate / max(table.size, 1)
    filtered = list(attributes[: _FILTERED * (10 * picks_each > _PICKS_FOR_BOXES)])
    boxed = filtered[: _BOXED * (picks_each > _PICKS_FOR_BOXES)]
    tiles, ruler = make_tiles(space, boxed), space.ruler(filtered)
    order, points = tiles.objects[occupied(tiles)], np.zeros((table.size, _FILTERED), np.float32)
    points[:, : len(filtered)] = space.coordinates[filtered].T[order]
    side = max(math.sqrt(_PICKS_PER_CELL / rate), table.size / _MOST_BANDS)
    side = 1 << min(int(math.log2(side)), 16)  # A pick has 16 random bits for each of its objects.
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
    """[cell]: its first row and column, its height and its width. Far cells are left out."""
    classes, columns = pairwise(np.cumsum([0, *class_sizes])), np.arange(0, len(points), side)
    bands = [(lo, row, min(hi - row, side)) for lo, hi in classes for row in range(lo, hi, side)]
    earlier, rows, heights = np.array(bands, np.int64).reshape(-1, 3).T
    is_near = columns < earlier[:, None]
    for values in points.T:
        lowest, highest = (partial(own.reduceat, values) for own in (np.minimum, np.maximum))
        is_near &= ~(lowest(rows)[:, None] - highest(columns) > ruler.maybe)  # NaN is near.
        is_near &= ~(lowest(columns) - highest(rows)[:, None] > ruler.maybe)
    band, step = np.nonzero(is_near)
    band, step = np.stack([band, step])[:, np.lexsort((step, band // _BANDS_IN_CACHE))]
    widths = np.minimum(earlier[band] - columns[step], side)
    return np.column_stack([rows[band], columns[step], heights[band], widths])


@kernel
def _pick(
    cells: Array, noise: Array, points: Array, ruler: Ruler, order: Array, picked: PairBuffer
) -> int:
    """It keeps every pick that may be a conflict. No pair is nearer by Manhattan than by Euclid."""
    first, second, totals, count = picked
    used = 0
    for row, column, height, width, row_mask, column_mask, picks in cells:
        for index in range(np.uint64(used), np.uint64(used + picks)):
            down, across = item(noise, index) & row_mask, item(noise, index) >> 16 & column_mask
            one, other = row + min(down, height - 1), column + min(across, width - 1)
            total = np.float32(0)
            for at in range(_FILTERED):
                gap = item(points, one * _FILTERED + at) - item(points, other * _FILTERED + at)
                total = max(total, gap * gap) if ruler.norm == CHEBYSHEV else total + gap * gap
            first[index], second[index] = one, other
            totals[index] = total if down < height and across < width else np.inf
        used += picks
    size = 0  # The loop above has no branch to mispredict, so its cache misses overlap.
    for at in range(0, count, WIDTH):
        near = ~bits(load(totals, at) > ruler.maybe**2) & (1 << min(count - at, WIDTH)) - 1
        pack(first, size, load(first, at), near)
        pack(second, size, load(second, at), near)
        size += count_bits(near)
    for index in range(size):
        first[index], second[index] = item(order, first[index]), item(order, second[index])
        totals[index] = 0
    return size
