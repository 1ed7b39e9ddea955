"""Whether a decision is classes or a number, for the functions that take both."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.decision import (
    MAX_CLASSES,
    find_decision,
    has_decision_name,
    holds_numbers,
)
from duckrough.table.encoded import DecisionTable
from duckrough.table.fitting import decision_table
from duckrough.table.source import Source
from duckrough.table.target import Numbers

_MOST_PLAIN_CLASSES = 20
_RANGES = 8
_MOST_OBJECTS = 10_000
_CATEGORIES = 8  # Only the largest of an attribute are looked at.
_SURE = 4.0  # Standard errors.


def with_decision_kind(source: Source, options: Options, workers: Workers) -> Options:
    """The options with `decision_kind` settled."""
    if options.decision_kind is not None or not source.size:
        return options
    as_classes, as_number = (replace(options, decision_kind=kind) for kind in ("class", "number"))
    column, _ = find_decision(source, options)
    if not holds_numbers(column):
        return as_classes
    numbers = column.numbers()
    numbers = numbers[~np.isnan(numbers)]
    values = len(np.unique(numbers))
    if values <= _MOST_PLAIN_CLASSES:
        return as_classes
    if values <= min(len(numbers) / 2, MAX_CLASSES):
        workers.stage = "reading the decision"
        table = decision_table(source, as_number).table
        return as_classes if _are_codes(table, workers) else as_number
    if options.decision is None and not has_decision_name(column):
        raise RoughError(
            f"the last column, {shown(column.name)}, looks continuous or like an identifier; "
            "if it is the number to predict, name it in decision :=, or else name the right column"
        )
    return as_number


def _are_codes(table: DecisionTable, workers: Workers) -> bool:
    """Whether the order of the decision's values means little to the attributes.

    Objects with close numbers are alike, so a few ranges of a number explain most of what its
    single values explain. Ranges of codes mix unlike objects, and explain much less.
    """
    assert isinstance(table.target, Numbers)
    drawn = np.random.default_rng(0).permutation(table.size)[:_MOST_OBJECTS]
    _, values, sizes = np.unique(
        table.target.values[drawn], return_inverse=True, return_counts=True
    )
    middles = (sizes.cumsum() - sizes / 2) / len(drawn)
    ranges = np.unique((middles * _RANGES).astype(int), return_inverse=True)[1][values]
    by_ranges = by_values = 0.0
    views = 0
    for view in _views(table, drawn):
        workers.check()
        coarse = _explained(view, ranges)
        by_ranges += coarse
        by_values += _explained(view, values) - coarse
        views += 1
    # Correlated attributes err together, so this is the error of their sum at its worst.
    chance = min(views, np.sqrt(10 * views)) * np.sqrt(2 * len(sizes))
    return bool(by_values > max(by_ranges, _SURE * chance))


def _views(table: DecisionTable, objects: Array) -> Iterator[Array]:
    """Each attribute as flags that are about as often set as not, or that mark a category."""
    for values, is_categorical in zip(table.values, table.categorical, strict=True):
        cells = np.nan_to_num(values[objects], nan=-1)
        if is_categorical:
            codes, sizes = np.unique(cells, return_counts=True)
            flags = [cells == code for code in codes[np.argsort(-sizes)[:_CATEGORIES]]]
        else:
            flags = [cells > cut for cut in np.quantile(cells, [1 / 3, 2 / 3])]
        yield from (flag - flag.mean() for flag in flags if 0.02 < flag.mean() < 0.98)


def _explained(view: Array, groups: Array) -> float:
    """The sum of squares between groups, in variances, less what chance gives."""
    sizes = np.bincount(groups)
    return float((np.bincount(groups, view) ** 2 / sizes).sum() / view.var() - (len(sizes) - 1))
