"""A source's objects as `rough_select` reads them, if there are enough of them to judge by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from duckrough.drift.failures import Verdict
from duckrough.drift.judging import judge
from duckrough.drift.reference import Reference
from duckrough.drift.snapshot import Snapshot
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.predict.decision_kind import with_decision_kind
from duckrough.predict.reading import Predictors, SettledRole, read_to_predict
from duckrough.predict.selection.model import Model
from duckrough.predict.selection.selecting import Selection, select
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.decision import find_decision, new_decision
from duckrough.table.encoded import DecisionTable
from duckrough.table.fit import Fit
from duckrough.table.fitting import kept_attributes
from duckrough.table.roles import CONSTANT, EMPTY
from duckrough.table.sampling import shuffled, stratified
from duckrough.table.source import Source

FEWEST_OBJECTS = 50
_FEWEST_UNUSUAL = 10  # Objects whose decision is not the most common one.
_MOST_OBJECTS = 10_000

# {column: its kind, its role, the reason for that, and its markers of a missing value}
Roles = Mapping[str, Sequence[Any]]


class Shortage(RoughError):
    """Too few rows to judge. More of them may come."""

    @classmethod
    def of(
        cls, side: str, count: int, which: str = "usable", needed: int = FEWEST_OBJECTS
    ) -> "Shortage":
        return cls(
            f"{side} has too few rows to judge ({count} {which}, of {needed} needed); "
            "give it more rows, such as a longer period"
        )


@dataclass(frozen=True)
class Reading:
    """The table and the snapshot have the same objects, in the source's order."""

    source: Source
    fit: Fit
    table: DecisionTable
    snapshot: Snapshot
    objects: int  # Of the whole source, if this is a pool of it.
    workers: Workers

    @classmethod
    def of(
        cls, source: Source, options: Options, workers: Workers, roles: Roles, side: str
    ) -> "Reading":
        """A column keeps the role that is given, unless its type is now of another kind."""
        if source.size < FEWEST_OBJECTS:  # Wrong options are refused all the same.
            kept_attributes(source, Predictors(source, options).fit().fit, options, may_wait=True)
            raise Shortage.of(side, source.size)
        options = with_decision_kind(source, options, workers)
        column = find_decision(source, options)[0]
        reader = new_decision(column, options.decision_kind).extended(column)
        target = reader.read(column.on_rows(reader.known_rows(column)))
        _refuse_shortage(getattr(target, "values", target.labels), column.name, side)
        known = {
            found.name: SettledRole(*role)
            for name, (kind, *role) in roles.items()
            if (found := source.find(name)) is not None and found.kind == kind
        }
        encoded = read_to_predict(source, options, workers, known)
        snapshot, objects = Snapshot.of(source, encoded), source.weights[encoded.rows].sum()
        _refuse_shortage(snapshot.decisions, column.name, side)
        return cls(source, encoded.fit, encoded.table, snapshot, round(objects), workers)

    @property
    def roles(self) -> Roles:
        """Those that later readings keep. A column that does not vary yet has none."""
        markers = {item.name: getattr(item, "markers", None) for item in self.fit.attributes}
        kinds = {column.name: column.kind for column in self.source.columns}
        return {
            name: [kinds[name], role.role, role.reason, markers.get(name)]
            for name, role in self.fit.roles.items()
            if role.role != "decision" and role.reason not in (CONSTANT, EMPTY)
        }

    def take(self, objects: Array) -> "Reading":
        return replace(self, table=self.table.take(objects), snapshot=self.snapshot.take(objects))

    @property
    def is_enough(self) -> bool:
        size = self.snapshot.size
        return size >= FEWEST_OBJECTS and _unusual(self.snapshot.decisions) >= _FEWEST_UNUSUAL

    def learn(self, selected: Sequence[str], periods: Array) -> Reference:
        self.workers.stage = "learning from the earlier rows"
        return Reference.learn(self.snapshot.take(self._drawn), selected, periods[self._drawn])

    def judge(self, reference: Reference, periods: Array) -> Verdict | None:
        self.workers.stage = "testing the later rows"
        return judge(reference, self.snapshot.take(self._drawn), periods[self._drawn], self.workers)

    @lazy_property
    def _drawn(self) -> Array:
        options, table = self.fit.options, self.table
        size = min(max(options.sample or _MOST_OBJECTS, FEWEST_OBJECTS), _MOST_OBJECTS)
        order = shuffled(table, options.seed)
        return np.sort(order[stratified(table.labels[order], size)])

    @lazy_property
    def selection(self) -> Selection:
        options = self.fit.options
        kept = kept_attributes(self.source, self.fit, options, may_wait=True)
        return select(self.table, options, kept, self.workers)

    @property
    def selected(self) -> list[str]:
        return list(self.selection.steps(self.table.names)[0])

    @lazy_property
    def model(self) -> Model:
        return Model.of(self.table, self.fit.options, self.workers)

    def positions(self, names: Sequence[str]) -> list[int]:
        """Of the columns' attributes, as far as the table has them."""
        own = self.table.names
        return [place for name in names for place in range(len(own)) if own[place] == name]

    def terms(self, names: Sequence[str]) -> Array:
        """[object of the model]: its part of the score of some columns."""
        positions = self.positions(names)
        return self.model.predict(positions, self.model.core(positions)).terms

    def scores(self, names: Sequence[str]) -> list[float]:
        """Of no column, of the first, and so on."""
        selection = self.__dict__.get("selection")
        if selection is None or list(names) != self.selected:
            # The model of only these attributes is far quicker to make, and scores the same.
            table = self.table.project(self.positions(names))
            if not table.width:
                return [0.0] * (len(names) + 1)
            scores = Model.of(table, self.fit.options, self.workers).scores(range(table.width))
            return [scores[len(self.positions(names[:end]))] for end in range(len(names) + 1)]
        return self.selection.steps(self.table.names)[1]


def _unusual(decisions: Array) -> int:
    return len(decisions) - int(np.unique(decisions, return_counts=True)[1].max(initial=0))


def _refuse_shortage(decisions: Array, name: str, side: str) -> None:
    if len(decisions) < FEWEST_OBJECTS:
        raise Shortage.of(side, len(decisions))
    if (unusual := _unusual(decisions)) < _FEWEST_UNUSUAL:
        which = f"in which {shown(name)} differs from its most common value"
        raise Shortage.of(side, unusual, which, _FEWEST_UNUSUAL)
