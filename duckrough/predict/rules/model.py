"""Rules that have been learned."""

from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from duckrough.conditions.rule import Rule
from duckrough.conditions.wording import wording
from duckrough.predict.points.model import Clause, Link, Points, Term
from duckrough.runtime.arrays import Array
from duckrough.table.fit import Fit
from duckrough.table.source import Source


@dataclass(frozen=True)
class Rules:
    rules: list[Rule]
    counts: Array  # [rule, class]: the source's rows that a rule decides or, if certain, matches
    class_sizes: Array
    class_weights: Array

    def report(self, source: Source, fit: Fit) -> dict[str, list[str] | Array]:
        """The rows of `rough_rules`."""
        worded = cache(
            lambda at: wording(source.column(fit.names[at], "attributes"), fit.attributes[at])
        )
        positions, classes = np.arange(len(self.rules)), fit.decision.absent(0).names
        labels = np.array([rule.label for rule in self.rules], np.int64)
        support = self.counts.sum(axis=1)
        confidence = self.counts[positions, labels] / support
        return {
            "rule": positions + 1,
            "condition": [
                " AND ".join(worded(item.attribute).sql(item) for item in condition) or "true"
                for condition, _ in self.rules
            ],
            "decision": [classes[label] for label in labels],
            "support": np.rint(support).astype(np.int64),
            "confidence": confidence,
            "lift": confidence * self.class_sizes.sum() / self.class_sizes[labels],
            "length": np.array([len(rule.condition) for rule in self.rules], np.int64),
        }

    def as_points(self) -> Points:
        """An ordered list is one term, whose points are the log odds under each rule."""
        shares = class_shares(self.counts, self.class_sizes, self.class_weights)
        logs, sizes = np.log(shares.clip(1e-300)), self.counts.sum(axis=1)
        is_pair = len(self.class_sizes) == 2
        totals = logs[:, 1:] - logs[:, :1] if is_pair else logs
        base = sizes @ totals / sizes.sum()
        pieces = tuple(
            tuple(
                Clause(at, tuple(own))
                for at, own in groupby(condition, lambda item: item.attribute)
            )
            for condition, _ in self.rules
        )
        attributes = tuple(dict.fromkeys(clause.attribute for piece in pieces for clause in piece))
        points = totals - base
        term = Term(
            attributes,
            pieces,
            points,
            0 * points,
            sizes,
            sizes @ np.abs(points) / sizes.sum(),
            is_list=True,
        )
        link: Link = "logit" if is_pair else "softmax"
        return Points(
            link,
            base,
            (term,) * bool(attributes),
            float(sizes.sum()),
            rarer=int(self.class_sizes.argmin()),
        )


def class_shares(counts: Array, class_sizes: Array, class_weights: Array) -> Array:
    """Each rule gets one more row, shared among the classes, so that none is impossible."""
    weighted = (counts + class_sizes / class_sizes.sum()) * class_weights
    shares: Array = weighted / weighted.sum(axis=1, keepdims=True)
    return shares
