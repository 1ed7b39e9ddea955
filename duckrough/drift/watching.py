"""The review of a tracked selection: whether it still holds for a source's current rows."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.drift.failures import Verdict
from duckrough.drift.reading import Reading, Shortage
from duckrough.drift.score_test import bar
from duckrough.drift.snapshot import Snapshot
from duckrough.drift.watch import Watch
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
    watch: Watch  # For the next review.
    action: str  # 'drifted' for an alert, 'rebuilt' for another answer without one, or 'folded'
    note: str


def start(source: Source, options: Options, workers: Workers) -> Review:
    """With no attributes yet, if the source has too few rows to judge."""
    try:
        reading = Reading.of(source, options, workers, {}, "the source")
    except Shortage as shortage:
        waiting = Watch(find_decision(source, options)[0].name, objects=source.size)
        return Review(waiting, "folded", f"No answer yet, as {shortage}.")
    fit, arrivals = reading.fit, np.zeros(reading.table.size, np.int32)
    watch = Watch(fit.decision.name, fit.options.decision_kind, reading.selected)
    watch = _concluded(_with_reference(watch, reading, arrivals), reading, arrivals)
    return Review(watch, "rebuilt", f"The first answer is {_answer(watch)}.")


def review(watch: Watch, source: Source, options: Options, workers: Workers) -> Review:
    """`options` are those of `start`. If the rows cannot be judged, a RoughError says why."""
    if source.find(watch.decision) is None:
        raise RoughError(
            f"the source has lost its decision, {shown(watch.decision)}; bring that column back, "
            "or call rough_untrack and track it with another decision :="
        )
    watch = _respelled(watch, source)
    options = replace(options, decision=watch.decision)
    if watch.decision_kind is None:
        return start(source, options, workers)
    options = replace(options, decision_kind=watch.decision_kind)
    reading = Reading.of(source, options, workers, watch.roles, "the source")
    if _digest(reading.snapshot) == watch.digest:
        note = f"No change: the rows are the same, and the answer is {_answer(watch)}."
        return Review(replace(watch, objects=reading.objects), "folded", note)
    arrivals, old = watch.arrivals_of(reading.snapshot), watch.attributes
    watch = replace(watch, reviews=watch.reviews + 1)
    verdict = _verdict(watch, reading, arrivals)
    if verdict is None:
        watch = _without_alert(watch, reading, arrivals)
    else:
        watch = _after_alert(watch, reading, arrivals, verdict)
    watch = _concluded(watch, reading, arrivals)
    added = [name for name in watch.attributes if name not in old]
    removed = [name for name in old if name not in watch.attributes]
    edits = "".join(
        f"; {verb} {_listed(names)}"
        for verb, names in (("added", added), ("removed", removed))
        if names
    )
    answer = f"The answer is {_answer(watch)}{edits}."
    if verdict is not None:
        return Review(watch, "drifted", f"{verdict.sentence} {answer}")
    state = "The last change is still passing through" if watch.since else "No alert"
    return Review(watch, "rebuilt" if edits else "folded", f"{state}. {answer}")


def _verdict(watch: Watch, reading: Reading, arrivals: Array) -> Verdict | None:
    if gone := [name for name in watch.attributes if reading.source.find(name) is None]:
        sentence = f"The feed has failed: the source has lost {_listed(gone)}."
        return Verdict(int(arrivals.min()), sentence, gone)
    objects = np.flatnonzero(arrivals >= watch.since)
    if watch.reference is None or not len(objects):
        return None
    return reading.take(objects).judge(watch.reference, arrivals[objects])


def _after_alert(watch: Watch, reading: Reading, arrivals: Array, verdict: Verdict) -> Watch:
    """Objects that have come so far may be from before the change, so none is tested again."""
    names = [name for name in watch.attributes if name not in verdict.failed]
    is_later = arrivals >= verdict.onset
    is_new = arrivals == watch.reviews
    if is_later.all() and (is_new.all() or not is_new.any()):  # All have changed at once.
        watch = replace(watch, attributes=reading.selected, since=0)
        return _with_reference(watch, reading, arrivals)
    later = reading.take(np.flatnonzero(is_later))
    if later.is_enough:
        new = [name for name in later.selected if name not in names]
        if not _leads(later, names + new, names):
            new = [name for name in new if name in verdict.blamed]
        most = reading.fit.options.max_attributes
        names = names + new if most is None or len(names + new) <= most else later.selected
    return replace(watch, attributes=names, since=watch.reviews + 1, reference=None, learned_from=0)


def _without_alert(watch: Watch, reading: Reading, arrivals: Array) -> Watch:
    """The answer and the reference are renewed once there is much more to learn from."""
    is_later = arrivals >= watch.since
    if watch.since and is_later.all():
        watch = replace(watch, attributes=reading.selected, since=0)
        return _with_reference(watch, reading, arrivals)
    objects = round(reading.objects * is_later.mean())
    later = reading.take(np.flatnonzero(is_later)) if watch.since else reading
    if not later.is_enough:
        return watch
    is_due = objects >= 2 * watch.learned_from or _is_outdated(watch, later.snapshot, arrivals)
    columns = {key.column for key in later.snapshot.values} - {key.column for key in watch.keys}
    if not (is_due or columns):
        return watch
    fresh, old = later.selected, watch.attributes
    is_settled = watch.since and is_later.mean() > 0.5
    if is_settled or ((is_due or columns & set(fresh)) and _leads(later, fresh, old)):
        watch = replace(watch, attributes=fresh)
    # Until a change has passed, the answer may hold columns that the later objects do not need.
    reference = later.learn(fresh if watch.since else watch.attributes, arrivals[is_later])
    return replace(watch, reference=reference, learned_at=watch.reviews, learned_from=objects)


def _is_outdated(watch: Watch, snapshot: Snapshot, arrivals: Array) -> bool:
    """Whether the reference's objects have gone, and the others have other values."""
    assert watch.reference is not None
    reference = watch.reference
    return bool(np.mean(arrivals > watch.learned_at) >= _NEARLY_ALL) and (
        not np.isin(reference.classes, snapshot.decisions).all()
        or any(term.has_moved(snapshot.cells(term.key)) for term in reference.terms)
    )


