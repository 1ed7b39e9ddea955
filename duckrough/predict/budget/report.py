"""The sets that are worth buying, and what each keeps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from duckrough.predict.budget.bundles import Bundles
from duckrough.predict.budget.fitting import truth_of, unit_of
from duckrough.predict.budget.trials import Trials
from duckrough.predict.dependence.movements import moves_with_an_attribute
from duckrough.predict.rows import Rows
from duckrough.predict.scores import class_scores, number_scores
from duckrough.runtime.arrays import Array, mid_ranks, tie_groups
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split
from duckrough.table.target import Numbers

_GIVEN_UP = 0.02  # The share of the best set's gain that is still enough.
_SURE, _SURE_TOGETHER = 2, 3  # In standard errors: a gain, and two series that move together.


class _Shares(NamedTuple):
    """Of one decision, by set."""

    kept: Array  # [set, failure]
    judged: Array  # [set]: the failure by which it is judged
    errors: Array  # [set]: of its distance from the best set


def _shares(answers: Array, rows: Rows, tested: Rows, splits: Sequence[Split]) -> _Shares:
    """From [set, failure, row, channel], by the squared error: for classes, the Brier score."""
    known = truth_of(rows)
    usual = [np.average(known, axis=0, weights=rows.weights * learned) for learned, _ in splits]
    baseline = np.repeat(usual, [split.tested.sum() for split in splits], axis=0)
    truth = np.concatenate([known[split.tested] for split in splits])
    weights, blocks, sets = tested.weights, tested.blocks, np.arange(len(answers))
    gains = np.square(baseline - truth).sum(axis=-1) - np.square(answers - truth).sum(axis=-1)
    means = np.average(gains, axis=-1, weights=weights)
    judged = means.argmin(axis=1) * tested.fit.options.spare
    best = gains[top := means[:, 0].argmax(), 0]
    if means[top, 0] <= 0 or not _predicts(answers[top, 0], baseline, best, tested, truth, rows):
        return _Shares(np.ones_like(means), judged, np.zeros(len(sets)))
    kept = means / means[top, 0]
    own, shares = gains[sets, judged], kept[sets, judged]
    pulls = own - own[shares.argmax()] - np.outer(shares - shares.max(), best)  # The delta method.
    errors = np.array([blocks.mean(row, weights).error for row in pulls])
    # Other learned rows would give other sets and models. Nadeau and Bengio's factor adds that.
    errors *= (1 + len(splits) / (tested.fit.options.folds - 1)) ** 0.5
    return _Shares(kept, judged, errors / means[top, 0])


def _predicts(
    answers: Array, baseline: Array, gains: Array, tested: Rows, truth: Array, rows: Rows
) -> bool:
    """Beyond chance. A few extreme rows leave any gain unsure, so the ranks may show it instead."""
    blocks, strength = tested.blocks, tested.blocks.mean(gains, tested.weights).strength
    first, second = (
        np.apply_along_axis(_centred_ranks, 0, own).T for own in (answers - baseline, truth)
    )
    products = first * second
    effect = blocks.design_effect(products - products.mean(axis=1, keepdims=True))
    ranked = products.sum(axis=1).mean() * (tested.size / effect) ** 0.5
    if not any(axis.is_time for axis in blocks.axes):
        return bool(ranked > _SURE * (1 if strength > _SURE else 2))
    # Any drifting sensor tells the time, and by that the level of a drifting decision.
    together = blocks.association(answers.T, truth.T, blocks.axes[0].trends) > _SURE_TOGETHER
    return bool(strength > 1 or ranked > _SURE) and (together or moves_with_an_attribute(rows))


def _centred_ranks(cells: Array) -> Array:
    """Of length 1, unless all are equal."""
    places, sizes = tie_groups(cells)
    ranks = mid_ranks(sizes)[places] - len(cells) / 2
    return np.asarray(ranks / (np.linalg.norm(ranks) or 1))


def budget_rows(
    decisions: Sequence[Rows], bundles: Bundles, workers: Workers
) -> list[dict[str, Any]]:
    trials = Trials(decisions, bundles, workers)
    while True:
        rows = _rows(trials)
        first = next(place for place, row in rows.items() if row["enough"])
        if not first or not trials.add_before(first):
            return list(rows.values())


def _rows(trials: Trials) -> dict[int, dict[str, Any]]:
    """By the sets' places, for those that are better than all cheaper ones, and for the last."""
    decisions, bundles, splits = trials.decisions, trials.bundles, trials.splits
    sets, answers = trials.sets, list(map(trials.answers, range(len(decisions))))
    order = np.concatenate([np.flatnonzero(split.tested) for split in splits])
    sizes = [split.tested.sum() for split in splits]
    tested = [rows.take(order) for rows in decisions]
    shares = [_shares(*own, splits) for own in zip(answers, decisions, tested, strict=True)]
    kept = np.array([own.kept[np.arange(len(sets)), own.judged] for own in shares])
    errors, least = np.array([own.errors for own in shares]), kept.min(axis=0)
    is_enough = (kept >= least.max() - np.maximum(errors, _GIVEN_UP)).all(axis=0)
    found: dict[int, dict[str, Any]] = {}
    for place, chosen in enumerate(sets):
        if place and least[place] <= least[:place].max() and chosen != bundles.every:
            continue
        worst = int(kept[:, place].argmin())
        rows, own = tested[worst], answers[worst][place, shares[worst].judged[place]]
        if isinstance(rows.target, Numbers):
            scores = number_scores(own[:, 0] * unit_of(decisions[worst]), rows)
        else:
            scores = class_scores(own, rows, np.cumsum(sizes)[:-1])
        without = min(each.kept[place, 1:].min() for each in shares)
        found[place] = scores | {
            "cost": bundles.cost(chosen),
            "bundles": [bundles.names[bundle] for bundle in sorted(chosen)],
            "attributes": bundles.columns(chosen),
            "kept": least[place],
            "standard_error": errors[worst, place],
            "enough": is_enough[place] or any(row["enough"] for row in found.values()),
            "decision": rows.fit.decision.name,
            "held_out": rows.blocks.held_out,
            "weakest": bundles.names[next(iter(trials.search.missed(chosen)))] if chosen else None,
            "kept_without": without if chosen else None,
        }
    return found
