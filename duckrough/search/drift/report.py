"""`rough_drift`: each attribute's importance in two sources, and whether it has changed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.search.decision_kind import with_decision_kind
from duckrough.search.drift.comparison import Comparison, Shift, equal_sides
from duckrough.search.drift.reading import FEWEST_OBJECTS, Reading, too_few_rows, with_decision
from duckrough.search.drift.side import Setting, Side
from duckrough.table.decision import find_decision, holds_numbers
from duckrough.table.source import Source

_BAR = 3.5  # In standard errors.
_SIDES = ("the baseline", "the source")


class Finding(NamedTuple):
    attribute: str
    change: str | None
    shift: Shift
    note: str | None


@dataclass(frozen=True)
class Report:
    findings: list[Finding]  # Changes first, then by importance.
    scores: Shift  # Of the baseline's selection.
    decision: str


def drift_report(baseline: Source, source: Source, setting: Setting) -> Report:
    for rows, side in zip((baseline, source), _SIDES, strict=True):
        if not rows.size:
            raise RoughError(f"{side} has {too_few_rows(0)}")
    before, after = _readings(_spelled_like(source, baseline), source, setting)
    old, new = before.selected, after.selected
    setting.workers.stage = "comparing the sources"
    comparison = Comparison(*equal_sides(before.sample, Side(after.sample, setting)), old, new)
    names = dict.fromkeys(after.fit.names + before.fit.names)
    changes = comparison.changes(_BAR, names)
    notes = _notes(before, after, comparison)
    findings = [
        Finding(name, changes.get(name), comparison.shift(name), notes.get(name)) for name in names
    ]
    findings.sort(key=lambda item: (item.change is None, -max(item.shift).value))
    return Report(findings, comparison.scores, after.fit.decision.name)


def _spelled_like(source: Source, baseline: Source) -> Source:
    """The baseline with the source's upper and lower case in its names."""
    names = {}
    for column in baseline.columns:
        match = source.find(column.name)
        is_mutual = match is not None and baseline.find(match.name) is column
        names[column.name] = match.name if match is not None and is_mutual else column.name
    population = baseline.population
    return Source(
        [replace(column, name=names[column.name]) for column in baseline.columns],
        population and replace(population, decision=names[population.decision]),
    )


def _readings(baseline: Source, source: Source, setting: Setting) -> tuple[Reading, Reading]:
    decision = _shared_decision(baseline, source, setting.options)
    kind = _shared_kind(baseline, source, decision, setting)
    options = with_decision(setting.options, decision, kind)
    before, after = (
        Reading.of(own, replace(setting, options=_for_side(own, other, options)))
        for own, other in ((baseline, source), (source, baseline))
    )
    for reading, side in zip((before, after), _SIDES, strict=True):
        reading.refuse_shortage(side)
    _refuse_lacking(
        [name for name in after.fit.names if baseline.find(name) is None],
        [name for name in before.fit.names if source.find(name) is None],
    )
    return before, after


def _shared_decision(baseline: Source, source: Source, options: Options) -> str:
    """The source's, so that the order of the baseline's columns has no say."""
    given = options.decision
    if given is not None and baseline.find(given) and not source.find(given):
        raise _no_decision("the source", given)
    name = find_decision(source, options)[0].name
    if baseline.find(name) is None:
        raise _no_decision("the baseline", name)
    if baseline.population is not None and baseline.population.decision != name:
        raise RoughError(
            f"the decision seems to be {shown(name)} in the source, but "
            f"{shown(baseline.population.decision)} in the baseline; name it in decision :="
        )
    return name


def _no_decision(side: str, name: str) -> RoughError:
    return RoughError(
        f"{side} lacks the decision, {shown(name)}; name a column that both have in decision :=, "
        "or rename one in a view"
    )


def _shared_kind(baseline: Source, source: Source, decision: str, setting: Setting) -> str | None:
    """A number, if it looks like one on either side and can be one on both."""
    options, workers = setting.options, setting.workers
    if options.decision_kind is not None or min(baseline.size, source.size) < FEWEST_OBJECTS:
        return options.decision_kind
    if not all(holds_numbers(side.column(decision, "decision")) for side in (baseline, source)):
        return "class"
    if (
        with_decision_kind(source, _for_side(source, baseline, options), workers).decision_kind
        == "number"
    ):
        return "number"
    options = _for_side(baseline, source, replace(options, decision=decision))
    return with_decision_kind(baseline, options, workers).decision_kind


def _for_side(own: Source, other: Source, options: Options) -> Options:
    """Options may name columns that only the other side has."""

    def known(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if own.find(name) or not other.find(name))

    return replace(
        options,
        attributes=options.attributes and known(options.attributes),
        exclude=known(options.exclude),
        categorical=known(options.categorical),
    )


def _refuse_lacking(*lacking: list[str]) -> None:
    parts = [
        f"{side} lacks {', '.join(map(shown, names))}"
        for side, names in zip(_SIDES, lacking, strict=True)
        if names
    ]
    if parts:
        raise RoughError(
            f"{', and '.join(parts)}; rename columns in a view so that they match, "
            "or leave them out with exclude :="
        )


def _notes(before: Reading, after: Reading, comparison: Comparison) -> dict[str, str]:
    notes = {}
    for name, successor in comparison.successors.items():
        notes[name] = f"its substitute {shown(successor)} has taken its place"
        notes[successor] = f"has taken the place of its substitute {shown(name)}"
    earlier, later = before.fit.roles, after.fit.roles
    for name in earlier.keys() & later.keys():
        roles = earlier[name], later[name]
        if roles[0].role != roles[1].role:
            notes[name] = ", ".join(
                f"left out of {side} ({role.reason})"
                if role.role == "ignored"
                else f"{role.role} in {side}"
                for side, role in zip(_SIDES, roles, strict=True)
            )
    return notes
