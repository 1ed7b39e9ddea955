"""One attribute needs no scan: sort it, and slide a window along (Xu and Feng's SANRM)."""

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.table.encoded import DecisionTable

SORT_CYCLES_PER_OBJECT = 80


def single_counts(space: Space, attribute: int, with_rival: bool = False) -> Array:
    """Three rows by object: N, S, and its neighbours in the most frequent other class."""
    table = space.table
    values = table.values[attribute]
    limit = 0.0 if table.categorical[attribute] else space.limit
    counts = np.empty((3, table.size), np.int32)
    window = np.zeros(len(table.classes), np.int32)
    _slide(
        values,
        np.argsort(values),
        table.labels,
        limit,
        table.match_missing,
        with_rival,
        window,
        counts,
    )
    return counts


def single_conflicts(space: Space, attribute: int) -> int:
    neighbors, same_class, _ = single_counts(space, attribute)
    return int(neighbors.sum() - same_class.sum()) // 2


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


@inlined
def _record(
    member: int, label: int, size: int, window: Array, with_rival: bool, counts: Array
) -> None:
    counts[0, member], counts[1, member] = size, window[label]
    rival = 0
    if with_rival:
        for other in range(len(window)):
            rival = max(rival, window[other] * (other != label))
    counts[2, member] = rival


@kernel
def _slide(
    values: Array,
    order: Array,
    labels: Array,
    limit: float,
    match_missing: bool,
    with_rival: bool,
    window: Array,
    counts: Array,
) -> None:
    present = len(order)  # Missing values sort last.
    while present and np.isnan(values[order[present - 1]]):
        present -= 1
    shared = len(order) - present if match_missing else 0
    for index in range(present, present + shared):
        window[labels[order[index]]] += 1
    lo = hi = 0
    for index in range(present):
        member = order[index]
        while hi < present and values[order[hi]] - values[member] <= limit:
            window[labels[order[hi]]] += 1
            hi += 1
        while values[member] - values[order[lo]] > limit:
            window[labels[order[lo]]] -= 1
            lo += 1
        _record(member, labels[member], hi - lo + shared, window, with_rival, counts)
    if present < len(order):
        lo = 0 if match_missing else present
        for label in range(len(window)):
            window[label] = 0
        for index in range(lo, len(order)):
            window[labels[order[index]]] += 1
        for index in range(present, len(order)):
            _record(order[index], labels[order[index]], len(order) - lo, window, with_rival, counts)


@kernel
def _look_back(values: Array, order: Array, labels: Array, nearest: Array) -> None:
    """The nearest enemy before an object ends the previous run of one class."""
    enemy = np.inf
    for index in range(1, len(order)):
        member, previous = order[index], order[index - 1]
        if labels[member] != labels[previous]:
            enemy = values[previous]
        nearest[member] = min(nearest[member], abs(values[member] - enemy))
