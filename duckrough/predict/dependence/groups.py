"""The groups that a table may have: by an identifier, or as rows that repeat each other."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from duckrough.runtime.arrays import Array, tie_groups
from duckrough.runtime.hashing import row_hashes
from duckrough.table.columns import MISSING_CODE, Column
from duckrough.table.encoded import DecisionTable

# A later row is of another such member, however many rows each has. It is of the same store.
_INDIVIDUAL_NAME = re.compile(r"(?i)id|(participant|patient|person|subject)[ ._]?(id|no|number)?")
_FEWEST_TO_FILL = 30  # Rows, from which a value's own effect can be learned.
BY_CHANCE = 0.05  # A row's copies are repeats if chance would give it fewer than this many.
_ANCHORS, _SAMPLE = 6, 2000  # Attributes whose ties are looked at, and rows or ties of each.
_FEWEST_SHARED, _AGREEMENT = 3, 0.9  # Attributes, and the share of the ties that agree on each.


def names_individuals(name: str) -> bool:
    return _INDIVIDUAL_NAME.fullmatch(name) is not None


def members_in_runs(
    table: DecisionTable, is_series: Callable[[], bool]
) -> Iterator[tuple[int, Array]]:
    """Attributes whose values each fill one short run, as a panel's members do, with those runs.

    Sorting by any attribute gives runs. Members also have traits of their own, which follow no
    order from one to the next, or else each goes through the same waves or years. A category
    needs neither, since later rows will bring new ones, unless its runs are a series' episodes.
    """
    cells = np.nan_to_num(table.values, nan=np.inf)
    changes = cells[:, 1:] != cells[:, :-1]
    for attribute in np.flatnonzero(changes.sum(axis=1) < 2 / 3 * table.size).tolist():
        own, is_first = cells[attribute], np.append(True, changes[attribute])
        firsts, keys = own[is_first], is_first.cumsum() - 1
        gaps = np.diff(np.sort(firsts[np.isfinite(firsts)]))
        if not (len(gaps) and gaps.all()) or is_well_filled(keys):
            continue
        if not _are_multiples(gaps):
            continue  # A measurement, and no numbering.
        traits = cells[~changes[:, ~is_first[1:]].any(axis=1)][:, is_first]
        has_traits = any(
            min(np.mean(row[1:] > row[:-1]), np.mean(row[1:] < row[:-1])) > 0.1
            for row in traits[(traits != firsts).any(axis=1)]
        )
        rising = cells[(cells[:, 1:] > cells[:, :-1])[:, ~is_first[1:]].mean(axis=1) >= _AGREEMENT]
        has_waves = any(len(np.unique(row)) <= 2 * np.bincount(keys).max() for row in rising)
        is_evident = has_traits or has_waves or table.names[attribute].lower().endswith("id")
        if is_evident or (table.categorical[attribute] and not is_series()):
            yield attribute, keys


def _are_multiples(gaps: Array) -> bool:
    """Whether all are multiples of a unit near the least, as whole numbers are after scaling."""
    with np.errstate(all="ignore"):
        ratios = gaps / gaps.min() * np.arange(1, 11)[:, None]
        return bool((abs(ratios - ratios.round()) < 1e-3).all(axis=1).any())


def group_keys(column: Column) -> Array:
    """Each row's group, from 0. A row without a value is alone, under a key below 0."""
    codes = column.categories.codes.astype(np.int64)
    return np.where(codes == MISSING_CODE, -1 - np.arange(len(codes)), codes)


def is_well_filled(keys: Array) -> bool:
    """Whether the groups are few and large, as are stores, and not many and small, as are people.

    The mean size is weighted by rows, so a tail of rare values changes little.
    """
    sizes = np.bincount(keys[keys >= 0]).astype(float)
    size = sizes @ sizes / max(sizes.sum(), 1)
    return bool(
        np.count_nonzero(sizes) > 1 and size >= max(_FEWEST_TO_FILL, sizes.sum() / size / 2)
    )


def repeats(table: DecisionTable) -> Iterator[tuple[list[int], Array]]:
    """Sets of attributes on which rows are equal beyond chance, each with the rows' groups."""
    tried: list[list[int]] = []
    for attributes in (list(range(table.width)), *_shared_attributes(table)):
        if len(attributes) > 1 and attributes not in tried:
            tried.append(attributes)
            keys = _repeated([table.values[attribute] for attribute in attributes])
            if (keys >= 0).any() and not is_well_filled(keys):
                yield attributes, keys


def _repeated(columns: list[Array]) -> Array:
    """As `group_keys`, for equal rows. Those whose two halves are both common are left alone.

    Were the halves independent, the product of their counts over the size would be equal by chance.
    """
    size = len(columns[0])
    keys, copies = _equal_rows(columns)
    is_repeat = copies > 1
    if is_repeat.any():
        first, second = (
            _equal_rows(half)[1] - copies + 1
            for half in (columns[: len(columns) // 2], columns[len(columns) // 2 :])
        )
        is_repeat &= first * second < BY_CHANCE * size
    return np.where(is_repeat, keys, -1 - np.arange(size))


def _equal_rows(columns: list[Array]) -> tuple[Array, Array]:
    """Each row's group of equal rows, and that group's size."""
    keys, sizes = tie_groups(row_hashes(columns, len(columns[0])))
    return keys, sizes[keys]


def _shared_attributes(table: DecisionTable) -> Iterator[list[int]]:
    """Sets of attributes that one with many values determines, as a customer's own ones do."""
    sample = np.sort(table.values[:, :: max(table.size // _SAMPLE, 1)], axis=1)
    distinct = np.count_nonzero(sample[:, 1:] > sample[:, :-1], axis=1) + 1
    present = np.count_nonzero(sample == sample, axis=1)
    anchors = np.flatnonzero((distinct > _FEWEST_TO_FILL) & (distinct < present))
    for anchor in anchors[np.argsort(-distinct[anchors], kind="stable")[:_ANCHORS]]:
        order = np.argsort(table.values[anchor])
        ties = np.flatnonzero(np.diff(table.values[anchor, order]) == 0)
        ties = ties[:: max(len(ties) // _SAMPLE, 1)]
        first, second = (table.values[:, order[ties + step]].view(np.int64) for step in (0, 1))
        is_shared = (first == second).mean(axis=1) >= _AGREEMENT
        if np.count_nonzero(is_shared & (distinct > 2)) >= _FEWEST_SHARED:
            yield np.flatnonzero(is_shared).tolist()
