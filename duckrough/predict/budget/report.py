"""The sets that are worth buying, scored by nested cross-validation.

The sets come from a search on all rows. Each fold searches again without its tested rows, and its
own best set at a cost is what is scored for that cost. So luck in the search raises no score.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from duckrough.errors import RoughError
from duckrough.predict.budget.bundles import Bundles, Choice
from duckrough.predict.budget.search import Search
from duckrough.predict.budget.trial import (
    held_out_answers,
    search_on,
    settings_for,
    short_drafts,
    truth_of,
    unit_of,
)
from duckrough.predict.points.drafts import Draft
from duckrough.predict.rows import Rows
from duckrough.predict.scores import class_scores, number_scores
from duckrough.predict.validation import tried_splits
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split
from duckrough.table.target import Numbers

_GIVEN_UP = 0.02  # The share of the best set's gain that is still enough.
_ENOUGH_TESTED = 7500  # Independent rows in even classes. A share's error is then near 0.01.
# In standard errors: a smaller gain over the baseline is none. Those of blocks are seldom small.
_SURE, _SURE_OF_BLOCKS = 2.0, 1.0
_FAILURES = 3  # With `spare`, so many of the most missed bundles are also taken from the model.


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


class _Trials:
    """The sets, and each fold's answers for their costs."""

    def __init__(
        self, decisions: Sequence[Rows], bundles: Bundles, splits: list[Split], workers: Workers
    ) -> None:
        self._decisions, self._bundles, self._workers = decisions, bundles, workers
        self._mains = mains = short_drafts(decisions[0], workers)
        masks = [np.ones(decisions[0].size, bool), *(split.learned for split in splits)]
        (search, paired), *searches = self._each(
            "searching the sets of bundles",
            lambda mask, own: search_on(decisions, mains, bundles, mask, own),
            masks,
        )
        self.sets = list(dict.fromkeys([*search.sets, bundles.every]))
        self.missed = [list(search.missed(own)) for own in self.sets]
        good = self._drafts(search.knee)
        settings = self._each(
            "trying the points", lambda rows, own: settings_for(rows, good, paired, own), decisions
        )
        self._tried = [[self._rivals(own, chosen) for own, _ in searches] for chosen in self.sets]
        parts = {
            (fold, part) for each in self._tried for fold, own in enumerate(each) for part in own
        }

        def fit(task: tuple[int, Choice], own: Workers) -> list[Array]:
            (fold, part), each = task, zip(decisions, settings, strict=True)
            rest = self._drafts(part), searches[fold][1], splits[fold], own
            return [held_out_answers(rows, chosen, *rest) for rows, chosen in each]

        tasks = sorted(parts, key=lambda task: -len(task[1]))
        found = self._each("scoring the sets on held-out rows", fit, tasks)
        self._answers = dict(zip(tasks, found, strict=True))

    def answers(self, decision: int) -> Array:
        """[set, failure, tested row, channel]. Failure 0 is none, and 1 that of the most missed."""

        def joined(parts: Sequence[Choice]) -> Array:
            return np.vstack([self._answers[task][decision] for task in enumerate(parts)])

        return np.array([list(map(joined, zip(*each, strict=True))) for each in self._tried])

    def _rivals(self, search: Search, chosen: Choice) -> list[Choice]:
        """A fold's own set for a cost, and what failures leave of it."""
        if chosen not in (self._bundles.kept, self._bundles.every):
            chosen = search.best_for(self._bundles.cost(chosen))
        failures = _FAILURES if self._decisions[0].fit.options.spare else 1
        left = [chosen - {bundle} for bundle in search.missed(chosen)] or [chosen]
        return [chosen, *(left * failures)[:failures]]

    def _drafts(self, chosen: Choice) -> list[Draft]:
        return [own for own in self._mains if self._bundles.owners(own.attributes) <= chosen]

    def _each(self, stage: str, step: Callable[..., Any], tasks: Sequence[Any]) -> list[Any]:
        workers, ended = self._workers, list[int]()
        workers.stage = stage

        def run(task: int) -> Any:
            with Workers(1, lambda *_: workers.check(len(ended) / len(tasks))) as own:
                found = step(tasks[task], own)
            ended.append(task)
            return found

        return workers.each(run, len(tasks), 100 * self._decisions[0].values.size)


