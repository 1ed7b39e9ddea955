"""Counts the contenders of a scan's further rounds on a random sample of its probes."""

import numpy as np

from duckrough.granulation.geometry.reach import near_boxes
from duckrough.granulation.scans.further_rounds import count_rounds
from duckrough.granulation.scans.probes import BATCH, Meeting, Probes, measure_probes
from duckrough.granulation.scans.tile_scan import Sweep, TileScan, partner_tiles
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    count_bits,
    item,
    lane_numbers,
    lane_sum,
    load,
    pack,
    repeat,
    store,
)


def sample_probes(scan: TileScan, rate: float) -> Array:
    """Each probe meets each tile a Poisson number of times, `rate` on average, and on its own.

    Gives two rows by contender: the conflicts that it leaves, and the *spread*. That is the sum,
    over those meetings, of the squared difference between its conflicts and its leader's.
    """
    groups, tiles = len(scan.tiles.low), len(scan.tiles.sizes)
    cost = rate * tiles**2 * WIDTH * (len(scan.attributes) + len(scan.sweep.rounds.slots))
    parts = scan.space.workers.split(cost, groups)
    return scan.space.workers.total(_sample_part, (scan.sweep, rate), parts)


def _sample_part(sweep: Sweep, rate: float, part: int, parts: int) -> Array:
    start, stop = (len(sweep.tiles.low) * at // parts for at in (part, part + 1))
    near = np.zeros((np.searchsorted(sweep.first_partners, stop * WIDTH), stop - start), np.uint32)
    random = np.random.default_rng()  # A fresh seed, so that no table can be made to suit it.
    # The gaps of a Poisson process over the near probes, scaled so that they end with those.
    length = WIDTH * _mark_near(sweep, start, near)
    gaps = random.standard_exponential(random.poisson(rate * length) + 1)
    gaps *= length / gaps.sum()
    gaps[-1] = np.inf
    others = np.empty((stop - start + 1) * WIDTH, np.uint32)
    hits = np.zeros((len(sweep.rounds.slots), BATCH), np.uint32)
    sums = np.zeros((2, len(hits)), np.int64)
    _sample(sweep, start, near, gaps, others, Probes.allocate(), hits, sums)
    return sums


@kernel
def _mark_near(sweep: Sweep, start: int, near: Array) -> int:
    """near[tile, group from `start` on] gets the bits of its partners. Gives their number."""
    tiles, count = sweep.tiles, 0
    for block in range(0, len(near), sweep.block):
        for at in range(near.shape[1]):
            if near_boxes(sweep.coarse, block, tiles, start + at, sweep.ruler):
                for tile in range(block, min(block + sweep.block, len(near))):
                    near[tile, at] = partner_tiles(sweep, tile, start + at)
                    count += count_bits(near[tile, at])
    return count


@inlined
def _race_batch(
    sweep: Sweep, tile: int, probes: Probes, size: int, hits: Array, sums: Array
) -> None:
    tiles, rounds, ruler = sweep.tiles, sweep.rounds, sweep.ruler
    live = measure_probes(tiles, tile, tiles, ruler, probes, 0, size)[1]
    meeting = Meeting(tiles, tile, tiles, probes.batch, ruler)
    count_rounds(meeting, live, rounds, sweep.columns, sums[0], hits)
    for start in range(0, live, WIDTH):
        led = none = repeat(np.uint32(0))
        for index in range(len(hits) - 1, -1, -1):  # So each leader comes before its rivals.
            own = load(hits, index * BATCH + start)
            store(hits, index * BATCH + start, none)  # A probe that has died sets none.
            led = own if item(rounds.is_leader, index) else led
            sums[1, np.uint64(index)] += lane_sum((own - led) * (own - led))


@kernel
def _sample(
    sweep: Sweep,
    start: int,
    near: Array,
    gaps: Array,
    others: Array,
    probes: Probes,
    hits: Array,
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
                if lane < item(sweep.tiles.sizes, other):
                    probes.places[np.uint64(size)], size = other * WIDTH + lane, size + 1
                position, drawn = position + item(gaps, drawn), drawn + 1
            _race_batch(sweep, tile, probes, size, hits, sums)
        position -= count * WIDTH
