"""What is known about a tracked table besides its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from duckrough.options import Options
from duckrough.store.head import Answer, Damaged, Summary
from duckrough.table.codec import fit_from_json, fit_to_json
from duckrough.table.fit import Fit
from duckrough.table.vocabulary import Vocabulary


@dataclass(frozen=True)
class IgnoredColumns:
    """The columns that are left out for their values alone, and so may yet join."""

    # Constant or empty ones, with hashes of the cells seen in each.
    quiet: Mapping[str, list[str]] = field(default_factory=dict)
    counters: Mapping[str, int] = field(default_factory=dict)  # With the offset of each.


class ProvisionalRange(NamedTuple):
    """An attribute's range that came from few values, and will be fitted anew on more."""

    values: int  # How many it was fitted on.
    default: float | None = None  # A scaled value that most cells had, and that did not count.


@dataclass(frozen=True)
class State:
    fit: Fit
    types: dict[str, str]  # Of every column.
    fitted_objects: int
    answer: Answer
    provisional: Mapping[str, ProvisionalRange] = field(default_factory=dict)
    ignored: IgnoredColumns = field(default_factory=IgnoredColumns)
    # An earlier release chose its roles and its way of reading, by other rules than today's.
    is_inherited: bool = False

    @classmethod
    def of(cls, summary: Summary, words: Mapping[str, Vocabulary], options: Options) -> "State":
        layout = summary.layout
        if layout is None:
            raise Damaged
        try:
            return cls(
                fit_from_json(layout["fit"], words, options),
                layout["types"],
                layout["fitted_objects"],
                summary.answer,
                {name: ProvisionalRange(*own) for name, own in layout["young"].items()},
                IgnoredColumns(layout["quiet"], layout["counters"]),
                layout.get("is_inherited", False),
            )
        except (KeyError, TypeError) as error:
            raise Damaged from error

    @property
    def layout(self) -> dict[str, Any]:
        """All but the answer and the words, as JSON."""
        return {
            "fit": fit_to_json(self.fit),
            "types": self.types,
            "fitted_objects": self.fitted_objects,
            "young": {name: list(own) for name, own in self.provisional.items()},
            "is_inherited": self.is_inherited,
            **vars(self.ignored),
        }

    @property
    def width(self) -> int:
        """A row's cells after its class: the attributes, and then the counters."""
        return len(self.fit.attributes) + len(self.ignored.counters)

    @property
    def reduct(self) -> list[int]:
        positions = {name: position for position, name in enumerate(self.fit.names)}
        return [positions[name] for name in self.answer.attributes if name in positions]

    def with_reduct(self, attributes: Sequence[int]) -> "State":
        names = self.fit.names
        chosen = [names[attribute] for attribute in attributes]
        return replace(self, answer=replace(self.answer, attributes=chosen))
