"""The measures that pass or fail each object by its counts: `error`, and `dependency` with beta.

Only an object with a conflict can fail. While neighbourhoods are large, the candidates of a round
race on random objects, by the test that `entropy` uses on random conflicts.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from duckrough.granulation.conflicts.race import evidence, evidence_needed
from duckrough.granulation.geometry.ruler import NO_ATTRIBUTE
from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.candidate_counts import Counts, judge_objects
from duckrough.measures.base import Measure
from duckrough.measures.boundaries import Boundaries
from duckrough.measures.per_object import is_positive, merits_of_all_but_one
from duckrough.options import Options
from duckrough.runtime.arrays import Array

_FAILED = 2  # A verdict is 0 without a conflict, and 1 for an object that passes despite one.
_FIRST_HEAT, _GROWTH = 1500, 2  # Objects, and how each heat of a race multiplies them.

Fails = Callable[[Counts], Array]


def _is_wrong(counts: Counts) -> Array:
    return np.asarray(counts.same_class <= counts.rival)


def _is_not_positive(beta: float, counts: Counts) -> Array:
    return ~is_positive(counts.neighbors, counts.same_class, beta)


def _verdicts(fails: Fails, counts: Counts) -> Array:
    return np.asarray(np.add(counts.rival > 0, fails(counts), dtype=np.uint8))


def _minus_failures(fails: Fails, counts: Counts) -> Array:
    return np.asarray(-fails(counts).sum(axis=1))


def rivals_of_leader(failed: Array, needed: float) -> Array:
    """[candidate]: whether it stays in the race, from failed[candidate, sampled object]."""
    counts = np.count_nonzero(failed, axis=1)
    only_leader = np.count_nonzero(failed[counts.argmin()] & ~failed, axis=1)
    stays: Array = evidence(counts - counts.min(), only_leader) <= needed
    return stays


class _Verdicts(Measure):
    """The merit is `_flawless` less the objects that fail."""

    is_monotone = False
    _flawless = 0
    _odds = 1  # An object passes if its class has over so many times its rival's neighbours.

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        self._boundaries = Boundaries(self.table)
        self._is_racing = True

    @abstractmethod
    def _fails(self) -> Fails: ...

    def additions(self, chosen: Sequence[int], candidates: Sequence[int]) -> Sequence[float]:
        return self._merits_of(self._judge(chosen, candidates, self._boundaries.around(chosen)))

    def best_addition(self, chosen: Sequence[int], candidates: Sequence[int]) -> int:
        waiting, entrants = self._boundaries.around(chosen), np.array(candidates)
        verdicts = np.zeros((len(entrants), self.table.size), np.uint8)
        if len(chosen) and self._is_racing:
            # A fresh seed, so that no table can be made to suit it.
            waiting = np.random.default_rng().permutation(waiting)
            heat, size = 1, _FIRST_HEAT
            while len(entrants) > 1 and 2 * size <= len(waiting):
                verdicts |= self._judge(chosen, entrants.tolist(), waiting[:size])
                needed = evidence_needed(self.table.width, heat)
                stays = rivals_of_leader(verdicts == _FAILED, needed)
                entrants, verdicts, waiting = entrants[stays], verdicts[stays], waiting[size:]
                heat, size = heat + 1, size * _GROWTH
            self._is_racing = 2 * len(entrants) <= len(candidates)
        verdicts |= self._judge(chosen, entrants.tolist(), waiting)
        merits = self._merits_of(verdicts)
        best = int(np.argmax(merits))
        grown = [*chosen, int(entrants[best])]
        self._boundaries.remember(grown, verdicts[best])
        self.remember(grown, merits[best])
        return grown[-1]

    def _ceilings(self, rest: Sequence[int], dropped: int, goal: float) -> Iterator[float]:
        for suspects in self._boundaries.suspects(rest, self._flawless - goal):
            yield from self._merits_of(self._judge(rest, [NO_ATTRIBUTE], suspects))

    def _all_but_one(self, outside: Sequence[int], group: Sequence[int]) -> Sequence[float]:
        summary = partial(_minus_failures, self._fails())
        merits = merits_of_all_but_one(self.space, outside, group, summary)
        return [self._flawless + merit for merit in merits]

    def _evaluate(self, attributes: Sequence[int]) -> float:
        if len(attributes) == 1:
            return self.additions([], attributes)[0]
        return self.additions(attributes, [NO_ATTRIBUTE])[0]

    def _judge(self, chosen: Sequence[int], candidates: Sequence[int], objects: Array) -> Array:
        judge = partial(_verdicts, self._fails())
        return judge_objects(self.space, chosen, candidates, objects, judge, self._odds)

    def _merits_of(self, verdicts: Array) -> list[float]:
        return [self._flawless - int(np.count_nonzero(own == _FAILED)) for own in verdicts]


class Dependency(_Verdicts):
    """The merit is the number of positive objects."""

    name = "dependency"

    def __init__(self, space: Space, options: Options) -> None:
        super().__init__(space, options)
        self._flawless = self.table.size
        self._odds = int(len(self.table.classes) * options.beta / (1 - options.beta)) + 1

    @staticmethod
    def merit_of_counts(neighbors: Array, same_class: Array, beta: float) -> int:
        return int(np.count_nonzero(is_positive(neighbors, same_class, beta)))

    def _fails(self) -> Fails:
        return partial(_is_not_positive, self.options.beta)


class Error(_Verdicts):
    name = "error"
    is_loss = True

    def _fails(self) -> Fails:
        return _is_wrong
