"""Changes, such as a broken feed, that a regression would take for other values or shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from duckrough.drift.reference import Reference, levels
from duckrough.drift.regression import chances
from duckrough.drift.score_test import SMALLEST_CHANGE, critical_value
from duckrough.drift.snapshot import NUMBERS, WORDS, Snapshot
from duckrough.drift.terms import idle_shares
from duckrough.errors import shown
from duckrough.runtime.arrays import Array

# Of what was in use, the share that must have turned NULL or got lost, or have turned to one value.
_LOST, _STUCK = 0.25, 0.75
_DOUBT = 1e-3  # No class is less likely than this.
_NEWTON_STEPS = 10


@dataclass(frozen=True)
class Verdict:
    onset: int  # The first period with objects from after the change.
    sentence: str
    failed: Sequence[str] = ()
    blamed: Sequence[str] = ()  # The columns whose effect has changed.


def failed_columns(
    reference: Reference, snapshot: Snapshot, periods: Array, onsets: list[int]
) -> Verdict | None:
    """Selected columns that have turned NULL or got stuck, as they never did in the reference."""
    terms = [term for term in reference.terms if term.is_selected and term.key in snapshot.values]
    least, found = critical_value(2 * len(terms) * len(onsets)), {}
    for term in (term for term in terms if term.key.form in (NUMBERS, WORDS)):
        kinds = (term.missing, _LOST, "has turned NULL"), (term.repeated, _STUCK, "is stuck")
        for onset in onsets[::-1]:
            cells = snapshot.values[term.key][periods >= onset]
            for share, (usual, part, words) in zip(idle_shares(cells), kinds, strict=True):
                chance = least * math.sqrt(max(usual * (1 - usual), 1 / len(cells)) / len(cells))
                if share - usual > max(part * (1 - usual), chance):
                    found[term.key.column] = onset, f"{shown(term.key.column)} {words}"
    if not found:
        return None
    starts, clauses = zip(*found.values(), strict=True)
    return Verdict(max(starts), f"The feed has failed: {', and '.join(clauses)}.", list(found))


def failed_decision(
    reference: Reference, snapshot: Snapshot, periods: Array, onsets: list[int]
) -> Verdict | None:
    """One decision in all later objects, though their values are as ever and those before vary."""
    for onset, previous in pairwise(onsets):
        later = snapshot.take(np.flatnonzero(periods >= onset))
        if np.ptp(later.decisions) or _have_moved(reference, later):
            break
        before = snapshot.decisions[(previous <= periods) & (periods < onset)]
        others = np.mean(before != later.decisions[0])
        # Where n objects are expected, a count of 0 has a squared z-score of n.
        if others * later.size / reference.design_effect > critical_value(len(onsets)) ** 2:
            return Verdict(onset, "The feed has failed: the latest rows all have one decision.")
    return None


def new_class(
    reference: Reference, snapshot: Snapshot, periods: Array, onsets: list[int]
) -> Verdict | None:
    """Classes that the reference lacks, and that are too common to have missed it by chance."""
    is_new = snapshot.is_classes & ~np.isin(snapshot.decisions, reference.all_classes)
    for onset in onsets:
        later = is_new[periods >= onset]
        surprise = later.sum() * math.log1p(reference.size / len(later)) / reference.design_effect
        if later.mean() > SMALLEST_CHANGE and 2 * surprise > critical_value(len(onsets)) ** 2:
            return Verdict(onset, "What predicts has changed: the decision has a new class.")
    return None


def lost_labels(
    reference: Reference, snapshot: Snapshot, periods: Array, onsets: list[int]
) -> Verdict | None:
    """Whether some of one class is recorded as the other, by a ratio of likelihoods.

    That scales the class's probability. A class that gets rarer has its odds scaled instead.
    """
    if len(reference.classes) != 1:
        return None
    (posterior,), features = reference.posteriors, reference.features(snapshot)[0]
    centered = features - features.mean(axis=1, keepdims=True)
    doubt = (centered * (np.linalg.inv(posterior.precision) @ centered)).sum(axis=0)
    linear = posterior.mean @ features / np.sqrt(1 + math.pi / 8 * doubt)  # After MacKay.
    flags, is_first = levels(snapshot, periods), reference.observed(snapshot)[0] > 0
    parts = np.unique(2.0 ** np.arange(len(flags)) @ flags, return_inverse=True)[1]

    def pooled(values: Array) -> Array:
        return np.bincount(parts, values)[parts]

    def likelihood(expected: Array, is_member: Array) -> Array:
        return np.log(np.maximum(np.where(is_member, expected, 1 - expected), _DOUBT))

    shifted = linear
    for _ in range(_NEWTON_STEPS):
        rarer = chances(shifted)
        step = pooled(is_first - rarer) / (pooled(rarer * (1 - rarer)) + _DOUBT)
        shifted = shifted + step.clip(-1, 1)
    found = []
    for is_member, expected in ((is_first, chances(linear)), (~is_first, chances(-linear))):
        kept = np.minimum(pooled(is_member) / (pooled(expected) + _DOUBT), 1 - _LOST)
        ratios = likelihood(kept * expected, is_member) - likelihood(chances(shifted), is_first)
        found += [(ratios[periods >= onset].sum(), onset) for onset in onsets]
    ratio, onset = max(found)
    if 2 * ratio / reference.design_effect < critical_value(len(found)) ** 2:
        return None
    if _have_moved(reference, snapshot.take(np.flatnonzero(periods >= onset))):
        return None
    return Verdict(onset, "The feed has failed: some of one class is recorded as the other.")


def _have_moved(reference: Reference, later: Snapshot) -> bool:
    """Then the reference cannot say how common each decision should be."""
    selected = (term for term in reference.terms if term.is_selected)
    return any(term.has_moved(later.cells(term.key)) for term in selected)
