"""The list of segments: each is the strongest, given those above it."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rule import Comparison, Condition, Operator, matches, without
from duckrough.predict.segments.contrasts import Contrast, Level, Mix, Rate, Sample
from duckrough.predict.segments.search import SegmentSearch
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups

RISK = 0.01  # That a call gives a row where there is nothing to find.
TESTS_OF_CHANGE = 4  # They share the risk: one of the whole, one of a mix, and two of a rate.
_QUANTILES = 1000  # Of the normal distribution. They also bound a score at 3.3.
_SIDES: dict[Operator, Operator] = {"<": ">=", "<=": ">", "in": "not in", "missing": "present"}
_OPPOSITES = _SIDES | {second: first for first, second in _SIDES.items()}


class Segment(NamedTuple):
    condition: Condition
    strength: float  # In standard errors, and below 0 if it lowers the metric.


class Segments:
    """`samples` are the source's objects and then, if there is a baseline, its objects."""

    def __init__(
        self, values: Array, metric: Array, samples: Sequence[Sample], search: SegmentSearch
    ) -> None:
        self._values, self._samples, self._search = values, samples, search
        self._scores, self._cells = _normal_scores(metric), np.zeros(len(metric), np.int64)
        self._threshold = math.log((1 if len(samples) == 1 else TESTS_OF_CHANGE) / RISK)
        self._is_now = np.zeros(len(metric), np.int64)
        self._is_now[samples[0].objects] = 1

    def found(self, longest: int) -> Iterator[Segment]:
        while True:
            cells, samples = self._cells, self._samples
            level = Level(self._scores, 2 * cells + self._is_now, samples, longest)
            contrasts: list[Contrast] = [level]
            if len(samples) > 1:
                share = Level(self._is_now.astype(float), cells, samples, longest)
                contrasts = [Rate(level, self._is_now), Mix(level, share, samples)]
            _, condition, contrast = max(map(self._best, contrasts), key=lambda item: item[0])
            if condition:
                condition = self._search.with_fine_cuts(condition, contrast)
            elif len(samples) > 1:
                condition, contrast = self._screened(level, contrasts[0]), contrasts[0]
            if not condition:
                return
            if isinstance(contrast, Rate):
                condition = self._side_that_moved(condition, contrast)
            inside = matches(condition, self._values)
            sign = float(contrast.nats(inside @ contrast.channels))
            yield Segment(
                condition, math.copysign(math.sqrt(2 * contrast.robust_nats(inside, 0)), sign)
            )
            self._cells = np.unique(2 * self._cells + inside, return_inverse=True)[1]

    def _side_that_moved(self, condition: Condition, rate: Rate) -> Condition:
        """A segment that held still differs from the rest just as much as the rest does from it."""
        if len(condition) > 1:
            return condition
        cells = self._values[condition[0].attribute]
        opposite = _opposite(condition[0], cells)
        moves = []
        for inside in (condition[0].holds(cells), others := opposite.holds(cells)):
            sizes, sums = (
                np.bincount(self._is_now[inside], own, 2) for own in (None, self._scores[inside])
            )
            moves.append(abs(np.diff(sums / sizes)[0]) if sizes.all() else 0)
        is_better = moves[1] > moves[0] and self._search.is_wanted(others, rate)
        return (opposite,) if is_better else condition

    def _screened(self, level: Level, rate: Contrast) -> Condition:
        """What stands out in both samples together, if it has also changed.

        That search never saw which sample a row is of, so the test need not allow for it.
        """
        search = self._search
        for candidate in search.candidates(level)[:1]:
            condition = search.with_fine_cuts(search.improved(candidate, level).condition, level)
            inside = matches(condition, self._values)
            if (
                search.is_wanted(inside, rate)
                and rate.robust_nats(inside, self._threshold) > self._threshold
            ):
                return condition
        return ()

    def _best(self, contrast: Contrast) -> tuple[float, Condition, Contrast]:
        """The condition is empty if none is beyond chance."""
        search = self._search
        candidates = search.candidates(contrast)
        if candidates:
            candidates.insert(0, search.improved(candidates[0], contrast))
        best: tuple[float, Condition] = (self._threshold, ())
        for surplus, condition in candidates:
            if surplus <= best[0] + 1e-3:
                break
            surplus, condition = search.scored(self._pruned(condition, contrast), contrast)
            inside, needed = (
                matches(condition, self._values),
                self._threshold + search.length(condition),
            )
            is_better = surplus > best[0] and search.is_wanted(inside, contrast)
            if is_better and contrast.robust_nats(inside, needed) > needed:
                best = surplus, condition
        return *best, contrast

    def _pruned(self, condition: Condition, contrast: Contrast) -> Condition:
        """Drops each comparison whose gain, over the design effect, is less than its length."""
        values, length = self._values, self._search.length
        while len(condition) > 1:
            inside = matches(condition, values)
            whole, surpluses = abs(contrast.nats(inside @ contrast.channels)), {}
            for position in range(len(condition)):
                wider = matches(shorter := without(condition, position), values)
                gain = whole - abs(contrast.nats(wider @ contrast.channels))
                effect = contrast.design_effect(wider & ~inside)
                surpluses[shorter] = float(gain) / effect - length(condition) + length(shorter)
            if min(surpluses.values()) > 0:
                break
            condition = min(surpluses, key=surpluses.__getitem__)
        return condition


def _opposite(comparison: Comparison, cells: Array) -> Comparison:
    """Of categories it names the others, unless those are more."""
    if comparison.operator == "in":
        others = np.setdiff1d(cells[~np.isnan(cells)], comparison.codes).astype(int).tolist()
        if 0 < len(others) <= len(comparison.codes):
            return comparison._replace(codes=tuple(others))
    return comparison._replace(operator=_OPPOSITES.get(comparison.operator, comparison.operator))


def _normal_scores(metric: Array) -> Array:
    """By rank, so that a few huge amounts make no segment. A flag keeps its two values."""
    places, ties = tie_groups(metric)
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    quantiles = [NormalDist().inv_cdf(share) for share in shares]
    scores: Array = np.interp(mid_ranks(ties) / len(metric), shares, quantiles)[places]
    return scores
