"""The review of a tracked selection: whether it still holds for a source's current rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.drift.arrivals import Arrivals
from duckrough.drift.judging import STUCK_DECISION, Verdict
from duckrough.drift.monitor import Monitor
from duckrough.drift.reference import Reference
from duckrough.drift.scan import critical_value
from duckrough.drift.snapshot import FeatureKey, Snapshot, key_numbers
from duckrough.drift.window import Shortage, Window
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.runtime.hashing import row_hashes
from duckrough.runtime.workers import Workers
from duckrough.table.decision import find_decision
from duckrough.table.source import Source

_NEARLY_ALL = 0.95  # With this share of newer objects, the reference's own have gone.


@dataclass(frozen=True)
class Review:
    monitor: Monitor  # For the next review.
    action: str  # 'drifted' for an alert, 'rebuilt' for another answer without one, or 'folded'
    note: str


def start(source: Source, options: Options, workers: Workers, key: Sequence[str] = ()) -> Review:
    """With no attributes yet, if there are too few rows to judge. `key` is a primary key."""
    try:
        window = Window.of(source, options, workers, {}, "the source")
    except Shortage as shortage:
        waiting = Monitor(find_decision(source, options)[0].name, objects=source.size)
        return Review(waiting, "folded", f"No answer yet, as {shortage}.")
    fit, arrivals = window.fit, np.zeros(window.table.size, np.int32)
    monitor = Monitor(fit.decision.name, fit.options.decision_kind, window.selected)
    monitor = _concluded(_with_reference(monitor, window, arrivals), window, arrivals, key)
    return Review(monitor, "rebuilt", f"The first answer is {_answer(monitor)}.")


def review(
    monitor: Monitor, source: Source, options: Options, workers: Workers, key: Sequence[str] = ()
) -> Review:
    """`options` are those of `start`. If the rows cannot be judged, a RoughError says why."""
    if source.find(monitor.decision) is None:
        raise RoughError(
            f"the source has lost its decision, {shown(monitor.decision)}; bring that column back, "
            "or call rough_untrack and track it with another decision :="
        )
    monitor = _respelled(monitor, source)
    options = replace(options, decision=monitor.decision)
    if monitor.decision_kind is None:
        return start(source, options, workers, key)
    options = replace(options, decision_kind=monitor.decision_kind)
    window = Window.of(source, options, workers, monitor.roles, "the source")
    if _digest(window.snapshot) == monitor.digest:
        note = f"No change: the rows are the same, and the answer is {_answer(monitor)}."
        return Review(replace(monitor, objects=window.objects), "folded", note)
    monitor, old = replace(monitor, reviews=monitor.reviews + 1), monitor.attributes
    now, is_pooled = _identities(window, monitor.keys, key), source.population is not None
    arrivals, is_updated = monitor.seen.followed(now, monitor.reviews, is_pooled)
    is_changed = is_updated | (arrivals == monitor.reviews)
    if (verdict := _verdict(monitor, window, arrivals)) is not None:
        monitor = _after_alert(monitor, window, arrivals, is_changed, verdict)
    elif monitor.updating:
        left = monitor.updating - int(is_changed.sum()) if is_updated.any() else 0
        monitor = _while_updating(replace(monitor, updating=max(left, 0)), window, arrivals)
    else:
        monitor = _without_alert(monitor, window, arrivals)
    monitor = _concluded(monitor, window, arrivals, key)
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
    state = (
        "The last change is still passing through"
        if monitor.since or monitor.updating
        else "No alert"
    )
    return Review(monitor, "rebuilt" if edits else "folded", f"{state}. {answer}")


def _verdict(monitor: Monitor, window: Window, arrivals: Array) -> Verdict | None:
    if gone := [name for name in monitor.attributes if window.source.find(name) is None]:
        sentence = f"The feed has failed: the source has lost {_listed(gone)}."
        return Verdict(int(arrivals.min()), sentence, gone)
    objects = np.flatnonzero(arrivals >= monitor.since)
    if monitor.reference is None or not len(objects):
        return None
    return window.take(objects).judge(monitor.reference, arrivals[objects], monitor.failed)


def _after_alert(
    monitor: Monitor, window: Window, arrivals: Array, is_changed: Array, verdict: Verdict
) -> Monitor:
    """The objects from the onset on are the next reference, though some may be from before it."""
    names = [name for name in monitor.attributes if name not in verdict.failed]
    monitor = replace(
        monitor, alerted_at=monitor.reviews, failed=[*monitor.failed, *verdict.failed]
    )
    is_later, earlier = arrivals >= verdict.onset, monitor.reference
    if is_later.all():  # The rows were changed in place, or all at once.
        left = 0 if is_changed.all() or not is_changed.any() else len(arrivals)
        monitor = replace(monitor, attributes=window.selected, since=0, updating=left)
        return _with_reference(monitor, window, arrivals, earlier)
    monitor = replace(monitor, attributes=names, since=verdict.onset, updating=0)
    later = window.take(np.flatnonzero(is_later))
    if not later.is_enough:  # Decisions that come back can be held against the same reference.
        kept = earlier if verdict.sentence == STUCK_DECISION else None
        return replace(monitor, since=monitor.reviews + 1, reference=kept, learned_from=0)
    new = [name for name in later.selected if name not in names]
    if not _leads(later, names + new, names):
        new = [name for name in new if name in verdict.blamed]
    monitor = replace(monitor, attributes=_joined(later, names, new))
    return _with_reference(monitor, later, arrivals[is_later], earlier, is_later.mean())


def _joined(later: Window, old: list[str], new: list[str]) -> list[str]:
    names, most = list(dict.fromkeys(old + new)), later.fit.options.max_attributes
    return names if most is None or len(names) <= most else later.selected


def _while_updating(monitor: Monitor, window: Window, arrivals: Array) -> Monitor:
    """Nothing shows which rows a change in place has reached, so the answer follows them all."""
    monitor = replace(monitor, attributes=window.selected)
    if not monitor.updating or (earlier := monitor.reference) is None:
        return _with_reference(monitor, window, arrivals)
    has_gone_on = (
        window.judge(replace(earlier, reported=None), arrivals, monitor.failed) is not None
    )
    return _with_reference(monitor, window, arrivals, earlier) if has_gone_on else monitor


def _without_alert(monitor: Monitor, window: Window, arrivals: Array) -> Monitor:
    """The answer and the reference are renewed once there is much more to learn from."""
    since = monitor.alerted_at + 1 if monitor.alerted_at and monitor.since else monitor.since
    is_later = arrivals >= since
    if since and is_later.all():
        monitor = replace(monitor, attributes=window.selected, since=0)
        return _with_reference(monitor, window, arrivals)
    later = window.take(np.flatnonzero(is_later)) if since else window
    if not later.is_enough:
        return monitor
    reference, columns = monitor.reference, set()
    is_due = (
        bool(monitor.alerted_at) or window.objects * is_later.mean() >= 2 * monitor.learned_from
    )
    if reference is not None and not is_due:
        is_due = _is_outdated(reference, later.snapshot, arrivals > monitor.learned_at)
        columns = set(later.table.names) - {own.key.column for own in reference.features}
        if not (is_due or columns):
            return monitor
    fresh, old = later.selected, monitor.attributes
    is_settled = since and is_later.mean() > 0.5
    # The few objects since a change need not prove again what has long been known to predict.
    joined = _joined(later, old, fresh)
    wanted = joined if since and not is_settled and _leads(later, joined, fresh, 1) else fresh
    if is_settled or ((is_due or columns & set(fresh)) and _leads(later, wanted, old)):
        monitor = replace(monitor, attributes=wanted)
    # Until a change has passed, the answer may hold columns that the later objects do not need.
    used = replace(monitor, since=since, attributes=fresh if since else monitor.attributes)
    renewed = _with_reference(used, later, arrivals[is_later], share=is_later.mean())
    return replace(renewed, attributes=monitor.attributes)


def _is_outdated(reference: Reference, snapshot: Snapshot, is_newer: Array) -> bool:
    """Whether the reference's objects have gone, and the others have other values."""
    pairs = ((own, snapshot.cells(own.key)) for own in reference.features)
    return bool(is_newer.mean() >= _NEARLY_ALL) and any(
        own.has_moved(cells) for own, cells in pairs
    )


