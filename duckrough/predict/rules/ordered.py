"""Learns an ordered list of rules with few errors and few comparisons.

Classes are covered one by one, as in Cohen's RIPPER. A local search then inserts, regrows and drops
rules for as long as the errors plus a price for each comparison fall.
"""

import math
from collections.abc import Callable, Container, Sequence
from functools import cache

import numpy as np

from duckrough.conditions.rule import Comparison, Condition, Rule
from duckrough.predict.bins import Bins, quantile_edges
from duckrough.predict.comparisons import ComparisonSearch
from duckrough.predict.rules.growing import Grower
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks
from duckrough.table.sampling import balanced_weights

# A comparison's price, in `price_unit`. The more errors a first list leaves, the more a comparison
# can gain by chance, and the dearer it is.
_FIRST_PRICE, _LEAST_PRICE, _MOST_PRICE = 2.0, 1.5, 3.0
_PRICE_PER_ERROR_RATE = 22.0
_WORD_PRICE = 0.5  # That of each further category in a list, in comparisons.
_MOST_PASSES = 6  # Of the local search, which usually ends by itself before.


def price_unit(weights: Array, error_rate: float = 1.0) -> float:
    """One error of a typical row. Past 1,000 rows and 30 errors it grows as chance does."""
    typical = float(np.mean(weights**2))  # The weights' mean is 1.
    growth = len(weights) / typical * min(1 / 1000, error_rate / 30)
    return typical * float(np.sqrt(max(growth, 1)))


def right_from(
    rules: Sequence[Rule], labels: Array, covers: Callable[[Condition], Array]
) -> list[Array]:
    """For each position, the rows that the list gets right if it starts there."""
    right = [labels == rules[-1].label]
    for rule in reversed(rules[:-1]):
        right.append(np.where(covers(rule.condition), labels == rule.label, right[-1]))
    return right[::-1]


class ListSearch:
    def __init__(
        self,
        values: Array,
        numeric: Container[int],
        labels: Array,
        weights: Array,
        blocks: Blocks,
        tests_missing: bool,
        workers: Workers,
    ) -> None:
        self._labels, self._weights, self._workers = labels, weights, workers
        self._blocks = blocks
        # A rare class needs cuts as fine as a frequent one.
        spread = weights + balanced_weights(labels, weights)
        bins = Bins.of(values, quantile_edges(values, numeric, workers, spread))
        self._search = ComparisonSearch(bins, tests_missing)
        self._set_price(_FIRST_PRICE * price_unit(weights))
        self._holds: Callable[[Comparison], Array] = cache(
            lambda comparison: comparison.holds(values[comparison.attribute])
        )

    def run(self, max_rules: int | None) -> list[Rule]:
        sizes = np.bincount(self._labels, self._weights)
        rarest_first = [int(label) for label in np.argsort(sizes, kind="stable") if sizes[label]]
        self._set_price(self._price_for_noise(rarest_first))
        lists = []
        for order in (rarest_first, rarest_first[::-1]):
            rules = self._improved(self._cover(order), np.inf)
            if max_rules is not None and len(rules) > max_rules:
                rules = self._improved(self._shortened(rules, max_rules), max_rules)
            lists.append(rules)
        return min(lists, key=self._loss)

    def _set_price(self, price: float) -> None:
        # The more words an attribute has, the more the best of them gain by chance.
        by_chance = np.log10(np.diff(self._search.bins.starts)).clip(1) ** 2
        self._price, self._search.word_prices = price, _WORD_PRICE * price * by_chance

    def _price_for_noise(self, order: Sequence[int]) -> float:
        is_wrong = ~right_from(self._cover(order), self._labels, self._covers)[0]
        rate = float(np.average(is_wrong, weights=self._weights))
        # Errors that are scattered over many classes offer less to a rule.
        price = _PRICE_PER_ERROR_RATE * rate / max(len(order) - 1, 1) ** 0.5
        price = min(max(price, _LEAST_PRICE), _MOST_PRICE) * price_unit(self._weights, rate)
        errors = self._weights * (is_wrong - rate)
        return price * math.sqrt(self._blocks.design_effect(errors[None]))

    def _covers(self, condition: Condition) -> Array:
        found = np.ones(len(self._labels), bool)
        for comparison in condition:
            found &= self._holds(comparison)
        return found

    def _cost(self, condition: Condition) -> float:
        words = sum(max(len(comparison.codes) - 1, 0) for comparison in condition)
        return self._price * (len(condition) + _WORD_PRICE * words)

    def _loss(self, rules: Sequence[Rule]) -> float:
        errors = self._weights[~right_from(rules, self._labels, self._covers)[0]].sum()
        return round(float(errors) + sum(self._cost(rule.condition) for rule in rules), 6)

    def _grower(self, label: int, left: Array, right_later: Array) -> Grower:
        """A rule gains the rows of its class that it takes, and loses those that were right."""
        self._workers.check()
        gains = left * (self._labels == label) - left * right_later
        return Grower(self._search, gains, self._covers, self._cost)

    def _cover(self, order: Sequence[int]) -> list[Rule]:
        rules, left = [], self._weights
        for label in order[:-1]:
            while condition := self._grower(label, left, self._labels != label).best():
                rules.append(Rule(condition, label))
                left = left * ~self._covers(condition)
        return [*rules, Rule((), order[-1])]

    def _improved(self, rules: list[Rule], max_rules: float) -> list[Rule]:
        for _ in range(_MOST_PASSES):
            before, rules = rules, self._revised(rules, max_rules)
            if self._loss(rules) >= self._loss(before):
                break
        return rules

    def _revised(self, rules: list[Rule], max_rules: float) -> list[Rule]:
        """One pass from the top. `left` has the weights of the rows that no rule above took."""
        right = right_from(rules, self._labels, self._covers)
        revised: list[Rule] = []
        left = self._weights
        for position, rule in enumerate(rules):
            is_last = position == len(rules) - 1
            missed = np.bincount(self._labels, left * ~right[position])
            # Inside the list, only the class with most to win is tried, which saves much time.
            tried = np.argsort(-missed, kind="stable")[: None if is_last or not position else 1]
            for label in tried[missed[tried] > self._price].tolist():
                has_room = len(revised) + len(rules) - position < max_rules
                if has_room and (condition := self._grower(label, left, right[position]).best()):
                    revised.append(Rule(condition, label))
                    left = left * ~self._covers(condition)
            if not is_last:
                grower = self._grower(rule.label, left, right[position + 1])
                if condition := grower.best(rule.condition):
                    revised.append(Rule(condition, rule.label))
                    left = left * ~self._covers(condition)
        return [*revised, Rule((), int(np.bincount(self._labels, left).argmax()))]

    def _shortened(self, rules: list[Rule], max_rules: int) -> list[Rule]:
        """Drop the rule that is missed least, again and again."""
        while len(rules) > max_rules:
            right = right_from(rules, self._labels, self._covers)
            left, net_gains = self._weights, []
            for rule, right_later in zip(rules, right[1:], strict=False):
                grower = self._grower(rule.label, left, right_later)
                net_gains.append(grower.net_gain(rule.condition))
                left = left * ~self._covers(rule.condition)
            weakest = int(np.argmin(net_gains))
            rules = rules[:weakest] + rules[weakest + 1 :]
        return rules
