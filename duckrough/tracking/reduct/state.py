"""What is known about a tracked table besides its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from duckrough.table.fit import Fit
from duckrough.tracking.answer import Answer


@dataclass(frozen=True)
class Outsiders:
    """The columns that are left out for their values alone, and so may yet join."""

    # Constant or empty ones, with the cells seen in each.
    quiet: Mapping[str, list[str]] = field(default_factory=dict)
    counters: Mapping[str, int] = field(default_factory=dict)  # With the offset of each.


class Youth(NamedTuple):
    """Of an attribute whose range is still to be fitted anew."""

    values: int  # How many it was fitted on,
    default: float | None = None  # not counting this one, which is scaled.


@dataclass(frozen=True)
class State:
    fit: Fit
    types: dict[str, str]  # Of every column.
    fitted_objects: int
    answer: Answer
    young: Mapping[str, Youth] = field(default_factory=dict)
    outsiders: Outsiders = field(default_factory=Outsiders)
    # Of a state from format 1, until its next fold:
    lacks_decimal_marks: bool = False
    is_miscounted: bool = False

    @property
    def reduct(self) -> list[int]:
        positions = {name: position for position, name in enumerate(self.fit.names)}
        return [positions[name] for name in self.answer.attributes if name in positions]

    def with_reduct(self, attributes: Sequence[int]) -> "State":
        names = self.fit.names
        chosen = [names[attribute] for attribute in attributes]
        return replace(self, answer=replace(self.answer, attributes=chosen))
