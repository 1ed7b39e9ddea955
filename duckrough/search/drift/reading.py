"""A source's objects and their selection, if there are enough of them to judge by."""

from collections.abc import Sequence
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
from duckrough.table.decision import refuse_many_classes
from duckrough.table.fit import Encoded
from duckrough.table.fitting import Labelled, kept_attributes
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers

FEWEST_OBJECTS = 50
_FEWEST_UNUSUAL = 10  # Objects whose decision is not the most common one.


@dataclass(frozen=True)
class Reading:
    source: Source
    encoded: Encoded
    setting: Setting

    @classmethod
    def of(cls, source: Source, setting: Setting) -> "Reading":
        """Wrong options are refused, but too few rows are not."""
        encoded = Labelled(source, setting.options).fit()
        table = encoded.table
        if isinstance(table.target, Classes) and table.size >= FEWEST_OBJECTS:
            refuse_many_classes(encoded.fit.decision.name, len(table.classes), table.size)
        kept_attributes(source, encoded.fit, setting.options, may_wait=True)
        return cls(source, encoded, setting)

    def part(self, objects: Array) -> "Reading":
        """Some objects of the snapshot."""
        encoded, kept = self.encoded, np.sort(self._order[objects])
        part = replace(encoded, table=encoded.table.take(kept), rows=encoded.rows[kept])
        return replace(self, encoded=part)

    @property
    def objects(self) -> int:
        """Of the whole source, if this is a pool."""
        population, rows = self.source.population, self.encoded.rows
        return len(rows) if population is None else round(float(population.weights()[rows].sum()))

    @lazy_property
    def shortage(self) -> str | None:
        """What there is too little of, and the remedy, in words that follow 'it has'."""
        table, decision = self.encoded.table, shown(self.encoded.fit.decision.name)
        remedy = "give it more rows, such as a longer period"
        if table.size < FEWEST_OBJECTS:
            return (
                f"too few rows to judge ({table.size} usable, of {FEWEST_OBJECTS} needed); {remedy}"
            )
        values = table.target.values if isinstance(table.target, Numbers) else table.labels
        unusual = table.size - np.unique(values, return_counts=True)[1].max()
        if unusual < _FEWEST_UNUSUAL:
            return (
                f"too few rows to judge ({unusual} in which {decision} differs from its most "
                f"common value, of {_FEWEST_UNUSUAL} needed); {remedy}"
            )
        if not table.width:
            return f"no usable attribute besides the decision {decision}; rough_columns says why"
        return None

    def refuse_shortage(self, what: str) -> None:
        if self.shortage is not None:
            raise RoughError(f"{what} has {self.shortage}")

    @lazy_property
    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.source, self.encoded).take(self._order)

    @lazy_property
    def selection(self) -> Selection:
        setting, encoded = self.setting, self.encoded
        kept = kept_attributes(self.source, encoded.fit, setting.options, may_wait=True)
        return select(encoded.table, setting.options, kept, setting.has_delta, setting.workers)

    @property
    def selected(self) -> list[str]:
        return [self.encoded.table.names[position] for position in self.selection.attributes]

    def selection_of(self, names: Sequence[str]) -> Selection:
        """The scores and the radius that `rough_select` would give with just these attributes."""
        setting, table = self.setting, self.encoded.table
        table = table.project([table.names.index(name) for name in names])
        return select(
            table, setting.options, range(table.width), setting.has_delta, setting.workers
        )

    @lazy_property
    def _order(self) -> Array:
        return drawing.shuffled(self.encoded.table, self.setting.options.seed)


def with_decision(options: Options, name: str, kind: str | None) -> Options:
    return replace(options, decision=name, decision_kind=kind)