def _leads(window: Window, new: list[str], old: list[str], errors: float | None = None) -> bool:
    """Whether the new columns predict better by so many standard errors, or beyond doubt."""
    if set(new) <= set(old):
        return False
    lead = window.ablation(new).whole.terms - window.ablation(old).whole.terms
    return window.model.table.blocks.mean(lead).strength > (errors or critical_value())


def _with_reference(
    monitor: Monitor,
    window: Window,
    arrivals: Array,
    earlier: Reference | None = None,
    share: float = 1.0,
) -> Monitor:
    """Learns a reference. Given the `earlier` one, it remembers the change just reported."""
    reference, objects = window.learn(monitor.attributes, arrivals, earlier), window.objects
    if earlier is None:
        monitor = replace(monitor, alerted_at=0, failed=[])
    return replace(
        monitor,
        reference=reference,
        learned_at=monitor.reviews,
        learned_from=round(objects * share),
    )


def _identities(window: Window, attributes: list[FeatureKey], key: Sequence[str]) -> Arrivals:
    """Without a primary key, a column that is no attribute and never repeats serves as one."""
    source, snapshot, rows = window.source, window.snapshot, window.rows
    named = [own for own in source.columns if own.kind != "other"]
    unused = (own for own in named if window.fit.roles[own.name].role == "ignored")
    choices = [
        [own for own in named if own.name in key],
        *([own] for own in unused if not own.is_temporal),
    ]
    hashes = (
        row_hashes((key_numbers(own.on_rows(rows)) for own in each), len(rows)) for each in choices
    )
    keys = next((own for own in hashes if len(np.unique(own)) == len(rows)), np.zeros(0, np.uint64))
    contents = snapshot.fingerprints(attributes)
    cells = [snapshot.decisions, *map(snapshot.cells, attributes)]
    versions = row_hashes(cells, len(rows)).astype(np.uint32)
    return Arrivals(keys, contents, versions, source.positions[rows], rows[:0])


