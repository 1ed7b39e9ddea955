"""`rough_drift`: a tracker's test on two sources, and each attribute's importance in both."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duckrough.drift.failures import Verdict
from duckrough.drift.reading import Reading
from duckrough.drift.score_test import critical_value
from duckrough.drift.sides import SIDES, read_sides
from duckrough.errors import shown
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Estimate
from duckrough.table.source import Source

_ALIKE = 0.5  # The share of an attribute that its substitute explains.


class Shift(NamedTuple):
    before: Estimate
    after: Estimate

    @property
    def strength(self) -> float:
        error = math.hypot(self.before.error, self.after.error)
        return Estimate(self.after.value - self.before.value, error).strength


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
    verdict: str | None


def drift_report(baseline: Source, source: Source, options: Options, workers: Workers) -> Report:
    sides = before, after = read_sides(baseline, source, options, workers)
    old, new = before.selected, after.selected
    reference = before.learn(old, np.zeros(before.table.size, np.int32))
    verdict = after.judge(reference, np.ones(after.table.size, np.int32))
    workers.stage = "weighing the attributes"
    names = list(dict.fromkeys(after.fit.names + before.fit.names))
    shifts = map(Shift, *(_importances(side, names) for side in sides))
    notes = _notes(before, after)
    findings = [
        Finding(name, _change(name, verdict, shift, old, new), shift, notes.get(name))
        for name, shift in zip(names, shifts, strict=True)
    ]
    findings.sort(key=lambda item: (item.change is None, -max(item.shift).value))
    scores = Shift(*(side.model.table.blocks.mean(side.terms(old)) for side in sides))
    return Report(findings, scores, after.fit.decision.name, verdict.sentence if verdict else None)


def _importances(side: Reading, names: list[str]) -> Iterator[Estimate]:
    """What the side's selection loses without each column, or else gains with its effect."""
    model, selected = side.model, side.selected
    chosen = side.positions(selected)
    whole = model.predict(chosen, model.core(chosen))
    for name in names:
        if name in selected:
            gains = whole.terms - side.terms([other for other in selected if other != name])
        elif model.options.delta is not None:
            gains = side.terms([*selected, name]) - whole.terms
        else:
            extended = whole
            for position in side.positions([name]):
                extended = model.extended(extended, position)
            gains = extended.terms - whole.terms
        yield model.table.blocks.mean(gains)


def _change(
    name: str, verdict: Verdict | None, shift: Shift, old: list[str], new: list[str]
) -> str | None:
    if verdict is None:
        return None
    is_blamed = name in verdict.blamed
    if name in verdict.failed or (is_blamed and name in old and name in new):
        was_of_use = name in verdict.failed or shift.before.strength > critical_value()
        return "altered" if was_of_use or shift.strength < critical_value() else "gained"
    if name not in old and (is_blamed or (name in new and shift.strength > critical_value())):
        return "gained"
    if name in old and name not in new and (is_blamed or shift.strength < -critical_value()):
        return "lost"
    return None


def _notes(before: Reading, after: Reading) -> dict[str, str]:
    notes, model = {}, before.model
    newcomers = before.positions([name for name in after.selected if name not in before.selected])
    for place in before.positions([name for name in before.selected if name not in after.selected]):
        likeness = model.cells.likeness(place, model.guide.objects)[newcomers]
        if likeness.max(initial=0) > _ALIKE:
            name, successor = (
                model.table.names[at] for at in (place, newcomers[likeness.argmax()])
            )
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
                for side, role in zip(SIDES, roles, strict=True)
            )
    return notes
