"""The rows that a model learns from, in their columns' own units."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.table.attributes import NumericAttribute
from duckrough.table.blocks import Blocks
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Encoded, Fit
from duckrough.table.sampling import balancing_factors, draw
from duckrough.table.source import Source
from duckrough.table.target import Target


@dataclass(frozen=True)
class Rows:
    fit: Fit
    types: Mapping[str, str]  # Of the source's columns.
    positions: Array  # [row]: its place in the source. A weighted row may be here several times.
    values: Array  # [attribute, row], as `Fit.read` gives them
    target: Target
    counts: Array  # [row]: how many of the source's rows it stands for
    blocks: Blocks

    @classmethod
    def of(cls, source: Source, encoded: Encoded, with_blank_rows: bool = False) -> "Rows":
        """A *blank* row has only a decision. Points and rules answer for it, so it counts."""
        fit, positions = encoded.fit, encoded.rows
        target, blocks = encoded.table.target, encoded.table.blocks
        if with_blank_rows and fit.options.missing != "drop":
            decision = source.column(fit.decision.name, "decision")
            is_blank = np.zeros(source.size, bool)
            is_blank[fit.decision.known_rows(decision)] = True
            is_blank[positions] = False
            if is_blank.any():
                positions = np.sort(np.append(positions, np.flatnonzero(is_blank)))
                decision = decision.on_rows(positions)
                fit = replace(fit, decision=fit.decision.extended(decision))
                target = fit.decision.read(decision)
                blocks = encoded.blocks_of(positions)
        values, counts = fit.read(source, positions), source.weights[positions]
        return cls(fit, source.types, positions, values, target, counts, blocks)

    @property
    def size(self) -> int:
        return len(self.counts)

    @lazy_property
    def units(self) -> dict[int, Units]:
        """Of the numeric attributes."""
        return {
            position: Units.of(attribute, self.types[attribute.name])
            for position, attribute in enumerate(self.fit.attributes)
            if isinstance(attribute, NumericAttribute)
        }

    @property
    def may_miss(self) -> Array:
        """[attribute]: whether it has missing values."""
        return np.asarray(np.isnan(self.values.max(axis=1)))

    @property
    def tests_missing(self) -> bool:
        """Whether to be missing is a value, which may have an effect of its own."""
        return self.fit.options.missing == "value"

    @lazy_property
    def class_sizes(self) -> Array:
        return np.bincount(self.target.labels, self.counts, len(self.target.names))

    @lazy_property
    def class_weights(self) -> Array:
        width = len(self.target.names)
        if self.fit.options.balanced:
            return balancing_factors(self.target.labels, self.counts, width)
        return np.ones(width)

    @lazy_property
    def weights(self) -> Array:
        """[row]: its count, and with `balanced` more for a rare class."""
        weights: Array = self.counts * self.class_weights[self.target.labels]
        return weights

    def take(self, rows: Array) -> "Rows":
        return replace(
            self,
            positions=self.positions[rows],
            values=self.values.take(rows, axis=1),
            target=self.target.take(rows),
            counts=self.counts[rows],
            blocks=self.blocks.take(rows),
        )

    def drawn(self, size: int | None, random: np.random.Generator) -> "Rows":
        """A stratified sample, whose counts keep the share of each class."""
        if size is None or size >= self.size:
            return self
        rows, counts = draw(self.target.labels, self.counts, size, random)
        return replace(self.take(rows), counts=counts * self.counts.mean())

    def with_own_ranges(self) -> "Rows":
        """With the ranges of its numbers fitted anew, so that no tested row has a say in them."""
        fit = self.fit
        attributes = (
            item.fitted(cells, fit.options) if isinstance(item, NumericAttribute) else item
            for item, cells in zip(fit.attributes, self.values, strict=True)
        )
        return replace(self, fit=replace(fit, attributes=tuple(attributes)))

    def scaled(self) -> DecisionTable:
        return replace(self.fit.scaled(self.values.copy(), self.target), blocks=self.blocks)
