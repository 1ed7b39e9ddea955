"""The steps of a scan in which one tile, in the lanes, meets the objects of a group of tiles.

A *probe* is one such object: its values are repeated in every lane, and so meet the whole tile.
It is *live* while some lane may be its neighbour. A pair's *excess* is its distance less the
ruler's `maybe`. So its sign tells neighbours from others, without a comparison.

Each step is a tight loop of its own that leaves its result in a buffer. One nested loop would
spend half its time on the branches that the CPU mispredicts.
"""

from typing import NamedTuple

import numpy as np

from duckrough.granulation.geometry.reach import near_probes, point_distances, settle
from duckrough.granulation.geometry.ruler import (
    CHEBYSHEV,
    NO_ATTRIBUTE,
    PLAIN_EUCLIDEAN,
    Ruler,
    add_gap,
    shortened,
)
from duckrough.granulation.geometry.tiles import Tiles
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    Lanes,
    as_int32,
    bits,
    count_bits,
    in_lane_order,
    item,
    lane_numbers,
    larger,
    load,
    lowest_bit,
    lowest_octet,
    magnitude,
    pack,
    repeat,
    signs,
    smaller,
    store,
    tally,
    to_int32,
)

BATCH = 128  # Live probes whose excesses stay in the first cache. A byte can count them.
_FIRST_STAGE, _STAGE = 7, 4  # Attributes between two looks at which probes are still live.


class Batch(NamedTuple):
    """Live probes."""

    places: Array
    rows: Array  # Of their excesses.
    hits: Array  # [row]: how many lanes are neighbours
    excesses: Array  # [row, lane]. The last row is that of no attribute.


class Probes(NamedTuple):
    masks: Array  # [tile in group]: the probes to measure
    whole_masks: Array  # The same for the probes that are neighbours of the whole tile.
    places: Array  # Of the probes to measure: tile * WIDTH + lane.
    batch: Batch

    @classmethod
    def allocate(cls) -> "Probes":
        masks, whole_masks = np.zeros((2, WIDTH), np.int64)
        places = np.zeros(WIDTH * WIDTH + WIDTH, np.uint32)
        excesses = aligned_empty((BATCH + 1, WIDTH), np.float32)
        live_places, rows, hits = np.zeros((3, BATCH), np.uint32)
        return cls(masks, whole_masks, places, Batch(live_places, rows, hits, excesses))


class Meeting(NamedTuple):
    """A tile, and a batch of probes from the other tiles."""

    own: Tiles
    tile: int
    others: Tiles
    batch: Batch
    ruler: Ruler  # On the attributes that have been measured.


@inlined
def collect_probes(
    own: Tiles,
    tile: int,
    others: Tiles,
    group: int,
    near: int,
    ruler: Ruler,
    tests_whole: bool,
    probes: Probes,
) -> tuple[int, int]:
    """Collect the probes of a group's near tiles that may have a neighbour in this tile.

    Gives their number, and that of the probes left out as neighbours of the whole tile.
    """
    waiting, whole_probes = near, 0
    while waiting:
        slot = lowest_bit(waiting)
        waiting &= waiting - 1
        mask = near_probes(own, tile, others, group * WIDTH + slot, ruler)
        if tests_whole:
            farthest = point_distances(own, tile, others, group * WIDTH + slot, ruler.norm, True)
            whole = probes.whole_masks[np.uint64(slot)] = bits(farthest <= ruler.sure)
            whole_probes += count_bits(whole)
            mask &= ~whole
        probes.masks[np.uint64(slot)] = mask
    count = 0
    while near:
        slot = lowest_bit(near)
        near &= near - 1
        mask = item(probes.masks, slot)
        pack(probes.places, count, lane_numbers() + (group * WIDTH + slot) * WIDTH, mask)
        count += count_bits(mask)
    return count, whole_probes


@inlined
def excess_at(batch: Batch, index: int) -> tuple[int, Lanes]:
    """A live probe's place, and its excesses. They are negative for exactly its neighbours."""
    return int(item(batch.places, index)), load(batch.excesses, (item(batch.rows, index),))


