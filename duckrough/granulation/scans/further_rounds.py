"""Counts the contenders of later rounds of a search on the probes that a scan has measured.

One more attribute costs a live probe a few instructions, where a scan of its own would cost all
the boxes and distances again. Each round goes on from the first contender of the one before.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import settle
from duckrough.granulation.geometry.ruler import PLAIN_EUCLIDEAN, Ruler, add_gap, shortened
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.granulation.scans.probes import Batch, count_batch, put_probe
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, outlined
from duckrough.runtime.lanes import (
    Lanes,
    bits,
    count_bits,
    item,
    lane_sum,
    load,
    repeat,
    tally,
)


class Rounds(NamedTuple):
    contenders: Array  # The attributes of all rounds, in a row.
    starts: Array  # Round r has the contenders from starts[r] to starts[r + 1].
    columns: Array  # [distinct attribute, tile, lane]
    slots: Array  # [contender]: its column


class _Gauge(NamedTuple):
    """The part of a ruler that a hot loop needs."""

    norm: int
    sure: np.float32
    maybe: np.float32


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
    batch: Batch, live: int, column: Array, tile: int, gauge: _Gauge
) -> tuple[int, int]:
    own = load(column, (tile,))
    sure = maybe = repeat(np.int32(0))
    for index in range(live):
        distance = _with_column(batch, index, own, column, gauge.norm)
        sure, maybe = tally(sure, distance <= gauge.sure), tally(maybe, distance <= gauge.maybe)
    return lane_sum(sure), lane_sum(maybe)


@outlined
def _try(batch: Batch, live: int, column: Array, tile: int, gauge: _Gauge) -> tuple[int, int]:
    """The pairs that surely survive an attribute, and those that may."""
    if gauge.norm == PLAIN_EUCLIDEAN:  # The usual case, spelled out to have no branch.
        return _tally_gaps(batch, live, column, tile, _Gauge(PLAIN_EUCLIDEAN, *gauge[1:]))
    return _tally_gaps(batch, live, column, tile, gauge)


@outlined
def _add(batch: Batch, live: int, column: Array, tile: int, gauge: _Gauge) -> int:
    own, kept = load(column, (tile,)), 0
    for index in range(live):
        distance = _with_column(batch, index, own, column, gauge.norm)
        kept = put_probe(batch, kept, item(batch.places, index), distance, gauge.maybe)
    return kept


@inlined
def count_rounds(
    tiles: Tiles, tile: int, ruler: Ruler, batch: Batch, live: int, rounds: Rounds, counts: Array
) -> int:
    """Take a batch through the rounds, and raise each contender's count. Gives its new size.

    The ruler has the tiles' attributes, and then each round's first.
    """
    gauge = _Gauge(ruler.norm, ruler.sure, ruler.maybe)
    for step in range(len(rounds.starts) - 1):
        leader, known = item(rounds.starts, step), tiles.points.shape[1] + step
        for rival in range(leader + 1, item(rounds.starts, step + 1)):
            column = rounds.columns[item(rounds.slots, rival)]
            found, possible = _try(batch, live, column, tile, gauge)
            for index in range(live if possible > found else 0):
                distance = _with_column(batch, index, load(column, (tile,)), column, ruler.norm)
                doubtful = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
                member = item(tiles.objects, item(batch.places, index))
                before, attribute = shortened(ruler, known), item(rounds.contenders, rival)
                found += count_bits(settle(before, attribute, tiles, tile, doubtful, member))
            counts[np.uint64(rival)] += found
        live = _add(batch, live, rounds.columns[item(rounds.slots, leader)], tile, gauge)
        if not live:
            break
        counts[leader] += count_batch(tiles, tile, shortened(ruler, known + 1), batch, live)
    return live
