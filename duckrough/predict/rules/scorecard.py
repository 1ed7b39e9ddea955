"""A score as a sum of points, which a row earns by each comparison that it satisfies.

A comparison may apply only to the rows that another one holds for, or only to the rest, as in
Freund and Mason's alternating decision tree. Each step adds the comparison that best parts the
residuals, and fits all points anew. Held-out rows tell when to stop.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Comparison
from duckrough.predict.rules.rate_splits import RIDGE, RateSplits
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks

MOST_COMPARISONS = 40
TOP = -1
_DEEPEST = 3
_FOLDS, _ENOUGH_TESTED = 4, 4000
_LEAST_STRENGTH = 2.0  # By which held-out rows must favour the card over a constant.
_MOVED_BY_ROUNDING = 0.03  # Of the rows on the smaller side of a cut.


class Step(NamedTuple):
    comparison: Comparison
    parent: int = TOP  # It applies to the rows for which that step's comparison gave `side`.
    side: bool = True


@dataclass(frozen=True)
class Scorecard:
    """Points are whole numbers, so that every database adds them up alike."""

    steps: list[Step]
    points: Array  # [step]
    base: int
    power: int  # A point is worth 10 to this power: in log odds, or in the number's units.

    def totals(self, values: Array) -> Array:
        totals = np.full(values.shape[1], float(self.base))
        for points, earns in zip(self.points, _earning(self.steps, values), strict=True):
            totals += points * earns
        scaled: Array = totals * 10.0**self.power if self.power > 0 else totals / 10.0**-self.power
        return scaled


def _earning(steps: Sequence[Step], values: Array) -> Array:
    """[step, row]"""
    reached, earns = np.ones((2, len(steps), values.shape[1]), bool)
    for position, (comparison, parent, side) in enumerate(steps):
        if parent != TOP:
            reached[position] = reached[parent] & (earns[parent] == side)
        earns[position] = reached[position] & comparison.holds(values[comparison.attribute])
    return np.asarray(earns)


class Goal(NamedTuple):
    """What to predict: 0 or 1 by the log odds, or else a number of variance 1."""

    truth: Array
    weights: Array
    is_rate: bool

    def take(self, rows: Array) -> "Goal":
        return Goal(self.truth[rows], self.weights[rows], self.is_rate)

    def losses(self, scores: Array) -> Array:
        if self.is_rate:
            return np.asarray(np.logaddexp(0, scores) - self.truth * scores)
        return np.asarray((scores - self.truth) ** 2 / 2)

    def slopes(self, scores: Array) -> tuple[Array, Array]:
        """Each row's gradient of the log-likelihood by its score, and the curvature there."""
        if self.is_rate:
            chances = (1 + np.tanh(scores / 2)) / 2
            return self.weights * (self.truth - chances), self.weights * chances * (1 - chances)
        errors = self.truth - scores
        weights = self.weights / max(np.average(errors**2, weights=self.weights), 1e-6)
        return weights * errors, weights

    def fitted(self, terms: Array, start: Array, rounds: int) -> Array:
        """Newton's steps on the factors of terms[term, row], of which the first is constant."""
        ridge, factors = np.append(1e-3, np.full(len(start) - 1, RIDGE)), start
        for _ in range(rounds):
            gradients, curvatures = self.slopes(factors @ terms)
            rooted = terms * np.sqrt(curvatures)
            step = np.linalg.solve(
                rooted @ rooted.T + np.diag(ridge), terms @ gradients - ridge * factors
            )
            # Far from the best, the log odds' curvature is a poor guide.
            factors = factors + step / (max(np.abs(step).max() / 2, 1) if self.is_rate else 1)
            if np.abs(step).max() < 0.02:
                break
        return factors


