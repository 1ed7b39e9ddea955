"""The review of a tracked selection: whether it still holds for a source's current rows."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.drift.failures import Verdict
from duckrough.drift.monitor import Monitor
from duckrough.drift.reading import Reading, Shortage
from duckrough.drift.score_test import critical_value
from duckrough.drift.snapshot import Snapshot
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.hashing import row_hashes
from duckrough.runtime.workers import Workers
from duckrough.table.decision import find_decision
from duckrough.table.source import Source

_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Review:
    monitor: Monitor  # For the next review.
    action: str  # 'drifted' for an alert, 'rebuilt' for another answer without one, or 'folded'
    note: str


def start(source: Source, options: Options, workers: Workers) -> Review:
    """With no attributes yet, if the source has too few rows to judge."""
    try:
        reading = Reading.of(source, options, workers, {}, "the source")
    except Shortage as shortage:
        waiting = Monitor(find_decision(source, options)[0].name, objects=source.size)
        return Review(waiting, "folded", f"No answer yet, as {shortage}.")
    fit, arrivals = reading.fit, np.zeros(reading.table.size, np.int32)
    monitor = Monitor(fit.decision.name, fit.options.decision_kind, reading.selected)
    monitor = _concluded(_with_reference(monitor, reading, arrivals), reading, arrivals)
    return Review(monitor, "rebuilt", f"The first answer is {_answer(monitor)}.")


def review(monitor: Monitor, source: Source, options: Options, workers: Workers) -> Review:
    """`options` are those of `start`. If the rows cannot be judged, a RoughError says why."""
    if source.find(monitor.decision) is None:
        raise RoughError(
            f"the source has lost its decision, {shown(monitor.decision)}; bring that column back, "
            "or call rough_untrack and track it with another decision :="
        )
    monitor = _respelled(monitor, source)
    options = replace(options, decision=monitor.decision)
    if monitor.decision_kind is None:
        return start(source, options, workers)
    options = replace(options, decision_kind=monitor.decision_kind)
    reading = Reading.of(source, options, workers, monitor.roles, "the source")
    if _digest(reading.snapshot) == monitor.digest:
        note = f"No change: the rows are the same, and the answer is {_answer(monitor)}."
        return Review(replace(monitor, objects=reading.objects), "folded", note)
    arrivals, old = monitor.arrivals_of(reading.snapshot), monitor.attributes
    monitor = replace(monitor, reviews=monitor.reviews + 1)
    verdict = _verdict(monitor, reading, arrivals)
    if verdict is None:
        monitor = _without_alert(monitor, reading, arrivals)
    else:
        monitor = _after_alert(monitor, reading, arrivals, verdict)
    monitor = _concluded(monitor, reading, arrivals)
    added = [name for name in monitor.attributes if name not in old]
    removed = [name for name in old if name not in monitor.attributes]
    edits = "".join(
        f"; {verb} {_listed(names)}"
        for verb, names in (("added", added), ("removed", removed))
        if names
    )
    answer = f"The answer is {_answer(monitor)}{edits}."
    if verdict is not None:
        return Review(monitor, "drifted", f"{verdict.sentence} {answer}")
    state = "The last change is still passing through" if monitor.since else "No alert"
    return Review(monitor, "rebuilt" if edits else "folded", f"{state}. {answer}")


def _verdict(monitor: Monitor, reading: Reading, arrivals: Array) -> Verdict | None:
    if gone := [name for name in monitor.attributes if reading.source.find(name) is None]:
        sentence = f"The feed has failed: the source has lost {_listed(gone)}."
        return Verdict(int(arrivals.min()), sentence, gone)
    objects = np.flatnonzero(arrivals >= monitor.since)
    if monitor.reference is None or not len(objects):
        return None
    return reading.take(objects).judge(monitor.reference, arrivals[objects])


def _after_alert(monitor: Monitor, reading: Reading, arrivals: Array, verdict: Verdict) -> Monitor:
    """Objects that have come so far may be from before the change, so none is tested again."""
    names = [name for name in monitor.attributes if name not in verdict.failed]
    is_later = arrivals >= verdict.onset
    is_new = arrivals == monitor.reviews
    if is_later.all() and (is_new.all() or not is_new.any()):  # All have changed at once.
        monitor = replace(monitor, attributes=reading.selected, since=0)
        return _with_reference(monitor, reading, arrivals)
    later = reading.take(np.flatnonzero(is_later))
    if later.is_enough:
        new = [name for name in later.selected if name not in names]
        if not _leads(later, names + new, names):
            new = [name for name in new if name in verdict.blamed]
        most = reading.fit.options.max_attributes
        names = names + new if most is None or len(names + new) <= most else later.selected
    return replace(
        monitor, attributes=names, since=monitor.reviews + 1, reference=None, learned_from=0
    )


def _without_alert(monitor: Monitor, reading: Reading, arrivals: Array) -> Monitor:
    """The answer and the reference are renewed once there is much more to learn from."""
    is_later = arrivals >= monitor.since
    if monitor.since and is_later.all():
        monitor = replace(monitor, attributes=reading.selected, since=0)
        return _with_reference(monitor, reading, arrivals)
    objects = round(reading.objects * is_later.mean())
    later = reading.take(np.flatnonzero(is_later)) if monitor.since else reading
    if not later.is_enough:
        return monitor
    is_due = objects >= 2 * monitor.learned_from or _is_outdated(monitor, later.snapshot, arrivals)
    columns = {key.column for key in later.snapshot.values} - {key.column for key in monitor.keys}
    if not (is_due or columns):
        return monitor
    fresh, old = later.selected, monitor.attributes
    is_settled = monitor.since and is_later.mean() > 0.5
    if is_settled or ((is_due or columns & set(fresh)) and _leads(later, fresh, old)):
        monitor = replace(monitor, attributes=fresh)
    # Until a change has passed, the answer may hold columns that the later objects do not need.
    reference = later.learn(fresh if monitor.since else monitor.attributes, arrivals[is_later])
    return replace(monitor, reference=reference, learned_at=monitor.reviews, learned_from=objects)


def _is_outdated(monitor: Monitor, snapshot: Snapshot, arrivals: Array) -> bool:
    """Whether the reference's objects have gone, and the others have other values."""
    assert monitor.reference is not None
    reference = monitor.reference
    return bool(np.mean(arrivals > monitor.learned_at) >= _NEARLY_ALL) and (
        not np.isin(reference.classes, snapshot.decisions).all()
        or any(term.has_moved(snapshot.cells(term.key)) for term in reference.terms)
    )


