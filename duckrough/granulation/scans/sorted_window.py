"""One attribute needs no scan: sort it, and slide a window along (Xu and Feng's SANRM)."""

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.runtime.compiling import kernel
from duckrough.table.encoded import DecisionTable

SORT_CYCLES_PER_OBJECT = 80


def _windows(space: Space, attribute: int) -> tuple[Array, Array, int]:
    """The objects by rank, and [rank]: the ranks at which its neighbours start and end.

    Gives also the rank from which on values match anything. No window holds those.
    """
    table, values = space.table, space.table.values[attribute]
    order, windows = np.argsort(values), np.empty((table.size, 2), np.int32)
    present = table.size - int(np.count_nonzero(np.isnan(values)))  # Missing values sort last.
    _slide(values[order[:present]], 0.0 if table.categorical[attribute] else space.limit, windows)
    windows[present:] = (0, present) if table.match_missing else (present, table.size)
    return order, windows, present if table.match_missing else table.size


def single_counts(space: Space, attribute: int, with_rival: bool = False) -> Array:
    """Three rows by object: N, S, and its neighbours in the most frequent other class."""
    (order, windows, wild), labels = _windows(space, attribute), space.table.labels
    counts, ranked = np.zeros((3, len(order)), np.int32), labels[order]
    in_window = np.bincount(ranked[wild:], minlength=len(space.table.classes))
    _count_windows(order, windows, ranked, len(order) - wild, with_rival, in_window, counts)
    return counts


def single_conflicts(space: Space, attribute: int) -> int:
    neighbors, same_class, _ = single_counts(space, attribute)
    return int(neighbors.sum() - same_class.sum()) // 2


def rank_windows(space: Space, attributes: Array, objects: Array) -> tuple[Array, Array]:
    """[attribute, object]: its window and its rank. And each attribute's first wild rank."""
    found = aligned_empty((len(attributes), len(objects), 3), np.int32)

    def fill(slot: int) -> int:
        order, windows, wild = _windows(space, attributes[slot])
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        ranks = found[slot, :, 2] = ranks[objects]
        found[slot, :, :2] = windows.take(ranks, axis=0)
        return wild

    return found, np.array(
        space.workers.each(fill, len(found), found.size * SORT_CYCLES_PER_OBJECT)
    )


def single_enemy_distances(table: DecisionTable, attribute: int) -> Array:
    """Each object's distance to the nearest object of another class, capped at 1."""
    values = table.values[attribute]
    nearest = np.ones(table.size)
    missing = np.isnan(values)
    order = np.argsort(values)[: table.size - np.count_nonzero(missing)]
    _look_back(values, order, table.labels, nearest)
    _look_back(values, order[::-1].copy(), table.labels, nearest)
    if missing.any():
        sizes = np.bincount(table.labels[missing], minlength=len(table.classes))
        has_missing_enemy = sizes[table.labels] < sizes.sum()
        matched = (
            missing | has_missing_enemy if table.match_missing else missing & has_missing_enemy
        )
        nearest[matched] = 0
    return nearest


@kernel
def _slide(values: Array, limit: float, windows: Array) -> None:
    lo = hi = 0
    for rank, value in enumerate(values):
        while hi < len(values) and values[hi] - value <= limit:
            hi += 1
        while value - values[lo] > limit:
            lo += 1
        windows[rank, 0], windows[rank, 1] = lo, hi


@kernel
def _count_windows(
    order: Array,
    windows: Array,
    labels: Array,
    wild: int,
    rivals: bool,
    sizes: Array,
    counts: Array,
) -> None:
    """`labels` are by rank. `sizes` has each class's objects in the window, and the `wild` ones."""
    lo = hi = 0
    for rank, member in enumerate(order):
        start, end = windows[rank]
        for at in range(hi, end):
            sizes[labels[at]] += 1
        for at in range(min(lo, start), max(lo, start)):
            sizes[labels[at]] += 1 if start < lo else -1
        lo, hi = start, end
        counts[0, member], counts[1, member] = hi - lo + wild, sizes[labels[rank]]
        for other in range(len(sizes) * rivals):
            counts[2, member] = max(counts[2, member], sizes[other] * (other != labels[rank]))


@kernel
def _look_back(values: Array, order: Array, labels: Array, nearest: Array) -> None:
    """The nearest enemy before an object ends the previous run of one class."""
    enemy = np.inf
    for index in range(1, len(order)):
        member, previous = order[index], order[index - 1]
        if labels[member] != labels[previous]:
            enemy = values[previous]
        nearest[member] = min(nearest[member], abs(values[member] - enemy))
