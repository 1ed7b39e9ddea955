"""The review of a tracked selection: whether it still holds for a source's current rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.search.decision_kind import with_decision_kind
from duckrough.search.drift.arrivals import Arrivals, fingerprints
from duckrough.search.drift.reading import FEWEST_OBJECTS, Reading, with_decision
from duckrough.search.drift.side import Setting
from duckrough.search.drift.verdict import Inquiry
from duckrough.search.drift.watch import Watch
from duckrough.table.source import Source

__all__ = ["Review", "Watch", "review", "start"]

_MOST_NAMED = 8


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
            return Review(first, False, [], [], f"No answer yet: it has {reading.shortage}.")
        note = f"The first answer is {_listed(first.attributes)}, which scores {_score(first)}."
        return Review(first, False, first.attributes, [], note, is_first=True)
    reading = Reading(source, setting)
    reading.refuse_shortage("the source")
    return _later_review(_respelled(watch, source), reading)


def _first_reading(source: Source, setting: Setting) -> Reading:
    """A few rows cannot tell what kind a decision is, nor that it is no decision at all."""
    if source.size < FEWEST_OBJECTS:
        return Reading(source, setting)
    options = with_decision_kind(source, setting.options, setting.workers)
    return Reading(source, replace(setting, options=options))


def _first_watch(reading: Reading) -> Watch:
    options, objects = reading.setting.options, _objects(reading)
    decision = reading.encoded.fit.decision.name
    if reading.shortage is not None:
        return Watch(decision, None, [], [0.0], options.delta, objects)
    snapshot, selection = reading.snapshot, reading.selection
    return Watch(
        decision,
        options.decision_kind,
        reading.selected,
        selection.scores,
        selection.delta,
        objects,
        reference_objects=objects,
        reference=snapshot.take(snapshot.drawn()),
        arrivals=Arrivals.of(fingerprints(snapshot), np.zeros(snapshot.size)),
    )


def _later_review(watch: Watch, reading: Reading) -> Review:
    assert watch.reference is not None and watch.arrivals is not None
    snapshot, number, objects = reading.snapshot, watch.reviews + 1, _objects(reading)
    prints = fingerprints(snapshot)
    reviews = watch.arrivals.find(prints, number)
    inquiry = Inquiry(watch, reading, reviews, objects)
    verdict = inquiry.verdict()
    names, is_renewed = verdict.attributes, verdict.is_drifted or inquiry.has_grown
    is_fresh = names == reading.selected
    following = replace(
        watch,
        attributes=names,
        scores=reading.selection.scores if is_fresh else inquiry.current.scores(names),
        delta=watch.delta if names == watch.attributes else reading.selection.delta,
        objects=objects,
        reviews=number,
        reference_objects=objects if is_renewed else watch.reference_objects,
        unrest=verdict.unrest,
        reference=snapshot.take(snapshot.drawn()) if is_renewed else watch.reference,
        arrivals=Arrivals.of(prints, reviews),
    )
    added = [name for name in names if name not in watch.attributes]
    removed = [name for name in watch.attributes if name not in names]
    is_first = not verdict.is_drifted and bool(added or removed)
    before, after = inquiry.scores
    changes = [
        f"{verb} {_listed(part)}" for verb, part in (("added", added), ("removed", removed)) if part
    ]
    course = f"from {before:.3f} to {after:.3f}"
    if changes:
        cause = "The source has grown" if is_first else "What predicts has changed"
        note = (
            f"{cause}: {'; '.join(changes)}; the score of the earlier answer went {course}, "
            f"and the new answer scores {_score(following)}."
        )
    elif verdict.is_drifted:
        latest = f" on the latest {verdict.latest:,} rows" if verdict.latest else ""
        note = (
            f"The decision follows {_listed(names)} less than it did{latest}: the score of all "
            f"rows went {course}, and no other column does better yet."
        )
    else:
        note = f"No change: the answer is still {_listed(names)}, and its score went {course}."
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


def _objects(reading: Reading) -> int:
    population, rows = reading.source.population, reading.encoded.rows
    return len(rows) if population is None else round(float(population.weights()[rows].sum()))


def _score(watch: Watch) -> str:
    return f"{watch.scores[-1]:.3f}"


def _listed(names: Sequence[str]) -> str:
    words = [shown(name) for name in names[:_MOST_NAMED]] or ["empty"]
    if len(names) > _MOST_NAMED:
        words.append(f"{len(names) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