class _Shares(NamedTuple):
    """Of one decision, by set."""

    kept: Array  # [set, failure]
    judged: Array  # [set]: the failure by which it is judged
    errors: Array  # [set]: of its distance from the best set


def _shares(answers: Array, baseline: Array, tested: Rows, truth: Array) -> _Shares:
    """From [set, failure, row, channel], by the squared error: for classes, the Brier score."""
    weights, blocks, sets = tested.weights, tested.blocks, np.arange(len(answers))
    gains = np.square(baseline - truth).sum(axis=-1) - np.square(answers - truth).sum(axis=-1)
    means = np.average(gains, axis=-1, weights=weights)
    judged = means.argmin(axis=1) * tested.fit.options.spare
    best = blocks.mean(gains[means[:, 0].argmax(), 0], weights)
    if best.strength <= (_SURE if blocks.are_independent else _SURE_OF_BLOCKS):
        return _Shares(np.ones_like(means), judged, np.zeros(len(sets)))
    own = gains[sets, judged]
    errors = [blocks.mean(row, weights).error for row in own - own[means[sets, judged].argmax()]]
    return _Shares(means / best.value, judged, np.array(errors) / best.value)


def budget_rows(
    decisions: Sequence[Rows], bundles: Bundles, workers: Workers
) -> list[dict[str, Any]]:
    splits = _splits(decisions)
    trials = _Trials(decisions, bundles, splits, workers)
    sets, answers = trials.sets, list(map(trials.answers, range(len(decisions))))
    order = np.concatenate([np.flatnonzero(split.tested) for split in splits])
    sizes = [split.tested.sum() for split in splits]
    tested, shares = [rows.take(order) for rows in decisions], []
    for decision, rows in enumerate(decisions):
        truth, own = truth_of(rows), answers[decision]
        usual = [np.average(truth, axis=0, weights=rows.weights * learned) for learned, _ in splits]
        baseline = np.repeat(usual, sizes, axis=0)
        shares.append(_shares(own, baseline, tested[decision], truth[order]))
    kept = np.array([own.kept[np.arange(len(sets)), own.judged] for own in shares])
    errors, least = np.array([own.errors for own in shares]), kept.min(axis=0)
    is_enough = (kept >= least.max() - np.maximum(errors, _GIVEN_UP)).all(axis=0)
    found: list[dict[str, Any]] = []
    for place, chosen in enumerate(sets):
        if found and least[place] <= found[-1]["kept"] and chosen != bundles.every:
            continue
        worst = int(kept[:, place].argmin())
        rows, own = tested[worst], answers[worst][place, shares[worst].judged[place]]
        if isinstance(rows.target, Numbers):
            scores = number_scores(own[:, 0] * unit_of(decisions[worst]), rows)
        else:
            scores = class_scores(own, rows, np.cumsum(sizes)[:-1])
        without = min(each.kept[place, 1:].min() for each in shares)
        found.append(
            scores
            | {
                "cost": bundles.cost(chosen),
                "bundles": [bundles.names[bundle] for bundle in sorted(chosen)],
                "attributes": bundles.columns(chosen),
                "kept": least[place],
                "standard_error": errors[worst, place],
                "enough": is_enough[place] or any(row["enough"] for row in found),
                "decision": rows.fit.decision.name,
                "held_out": rows.blocks.held_out,
                "weakest": bundles.names[trials.missed[place][0]] if chosen else None,
                "kept_without": without if chosen else None,
            }
        )
    return found
