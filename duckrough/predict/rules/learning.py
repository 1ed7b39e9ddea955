"""From a source to its rules, with what is known of each."""

from functools import cache

import numpy as np

from duckrough.conditions.phrase import Phrase
from duckrough.conditions.rounding import Units, snap_to_bins, with_equalities
from duckrough.conditions.rule import Comparison, Rule, first_matches, in_reading_order, matches
from duckrough.conditions.wording import wording
from duckrough.errors import RoughError
from duckrough.predict.rules.certain import CertainRules
from duckrough.predict.rules.model import RuleModel, Rules, class_shares
from duckrough.predict.rules.ordered import ListSearch
from duckrough.predict.rules.polish import polished
from duckrough.predict.rules.pruning import pruned
from duckrough.predict.rules.scorecard import Goal, Scorecard, ScorecardSearch, with_points
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import NumericAttribute
from duckrough.table.fit import Encoded
from duckrough.table.sampling import balancing_factors, draw
from duckrough.table.source import Source
from duckrough.table.target import Numbers

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 1_000_000
_MOST_COUNTED = 200_000  # The rows on which a scorecard's points are set.
_CLEAR_LEAD = 0.75  # At about equal losses a scorecard ranks better, as it has far fewer ties.
_MOST_SCORED_CLASSES = 10  # Each gets a scorecard, and the expression of any one has them all.


