"""The review of a tracked selection: whether it still holds for a source's current rows.

`arrivals` has for each object the review that first saw it. After an alert, a change is *passing
through* for as long as the source still has objects from before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.drift.arrivals import Arrivals
from duckrough.drift.judging import STUCK_DECISION, Verdict
from duckrough.drift.monitor import Monitor
from duckrough.drift.reference import Reference
from duckrough.drift.scan import critical_value
from duckrough.drift.snapshot import FeatureKey
from duckrough.drift.window import Shortage, Window
from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array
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
    if window.snapshot.digest == monitor.digest:
        note = f"No change: the rows are the same, and the answer is {_answer(monitor)}."
        return Review(replace(monitor, objects=window.objects), "folded", note)
    monitor, old = replace(monitor, reviews=monitor.reviews + 1), monitor.attributes
    now, is_pooled = Arrivals.of(window, monitor.keys, key), source.population is not None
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
    edits = f"; added {_listed(added)}" if added else ""
    edits += f"; removed {_listed(removed)}" if removed else ""
    answer = f"The answer is {_answer(monitor)}{edits}."
    if verdict is not None:
        return Review(monitor, "drifted", f"{verdict.sentence} {answer}")
    is_passing = monitor.since or monitor.updating
    state = "The last change is still passing through" if is_passing else "No alert"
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
    failed = [*monitor.failed, *verdict.failed]
    monitor = replace(monitor, alerted_at=monitor.reviews, failed=failed)
    is_later, earlier = arrivals >= verdict.onset, monitor.reference
    if is_later.all():  # The rows were changed in place, or all at once.
        left = 0 if is_changed.all() or not is_changed.any() else len(arrivals)
        monitor = replace(monitor, attributes=window.selected, since=0, updating=left)
        return _with_reference(monitor, window, arrivals, earlier)
    monitor = replace(monitor, attributes=names, since=verdict.onset, updating=0)
    later = window.take(np.flatnonzero(is_later))
    if not later.is_enough:  # Once a stuck decision is mended, the same reference holds.
        kept = earlier if verdict.sentence == STUCK_DECISION else None
        return replace(monitor, since=monitor.reviews + 1, reference=kept, learned_from=0)
    new = [name for name in later.selected if name not in names]
    if not _leads(later, names + new, names):
        new = [name for name in new if name in verdict.blamed]
    monitor = replace(monitor, attributes=_joined(later, names, new))
    return _with_reference(monitor, later, arrivals[is_later], earlier, is_later.mean())


def _joined(later: Window, old: list[str], new: list[str]) -> list[str]:
    """Both lists, unless that is more than `max_attributes` allows."""
    names, most = list(dict.fromkeys(old + new)), later.fit.options.max_attributes
    return names if most is None or len(names) <= most else later.selected


def _while_updating(monitor: Monitor, window: Window, arrivals: Array) -> Monitor:
    """Nothing shows which rows a change in place has reached, so the answer follows them all."""
    monitor = replace(monitor, attributes=window.selected)
    if not monitor.updating or (earlier := monitor.reference) is None:
        return _with_reference(monitor, window, arrivals)
    if window.judge(replace(earlier, reported=None), arrivals, monitor.failed) is None:
        return monitor
    return _with_reference(monitor, window, arrivals, earlier)  # The change has gone further.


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
    has_doubled = window.objects * is_later.mean() >= 2 * monitor.learned_from
    is_due = bool(monitor.alerted_at) or has_doubled
    if reference is not None and not is_due:
        # It is also due if the reference's objects have gone, and the others have other values.
        moves = (own.has_moved(later.snapshot.cells(own.key)) for own in reference.features)
        is_due = np.mean(arrivals > monitor.learned_at) >= _NEARLY_ALL and any(moves)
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
    """Learns from a window that is this `share` of the source.

    Given the `earlier` reference, the new one remembers the change that was just reported.
    """
    reference = window.learn(monitor.attributes, arrivals, earlier)
    objects = round(window.objects * share)
    if earlier is None:
        monitor = replace(monitor, alerted_at=0, failed=[])
    return replace(monitor, reference=reference, learned_at=monitor.reviews, learned_from=objects)


def _concluded(monitor: Monitor, window: Window, arrivals: Array, key: Sequence[str]) -> Monitor:
    attributes = list(window.snapshot.values)
    return replace(
        monitor,
        keys=attributes,
        seen=Arrivals.of(window, attributes, key)._replace(reviews=arrivals),
        scores=window.scores(monitor.attributes),
        objects=window.objects,
        roles={**monitor.roles, **window.roles},
        digest=window.snapshot.digest,
    )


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