def _concluded(monitor: Monitor, window: Window, arrivals: Array, key: Sequence[str]) -> Monitor:
    attributes = list(window.snapshot.values)
    return replace(
        monitor,
        keys=attributes,
        seen=_identities(window, attributes, key)._replace(reviews=arrivals),
        scores=window.scores(monitor.attributes),
        objects=window.objects,
        roles={**monitor.roles, **window.roles},
        digest=_digest(window.snapshot),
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

    def rekeyed(key: FeatureKey) -> FeatureKey:
        return key._replace(column=spelled(key.column))

    if (reference := monitor.reference) is not None:
        features = [own._replace(key=rekeyed(own.key)) for own in reference.features]
        reference = replace(reference, features=features)
    return replace(
        monitor,
        decision=spelled(monitor.decision),
        attributes=list(map(spelled, monitor.attributes)),
        roles={spelled(name): role for name, role in monitor.roles.items()},
        keys=list(map(rekeyed, monitor.keys)),
        reference=reference,
    )


def _listed(names: list[str]) -> str:
    return ", ".join(map(shown, names))


def _answer(monitor: Monitor) -> str:
    if not monitor.attributes:
        return "that no column predicts"
    return f"{_listed(monitor.attributes)}, which scores {monitor.scores[-1]:.3f}"
