"""Lower bounds for the first two rounds, where conflicts are many but have few dimensions.

Objects are counted into cells, with a row for the chosen attribute, if there is one, and a column
for the candidate. Two cells whose far corners are within delta hold only neighbours.
"""

import math
from collections.abc import Sequence

import numpy as np

from duckrough.arrays import Array, aligned_empty
from duckrough.granulation.compiling import inlined, kernel
from duckrough.granulation.lanes import WIDTH, Lanes, bits, item, load, repeat, store
from duckrough.granulation.space import Space

_FEWEST_CELLS_PER_DELTA = 30  # With fewer, the bounds leave too many candidates to count.


def _cells(space: Space, chosen: Sequence[int]) -> int:
    size = space.table.size
    cells = np.clip(3 * math.sqrt(size), 64, 1024) if chosen else np.clip(size / 2, 256, 8192)
    return int(cells) // WIDTH * WIDTH


def histogram_cycles(space: Space, chosen: int, candidates: Sequence[int]) -> float:
    """What the bound of one candidate costs in the second round. Infinite if it would be loose."""
    cells = _cells(space, [chosen])
    if (
        max(space.extents[chosen], np.median(space.extents.take(candidates)))
        * _FEWEST_CELLS_PER_DELTA
        > cells
    ):
        return math.inf
    reach = cells / max(space.extents[chosen], 1)
    return float(
        (len(space.table.classes) - 1) * cells**2 * (reach / 8 + 3) + 20 * space.table.size
    )


def histogram_bounds(space: Space, chosen: Sequence[int], candidates: Sequence[int]) -> Array:
    table, cells = space.table, _cells(space, chosen)
    order, columns = np.argsort(table.labels, kind="stable"), np.array(candidates)
    scales = (cells - 2) / np.maximum(space.extents, 1)
    rows, left = np.zeros(table.size, np.int64), np.ones(1)
    if chosen:
        # A value that matches anything may stand anywhere: the bound only gets lower.
        rows = np.nan_to_num(space.coordinates[chosen[0], order] * scales[chosen[0]]).astype(
            np.int64
        )
        used = np.arange(1.01, scales[chosen[0]]) / scales[chosen[0]]
        left = {"euclidean": np.sqrt(1 - used**2), "manhattan": 1 - used}.get(
            space.metric, used * 0 + 1
        )
    bounds = np.empty(len(columns), np.int64)
    parts = min(len(columns), len(columns) if chosen else space.workers.threads)

    def bound(part: int) -> None:
        span = slice(part * len(columns) // parts, (part + 1) * len(columns) // parts)
        # [candidate, rows apart]: how many columns apart cells may then be.
        reaches = np.floor(scales[columns[span], None] * left - 1.01).astype(np.int64)
        height = cells if chosen else 1
        buffers = (
            aligned_empty((height, cells), np.int32),
            aligned_empty((height, cells + 2 * WIDTH), np.int32),
            np.empty(WIDTH, np.int32),
        )
        _bound(
            space.coordinates,
            columns[span],
            scales,
            reaches,
            rows,
            order,
            table.class_sizes,
            *buffers,
            bounds[span],
        )

    space.workers.each(bound, parts, 20 * len(columns) * table.size)
    return bounds


@inlined
def _within_reach(below: Array, reaches: Array, row: int, column: int) -> Lanes:
    """The objects near each of 32 cells. `below` is flat for one vector past either end."""
    height, width = below.shape
    found = repeat(np.int32(0))
    for other in range(max(row - len(reaches) + 1, 0), min(row + len(reaches), height)):
        reach = item(reaches, abs(other - row))
        if reach >= 0:
            upper, lower = (
                min(WIDTH + column + reach, width - WIDTH),
                max(WIDTH + column - reach - 1, 0),
            )
            found = found + (
                load(below, other * width + upper) - load(below, other * width + lower)
            )
    return found


@kernel
def _bound(
    coordinates: Array,
    candidates: Array,
    scales: Array,
    reaches: Array,
    rows: Array,
    order: Array,
    class_sizes: Array,
    counts: Array,
    below: Array,
    window: Array,
    bounds: Array,
) -> None:
    """Each class in turn meets those before it. `below` has their running totals along each row."""
    height, cells = counts.shape
    for position in range(len(candidates)):
        values, scale = coordinates[candidates[position]], scales[candidates[position]]
        found = start = 0
        for size in class_sizes:
            for at in range(0, height * cells, WIDTH):
                store(counts, at, repeat(np.int32(0)))
            for index in range(start, start + size):
                value = item(values, item(order, index)) * scale
                counts[np.uint64(item(rows, index)), np.uint64(value if value > 0 else 0)] += 1
            for at in range(0, height * cells if start else 0, WIDTH):
                if bits(load(counts, at) > 0):
                    store(
                        window, 0, _within_reach(below, reaches[position], at // cells, at % cells)
                    )
                    for lane in range(WIDTH):
                        found += np.int64(item(counts, at + lane)) * item(window, lane)
            for row in range(height if start + size < len(order) else 0):
                total = 0
                for column in range(cells):
                    total += item(counts, row * cells + column)
                    earlier = (
                        item(below, row * (cells + 2 * WIDTH) + WIDTH + column) if start else 0
                    )
                    below[np.uint64(row), np.uint64(WIDTH + column)] = earlier + total
                below[row, :WIDTH], below[row, WIDTH + cells :] = 0, below[row, WIDTH + cells - 1]
            start += size
        bounds[position] = found
