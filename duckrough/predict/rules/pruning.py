"""Fits a list to all rows, and drops what a search for rules would also have found in noise.

Each word, comparison and rule must tell more about the class than it takes to name it among all
that were tried. That is the principle of minimum description length, in nats.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Comparison, Condition, Rule, matches, without
from duckrough.predict.fine_cuts import with_fine_cuts
from duckrough.predict.rules.merit import SLACK
from duckrough.predict.rules.ordered import price_unit, right_from
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks

_DISTINCT_CUTS = 8  # Cuts that lie close together are one try.
# Once a list is known to be no chance, most of what was tried for it is not either. So each part
# of it need tell only this share of its length.
_SHARE = 0.7
_CHANCE_LOSS = 0.5  # What a rounder cut may lose, in standard errors.
_MARGIN = math.log(100)  # By which the best rule must pay, so that few lists of noise do.


def pruned(
    rules: Sequence[Rule],
    values: Array,
    labels: Array,
    weights: Array,
    units: Mapping[int, Units],
    blocks: Blocks,
    workers: Workers,
) -> list[Rule]:
    """The weights' mean is 1."""
    pruning, most_lost = _Pruning(values, blocks), price_unit(weights)
    right = right_from(rules, labels, lambda condition: matches(condition, values))
    kept, left, best = [], np.ones(len(labels), bool), -math.inf
    for (condition, label), right_later in zip(rules, right[1:], strict=False):
        workers.check()
        is_wanted = labels == label
        gains = weights * left * (is_wanted * 1.0 - right_later)
        condition = with_fine_cuts(
            pruning.shortened(condition, left, is_wanted),
            values,
            np.stack([gains, gains**2], axis=1),
            units,
            lambda sums: sums[:, 0],
            lambda between: np.minimum(_CHANCE_LOSS * between[:, 1] ** 0.5, most_lost),
        )
        condition = _without_needless(condition, values, gains)
        covered = left & matches(condition, values)
        # What is left of a narrow rule may be true of its class, and yet too wide to be right.
        if not condition or gains @ covered < SLACK:
            continue
        told, length = pruning.information(covered, is_wanted, left), pruning.length(condition)
        if told > _SHARE * length:
            kept.append(Rule(condition, label))
            best = max(best, told - length)
            for item in condition:
                alone = pruning.information(matches([item], values), is_wanted, left)
                best = max(best, alone - pruning.length((item,)))
            left = left & ~covered
    if best <= _MARGIN:
        kept, left = [], np.ones(len(labels), bool)
    return [*kept, Rule((), int(np.bincount(labels, weights * left).argmax()))]


def _without_needless(condition: Condition, values: Array, gains: Array) -> Condition:
    """That includes any comparison that the others imply."""
    net_gain = gains @ matches(condition, values)
    for position in reversed(range(len(condition))):
        shorter = without(condition, position)
        if shorter and gains @ matches(shorter, values) > net_gain - SLACK:
            return _without_needless(shorter, values, gains)
    return condition


class _Pruning:
    def __init__(self, values: Array, blocks: Blocks) -> None:
        self._values, self._blocks = values, blocks
        self._distinct = cache(lambda attribute: len(np.unique(values[attribute])))

    def shortened(self, condition: Condition, left: Array, is_wanted: Array) -> Condition:
        values = self._values
        while condition:
            surpluses = []
            for position, comparison in enumerate(condition):
                rows = left & matches(without(condition, position), values)
                comparison = self._with_telling_words(comparison, rows, is_wanted)
                condition = (*condition[:position], comparison, *condition[position + 1 :])
                holds = comparison.holds(values[comparison.attribute])
                length = self._length(comparison)
                surpluses.append(self.information(holds, is_wanted, rows) - _SHARE * length)
            if min(surpluses) > 0:
                break
            condition = without(condition, int(np.argmin(surpluses)))
        return condition

    def length(self, condition: Condition) -> float:
        return sum(map(self._length, condition))

    def _length(self, comparison: Comparison) -> float:
        distinct = self._distinct(comparison.attribute)
        choices = distinct ** len(comparison.codes) if comparison.codes else 1
        cuts = min(distinct - 1, _DISTINCT_CUTS) if comparison.has_cut else 1
        return math.log(2 * len(self._values) * choices * max(cuts, 1))

    def _with_telling_words(self, comparison: Comparison, rows: Array, wanted: Array) -> Comparison:
        """Rows count alike here. With `balanced`, a few heavy ones can bring a word in."""
        if len(comparison.codes) < 2:
            return comparison
        cells = self._values[comparison.attribute]
        unlisted = rows & ~np.isin(cells, comparison.codes)
        told = {
            code: _mutual_information(cells == code, wanted, unlisted | (rows & (cells == code)))
            for code in comparison.codes
        }
        least = min(math.log(self._distinct(comparison.attribute)), max(told.values()))
        return comparison._replace(codes=tuple(code for code in told if told[code] >= least))

    def information(self, holds: Array, is_wanted: Array, rows: Array) -> float:
        """Among some rows. Rows that are alike tell no more than their blocks bear out."""
        nats = _mutual_information(holds, is_wanted, rows)
        if self._blocks.are_independent or not nats:
            return nats
        first, second = (((own - own[rows].mean()) * rows)[None] for own in (holds, is_wanted))
        return min(nats, self._blocks.association(first, second) ** 2 / 2)


def _mutual_information(first: Array, second: Array, rows: Array) -> float:
    """Of two flags, summed over some rows: half the G statistic."""
    counts = np.bincount((2 * first + second)[rows], minlength=4).reshape(2, 2)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    return float(counts[counts > 0] @ np.log(counts[counts > 0] / expected[counts > 0]))