class ScorecardSearch:
    def __init__(
        self,
        values: Array,
        units: Mapping[int, Units],
        blocks: Blocks,
        tests_missing: bool,
        workers: Workers,
    ) -> None:
        self._values, self._units, self._blocks, self._workers = values, units, blocks, workers
        self._splits = RateSplits(values, units, tests_missing, workers)

    def run(self, goal: Goal, random: np.random.Generator) -> tuple[list[Step], float]:
        """The steps, with round cuts, and the mean loss of so many on held-out rows."""
        strata = goal.truth if goal.is_rate else np.zeros(len(goal.truth))
        tested: list[Array] = []
        losses = []
        for split in self._blocks.splits(strata, _FOLDS, random):
            if split.learned.any() and sum(map(len, tested)) < _ENOUGH_TESTED:
                tested.append(np.flatnonzero(split.tested))
                losses.append(self._held_out(goal, np.flatnonzero(split.learned), tested[-1]))
        if not tested:
            return [], math.inf
        rows, by_length = np.concatenate(tested), np.hstack(losses)
        means = np.average(by_length, axis=1, weights=goal.weights[rows])
        length = int(means.argmin())
        lead = self._blocks.take(rows).mean(by_length[0] - by_length[length], goal.weights[rows])
        length *= lead.strength > _LEAST_STRENGTH
        *_, (steps, _) = self._growing(goal, np.arange(len(strata)), length)
        rounded = [step._replace(comparison=self._rounded(step.comparison)) for step in steps]
        return rounded, float(means[length])

    def _held_out(self, goal: Goal, learned: Array, tested: Array) -> Array:
        """[length, tested row]: the losses."""
        cards = list(self._growing(goal, learned, MOST_COMPARISONS))
        terms = _terms(cards[-1][0], self._values[:, tested])
        cards += cards[-1:] * (MOST_COMPARISONS + 1 - len(cards))
        own = goal.take(tested)
        return np.array([own.losses(factors @ terms[: len(factors)]) for _, factors in cards])

    def _growing(self, goal: Goal, rows: Array, most: int) -> Iterator[tuple[list[Step], Array]]:
        goal, values, splits = goal.take(rows), self._values[:, rows], self._splits.take(rows)
        terms = np.ones((most + 1, len(rows)))
        factors = goal.fitted(terms[:1], np.zeros(1), 20)
        steps: list[Step] = []
        regions = [(TOP, True, 0, np.arange(len(rows)))]  # Parent, side, depth and rows.
        yield steps, factors
        while len(steps) < most:
            self._workers.check()
            gradients, curvatures = goal.slopes(factors @ terms[: len(factors)])
            # The more regions are searched, the more the best of them gains by chance.
            prices = [math.log(len(regions)) * depth for _, _, depth, _ in regions]
            found = splits.best([members for *_, members in regions], prices, gradients, curvatures)
            if found is None:
                return
            (parent, side, depth, members), comparison = regions[found[0]], found[1]
            holds = comparison.holds(values[comparison.attribute, members])
            if depth + 1 < _DEEPEST:
                regions += [
                    (len(steps), own, depth + 1, members[holds == own]) for own in (True, False)
                ]
            steps = [*steps, Step(comparison, parent, side)]
            terms[len(steps)] = np.bincount(members, holds, len(rows))
            factors = goal.fitted(terms[: len(steps) + 1], np.append(factors, 0), 2)
            yield steps, factors

    def _rounded(self, comparison: Comparison) -> Comparison:
        if not comparison.has_cut:
            return comparison
        cells = self._values[comparison.attribute]
        cells = cells[~np.isnan(cells)]
        holds = comparison.holds(cells)
        most_moved = _MOVED_BY_ROUNDING * min(holds.sum(), (~holds).sum(), len(cells) / 4)
        gap = comparison.cut, float(cells[cells > comparison.cut].min())
        forms = self._units[comparison.attribute].round_forms(comparison, *gap)
        return next(form for form in forms if (form.holds(cells) != holds).sum() <= most_moved)


def _terms(steps: Sequence[Step], values: Array) -> Array:
    return np.vstack([np.ones(values.shape[1]), _earning(steps, values)])


def with_points(
    steps: list[Step], values: Array, goal: Goal, mean: float = 0.0, deviation: float = 1.0
) -> Scorecard:
    """`mean` and `deviation` are those that a number had before it became the goal."""
    factors = goal.fitted(_terms(steps, values), np.zeros(len(steps) + 1), 30)
    # A thousandth of the deviation, unless the base would then have more digits than a float.
    power = math.floor(math.log10(max(deviation, abs(mean) * 1e-11, 1e-290))) - 3
    points = factors * (deviation / 10.0**power)
    base = round(float(points[0]) + mean / 10.0**power)
    return Scorecard(steps, np.rint(points[1:]).astype(np.int64), base, power)
