"""Comparisons and rules, on values in the source's own units."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array

Operator: TypeAlias = Literal["<", "<=", ">", ">=", "=", "in", "not in", "missing", "present"]

_ON_NUMBERS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "=": np.equal,
}


class Comparison(NamedTuple):
    """A missing value satisfies only `missing`, and an unseen category only `not in`."""

    attribute: int
    operator: Operator
    cut: float = 0.0
    codes: tuple[int, ...] = ()

    @classmethod
    def checked(
        cls, attribute: int, operator: Operator, cut: float, codes: Iterable[int]
    ) -> "Comparison":
        """From stored fields. They go into SQL, so each is made what it should be."""
        if operator not in get_args(Operator):
            raise RoughError("the model is damaged, as it has an unknown comparison; fit it again")
        return cls(attribute, operator, float(cut), tuple(map(int, codes)))

    @property
    def has_cut(self) -> bool:
        return self.operator in _ON_NUMBERS

    @property
    def is_upper_bound(self) -> bool:
        return self.operator in ("<", "<=")

    def holds(self, cells: Array) -> Array:
        """`cells` are those of its own attribute."""
        found: Array
        if self.has_cut:
            found = _ON_NUMBERS[self.operator](cells, self.cut)
        elif self.operator == "missing":
            found = np.isnan(cells)
        elif self.operator == "in":
            found = np.isin(cells, self.codes)
        else:
            found = ~(np.isnan(cells) | np.isin(cells, self.codes))
        return found


Condition: TypeAlias = tuple[Comparison, ...]


class Rule(NamedTuple):
    condition: Condition
    label: int


def matches(condition: Iterable[Comparison], values: Array) -> Array:
    """Whether each row of values[attribute, row] satisfies all the comparisons."""
    found = np.ones(values.shape[1], bool)
    for comparison in condition:
        found &= comparison.holds(values[comparison.attribute])
    return found


def first_matches(rules: Sequence[Rule], values: Array) -> Array:
    """The position of the rule that decides each row. The last rule matches all."""
    first = np.empty(values.shape[1], np.int64)
    for position in reversed(range(len(rules))):
        first[matches(rules[position].condition, values)] = position
    return first


def without(condition: Condition, position: int) -> Condition:
    return condition[:position] + condition[position + 1 :]


def in_reading_order(condition: Condition) -> Condition:
    """That of the columns, with a lower bound before its upper one."""
    return tuple(sorted(condition, key=lambda item: (item.attribute, item.is_upper_bound)))
