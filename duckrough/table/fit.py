"""A fit: all that reading a cell depends on. It is a value, and encodes any later table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array, aligned_empty
from duckrough.table.attributes import Attribute, Copy, NumericAttribute
from duckrough.table.blocks import Blocks
from duckrough.table.columns import Column, unless_all
from duckrough.table.decision import Decision
from duckrough.table.encoded import DecisionTable
from duckrough.table.roles import Role
from duckrough.table.source import Source
from duckrough.table.target import Target


@dataclass(frozen=True)
class Encoded:
    table: DecisionTable
    rows: Array  # Each object's position in the source, from 0.
    fit: "Fit"

    def blocks_of(self, rows: Array) -> Blocks:
        """A row that is no object, for its missing values, takes the block of the next one."""
        return self.table.blocks.take(np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1))


@dataclass(frozen=True)
class Fit:
    decision: Decision
    roles: Mapping[str, Role]  # Of every column.
    attributes: tuple[Attribute, ...]
    options: Options  # Encoding reads only `scale`, `bins`, `missing` and, for a radius, `delta`.
    copies: Mapping[str, Copy] = field(default_factory=dict)  # By column.

    @property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    def encode(self, source: Source) -> Encoded:
        """A source's objects. Columns are matched by name, and others are ignored."""
        decision = _column(source, self.decision.name)
        values, rows = self.read_objects(source, self.decision.known_rows(decision))
        return Encoded(self.scaled(values, self.decision.read(decision.on_rows(rows))), rows, self)

    def encode_rows(self, source: Source) -> DecisionTable:
        """Every row of a source, with or without a decision: `target.is_known` tells which."""
        decision = source.find(self.decision.name)
        if decision is None:
            return self.scaled(self.read(source), self.decision.absent(source.size))
        target = self.decision.read(decision)
        return self.scaled(self.read(source), target)

    def extended(self, source: Source) -> "Fit":
        """A fit that also knows a source's categories, classes and decimal marks.

        What this fit has read keeps its meaning and its codes.
        """
        decision = _column(source, self.decision.name)
        rows = self.decision.known_rows(decision)
        attributes = (
            item.extended(_column(source, item.name).on_rows(rows)) for item in self.attributes
        )
        return replace(
            self, decision=self.decision.extended(decision), attributes=tuple(attributes)
        )

    def read(self, source: Source, rows: Array | None = None) -> Array:
        """[attribute, row]: numbers in their own units less the offset, or codes, or NaN."""
        size = source.size if rows is None else len(rows)
        values = aligned_empty((len(self.attributes), size), float)
        rows = unless_all(rows, source.size)
        for position, attribute in enumerate(self.attributes):
            values[position] = attribute.read(_column(source, attribute.name).on_rows(rows))
        return values

    def read_objects(self, source: Source, rows: Array) -> tuple[Array, Array]:
        """`read`, for those of the rows that the rule for missing values leaves, and those rows."""
        values = self.read(source, rows)
        # One missing value makes a row's `maximum` NaN, but its `fmax` only if all are missing.
        largest = np.maximum if self.options.missing == "drop" else np.fmax
        skipped = np.isnan(largest.reduce(values, axis=0)) if self.attributes else rows[:0]
        if skipped.any():
            return values.compress(~skipped, axis=1), rows[~skipped]
        return values, rows

    def scaled(self, values: Array, target: Target) -> DecisionTable:
        """The table of what `read` gave, which is scaled in place."""
        for attribute, numbers in zip(self.attributes, values, strict=True):
            if isinstance(attribute, NumericAttribute):
                attribute.scale(numbers, self.options)
        return self.table_of(values, target)

    def table_of(self, values: Array, target: Target) -> DecisionTable:
        """The table of values that are scaled already."""
        options = self.options
        is_numeric = np.array([isinstance(own, NumericAttribute) for own in self.attributes], bool)
        origins = [
            own.origin(options) if isinstance(own, NumericAttribute) else 0.0
            for own in self.attributes
        ]
        return DecisionTable(
            names=self.names,
            values=values,
            categorical=~is_numeric | (options.bins is not None),
            origins=np.array(origins),
            target=target,
            match_missing=options.missing == "match",
        )

    def project(self, attributes: Sequence[int]) -> "Fit":
        """A fit that reads only some attributes, and so needs only their columns."""
        return replace(self, attributes=tuple(self.attributes[position] for position in attributes))


def _column(source: Source, name: str) -> Column:
    column = source.find(name)
    if column is None:
        raise RoughError(
            f"the rows have no column {shown(name)}, which the fitted table has; "
            "add it, or rename one to it in a view"
        )
    return column
