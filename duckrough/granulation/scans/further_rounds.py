"""Counts the contenders of later rounds of a search on the probes that a scan has measured.

One more attribute costs a live probe a few instructions, where a scan of its own would cost all
the boxes and distances again. Each round goes on from the leader of the one before, which is
counted exactly. For a rival a lower bound will do: the pairs that float32 leaves in no doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import (
    CHEBYSHEV,
    PLAIN_EUCLIDEAN,
    Ruler,
    add_gap,
    shortened,
)
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.granulation.scans.probes import Batch, add_attributes, confirmed, probe_at
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import WIDTH, item, lane_sum, load, repeat, tally


class Rounds(NamedTuple):
    contenders: Array  # The attributes of all rounds in a row, each leader after its rivals.
    is_leader: Array  # [contender]
    slots: Array  # [contender]: its column
    columns: Array  # [distinct attribute, tile, 1, lane]


def make_rounds(space: Space, tiles: Tiles, rounds: Sequence[Sequence[int]]) -> Rounds:
    """Each round has its leader last."""
    contenders = [attribute for entered in rounds for attribute in entered]
    is_leader = [attribute == entered[-1] for entered in rounds for attribute in entered]
    distinct = list(dict.fromkeys(contenders))
    slots = np.array([distinct.index(attribute) for attribute in contenders], np.int64)
    columns = aligned_empty((len(distinct), len(tiles.sizes), 1, WIDTH), np.float32)

    def fill(slot: int) -> None:
        space.coordinates[distinct[slot]].take(objects, out=columns[slot].ravel(), mode="clip")

    objects = tiles.objects.ravel().astype(np.intp)
    space.workers.each(fill, len(distinct), 4 * columns.size)
    return Rounds(np.array(contenders, np.int64), np.array(is_leader, np.uint8), slots, columns)


@inlined
def _tally(batch: Batch, live: int, column: Array, tile: int, norm: int, sure: np.float32) -> int:
    own, within = load(column, tile * WIDTH), repeat(np.int32(0))
    for index in range(live):
        place, distance = probe_at(batch, index)
        within = tally(within, add_gap(distance, own - item(column, place), norm) <= sure)
    return int(lane_sum(within))


@inlined
def _try(batch: Batch, live: int, column: Array, tile: int, norm: int, sure: np.float32) -> int:
    """The pairs that surely survive an attribute."""
    if norm == PLAIN_EUCLIDEAN:  # The usual cases, spelled out to have no branch.
        return _tally(batch, live, column, tile, PLAIN_EUCLIDEAN, sure)
    if norm == CHEBYSHEV:
        return _tally(batch, live, column, tile, CHEBYSHEV, sure)
    return _tally(batch, live, column, tile, norm, sure)


@inlined
def count_rounds(
    tiles: Tiles, tile: int, ruler: Ruler, rounds: Rounds, batch: Batch, live: int, counts: Array
) -> int:
    """Take a batch through the rounds, and raise each contender's count. Gives its new size.

    The ruler has the tiles' attributes, and then each round's leader.
    """
    known, bounds = tiles.points.shape[1], (ruler.sure, ruler.maybe)
    for index in range(len(counts)):
        if not live:
            break
        column = rounds.columns[item(rounds.slots, index)]
        if item(rounds.is_leader, index):
            known += 1
            found, doubtful, live = add_attributes(
                batch, live, column[tile], column, range(1), ruler.norm, bounds
            )
            found += confirmed(tiles, tile, shortened(ruler, known), batch, doubtful)
        else:
            found = _try(batch, live, column, tile, ruler.norm, ruler.sure)
        counts[np.uint64(index)] += found
    return live
