"""Tells what is unique by design from what is so because its columns have many values.

A *surprise* is minus the logarithm of the chance of so few duplicates, by Poisson's deviance.
"""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import pc
from duckrough.search.keys.partitions import Partition, Partitions
from duckrough.table.columns import Column

_RISK = 0.001  # That any set of one size passes for a design among independent columns.
_MOST_OF_CHANCE = 0.25  # Real columns are not independent, so a small shortfall says nothing.
_COPY_CHANCE = 0.05
_EVEN_STEPS = 0.12  # Months have 28 to 31 days.
_FEWEST_FOR_PATTERN = 20
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(uu|gu)?id|(^|_\w*)key)$|[a-z]I[Dd]$")


def bar(width: int, size: int) -> float:
    """The surprise that a set needs, since any of its size could have been lucky."""
    return math.log(math.comb(width, size)) - math.log(_RISK)


def surprise(expected: float, seen: float) -> float:
    if seen >= expected * _MOST_OF_CHANCE:
        return 0.0
    return expected - seen - (seen and seen * math.log(expected / seen))


def expected_pairs(table: Partitions, columns: Sequence[int], rows: int) -> tuple[float, float]:
    """The equal pairs among so many rows of independent columns, and how many count as one.

    A common value brings its pairs in a clump, so their absence is less of a surprise.
    """
    pairs = math.comb(rows, 2) * math.prod(table.pair_chance[list(columns)])
    return pairs, 1 + 2 / 3 * rows * math.prod(table.third_chance[list(columns)])


def clashes(table: Partitions, key: Sequence[int], partition: Partition) -> Array:
    """[duplicate, column]: where the duplicates that are no copies differ from their twins.

    A copy is a row loaded again, perhaps with one value changed. It is no sign against a key.
    """
    first, second = partition.pairs()
    differs: Array = table.codes[:, first] != table.codes[:, second]
    chances = np.where(np.isin(np.arange(table.width), key), 1, table.pair_chance)
    changed = np.flatnonzero(differs.sum(axis=0) <= 1)
    luck = np.where(differs[:, changed].T, 1, chances).prod(axis=1)
    return np.delete(differs, changed[luck < _COPY_CHANCE], axis=1).T


def key_surprise(table: Partitions, key: Sequence[int]) -> float:
    """Of a set of several columns. It is never more than the pairs expected."""
    expected, clump = expected_pairs(table, key, table.size)
    if expected < bar(table.width, len(key)):
        return 0.0
    partition = table.of(key)
    sizes = np.diff(partition.ends, prepend=0).astype(float)
    share = len(clashes(table, key, partition)) / max(partition.duplicates, 1)
    return surprise(expected / clump, share * (sizes @ (sizes - 1)) / 2 / clump)


def is_named_key(column: Column) -> bool:
    return bool(_KEY_NAME.search(column.name))


def is_identifier(table: Partitions, index: int) -> bool:
    """Whether one column, which is unique or nearly so, looks made for that."""
    column = table.column(index)
    if is_named_key(column) or column.sql_type == "UUID":
        return True
    if column.kind == "text":
        return _has_one_pattern(column.text.drop_null())
    gaps = np.diff(np.unique(numbers(column) / 4))  # So that no gap overflows.
    if not len(gaps):
        return False
    is_step = abs(gaps - np.median(gaps)) <= _EVEN_STEPS * np.median(gaps)
    if is_step.mean() < 0.5:
        if has_fractions(column):
            return False
        is_step = gaps <= gaps.min() * (1 + _EVEN_STEPS)
    # Numbers drawn by chance would be equal half as often as they are one step apart.
    seen = len(clashes(table, [index], table.of([index])))
    return surprise(is_step.sum() / 2, seen) >= bar(table.width, 1)


def has_fractions(column: Column) -> bool:
    kind = column.batches.type
    if not (pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return False
    values = numbers(column)
    return bool((values != np.rint(values)).any())


def numbers(column: Column) -> Array:
    """The finite values of a number or a time, and none of another type."""
    cells = column.batches
    if column.kind == "temporal" and not pa.types.is_interval(cells.type):
        cells = cells.view(f"int{cells.type.bit_width}")
    elif column.kind != "number" or column.sql_type == "BIGNUM":
        return np.empty(0)
    if pa.types.is_decimal(cells.type):  # Arrow's own cast may make 17.00 a little less than 17.
        values: Array = cells.drop_null().cast(pa.float64()).to_numpy().round(cells.type.scale)
    else:
        values = cells.drop_null().cast(pa.float64(), safe=False).to_numpy()
    return values[np.isfinite(values)]


def _has_one_pattern(words: pa.Array) -> bool:
    """Nine in ten have digits and one length, or differ only in their digits."""

    def is_usual(values: pa.Array) -> bool:
        counts = values.value_counts().field("counts").to_numpy()
        return bool(counts.max(initial=0) >= 0.9 * len(words))

    # An amount that was saved as text has a pattern too.
    is_amount = pc.match_substring_regex(words, r"^\W*[\d,]*[.,]\d+\W*$")
    coded = words.filter(pc.and_not(pc.match_substring_regex(words, r"\d"), is_amount))
    return len(words) >= _FEWEST_FOR_PATTERN and (
        is_usual(pc.utf8_length(coded)) or is_usual(pc.replace_substring_regex(coded, r"\d+", "0"))
    )
