"""Does what was learned from the reference still hold for the later objects? See `judge`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from duckrough.drift.failures import (
    Verdict,
    failed_columns,
    failed_decision,
    lost_labels,
    new_class,
)
from duckrough.drift.reference import Reference
from duckrough.drift.score_test import ScoreTest, critical_value
from duckrough.drift.snapshot import NUMBERS, Snapshot
from duckrough.drift.terms import Term
from duckrough.errors import shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_FEWEST_LATER, _ONSET_STEP = 40, 1.5
_LATEST_MOVES = 40  # The periods in which a change of unit is looked for.


def judge(
    reference: Reference, snapshot: Snapshot, periods: Array, workers: Workers
) -> Verdict | None:
    """`periods` has a number for each object, which is higher for those that came later."""
    onsets = list(_onsets(periods))
    if snapshot.is_classes and not np.isin(reference.classes, snapshot.decisions).any():
        return new_class(reference, snapshot, periods, onsets)  # Nothing else can be compared.
    for failure in (failed_columns, failed_decision):
        if verdict := failure(reference, snapshot, periods, onsets):
            return verdict
    verdict = _changed_rule(reference, snapshot, periods, onsets, workers)
    is_another_unit = verdict is not None and any(
        _changed_rule(reference, undone, periods, onsets, workers) is None
        for undone in _without_moves(reference, snapshot, periods)
    )
    if verdict is None or is_another_unit:
        return new_class(reference, snapshot, periods, onsets)
    return verdict


def _changed_rule(
    reference: Reference, snapshot: Snapshot, periods: Array, onsets: list[int], workers: Workers
) -> Verdict | None:
    test = ScoreTest(reference, snapshot, periods, onsets, workers)
    if (finding := test.strongest(onsets)) is None:
        return lost_labels(reference, snapshot, periods, onsets)
    terms = test.causes(finding)
    sentence = f"What predicts has changed: {'; '.join(dict.fromkeys(map(_clause, terms)))}."
    return Verdict(finding.onset, sentence, (), [term.key.column for term in terms if term])


def _clause(term: Term | None) -> str:
    if term is None:
        return "the decision follows the same columns less, or in reverse"
    verb = "acts differently" if term.is_selected else "has begun to predict"
    return f"{shown(term.key.column)} {verb}"


def _onsets(periods: Array) -> Iterator[int]:
    """The periods in which a change may have begun: ever fewer going back, and then the first."""
    numbers, sizes = np.unique(periods, return_counts=True)
    needed = float(_FEWEST_LATER)
    for number, size in zip(numbers[:0:-1].tolist(), sizes[:0:-1].cumsum(), strict=True):
        if size >= needed:
            needed = size * _ONSET_STEP - math.sqrt(size)
            yield number
    yield int(numbers[0])


def _without_moves(reference: Reference, snapshot: Snapshot, periods: Array) -> Iterator[Snapshot]:
    """The objects with what may be a change of unit undone: in all columns, and then in one."""

    def undone(term: Term, cells: Array) -> tuple[float, Array]:
        parts = (periods >= onset for onset in np.unique(periods)[-_LATEST_MOVES:])
        moves = ((term.distance(cells[part]) * math.sqrt(part.sum()), part) for part in parts)
        strength, is_moved = max(moves, key=lambda move: move[0])
        cells = cells.copy()
        cells[is_moved] = term.moved_back(cells[is_moved])
        return 2 * strength, cells  # A share's standard error is at most half of 1 / sqrt(n).

    terms = [term for term in reference.terms if term.key.form == NUMBERS]
    moves = {term.key: undone(term, snapshot.cells(term.key)) for term in terms}
    moved = sorted(
        (key for key in moves if moves[key][0] > critical_value()), key=lambda key: -moves[key][0]
    )
    for keys in [moved, moved[:1]][: len(moved)]:
        snapshot_values = snapshot.values | {key: moves[key][1] for key in keys}
        yield replace(snapshot, values=snapshot_values)
    if reference.target is not None:
        strength, decisions = undone(reference.target, snapshot.decisions)
        if strength > critical_value():
            yield replace(snapshot, decisions=decisions)