class RuleLearner:
    """It counts all rows that have a decision, since SQL gives each of them a rule too."""

    def __init__(
        self,
        source: Source,
        encoded: Encoded,
        workers: Workers,
        weights: Array | None = None,
    ) -> None:
        fit, options = encoded.fit, encoded.fit.options
        self._source, self._fit, self._options, self._workers = source, fit, options, workers
        decision = source.column(fit.decision.name, "decision")
        rows = (
            encoded.rows if self._options.missing == "drop" else fit.decision.known_rows(decision)
        )
        target = fit.decision.read(decision.on_rows(rows))
        self._target, self._labels, self._classes = target, target.labels, target.names
        self._weights = (source.weights if weights is None else weights)[rows]
        self._class_sizes = np.bincount(self._labels, self._weights, len(self._classes))
        self._values = fit.read(source, rows)
        self._blocks = encoded.blocks_of(rows)
        self._tests_missing = self._options.missing == "value"
        self._units = {
            position: self._numeric_units(attribute, self._values[position])
            for position, attribute in enumerate(fit.attributes)
            if isinstance(attribute, NumericAttribute)
        }
        self._wording = cache(
            lambda at: wording(source.column(fit.names[at], "attributes"), fit.attributes[at])
        )
        width = len(self._classes)
        self._class_weights = (
            balancing_factors(self._labels, self._weights, width)
            if options.balanced
            else np.ones(width)
        )

    def _numeric_units(self, attribute: NumericAttribute, cells: Array) -> Units:
        sql_type = self._source.column(attribute.name, "attributes").sql_type
        if self._options.bins is None:
            return Units.of(attribute, sql_type)
        bins = cells.copy()
        attribute.scale(bins, self._options)
        return Units.of(attribute, sql_type, snap_to_bins(cells, bins))

    def _draw(self, size: int | None = None) -> tuple[Array, Array]:
        options, labels = self._options, self._labels
        usual = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self._values)), 1000)
        weights = self._weights * self._class_weights[labels]
        random = np.random.default_rng(options.seed)
        return draw(labels, weights, size or options.sample or usual, random)

    def model(self, with_scores: bool = True) -> RuleModel:
        """The ordered rules, and scorecards for a number or for the classes' probabilities."""
        target, ends = self._target, None
        if isinstance(target, Numbers):
            rules, ends = None, (float(target.values.min()), float(target.values.max()))
            cards = self._scorecards([target.values])[0]
        else:
            rules = self.ordered()
            cards = self._class_scorecards(rules) if with_scores else []
        used = [item for rule in (rules.rules if rules else ()) for item in rule.condition]
        used += [step.comparison for card in cards for step in card.steps]
        phrases: dict[Comparison, Phrase] = {
            item: self._wording(item.attribute).phrase(item) for item in used
        }
        return RuleModel(self._fit, rules, cards, ends, phrases)

    def _class_scorecards(self, rules: Rules) -> list[Scorecard]:
        """None, if the shares of the classes under each of the rules are the better score."""
        width, labels = len(self._classes), self._labels
        if width > _MOST_SCORED_CLASSES:
            return []
        scored = [1] if width == 2 else list(range(width))
        cards, loss = self._scorecards([(labels == label).astype(float) for label in scored])
        counts, shares = rules.counts * self._class_weights, rules.shares
        own = counts * np.log(shares) + (counts.sum(axis=1)[:, None] - counts) * np.log1p(-shares)
        # The rules' loss is that on their training rows, so their description length is added.
        length = sum(len(rule.condition) for rule in rules.rules) * np.log(16 * len(self._values))
        length /= len(labels)
        is_list_better = length - own[:, scored].sum() / counts.sum() < _CLEAR_LEAD * loss
        return [] if is_list_better else cards

    def _scorecards(self, truths: list[Array]) -> tuple[list[Scorecard], float]:
        """With the sum of their losses on held-out rows."""
        self._workers.stage = "learning the score"
        (drawn, drawn_weights), (counted, weights) = self._draw(), self._draw(_MOST_COUNTED)
        search = ScorecardSearch(
            self._values[:, drawn],
            self._units,
            self._blocks.take(drawn),
            self._tests_missing,
            self._workers,
        )
        is_rate = not isinstance(self._target, Numbers)
        cards, total = [], 0.0
        for truth in truths:
            mean, deviation = 0.0, 1.0
            if not is_rate:
                size = float(np.abs(truth).max()) or 1.0  # Squares must not overflow.
                small = truth / size
                mean, deviation = float(small.mean()) * size, float(small.std()) * size or 1.0
                truth = (small - small.mean()) / (small.std() or 1.0)
            goal = Goal(truth[drawn], drawn_weights, is_rate)
            steps, loss = search.run(goal, np.random.default_rng(self._options.seed))
            goal = Goal(truth[counted], weights, is_rate)
            cards.append(with_points(steps, self._values[:, counted], goal, mean, deviation))
            total += loss
        return cards, total

    def ordered(self) -> Rules:
        options, labels, values = self._options, self._labels, self._values
        self._workers.stage = "learning rules"
        width, class_weights = len(self._classes), self._class_weights
        weights = self._weights * class_weights[labels]
        drawn, drawn_weights = self._draw()
        sample, blocks = values[:, drawn], self._blocks.take(drawn)
        rules = ListSearch(
            sample,
            [attribute not in self._units for attribute in range(len(values))],
            labels[drawn],
            drawn_weights,
            blocks,
            self._tests_missing,
            self._workers,
        ).run(options.max_rules)
        rules = pruned(rules, sample, labels[drawn], drawn_weights, blocks, self._workers)
        self._workers.stage = "fitting the rules to all rows"
        rules = polished(
            rules, values, labels, weights / weights.mean(), self._units, self._workers
        )

        cells = first_matches(rules, values) * width + labels
        counts = np.bincount(cells, self._weights, len(rules) * width).reshape(-1, width)
        best = class_shares(counts, self._class_sizes, class_weights).argmax(axis=1).tolist()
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
        rules = [
            Rule(in_reading_order(with_equalities(condition, self._units)), label)
            for condition, label in rules
        ]
        conditions = [
            " AND ".join(self._wording(item.attribute).sql(item) for item in condition) or "true"
            for condition, _ in rules
        ]
        return Rules(
            self._fit, self._classes, rules, conditions, counts, self._class_sizes, class_weights
        )
