"""Nested cross-validation of a search.

The sets come from a search on all rows. Each fold searches again without its tested rows, and its
own best set at a cost is what is scored for that cost. So luck in the search raises no score.
"""

from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np

from duckrough.errors import RoughError
from duckrough.predict.budget.bundles import Bundles, Choice
from duckrough.predict.budget.fitting import (
    fold_model,
    held_out_answers,
    search_on,
    settings_for,
    short_drafts,
)
from duckrough.predict.budget.search import ParetoSearch
from duckrough.predict.points.drafts import Draft
from duckrough.predict.rows import Rows
from duckrough.predict.validation import tried_splits
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split

_ENOUGH_TESTED = 7500  # Independent rows in even classes. A share's error is then near 0.01.
_FAILURES = 3  # With `spare`, so many of the most missed bundles are also taken from the model.
_STEP, _CLOSE = 1.4, 1.1  # Ratios of costs: the most for an added set, and that of no gap.


def _splits(decisions: Sequence[Rows]) -> list[Split]:
    rows = decisions[0]
    if not (splits := tried_splits(rows, forward=True)):
        raise RoughError(
            f"no fold has rows both to learn from and to test ({rows.blocks.held_out}); "
            "give only one of time := and groups :=, or more rows"
        )
    if not rows.blocks.are_independent or rows.fit.options.sample is not None:
        return splits
    sizes = [np.bincount(own.target.labels) for own in decisions]
    evenness = min(own.min() / own.mean() for own in sizes)
    tested = np.cumsum([split.tested.sum() for split in splits]) * evenness
    return splits[: np.searchsorted(tested, _ENOUGH_TESTED) + 1]


class Trials:
    def __init__(self, decisions: Sequence[Rows], bundles: Bundles, workers: Workers) -> None:
        self.decisions, self.bundles, self._workers = decisions, bundles, workers
        self.splits, self._mains = _splits(decisions), short_drafts(decisions[0], workers)
        masks = [np.ones(decisions[0].size, bool), *(split.learned for split in self.splits)]
        found: list[tuple[ParetoSearch, set[int]]] = self._each(
            "searching the sets of bundles",
            lambda mask, own: search_on(decisions, self._mains, bundles, mask, own),
            masks,
        )
        (self.search, paired), *self._folds = found
        good = self._drafts(self.search.knee)
        self._settings = self._each(
            "trying the points", lambda rows, own: settings_for(rows, good, paired, own), decisions
        )
        self._rivals: dict[Choice, list[Choice]] = {}  # By set: [fold]
        self._answers: dict[tuple[int, Choice], list[Array]] = {}  # By fold and set: [decision]
        for chosen in (*self.search.sets, bundles.every):
            is_fixed = chosen in (bundles.kept, bundles.every)
            self._rivals[chosen] = [
                chosen if is_fixed else own.best_for(bundles.cost(chosen)) for own, _ in self._folds
            ]
        self._fit()

    @property
    def sets(self) -> list[Choice]:
        return sorted(self._rivals, key=lambda own: (self.bundles.cost(own), len(own)))

    def add_before(self, place: int) -> bool:
        """Tries one more set, if that at a place is far from the one before it.

        The points model may still gain from bundles in which the search saw nothing.
        """
        bundles, (last, following) = self.bundles, self.sets[place - 1 : place + 1]
        low, high = bundles.cost(last), bundles.cost(following)
        if len(following) < len(last) + 2 or high <= _CLOSE * low:
            return False
        least = min(bundles.cost(last | {own}) for own in bundles.every - last)
        chosen = self.search.filled(last, max(min(_STEP * low, (low + high) / 2), least))
        if not low < (cost := bundles.cost(chosen)) < high:
            return False
        self._rivals[chosen] = [
            own.filled(rival, cost)
            for (own, _), rival in zip(self._folds, self._rivals[last], strict=True)
        ]
        self._fit()
        return True

    def answers(self, decision: int) -> Array:
        """[set, failure, tested row, channel]. Failure 0 is none, and 1 that of the most missed."""
        each = (enumerate(self._rivals[own]) for own in self.sets)
        return np.array(
            [np.hstack([self._answers[task][decision] for task in own]) for own in each]
        )

    def _fit(self) -> None:
        wanted = {task for each in self._rivals.values() for task in enumerate(each)}
        tasks = sorted(wanted - self._answers.keys(), key=lambda task: -len(task[1]))
        found = self._each("scoring the sets on held-out rows", self._tried, tasks)
        self._answers |= zip(tasks, found, strict=True)

    def _tried(self, task: tuple[int, Choice], workers: Workers) -> list[Array]:
        """For each decision [failure, tested row, channel], of one fold's set."""
        fold, chosen = task
        (search, paired), split, drafts = self._folds[fold], self.splits[fold], self._drafts(chosen)
        count = _FAILURES if self.decisions[0].fit.options.spare else 1
        failed = [
            [own.attributes[0] for own in self._drafts(frozenset([bundle]))]
            for bundle in list(search.missed(chosen))[:count]
        ]
        found = []
        for rows, settings in zip(self.decisions, self._settings, strict=True):
            whole = fold_model(rows, settings, drafts, paired, split, workers)
            # A set with fewer bundles repeats its failures, so that all answers have one shape.
            models = [whole, *islice(cycle(list(map(whole.without, failed)) or [whole]), count)]
            found.append(np.array([held_out_answers(rows, own, split) for own in models]))
        return found

    def _drafts(self, chosen: Choice) -> list[Draft]:
        return [own for own in self._mains if self.bundles.owners(own.attributes) <= chosen]

    def _each(self, stage: str, step: Callable[..., Any], tasks: Sequence[Any]) -> list[Any]:
        workers, ended = self._workers, list[int]()
        workers.stage = stage

        def run(task: int) -> Any:
            with Workers(1, lambda *_: workers.check(len(ended) / len(tasks))) as own:
                found = step(tasks[task], own)
            ended.append(task)
            return found

        return workers.each(run, len(tasks), 1000 * self.decisions[0].values.size)
