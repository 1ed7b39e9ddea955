"""From a source to its rules, with what is known of each."""

from dataclasses import dataclass

import numpy as np

from duckrough.errors import RoughError
from duckrough.models.rules.certain import CertainRules
from duckrough.models.rules.cuts import Units, snap_to_bins, with_equalities
from duckrough.models.rules.ordered import ListSearch
from duckrough.models.rules.polish import polished
from duckrough.models.rules.rule import Rule, first_matches, matches
from duckrough.models.rules.wording import wording
from duckrough.models.samples import balanced_weights, draw, row_weights
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import NumericAttribute
from duckrough.table.fit import Encoded, Fit
from duckrough.table.source import Source

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 1_000_000


@dataclass(frozen=True)
class Rules:
    fit: Fit
    classes: list[str]
    rules: list[Rule]
    conditions: list[str]  # In SQL.
    counts: Array  # [rule, class]: the source's rows that a rule decides or, if certain, matches
    class_sizes: Array
    class_weights: Array

    def report(self) -> dict[str, list[str] | Array]:
        positions = np.arange(len(self.rules))
        labels = np.array([rule.label for rule in self.rules], np.int64)
        support = self.counts.sum(axis=1)
        confidence = self.counts[positions, labels] / support
        return {
            "rule": positions + 1,
            "condition": self.conditions,
            "decision": [self.classes[label] for label in labels],
            "support": np.rint(support).astype(np.int64),
            "confidence": confidence,
            "lift": confidence * self.class_sizes.sum() / self.class_sizes[labels],
            "length": np.array([len(rule.condition) for rule in self.rules], np.int64),
        }

    def probabilities(self, source: Source) -> Array:
        """[row, class], by an ordered list."""
        shares = _class_shares(self.counts, self.class_sizes, self.class_weights)
        found: Array = shares[first_matches(self.rules, self.fit.read(source))]
        return found


def _class_shares(counts: Array, class_sizes: Array, class_weights: Array) -> Array:
    """Each rule gets one more row, shared among the classes, so that none is impossible."""
    weighted = (counts + class_sizes / class_sizes.sum()) * class_weights
    shares: Array = weighted / weighted.sum(axis=1, keepdims=True)
    return shares


class RuleLearner:
    """It counts all rows that have a decision, since SQL gives each of them a rule too."""

    def __init__(
        self,
        source: Source,
        encoded: Encoded,
        options: Options,
        workers: Workers,
        weights: Array | None = None,
    ) -> None:
        fit = encoded.fit
        self._source, self._fit, self._options, self._workers = source, fit, options, workers
        decision = source.column(fit.decision.name, "decision")
        rows = (
            encoded.rows if self._options.missing == "drop" else fit.decision.known_rows(decision)
        )
        target = fit.decision.read(decision.on_rows(rows))
        self._labels, self._classes = target.labels, target.names
        self._weights = (row_weights(source) if weights is None else weights)[rows]
        self._class_sizes = np.bincount(self._labels, self._weights, len(self._classes))
        self._values = fit.read(source, rows)
        self._tests_missing = self._options.missing == "value"
        self._units = {
            position: self._numeric_units(attribute, self._values[position])
            for position, attribute in enumerate(fit.attributes)
            if isinstance(attribute, NumericAttribute)
        }

    def _numeric_units(self, attribute: NumericAttribute, cells: Array) -> Units:
        sql_type = self._source.column(attribute.name, "attributes").sql_type
        if self._options.bins is None:
            return Units(sql_type, attribute.offset)
        bins = cells.copy()
        attribute.scale(bins, self._options)
        return Units(sql_type, attribute.offset, snap_to_bins(cells, bins))

    def ordered(self) -> Rules:
        options, labels, values = self._options, self._labels, self._values
        self._workers.stage = "learning rules"
        weights = balanced_weights(labels, self._weights) if options.balanced else self._weights
        size = options.sample or max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(values)), 1000)
        drawn, drawn_weights = draw(labels, weights, size, np.random.default_rng(options.seed))
        rules = ListSearch(
            values[:, drawn],
            [attribute not in self._units for attribute in range(len(values))],
            labels[drawn],
            drawn_weights,
            self._tests_missing,
            self._workers,
        ).run(options.max_rules)
        self._workers.stage = "fitting the rules to all rows"
        rules = polished(
            rules, values, labels, weights / weights.mean(), self._units, self._workers
        )

        width = len(self._classes)
        cells = first_matches(rules, values) * width + labels
        counts = np.bincount(cells, self._weights, len(rules) * width).reshape(-1, width)
        class_weights = 1 / np.maximum(self._class_sizes, 1) if options.balanced else np.ones(width)
        best = _class_shares(counts, self._class_sizes, class_weights).argmax(axis=1).tolist()
        rules = [rule._replace(label=label) for rule, label in zip(rules, best, strict=True)]
        while len(rules) > 1 and (best[len(rules) - 2] == rules[-1].label or not counts[-1].any()):
            rules = [*rules[:-2], rules[-2]._replace(condition=())]
            counts = np.vstack([counts[:-2], counts[-2] + counts[-1]])
        return self._described(rules, counts, class_weights)

    def certain(self) -> Rules:
        if self._options.balanced or self._options.sample is not None:
            raise RoughError(
                "certain rules hold on every row, so they take neither balanced := nor sample :=; "
                "drop that option, or certain := true"
            )
        values, width = self._values, len(self._classes)
        search = CertainRules(values, self._labels, self._units, self._tests_missing, self._workers)
        rules = search.find(self._options.max_rules)
        counts = np.zeros((len(rules), width))
        for own, rule in zip(counts, rules, strict=True):
            self._workers.check()
            own += np.bincount(self._labels[matches(rule.condition, values)], minlength=width)
        return self._described(rules, counts, np.ones(width))

    def _described(self, rules: list[Rule], counts: Array, class_weights: Array) -> Rules:
        source, fit = self._source, self._fit
        rules = [Rule(with_equalities(rule.condition, self._units), rule.label) for rule in rules]
        used = {comparison.attribute for rule in rules for comparison in rule.condition}
        wordings = {
            position: wording(source.column(attribute.name, "attributes"), attribute)
            for position, attribute in enumerate(fit.attributes)
            if position in used
        }
        # In the order of the columns, with a lower bound before its upper one.
        ordered = (
            sorted(rule.condition, key=lambda item: (item.attribute, item.is_upper_bound))
            for rule in rules
        )
        conditions = [
            " AND ".join(wordings[item.attribute].sql(item) for item in condition) or "true"
            for condition in ordered
        ]
        return Rules(
            fit, self._classes, rules, conditions, counts, self._class_sizes, class_weights
        )
