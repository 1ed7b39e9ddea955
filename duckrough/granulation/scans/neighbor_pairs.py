"""The neighbourhood relation as a sorted list of pairs."""

import numpy as np

from duckrough.errors import RoughError
from duckrough.granulation.geometry.ruler import (
    CHEBYSHEV,
    MANHATTAN,
    NO_ATTRIBUTE,
    Ruler,
    are_neighbors,
    exact_gap,
)
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, make_tiles
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.lanes import WIDTH


def neighbor_pairs(space: Space, conflicts: bool, max_pairs: int) -> tuple[Array, Array, Array]:
    """The earlier object of each pair, the later one, and their distance."""

    def refuse_too_many(found: int) -> None:
        if found + len(within) > max_pairs:
            raise RoughError(
                f"more than {max_pairs:,} pairs are neighbours; lower delta, "
                "list only conflicts := true, or raise max_pairs :="
            )

    attributes = range(space.table.width)
    tiles = make_tiles(space, attributes, layers=space.layers)
    scan = TileScan(space, attributes, tiles, conflicts)
    within = np.empty(0 if conflicts else space.table.size * WIDTH // 2, np.int64)
    within = within[: 0 if conflicts else _list_within_tiles(scan.tiles, scan.ruler, within)]
    parts = scan.list(scan.count(watch=refuse_too_many))
    keys = np.concatenate(
        [within, *(_keys(first[:size], second[:size]) for first, second, _, size in parts)]
    )
    del parts
    keys.sort()
    first, second = (keys >> 32).astype(np.int32), keys.astype(np.int32)
    distances = np.empty(len(keys))
    step = 1_000_000

    def measure(part: int) -> None:
        span = slice(part * step, (part + 1) * step)
        _measure(scan.ruler, first[span], second[span], distances[span])

    space.workers.each(measure, -(-len(keys) // step), 10 * len(keys) * len(attributes))
    return first, second, distances


def _keys(first: Array, second: Array) -> Array:
    """Numbers that sort the pairs by their earlier object, and then by the later one."""
    keys: Array = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    return keys


@kernel
def _list_within_tiles(tiles: Tiles, ruler: Ruler, keys: Array) -> int:
    count = 0
    for tile in range(len(tiles.sizes)):
        for probe in range(tiles.sizes[tile]):
            for lane in range(probe):
                first, second = tiles.objects[tile, probe], tiles.objects[tile, lane]
                if are_neighbors(ruler, NO_ATTRIBUTE, first, second):
                    keys[count] = np.int64(min(first, second)) << 32 | max(first, second)
                    count += 1
    return count


@kernel
def _measure(ruler: Ruler, first: Array, second: Array, distances: Array) -> None:
    is_euclidean = ruler.norm != MANHATTAN and ruler.norm != CHEBYSHEV
    # A power of two changes no digit, and keeps the squares of huge and tiny gaps in range.
    unit = 2.0**600 if ruler.limit > 1e100 else 2.0**-600 if ruler.limit < 1e-100 else 1.0
    for index in range(len(distances)):
        total = 0.0
        for attribute in ruler.attributes:
            gap = exact_gap(ruler, attribute, first[index], second[index]) / unit
            total = (
                max(total, gap)
                if ruler.norm == CHEBYSHEV
                else total + (gap * gap if is_euclidean else gap)
            )
        distances[index] = (np.sqrt(total) if is_euclidean else total) * unit
