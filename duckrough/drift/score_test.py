"""Rao's score test of one regression for all objects, against one that differs from an onset on.

A direction is a way to differ. Only its part that the one regression cannot imitate counts, so
values that the reference did not have are no evidence, and neither is a class's share.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from duckrough.drift.reference import Reference, levels
from duckrough.drift.regression import Regression
from duckrough.drift.snapshot import Snapshot
from duckrough.drift.terms import PROBES, Term
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

FALSE_ALARMS = 1e-3  # For each review,
_KINDS = 3  # in equal parts for a failed feed, effects that fade, and any others.
SMALLEST_CHANGE = 0.02  # The share of the decision's uncertainty that a change must explain.
_MOST_CAUSES = 5
_SURE = 6.0  # In log-odds or standard deviations. To be further out says no more.


def bar(comparisons: int = 1) -> float:
    """In standard errors, by Bonferroni's rule."""
    return -NormalDist().inv_cdf(FALSE_ALARMS / _KINDS / max(comparisons, 1))


class Sign(NamedTuple):
    strength: float  # In standard errors.
    onset: int
    direction: int


class ScoreTest:
    def __init__(
        self,
        reference: Reference,
        snapshot: Snapshot,
        periods: Array,
        onsets: list[int],
        workers: Workers,
    ) -> None:
        self._reference, self._blocks, self._periods = reference, snapshot.blocks, periods
        self._workers, self._observed = workers, reference.observed(snapshot)
        own, spans = reference.features(snapshot)
        steps = np.less_equal.outer(onsets, periods)
        self._features = np.vstack([own, steps, levels(snapshot, periods)])
        selected = [term for term in reference.terms if term.is_selected]
        probed = [term for term in reference.terms for _ in range(PROBES)]
        self._owners: list[Term | None] = [None, *selected, *probed]
        self._summed = 1 + len(selected)  # These mean the same in each channel.
        comparisons = self._summed, 2 * len(probed) * len(self._observed)
        self._bars = [bar(count * len(onsets)) for count in comparisons]
        self._forgiven: list[Sign] = []
        self._fits = self._fitted([])
        probes = own[[span.start + probe for span in spans for probe in range(PROBES)]]
        unselected = [np.r_[span] for span in spans[len(selected) :]]
        whole = np.delete(np.arange(len(own)), np.concatenate([[0], *unselected]))
        self._directions: list[Array] = []  # For each channel [direction, object].
        self._overfits = []
        for (mean, _), fit in zip(reference.beliefs, self._fits, strict=True):
            # The prediction as a whole may get weaker, or the effect of one selected term.
            parts = [whole, *(np.r_[span] for span in spans[: len(selected)])]
            weaker = np.array([-mean[part] @ own[part] for part in parts])
            weaker[0] -= mean[0]
            self._directions.append(np.vstack([weaker.clip(-_SURE, _SURE), probes]))
            # Later objects do not follow the reference's own noise. By Stein's lemma, that adds
            # their leverages to a score.
            self._overfits.append(np.array([fit.leverages[part].sum(axis=0) for part in parts]))

    def strongest(self, onsets: list[int]) -> Sign | None:
        signs = [sign for onset in onsets for sign in self._signs(onset)]
        if signs and self._is_surer(onset := max(signs).onset):
            # That is no change, and always so where the classes can be told apart without error.
            self._forgiven = [Sign(0, onset, 0)]
            self._fits = self._fitted(self._forgiven)
            signs = [sign for onset in onsets for sign in self._signs(onset)]
        return max(signs or self._noisier(onsets), default=None)

    def causes(self, first: Sign) -> list[Term | None]:
        """The terms whose effect has changed, and None for the prediction as a whole.

        Each is allowed for before the next is sought, so that no column answers for another.
        """
        signs, self._bars[0] = [first], bar()  # Less evidence will do to say where.
        while len(signs) < _MOST_CAUSES:
            self._fits = self._fitted(self._forgiven + signs)
            if (sign := max(self._signs(first.onset), default=None)) is None:
                break
            signs.append(sign)
        return [self._owners[sign.direction] for sign in signs]

    def _is_surer(self, onset: int) -> bool:
        """Whether the later objects follow the prediction as a whole more closely."""
        is_later, channels = self._periods >= onset, zip(self._fits, self._directions, strict=True)
        return bool(sum(own[0, is_later] @ fit.errors[is_later] for fit, own in channels) < 0)

    def _fitted(self, allowed: list[Sign]) -> list[Regression]:
        fits, reference = [], self._reference
        for channel, belief in enumerate(reference.beliefs):
            self._workers.check()
            more = [
                self._directions[channel][sign.direction] * (self._periods >= sign.onset)
                for sign in allowed
            ]
            features = np.vstack([self._features, *more]) if more else self._features
            prior = belief.widened(len(features) - len(belief.mean))
            fits.append(Regression.of(features, self._observed[channel], prior, reference.noise))
        return fits

    def _signs(self, onset: int) -> Iterator[Sign]:
        later, summed = np.flatnonzero(self._periods >= onset), self._summed
        totals: list[Array] = [np.zeros(summed), np.zeros((summed, 1)), np.zeros(summed)]
        channels = zip(self._fits, self._directions, self._overfits, strict=True)
        for fit, directions, overfits in channels:
            self._workers.check()
            own = directions[:, later]
            scores, (imitation, variances) = own @ fit.errors[later], fit.imitation(own, later)
            scores[:summed] -= overfits[:, later].sum(axis=1).clip(0)
            is_open = np.abs(scores) > self._bars[1] * np.sqrt(variances)
            places = np.union1d(np.arange(summed), np.flatnonzero(is_open))
            terms = -imitation[places] @ fit.features
            terms[:, later] += own[places]
            # Beyond the model's variance, the errors' own guards against a few outliers.
            surplus = np.minimum(terms**2 @ fit.weights, terms**2 @ fit.errors**2)
            parts = scores[places], terms * fit.errors, variances[places] - surplus
            totals = [total + part[:summed] for total, part in zip(totals, parts, strict=True)]
            if len(places) > summed:
                yield from self._passing(onset, *(part[summed:] for part in (places, *parts)))
        yield from self._passing(onset, np.arange(summed), *totals)

    def _passing(
        self, onset: int, directions: Array, scores: Array, terms: Array, doubt: Array
    ) -> Iterator[Sign]:
        """The directions that are both sure and large. A probe may point either way."""
        are_probes = bool(directions[0])
        reference, is_later = self._reference, self._periods >= onset
        strengths = scores / np.sqrt(np.einsum("ij,ij->i", terms, terms) + doubt + 1e-12)
        strengths = np.abs(strengths) if are_probes else strengths
        later = int(is_later.sum())
        size = 1 / (1 / later + 1 / (reference.size + len(is_later) - later))
        gains = strengths**2 * (self._squares(is_later).mean() if reference.noise else 1) / size
        is_large = gains > SMALLEST_CHANGE * reference.deviance
        for place in np.flatnonzero(is_large & (strengths > self._bars[0])).tolist():
            deviations = terms[place] - is_later * terms[place, is_later].mean()
            effect = max(self._blocks.design_effect(deviations[None]), reference.design_effect)
            strength = strengths[place] / math.sqrt(effect)
            if strength > self._bars[are_probes]:
                yield Sign(strength, onset, int(directions[place]))

    def _noisier(self, onsets: list[int]) -> Iterator[Sign]:
        """A number may also follow the same rule, but with over twice the noise."""
        for onset in onsets if self._reference.noise else ():
            later = np.flatnonzero(self._periods >= onset)
            excess = self._blocks.take(later).mean(np.minimum(self._squares(later), _SURE**2) - 2)
            is_large = excess.value > SMALLEST_CHANGE * self._reference.deviance
            if is_large and excess.strength > self._bars[0]:
                yield Sign(excess.strength, onset, 0)

    def _squares(self, objects: Array) -> Array:
        """Of a number's errors, in units of the reference's noise."""
        squares: Array = self._fits[0].errors[objects] ** 2 * self._reference.noise
        return squares
