"""A source as the predicting functions read it.

They also use a date's calendar and an identifier with few values, and know which rows are alike.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, UnreadableColumn
from duckrough.options import MISSING_MARKERS, Options
from duckrough.predict.decision_kind import with_decision_kind
from duckrough.predict.dependence.finding import find_blocks
from duckrough.predict.dependence.groups import group_keys, is_well_filled, names_members
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import Attribute
from duckrough.table.calendar import CalendarAttribute, calendar_attributes, is_outcome_date
from duckrough.table.columns import Column
from duckrough.table.fit import Encoded, Fit
from duckrough.table.fitting import Labelled, decision_table
from duckrough.table.new_rows import ABSENT, read_like, refuse_absent_columns
from duckrough.table.roles import NAMED_IDENTIFIER, TEMPORAL, Role
from duckrough.table.source import Source
from duckrough.table.target import Numbers

_WELL_FILLED = "an identifier with few, well-filled values"
_WITH_CALENDAR = "; with its calendar"
_COUNTER_NAME = re.compile(
    r"(?i:(.*[\W_])?(no|nr|num|number|row|idx|index|obs|record|serial|seq|key|case|#)\.?"
    r"|row.?(n|no|num|number))|.*[a-z](No|Nr|Num|Number|Key|Index)"
)
_SURE = 4  # Standard errors.


@dataclass(frozen=True)
class SettledRole(Role):
    """What an earlier reading made of a column, with its markers of a missing value."""

    markers: Sequence[str] | None = MISSING_MARKERS  # Format 3 stored none, and had only these.


class Predictors(Labelled):
    def __init__(
        self, source: Source, options: Options, settled: Mapping[str, SettledRole] | None = None
    ) -> None:
        super().__init__(source, options)
        self._settled = settled or {}

    def counts_rows(self, column: Column) -> bool:
        """A dose from 1 to 200 may well predict, so a counter needs its name or the rows' order.

        Most steps suffice, as in a table that was sorted by another column.
        """
        steps = np.diff(column.numbers(column.offset))
        # In shuffled rows half of the steps rise, with a standard error of 1 / sqrt(12 n).
        is_ordered = abs(np.mean(steps > 0) - 0.5) > _SURE / np.sqrt(12 * len(steps))
        return bool(
            is_ordered or names_members(column.name) or _COUNTER_NAME.fullmatch(column.name)
        )

    def column(self, name: str) -> Column:
        if name in self._settled and (markers := self._settled[name].markers) is not None:
            return self.columns[name].marked(tuple(markers))
        return super().column(name)

    def decide_roles(
        self, names: Sequence[str], errors: Sequence[UnreadableColumn] = ()
    ) -> dict[str, Role]:
        open_names = [name for name in names if name not in self._settled]
        found, options = {**self._settled, **super().decide_roles(open_names, errors)}, self.options
        roles = {name: found[name] for name in names}
        for name, role in roles.items():
            if role.reason == NAMED_IDENTIFIER and is_well_filled(group_keys(self.column(name))):
                roles[name] = Role("categorical", _WELL_FILLED)
            # A date is a number only if attributes := names it.
            is_new_number = role.role == "numeric" and name not in self._settled
            if is_new_number and options.attributes and calendar_attributes(self.column(name)):
                roles[name] = replace(role, reason=role.reason + _WITH_CALENDAR)
        wanted = self.source.names([*(options.attributes or ()), *options.keep], "attributes")
        for option, given in (("time", options.time), ("groups", options.groups)):
            if given is None:
                continue
            name = self.source.column(given, option).name
            if name == self.decision.name:
                raise RoughError(f"{option} names the decision; name another column in one of them")
            if name in roles and (
                option == "groups" or (name not in wanted and roles[name].reason != TEMPORAL)
            ):
                roles[name] = Role("ignored", f"named in {option} :=")
        return roles

    def new_attributes(self, roles: Mapping[str, Role]) -> tuple[Attribute, ...]:
        dates = (
            self.column(name)
            for name, role in roles.items()
            if role.reason == TEMPORAL or role.reason.endswith(_WITH_CALENDAR)
        )
        decision = self.decision.on_rows(self.rows)
        usable = (column for column in dates if not is_outcome_date(column, decision))
        parts = (part for column in usable for part in calendar_attributes(column))
        return (*super().new_attributes(roles), *parts)


def read_to_predict(source: Source, options: Options, workers: Workers) -> Encoded:
    return without_groups(source, read_with_groups(source, options, workers))


def read_with_groups(
    source: Source,
    options: Options,
    workers: Workers,
    roles: Mapping[str, SettledRole] | None = None,
) -> Encoded:
    """The table has its blocks, and the fit has options with `decision_kind` settled.

    `roles` has those that an earlier reading gave, and that are to stay.
    """
    options = with_decision_kind(source, options, workers)
    if options.balanced and options.decision_kind == "number":
        raise RoughError(
            "balanced weighs classes, but the decision is read as a number; "
            "drop balanced :=, or give decision_kind := 'class'"
        )
    encoded = decision_table(source, options, partial(Predictors, settled=roles))
    workers.stage = "finding which rows are alike"
    blocks = find_blocks(source, encoded, options, workers)
    return Encoded(replace(encoded.table, blocks=blocks), encoded.rows, encoded.fit)


def without_groups(source: Source, encoded: Encoded) -> Encoded:
    """A column that names the groups predicts nothing for new ones, so it stays only if named."""
    table, fit = encoded.table, encoded.fit
    groups = {axis.column for axis in table.blocks.axes if not axis.is_time}.difference(
        source.names([*(fit.options.attributes or ()), *fit.options.keep], "keep")
    )
    others = [position for position, name in enumerate(fit.names) if name not in groups]
    if 0 < len(others) < table.width:
        table, fit = table.project(others), fit.project(others)
    return Encoded(table, encoded.rows, fit)


def read_new(fit: Fit, types: Mapping[str, str], new: Source, absent: str = ABSENT) -> Source:
    """New rows may lack a date or an identifier, which they often get later. It is then missing."""
    optional = (name for name in fit.names if fit.roles[name].reason in (TEMPORAL, _WELL_FILLED))
    blanks = [
        Column(name, "VARCHAR", pa.nulls(new.size, pa.string()))
        for name in dict.fromkeys(optional)
        if new.find(name) is None
    ]
    new = replace(new, columns=[*new.columns, *blanks])
    refuse_absent_columns(fit.names, new, absent)
    return read_like(fit, types, new)


def column_uses(source: Source, options: Options, workers: Workers) -> dict[str, str]:
    """What the predicting functions do with each column. Nothing, if they refuse the source."""
    for option, name in (("time", options.time), ("groups", options.groups)):
        if name is not None:
            source.column(name, option)
    try:
        encoded = read_to_predict(source, options, workers)
    except RoughError:
        return {}
    fit, table = encoded.fit, encoded.table
    uses = {
        item.name: "calendar" if isinstance(item, CalendarAttribute) else "attribute"
        for item in reversed(fit.attributes)  # A date that is a number too is an attribute.
    }
    for axis in table.blocks.axes:
        if axis.column is not None:
            uses[axis.column] = "time" if axis.is_time else "groups"
    return uses | {fit.decision.name: "number" if isinstance(table.target, Numbers) else "classes"}
