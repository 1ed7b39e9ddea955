"""A beam search for the condition with the most evidence beyond its description length."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Condition, matches, without
from duckrough.predict.bins import Bins, quantile_edges
from duckrough.predict.comparisons import ComparisonSearch
from duckrough.predict.fine_cuts import with_fine_cuts
from duckrough.predict.segments.contrasts import Contrast
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_BEAM = 8  # Conditions of each length that are extended. Each costs a pass over its rows.
_MARGIN = math.log(20)  # What each further comparison or category must bring beyond its length.
_SLIGHT = 0.5  # Nats that a rounder cut may lose: one standard error.
_EDGE_ROWS = 20_000  # About so many rows place the edges of the bins.


class Candidate(NamedTuple):
    surplus: float  # Its nats, less its length.
    condition: Condition


class SegmentSearch:
    """`sign` is 1 for segments that raise the metric, -1 for those that lower it, or 0 for both."""

    def __init__(
        self, values: Array, units: Mapping[int, Units], sign: int, workers: Workers
    ) -> None:
        self._values, self._units, self._sign, self._workers = values, units, sign, workers
        sample = values[:, :: max(values.shape[1] // _EDGE_ROWS, 1)]
        bins = Bins.of(values, quantile_edges(sample, units, workers))
        self._name_length = math.log(2 * len(values))
        value_lengths = np.log(np.diff(bins.starts) - 1) + _MARGIN
        self._search = ComparisonSearch(bins, True, value_lengths)
        self._value_lengths = value_lengths.tolist()

    def length(self, condition: Condition) -> float:
        """The log of the number of such conditions, which allows for the search among them."""
        length = -_MARGIN
        for item in condition:
            length += (
                self._name_length + (len(item.codes) or 1) * self._value_lengths[item.attribute]
            )
        return length

    def candidates(self, contrast: Contrast) -> list[Candidate]:
        """Each attribute's best comparison and the best longer conditions, the best first."""
        found: list[Candidate] = []
        beam: list[Condition] = [()]
        for _ in range(contrast.longest):
            longer = {
                frozenset(item.condition): item
                for condition in beam
                for item in self._extensions(condition, contrast)
            }
            best = sorted(longer.values(), reverse=True)[:_BEAM]
            found += best if found else longer.values()
            is_hopeless = best and best[0].surplus < -2 * self._name_length
            if not best or (is_hopeless and len(best[0].condition) > 1):
                break
            beam = [item.condition for item in best]
        return sorted((item for item in found if item.surplus > -self._name_length), reverse=True)

    def is_wanted(self, inside: Array, contrast: Contrast) -> bool:
        return not self._sign or bool(self._sign * contrast.nats(inside @ contrast.channels) > 0)

    def improved(self, candidate: Candidate, contrast: Contrast) -> Candidate:
        """Drop or replace one comparison at a time, while that helps."""
        while len(condition := candidate.condition) > 1:
            shorter = [without(condition, position) for position in range(len(condition))]
            best = max(
                *(self.scored(own, contrast) for own in shorter),
                *(item for own in shorter for item in self._extensions(own, contrast)),
            )
            if best.surplus <= candidate.surplus + 1e-6:
                break
            candidate = best
        return candidate

    def with_fine_cuts(self, condition: Condition, contrast: Contrast) -> Condition:
        sign = np.sign(contrast.nats(matches(condition, self._values) @ contrast.channels))
        given = self._values, contrast.channels, self._units
        return with_fine_cuts(
            condition, *given, lambda sums: sign * contrast.nats(sums), lambda _: _SLIGHT
        )

    def scored(self, condition: Condition, contrast: Contrast) -> Candidate:
        sums = matches(condition, self._values) @ contrast.channels
        return Candidate(float(self._merits(sums, contrast)) - self.length(condition), condition)

    def _merits(self, sums: Array, contrast: Contrast) -> Array:
        """A segment and its complement have the same evidence, so the smaller one is preferred."""
        nats = contrast.nats(sums)
        merits: Array = nats * self._sign if self._sign else np.abs(nats)
        return merits * (1 - 1e-6 * sums[..., 0] / len(contrast.channels))

    def _extensions(self, condition: Condition, contrast: Contrast) -> Iterator[Candidate]:
        """The condition with each attribute's best comparison."""
        self._workers.check()
        rows = np.flatnonzero(matches(condition, self._values))

        def merit(sums: Array) -> Array:
            is_part = (sums[:, 0] > 0.5) & (sums[:, 0] < len(rows) - 0.5)
            return np.where(is_part, self._merits(sums, contrast), -np.inf)

        histogram = self._search.bins.histogram(rows, contrast.channels)
        for nats, item in self._search.ranked(histogram, merit, contrast.nats):
            yield Candidate(nats - self.length((*condition, item)), (*condition, item))
