"""Counts the contenders of a scan's further rounds on a random sample of its probes."""

import numpy as np

from duckrough.granulation.geometry.ruler import shortened
from duckrough.granulation.scans.probes import (
    BATCH,
    Meeting,
    Probes,
    add_column,
    count_column,
    measure_probes,
)
from duckrough.granulation.scans.tile_scan import Sweep, TileScan, partner_tiles
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import LANE_BITS, WIDTH, count_bits, item, lane_numbers, pack


def sample_probes(scan: TileScan, rate: float) -> Array:
    """Each probe meets each tile a Poisson number of times, `rate` on average, and on its own.

    Gives two rows by contender: the conflicts that it leaves, and the *spread*. That is the sum,
    over those meetings, of the squared difference between its conflicts and its leader's.
    """
    groups, tiles = len(scan.tiles.low), len(scan.tiles.sizes)
    cost = rate * tiles**2 * WIDTH * (len(scan.attributes) + len(scan.sweep.rounds.slots))
    # A part has so few groups that they stay in the cache, but enough to fill a tile's batch.
    parts = max(scan.space.workers.split(cost, groups), min(int(rate * tiles / 8), groups))
    return scan.space.workers.total(_sample_part, (scan.sweep, rate), parts)


def _sample_part(sweep: Sweep, rate: float, part: int, parts: int) -> Array:
    start, stop = (len(sweep.tiles.low) * at // parts for at in (part, part + 1))
    near = np.zeros((np.searchsorted(sweep.partners.first, stop * WIDTH), stop - start), np.uint32)
    random = np.random.default_rng()  # A fresh seed, so that no table can be made to suit it.
    # The gaps of a Poisson process over the near probes, scaled so that they end with those.
    length = WIDTH * _mark_near(sweep, start, near)
    gaps = random.standard_exponential(random.poisson(rate * length) + 1)
    gaps *= length / gaps.sum()
    gaps[-1] = np.inf
    others, led = np.empty((stop - start + 1) * WIDTH, np.uint32), np.empty(BATCH, np.uint32)
    sums = np.zeros((2, len(sweep.rounds.slots)), np.int64)
    _sample(sweep, start, near, gaps, others, Probes.allocate(), led, sums)
    return sums


@kernel
def _mark_near(sweep: Sweep, start: int, near: Array) -> int:
    """near[tile, group from `start` on] gets the bits of its partners. Gives their number."""
    tiles, count = sweep.tiles, 0
    for tile in range(len(near)):
        for at in range(near.shape[1]):
            near[tile, at] = partner_tiles(tiles, tile, sweep.partners, start + at, sweep.ruler)
            count += count_bits(near[tile, at])
    return count


@inlined
def _race_batch(
    sweep: Sweep, tile: int, probes: Probes, size: int, led: Array, sums: Array
) -> None:
    """`led` takes each probe's conflicts with the leader of a round."""
    tiles, batch, rounds, columns = sweep.tiles, probes.batch, sweep.rounds, sweep.columns
    live = measure_probes(tiles, tile, tiles, sweep.ruler, probes, 0, size)[1]
    known, first = tiles.points.shape[1], 0
    for leader in range(len(rounds.slots)):
        if not (live and rounds.is_leader[leader]):
            continue
        meeting = Meeting(tiles, tile, tiles, batch, shortened(sweep.ruler, known))
        for index in range(leader, first - 1 if first < leader else leader, -1):
            column, spread = columns[item(rounds.slots, index)], 0
            found = count_column(meeting, live, item(rounds.contenders, index), column)
            for at in range(np.uint64(live)):
                led[at] = batch.hits[at] if index == leader else led[at]
                spread += (int(batch.hits[at]) - int(led[at])) ** 2
            sums[0, index] += found * (index < leader)
            sums[1, index] += spread
        known, first = known + 1, leader + 1
        meeting = Meeting(tiles, tile, tiles, batch, shortened(sweep.ruler, known))
        found, live = add_column(meeting, live, columns[item(rounds.slots, leader)])
        sums[0, leader] += found


@kernel
def _sample(
    sweep: Sweep,
    start: int,
    near: Array,
    gaps: Array,
    others: Array,
    probes: Probes,
    led: Array,
    sums: Array,
) -> None:
    """`position` runs over the objects of a tile's near tiles, which `others` lists."""
    position, drawn = gaps[0], 1
    for tile in range(len(near)):
        count = 0
        for at in range(near.shape[1]):
            pack(others, count, lane_numbers() + (start + at) * WIDTH, near[tile, at])
            count += count_bits(near[tile, at])
        while position < count * WIDTH:
            size = 0
            while position < count * WIDTH and size < BATCH:
                other, lane = item(others, int(position) >> LANE_BITS), int(position) & WIDTH - 1
                probes.places[np.uint64(size)] = other * WIDTH + lane
                size += lane < item(sweep.tiles.sizes, other)
                position, drawn = position + item(gaps, drawn), drawn + 1
            _race_batch(sweep, tile, probes, size, led, sums)
        position -= count * WIDTH
