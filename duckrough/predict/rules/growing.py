"""Grows one rule, to cover the rows with a positive gain and not those with a negative one."""

from collections.abc import Callable
from functools import cache

import numpy as np

from duckrough.conditions.rule import Comparison, Condition, without
from duckrough.predict.comparisons import ComparisonSearch
from duckrough.predict.rules.merit import SLACK, best_comparison
from duckrough.runtime.arrays import Array

_LONGEST_RULE = 12  # A rule stops growing here, since nobody could read a longer one.


class Grower:
    def __init__(
        self,
        search: ComparisonSearch,
        gains: Array,
        covers: Callable[[Condition], Array],
        cost: Callable[[Condition], float],
    ) -> None:
        def net_gain(condition: Condition) -> float:
            return float((gains * covers(condition)).sum()) - cost(condition)

        def next_comparison(condition: frozenset[Comparison], by_purity: bool) -> Condition:
            rows = np.flatnonzero(covers(tuple(condition)) & has_say)
            found = best_comparison(search, rows, gains, by_purity)
            return () if found is None else (found,)

        has_say = gains != 0
        # The steps of a local search meet the same conditions again and again.
        self.net_gain, self._next = cache(net_gain), cache(next_comparison)

    def best(self, old: Condition = ()) -> Condition:
        """A new rule or a form of an old one. It is empty if none is worth its cost."""
        forms = (
            [self._refined(old), self._grown(()), self._grown(old[:1])]
            if old
            else [self._grown(())]
        )
        best = max(filter(None, forms), key=self.net_gain, default=())
        return best if self.net_gain(best) > SLACK else ()

    def _extended(self, condition: Condition, by_purity: bool) -> Condition:
        return condition + self._next(frozenset(condition), by_purity)

    def _grown(self, start: Condition) -> Condition:
        """Adds comparisons until no unwanted row is left, and goes back to the best length."""
        steps = [start]
        while len(steps[-1]) < _LONGEST_RULE:
            if (longer := self._extended(steps[-1], by_purity=True)) == steps[-1]:
                break
            steps.append(longer)
        return self._refined(max(steps[1:] or steps, key=self.net_gain))

    def _refined(self, condition: Condition) -> Condition:
        """Drops, replaces or adds one comparison at a time, while that helps."""
        while True:
            shorter = [without(condition, position) for position in range(len(condition))]
            longer = [self._extended(start, by_purity=False) for start in (*shorter, condition)]
            best = max(filter(None, shorter + longer), key=self.net_gain, default=condition)
            if self.net_gain(best) <= self.net_gain(condition) + SLACK:
                return condition
            condition = best
