"""Counts the contenders of later rounds of a search on the probes that a scan has measured.

One more attribute costs a live probe a few instructions, where a scan of its own would cost all
the boxes and distances again. Each round goes on from the leader of the one before, which is
counted exactly. For a rival a lower bound will do: the pairs that float32 leaves in no doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.ruler import PLAIN_EUCLIDEAN, Ruler, add_gap, shortened
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.granulation.scans.probes import Batch, count_batch, put_probe
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, outlined
from duckrough.runtime.lanes import (
    Lanes,
    item,
    lane_sum,
    load,
    repeat,
    tally,
)


class Rounds(NamedTuple):
    contenders: Array  # The attributes of all rounds in a row, each leader before its rivals.
    starts: Array  # Round r has the contenders from starts[r] to starts[r + 1].
    columns: Array  # [distinct attribute, tile, lane]
    slots: Array  # [contender]: its column


def make_rounds(space: Space, tiles: Tiles, rounds: Sequence[Sequence[int]]) -> Rounds:
    contenders = np.array([attribute for entered in rounds for attribute in entered], np.int64)
    distinct, slots = np.unique(contenders, return_inverse=True)
    columns = aligned_empty((len(distinct), *tiles.objects.shape), np.float32)
    for column, attribute in zip(columns, distinct, strict=True):
        space.coordinates[attribute].take(tiles.objects, out=column, mode="clip")
    starts = np.cumsum([0, *map(len, rounds)])
    return Rounds(contenders, starts, columns, slots)


@inlined
def _with_column(batch: Batch, index: int, own: Lanes, column: Array, norm: int) -> Lanes:
    value = item(column, item(batch.places, index))
    return add_gap(load(batch.distances, (index,)), own - value, norm)


@inlined
def _tally_gaps(
    batch: Batch, live: int, column: Array, tile: int, norm: int, bound: np.float32
) -> int:
    own, within = load(column, (tile,)), repeat(np.int32(0))
    for index in range(live):
        within = tally(within, _with_column(batch, index, own, column, norm) <= bound)
    found: int = lane_sum(within)
    return found


@outlined
def _try(batch: Batch, live: int, column: Array, tile: int, norm: int, sure: np.float32) -> int:
    """The pairs that surely survive an attribute."""
    if norm == PLAIN_EUCLIDEAN:  # The usual case, spelled out to have no branch.
        return _tally_gaps(batch, live, column, tile, PLAIN_EUCLIDEAN, sure)
    return _tally_gaps(batch, live, column, tile, norm, sure)


@outlined
def _add(batch: Batch, live: int, column: Array, tile: int, norm: int, maybe: np.float32) -> int:
    own, kept = load(column, (tile,)), 0
    for index in range(live):
        distance = _with_column(batch, index, own, column, norm)
        kept = put_probe(batch, kept, item(batch.places, index), distance, maybe)
    return kept


@inlined
def count_rounds(
    tiles: Tiles, tile: int, ruler: Ruler, batch: Batch, live: int, rounds: Rounds, counts: Array
) -> int:
    """Take a batch through the rounds, and raise each contender's count. Gives its new size.

    The ruler has the tiles' attributes, and then each round's first.
    """
    for step in range(len(rounds.starts) - 1):
        leader, known = item(rounds.starts, step), tiles.points.shape[1] + step
        for rival in range(leader + 1, item(rounds.starts, step + 1)):
            column = rounds.columns[item(rounds.slots, rival)]
            counts[np.uint64(rival)] += _try(batch, live, column, tile, ruler.norm, ruler.sure)
        column = rounds.columns[item(rounds.slots, leader)]
        live = _add(batch, live, column, tile, ruler.norm, ruler.maybe)
        if not live:
            break
        counts[leader] += count_batch(tiles, tile, shortened(ruler, known + 1), batch, live)
    return live
