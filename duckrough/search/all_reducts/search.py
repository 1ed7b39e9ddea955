"""Lists the cheapest reducts, and says what is proven about the list.

A set that is minimal for some pairs, and parts all pairs, is a reduct. If every such set up to a
price passes the referee, then no reduct up to that price is missing: it would contain one of them.
So a walk proves something only if the referee has added no pair on the way, and is repeated until
that is so.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from duckrough.granulation.geometry.space import Space
from duckrough.runtime.arrays import Array
from duckrough.runtime.clock import Clock, start_clock
from duckrough.runtime.workers import Checkpoint, Workers
from duckrough.search.all_reducts.demands import Demands, crisp
from duckrough.search.all_reducts.discernibility import Survey
from duckrough.search.all_reducts.prices import UNLIMITED, Prices
from duckrough.search.all_reducts.referee import Referee
from duckrough.search.all_reducts.shortlist import Shortlist
from duckrough.search.all_reducts.walk import Ceiling, Walk
from duckrough.search.greedy import Problem, grow, prune

MOST_CELLS = 30_000_000  # Reducts listed, times attributes.
_SETS_PER_STRETCH = 8192
_MOST_UNCHECKED = 64
_CYCLES_PER_STRETCH = 3e7
_LEAD_SECONDS = 0.05  # Attempts that are this close in time go on side by side.
_FIRST_SURVEY_SECONDS = 0.05

# Gives the needs and weights of some pairs that a set fails to part, and none for a solution.
Check: TypeAlias = Callable[[Array], tuple[Array, Array]]


class Reducts(NamedTuple):
    sets: Array  # [reduct, attribute]
    costs: Array
    proven: Array
    complete: bool


def list_reducts(problem: Problem, keep: Sequence[int], costs: Sequence[float]) -> Reducts:
    options, width, clock = problem.options, problem.table.width, start_clock()
    prices = Prices(costs)
    is_kept = np.isin(np.arange(width), keep)
    greedy = np.isin(np.arange(width), prune([problem], grow(problem, keep), keep))
    shortlist = Shortlist(prices.each, min(options.max_reducts, MOST_CELLS // width))
    shortlist.add(greedy[None] & ~is_kept)

    search = Search(shortlist, prices.each, clock)
    checkpoint = deadline(problem.workers, clock, options.max_seconds)
    with Workers(problem.workers.threads, checkpoint) as workers, suppress(TimeoutError):
        workers.stage = "listing reducts"
        space = Space(problem.table, options.radius, problem.space.metric, workers)
        referee = Referee(space, is_kept, options.measure == "dependency")
        survey = Survey(referee) if Survey.suits(referee) else None
        search.run(referee.missed_pairs, workers, survey)
    found, sets = shortlist.best()
    kept_price = int(prices.each @ is_kept)
    return Reducts(
        sets | is_kept,
        prices.costs(found + kept_price),
        prices.cost_at_most(found + kept_price, search.settled + 1 + kept_price),
        search.settled == UNLIMITED and not shortlist.has_overflowed,
    )


def deadline(workers: Workers, clock: Clock, seconds: float) -> Checkpoint:
    """Shows the share of the time that is used, and raises TimeoutError once it is up."""

    def checkpoint(stage: str, done: float) -> None:
        workers.stage = stage
        workers.check(min(clock() / seconds, 1))
        if clock() > seconds:
            raise TimeoutError

    return checkpoint


class _Attempt:
    """A walk through the sets up to a price."""

    def __init__(self, prices: Array, limit: int, max_size: int | None, demands: Demands) -> None:
        self._prices, self.limit, self._max_size, self.seconds = prices, limit, max_size, 0.0
        self.passes = 0  # The latest sets that all passed. So many more may be taken at once.
        self.start(demands)

    def start(self, demands: Demands) -> None:
        # Demands that another attempt adds later do not reach this one, and so spoil no proof.
        self.walk, self.demands, self.is_proof = Walk(self._prices, self._max_size), demands, True

    def advance(self, ceiling: Ceiling, needs_checks: bool, clock: Clock) -> Array:
        most = min(self.passes + 1, _MOST_UNCHECKED) if needs_checks else _SETS_PER_STRETCH
        started = clock()
        if self.limit < ceiling.price:
            ceiling = Ceiling(self.limit + 1, np.ones(len(self._prices), bool))
        sets = self.walk.advance(self.demands, ceiling, most)
        self.seconds += clock() - started
        return sets


class Search:
    """Two attempts share the time, and the shortlist.

    One raises its limit step by step, and so proves the cheapest reducts first. The other has no
    limit, so it has good ones to show if time runs out, and is the quicker way to list them all.
    `limits` are those that they start with, and `known` is [pair, attribute] of crisp pairs.
    """

    def __init__(
        self,
        shortlist: Shortlist,
        prices: Array,
        clock: Clock,
        max_size: int | None = None,
        known: Array | Sequence[Array] = (),
        limits: Sequence[int] = (0, UNLIMITED),
    ) -> None:
        self._shortlist, self._prices, self._clock = shortlist, prices, clock
        self._demands = Demands.of(*crisp(np.reshape(known, (-1, len(prices)))), prices)
        self._attempts = [_Attempt(prices, limit, max_size, self._demands) for limit in limits]
        self._knows_all_pairs = False
        self._survey_credit = _FIRST_SURVEY_SECONDS
        self.settled = -1  # No reduct up to this price is missing from the shortlist.

    def run(self, check: Check, workers: Workers, survey: Survey | None = None) -> None:
        while self.settled < self._shortlist.ceiling.price:
            workers.check()
            if survey is not None and self._survey_credit > 0:
                survey = self._advance_survey(survey)
            else:
                self._advance_attempts(check, workers)

    def _advance_attempts(self, check: Check, workers: Workers) -> None:
        least = min(attempt.seconds for attempt in self._attempts)
        due = [attempt for attempt in self._attempts if attempt.seconds <= least + _LEAD_SECONDS]
        ceiling = self._shortlist.ceiling
        stretches = workers.each(
            lambda index: due[index].advance(ceiling, not self._knows_all_pairs, self._clock),
            len(due),
            _CYCLES_PER_STRETCH,
        )
        for attempt, sets in zip(due, stretches, strict=True):
            if self._knows_all_pairs:
                self._shortlist.add(sets)
            else:
                attempt.passes += len(sets)
                for members in self._shortlist.lacking(sets):
                    workers.check()
                    self._judge(members, attempt, check)
            if attempt.walk.is_over:
                self._conclude(attempt)

    def _judge(self, members: Array, attempt: _Attempt, check: Check) -> None:
        started = self._clock()
        needs, weights = check(members)
        if len(needs):
            self._demands = self._demands.joined(Demands.of(needs, weights, self._prices))
            attempt.demands, attempt.is_proof, attempt.passes = self._demands, False, 0
            attempt.walk.is_on_a_set = False
        else:
            self._shortlist.add(members[None])
        seconds = self._clock() - started
        attempt.seconds += seconds
        # The survey ends all checks, but may be long. It gets as much time as they have taken.
        self._survey_credit += seconds

    def _conclude(self, attempt: _Attempt) -> None:
        if attempt.is_proof:
            self.settled = max(self.settled, attempt.limit)
            attempt.limit += max(int(np.median(self._prices)), attempt.limit // 16)
            if attempt.limit >= self._prices.sum():  # That is no limit at all.
                self._attempts.remove(attempt)
        attempt.start(self._demands)

    def _advance_survey(self, survey: Survey) -> Survey | None:
        started = self._clock()
        survey.advance()
        self._survey_credit -= self._clock() - started
        if survey.has_overflowed:
            return None
        if not survey.is_over:
            return survey
        self._demands = Demands.of(*crisp(survey.sets()), self._prices)
        self._knows_all_pairs = True
        for attempt in self._attempts:
            attempt.start(self._demands)
        return None
