"""Fits the drafts' coefficients, and with them how large each part's may be.

The coefficients of a part have a normal prior. MacKay's update sets its variance to their squares
over the degrees of freedom that they use, so a part that only fits noise shrinks to nothing.
Between updates, conjugate gradients climb the likelihood on all rows. Each group's curvature gives
their direction, so the work grows only as the rows, terms and categories do.
"""

from collections.abc import Sequence

import numpy as np

from duckrough.predict.points.design import Design
from duckrough.predict.points.drafts import BASE, CORNER, JAGS, KINDS, PAIR, Draft
from duckrough.predict.points.likelihood import Likelihood
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_FLAT_VARIANCE = 100.0  # The base's.
_MOST_VARIANCE = 25.0  # It keeps the points finite where a class is told without error.
# Before any row is seen, the terms share a variance of 1. Jags and pairs are rarer than the rest.
_SHARES = np.where(np.isin(KINDS, [JAGS, PAIR, CORNER]), 0.2, 1)
_USUAL_VARIANCE = 0.006  # Each kind counts one more degree of freedom that explains so much.
_PULL = 0.3  # In degrees of freedom: how strongly a part's variance is drawn to its kind's.
_LEAST_CURVATURE = 0.02  # As a share of that of a model without terms.
_STEPS = 3  # Of conjugate gradients, between two updates of the variances.
_SETTLED = 0.3  # In nats: a step that promises less is not taken.
NOTICEABLE = 2e-5  # In nats a row. A smaller gain shows in no score's third digit.
_CURVATURE_ROWS = 4000  # Ten for each coefficient of a full group.


