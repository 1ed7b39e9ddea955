"""How a tracked table differs from its stored state. Both a fold and `stale` start from this."""

from contextlib import suppress
from dataclasses import replace

from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.decision import FEWEST_TO_JUDGE
from duckrough.table.fitting import Labelled
from duckrough.table.roles import CONSTANT, EMPTY, Role
from duckrough.table.source import Source
from duckrough.tracking.objects import CurrentObjects, Difference, StoredObjects
from duckrough.tracking.state import State

YOUNG_OBJECTS = 10_000


class Comparison:
    def __init__(
        self,
        source: Source,
        options: Options,
        state: State,
        stored: StoredObjects,
        workers: Workers,
    ) -> None:
        self.state, self.stored, self._workers = state, stored, workers
        self.labelled = Labelled(source, replace(options, decision=state.fit.decision.name))
        self.types = column_types(source)

    @lazy_property
    def fit_applies(self) -> bool:
        """False once an attribute was dropped, renamed or retyped."""
        return all(
            self.types.get(item.name) == self.state.types[item.name]
            for item in self.state.fit.attributes
        )

    @lazy_property
    def difference(self) -> Difference:
        encoded = self.state.fit.extended(self.labelled.source).encode(self.labelled.source)
        current = CurrentObjects(self.labelled, encoded, self._workers)
        return Difference(current, self.stored, self._workers)

    def count_deleted(self) -> int:
        """All objects count as deleted if the rows cannot be read as they were fitted."""
        with suppress(RoughError):
            if self.fit_applies:
                return len(self.difference.deleted)
        return len(self.stored.ids)

    @property
    def is_stale(self) -> bool:
        return self.types != self.state.types or bool(self.difference) or bool(self.joining)

    @property
    def needs_refit(self) -> bool:
        """A young table's ranges say little about the rows to come."""
        if not self.fit_applies:
            return True
        fitted = self.state.fitted_objects
        if fitted < FEWEST_TO_JUDGE:
            return self.count_deleted() > 0 or self.is_stale
        has_doubled = fitted < YOUNG_OBJECTS and self.difference.current.table.size >= 2 * fitted
        return has_doubled and self.labelled.options.scale != "none"

    @lazy_property
    def roles(self) -> dict[str, Role]:
        """The roles as fitted, but decided anew for new columns and those that held nothing."""
        fitted = self.state.fit.roles
        undecided = [
            name
            for name, sql_type in self.types.items()
            if self.state.types.get(name) != sql_type or fitted[name].reason in (CONSTANT, EMPTY)
        ]
        roles = {**fitted, **self.labelled.decide_roles(undecided)}
        return {name: roles[name] for name in self.types}

    @lazy_property
    def joining(self) -> tuple[Attribute, ...]:
        """Attributes to fit now: new ones, and those whose single value has got company."""
        known = {
            item.name for item in self.state.fit.attributes if not self._outgrew_one_value(item)
        }
        return self.labelled.new_attributes(
            {name: role for name, role in self.roles.items() if name not in known}
        )

    def widened(self) -> CurrentObjects:
        """The objects with the joining attributes, in the order of the columns."""
        known = self.difference.current.fit
        by_name = {item.name: item for item in (*known.attributes, *self.joining)}
        attributes = tuple(by_name[name] for name in self.types if name in by_name)
        fit = replace(known, roles=self.roles, attributes=attributes)
        encoded = self.labelled.fit_ranges(fit, [item.name for item in self.joining])
        return CurrentObjects(self.labelled, encoded, self._workers)

    def drift(self) -> float:
        """How far the ends of a range have moved, in fitted ranges, on the worst attribute."""
        drifts = [0.0]
        for item in self.state.fit.attributes:
            if isinstance(item, NumericAttribute) and item.low < item.high:
                low, high = self.difference.current.range_of(item)
                drifts.append(
                    (abs(low - item.low) + abs(high - item.high)) / (item.high - item.low)
                )
        return max(drifts)  # The NaN of an empty column never wins.

    def _outgrew_one_value(self, attribute: Attribute) -> bool:
        if not isinstance(attribute, NumericAttribute) or attribute.low < attribute.high:
            return False
        low, high = self.difference.current.range_of(attribute)
        return low < high


def column_types(source: Source) -> dict[str, str]:
    return {column.name: column.sql_type for column in source.columns}
