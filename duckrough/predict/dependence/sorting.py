"""Tells a series from independent rows that were only sorted by some of their columns."""

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.table.encoded import DecisionTable

_SHORTEST_RUN, _WINDOWS = 8, 100
_FEW_PARTS, _MOST_PARTS = 2, 15  # Runs for each class: surely, and perhaps, of joined files.
_SHUFFLES = 24
_SURE = 5.0  # Standard errors.
_LEAST_DIFFERENCE = 0.02  # In the gap to the row before, where all ranks span 1.
_STEEPEST = 2  # A column that is a function of a sort key may move so many times as fast.


def sort_keys(columns: Array, categorical: Array) -> list[int]:
    """Of [column, row]: those by which the rows are sorted, the first key first."""
    cells = np.nan_to_num(columns, nan=np.inf, posinf=np.inf)
    changes = cells[:, 1:] != cells[:, :-1]
    # Missing values may come first or last.
    rises, falls = columns[:, 1:] > columns[:, :-1], columns[:, 1:] < columns[:, :-1]
    values = np.fmax.reduce(columns, axis=1) * categorical  # The greatest code.
    keys: list[int] = []
    is_tied = np.ones(changes.shape[1], bool)
    while True:
        counts = np.count_nonzero(changes & is_tied, axis=1)
        ups, downs = (np.count_nonzero(steps & is_tied, axis=1) for steps in (rises, falls))
        runs = np.count_nonzero(~is_tied) + 1
        is_sorted = ((ups == 0) | (downs == 0)) & (counts <= ups + downs + runs)
        # Categories need only stand together, in whatever order.
        strata = np.append(0, np.cumsum(~is_tied))
        may_be = (counts <= runs * values) & (2 * counts < len(is_tied))
        for column in np.flatnonzero(categorical & may_be & (counts > 0) & ~is_sorted):
            pairs = strata * (values[column] + 2) + np.minimum(cells[column], values[column] + 1)
            is_sorted[column] = counts[column] + runs == len(np.unique(pairs))
        found = np.flatnonzero(is_sorted & (counts > 0))
        if not len(found):
            return keys
        keys.append(int(found[counts[found].argmin()]))
        is_tied &= ~changes[keys[-1]]


def is_sorted_in_parts(table: DecisionTable, runs: int) -> bool:
    """Whether so few runs of one class come of joining files that were each sorted by it.

    A series may have few episodes too, but then its attributes move slowly.
    """
    if not 1 < runs <= _MOST_PARTS * len(table.classes):
        return False
    flags = table.values > np.nanmean(table.values, axis=1, keepdims=True)
    changes, shares = (flags[:, 1:] != flags[:, :-1]).mean(axis=1), flags.mean(axis=1)
    are_quick = np.mean(changes > shares * (1 - shares)) > 0.5  # Half of what chance gives.
    return bool(are_quick or runs <= _FEW_PARTS * len(table.classes))


def is_only_sorted(columns: Array, categorical: Array, breaks: Array) -> bool:
    """Whether a row is no more like the one before it than the sort keys make it.

    The rows are shuffled as far as the keys allow, and the gaps between them compared.
    `breaks[row]` tells that it does not directly follow the row before it.
    """
    keys, size = sort_keys(columns, categorical), columns.shape[1]
    if not keys:
        return False
    if categorical[keys].all() and 2 * len(keys) > len(columns):
        return True  # A list of all combinations, whose last columns follow from the first.
    least = _LEAST_DIFFERENCE
    for key in np.nan_to_num(columns[keys], nan=np.inf):
        finer = breaks | np.append(True, key[1:] != key[:-1])
        if finer.sum() * _SHORTEST_RUN > size:  # So fine a key is as good as constant nearby.
            window = max(size // _WINDOWS, _SHORTEST_RUN)
            breaks = breaks | (np.arange(size) % window == 0)
            least = max(least, _STEEPEST * (window - 2) / 3 / size)
            break
        breaks = finer
    orders = np.argsort(breaks.cumsum() + np.random.default_rng(0).random((_SHUFFLES, size)))
    for column in np.delete(np.arange(len(columns)), keys):
        places, ties = tie_groups(columns[column])
        ranks = mid_ranks(ties)[places] / size
        gaps = np.abs(np.diff(np.vstack([ranks, ranks[orders]])))[:, ~breaks[1:]]
        real, *by_chance = ((gaps > 0) / 3 if categorical[column] else gaps).sum(axis=1)
        if abs(real - np.mean(by_chance)) > max(_SURE * np.std(by_chance), least * size):
            return False
    return True