def _leads(reading: Reading, new: list[str], old: list[str]) -> bool:
    if set(new) <= set(old):
        return False
    lead = reading.model.table.blocks.mean(reading.terms(new) - reading.terms(old))
    return lead.strength > bar()


def _with_reference(watch: Watch, reading: Reading, arrivals: Array) -> Watch:
    reference, objects = reading.learn(watch.attributes, arrivals), reading.objects
    return replace(watch, reference=reference, learned_at=watch.reviews, learned_from=objects)


def _concluded(watch: Watch, reading: Reading, arrivals: Array) -> Watch:
    return replace(
        watch.knowing(reading.snapshot, arrivals),
        scores=reading.scores(watch.attributes),
        objects=reading.objects,
        roles={**watch.roles, **reading.roles},
        digest=_digest(reading.snapshot),
    )


def _digest(snapshot: Snapshot) -> int:
    """The same for the same objects, in any order."""
    columns = [snapshot.decisions, *(snapshot.values[key] for key in sorted(snapshot.values))]
    return int(row_hashes(columns, snapshot.size).sum())


def _respelled(watch: Watch, source: Source) -> Watch:
    """With names as the source now writes them, since SQL ignores their case."""
    taken = {column.name for column in source.columns} & {watch.decision, *watch.roles}

    def spelled(name: str) -> str:
        column = source.find(name)
        return name if column is None or column.name in taken else column.name

    reference = watch.reference
    if reference is not None:
        keys = (term.key._replace(column=spelled(term.key.column)) for term in reference.terms)
        terms = [replace(term, key=key) for term, key in zip(reference.terms, keys, strict=True)]
        reference = replace(reference, terms=terms)
    return replace(
        watch,
        decision=spelled(watch.decision),
        attributes=list(map(spelled, watch.attributes)),
        roles={spelled(name): role for name, role in watch.roles.items()},
        keys=[key._replace(column=spelled(key.column)) for key in watch.keys],
        reference=reference,
    )


def _listed(names: list[str]) -> str:
    return ", ".join(map(shown, names))


def _answer(watch: Watch) -> str:
    if not watch.attributes:
        return "that no column predicts"
    return f"{_listed(watch.attributes)}, which scores {watch.scores[-1]:.3f}"
