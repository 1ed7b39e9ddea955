"""A source's objects as `rough_select` reads them, if there are enough of them to judge by."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from duckrough.drift.judging import Verdict, judge
from duckrough.drift.reference import Reference
from duckrough.drift.snapshot import Snapshot
from duckrough.errors import RoughError, shown
from duckrough.options import MISSING_MARKERS, Options
from duckrough.predict.reading import Reading, Settled, read_to_predict, roles_to_predict
from duckrough.predict.selection.importance import Ablation
from duckrough.predict.selection.model import HeldOutModel, neighbors_for
from duckrough.predict.selection.selecting import Selection, select
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.columns import Column
from duckrough.table.decision import find_decision, new_decision
from duckrough.table.fitting import Labelled, kept_attributes
from duckrough.table.roles import CONSTANT, EMPTY, Role
from duckrough.table.sampling import shuffled, stratified
from duckrough.table.source import Source

FEWEST_OBJECTS = 50  # With fewer, the folds are too small to select by.
_FEWEST_UNUSUAL = 10  # Objects whose decision is not the most common one: a few for each fold.
_MOST_OBJECTS = 10_000  # The reference learns from no more, which bounds a review's time.
_MOST_TESTED = 2_000_000  # Objects times classes, which bounds the scan's memory.
_PLAIN_KINDS = {"number", "text", "category"}

# {column: its kind, the three fields of its `Role`, and its markers of a missing value}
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
class Window(Reading):
    """The table and the snapshot have the same objects, in the source's order."""

    snapshot: Snapshot
    objects: int  # Of the whole source, if this is a pool of it.
    workers: Workers

    @classmethod
    def of(
        cls, source: Source, options: Options, workers: Workers, roles: Roles, side: str
    ) -> "Window":
        """A column keeps the role that is given, while its cells can be read that way."""
        if options.weight is None:
            _refuse_short_source(source, options, side)
        settled = {
            found.name: _settled(found, Settled(Role(role, reason, has_calendar), markers))
            for name, (kind, role, reason, has_calendar, markers) in roles.items()
            if (found := source.find(name)) is not None
            and (found.kind == kind or (role != "ignored" and {kind, found.kind} <= _PLAIN_KINDS))
        }
        reading = read_to_predict(source, options, workers, evenly=True, settled=settled)
        snapshot = Snapshot.of(reading)
        _refuse_shortage(snapshot.decisions, reading.fit.decision.name, side)
        objects = round(reading.source.weights[reading.rows].sum())
        return cls(**vars(reading), snapshot=snapshot, objects=objects, workers=workers)

    @property
    def roles(self) -> Roles:
        """Those that later readings keep. A column that does not vary yet has none."""
        markers = {item.name: item.markers for item in self.fit.attributes}
        kinds = {column.name: column.kind for column in self.source.columns}
        return {
            name: [kinds[name], role.role, role.reason, role.has_calendar, markers.get(name)]
            for name, role in self.fit.roles.items()
            if role.role != "decision" and role.reason not in (CONSTANT, EMPTY)
        }

    def take(self, objects: Array) -> "Window":
        table, snapshot = self.table.take(objects), self.snapshot.take(objects)
        return replace(self, table=table, snapshot=snapshot, rows=self.rows[objects])

    @property
    def is_enough(self) -> bool:
        size = self.snapshot.size
        return size >= FEWEST_OBJECTS and _unusual(self.snapshot.decisions) >= _FEWEST_UNUSUAL

    def learn(
        self, selected: Sequence[str], periods: Array, earlier: Reference | None = None
    ) -> Reference:
        snapshot = self.snapshot.take(drawn := self._learned)
        return Reference.learn(snapshot, selected, periods[drawn], self.workers, earlier)

    def judge(
        self, reference: Reference, periods: Array, reported: Collection[str] = ()
    ) -> Verdict | None:
        self.workers.stage = "testing the later rows"
        drawn = self._drawn(max(_MOST_TESTED // len(self.table.classes), _MOST_OBJECTS))
        return judge(reference, self.snapshot.take(drawn), periods[drawn], self.workers, reported)

    @lazy_property
    def _learned(self) -> Array:
        return self._drawn(min(self.fit.options.sample or _MOST_OBJECTS, _MOST_OBJECTS))

    def _drawn(self, size: int) -> Array:
        if size >= self.table.size:
            return np.arange(self.table.size)
        order = shuffled(self.table, self.fit.options.seed)
        return np.sort(order[stratified(self.table.labels[order], max(size, FEWEST_OBJECTS))])

    @lazy_property
    def model(self) -> HeldOutModel:
        """Of the objects in an order of their own, so the source's has no say in the folds."""
        table, options = self.table.take(self._learned), self.fit.options
        by_name = table.project(np.argsort(table.names, kind="stable").tolist())
        table = table.take(shuffled(by_name, options.seed))
        return HeldOutModel(table, neighbors_for(table, options), options, self.workers)

    @lazy_property
    def selection(self) -> Selection:
        return select(self.table, self.fit.options, self.kept(may_wait=True), self.workers)

    @property
    def selected(self) -> list[str]:
        return list(self.selection.steps(self.table.names)[0])

    def positions(self, names: Sequence[str]) -> list[int]:
        """Of the columns' attributes, as far as the table has them."""
        own = self.table.names
        return [place for name in names for place in range(len(own)) if own[place] == name]

    def ablation(self, names: Sequence[str]) -> Ablation:
        return Ablation(self.model, self.positions(names))

    def scores(self, names: Sequence[str]) -> list[float]:
        """Of no column, of the first, and so on."""
        if "selection" in self.__dict__ and list(names) == self.selected:
            return self.selection.steps(self.table.names)[1]
        table = self.table.project(self.positions(names))
        options = replace(self.fit.options, max_attributes=None)
        scores = select(table, options, range(table.width), self.workers).scores
        return [scores[len(self.positions(names[:end]))] for end in range(len(names) + 1)]


def _settled(column: Column, earlier: Settled) -> Settled:
    """Among what were numbers, a word such as 'unknown' stands for a missing value."""
    if earlier.role.role != "numeric" or column.kind != "text" or column.is_temporal:
        return earlier
    words = (word.lower() for word in column.categories.words.to_pylist())
    strays = [word for word in words if not any(map(str.isdigit, word))]
    markers = dict.fromkeys([*(earlier.markers or MISSING_MARKERS), *strays])
    return earlier._replace(markers=list(markers)) if strays else earlier


def _unusual(decisions: Array) -> int:
    return len(decisions) - int(np.unique(decisions, return_counts=True)[1].max(initial=0))


def _refuse_short_source(source: Source, options: Options, side: str) -> None:
    """Reading would refuse a single class for good, though later rows may bring another."""
    if source.size < FEWEST_OBJECTS:  # Wrong options are refused all the same.
        labelled = Labelled(source, options, to_predict=True)
        fit = labelled.fit(roles_to_predict(labelled, {})).fit
        kept_attributes(source, fit, options, may_wait=True)
        raise Shortage.of(side, source.size)
    column = find_decision(source, options)[0]
    reader = new_decision(column, options.decision_kind)
    target = reader.read(column.on_rows(reader.known_rows(column)))
    _refuse_shortage(getattr(target, "values", target.labels), column.name, side)


def _refuse_shortage(decisions: Array, name: str, side: str) -> None:
    if len(decisions) < FEWEST_OBJECTS:
        raise Shortage.of(side, len(decisions))
    if (unusual := _unusual(decisions)) < _FEWEST_UNUSUAL:
        which = f"in which {shown(name)} differs from its most common value"
        raise Shortage.of(side, unusual, which, _FEWEST_UNUSUAL)
