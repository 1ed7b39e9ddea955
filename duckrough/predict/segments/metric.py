"""The number whose mean is the metric: the decision, or 1 for the rows of one class."""

from dataclasses import dataclass

import numpy as np

from duckrough.options import MISSING_MARKERS, Options
from duckrough.predict.classes import class_label
from duckrough.runtime.arrays import Array
from duckrough.table.decision import Decision, new_decision
from duckrough.table.fit import Encoded
from duckrough.table.source import Source
from duckrough.table.target import Numbers


@dataclass(frozen=True)
class Metric:
    decision: Decision
    label: int  # The class, if the decision has classes.
    name: str  # In words.

    @classmethod
    def of(cls, source: Source, encoded: Encoded, options: Options) -> "Metric":
        decision, table = encoded.fit.decision, encoded.table
        column = source.column(decision.name, "decision").marked(
            decision.markers or MISSING_MARKERS
        )
        classes = table.classes
        is_count = len(classes) > 2 and column.holds_numbers and options.decision_kind is None
        if isinstance(table.target, Numbers) or (is_count and options.of is None):
            number = new_decision(column, "number").extended(column)
            return cls(number, 0, f"mean of {decision.name}")
        if options.of is None:
            label = int(np.bincount(table.labels, source.weights[encoded.rows]).argmin())
        else:
            label = class_label(options.of, classes, "of", decision.name)
        return cls(decision, label, f"share of {classes[label]} in {decision.name}")

    def known_rows(self, source: Source) -> Array:
        return self.decision.known_rows(source.column(self.decision.name, "decision"))

    def read(self, source: Source) -> Array:
        target = self.decision.read(source.column(self.decision.name, "decision"))
        return target.values if isinstance(target, Numbers) else (target.labels == self.label) * 1.0
