"""Each object's exact counts with each candidate attribute added, or all but it, in one pass."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.granulation.geometry.reach import (
    distances,
    near_probes,
    near_tiles,
    settle,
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
from duckrough.granulation.geometry.tiles import Tiles, make_tiles, occupied, tile_columns
from duckrough.granulation.scans.sorted_window import SORT_CYCLES_PER_OBJECT, single_counts
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lanes import (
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

_BUFFERED_PROBES = 64
_COUNTS_PER_PART = 1_000_000


class Counts(NamedTuple):
    """The first three are indexed [candidate, object]."""

    neighbors: Array
    same_class: Array
    rival: Array  # Neighbours in the most frequent other class.
    labels: Array


# Turns the counts of some objects into integers [..., candidate] that add up over objects.
Summary: TypeAlias = Callable[[Counts], Array]


class _Buffer(NamedTuple):
    distances: Array  # [probe, lane], on the chosen attributes
    offsets: Array  # Where each probe's candidate values start.
    members: Array
    class_counts: Array  # [candidate, lane], of the class being visited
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
    table, workers = space.table, space.workers
    if not len(attributes):

        def summarize(position: int) -> Array:
            counts = _counts_alone(space, candidates[position])[:, None]
            return summary(Counts(counts[0], counts[1], counts[2], table.labels))

        cost = len(candidates) * table.size * SORT_CYCLES_PER_OBJECT
        return np.concatenate(workers.each(summarize, len(candidates), cost), axis=-1)
    tiles = make_tiles(space, attributes)
    count = len(tiles.sizes)
    columns = tile_columns(tiles, space.coordinates, candidates)
    cost = count * table.size * (5 + 2 * len(attributes) + 4 * len(candidates))
    parts = max(workers.split(cost, count), min(columns.size // _COUNTS_PER_PART, count))
    ruler = (
        space.ruler([*attributes, *candidates])
        if all_but_one
        else space.ruler(attributes, candidates)
    )
    shared = (tiles, ruler, np.array(candidates, np.int64), columns, summary)
    return workers.total(_summarize_part, shared, parts)


def _counts_alone(space: Space, attribute: int) -> Array:
    if attribute != NO_ATTRIBUTE:
        return single_counts(space, attribute, with_rival=True)
    sizes, labels = space.table.class_sizes, space.table.labels
    second, largest = np.sort(np.append(sizes, [0, 0]))[-2:]
    rivals = np.where(sizes == largest, second, largest)
    return np.stack([np.full(len(labels), len(labels)), sizes[labels], rivals[labels]])


def _summarize_part(
    tiles: Tiles,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    summary: Summary,
    part: int,
    parts: int,
) -> Array:
    own = np.arange(part, len(tiles.sizes), parts)
    counts = np.zeros((3, len(candidates), len(own), WIDTH), np.int32)
    room = _BUFFERED_PROBES + WIDTH
    buffer = _Buffer(
        aligned_empty((room, WIDTH), np.float32),
        np.empty(room, np.int64),
        np.empty(room, np.int32),
        np.zeros((len(candidates), WIDTH), np.int32),
        np.empty((len(candidates), WIDTH), np.float32),
    )
    _count_candidates(tiles, ruler, candidates, columns, own, buffer, counts)
    held = occupied(tiles)[own].ravel()
    counts = counts.reshape(3, len(candidates), -1).compress(held, axis=2)
    return summary(
        Counts(counts[0], counts[1], counts[2], np.repeat(tiles.labels[own], tiles.sizes[own]))
    )


@inlined
def _count_buffered(
    tiles: Tiles,
    tile: int,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    buffer: _Buffer,
    probes: int,
) -> None:
    for position in range(len(candidates)):
        own = load(columns, (tile, position))
        sure = maybe = repeat(np.int32(0))
        for probe in range(probes):
            value = item(columns, item(buffer.offsets, probe) + position * WIDTH)
            distance = add_gap(load(buffer.distances, (probe,)), own - value, ruler.norm)
            sure = tally(sure, distance <= ruler.sure)
            maybe = tally(maybe, distance <= ruler.maybe)
        store(buffer.class_counts, (position,), load(buffer.class_counts, (position,)) + sure)
        if not bits(maybe > sure):
            continue
        for probe in range(probes):
            value = item(columns, item(buffer.offsets, probe) + position * WIDTH)
            distance = add_gap(load(buffer.distances, (probe,)), own - value, ruler.norm)
            doubtful = bits(distance <= ruler.maybe) & bits(distance > ruler.sure)
            confirmed = settle(
                ruler, candidates[position], tiles, tile, doubtful, item(buffer.members, probe)
            )
            while confirmed:
                buffer.class_counts[position, lowest_bit(confirmed)] += 1
                confirmed &= confirmed - 1


@inlined
def _count_all_but_one(
    tiles: Tiles,
    tile: int,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    buffer: _Buffer,
    probes: int,
) -> None:
    """Join the distances before and after each candidate. To subtract its gap would lose digits."""
    for probe in range(probes):
        offset, member = item(buffer.offsets, probe), item(buffer.members, probe)
        earlier, later = load(buffer.distances, (probe,)), repeat(np.float32(0))
        for position in range(len(candidates) - 1, -1, -1):
            store(buffer.later, (position,), later)
            gaps = load(columns, (tile, position)) - item(columns, offset + position * WIDTH)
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
                    ruler, NO_ATTRIBUTE, tiles.objects[tile, lane], member, candidates[position]
                )
            gaps = load(columns, (tile, position)) - item(columns, offset + position * WIDTH)
            earlier = add_gap(earlier, gaps, ruler.norm)


@kernel
def _count_candidates(
    tiles: Tiles,
    ruler: Ruler,
    candidates: Array,
    columns: Array,
    own: Array,
    buffer: _Buffer,
    counts: Array,
) -> None:
    for index in range(len(own)):
        tile = own[index]
        for label in range(len(tiles.class_starts) - 1):
            lo, hi = tiles.class_starts[label], tiles.class_starts[label + 1]
            group, near, buffered = lo // WIDTH - 1, 0, 0
            while near or buffered or (group + 1) * WIDTH < hi:
                if buffered >= _BUFFERED_PROBES or (not near and (group + 1) * WIDTH >= hi):
                    if len(ruler.attributes) > tiles.points.shape[1]:  # It has all candidates.
                        _count_all_but_one(
                            tiles, tile, ruler, candidates, columns, buffer, buffered
                        )
                    else:
                        _count_buffered(tiles, tile, ruler, candidates, columns, buffer, buffered)
                    buffered = 0
                elif not near:
                    group += 1
                    near = near_tiles(
                        tiles, tile, tiles, group, tiles_between(group, lo, hi), ruler
                    )
                else:
                    other = group * WIDTH + lowest_bit(near)
                    near &= near - 1
                    probes = near_probes(tiles, tile, tiles, other, ruler)
                    while probes:
                        probe = lowest_bit(probes)
                        probes &= probes - 1
                        distance = distances(tiles, tile, tiles, other, probe, ruler.norm)
                        store(buffer.distances, (buffered,), distance)
                        buffer.offsets[np.uint64(buffered)] = (
                            other * len(candidates) * WIDTH + probe
                        )
                        buffer.members[np.uint64(buffered)] = item(tiles.objects, (other, probe))
                        buffered += bits(distance <= ruler.maybe) != 0
            for position in range(len(candidates)):
                found = load(buffer.class_counts, (position,))
                store(buffer.class_counts, (position,), repeat(np.int32(0)))
                store(counts, (0, position, index), load(counts, (0, position, index)) + found)
                if label == tiles.labels[tile]:
                    store(counts, (1, position, index), found)
                else:
                    store(
                        counts,
                        (2, position, index),
                        larger(load(counts, (2, position, index)), found),
                    )
