"""`rough_drift`: a tracker's test on two sources, and each attribute's importance in both."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from duckrough.drift.judging import DECISION, Verdict
from duckrough.drift.residuals import time_stretches
from duckrough.drift.scan import critical_value
from duckrough.drift.sides import SIDES, read_sides
from duckrough.drift.window import Window
from duckrough.errors import shown
from duckrough.options import Options
from duckrough.predict.selection.importance import Ablation
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Estimate
from duckrough.table.source import Source

_ALIKE = 0.8  # The share of an attribute that its substitute explains.
_NOTICEABLE = 2.0  # In nats. With less evidence in the residuals, a column is not worth a fit.


class Shift(NamedTuple):
    before: Estimate
    after: Estimate

    @property
    def strength(self) -> float:
        error = math.hypot(self.before.error, self.after.error)
        return Estimate(self.after.value - self.before.value, error).strength


class AttributeChange(NamedTuple):
    attribute: str
    change: str | None
    shift: Shift
    note: str | None


@dataclass(frozen=True)
class DriftReport:
    findings: list[AttributeChange]  # Changes first, then by importance.
    scores: Shift  # Of the baseline's selection.
    decision: str
    verdict: str | None


def drift_report(
    baseline: Source, source: Source, options: Options, workers: Workers
) -> DriftReport:
    sides = before, after = read_sides(baseline, source, options, workers)
    old, new = before.selected, after.selected
    reference = before.learn(old, np.zeros(before.table.size, np.int32))
    # A change may begin within the source. Tested as a whole, that would pass for a series' noise.
    # A series may well end on a long run of one decision, so that is not tested.
    verdict = after.judge(reference, time_stretches(after.snapshot), [DECISION])
    workers.stage = "weighing the attributes"
    names = list(dict.fromkeys(after.fit.names + before.fit.names))
    models = [side.ablation(side.selected) for side in sides]
    shifts = (Shift(*map(partial(_importance, name), sides, models)) for name in names)
    notes = _notes(before, after)
    findings = [
        AttributeChange(name, _change(name, verdict, shift, old, new), shift, notes.get(name))
        for name, shift in zip(names, shifts, strict=True)
    ]
    findings.sort(key=lambda item: (item.change is None, -max(item.shift).value))
    models[1] = models[1] if old == new else after.ablation(old)
    errors = (own.model.table.blocks.mean(own.whole.terms).error for own in models)
    scores = Shift(*map(Estimate, (side.scores(old)[-1] for side in sides), errors))
    sentence = verdict.sentence if verdict else None
    return DriftReport(findings, scores, after.fit.decision.name, sentence)


def _importance(name: str, side: Window, ablation: Ablation) -> Estimate:
    """What the side's selection loses without a column, or else gains with it."""
    model, own = side.model, side.positions([name])
    if name in side.selected or (model.surprises(ablation.whole)[own] > _NOTICEABLE).any():
        return model.table.blocks.mean(ablation.terms(own))
    return Estimate(0.0, 0.0)


def _change(
    name: str, verdict: Verdict | None, shift: Shift, old: list[str], new: list[str]
) -> str | None:
    if verdict is None:
        return None
    sure = critical_value()
    is_blamed, has_risen = name in verdict.blamed, shift.strength > sure
    if name in verdict.failed:
        return "altered"
    has_begun = has_risen and name in new and shift.before.strength < sure
    if has_begun or (is_blamed and name not in old):
        return "gained"
    if name in old and name not in new and (is_blamed or shift.strength < -sure):
        return "lost"
    has_moved = name in old and bool(verdict.blamed) and abs(shift.strength) > sure
    return "altered" if is_blamed or has_moved else None


def _notes(before: Window, after: Window) -> dict[str, str]:
    notes, table = {}, before.table
    newcomers = before.positions([name for name in after.selected if name not in before.selected])
    for place in before.positions([name for name in before.selected if name not in after.selected]):
        likeness = before.model.sample_cells.likeness(place)[newcomers]
        if max(likeness, default=0) > _ALIKE:
            name, successor = (table.names[at] for at in (place, newcomers[np.argmax(likeness)]))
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