def _leads(reading: Reading, new: list[str], old: list[str]) -> bool:
    if set(new) <= set(old):
        return False
    lead = reading.model.table.blocks.mean(reading.terms(new) - reading.terms(old))
    return lead.strength > critical_value()


def _with_reference(monitor: Monitor, reading: Reading, arrivals: Array) -> Monitor:
    reference, objects = reading.learn(monitor.attributes, arrivals), reading.objects
    return replace(monitor, reference=reference, learned_at=monitor.reviews, learned_from=objects)


def _concluded(monitor: Monitor, reading: Reading, arrivals: Array) -> Monitor:
    return replace(
        monitor.knowing(reading.snapshot, arrivals),
        scores=reading.scores(monitor.attributes),
        objects=reading.objects,
        roles={**monitor.roles, **reading.roles},
        digest=_digest(reading.snapshot),
    )


def _digest(snapshot: Snapshot) -> int:
    """The same for the same objects, in any order."""
    columns = [snapshot.decisions, *(snapshot.values[key] for key in sorted(snapshot.values))]
    return int(row_hashes(columns, snapshot.size).sum())


def _respelled(monitor: Monitor, source: Source) -> Monitor:
    """With names as the source now writes them, since SQL ignores their case."""
    taken = {column.name for column in source.columns} & {monitor.decision, *monitor.roles}

    def spelled(name: str) -> str:
        column = source.find(name)
        return name if column is None or column.name in taken else column.name

    reference = monitor.reference
    if reference is not None:
        keys = (term.key._replace(column=spelled(term.key.column)) for term in reference.terms)
        terms = [replace(term, key=key) for term, key in zip(reference.terms, keys, strict=True)]
        reference = replace(reference, terms=terms)
    return replace(
        monitor,
        decision=spelled(monitor.decision),
        attributes=list(map(spelled, monitor.attributes)),
        roles={spelled(name): role for name, role in monitor.roles.items()},
        keys=[key._replace(column=spelled(key.column)) for key in monitor.keys],
        reference=reference,
    )


def _listed(names: list[str]) -> str:
    return ", ".join(map(shown, names))


def _answer(monitor: Monitor) -> str:
    if not monitor.attributes:
        return "that no column predicts"
    return f"{_listed(monitor.attributes)}, which scores {monitor.scores[-1]:.3f}"
