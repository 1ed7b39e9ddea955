"""A whole table beside its stored rows. A refresh, any doubtful write and `stale` start here."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from duckrough.errors import RoughError
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers
from duckrough.store.rows import VALUES, StoredRows
from duckrough.table.attributes import Copy, NumericAttribute
from duckrough.table.columns import finite_range
from duckrough.table.copies import without_copies
from duckrough.table.fit import Encoded, Fit
from duckrough.table.fitting import Labelled
from duckrough.table.roles import CONSTANT, COUNTER, EMPTY, Role
from duckrough.tracking.delivery import Delivery
from duckrough.tracking.reduct.change import Change, make_rows, replacing
from duckrough.tracking.reduct.ledger import Ledger
from duckrough.tracking.reduct.refitting import (
    differing_copies,
    has_outgrown_one_value,
    has_repeats,
    provisional_due,
)


class TableDiff:
    def __init__(self, table: Delivery, ledger: Ledger, workers: Workers) -> None:
        self.table, self.state, self._ledger, self._workers = table, ledger.state, ledger, workers
        decision = self.state.fit.decision
        options = replace(self.state.fit.options, decision=decision.name)
        self.labelled = Labelled(table.source, options, decision)
        self.types = table.source.types

    @lazy_property
    def fit_applies(self) -> bool:
        """False once an attribute was dropped, renamed or retyped."""
        return all(self.types.get(name) == self.state.types[name] for name in self.state.fit.names)

    @lazy_property
    def encoded(self) -> Encoded:
        return self.state.fit.extended(self.table.source).encode(self.table.source)

    @lazy_property
    def rows(self) -> StoredRows:
        # A counter that is gone keeps its cell, so that the rows still compare.
        return make_rows(self.table, self.encoded, self.state.ignored, self._workers)

    @lazy_property
    def change(self) -> Change:
        return replacing(self._ledger, self._ledger.slots, self.rows)

    def count_deleted(self) -> int:
        """All objects count as deleted if the rows cannot be read as they were fitted."""
        with suppress(RoughError):
            if self.fit_applies:
                return len(self.change.deleted)
        return self._ledger.totals.objects

    @property
    def is_stale(self) -> bool:
        return self.types != self.state.types or self.change.object_count > 0 or bool(self.to_fit)

    @lazy_property
    def _outgrown(self) -> set[str]:
        columns, attributes = self.labelled.columns, self.encoded.fit.attributes
        single = (
            item.name for item in attributes if has_outgrown_one_value(item, columns[item.name])
        )
        return {*single, *provisional_due(self._ledger, self.change)}

    @property
    def roles(self) -> dict[str, Role]:
        return dict(self._decided.roles)

    @property
    def copies(self) -> Mapping[str, Copy]:
        return self._decided.copies

    @lazy_property
    def _decided(self) -> Fit:
        """With the roles and copies as fitted, but decided anew where values give cause."""
        fit, source = self.encoded.fit, self.table.source
        fitted, counters = fit.roles, self.state.ignored.counters
        copies = {
            name: copy
            for name, copy in fit.copies.items()
            if self.types.get(name) == self.state.types[name]
            and copy.original not in self._outgrown
        }
        for name in differing_copies(replace(fit, copies=copies), self.labelled.column):
            del copies[name]
        cells = dict(
            zip(counters, self.rows.floats.T[VALUES + self.encoded.table.width :], strict=True)
        )
        undecided = [
            name
            for name, sql_type in self.types.items()
            if self.state.types.get(name) != sql_type
            or fitted[name].reason in (CONSTANT, EMPTY)
            or (fitted[name].reason == COUNTER and has_repeats(cells[name]))
            or name in self._outgrown
            or (name in fit.copies and name not in copies)
        ]
        roles = {**fitted, **self.labelled.decide_roles(undecided)}
        fit = replace(fit, roles={name: roles[name] for name in self.types}, copies=copies)
        if not any(roles[name].role == "numeric" and name not in fit.names for name in undecided):
            return fit
        # A column that joins may be a copy, which only today's ranges of all attributes can show.
        fresh = replace(fit, attributes=self.labelled.new_attributes(fit.roles))
        encoded = self.labelled.fit_ranges(fresh, fresh.names)
        found = without_copies(source, encoded, settled=fit.names).fit
        return replace(fit, roles=found.roles, copies=found.copies)

    @lazy_property
    def to_fit(self) -> set[str]:
        """The columns that join the attributes, or that were attributes and have outgrown it."""
        usable = (
            name for name, role in self.roles.items() if role.role in ("numeric", "categorical")
        )
        return set(usable) - set(self.state.fit.names) | self._outgrown

    def refitted(self) -> Encoded:
        """The objects with those columns fitted anew, and the others as they were."""
        fit = self.encoded.fit
        fresh = self.labelled.new_attributes({name: self.roles[name] for name in self.to_fit})
        kept = (item for item in fit.attributes if item.name not in self.to_fit)
        by_name = {item.name: item for item in (*kept, *fresh)}
        attributes = tuple(by_name[name] for name in self.types if name in by_name)
        return self.labelled.fit_ranges(
            replace(fit, roles=self.roles, attributes=attributes, copies=self.copies), self.to_fit
        )

    def range_drift(self) -> float | None:
        """How far the ends of a range have moved, in fitted ranges, on the worst attribute."""
        if not self.fit_applies:
            return None
        drifts = [0.0]
        for item in self.encoded.fit.attributes:
            if isinstance(item, NumericAttribute) and item.low < item.high and item.radius is None:
                column = self.table.source.column(item.name, "attributes")
                low, high = finite_range(item.read(column.on_rows(self.encoded.rows)))
                drifts.append(
                    (abs(low - item.low) + abs(high - item.high)) / (item.high - item.low)
                )
        return max(drifts)  # The NaN of an empty column never wins.
