"""A scan of the later objects' residuals over every bin of every attribute, and every pair.

Each bin's mean residual is compared with the reference's in the same bin. So what the model got
wrong there cancels, and a value that the reference did not have is no evidence. A *direction* is
one way to differ, such as in one category. The score test picks the likeliest directions, and
Chernoff's bound then decides, as the normal curve is far off for a rare class in a small bin.
"""

from collections.abc import Iterator
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from duckrough.drift.reference import Reference
from duckrough.drift.residuals import Residuals, Sums
from duckrough.drift.snapshot import Snapshot
from duckrough.runtime.arrays import Array, mid_ranks
from duckrough.runtime.workers import Workers

FALSE_ALARMS = 1e-3  # For each review. Five kinds of test share it equally:
_KINDS = 5  # a failed feed, the prediction as a whole, an attribute's trend, its bins, and pairs.
SMALLEST_CHANGE = 0.02  # The share of the decision's uncertainty that a change must explain.
_SMALL_PART = 0.1  # A change in a smaller share of the objects needs less, in proportion.
_PROMISING = 0.8  # A direction is tried if its score reaches this share of the critical value.
_TRIED = 3  # Directions of each attribute and onset, since the two tests rank them differently.
# A finding is no news if the rows of the last alert differed its way, by so many standard errors.
_SAME_WAY = 1.0


@cache
def critical_value(comparisons: int = 1) -> float:
    """In standard errors, by Bonferroni's rule."""
    return -NormalDist().inv_cdf(FALSE_ALARMS / _KINDS / max(comparisons, 1))


class Finding(NamedTuple):
    surplus: float  # In nats, beyond the critical value.
    onset: int
    attributes: tuple[int, ...]  # None of them if the prediction as a whole has got weaker.
    direction: Array  # [bin]. An object has its bin's value, or for a pair the product of two.
    critical: float
    total: int = 0


