"""A source with options, ready for questions. The front ends start here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.greedy import Problem, Reduct
from duckrough.search.sampling import Sampler, find_reduct
from duckrough.table.copies import without_copies
from duckrough.table.encoded import DecisionTable
from duckrough.table.fitting import decision_table, kept_attributes
from duckrough.table.source import Source


class Analysis:
    def __init__(self, source: Source, options: Options, workers: Workers) -> None:
        self.source, self.options, self.workers = source, options, workers
        self.costs = source.by_column(options.costs, "costs")
        encoded = without_copies(source, decision_table(source, options), self.costs)
        self.table, self.rows, self.fit = encoded.table, encoded.rows, encoded.fit
        self.decision = self.fit.decision.name
        self.keep = kept_attributes(source, encoded.fit, options)
        weights = None if source.population is None else source.population.weights()[self.rows]
        self._class_sizes = np.bincount(self.table.labels, weights)

    def names(self, attributes: Sequence[int]) -> list[str]:
        return [self.table.names[attribute] for attribute in attributes]

    def problem(self, options: Options | None = None) -> Problem:
        return Problem(self.table, options or self.options, self.workers)

    def sampled_problem(self, delta: float) -> Problem:
        """The problem at another delta: on one sample, if `sample` is given."""
        options = replace(self.options, delta=delta)
        table = self._table_for(options)
        if options.sample is not None and options.sample < table.size:
            sampler = Sampler(table, self._class_sizes, options.seed)
            table = sampler.draw(sampler.quotas(options.sample))
        return Problem(table, options, self.workers)

    def reduct(self, delta: float | None = None) -> Reduct:
        options = self.options if delta is None else replace(self.options, delta=delta)
        return find_reduct(
            self._table_for(options), self._class_sizes, options, self.keep, self.workers
        )

    def _table_for(self, options: Options) -> DecisionTable:
        """Only the scale of an attribute with a radius depends on `delta`."""
        if not options.radii or options.radius == self.options.radius:
            return self.table
        return replace(self.fit, options=options).encode(self.source).table
