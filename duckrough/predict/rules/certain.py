"""Certain rules: a minimal covering of each class's lower approximation.

The scheme is that of Grzymala-Busse's LEM2, with cuts on numbers as in Stefanowski's MODLEM.
The next comparison is chosen by its information gain.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units, parts
from duckrough.conditions.rule import Comparison, Condition, Rule, without
from duckrough.predict.bins import CUTS, Bins, quantile_edges
from duckrough.predict.comparisons import ComparisonSearch
from duckrough.predict.rules.index import BitmapIndex, as_bits
from duckrough.predict.rules.merit import best_comparison
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_FEW_ROWS = 2000  # To choose a comparison on so few costs little more than the call.
_STILL_FRESH = 7 / 8  # Of the wanted rows that a comparison was chosen on.


class _Step(NamedTuple):
    """The start of a rule."""

    condition: Condition
    rows: Array
    wanted: Array = np.empty(0, np.int64)  # Those on which its next comparison was chosen.

    def is_stale(self, gains: Array) -> bool:
        if len(self.rows) <= _FEW_ROWS:
            return True
        return bool(np.count_nonzero(gains[self.wanted]) < _STILL_FRESH * len(self.wanted))


class CertainRules:
    def __init__(
        self,
        values: Array,
        labels: Array,
        units: Mapping[int, Units],
        tests_missing: bool,
        workers: Workers,
    ) -> None:
        self._values, self._labels, self._units, self._workers = values, labels, units, workers
        self._tests_missing = tests_missing
        edges = quantile_edges(values, units, workers, count=CUTS)
        self._coarse = ComparisonSearch(Bins.of(values, edges), tests_missing)
        self._index = BitmapIndex(values, edges)

    def _best(self, rows: Array, gains: Array) -> Comparison | None:
        """Every cut is tried only where the coarse ones fail, by when few rows are left."""
        if found := best_comparison(self._coarse, rows, gains, by_purity=True):
            return found
        values = self._values.take(rows, axis=1)
        edges = quantile_edges(values, self._units, self._workers, count=len(rows))
        fine = ComparisonSearch(Bins.of(values, edges), self._tests_missing)
        return best_comparison(fine, np.arange(len(rows)), gains[rows], by_purity=True)

    def find(self, max_rules: int | None) -> list[Rule]:
        """The rules with the most support come first."""
        consistent, found = self._is_consistent(), []
        for label in np.unique(self._labels).tolist():
            self._workers.stage = f"covering class {label + 1}"
            enemies = self._labels != label
            covering = dict(islice(self._covering(consistent & ~enemies, enemies), max_rules))
            times_covered = np.zeros(len(enemies), np.int64)
            for rows in covering.values():
                times_covered[rows] += 1
            for condition, rows in sorted(covering.items(), key=lambda entry: len(entry[1])):
                if times_covered[rows].min() > 1:
                    times_covered[rows] -= 1
                else:
                    found.append((len(rows), Rule(condition, label)))
        found.sort(key=lambda entry: (-entry[0], entry[1].label, len(entry[1].condition)))
        return [rule for _, rule in found[:max_rules]]

    def _is_consistent(self) -> Array:
        """Whether no object of another class has the same values."""
        groups = np.zeros(len(self._labels), np.int64)
        for cells in self._values:
            self._workers.check()
            codes = np.unique(cells, return_inverse=True)[1]
            groups = np.unique(groups * len(codes) + codes, return_inverse=True)[1]
        some_label = np.empty(len(groups), np.int64)
        some_label[groups] = self._labels
        consistent: Array = np.bincount(groups, self._labels != some_label[groups])[groups] == 0
        return consistent

    def _covering(self, wanted: Array, enemies: Array) -> Iterator[tuple[Condition, Array]]:
        """Conditions with their rows, until none of the wanted rows is left.

        To begin each rule on all rows would take rules times rows. So a comparison that was chosen
        on many rows also begins the next rules, until their wanted rows have become fewer.
        """
        gains, total = wanted - enemies.astype(float), wanted.sum()
        enemy_bits, path = as_bits(enemies), [_Step((), np.arange(len(gains)))]
        while path:
            condition, rows, _ = path.pop()
            rows = rows[gains[rows] != 0]
            if not len(own := rows[gains[rows] > 0]):
                continue
            path.append(_Step(condition, rows, own))
            self._workers.check(1 - len(path[0].wanted) / total)
            if len(own) == len(rows):
                condition = self._simplified(condition, rows, enemy_bits)
                own = self._index.rows(condition)
                yield condition, own
            elif (comparison := self._best(rows, gains)) is not None:
                holds = comparison.holds(self._values[comparison.attribute, rows])
                path.append(_Step((*condition, comparison), rows[holds]))
                continue
            # Either a rule covers them, or they differ from an enemy only by missing values.
            gains[own] = 0
            del path[next(at for at, step in enumerate(path) if step.is_stale(gains)) + 1 :]

    def _simplified(self, condition: Condition, rows: Array, enemies: Array) -> Condition:
        """Without needless comparisons, and with round cuts. It still covers the rows.

        Cuts are first drawn tight, and after that only widened, which makes no other needless.
        """
        condition = tuple(self._tightened(comparison, rows) for comparison in condition)
        for position in reversed(range(len(condition))):
            if not len(self._index.rows(without(condition, position), enemies)):
                condition = without(condition, position)
        for position, comparison in enumerate(condition):
            if comparison.has_cut:
                kept_out = self._index.rows(without(condition, position), enemies)
                widened = self._widened(comparison, self._values[comparison.attribute, kept_out])
                condition = (*condition[:position], widened, *condition[position + 1 :])
        return condition

    def _tightened(self, comparison: Comparison, rows: Array) -> Comparison:
        if not comparison.has_cut:
            return comparison
        cells = self._values[comparison.attribute, rows]
        if comparison.is_upper_bound:
            return comparison._replace(operator="<=", cut=float(cells.max()))
        return comparison._replace(operator=">=", cut=float(cells.min()))

    def _widened(self, comparison: Comparison, enemy_cells: Array) -> Comparison:
        if np.isnan(enemy_cells).all():
            return Comparison(comparison.attribute, "present")
        nearest = np.nanmin(enemy_cells) if comparison.is_upper_bound else np.nanmax(enemy_cells)
        gap = sorted([comparison.cut, float(nearest)])
        forms = self._units[comparison.attribute].round_forms(comparison, *gap)
        return next(form for form in forms if parts(form, *gap))
