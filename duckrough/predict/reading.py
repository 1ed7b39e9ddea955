"""A source as the predicting functions read it: weights, the decision's kind, roles, blocks.

Unlike the exact functions, they use a date's calendar and an identifier with few values.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from duckrough.errors import RoughError
from duckrough.options import Options
from duckrough.predict.codes import coded_attributes
from duckrough.predict.decision_kind import are_codes, evident_kind
from duckrough.predict.dependence.finding import find_blocks
from duckrough.predict.dependence.groups import group_keys, is_well_filled
from duckrough.predict.weighting import in_copies, with_rows_repeated
from duckrough.runtime.workers import Workers
from duckrough.table.calendar import CalendarAttribute, calendar_attributes
from duckrough.table.columns import Column
from duckrough.table.fit import Encoded, Fit
from duckrough.table.fitting import Labelled, checked_fit, kept_attributes, labelled_rows
from duckrough.table.new_rows import ABSENT, read_like, refuse_absent_columns
from duckrough.table.roles import NAMED_IDENTIFIER, TEMPORAL, Role
from duckrough.table.source import Source
from duckrough.table.target import Numbers

GROUPS = "it names the groups"
_WELL_FILLED = "an identifier with few, well-filled values"
_CODES = "whole numbers whose order says little, taken for codes"
_ONLY_TO_PREDICT = (TEMPORAL, _WELL_FILLED)  # The roles that the exact functions leave out.


class Settled(NamedTuple):
    """What an earlier reading made of a column, and a later one is to keep."""

    role: Role
    markers: Sequence[str] | None  # Of a missing value, if the column was an attribute.


@dataclass(frozen=True)
class Reading(Encoded):
    """The table has its blocks, and the fit has options in which `decision_kind` is settled."""

    source: Source  # With the weight of each of a row's copies.

    def kept(self, may_wait: bool = False) -> list[int]:
        return kept_attributes(self.source, self.fit, self.fit.options, may_wait)


def read_to_predict(
    source: Source,
    options: Options,
    workers: Workers,
    evenly: bool = False,
    settled: Mapping[str, Settled] | None = None,
) -> Reading:
    """With `evenly`, weighted rows become copies that all weigh the same."""
    settled = settled or {}
    source, copies = in_copies(source, options, evenly)
    encoded = _fitted(source, options, workers, settled)
    options = encoded.fit.options
    if options.balanced and options.decision_kind == "number":
        raise RoughError(
            "balanced weighs classes, but the decision is read as a number; "
            "drop balanced :=, or give decision_kind := 'class'"
        )
    encoded = _with_blocks(source, encoded, workers, settled)
    if codes := coded_attributes(source, encoded, workers, settled):
        known = dict.fromkeys(codes, Settled(Role("categorical", _CODES), None)) | dict(settled)
        encoded = _with_blocks(source, _fitted(source, options, workers, known), workers, settled)
    named = source.names([*(options.attributes or ()), *options.keep], "keep")
    encoded = with_rows_repeated(
        source, _without_groups(encoded, [*named, *settled]), copies, workers
    )
    return Reading(encoded.table, encoded.rows, encoded.fit, source)


def _with_blocks(
    source: Source, encoded: Encoded, workers: Workers, settled: Mapping[str, Settled]
) -> Encoded:
    workers.stage = "finding which rows are alike"
    groups = next((name for name, own in settled.items() if own.role.reason == GROUPS), None)
    blocks = find_blocks(source, encoded, encoded.fit.options, workers, groups)
    return replace(encoded, table=replace(encoded.table, blocks=blocks))


def decision_kind(source: Source, options: Options, workers: Workers) -> str | None:
    """The kind that `read_to_predict` would take the decision for."""
    kind = evident_kind(source, options)
    return kind or _fitted(source, options, workers, {}).fit.options.decision_kind


def _fitted(
    source: Source, options: Options, workers: Workers, settled: Mapping[str, Settled]
) -> Encoded:
    """A decision whose kind is in doubt is read as a number, and again only if it holds codes."""
    kind = evident_kind(source, options)
    markers = {name: own.markers for name, own in settled.items() if own.markers is not None}
    options = replace(options, decision_kind=kind or "number")
    labelled = labelled_rows(source, options, markers, to_predict=True)
    encoded = checked_fit(labelled, roles_to_predict(labelled, settled))
    if kind is None:
        workers.stage = "reading the decision"
        # A product's identifier tells its price in no order, which does not make prices codes.
        reasons = [encoded.fit.roles[name].reason for name in encoded.fit.names]
        witnesses = [at for at, reason in enumerate(reasons) if reason not in _ONLY_TO_PREDICT]
        if are_codes(encoded.table.project(witnesses), workers):
            return _fitted(source, replace(options, decision_kind="class"), workers, settled)
    return encoded


def roles_to_predict(labelled: Labelled, settled: Mapping[str, Settled]) -> dict[str, Role]:
    source, options = labelled.source, labelled.options
    found = labelled.decide_roles([name for name in labelled.columns if name not in settled])
    roles = {name: found.get(name) or settled[name].role for name in labelled.columns}
    for name, role in roles.items():
        if role.reason == NAMED_IDENTIFIER and is_well_filled(group_keys(labelled.column(name))):
            roles[name] = Role("categorical", _WELL_FILLED)
        # A date is a number only if attributes := names it.
        is_named = role.role == "numeric" and name in found and options.attributes
        if role.reason == TEMPORAL or (is_named and calendar_attributes(labelled.column(name))):
            roles[name] = replace(role, has_calendar=True)
    wanted = source.names([*(options.attributes or ()), *options.keep], "attributes")
    for option, given in (("time", options.time), ("groups", options.groups)):
        if given is None:
            continue
        name = source.column(given, option).name
        if name == labelled.decision.name:
            raise RoughError(f"{option} names the decision; name another column in one of them")
        if option == "groups" or not (name in wanted or roles[name].has_calendar):
            roles[name] = Role("ignored", f"named in {option} :=")
    return roles


def _without_groups(encoded: Encoded, staying: Collection[str]) -> Encoded:
    """A column that names the groups predicts nothing for new ones."""
    table, fit = encoded.table, encoded.fit
    groups = {axis.column for axis in table.blocks.axes if not axis.is_time}.difference(staying)
    others = [position for position, name in enumerate(fit.names) if name not in groups]
    if not 0 < len(others) < table.width:
        return encoded
    roles = {**fit.roles, **{name: Role("ignored", GROUPS) for name in fit.names if name in groups}}
    return Encoded(table.project(others), encoded.rows, replace(fit.project(others), roles=roles))


def read_new(fit: Fit, types: Mapping[str, str], new: Source, absent: str = ABSENT) -> Source:
    """New rows may lack a date or an identifier, which they often get later. It is then missing."""
    optional = (name for name in fit.names if fit.roles[name].reason in _ONLY_TO_PREDICT)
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
