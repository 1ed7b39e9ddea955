"""Rules that have been learned, and what they answer."""

from dataclasses import dataclass

import numpy as np

from duckrough.conditions.phrase import Phrase
from duckrough.conditions.rule import Comparison, Rule, first_matches
from duckrough.predict.rules.scorecard import Scorecard
from duckrough.runtime.arrays import Array
from duckrough.table.fit import Fit
from duckrough.table.source import Source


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

    @property
    def shares(self) -> Array:
        """[rule, class]"""
        return class_shares(self.counts, self.class_sizes, self.class_weights)

    def probabilities(self, source: Source) -> Array:
        """[row, class], by an ordered list."""
        found: Array = self.shares[first_matches(self.rules, self.fit.read(source))]
        return found


def class_shares(counts: Array, class_sizes: Array, class_weights: Array) -> Array:
    """Each rule gets one more row, shared among the classes, so that none is impossible."""
    weighted = (counts + class_sizes / class_sizes.sum()) * class_weights
    shares: Array = weighted / weighted.sum(axis=1, keepdims=True)
    return shares


@dataclass(frozen=True)
class RuleModel:
    """All that can be written as one SQL expression."""

    fit: Fit
    rules: Rules | None  # For classes.
    # That of a number, that of the second of two classes, or one for each of more.
    cards: list[Scorecard]
    ends: tuple[float, float] | None  # Of a number.
    phrases: dict[Comparison, Phrase]

    def probabilities(self, source: Source) -> Array:
        """[row, class]"""
        assert self.rules is not None
        if not self.cards:
            return self.rules.probabilities(source)
        values = self.fit.read(source)
        odds = np.stack([card.totals(values) for card in self.cards], axis=1)
        rates = 1 / (1 + np.exp(-odds if len(self.cards) > 1 else np.hstack([odds, -odds])))
        chances: Array = rates / rates.sum(axis=1, keepdims=True)
        return chances