@inlined
def _widened(excess: Lanes, gap: Lanes, norm: int, ruler: Ruler) -> Lanes:
    """The excess with one more attribute."""
    if norm == CHEBYSHEV:
        return larger(magnitude(gap) - ruler.maybe, excess)
    return add_gap(excess, gap, norm)


@inlined
def _has_doubt(lowest: Lanes, ruler: Ruler) -> bool:
    """Whether some excess was so near 0 that rounding may have made it negative.

    Read as integers, such floats are the lowest of all. So a running minimum finds them.
    """
    return bool(bits(lowest <= lowest_octet(as_int32(repeat(-(ruler.maybe - ruler.sure))))))


@inlined
def _false_hits(meeting: Meeting, extra: int, place: int, excess: Lanes) -> int:
    """The lanes with a negative excess that are no neighbours in float64."""
    own, tile, others, _, ruler = meeting
    doubtful = 0
    if _has_doubt(lowest_octet(as_int32(excess)), ruler):
        doubtful = bits(excess < 0) & bits(excess >= ruler.sure - ruler.maybe)
    return doubtful ^ settle(ruler, extra, own, tile, doubtful, item(others.objects, place))


@inlined
def _widen(meeting: Meeting, live: int, at: int, count: int, norm: int) -> None:
    """Add one to three attributes from position `at` on. So many fit the CPU's registers."""
    own, tile, others, batch, ruler = meeting
    first, second = load(own.points, (tile, at)), load(own.points, (tile, at + count // 2))
    third = load(own.points, (tile, at + count - 1))
    for index in range(live):
        place, excess = excess_at(batch, index)
        cell = place + ((place >> LANE_BITS) * (own.points.shape[1] - 1) + at) * WIDTH
        excess = _widened(excess, first - item(others.points, cell), norm, ruler)
        if count > 1:
            excess = _widened(excess, second - item(others.points, cell + WIDTH), norm, ruler)
        if count > 2:
            excess = _widened(excess, third - item(others.points, cell + 2 * WIDTH), norm, ruler)
        store(batch.excesses, (index,), excess)
        batch.rows[np.uint64(index)] = index


@inlined
def _measure(
    meeting: Meeting, live: int, own: Lanes, values: Array, at: int, width: int, norm: int
) -> tuple[int, Lanes]:
    """Add values[tile, `at` of `width`, lane]. Gives the pairs, and what `_has_doubt` takes."""
    batch, found, lowest = meeting.batch, 0, lowest_octet(lane_numbers())
    for index in range(live):
        place, excess = excess_at(batch, index)
        cell = place + ((place >> LANE_BITS) * (width - 1) + at) * WIDTH
        excess = _widened(excess, own - item(values, cell), norm, meeting.ruler)
        store(batch.excesses, (index,), excess)
        hits = batch.hits[np.uint64(index)] = count_bits(bits(signs(excess) < 0))
        found, lowest = found + hits, smaller(lowest, lowest_octet(as_int32(excess)))
    return found, lowest


@inlined
def _stage(meeting: Meeting, live: int, start: int, stop: int, norm: int) -> tuple[int, Lanes]:
    for at in range(start, stop - 1, 3):  # Each constant makes a loop without a branch.
        if at + 3 < stop:
            _widen(meeting, live, at, 3, norm)
        elif at + 2 < stop:
            _widen(meeting, live, at, 2, norm)
        else:
            _widen(meeting, live, at, 1, norm)
    last, points = load(meeting.own.points, (meeting.tile, stop - 1)), meeting.others.points
    return _measure(meeting, live, last, points, stop - 1, points.shape[1], norm)


@inlined
def _close_up(batch: Batch, live: int) -> int:
    """Drop the probes without a neighbour. To move their excesses too would stall the CPU."""
    kept = 0
    for start in range(0, live, WIDTH):
        alive = bits(load(batch.hits, start) > 0) & (1 << min(live - start, WIDTH)) - 1
        pack(batch.places, kept, load(batch.places, start), alive)
        pack(batch.rows, kept, lane_numbers() + start, alive)
        kept += count_bits(alive)
    return kept


@inlined
def _strike_false_hits(meeting: Meeting, live: int, lowest: Lanes) -> int:
    """Make their excess infinite, which holds for any further attribute. Gives their number."""
    batch, struck = meeting.batch, 0
    for index in range(live if _has_doubt(lowest, meeting.ruler) else 0):
        lanes = _false_hits(meeting, NO_ATTRIBUTE, *excess_at(batch, index))
        while lanes:
            batch.excesses[item(batch.rows, index), lowest_bit(lanes)] = np.inf
            lanes, struck = lanes & lanes - 1, struck + 1
    return struck


@inlined
def measure_probes(
    own: Tiles, tile: int, others: Tiles, ruler: Ruler, probes: Probes, start: int, stop: int
) -> tuple[int, int]:
    """Make a batch of the probes from `start` on. Gives its pairs of neighbours, and its size."""
    batch, live, width = probes.batch, min(stop - start, BATCH), own.points.shape[1]
    for offset in range(0, live, WIDTH):
        store(batch.places, offset, load(probes.places, start + offset))
        store(batch.rows, offset, repeat(np.uint32(BATCH)))
    store(batch.excesses, (BATCH,), load(own.start, (tile,)) - ruler.maybe)
    meeting = Meeting(own, tile, others, batch, shortened(ruler, width))
    lo, hi = 0, min(_FIRST_STAGE, width)
    found, lowest = live * item(own.sizes, tile), lowest_octet(lane_numbers())
    while live and lo < width:
        if ruler.norm == PLAIN_EUCLIDEAN:  # The usual norms are spelled out, to have no branch.
            found, lowest = _stage(meeting, live, lo, hi, PLAIN_EUCLIDEAN)
        elif ruler.norm == CHEBYSHEV:
            found, lowest = _stage(meeting, live, lo, hi, CHEBYSHEV)
        else:
            found, lowest = _stage(meeting, live, lo, hi, ruler.norm)
        live, lo, hi = _close_up(batch, live), hi, min(hi + _STAGE, width)
    return found - _strike_false_hits(meeting, live, lowest), live


@inlined
def add_column(meeting: Meeting, live: int, column: Array) -> tuple[int, int]:
    """Measure a batch on the ruler's last attribute too. Gives the same as `measure_probes`."""
    own = load(column, (meeting.tile,))
    if meeting.ruler.norm == PLAIN_EUCLIDEAN:
        found, lowest = _measure(meeting, live, own, column, 0, 1, PLAIN_EUCLIDEAN)
    else:
        found, lowest = _measure(meeting, live, own, column, 0, 1, meeting.ruler.norm)
    live = _close_up(meeting.batch, live)
    return found - _strike_false_hits(meeting, live, lowest), live


@inlined
def _tally(meeting: Meeting, live: int, own: Lanes, column: Array, norm: int) -> tuple[Lanes, ...]:
    counts, lowest = repeat(np.int8(-128)), lowest_octet(lane_numbers())
    for index in range(live):
        place, excess = excess_at(meeting.batch, index)
        excess = _widened(excess, own - item(column, place), norm, meeting.ruler)
        counts = tally(counts, signs(excess) < 0)
        lowest = smaller(lowest, lowest_octet(as_int32(excess)))
    return to_int32(in_lane_order(counts)) + 128, lowest


@inlined
def try_column(meeting: Meeting, live: int, attribute: int, own: Lanes, column: Array) -> Lanes:
    """Each lane's neighbours in a batch if an attribute were added. `own` has the tile's values."""
    ruler = meeting.ruler
    if ruler.norm == PLAIN_EUCLIDEAN:
        counts, lowest = _tally(meeting, live, own, column, PLAIN_EUCLIDEAN)
    else:
        counts, lowest = _tally(meeting, live, own, column, ruler.norm)
    for index in range(live if _has_doubt(lowest, ruler) else 0):
        place, excess = excess_at(meeting.batch, index)
        excess = _widened(excess, own - item(column, place), ruler.norm, ruler)
        lanes = _false_hits(meeting, attribute, place, excess)
        while lanes:
            counts = tally(counts - 1, lane_numbers() != lowest_bit(lanes))
            lanes &= lanes - 1
    return counts
