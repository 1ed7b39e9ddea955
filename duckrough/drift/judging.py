"""Does what was learned from the reference still hold for the later objects? See `judge`."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from duckrough.drift.reference import Feature, Reference
from duckrough.drift.residuals import Residuals, intercepts
from duckrough.drift.scan import SMALLEST_CHANGE, Scan, critical_value
from duckrough.drift.snapshot import NUMBERS, WORDS, Snapshot
from duckrough.errors import shown
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

DECISION = ""  # Among the names of what has failed.
STUCK_DECISION = "The feed has failed: the latest rows all have one decision."
# An *onset* is a period in which a change may have begun. The latest one that is tried has so many
# objects from there on, and each earlier one half as many again.
_FEWEST_LATER, _ONSET_STEP = 40, 1.5
_LATEST_MOVES = 40  # The periods in which a change of unit is looked for.
# A column has failed if this share of its usual values has turned NULL, or turned to one value.
_LOST, _STUCK = 0.25, 0.75
_DOUBT = 1e-3  # No class is less likely than this, so that no one object decides.


@dataclass(frozen=True)
class Verdict:
    onset: int  # The first period with objects from after the change.
    sentence: str
    failed: Sequence[str] = ()
    blamed: Sequence[str] = ()  # The columns whose effect has changed.


@dataclass(frozen=True)
class _Case:
    reference: Reference
    snapshot: Snapshot
    periods: Array
    onsets: list[int]
    reported: Collection[str]
    workers: Workers

    def has_moved(self, onset: int) -> bool:
        """Whether the inputs have. The reference then cannot say how common a decision is."""
        later = self.snapshot.take(np.flatnonzero(self.periods >= onset))
        return any(own.has_moved(later.cells(own.key)) for own in self.reference.inputs)


def judge(
    reference: Reference,
    snapshot: Snapshot,
    periods: Array,
    workers: Workers,
    reported: Collection[str] = (),
) -> Verdict | None:
    """`periods` is higher for objects that came later. `reported` names what failed before."""
    case = _Case(reference, snapshot, periods, list(_onsets(periods)), reported, workers)
    if snapshot.is_classes and not np.isin(reference.target.words, snapshot.decisions).any():
        return _new_class(case)  # Nothing else can be compared.
    if verdict := _failed_columns(case) or _stuck_decision(case):
        return verdict
    # A changed rule is only told if no change of unit explains it.
    verdict = _changed_rule(case, with_causes=True)
    if verdict is None or not all(map(_changed_rule, _without_moves(case))):
        return _new_class(case)
    return verdict


def _failed_columns(case: _Case) -> Verdict | None:
    """Selected columns that have turned NULL or got stuck, as they never did in the reference."""
    found = {}
    for own in case.reference.inputs[: case.reference.selected]:
        name, profile = own.key.column, own.profile
        if name in case.reported or own.key.form not in (NUMBERS, WORDS):
            continue
        for onset in case.onsets[::-1]:
            cells = own.coded(case.snapshot.cells(own.key)[case.periods >= onset])
            value, share, most = profile.jump(cells) or (0, 0, 1)
            # A new value that floods a column, such as -999, stands for NULL, and has its bar.
            is_placeholder = not (own.is_words or profile.is_series or value in profile.common)
            is_placeholder &= share > 2 * profile.shares[1].max(initial=0)
            is_calm = profile.is_series and most > 1 - _STUCK  # Rain may be 0 for weeks.
            present = 1 - profile.most_missing
            if profile.has_turned_missing(cells, min(_LOST, _STUCK * present)):
                found[name] = onset, f"{shown(name)} has turned NULL"
            elif not is_calm and share - most > (_LOST if is_placeholder else _STUCK) * (1 - most):
                found[name] = onset, f"{shown(name)} is stuck"
    if not found:
        return None
    starts, clauses = zip(*found.values(), strict=True)
    return Verdict(max(starts), f"The feed has failed: {', and '.join(clauses)}.", list(found))


def _stuck_decision(case: _Case) -> Verdict | None:
    """One decision in all later objects, though their values are as ever and those before vary."""
    decisions, periods = case.snapshot.decisions, case.periods
    for onset, previous in pairwise(case.onsets):
        later = decisions[periods >= onset]
        if DECISION in case.reported or (later != later[0]).any() or case.has_moved(onset):
            break
        others = np.mean(decisions[(previous <= periods) & (periods < onset)] != later[0])
        # Where n objects are expected, a count of 0 has a squared z-score of n.
        expected = others * len(later) / case.reference.design_effect
        if expected > critical_value(len(case.onsets)) ** 2:
            return Verdict(onset, STUCK_DECISION, [DECISION])
    return None


def _new_class(case: _Case) -> Verdict | None:
    """Classes that the reference lacks, and that are too common to have missed it by chance."""
    reference, snapshot = case.reference, case.snapshot
    is_new = snapshot.is_classes & ~np.isin(snapshot.decisions, reference.target.words)
    for onset in case.onsets:
        later = is_new[case.periods >= onset]
        surprise = later.sum() * math.log1p(reference.size / len(later)) / reference.design_effect
        if later.mean() > SMALLEST_CHANGE and 2 * surprise > critical_value(len(case.onsets)) ** 2:
            return Verdict(onset, "What predicts has changed: the decision has a new class.")
    return None


def _changed_rule(case: _Case, with_causes: bool = False) -> Verdict | None:
    reference = case.reference
    scan = Scan(reference, case.snapshot, case.periods, case.onsets, case.workers)
    if (finding := scan.strongest()) is None:
        return _lost_labels(case, scan.residuals)
    causes = scan.causes(finding) if with_causes else []
    names = {at: reference.features[at].key.column for at in causes if at is not None}
    begun = [at for at in names if at not in reference.used]
    verbs = dict.fromkeys(names, "acts differently") | dict.fromkeys(begun, "has begun to predict")
    weaker = "the decision follows the same columns less, or in reverse"
    clauses = (weaker if at is None else f"{shown(names[at])} {verbs[at]}" for at in causes)
    sentence = f"What predicts has changed: {'; '.join(dict.fromkeys(clauses))}."
    return Verdict(finding.onset, sentence, (), list(names.values()))


def _lost_labels(case: _Case, residuals: Residuals) -> Verdict | None:
    """Whether some of one class is recorded as the other, by a ratio of likelihoods.

    That scales the class's probability. A class that gets rarer has its odds scaled instead.
    """
    reference, likelihood = case.reference, residuals.likelihood
    if likelihood.link != "logit" or reference.reported is not None:
        return None
    totals = residuals.model_totals - reference.overfit * residuals.totals
    flags, is_second = intercepts(case.snapshot, case.periods), likelihood.truth > 0
    # Objects with the same intercepts are a part, which has its own rate under each hypothesis.
    parts = np.unique(2.0 ** np.arange(len(flags)) @ flags, return_inverse=True)[1]

    def pooled(values: Array) -> Array:
        return np.bincount(parts, values)[parts]

    def nats(expected: Array, is_member: Array) -> Array:
        return np.log(np.maximum(np.where(is_member, expected, 1 - expected), _DOUBT))

    # Flags of 4 make the prior on a part's odds so wide that it holds them back no more.
    of_parts = np.equal.outer(np.arange(parts.max() + 1), parts) * 4.0
    rarer = nats(Residuals(likelihood, totals, of_parts).means[:, 0], is_second)
    found, chances = [], likelihood.means(totals)[:, 0]
    for is_member, expected in ((is_second, chances), (~is_second, 1 - chances)):
        kept = np.minimum(pooled(is_member) / (pooled(expected) + _DOUBT), 1 - _LOST)
        ratios = (nats(kept * expected, is_member) - rarer) * likelihood.weights
        found += [(ratios[case.periods >= onset].sum(), onset) for onset in case.onsets]
    ratio, onset = max(found)
    if 2 * ratio / reference.design_effect < critical_value(len(found)) ** 2:
        return None
    sentence = "The feed has failed: some of one class is recorded as the other."
    return None if case.has_moved(onset) else Verdict(onset, sentence)


def _onsets(periods: Array) -> Iterator[int]:
    """The latest first. They lie ever further apart, and the last is the first period."""
    numbers, sizes = np.unique(periods, return_counts=True)
    needed = float(_FEWEST_LATER)
    for number, size in zip(numbers[:0:-1].tolist(), sizes[:0:-1].cumsum(), strict=True):
        if size >= needed:
            needed = size * _ONSET_STEP - math.sqrt(size)
            yield number
    yield int(numbers[0])


def _without_moves(case: _Case) -> Iterator[_Case]:
    """The objects with what may be a change of unit undone: in all columns, and then in one."""
    snapshot, periods, target = case.snapshot, case.periods, case.reference.target

    def undone(own: Feature, cells: Array) -> tuple[float, Array]:
        """How surely the numbers have moved, in standard errors, and the same moved back."""
        parts = (periods >= onset for onset in np.unique(periods)[-_LATEST_MOVES:])
        moves = ((own.profile.distance(cells[at]) * math.sqrt(at.sum()), at) for at in parts)
        strength, is_moved = max(moves, key=lambda move: move[0])
        cells = cells.copy()
        cells[is_moved] = own.moved_back(cells[is_moved])
        return 2 * strength, cells  # A share's standard error is at most half of 1 / sqrt(n).

    numbers = (own for own in case.reference.features if own.key.form == NUMBERS)
    moves = {own.key: undone(own, snapshot.cells(own.key)) for own in numbers}
    moved = [key for key, (strength, _) in moves.items() if strength > critical_value()]
    moved.sort(key=lambda key: -moves[key][0])
    for keys in [moved, moved[:1]][: len(moved)]:
        values = snapshot.values | {key: moves[key][1] for key in keys}
        yield replace(case, snapshot=replace(snapshot, values=values))
    if not target.is_words and (move := undone(target, snapshot.decisions))[0] > critical_value():
        yield replace(case, snapshot=replace(snapshot, decisions=move[1]))
