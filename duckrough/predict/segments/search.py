"""A beam search for the condition with the most evidence beyond its description length."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.conditions.rule import Comparison, Condition, matches, without
from duckrough.predict.bins import Bins, quantile_cuts
from duckrough.predict.fine_cuts import with_fine_cuts
from duckrough.predict.segments.contrasts import Contrast
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers

_BEAM = 8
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
        edges = [
            quantile_cuts(cells, np.ones(len(cells))) if attribute in units else None
            for attribute, cells in enumerate(sample)
        ]
        self._binned = Bins.of(values, edges)
        self._name_length = math.log(2 * len(values))
        self._value_lengths = np.log(np.diff(self._binned.starts) - 1).tolist()

    def length(self, condition: Condition) -> float:
        """The log of the number of such conditions, which allows for the search among them."""
        length = -_MARGIN
        for item in condition:
            per_value = self._value_lengths[item.attribute] + _MARGIN
            length += self._name_length + (len(item.codes) or 1) * per_value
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
        binned = self._binned
        rows = np.flatnonzero(matches(condition, self._values))
        sums = binned.histogram(rows, contrast.channels)
        sizes, totals = np.diff(binned.starts), sums.cumsum(axis=0)
        below = totals - np.repeat((totals - sums)[binned.starts[:-1]], sizes, axis=0)
        present = np.repeat((below - sums)[binned.starts[1:] - 1], sizes, axis=0)
        sides = np.stack([sums, below, present - below])
        merits = self._merits(sides, contrast)
        merits[(sides[..., 0] < 0.5) | (sides[..., 0] > len(rows) - 0.5)] = -np.inf
        for attribute in range(len(binned.categorical)):
            keys = binned.keys[binned.span(attribute)]
            start, end = binned.starts[attribute], binned.starts[attribute + 1] - 1
            tried = [(merits[0, end], Comparison(attribute, "missing"))]
            if binned.categorical[attribute] and len(keys):
                own = merits[0, start:end]
                tried += self._lists(attribute, sums[start:end], own, contrast)
            elif len(keys) > 1:
                cuts = merits[1:, start : end - 1]
                side, place = np.unravel_index(cuts.argmax(), cuts.shape)
                cut = Comparison(attribute, ">" if side else "<=", float(keys[place]))
                tried.append((cuts[side, place], cut))
            found = max(
                Candidate(float(merit) - self.length((*condition, item)), (*condition, item))
                for merit, item in tried
            )
            if found.surplus > -np.inf:
                yield found

    def _lists(
        self, attribute: int, sums: Array, merits: Array, contrast: Contrast
    ) -> list[tuple[float, Comparison]]:
        """The best category, and with it the next ones that depart the same way."""
        order = np.argsort(-merits, kind="stable")
        order = order[: max(np.count_nonzero(merits[order] > self._value_lengths[attribute]), 1)]
        listed = merits[order[:1]]
        if len(order) > 1:
            signs = np.sign(contrast.nats(sums[order]))
            order = order[signs == signs[0]]
            listed = self._merits(sums[order].cumsum(axis=0), contrast)
        words = self._binned.keys[self._binned.span(attribute)][order].astype(int).tolist()
        prices = (self._value_lengths[attribute] + _MARGIN) * np.arange(len(listed))
        best = int((listed - prices).argmax())
        return [(listed[best], Comparison(attribute, "in", codes=tuple(sorted(words[: best + 1]))))]
