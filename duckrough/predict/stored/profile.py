"""What each column of a source looked like, and how far it moved from one stretch to the next."""

from dataclasses import dataclass

import numpy as np

from duckrough.runtime.arrays import Array, mid_ranks
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.blocks import PERIODS
from duckrough.table.calendar import CalendarAttribute, seconds_of
from duckrough.table.fit import Encoded
from duckrough.table.source import Source

QUANTILES = np.linspace(0, 1, 101)
_FEWEST_IN_STRETCH = 50
_LEAST_MEMORY = 0.2  # The correlation of neighbouring rows that makes a column a series.


@dataclass(frozen=True)
class Profile:
    attribute: int  # The column's first.
    missing: float  # A share of the rows, like the next two.
    most_missing: float  # In any stretch of the rows.
    most_unseen: float  # In a stretch of the later half, with categories that no earlier one had.
    longest_run: int  # Of one value.
    is_series: bool  # Whether a value is like the one before.
    sizes: Array  # The quantiles of the numbers' magnitudes, other than 0. Empty for categories.


def profiles_of(source: Source, encoded: Encoded, workers: Workers) -> list[Profile]:
    fit, orders, found = encoded.fit, _orders(source, encoded), []
    for position, attribute in enumerate(fit.attributes):
        workers.check()
        if fit.names.index(attribute.name) == position:
            column = source.column(attribute.name, "attributes")
            cells = attribute.read(column)
            found.append(_profile(position, attribute, cells, orders))
    return found


def magnitudes(attribute: Attribute, cells: Array) -> Array:
    if not isinstance(attribute, NumericAttribute) or isinstance(attribute, CalendarAttribute):
        return np.empty(0)
    sizes = np.abs(cells + float(attribute.offset))
    positive: Array = sizes[sizes > 0]
    return positive


def _orders(source: Source, encoded: Encoded) -> list[Array]:
    """The ways in which later rows may come: as these lie, by their blocks, or by a date."""
    orders = [np.arange(source.size)]
    orders += [encoded.rows[np.argsort(axis.order)] for axis in encoded.table.blocks.axes]
    times = next((found for found in map(seconds_of, source.columns) if found is not None), None)
    return orders if times is None else [*orders, np.argsort(times, kind="stable")]


def _profile(position: int, attribute: Attribute, cells: Array, orders: list[Array]) -> Profile:
    is_missing = np.isnan(cells)
    _, codes, ties = np.unique(cells, return_inverse=True, return_counts=True)
    ranks = mid_ranks(ties)[codes]
    missing, unseen, run, is_series = [], [0.0], 1, False
    for order in orders:
        count = int(np.clip(len(order) // _FEWEST_IN_STRETCH, 2, PERIODS))
        stretches = np.arange(len(order)) * count // len(order)
        lengths, own = np.bincount(stretches, minlength=count).clip(1), codes[order]
        missing.append((np.bincount(stretches, is_missing[order], count) / lengths).max())
        if not isinstance(attribute, NumericAttribute):
            first = np.empty(len(ties), np.int64)
            first[own[::-1]] = stretches[::-1]
            is_new = (first[own] == stretches) & ~is_missing[order]
            unseen.append((np.bincount(stretches, is_new, count) / lengths)[count // 2 :].max())
        present = order[~is_missing[order]]
        changes = np.flatnonzero(np.diff(codes[present], prepend=-1, append=-1))
        run = max(run, int(np.diff(changes).max(initial=0)))
        centred = ranks[present] - ranks[present].sum() / max(len(present), 1)
        least = max(_LEAST_MEMORY, 3 / max(len(present), 1) ** 0.5)
        is_series |= bool(centred[1:] @ centred[:-1] > least * (centred @ centred))
    sizes = magnitudes(attribute, cells)
    return Profile(
        position,
        float(is_missing.mean()),
        float(max(missing)),
        float(max(unseen)),
        run,
        is_series,
        np.quantile(sizes, QUANTILES, method="nearest") if len(sizes) else sizes,
    )
