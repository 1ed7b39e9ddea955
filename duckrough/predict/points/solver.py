"""Fits the drafts' coefficients, and with them how large each part's may be.

The coefficients of a part have a normal prior. MacKay's update sets its variance to their squares
over the degrees of freedom that they use, so a part that only fits noise shrinks to nothing.
Between updates, conjugate gradients climb the likelihood on all rows. Each group's curvature gives
their direction, so the work grows only as the rows, terms and categories do.

The models of all folds are fitted together, in one pass over the rows for each step. Each has its
own coefficients and variances. They share the dispersion, the curvature and each step's length.
"""

from collections.abc import Collection, Sequence
from copy import copy
from itertools import pairwise

import numpy as np

from duckrough.predict.points.design import Design
from duckrough.predict.points.drafts import BASE, CORNER, JAGS, KINDS, PAIR, Draft
from duckrough.predict.points.likelihood import Likelihood
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split

_FLAT_VARIANCE = 100.0  # The base's, which is so wide that it shrinks nothing.
_MOST_VARIANCE = 25.0  # It keeps the points finite where a class is told without error.
# Before any row is seen, the terms share a variance of 1. Jags and pairs are rarer than the rest.
_SHARES = np.where(np.isin(KINDS, [JAGS, PAIR, CORNER]), 0.2, 1)
# The prior on a kind's variance: one more degree of freedom, which explains so much of the noise.
_USUAL_VARIANCE = 0.006
_PULL = 0.3  # In degrees of freedom: how strongly a part's variance is drawn to its kind's.
_LEAST_CURVATURE = 0.02  # Of a row, as a share of what it has in a model without terms.
_STEPS = 3  # Of conjugate gradients, between two updates of the variances.
_REFIT_ROUNDS = 2  # The fewest in which the variances are updated.
_SETTLED = 0.3  # In nats: a step that promises less is not taken.
NOTICEABLE = 2e-5  # In nats a row. A smaller gain shows in no score's third digit.
_SMALL_MATRIX = 64  # Up to this size, a matrix stays in the CPU's first cache.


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
        kinds, folds = np.concatenate([draft.kinds for draft in drafts]), likelihood.folds
        terms = np.repeat(np.arange(len(drafts)), np.diff(self.design.firsts))
        parts = terms * len(KINDS) + kinds
        is_first = np.append(True, parts[1:] != parts[:-1])
        self._parts, self._part_starts = is_first.cumsum() - 1, np.flatnonzero(is_first)
        self._part_kinds = kinds[is_first]
        self.coefficients = np.zeros((folds, len(terms), likelihood.width))
        self.coefficients[:, 0] = likelihood.first_totals
        self._length = 1.0  # Of the last step, which the next is likely to need too.
        self._is_warm = start is not None
        self.dispersion, self.freedom = 1.0, np.zeros((folds, len(terms)))
        self.variances = np.tile(_SHARES[kinds] / len(drafts), (folds, 1))
        self.variances[:, 0] = _FLAT_VARIANCE
        if start is not None:
            self._continue(start)
        self.totals = self._totals(self.coefficients)
        self._settled = max(_SETTLED * folds, NOTICEABLE * float(likelihood.weights.sum()))

    def _continue(self, start: "Solver") -> None:
        self.dispersion = start.dispersion
        # A new draft has passed a test, so it starts with more than the usual variance.
        self.variances[:, 1:] = 3 * _USUAL_VARIANCE * start.dispersion
        known = {id(draft): start._span(term) for term, draft in enumerate(start.design.drafts)}
        for term, draft in enumerate(self.design.drafts):
            if (old := known.get(id(draft))) is not None:
                own = self._span(term)
                self.coefficients[own] = start.coefficients[old]
                self.variances[own], self.freedom[own] = start.variances[old], start.freedom[old]

    def _span(self, term: int) -> tuple[slice, slice]:
        """A term's coefficients, in every fold."""
        return slice(None), slice(*self.design.firsts[term : term + 2])

    def of_fold(self, fold: int) -> "Solver":
        """One fold's model, to look at or to start another from."""
        own, at = copy(self), np.s_[fold : fold + 1]
        own.likelihood = self.likelihood.of_fold(fold)
        own.totals = np.ascontiguousarray(self.totals[fold :: self.likelihood.folds])
        own.coefficients, own.variances = self.coefficients[at], self.variances[at]
        own.freedom = self.freedom[at]
        return own

    def without(self, attributes: Collection[int]) -> "Solver":
        """Fitted again, so that the other terms make up for what they can."""
        kept = [own for own in self.design.drafts if set(own.attributes).isdisjoint(attributes)]
        return Solver(kept, self.likelihood, self._workers, self).solve(_REFIT_ROUNDS)

    def _totals(self, coefficients: Array) -> Array:
        by_channel = coefficients.swapaxes(0, 1).reshape(coefficients.shape[1], -1)
        return self.design.totals(by_channel).reshape(-1, self.likelihood.width)

    def _by_fold(self, values: Array) -> Array:
        """[row of the table, fold, total]"""
        return values.reshape(-1, self.likelihood.folds, self.likelihood.width)

    def _set_gradient(self, slopes: Array) -> None:
        channels = slopes.reshape(len(slopes) // self.likelihood.folds, -1)
        self._gradient = self._by_fold(self.design.gradient(channels)).swapaxes(0, 1)

    def solve(self, rounds: int) -> "Solver":
        likelihood = self.likelihood
        self._set_gradient(likelihood.slopes(self.totals))
        for turn in range(rounds):
            # The curvatures are dear, so every other round keeps them. A plain number's are fixed.
            is_due = likelihood.link != "identity" and turn % 2 and turn > self._is_warm
            if is_fresh := not turn or is_due:
                self._set_curvatures()
            if is_fresh or likelihood.is_number:
                self._invert()
            if turn:
                self._update_variances()
                self._invert()
            self._climb()
            self.dispersion = likelihood.dispersion(self.totals, self.freedom.sum())
        return self

    def _set_curvatures(self) -> None:
        """All folds and classes share one matrix, and each has a factor for its own size."""
        own = self.likelihood.curvatures(self.totals).reshape(-1, self._gradient[:, 0].size)
        # Products with ones, since NumPy sums slowly along an axis that is short.
        sums = self._by_fold(np.ones(len(own), own.dtype) @ own)[0].astype(float) + 1
        self._class_steps = np.sqrt(sums.mean(axis=1, keepdims=True) / sums)[:, None]
        self._fold_sizes = sums.mean(axis=1) / sums.mean()
        shares = np.full(own.shape[1], 1 / own.shape[1], own.dtype)
        self._curvatures = self.design.curvatures(own @ shares)

    def _invert(self) -> None:
        """Sets a root of each group's posterior covariance, and the degrees of freedom."""
        self._roots = []
        for group, curvature in zip(self.design.groups, self._curvatures, strict=True):
            self._workers.check()
            variances = self.variances[:, group.coefficients]
            precision = np.multiply.outer(self._fold_sizes / self.dispersion, curvature)
            if group.basis is None:
                posterior = 1 / (precision + 1 / variances)
                root = np.sqrt(posterior)
            else:
                precision.reshape(len(precision), -1)[:, :: len(curvature) + 1] += 1 / variances
                root = inverse_root(precision)
                posterior = np.einsum("fij,fij->fj", root, root)
            self.freedom[:, group.coefficients] = np.maximum(1 - posterior / variances, 1e-9)
            self._roots.append(root)

    def _ascent(self) -> tuple[Array, Array]:
        """The gradient of the log posterior, and Newton's step as far as each group can tell."""
        gradient = self._gradient / self.dispersion - self.coefficients / self.variances[..., None]
        steps = []
        for group, root in zip(self.design.groups, self._roots, strict=True):
            own = gradient[:, group.coefficients]
            is_diagonal = group.basis is None
            steps.append(root[..., None] ** 2 * own if is_diagonal else root.mT @ (root @ own))
        return gradient, np.concatenate(steps, axis=1) * self._class_steps

    def _update_variances(self) -> None:
        """MacKay's update, with each part drawn towards the others of its kind."""
        kinds, width, ahead = self._part_kinds, self.likelihood.width, self.coefficients
        if len(self.design.groups) == 1 and width == 1:  # Newton's step is then nearly exact.
            ahead = ahead + self._ascent()[1]
        squares = np.add.reduceat(np.square(ahead).sum(axis=2), self._part_starts, axis=1)
        freedom = np.add.reduceat(self.freedom, self._part_starts, axis=1) * max(width - 1, 1)
        of_kind, expected = kinds[:, None] == KINDS, _SHARES * _USUAL_VARIANCE * self.dispersion
        usual = (squares @ of_kind + expected) / (freedom @ of_kind + 1)
        variances = (squares + _PULL * usual[:, kinds]) / (freedom + _PULL)
        variances = np.where(kinds == BASE, _FLAT_VARIANCE, variances.clip(1e-10, _MOST_VARIANCE))
        self.variances = variances[:, self._parts]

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
        change, pulls = self._totals(direction), direction / self.variances[..., None]
        # `low` falls short and `high` overshoots. Each is a length, and the slope there.
        low, high, length = (0.0, slope), None, self._length
        for _ in range(8):
            totals = change * np.float32(length)
            totals += self.totals
            slopes = self.likelihood.slopes(totals)
            coefficients = self.coefficients + length * direction
            # After an overshoot on a logarithm's scale, the quotient would not fit a float32.
            found = float(np.vdot(slopes, change)) / self.dispersion
            found -= float(np.vdot(pulls, coefficients))
            if abs(found) < slope / 3:
                break
            low, high = ((length, found), high) if found > 0 else (low, (length, found))
            if high is None:
                length *= min(slope / max(slope - found, slope / 4), 4)
            else:
                share = min(max(low[1] / (low[1] - high[1]), 0.1), 0.9)
                length = low[0] + (high[0] - low[0]) * share
        self.totals, self.coefficients, self._length = totals, coefficients, length
        self._set_gradient(slopes)

    def held_out_totals(self, splits: Sequence[Split]) -> Array:
        """[row of the table, total], each from the fold that tests it. `splits` are the folds'."""
        folds = np.argmax([split.tested for split in splits], axis=0)
        totals: Array = self.totals.take(np.arange(len(folds)) * len(splits) + folds, axis=0)
        return totals

    def node_values(self) -> list[tuple[Array, Array]]:
        """For each draft [node, total]: its values, and the curvature of the loss at each."""
        values, weights = self._at_nodes()
        return [(values[low:high], weights[low:high]) for low, high in pairwise(self.design.starts)]

    def effects(self) -> Array:
        """[draft]: what the loss would rise by without it, in nats."""
        (values, weights), starts = self._at_nodes(), self.design.starts
        sizes, sums = (np.add.reduceat(own, starts[:-1]) for own in (weights, weights * values))
        means = (sums / (sizes + 1e-30)).repeat(np.diff(starts), axis=0)
        return np.add.reduceat((weights * (values - means) ** 2).sum(axis=1), starts[:-1]) / 2

    def _at_nodes(self) -> tuple[Array, Array]:
        """Means over the folds."""
        design = self.design
        likelihood, curvatures = self.likelihood, self.likelihood.curvatures(self.totals)
        # Where a class is told without error the loss is flat, but only thanks to the terms.
        at_first = likelihood.weighted(np.ones(1)).curvatures(likelihood.first_totals[:1])
        curvatures += likelihood.weights[:, None] * (_LEAST_CURVATURE * at_first).astype(np.float32)
        sums = design.node_sums(curvatures.reshape(len(curvatures) // likelihood.folds, -1))
        weights = self._by_fold(sums).mean(axis=1).clip(0) / self.dispersion
        return design.at_nodes(self.coefficients.mean(axis=0)), weights


def inverse_root(matrices: Array) -> Array:
    """R for which R'R is the inverse of each positive definite [fold, row, column].

    It is the inverse of Cholesky's factor, found by halves in matrix products, which are fast.
    """
    if (size := matrices.shape[-1]) <= _SMALL_MATRIX:
        _eliminate(root := matrices.copy())
        return root
    top, low, root = np.s_[: size // 2], np.s_[size // 2 :], np.zeros_like(matrices)
    first = root[..., top, top] = inverse_root(matrices[..., top, top])
    across = matrices[..., low, top] @ first.mT
    second = root[..., low, low] = inverse_root(matrices[..., low, low] - across @ across.mT)
    root[..., low, top] = -second @ across @ first
    return root


@kernel
def _eliminate(matrices: Array) -> None:
    """Gauss's elimination in place. The cells that it clears record what was done to each row."""
    size = matrices.shape[1]
    for fold in range(len(matrices)):
        for at in range(size):
            row = matrices[fold, at]
            pivot, row[at] = abs(row[at]), 1  # Rounding may have put a tiny pivot below 0.
            for later in range(at + 1, size):
                other = matrices[fold, later]
                factor, other[at] = other[at] / pivot, 0
                for column in range(size):
                    other[column] -= factor * row[column]
            for column in range(size):
                row[column] *= (column <= at) / np.sqrt(pivot)
