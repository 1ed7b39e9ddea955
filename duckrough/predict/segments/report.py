"""The segments' figures, counted on all rows, which may pass by in batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from duckrough.conditions.rule import Condition, matches
from duckrough.runtime.arrays import Array


class Tally:
    """The rows, and the metric's sum, for each way to match the conditions."""

    def __init__(self, conditions: Sequence[Condition]) -> None:
        self._conditions = conditions
        self.matched = np.zeros((len(conditions), 0), bool)  # [condition, cell]
        self.sizes: Array = np.zeros(0)
        self.sums: Array = np.zeros(0)

    def add(self, values: Array, metric: Array, weights: Array) -> None:
        found = np.array([matches(condition, values) for condition in self._conditions], bool)
        matched = np.hstack([self.matched, found.reshape(len(self.matched), len(metric))])
        cells = _cells(matched)
        self.sizes = np.bincount(cells, np.append(self.sizes, weights))
        self.sums = np.bincount(cells, np.append(self.sums, metric * weights))
        self.matched = np.empty((len(matched), len(self.sizes)), bool)
        self.matched[:, cells] = matched

    def totals(self, cells: Array) -> tuple[Array, Array]:
        """The rows and the mean, or NaN, of each [..., cell] mask."""
        sizes = cells @ self.sizes
        return sizes, cells @ self.sums / np.where(sizes > 0, sizes, np.nan)

    @property
    def first_matched(self) -> Array:
        """[condition, cell], with each cell only in its first. A last row has the rest."""
        matched = np.vstack([self.matched, np.ones(len(self.sizes), bool)])
        first: Array = matched & (matched.cumsum(axis=0) == 1)
        return first


def _cells(matched: Array) -> Array:
    cells = np.zeros(matched.shape[1], np.int64)
    for row in matched:
        cells = 2 * cells + row
        cells = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    return cells


def level_columns(tally: Tally) -> dict[str, Any]:
    objects, values = tally.totals(tally.matched)
    expected = np.empty(len(objects))
    for position, inside in enumerate(tally.matched):
        cells = _cells(tally.matched[:position])
        means = np.bincount(cells, tally.sums) / np.bincount(cells, tally.sizes)
        expected[position] = inside @ (means[cells] * tally.sizes) / (objects[position] or np.nan)
    return _columns(objects, values, expected)


def change_columns(now: Tally, before: Tally) -> dict[str, Any]:
    """With a last row for the rest. In the effects a row counts for its first segment only.

    This is Kitagawa's decomposition, about the mean of the two wholes.
    """
    objects, values = now.totals(np.vstack([now.matched, now.first_matched[-1]]))
    earlier, expected = before.totals(np.vstack([before.matched, before.first_matched[-1]]))
    (new_sizes, new), (old_sizes, old) = (own.totals(own.first_matched) for own in (now, before))
    new_shares, old_shares = new_sizes / now.sizes.sum(), old_sizes / before.sizes.sum()
    new, old = np.nan_to_num([np.where(new_sizes, new, old), np.where(old_sizes, old, new)])
    whole = (new_shares @ new + old_shares @ old) / 2
    return _columns(objects, values, expected) | {
        "share": objects / now.sizes.sum(),
        "share_before": earlier / before.sizes.sum(),
        "rate_effect": (new_shares + old_shares) / 2 * (new - old),
        "mix_effect": (new_shares - old_shares) * ((new + old) / 2 - whole),
    }


def _columns(objects: Array, values: Array, expected: Array) -> dict[str, Any]:
    figures = {"value": values, "expected": expected, "excess": objects * (values - expected)}
    return {"objects": np.rint(objects).astype(np.int64)} | {
        name: np.ma.masked_invalid(own).tolist() for name, own in figures.items()
    }
