"""The steps of a scan in which one tile, in the lanes, meets the objects of a group of tiles.

A *probe* is one such object: its values are repeated in every lane, and so meet the whole tile.
It is *live* while some lane may be its neighbour. A pair's *excess* is its distance less the
ruler's `maybe`. So its sign tells neighbours from others, without a comparison.

Each step is a tight loop of its own that leaves its result in a buffer. One nested loop would
spend half its time on the branches that the CPU mispredicts.
"""

from typing import NamedTuple, TypeAlias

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
    bits,
    count_bits,
    in_lane_order,
    item,
    lane_numbers,
    larger,
    load,
    lowest_bit,
    magnitude,
    pack,
    repeat,
    smaller,
    store,
    tally,
    to_int32,
    upper_halves,
)

BATCH = 224  # Live probes whose excesses stay in the first cache.
_STAGE = 4  # Attributes between two looks at which probes are still live.

NOTHING, HITS, _EXCESSES = range(3)  # What a step writes into its batch, with all before it.
# The pairs of neighbours, those of each lane, and what `_has_doubt` takes.
_Measured: TypeAlias = tuple[int, Lanes, Lanes]


class Batch(NamedTuple):
    """Live probes."""

    places: Array
    rows: Array  # Where their excesses start.
    hits: Array  # How many lanes are neighbours, before the dead probes are dropped.
    excesses: Array  # Rows of 32. The last is that of no attribute.


class Probes(NamedTuple):
    masks: Array  # [tile in group]: the probes to measure
    whole_masks: Array  # The same for the probes that are neighbours of the whole tile.
    places: Array  # Of the probes to measure: tile * WIDTH + lane.
    batch: Batch

    @classmethod
    def allocate(cls) -> "Probes":
        masks, whole_masks = np.zeros((2, WIDTH), np.int64)
        places = np.zeros(WIDTH * WIDTH + WIDTH, np.uint32)
        excesses = aligned_empty(((BATCH + 1) * WIDTH,), np.float32)
        live_places, rows, hits = np.zeros((3, BATCH), np.uint32)
        return cls(masks, whole_masks, places, Batch(live_places, rows, hits, excesses))


class Meeting(NamedTuple):
    """A tile, and a batch of probes from the other tiles."""

    own: Tiles
    tile: int
    others: Tiles
    batch: Batch
    ruler: Ruler  # On the attributes that have been measured.


class _Source(NamedTuple):
    """Values as [tile, attribute, lane], for both sides of a meeting."""

    own: Array
    others: Array
    at: int  # The first attribute to add,
    width: int  # of so many.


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
    return int(item(batch.places, index)), load(batch.excesses, item(batch.rows, index))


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
    return bool(bits(lowest <= upper_halves(repeat(-(ruler.maybe - ruler.sure)))))


@inlined
def _false_hits(meeting: Meeting, extra: int, place: int, excess: Lanes) -> int:
    """The lanes with a negative excess that are no neighbours in float64."""
    own, tile, others, _, ruler = meeting
    doubtful = 0
    if _has_doubt(upper_halves(excess), ruler):
        doubtful = bits(excess < 0) & bits(excess >= ruler.sure - ruler.maybe)
    return doubtful ^ settle(ruler, extra, own, tile, doubtful, item(others.objects, place))


@inlined
def _measure(
    meeting: Meeting, live: int, source: _Source, count: int, norm: int, writes: int
) -> _Measured:
    """Add one to four attributes.

    Each constant `count` and `norm` makes a loop without a branch, and without unused results.
    """
    (own, values, at, width), batch, ruler = source, meeting.batch, meeting.ruler
    lanes, last = (meeting.tile * width + at) * WIDTH, (count - 1) * WIDTH
    first, second = load(own, lanes), load(own, lanes + min(WIDTH, last))
    third, fourth = load(own, lanes + min(2 * WIDTH, last)), load(own, lanes + last)
    found, by_lane, lowest = 0, repeat(np.int16(0)), repeat(np.int16(0))
    for index in range(live):
        place, excess = excess_at(batch, index)
        cell = place + ((place >> LANE_BITS) * (width - 1) + at) * WIDTH
        excess = _widened(excess, repeat(item(values, cell)) - first, norm, ruler)
        if count > 1:
            excess = _widened(excess, repeat(item(values, cell + WIDTH)) - second, norm, ruler)
        if count > 2:
            excess = _widened(excess, repeat(item(values, cell + 2 * WIDTH)) - third, norm, ruler)
        if count > 3:
            excess = _widened(excess, repeat(item(values, cell + last)) - fourth, norm, ruler)
        rough = upper_halves(excess)
        hits = count_bits(bits(rough < 0))
        if writes >= HITS:
            batch.hits[np.uint64(index)] = hits
        if writes == _EXCESSES:
            store(batch.excesses, index * WIDTH, excess)
        found, by_lane = found + hits, tally(by_lane, rough < 0)
        lowest = smaller(lowest, rough)
    return found, to_int32(in_lane_order(by_lane)), lowest