class Scan:
    def __init__(
        self,
        reference: Reference,
        snapshot: Snapshot,
        periods: Array,
        onsets: list[int],
        workers: Workers,
    ) -> None:
        """`onsets` has the latest first."""
        assert reference.sums is not None
        self._reference, self._before, self._blocks = reference, reference.sums, snapshot.blocks
        self._periods, self._onsets, self._workers = periods, onsets, workers
        self._bins = reference.bins(snapshot)
        self._signs = reference.signs(self._bins)
        self.residuals = reference.residuals(snapshot, periods)
        self._blamed: set[int] = set()

    def strongest(self) -> Finding | None:
        finding = max(self._found(self._onsets), key=lambda own: own.surplus, default=None)
        if finding is not None:
            is_later, own = self._periods >= finding.onset, self.residuals
            if own.along(own.totals, is_later)[0].sum() > 0:
                # A better fit is no drift. It always happens where the classes are separable.
                self.residuals = own.allowing(own.totals.T * is_later)
                is_explained, self.residuals = not self._found(self._onsets), own
                return None if is_explained else finding
        return finding

    def causes(self, first: Finding) -> list[int | None]:
        """The attributes whose effect has changed, and None for the prediction as a whole.

        Each is allowed for before the next is sought, so that no correlated column is blamed too.
        """
        causes: list[int | None] = []
        found = self._found([first.onset]) or [first]
        while found := [own for own in found if own.attributes or None not in causes]:
            fits = zip(map(self._allowing, found), found, strict=True)
            self.residuals, finding = min(fits, key=lambda fit: fit[0].loss)
            causes += finding.attributes or [None]
            self._blamed.update(finding.attributes)
            found = self._found([first.onset])
        return causes

    def _allowing(self, finding: Finding) -> Residuals:
        """With a free effect of the finding's direction, and of its numbers' trends and bends."""
        own = self.residuals
        features = [self._on_objects(finding)] if finding.attributes else [*own.totals.T]
        for at in finding.attributes:
            if (directions := self._directions(at)) is not None:
                features += [*directions[:2, self._bins.places[:, at] - self._bins.starts[at]]]
        return own.allowing(np.array(features) * (self._periods >= finding.onset))

    def _found(self, onsets: list[int]) -> list[Finding]:
        """The findings that pass. Those that cannot beat an earlier one are not confirmed."""
        own, parts = self.residuals, []
        for onset, end in zip(onsets, [np.inf, *onsets], strict=False):
            self._workers.check()
            rows = np.flatnonzero((onset <= self._periods) & (self._periods < end))
            parts.append(Sums.of(self._bins, self._signs, own, own.errors, rows))
        errors, variances, _, pairs, variance, _ = (
            np.cumsum(each, axis=0) for each in zip(*parts, strict=True)
        )
        # In each bin, `gaps` has the later mean residual less the reference's, times the precision
        # of that difference, which is in `weights`.
        before = self._before
        shares = before.variances / (before.variances + variances + 1e-9)
        gaps, weights = shares * errors - (1 - shares) * before.errors, shares * variances
        candidates = list(self._in_pairs(onsets, pairs, variance))
        for at in set(range(len(self._reference.features))) - self._blamed:
            candidates += self._in_bins(at, onsets, gaps, weights)
        found: list[Finding] = []
        for candidate in sorted(candidates, key=lambda own: -own.surplus):
            if candidate.surplus <= max((own.surplus for own in found), default=0):
                break
            at = onsets.index(candidate.onset)
            found += self._confirmed(candidate, shares[at], variances[at])
        return found + [own for onset in onsets for own in self._weaker(onset, len(onsets))]

    def _span(self, attribute: int) -> slice:
        return slice(*self._bins.starts[attribute : attribute + 2])

    def _directions(self, attribute: int) -> Array | None:
        """[direction, bin] of a number: its trend, a bend, each bin, and each cut."""
        if self._bins.categorical[attribute]:
            return None  # Each category by itself.
        sizes = self._before.variances[self._span(attribute)].sum(axis=1)
        ranks = np.append(mid_ranks(sizes[:-1]) / (sizes[:-1].sum() + 1e-9) - 0.5, 0)
        return np.vstack([4 * ranks, 8 * ranks**2, np.eye(len(ranks)), np.tri(len(ranks))[1:-2]])

    def _in_bins(
        self, attribute: int, onsets: list[int], gaps: Array, weights: Array
    ) -> Iterator[Finding]:
        span, directions = self._span(attribute), self._directions(attribute)
        scores = _contrasts(directions, gaps[:, span], weights[:, span])
        tests = 2 * len(onsets) * len(self._reference.features) * scores.shape[2]
        critical = np.full(scores.shape[1], critical_value(tests * scores.shape[1]))
        if directions is not None:  # The trend and the bend are a kind of test of their own.
            critical[:2] = critical_value(2 * tests)
        if (reported := self._reference.reported) is not None:
            leanings = _contrasts(
                directions, reported.errors[None, span], reported.squares[None, span]
            )
            scores[np.sign(scores) * leanings > _SAME_WAY] = 0
        surpluses = ((scores / _PROMISING) ** 2 - critical[:, None] ** 2) / 2
        for at in np.flatnonzero(surpluses.max(axis=(1, 2)) > 0):
            for place in np.argsort(-surpluses[at], axis=None)[:_TRIED]:
                row, total = divmod(int(place), scores.shape[2])
                own = np.zeros(len(self._signs))
                is_own = np.arange(len(critical)) == row
                own[span] = is_own if directions is None else directions[row]
                surplus = surpluses[at, row, total]
                yield Finding(surplus, onsets[at], (attribute,), own, critical[row], total)

    def _in_pairs(self, onsets: list[int], sums: Array, variances: Array) -> Iterator[Finding]:
        """`sums` is [onset, total, attribute, attribute], and `variances` [onset, total]."""
        reported = self._reference.reported
        critical = critical_value(sums.size)
        for onset, own, variance in zip(onsets, sums, variances, strict=True):
            share = self._before.variance / (self._before.variance + variance)
            gaps = share * own.T - (1 - share) * self._before.pairs.T
            scores = gaps / np.sqrt(share * variance + 1e-9)
            if reported is not None:
                leanings = reported.pairs.T / np.sqrt(reported.variance + 1e-9)
                scores[np.sign(scores) * leanings > _SAME_WAY] = 0
            # With one of the two mostly in one half, the pair would only stand for the other.
            halves = self._signs[self._bins.places[self._periods >= onset]]
            is_open = np.abs(halves.mean(axis=0)) < 0.5
            is_open[list(self._blamed)] = False
            scores *= np.triu(np.outer(is_open, is_open), 1)[..., None]
            *pair, total = map(int, np.unravel_index(np.abs(scores).argmax(), scores.shape))
            surplus = ((np.abs(scores).max() / _PROMISING) ** 2 - critical**2) / 2
            yield Finding(surplus, onset, tuple(pair), self._signs, critical, total)

    def _on_objects(self, finding: Finding) -> Array:
        return np.asarray(finding.direction[self._bins.places[:, finding.attributes]].prod(axis=1))

    def _confirmed(self, finding: Finding, shares: Array, variances: Array) -> list[Finding]:
        """The finding with its true surplus, if it is both significant and large.

        Its score is the later errors times `factors`, less the reference's sums times `earlier`.
        """
        self._workers.check()
        own, total, is_later = self.residuals, finding.total, self._periods >= finding.onset
        span, direction = self._span(finding.attributes[0]), self._on_objects(finding)[is_later]
        errors, spreads = own.errors[is_later, total], own.variances[is_later, total]
        sums, before, squares = (each[span, total] for each in self._before[:3])
        if len(finding.attributes) > 1:
            before = squares = self._before.variance[[total]]
            share = before[0] / (before[0] + spreads.sum())
            factors, earlier = share * direction, np.full(len(before), 1 - share)
            offset, part = (1 - share) * self._before.pairs[(total, *finding.attributes)], 1.0
        else:
            values, weights = finding.direction[span], (shares * variances)[span, total]
            mean = values @ weights / (weights.sum() + 1e-9)
            places = self._bins.places[is_later, finding.attributes[0]]
            factors = (direction - mean) * shares[places, total]
            earlier = (values - mean) * (1 - shares[span, total])
            offset, part = earlier @ sums, 1.0
            if np.isin(values, (0, 1)).all():  # It is about a part of the objects.
                part = min(min(direction.mean(), 1 - direction.mean()) / _SMALL_PART, 1)
        score, doubt = factors @ errors - offset, earlier**2 @ before
        variance = factors**2 @ spreads + doubt + 1e-9
        terms = factors * (errors - spreads * factors * (factors @ errors) / (variance - doubt))
        # The residuals may vary more in this direction than elsewhere.
        dispersion = max(1, earlier**2 @ squares / (doubt + 1e-9))
        if own.likelihood.is_number:
            dispersion = max(dispersion, (terms @ terms + doubt) / variance)
        nats = own.surprise(score, factors, is_later, total, doubt)
        uncertainty = part * self._reference.uncertainty(total)
        return self._passing(finding, nats, dispersion, terms, uncertainty)

    def _weaker(self, onset: int, onsets: int) -> list[Finding]:
        """Tests whether the decision follows the model less, or a number has twice the noise."""
        reference, own, is_later = self._reference, self.residuals, self._periods >= onset
        if reference.reported is not None and reference.reported.strength < -_SAME_WAY:
            return []
        finding = Finding(0, onset, (), self._signs, critical_value(onsets))
        scores, information = own.along(own.totals, is_later)
        score = min(scores.sum() + reference.overfit * information, 0)
        # The reference's own sampling error adds so much `more` variance.
        terms, more = scores - scores.mean(), 1 + len(scores) / reference.size
        nats = score**2 / max(information, terms @ terms) / more / 2
        if own.likelihood.link == "logit":
            factors, weights = own.totals[is_later, 0], own.variances[is_later, 0]
            factors = factors - factors @ weights / (weights.sum() + 1e-9)
            nats = own.surprise(score, factors, is_later, 0, information * (more - 1))
        found = self._passing(finding, nats, 1, terms, reference.uncertainty(None))
        if own.likelihood.is_number and not found and not self._blamed:
            excess = own.errors[is_later, 0] ** 2 * reference.noise - 2
            terms = excess - excess.mean()
            nats = max(excess.sum(), 0) ** 2 / max(terms @ terms, 2 * len(terms)) / more / 2
            is_large = excess.mean() / 2 > SMALLEST_CHANGE * reference.uncertainty(None)
            found = self._passing(finding, nats * is_large, 1, terms, 0)
        return found

    def _passing(
        self, finding: Finding, nats: float, dispersion: float, terms: Array, uncertainty: float
    ) -> list[Finding]:
        """`nats` is the evidence were the objects independent, and `terms` their parts of it."""
        reference, needed = self._reference, finding.critical**2 / 2
        size = 1 / (1 / len(terms) + 1 / reference.size)
        if nats < max(needed, SMALLEST_CHANGE * uncertainty * size):
            return []
        blocks = self._blocks.take(np.flatnonzero(self._periods >= finding.onset))
        effect = max(blocks.design_effect(terms[None] - terms.mean()), reference.design_effect)
        surplus = nats / dispersion / effect - needed
        return [finding._replace(surplus=surplus)] * bool(surplus > 0)


def _contrasts(directions: Array | None, gaps: Array, weights: Array) -> Array:
    """[onset, direction, total], in standard errors, from two [onset, bin, total]."""
    scores, sums, squares = gaps, weights, weights
    if directions is not None:
        scores, sums, squares = directions @ gaps, directions @ weights, directions**2 @ weights
    means = sums / (weights.sum(axis=1, keepdims=True) + 1e-9)
    variances = (squares - means * sums).clip(1e-6)
    return np.asarray((scores - means * gaps.sum(axis=1, keepdims=True)) / np.sqrt(variances))
