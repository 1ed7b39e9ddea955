"""Rao's score test of one regression for all objects, against one that differs from an onset on.

A *direction* is one alternative: an extra feature that is 0 before the onset. It is first made
orthogonal to the regression's features (the efficient score). So values that the reference did not
have are no evidence, and neither is a class's share.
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
_CLIP = 6.0  # Directions are clipped here, in log odds or standard deviations.


def critical_value(comparisons: int = 1) -> float:
    """In standard errors, by Bonferroni's rule."""
    return -NormalDist().inv_cdf(FALSE_ALARMS / _KINDS / max(comparisons, 1))


class Finding(NamedTuple):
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
        self._critical = [critical_value(count * len(onsets)) for count in comparisons]
        self._allowed: list[Finding] = []
        self._fits = self._fitted([])
        probes = own[[span.start + probe for span in spans for probe in range(PROBES)]]
        unselected = [np.r_[span] for span in spans[len(selected) :]]
        whole = np.delete(np.arange(len(own)), np.concatenate([[0], *unselected]))
        self._directions: list[Array] = []  # For each channel [direction, object].
        self._overfits = []
        for (mean, _), fit in zip(reference.posteriors, self._fits, strict=True):
            # The prediction as a whole may get weaker, or the effect of one selected term.
            parts = [whole, *(np.r_[span] for span in spans[: len(selected)])]
            weaker = np.array([-mean[part] @ own[part] for part in parts])
            weaker[0] -= mean[0]
            self._directions.append(np.vstack([weaker.clip(-_CLIP, _CLIP), probes]))
            # The reference has fitted some of its own noise, so it does worse on later objects.
            # By Stein's lemma, that bias of a score is the sum of their leverages.
            self._overfits.append(np.array([fit.leverages[part].sum(axis=0) for part in parts]))

    def strongest(self, onsets: list[int]) -> Finding | None:
        findings = [finding for onset in onsets for finding in self._findings(onset)]
        if findings and self._is_surer(onset := max(findings).onset):
            # A better fit is no drift. It always happens where the classes are separable.
            self._allowed = [Finding(0, onset, 0)]
            self._fits = self._fitted(self._allowed)
            findings = [finding for onset in onsets for finding in self._findings(onset)]
        return max(findings or self._noisier(onsets), default=None)

    def causes(self, first: Finding) -> list[Term | None]:
        """The terms whose effect has changed, and None for the prediction as a whole.

        Each is allowed for before the next is sought, so that no correlated column is blamed too.
        """
        findings, self._critical[0] = (
            [first],
            critical_value(),
        )  # The change itself is proven already.
        while len(findings) < _MOST_CAUSES:
            self._fits = self._fitted(self._allowed + findings)
            if (finding := max(self._findings(first.onset), default=None)) is None:
                break
            findings.append(finding)
        return [self._owners[finding.direction] for finding in findings]

    def _is_surer(self, onset: int) -> bool:
        """Whether the later objects follow the prediction as a whole more closely."""
        is_later, channels = self._periods >= onset, zip(self._fits, self._directions, strict=True)
        return bool(sum(own[0, is_later] @ fit.errors[is_later] for fit, own in channels) < 0)

    def _fitted(self, allowed: list[Finding]) -> list[Regression]:
        fits, reference = [], self._reference
        for channel, posterior in enumerate(reference.posteriors):
            self._workers.check()
            more = [
                self._directions[channel][finding.direction] * (self._periods >= finding.onset)
                for finding in allowed
            ]
            features = np.vstack([self._features, *more]) if more else self._features
            prior = posterior.widened(len(features) - len(posterior.mean))
            fits.append(Regression.of(features, self._observed[channel], prior, reference.noise))
        return fits

    def _findings(self, onset: int) -> Iterator[Finding]:
        later, summed = np.flatnonzero(self._periods >= onset), self._summed
        totals: list[Array] = [np.zeros(summed), np.zeros((summed, 1)), np.zeros(summed)]
        channels = zip(self._fits, self._directions, self._overfits, strict=True)
        for fit, directions, overfits in channels:
            self._workers.check()
            own = directions[:, later]
            scores, (projection, variances) = own @ fit.errors[later], fit.projection(own, later)
            scores[:summed] -= overfits[:, later].sum(axis=1).clip(0)
            is_open = np.abs(scores) > self._critical[1] * np.sqrt(variances)
            places = np.union1d(np.arange(summed), np.flatnonzero(is_open))
            terms = -projection[places] @ fit.features
            terms[:, later] += own[places]
            # The larger of the model's variance and the sandwich one, which outliers widen.
            surplus = np.minimum(terms**2 @ fit.weights, terms**2 @ fit.errors**2)
            parts = scores[places], terms * fit.errors, variances[places] - surplus
            totals = [total + part[:summed] for total, part in zip(totals, parts, strict=True)]
            if len(places) > summed:
                yield from self._passing(onset, *(part[summed:] for part in (places, *parts)))
        yield from self._passing(onset, np.arange(summed), *totals)

    def _passing(
        self, onset: int, directions: Array, scores: Array, terms: Array, doubt: Array
    ) -> Iterator[Finding]:
        """The directions that are both significant and large. A probe may point either way."""
        are_probes = bool(directions[0])
        reference, is_later = self._reference, self._periods >= onset
        strengths = scores / np.sqrt(np.einsum("ij,ij->i", terms, terms) + doubt + 1e-12)
        strengths = np.abs(strengths) if are_probes else strengths
        later = int(is_later.sum())
        size = 1 / (1 / later + 1 / (reference.size + len(is_later) - later))
        gains = strengths**2 * (self._squares(is_later).mean() if reference.noise else 1) / size
        is_large = gains > SMALLEST_CHANGE * reference.deviance
        for place in np.flatnonzero(is_large & (strengths > self._critical[0])).tolist():
            deviations = terms[place] - is_later * terms[place, is_later].mean()
            effect = max(self._blocks.design_effect(deviations[None]), reference.design_effect)
            strength = strengths[place] / math.sqrt(effect)
            if strength > self._critical[are_probes]:
                yield Finding(strength, onset, int(directions[place]))

    def _noisier(self, onsets: list[int]) -> Iterator[Finding]:
        """A number may also follow the same rule, but with over twice the noise."""
        for onset in onsets if self._reference.noise else ():
            later = np.flatnonzero(self._periods >= onset)
            excess = self._blocks.take(later).mean(np.minimum(self._squares(later), _CLIP**2) - 2)
            is_large = excess.value > SMALLEST_CHANGE * self._reference.deviance
            if is_large and excess.strength > self._critical[0]:
                yield Finding(excess.strength, onset, 0)

    def _squares(self, objects: Array) -> Array:
        """Of a number's errors, in units of the reference's noise."""
        squares: Array = self._fits[0].errors[objects] ** 2 * self._reference.noise
        return squares
