"""A source's objects and their selection, if there are enough of them to judge by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.search.drift.side import Setting
from duckrough.search.drift.snapshot import Snapshot
from duckrough.search.selection import drawing
from duckrough.search.selection.selecting import Selection, select
from duckrough.table.attributes import NumericAttribute
from duckrough.table.decision import refuse_many_classes
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.fitting import Labelled, kept_attributes
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers

FEWEST_OBJECTS = 50
_FEWEST_UNUSUAL = 10  # Objects whose decision is not the most common one.
_MOST_OBJECTS, _MOST_CELLS, _ALWAYS_AFFORDED = 10_000, 1_000_000, 1000


@dataclass(frozen=True)
class Reading:
    """The table and the snapshot have the same objects, in the same random order."""

    source: Source
    fit: Fit
    table: DecisionTable
    snapshot: Snapshot
    objects: int  # Of the whole source, if this is a pool of it.
    setting: Setting

    @classmethod
    def of(cls, source: Source, setting: Setting) -> "Reading":
        """Wrong options are refused, but too few rows are not."""
        encoded = Labelled(source, setting.options).fit()
        table = encoded.table
        if isinstance(table.target, Classes) and table.size >= FEWEST_OBJECTS:
            refuse_many_classes(encoded.fit.decision.name, len(table.classes), table.size)
        kept_attributes(source, encoded.fit, setting.options, may_wait=True)
        order, population = drawing.shuffled(table, setting.options.seed), source.population
        objects = table.size if population is None else population.weights()[encoded.rows].sum()
        snapshot = Snapshot.of(source, encoded).take(order)
        return cls(source, encoded.fit, table.take(order), snapshot, round(objects), setting)

    def take(self, objects: Array) -> "Reading":
        return replace(self, table=self.table.take(objects), snapshot=self.snapshot.take(objects))

    def with_numbers(self, numbers: Mapping[str, Array]) -> "Reading":
        """With other values, in their own units, for some numeric attributes."""
        own, scaled = self.snapshot.values.copy(), self.table.values.copy()
        for position, attribute in enumerate(self.fit.attributes):
            if isinstance(attribute, NumericAttribute) and attribute.name in numbers:
                own[position] = scaled[position] = numbers[attribute.name]
                attribute.scale(scaled[position], self.setting.options)
        return replace(
            self,
            table=replace(self.table, values=scaled),
            snapshot=replace(self.snapshot, values=own),
        )

    @lazy_property
    def shortage(self) -> str | None:
        """What there is too little of, and the remedy, in words that follow 'it has'."""
        table, decision = self.table, shown(self.fit.decision.name)
        if table.size < FEWEST_OBJECTS:
            return too_few_rows(table.size)
        values = table.target.values if isinstance(table.target, Numbers) else table.labels
        unusual = table.size - np.unique(values, return_counts=True)[1].max()
        if unusual < _FEWEST_UNUSUAL:
            which = f"in which {decision} differs from its most common value"
            return too_few_rows(unusual, which, _FEWEST_UNUSUAL)
        if not table.width:
            return f"no usable attribute besides the decision {decision}; rough_columns says why"
        return None

    def refuse_shortage(self, what: str) -> None:
        if self.shortage is not None:
            raise RoughError(f"{what} has {self.shortage}")

    @lazy_property
    def drawn(self) -> Array:
        """The objects that a comparison takes."""
        size = min(max(_MOST_CELLS // len(self.snapshot.names), _ALWAYS_AFFORDED), _MOST_OBJECTS)
        return self.snapshot.drawn(
            min(size, max(self.setting.options.sample or size, FEWEST_OBJECTS))
        )

    @property
    def sample(self) -> Snapshot:
        return self.snapshot.take(self.drawn)

    @lazy_property
    def selection(self) -> Selection:
        setting = self.setting
        kept = kept_attributes(self.source, self.fit, setting.options, may_wait=True)
        return select(self.table, setting.options, kept, setting.has_delta, setting.workers)

    @property
    def selected(self) -> list[str]:
        return [self.table.names[position] for position in self.selection.attributes]

    def selection_of(self, names: Sequence[str]) -> Selection:
        """The scores and the radius that `rough_select` would give with just these attributes."""
        setting, table = self.setting, self.table
        table = table.project([table.names.index(name) for name in names])
        return select(
            table, setting.options, range(table.width), setting.has_delta, setting.workers
        )


def too_few_rows(count: int, which: str = "usable", needed: int = FEWEST_OBJECTS) -> str:
    return (
        f"too few rows to judge ({count} {which}, of {needed} needed); "
        "give it more rows, such as a longer period"
    )


def with_decision(options: Options, name: str, kind: str | None) -> Options:
    return replace(options, decision=name, decision_kind=kind)