class Solver:
    def __init__(
        self,
        drafts: Sequence[Draft],
        likelihood: Likelihood,
        workers: Workers,
        start: "Solver | None" = None,
    ) -> None:
        """Drafts that `start` has too begin where it ended."""
        self.design: Design = Design(drafts, workers)
        self.likelihood, self._workers = likelihood, workers
        self._kinds = np.concatenate([draft.kinds for draft in drafts])
        terms = np.repeat(np.arange(len(drafts)), np.diff(self.design.firsts))
        parts, self._parts = np.unique(terms * len(KINDS) + self._kinds, return_inverse=True)
        self._part_kinds = parts % len(KINDS)
        self.coefficients = np.zeros((len(terms), likelihood.width))
        self.coefficients[0] = likelihood.first_totals()
        self._length = 1.0  # Of the last step, which the next is likely to need too.
        self._warm_rounds = 0 if start is None else 1
        self.dispersion, self.freedom = 1.0, np.zeros(len(terms))
        self.variances = _SHARES[self._kinds] / len(drafts)
        self.variances[0] = _FLAT_VARIANCE
        if start is not None:
            self._continue(start)
        self.totals = self.design.totals(self.coefficients)
        self._settled = max(_SETTLED, NOTICEABLE * float(likelihood.weights.sum()))

    def _continue(self, start: "Solver") -> None:
        self.dispersion = start.dispersion
        self.variances[1:] = 3 * _USUAL_VARIANCE * start.dispersion
        known = {id(draft): start.span(term) for term, draft in enumerate(start.design.drafts)}
        for term, draft in enumerate(self.design.drafts):
            if (old := known.get(id(draft))) is not None:
                own = self.span(term)
                self.coefficients[own] = start.coefficients[old]
                self.variances[own], self.freedom[own] = start.variances[old], start.freedom[old]

    def span(self, term: int) -> slice:
        return slice(*self.design.firsts[term : term + 2])

    def solve(self, rounds: int) -> "Solver":
        design, likelihood = self.design, self.likelihood
        size = len(self.totals)
        sample = np.arange(size)
        if size > _CURVATURE_ROWS:
            sample = np.sort(np.random.default_rng(0).choice(size, _CURVATURE_ROWS, replace=False))
        self._gradient = design.gradient(likelihood.slopes(self.totals))
        for turn in range(rounds):
            # The curvatures change ever more slowly, and those of a plain number never.
            is_due = likelihood.link != "identity" and turn % 2 and turn > self._warm_rounds
            if is_fresh := not turn or is_due:
                curvatures = likelihood.curvatures(self.totals)
                # All classes share one curvature, and a rare one takes longer steps.
                sums = curvatures.sum(axis=0, dtype=float) + 1
                self._reaches = np.sqrt(sums.mean() / sums)
                self._curvatures = design.curvatures(curvatures.mean(axis=1), sample)
            if is_fresh or likelihood.is_number:
                self._invert()
            if turn:
                self._update_variances()
                self._invert()
            self._climb()
            self.dispersion = likelihood.dispersion(self.totals, self.freedom.sum())
        return self

    def _invert(self) -> None:
        self._covariances = []
        for group, curvature in zip(self.design.groups, self._curvatures, strict=True):
            self._workers.check()
            variances = self.variances[group.coefficients]
            if group.basis is None:
                covariance = own = 1 / (curvature / self.dispersion + 1 / variances)
            else:
                covariance = np.linalg.inv(curvature / self.dispersion + np.diag(1 / variances))
                own = covariance.diagonal()
            self.freedom[group.coefficients] = np.maximum(1 - own / variances, 1e-9)
            self._covariances.append(covariance)

    def _ascent(self) -> tuple[Array, Array]:
        """The gradient of the log posterior, and Newton's step as far as each group can tell."""
        gradient = self._gradient / self.dispersion - self.coefficients / self.variances[:, None]
        steps = []
        for group, covariance in zip(self.design.groups, self._covariances, strict=True):
            own = gradient[group.coefficients]
            steps.append(covariance[:, None] * own if group.basis is None else covariance @ own)
        return gradient, np.concatenate(steps) * self._reaches

    def _update_variances(self) -> None:
        kinds, width = self._part_kinds, self.coefficients.shape[1]
        ahead = self.coefficients + self._ascent()[1] * (
            len(self.design.groups) == 1 and width == 1
        )
        squares = np.bincount(self._parts, np.square(ahead).sum(axis=1))
        freedom = np.bincount(self._parts, self.freedom) * max(width - 1, 1)
        expected = _SHARES * _USUAL_VARIANCE * self.dispersion
        usual = (np.bincount(kinds, squares, len(KINDS)) + expected) / (
            np.bincount(kinds, freedom, len(KINDS)) + 1
        )
        variances = ((squares + _PULL * usual[kinds]) / (freedom + _PULL)).clip(
            1e-10, _MOST_VARIANCE
        )
        self.variances = np.where(kinds == BASE, _FLAT_VARIANCE, variances)[self._parts]

    def _climb(self) -> None:
        """Some steps of Polak and Ribière's method."""
        last = None
        for _ in range(_STEPS):
            gradient, step = self._ascent()
            direction, size = step, np.vdot(gradient, step)
            if last is not None:
                direction = step + max(np.vdot(gradient - last[0], step) / last[1], 0) * last[2]
            if np.vdot(gradient, direction) <= 0:
                direction = step
            if size < self._settled:
                break
            self._move(direction, float(np.vdot(gradient, direction)))
            last = gradient, size, direction

    def _move(self, direction: Array, slope: float) -> None:
        """To where the slope along a direction is nearly 0, by the secant method."""
        change, pulls = self.design.totals(direction), direction / self.variances[:, None]
        low, high, length = (0.0, slope), None, self._length
        for _ in range(8):
            totals = change * np.float32(length)
            totals += self.totals
            slopes = self.likelihood.slopes(totals)
            coefficients = self.coefficients + length * direction
            found = float(np.vdot(slopes, change) / self.dispersion - np.vdot(pulls, coefficients))
            if abs(found) < slope / 3:
                break
            low, high = ((length, found), high) if found > 0 else (low, (length, found))
            if high is None:
                length *= min(slope / max(slope - found, slope / 4), 4)
            else:
                length = low[0] + (high[0] - low[0]) * np.clip(
                    low[1] / (low[1] - high[1]), 0.1, 0.9
                )
        self.totals, self.coefficients, self._length = totals, coefficients, length
        self._gradient = self.design.gradient(slopes)

    def node_values(self) -> list[tuple[Array, Array]]:
        """For each draft [node, total]: its values, and the curvature of the loss at each."""
        design = self.design
        likelihood, curvatures = self.likelihood, self.likelihood.curvatures(self.totals)
        # Where a class is told without error the loss is flat, but only thanks to the terms.
        at_first = likelihood.weighted(np.ones(1)).curvatures(likelihood.first_totals()[None])
        curvatures += likelihood.weights[:, None] * (_LEAST_CURVATURE * at_first).astype(np.float32)
        weights = design.node_sums(curvatures).clip(0) / self.dispersion
        each = (design.at_nodes(self.coefficients), weights)
        return list(zip(*(np.split(own, design.starts[1:-1]) for own in each), strict=True))
