"""How far held-out rows were off, which sets the possible classes and the intervals."""

from dataclasses import dataclass

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.table.target import Classes, Target

_KEPT_SCORES = 1000  # Enough for any coverage up to 0.999.


@dataclass(frozen=True)
class Calibration:
    """Split conformal prediction. The higher a row's score, the less its truth was expected."""

    scores: Array  # Sorted.
    held: Array  # The weight of the rows up to each score. Their mean weight is 1.

    @classmethod
    def of(cls, answers: Array, target: Target, weights: Array) -> "Calibration":
        """`answers` is [row, class], or [row, the estimate or the scale of its error]."""
        if isinstance(target, Classes):
            # Sadinle et al.'s sets, but the likeliest class is always in them.
            own = answers[np.arange(len(answers)), target.labels]
            scores = -np.where(own == answers.max(axis=1), 1.0, _lowered(own, len(own)))
        else:
            with np.errstate(over="ignore"):
                scores = (target.values - answers[:, 0]) / answers[:, 1]
        order = np.argsort(scores)
        kept = np.unique(np.linspace(0, len(order) - 1, _KEPT_SCORES).round().astype(int))
        return cls(scores[order[kept]], np.cumsum(weights[order] / weights.mean())[kept])

    def widened(self, answers: Array, target: Target, weights: Array) -> "Calibration":
        """So that it also holds for these answers, which the final model gives to its own rows.

        The folds had other models. A list of rules has only a few probabilities, which can all
        fall just short of the folds' bound. And on a rising series, all their errors have one sign.
        """
        own, shares = Calibration.of(answers, target, weights), self.held / self.held[-1]
        scores = own.scores[np.searchsorted(own.held / own.held[-1], shares)]
        is_upper = isinstance(target, Classes) | (shares > 0.5)
        ends = np.fmax(self.scores, scores), np.fmin(self.scores, scores)
        return Calibration(np.where(is_upper, *ends), self.held)

    def bound(self, share: float) -> float:
        """The score that this share of new rows stay within. Infinite, if too few were tried."""
        place = np.searchsorted(self.held, share * (self.held[-1] + 1) - 1e-9)
        return float(self.scores[place]) if place < len(self.held) else np.inf

    def ends(self, answers: Array, coverage: float) -> Array:
        """[low or high, row], for a number."""
        bounds = np.array([self.bound(tail) for tail in tails(coverage)])
        bounds = bounds.clip(self.scores[0], self.scores[-1])
        with np.errstate(over="ignore"):
            return np.asarray(answers[:, 0] + bounds[:, None] * answers[:, 1])


def _lowered(chances: Array, rows: int) -> Array:
    """Wilson's bound at one standard error, since other rows would give other probabilities.

    Where little predicts they all lie close together, and so small a change decides for most rows.
    """
    error = np.sqrt(rows * chances * (1 - chances) + 0.25)
    return np.asarray((rows * chances + 0.5 - error) / (rows + 1))


def tails(coverage: float) -> list[float]:
    return [(1 - coverage) / 2, (1 + coverage) / 2]
