"""From rows to their rules, with the rows of each class that each rule decides."""

from dataclasses import replace

import numpy as np

from duckrough.conditions.rounding import snap_to_bins, with_equalities
from duckrough.conditions.rule import Rule, first_matches, in_reading_order, matches
from duckrough.errors import RoughError
from duckrough.predict.rows import Rows
from duckrough.predict.rules.certain import CertainRules
from duckrough.predict.rules.model import Rules, class_shares
from duckrough.predict.rules.ordered import ListSearch
from duckrough.predict.rules.pruning import pruned
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import NumericAttribute
from duckrough.table.sampling import draw

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 1_000_000  # They keep the search to about a second.


class RuleLearner:
    def __init__(self, rows: Rows, workers: Workers) -> None:
        self._rows, self._options, self._workers = rows, rows.fit.options, workers
        self._values, self._units = rows.values, dict(rows.units)
        if self._options.bins is not None:
            self._values = rows.values.copy()
            for position, attribute in enumerate(rows.fit.attributes):
                if isinstance(attribute, NumericAttribute):
                    attribute.scale(bins := rows.values[position].copy(), self._options)
                    ends = snap_to_bins(self._values[position], bins)
                    self._units[position] = replace(rows.units[position], bins=ends)

    def ordered(self) -> Rules:
        options, rows, values = self._options, self._rows, self._values
        self._workers.stage = "learning rules"
        labels, weights, width = rows.target.labels, rows.weights, len(rows.class_sizes)
        size = options.sample or max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(values)), 1000)
        drawn, drawn_weights = draw(labels, weights, size, np.random.default_rng(options.seed))
        rules = ListSearch(
            values[:, drawn],
            self._units,
            labels[drawn],
            drawn_weights,
            rows.blocks.take(drawn),
            rows.tests_missing,
            self._workers,
        ).run(options.max_rules)
        self._workers.stage = "fitting the rules to all rows"
        weights = weights / weights.mean()
        rules = pruned(rules, values, labels, weights, self._units, rows.blocks, self._workers)
        cells = first_matches(rules, values) * width + labels
        counts = np.bincount(cells, rows.counts, len(rules) * width).reshape(-1, width)
        best = class_shares(counts, rows.class_sizes, rows.class_weights).argmax(axis=1).tolist()
        rules = [rule._replace(label=label) for rule, label in zip(rules, best, strict=True)]
        while len(rules) > 1 and (best[len(rules) - 2] == rules[-1].label or not counts[-1].any()):
            rules = [*rules[:-2], rules[-2]._replace(condition=())]
            counts = np.vstack([counts[:-2], counts[-2] + counts[-1]])
        return self._described(rules, counts)

    def certain(self) -> Rules:
        if self._options.balanced or self._options.sample is not None:
            raise RoughError(
                "certain rules hold on every row, so they take neither balanced := nor sample :=; "
                "drop that option, or certain := true"
            )
        rows, values = self._rows, self._values
        labels, width = rows.target.labels, len(rows.class_sizes)
        search = CertainRules(values, labels, self._units, rows.tests_missing, self._workers)
        rules = search.find(self._options.max_rules)
        counts = np.zeros((len(rules), width))
        for own, rule in zip(counts, rules, strict=True):
            self._workers.check()
            own += np.bincount(labels, rows.counts * matches(rule.condition, values), width)
        return self._described(rules, counts)

    def _described(self, rules: list[Rule], counts: Array) -> Rules:
        rules = [
            Rule(in_reading_order(with_equalities(condition, self._units)), label)
            for condition, label in rules
        ]
        return Rules(rules, counts, self._rows.class_sizes, self._rows.class_weights)
