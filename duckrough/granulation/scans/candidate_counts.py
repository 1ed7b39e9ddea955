"""Each object's exact counts with each candidate attribute added, or all but it, in one pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.granulation.geometry.estimates import gaps_to_boxes, layered_if_cheap, share_within
from duckrough.granulation.geometry.reach import (
    adjacent_tiles,
    box_distances,
    is_small,
    tiles_between,
)
from duckrough.granulation.geometry.ruler import (
    CHEBYSHEV,
    NO_ATTRIBUTE,
    Ruler,
    add_gap,
    are_neighbors,
)
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.geometry.tiles import Tiles, columns_by_place, make_tiles, occupied
from duckrough.granulation.scans.probes import (
    BATCH,
    NOTHING,
    Meeting,
    Probes,
    collect_probes,
    excess_at,
    measure_probes,
    try_column,
)
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT, single_counts
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
    LANE_BITS,
    WIDTH,
    bits,
    item,
    larger,
    load,
    lowest_bit,
    repeat,
    store,
    tally,
)

_COUNTS_PER_PART = 1_000_000  # It bounds the memory of a part.
_FEW_OBJECTS = 300  # For so few, it does not pay to sort all objects into compact tiles.
_PER_TILED_OBJECT, _PER_PROBE, _PER_ATTRIBUTE, _PER_CANDIDATE = 400, 10, 3, 10  # Cycles.
_BLOCK = 16  # So many tiles meet each group in turn, while the group is in the cache.
_NEVER_ENOUGH = 2**31 - 1
_RINGS = (0.0, 0.1, 0.4, np.inf)  # Shares of the radius, in the ruler's units.


class Counts(NamedTuple):
    """The first three are indexed [candidate, object]."""

    neighbors: Array
    same_class: Array
    rival: Array  # Neighbours in the most frequent other class.
    labels: Array


# Turns the counts of some objects into integers [..., candidate] that add up over objects.
Summary: TypeAlias = Callable[[Counts], Array]


class _CandidateScan(NamedTuple):
    own: Tiles  # The objects whose neighbours are counted.
    tiles: Tiles  # All objects.
    own_columns: Array  # [candidate, tile, lane]
    columns: Array
    ruler: Ruler
    candidates: Array
    odds: int = 0


class _Tallies(NamedTuple):
    probes: Probes
    class_counts: Array  # [tile in block, candidate, lane] or one tile's, of the class visited
    enough: Array  # The same: a count over this need not go on.
    later: Array  # [candidate, lane]: one probe's distance on the candidates after that one


def summarize_candidates(
    space: Space,
    attributes: Sequence[int],
    candidates: Sequence[int],
    summary: Summary,
    all_but_one: bool = False,
) -> Array:
    """Sum a summary of every object's counts. The candidate NO_ATTRIBUTE adds nothing.

    With `all_but_one`, a candidate stands for all the others. That needs some attributes.
    """
    if not len(attributes):
        return np.concatenate(_each_alone(space, candidates, summary), axis=-1)
    scan, parts = _prepare(space, attributes, candidates, None)
    if all_but_one:
        scan = scan._replace(ruler=space.ruler([*attributes, *candidates]))
    return space.workers.total(_summarize_part, (scan, summary), parts)


def judge_objects(
    space: Space,
    attributes: Sequence[int],
    candidates: Sequence[int],
    objects: Array,
    judge: Callable[[Counts], Array],
    odds: int,
) -> Array:
    """[candidate, object]: the byte that `judge` gives each of some objects, and 0 for the rest.

    The count of an object's own class may stop once it is over `odds` times its rival's.
    """
    verdicts = np.zeros((len(candidates), space.table.size), np.uint8)
    if not len(attributes):
        verdicts[:, objects] = np.concatenate(_each_alone(space, candidates, judge))[:, objects]
    elif candidates[0] != NO_ATTRIBUTE and _is_cheaper_apart(
        space, attributes, candidates, objects
    ):
        for own, candidate in zip(verdicts, candidates, strict=True):
            grown = [*attributes, candidate]
            own[:] = judge_objects(space, grown, [NO_ATTRIBUTE], objects, judge, odds)[0]
    elif len(objects):
        scan, parts = _prepare(space, attributes, candidates, objects)
        scan = scan._replace(odds=odds if odds * space.table.size < _NEVER_ENOUGH else 0)
        held = occupied(scan.own)

        def collect(part: int, found: Array) -> None:
            tiles = _tiles_of_part(scan, part, parts)
            verdicts[:, scan.own.objects[tiles][held[tiles]]] = found

        space.workers.scan(_summarize_part, (scan, judge), parts, collect)
    return verdicts


def _is_cheaper_apart(
    space: Space, attributes: Sequence[int], candidates: Sequence[int], objects: Array
) -> bool:
    """A scan for each candidate can skip more tiles, and count more of them without a test."""
    tiling = _PER_TILED_OBJECT * WIDTH / max(len(objects), 1)  # In cycles for each probe.
    if len(candidates) == 1 or tiling > _PER_CANDIDATE:
        return len(candidates) == 1
    grown = [*attributes, candidates[0]]
    least, most = gaps_to_boxes(space, grown, make_tiles(space, grown, objects))
    shared, near, whole = (share_within(space, gaps) for gaps in (least[:, :-1], least, most))
    per_probe = _PER_PROBE + _PER_ATTRIBUTE * len(grown)
    apart = tiling + near * per_probe / 8 + (near - whole) * (per_probe + _PER_CANDIDATE)
    return bool(apart < shared * (_PER_CANDIDATE + per_probe / len(candidates)))


def _prepare(
    space: Space, attributes: Sequence[int], candidates: Sequence[int], objects: Array | None
) -> tuple[_CandidateScan, int]:
    """A scan, and its number of parts."""
    is_compact = objects is None or len(objects) > min(_FEW_OBJECTS, space.table.size // 8)
    own = tiles = make_tiles(space, attributes, compact=is_compact)
    own_columns = columns = columns_by_place(space, tiles, candidates)
    if objects is not None and len(objects) < space.table.size:
        own = make_tiles(space, attributes, objects)
        own_columns = columns_by_place(space, own, candidates)
    else:
        own = tiles = layered_if_cheap(space, attributes, tiles)
    ruler, count = space.ruler(attributes, candidates), len(own.sizes)
    cost = count * space.table.size * (5 + 2 * len(attributes) + 4 * len(candidates))
    parts = max(space.workers.split(cost, count), min(own_columns.size // _COUNTS_PER_PART, count))
    return _CandidateScan(
        own, tiles, own_columns, columns, ruler, np.array(candidates, np.int64)
    ), parts


def _each_alone(space: Space, candidates: Sequence[int], summary: Summary) -> list[Array]:
    def summarize(position: int) -> Array:
        counts = _counts_alone(space, candidates[position])[:, None]
        return summary(Counts(counts[0], counts[1], counts[2], space.table.labels))

    cost = len(candidates) * space.table.size * SORT_CYCLES_PER_OBJECT
    return space.workers.each(summarize, len(candidates), cost)


def _counts_alone(space: Space, attribute: int) -> Array:
    if attribute != NO_ATTRIBUTE:
        return single_counts(space, attribute, with_rival=True)
    sizes, labels = space.table.class_sizes, space.table.labels
    second, largest = np.sort(np.append(sizes, [0, 0]))[-2:]
    rivals = np.where(sizes == largest, second, largest)
    return np.stack([np.full(len(labels), len(labels)), sizes[labels], rivals[labels]])


def _tiles_of_part(scan: _CandidateScan, part: int, parts: int) -> Array:
    """Blocks of near tiles, dealt out in turn. Each part gets several, to even their work out."""
    count = len(scan.own.sizes)
    return np.flatnonzero(
        np.arange(count) // np.clip(count // (2 * parts), 1, _BLOCK) % parts == part
    )


def _summarize_part(scan: _CandidateScan, summary: Summary, part: int, parts: int) -> Array:
    tiles, width = _tiles_of_part(scan, part, parts), len(scan.candidates)
    counts = np.zeros((3, width, len(tiles), WIDTH), np.int32)
    buffer = _Tallies(
        Probes.allocate(),
        aligned_empty((_BLOCK, width, WIDTH), np.int32),
        aligned_empty((_BLOCK, width, WIDTH), np.int32),
        np.empty((width, WIDTH), np.float32),
    )
    _count_candidates(scan, tiles, buffer, counts)
    counts = counts.reshape(3, width, -1).compress(occupied(scan.own)[tiles].ravel(), axis=2)
    labels = np.repeat(scan.own.labels[tiles], scan.own.sizes[tiles])
    return summary(Counts(counts[0], counts[1], counts[2], labels))


@inlined
def _has_enough(buffer: _Tallies, position: int) -> bool:
    return not bits(load(buffer.class_counts, (position,)) <= load(buffer.enough, (position,)))


@inlined
def _count_with_each(scan: _CandidateScan, tile: int, buffer: _Tallies, live: int) -> None:
    meeting = Meeting(scan.own, tile, scan.tiles, buffer.probes.batch, scan.ruler)
    for position, candidate in enumerate(scan.candidates):
        if not _has_enough(buffer, position):
            own, column = scan.own_columns[position], scan.columns[position]
            _, found = try_column(meeting, live, candidate, own, column, NOTHING)
            store(buffer.class_counts, (position,), load(buffer.class_counts, (position,)) + found)


@inlined
def _count_all_but_one(scan: _CandidateScan, tile: int, buffer: _Tallies, live: int) -> None:
    """Join the distances before and after each candidate. To subtract its gap would lose digits."""
    ruler, candidates, own = scan.ruler, scan.candidates, scan.own_columns
    for probe in range(live):
        place, excess = excess_at(buffer.probes.batch, probe)
        member = item(scan.tiles.objects, place)
        earlier, later = excess + ruler.maybe, repeat(np.float32(0))
        for position in range(len(candidates) - 1, -1, -1):
            store(buffer.later, (position,), later)
            gaps = load(own, (position, tile)) - item(scan.columns[position], place)
            later = add_gap(later, gaps, ruler.norm)
        for position in range(len(candidates)):
            later = load(buffer.later, (position,))
            distance = larger(earlier, later) if ruler.norm == CHEBYSHEV else earlier + later
            found = tally(load(buffer.class_counts, (position,)), distance <= ruler.sure)
            store(buffer.class_counts, (position,), found)
            doubtful = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
            while doubtful:
                lane = lowest_bit(doubtful)
                doubtful &= doubtful - 1
                buffer.class_counts[position, lane] += are_neighbors(
                    ruler, NO_ATTRIBUTE, scan.own.objects[tile, lane], member, candidates[position]
                )
            gaps = load(own, (position, tile)) - item(scan.columns[position], place)
            earlier = add_gap(earlier, gaps, ruler.norm)


@inlined
def _count_group(
    scan: _CandidateScan, tile: int, group: int, near: int, tests_whole: bool, buffer: _Tallies
) -> bool:
    """Raise `class_counts` by some tiles of a group. Gives whether all counts are enough."""
    own, tiles, ruler, probes = scan.own, scan.tiles, scan.ruler, buffer.probes
    count, whole = collect_probes(own, tile, tiles, group, near, ruler, tests_whole, probes)
    store(buffer.class_counts, 0, load(buffer.class_counts, 0) + whole)
    for start in range(0, count, BATCH):
        live = measure_probes(own, tile, tiles, ruler, probes, start, count)[-1]
        if len(ruler.attributes) > tiles.points.shape[1]:  # It has all candidates.
            _count_all_but_one(scan, tile, buffer, live)
        elif live:
            _count_with_each(scan, tile, buffer, live)
    position = 0
    while position < len(scan.candidates) and _has_enough(buffer, position):
        position += 1
    return position == len(scan.candidates)


@inlined
def _count_class(
    scan: _CandidateScan, block: Array, label: int, may_stop: bool, buffer: _Tallies
) -> None:
    """A count that may stop takes the nearest tiles first."""
    own, tiles, ruler = scan.own, scan.tiles, scan.ruler
    lo, hi, inner = tiles.class_starts[label], tiles.class_starts[label + 1], np.float32(-1)
    adds_nothing = len(scan.candidates) == 1 and scan.candidates[0] == NO_ATTRIBUTE
    small = done = 0  # Bits of the block's tiles.
    for at, tile in enumerate(block):
        small |= (adds_nothing and is_small(own, tile, ruler.norm)) << at
    for ring in range(0 if may_stop else len(_RINGS) - 1, len(_RINGS)):
        outer = min(np.float32(_RINGS[ring]), ruler.maybe)
        for group in range(lo >> LANE_BITS, (hi + WIDTH - 1) >> LANE_BITS):
            waiting = (1 << len(block)) - 1 & ~done
            while waiting:
                at, waiting = lowest_bit(waiting), waiting & waiting - 1
                tile = item(block, at)
                near = tiles_between(group, lo, hi) & adjacent_tiles(own, tile, tiles, group)
                if near:
                    gaps = box_distances(own, tile, tiles, group, ruler.norm, False)
                    near &= bits(gaps <= outer) & bits(gaps > inner)
                if near:
                    probes, class_counts, enough, later = buffer
                    its = _Tallies(probes, class_counts[at], enough[at], later)
                    done |= _count_group(scan, tile, group, near, bool(small >> at & 1), its) << at
        inner = outer


@inlined
def _count_block(
    scan: _CandidateScan, block: Array, first: int, buffer: _Tallies, counts: Array
) -> None:
    """Its tiles have one class, which comes last, when its rivals are known."""
    classes = len(scan.tiles.class_starts) - 1
    for step in range(1, classes + 1):
        may_stop = step == classes and scan.odds > 0
        for at, tile in enumerate(block):
            for position in range(len(scan.candidates)):
                store(buffer.class_counts, (at, position), repeat(np.int32(0)))
                store(buffer.enough, (at, position), repeat(np.int32(_NEVER_ENOUGH)))
                if may_stop:
                    rival = load(counts, (2, position, first + at))
                    store(buffer.enough, (at, position), rival * scan.odds)
                    for lane in range(scan.own.sizes[tile], WIDTH):
                        buffer.enough[at, position, lane] = -1
        _count_class(scan, block, (scan.own.labels[block[0]] + step) % classes, may_stop, buffer)
        for index in range(first, first + len(block)):
            for position in range(len(scan.candidates)):
                found = load(buffer.class_counts, (index - first, position))
                store(counts, (0, position, index), load(counts, (0, position, index)) + found)
                if step == classes:
                    store(counts, (1, position, index), found)
                else:
                    rival = larger(load(counts, (2, position, index)), found)
                    store(counts, (2, position, index), rival)


@kernel
def _count_candidates(scan: _CandidateScan, tiles: Array, buffer: _Tallies, counts: Array) -> None:
    first, labels = 0, scan.own.labels
    for stop in range(1, len(tiles) + 1):
        if stop in (len(tiles), first + _BLOCK) or labels[tiles[stop]] != labels[tiles[first]]:
            _count_block(scan, tiles[first:stop], first, buffer, counts)
            first = stop
