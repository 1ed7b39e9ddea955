"""The conflicts that return when an attribute is dropped, in portions so that pruning can stop."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from duckrough.granulation.conflicts.conflict_list import ConflictList
from duckrough.granulation.geometry.tiles import without_attribute
from duckrough.granulation.scans.kept_pairs import piece
from duckrough.granulation.scans.tile_scan import TileScan
from duckrough.runtime.arrays import Array

_MOST_PIECES = 2048  # A smaller first portion would save no time that anyone notices.
SHORTEST_PIECE = 8192  # Pairs. With fewer, the calls cost more than they do.


def returning_in_list(
    listed: ConflictList, chosen: Sequence[int], rest: Sequence[int]
) -> Iterator[int]:
    step = max(listed.size // _MOST_PIECES, SHORTEST_PIECE)
    pieces = [piece(part, at, step) for part in listed.parts for at in range(0, part.size, step)]
    for portion in _portions(len(pieces)):
        loose = replace(listed, parts=[pieces[index] for index in portion]).narrowed(rest)
        yield loose.size - loose.narrowed(chosen).size


def returning_in_scan(scan: TileScan, rest: Sequence[int]) -> Iterator[int]:
    """The scan is on the chosen attributes, and lends its tiles."""
    (position,) = (index for index, item in enumerate(scan.attributes) if item not in rest)
    others = [item for item in scan.attributes if item in rest]
    loose = TileScan(scan.space, others, without_attribute(scan.tiles, position))
    for portion in _portions(len(scan.blocks)):
        found = loose.count(scan.blocks[portion])
        if found.total:
            yield found.total - scan.count(scan.blocks[portion[found.by_block > 0]]).total


def total_within(start: int, portions: Iterator[int], limit: float) -> int | None:
    """The sum, or None as soon as it is over the limit."""
    while start <= limit:
        if (more := next(portions, None)) is None:
            return start
        start += more
    return None


def _portions(count: int) -> Iterator[Array]:
    """The numbers under `count` in growing portions. The golden ratio spreads each evenly."""
    spread = np.argsort(np.arange(count) * 0.618034 % 1)
    start, stop = 0, count // _MOST_PIECES + 1
    while start < count:
        yield np.sort(spread[start:stop])
        start, stop = stop, 3 * stop
