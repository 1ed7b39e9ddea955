"""Whether a decision is classes or a number, for the functions that take both."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.runtime.workers import Workers
from duckrough.table.decision import (
    MAX_CLASSES,
    find_decision,
    has_decision_name,
    unreadable_numbers,
)
from duckrough.table.encoded import DecisionTable
from duckrough.table.fitting import Labelled
from duckrough.table.sampling import shuffled
from duckrough.table.source import Source
from duckrough.table.target import Numbers

_MOST_PLAIN_CLASSES = 20  # So few distinct numbers are classes without a test.
_RANGES = 8  # The values are cut into so few ranges that each has several.
_MOST_OBJECTS = 10 * MAX_CLASSES  # Ten for each of the most classes that there may be.
_FLAGS = 8  # An attribute's categories are merged into so many groups, to bound the cost.
_RAREST_FLAG = 0.02  # A share of the objects. The sums of a rarer flag are far from normal.
_SHUFFLES = 40  # They give the spread by chance to about a tenth.
# In standard errors: the evidence that values are codes, and the less that shows them ordered.
_SURE, _ORDERED = 4.0, 2.5


def evident_kind(source: Source, options: Options) -> str | None:
    """By the options or the decision's own cells. None if only `are_codes` can tell."""
    if options.decision_kind is not None or not source.size:
        return options.decision_kind or "class"
    column, _ = find_decision(source, options)
    # One stray value or a second unit must not turn a number into classes.
    if (error := unreadable_numbers(column)) is not None:
        others = Labelled(source, replace(options, decision_kind="class"))
        others.decide_roles(list(source.types), [error])  # It raises that error with theirs.
    if not column.holds_numbers:
        return "class"
    numbers = column.numbers()
    numbers = numbers[~np.isnan(numbers)]
    values = len(np.unique(numbers))
    if values <= _MOST_PLAIN_CLASSES:
        return "class"
    if values <= min(len(numbers) / 2, MAX_CLASSES):
        return "number" if (numbers % 1).any() else None
    if options.decision is None and not has_decision_name(column):
        raise RoughError(
            f"the last column, {shown(column.name)}, looks continuous or like an identifier; "
            "if it is the number to predict, name it in decision :=, or else name the right column"
        )
    return "number"


def are_codes(table: DecisionTable, workers: Workers) -> bool:
    """Whether the attributes tell the decision's values apart, but owe nothing to their order.

    Objects with close numbers are alike, so ranges of a number explain far more of the attributes
    than groups of values at random do. Ranges of codes are such groups.
    """
    assert isinstance(table.target, Numbers)
    drawn = shuffled(table, 0)[:_MOST_OBJECTS]
    values, sizes = tie_groups(table.target.values[drawn])
    # A value that fills a range by itself, as 0 often does, says nothing of the others' order.
    drawn = drawn[sizes[values] * _RANGES < len(drawn)]
    values, sizes = tie_groups(table.target.values[drawn])
    if len(sizes) <= _RANGES or _is_smooth(np.log(sizes)):
        return False
    rows = []
    for flag in _flags(table, drawn):
        workers.check()
        rows.append(np.bincount(values, flag) / flag.std())
    sums = np.reshape(rows, (-1, len(sizes)))
    # A chi-square test that the attributes differ between values. Correlated attributes err
    # together, so its standard error allows for ten that are alike.
    chance = min(len(sums), np.sqrt(10 * len(sums))) * np.sqrt(2 * len(sizes))
    if (sums**2 / sizes).sum() - len(sums) * (len(sizes) - 1) <= _SURE * chance:
        return False

    def explained_by_ranges(order: Array) -> float:
        ranges = (mid_ranks(sizes[order]) * _RANGES / len(drawn)).astype(int)
        starts = np.flatnonzero(np.diff(ranges, prepend=-1))
        totals = np.add.reduceat(sums[:, order], starts, axis=1)
        return float((totals**2 / np.add.reduceat(sizes[order], starts)).sum())

    random = np.random.default_rng(0)
    by_chance = [explained_by_ranges(random.permutation(len(sizes))) for _ in range(_SHUFFLES)]
    lead = explained_by_ranges(np.arange(len(sizes))) - np.mean(by_chance)
    return bool(lead < _ORDERED * np.std(by_chance))


def _is_smooth(heights: Array) -> bool:
    """Whether a histogram slopes, or has neighbours of like heights, as that of a count does."""
    heights, places = heights - heights.mean(), np.arange(len(heights)) - (len(heights) - 1) / 2
    spread = float(np.linalg.norm(heights)) or 1.0
    slope = abs(heights @ places) / np.linalg.norm(places)
    correlation = max(slope, heights[1:] @ heights[:-1] / spread) / spread
    return bool(correlation > _ORDERED / len(places) ** 0.5)


def _flags(table: DecisionTable, objects: Array) -> Iterator[Array]:
    """Centred flags: for a number over each tercile, and for each group of categories."""
    for values, is_categorical in zip(table.values, table.categorical, strict=True):
        cells = np.nan_to_num(values[objects], nan=-1)
        if is_categorical:
            places, sizes = tie_groups(cells)
            dealt = np.argsort(np.argsort(-sizes, kind="stable"))[places] % _FLAGS
            flags = [dealt == flag for flag in range(_FLAGS)]
        else:
            flags = [cells > cut for cut in np.quantile(cells, [1 / 3, 2 / 3])]
        common = (flag for flag in flags if _RAREST_FLAG < flag.mean() < 1 - _RAREST_FLAG)
        yield from (flag - flag.mean() for flag in common)