@inlined
def _stage(meeting: Meeting, live: int, at: int, norm: int) -> _Measured:
    """Add the tiles' next attributes."""
    width = meeting.own.points.shape[1]
    source = _Source(meeting.own.points, meeting.others.points, at, width)
    if width - at >= _STAGE:
        return _measure(meeting, live, source, _STAGE, norm, _EXCESSES)
    if width - at == 3:
        return _measure(meeting, live, source, 3, norm, _EXCESSES)
    if width - at == 2:
        return _measure(meeting, live, source, 2, norm, _EXCESSES)
    return _measure(meeting, live, source, 1, norm, _EXCESSES)


@inlined
def _measure_column(meeting: Meeting, live: int, source: _Source, writes: int) -> _Measured:
    if meeting.ruler.norm == PLAIN_EUCLIDEAN:
        return _measure(meeting, live, source, 1, PLAIN_EUCLIDEAN, writes)
    return _measure(meeting, live, source, 1, meeting.ruler.norm, writes)


@inlined
def _close_up(batch: Batch, live: int) -> int:
    """Drop the probes without a neighbour. To move their excesses too would stall the CPU."""
    kept = 0
    for start in range(0, live, WIDTH):
        alive = bits(load(batch.hits, start) > 0) & (1 << min(live - start, WIDTH)) - 1
        pack(batch.places, kept, load(batch.places, start), alive)
        pack(batch.rows, kept, (lane_numbers() + start) * WIDTH, alive)
        kept += count_bits(alive)
    return kept


@inlined
def _strike_false_hits(meeting: Meeting, live: int, lowest: Lanes) -> int:
    """Make their excess infinite, which holds for any further attribute. Gives their number."""
    batch, struck = meeting.batch, 0
    for index in range(live if _has_doubt(lowest, meeting.ruler) else 0):
        lanes = _false_hits(meeting, NO_ATTRIBUTE, *excess_at(batch, index))
        while lanes:
            batch.excesses[item(batch.rows, index) + lowest_bit(lanes)] = np.inf
            batch.hits[item(batch.rows, index) >> LANE_BITS] -= 1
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
        store(batch.rows, offset, repeat(np.uint32(BATCH * WIDTH)))
    store(batch.excesses, BATCH * WIDTH, load(own.start, (tile,)) - ruler.maybe)
    meeting = Meeting(own, tile, others, batch, shortened(ruler, width))
    at, found, lowest = 0, live * item(own.sizes, tile), repeat(np.int16(0))
    while live and at < width:
        if ruler.norm == PLAIN_EUCLIDEAN:  # The usual norms are spelled out, to have no branch.
            found, _, lowest = _stage(meeting, live, at, PLAIN_EUCLIDEAN)
        elif ruler.norm == CHEBYSHEV:
            found, _, lowest = _stage(meeting, live, at, CHEBYSHEV)
        else:
            found, _, lowest = _stage(meeting, live, at, ruler.norm)
        live, at = _close_up(batch, live), at + _STAGE
    return found - _strike_false_hits(meeting, live, lowest), live


@inlined
def add_column(meeting: Meeting, live: int, column: Array) -> tuple[int, int]:
    """Measure a batch on the ruler's last attribute too. Gives the same as `measure_probes`."""
    found, _, lowest = _measure_column(meeting, live, _Source(column, column, 0, 1), _EXCESSES)
    live = _close_up(meeting.batch, live)
    return found - _strike_false_hits(meeting, live, lowest), live


@inlined
def try_column(
    meeting: Meeting, live: int, attribute: int, own: Array, column: Array, writes: int
) -> tuple[int, Lanes]:
    """A batch's pairs of neighbours if an attribute were added, in all and for each lane.

    `own` has the tile's side of the column.
    """
    batch, ruler = meeting.batch, meeting.ruler
    found, by_lane, lowest = _measure_column(meeting, live, _Source(own, column, 0, 1), writes)
    for index in range(live if _has_doubt(lowest, ruler) else 0):
        place, excess = excess_at(batch, index)
        gap = load(own, (meeting.tile,)) - item(column, place)
        lanes = _false_hits(meeting, attribute, place, _widened(excess, gap, ruler.norm, ruler))
        while lanes:
            by_lane = tally(by_lane - 1, lane_numbers() != lowest_bit(lanes))
            batch.hits[index] -= 1
            found, lanes = found - 1, lanes & lanes - 1
    return found, by_lane
