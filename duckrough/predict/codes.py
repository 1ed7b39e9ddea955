"""Finds the attributes whose whole numbers are codes, as a school's number is."""

from collections.abc import Container, Iterator

import numpy as np

from duckrough.predict.cells import main_directions
from duckrough.predict.dependence.sorting import names_time
from duckrough.predict.points.drafts import MOST_VALUES
from duckrough.predict.response import Response
from duckrough.runtime.arrays import Array, tie_groups
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import NumericAttribute
from duckrough.table.blocks import Blocks, Split
from duckrough.table.fit import Encoded
from duckrough.table.source import Source

_SURE = 4.0  # Standard errors.
_OVERLAP = 1.5  # Each value is in two steps, which raises the variance of their mean so much.
_MOST_UNSEEN = 0.1  # Of new rows. A category says nothing of a value that it has not met.


def coded_attributes(
    source: Source, encoded: Encoded, workers: Workers, settled: Container[str]
) -> list[str]:
    """Those whose values each have an effect of their own, which owes little to their order."""
    candidates, table = list(_recurring_wholes(source, encoded, workers, settled)), encoded.table
    if not candidates:
        return []
    response = Response.of(table.target, table.blocks)
    # With alike rows kept to one half, an effect must hold for other members and later times.
    halves = table.blocks.splits(response.channels, 2, np.random.default_rng(0))[0]
    channels = main_directions(response.observed)
    return [name for name, keys in candidates if _is_unordered(keys, channels, halves)]


def _recurring_wholes(
    source: Source, encoded: Encoded, workers: Workers, settled: Container[str]
) -> Iterator[tuple[str, Array]]:
    """Each with its objects' places among the distinct values.

    A curve gives each of a few values an effect of its own, so those need not be categories.
    """
    for attribute, is_category in zip(
        encoded.fit.attributes, encoded.table.categorical, strict=True
    ):
        if is_category or not isinstance(attribute, NumericAttribute) or attribute.name in settled:
            continue
        workers.check()
        column = source.column(name := attribute.name, "attributes")
        if attribute.unit or attribute.radius or column.is_temporal or names_time(name):
            continue
        numbers = attribute.read(column.on_rows(encoded.rows))
        if np.array_equal(numbers, np.rint(numbers), equal_nan=True):
            sizes = np.unique(numbers, return_counts=True)[1]  # A sort alone is far quicker.
            # After Good and Turing, new values are as common as those that were met once.
            if len(sizes) > MOST_VALUES and np.sum(sizes == 1) <= _MOST_UNSEEN * len(numbers):
                yield name, tie_groups(numbers)[0]


def _is_unordered(keys: Array, channels: Array, halves: Split) -> bool:
    """Whether most of the variance between the values lies between adjacent ones already.

    That part is a variogram's nugget. Each variance is a covariance of two halves of the rows, so
    noise adds nothing to it. Each value counts once, so that a frequent 0 does not decide.
    """
    sizes = np.array([np.bincount(keys, half) for half in halves])
    is_met = sizes.all(axis=0)
    if 2 * is_met.sum() < MOST_VALUES:
        return False
    sums = np.array([[np.bincount(keys, own * half) for own in channels] for half in halves])
    means = sums[..., is_met] / sizes[:, None, is_met]
    between = (means - means.mean(axis=2, keepdims=True)).prod(axis=0).mean()
    nugget = Blocks().mean(np.diff(means).prod(axis=0).mean(axis=0) / 2)
    return bool(nugget.strength > _SURE * _OVERLAP**0.5 and nugget.value > between / 2)
