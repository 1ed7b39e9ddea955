"""The review of a tracked selection: whether it still holds for a source's current rows."""

from dataclasses import dataclass, replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.decision_kind import with_decision_kind
from duckrough.search.drift.arrivals import Arrivals, digest, fingerprints
from duckrough.search.drift.notes import describe, listed
from duckrough.search.drift.reading import FEWEST_OBJECTS, Reading, with_decision
from duckrough.search.drift.side import Setting
from duckrough.search.drift.verdict import Inquiry
from duckrough.search.drift.watch import Watch
from duckrough.table.source import Source

__all__ = ["Review", "Watch", "review", "start"]


@dataclass(frozen=True)
class Review:
    watch: Watch  # For the next review.
    is_drifted: bool
    added: list[str]
    removed: list[str]
    note: str
    # The source has grown into its first answer, or into a better one. That is no alert.
    is_first: bool = False


def start(source: Source, options: Options, has_delta: bool, workers: Workers) -> Watch:
    """With no attributes yet, if the source has too few rows to judge."""
    return _first_watch(_first_reading(source, Setting(options, has_delta, workers)))


def review(
    watch: Watch, source: Source, options: Options, has_delta: bool, workers: Workers
) -> Review:
    """`options` are those of `start`. If the rows cannot be judged, a RoughError says why."""
    decision = source.find(watch.decision)
    if decision is None:
        raise RoughError(
            f"the source has lost its decision, {shown(watch.decision)}; bring that column back, "
            "or call rough_untrack and track it with another decision :="
        )
    kind = watch.decision_kind or options.decision_kind
    setting = Setting(with_decision(options, decision.name, kind), has_delta, workers)
    if watch.reference is None or watch.arrivals is None:
        reading = _first_reading(source, setting)
        first = _first_watch(reading)
        if reading.shortage is not None:
            note = f"No answer yet, as the source has {reading.shortage}."
            return Review(first, False, [], [], note)
        note = f"The first answer is {listed(first.attributes)}, and scores {first.scores[-1]:.3f}."
        return Review(first, False, first.attributes, [], note, is_first=True)
    reading = Reading.of(source, setting)
    reading.refuse_shortage("the source")
    return _later_review(_respelled(watch, source), reading)


def _first_reading(source: Source, setting: Setting) -> Reading:
    """A few rows cannot tell what kind a decision is, nor that it is no decision at all."""
    if source.size < FEWEST_OBJECTS:
        return Reading.of(source, setting)
    options = with_decision_kind(source, setting.options, setting.workers)
    return Reading.of(source, replace(setting, options=options))


def _first_watch(reading: Reading) -> Watch:
    options, objects = reading.setting.options, reading.objects
    decision = reading.fit.decision.name
    if reading.shortage is not None:
        return Watch(decision, None, [], [0.0], options.delta, objects)
    snapshot, selection = reading.snapshot, reading.selection
    prints = fingerprints(snapshot)
    return Watch(
        decision,
        options.decision_kind,
        reading.selected,
        selection.scores,
        selection.delta,
        objects,
        reference_objects=objects,
        reference_score=selection.scores[-1],
        reference=reading.sample,
        digest=digest(snapshot),
        arrivals=Arrivals.of(prints, np.zeros(snapshot.size)),
    )


def _later_review(watch: Watch, reading: Reading) -> Review:
    assert watch.arrivals is not None
    snapshot, number = reading.snapshot, watch.reviews + 1
    prints = fingerprints(snapshot)
    summary = digest(snapshot)
    if summary == watch.digest:
        note = f"No change: the rows are the same, and the answer is {listed(watch.attributes)}."
        return Review(replace(watch, objects=reading.objects), False, [], [], note)
    reviews = watch.arrivals.find(prints, number)
    inquiry = Inquiry(watch, reading, reviews)
    judged, moved = inquiry.without_moves()
    verdict = judged.verdict()
    names, unrest = verdict.attributes, verdict.unrest
    added = [name for name in names if name not in watch.attributes]
    removed = [name for name in watch.attributes if name not in names]
    if is_same := names == watch.attributes:
        scores, delta = inquiry.current.scores(names), watch.delta
    else:
        selection = reading.selection_of(names)
        scores, delta = selection.scores, selection.delta
    following = replace(
        watch,
        attributes=names,
        scores=scores,
        delta=delta,
        objects=reading.objects,
        reviews=number,
        digest=summary,
        unrest=unrest and replace(unrest, newcomers=unrest.newcomers + added),
        arrivals=Arrivals.of(prints, reviews),
    )
    has_settled = watch.unrest is not None and unrest is None
    if verdict.is_drifted or has_settled or inquiry.has_grown:
        following = replace(
            following,
            reference=judged.current.snapshot,
            reference_objects=reading.objects,
            reference_score=scores[-1],
        )
    old_score = scores[-1] if is_same else inquiry.current.score(inquiry.recipe).value
    note = describe(verdict, added, removed, moved, (watch.reference_score, old_score, scores[-1]))
    is_first = not (is_same or verdict.is_drifted)
    return Review(following, verdict.is_drifted, added, removed, note, is_first)


def _respelled(watch: Watch, source: Source) -> Watch:
    """With names as the source now writes them, since SQL ignores their case."""
    assert watch.reference is not None
    own = {column.name for column in source.columns}
    taken = own & {watch.decision, *watch.reference.names}

    def spelled(name: str) -> str:
        column = source.find(name)
        return name if column is None or column.name in taken else column.name

    return replace(
        watch,
        decision=spelled(watch.decision),
        attributes=[spelled(name) for name in watch.attributes],
        reference=replace(watch.reference, names=[spelled(name) for name in watch.reference.names]),
    )
