"""A source's objects and their selection, if there are enough of them to judge by."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.search.drift.side import Setting
from duckrough.search.drift.snapshot import Snapshot
from duckrough.search.selection.selecting import Selection, select
from duckrough.table.decision import refuse_many_classes
from duckrough.table.fit import Encoded
from duckrough.table.fitting import Labelled, kept_attributes
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers

FEWEST_OBJECTS = 50
FEWEST_UNUSUAL = 10  # Objects whose decision is not the most common one.


@dataclass(frozen=True)
class Reading:
    source: Source
    setting: Setting

    @lazy_property
    def encoded(self) -> Encoded:
        encoded = Labelled(self.source, self.setting.options).fit()
        table = encoded.table
        if isinstance(table.target, Classes) and table.size >= FEWEST_OBJECTS:
            refuse_many_classes(encoded.fit.decision.name, len(table.classes), table.size)
        return encoded

    @lazy_property
    def shortage(self) -> str | None:
        """What the source has too little of, in words that follow 'it has'."""
        table, decision = self.encoded.table, shown(self.encoded.fit.decision.name)
        if table.size < FEWEST_OBJECTS:
            return f"too few rows to judge ({table.size} usable, and it takes {FEWEST_OBJECTS})"
        values = table.target.values if isinstance(table.target, Numbers) else table.labels
        unusual = table.size - np.unique(values, return_counts=True)[1].max()
        if unusual < FEWEST_UNUSUAL:
            return (
                f"too few rows to judge ({unusual} in which {decision} differs from its most "
                f"common value, and it takes {FEWEST_UNUSUAL})"
            )
        return None if table.width else f"no usable attribute besides the decision {decision}"

    def refuse_shortage(self, what: str) -> None:
        if self.shortage is not None:
            remedy = "see rough_columns for the reasons"
            if self.shortage.startswith("too few"):
                remedy = "give it more rows, such as a longer period"
            raise RoughError(f"{what} has {self.shortage}; {remedy}")

    @lazy_property
    def snapshot(self) -> Snapshot:
        return Snapshot.of(self.source, self.encoded, self.setting.options.seed)

    @lazy_property
    def kept(self) -> list[int]:
        return kept_attributes(self.source, self.encoded.fit, self.setting.options, may_wait=True)

    @lazy_property
    def selection(self) -> Selection:
        setting = self.setting
        return select(
            self.encoded.table, setting.options, self.kept, setting.has_delta, setting.workers
        )

    @property
    def selected(self) -> list[str]:
        return [self.encoded.table.names[position] for position in self.selection.attributes]


def with_decision(options: Options, name: str, kind: str | None) -> Options:
    return replace(options, decision=name, decision_kind=kind)
