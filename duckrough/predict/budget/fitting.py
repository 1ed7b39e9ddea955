"""What one fold does: it searches its learned rows, and fits models for its tested ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from duckrough.predict.budget.bundles import Bundles
from duckrough.predict.budget.screen import WAVES, Screen, smoother
from duckrough.predict.budget.search import ParetoSearch
from duckrough.predict.points.drafts import Draft
from duckrough.predict.points.learning import Settings, fitted, main_drafts, with_pairs
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.pairs import pair_drafts
from duckrough.predict.points.solver import Solver
from duckrough.predict.rows import Rows
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Split
from duckrough.table.target import Numbers

_FOLDS, _FOLDS_OF_BLOCKS = 3, 5  # Within a search. Blocks are few, so more must be learned from.
_FEW = 12  # Attributes. Among more, only those are tried in pairs that the search has paired.
_COEFFICIENTS = 150  # Of all drafts. The work of a fit grows as the cube of this.


def unit_of(rows: Rows) -> float:
    """In which `truth_of` has a number, so that no square overflows."""
    return float(np.abs(rows.target.values).max() or 1) if isinstance(rows.target, Numbers) else 1


def truth_of(rows: Rows) -> Array:
    """[row, channel]: the number, or a flag for each class."""
    if isinstance(rows.target, Numbers):
        return np.asarray(rows.target.values[:, None] / unit_of(rows))
    return np.asarray(rows.target.labels[:, None] == np.arange(len(rows.target.names)), float)


def short_drafts(rows: Rows, workers: Workers) -> list[Draft]:
    """Made once for all sets. The more attributes there are, the smoother is each one's curve."""
    waves = max(_COEFFICIENTS // len(rows.values), WAVES)
    # A curve has half the root of its rows as knots, and needs few more knots than waves.
    fewer = replace(rows, counts=rows.counts * min(4 * (waves + 4) ** 2 / rows.weights.sum(), 1))
    return [smoother(own, waves) for own in main_drafts(fewer, workers)]


def search_on(
    decisions: Sequence[Rows], mains: list[Draft], bundles: Bundles, mask: Array, workers: Workers
) -> tuple[ParetoSearch, set[int]]:
    """On some of the rows. It also gives the attributes that act in pairs there."""
    pairs: dict[frozenset[int], Draft] = {}
    for rows in decisions:
        solver = fitted(mains, Likelihood.of(rows.target, rows.weights * mask), workers, rounds=1)
        pairs |= {frozenset(own.attributes): own for own in pair_drafts(solver, mains, workers)}
    learned, options = np.flatnonzero(mask), (rows := decisions[0]).fit.options
    random, whole = np.random.default_rng(options.seed), np.ones(len(learned), bool)
    count = _FOLDS if rows.blocks.are_independent else _FOLDS_OF_BLOCKS
    splits = rows.blocks.take(learned).splits(rows.target.labels[learned], count, random)
    splits = [own for own in splits if own.learned.any()] or [Split(whole, whole)]
    truths = [truth_of(own)[learned].T for own in decisions]
    drafts, weights = [*mains, *pairs.values()], rows.weights[learned]
    screen = Screen(drafts, bundles, truths, learned, weights, splits, workers)
    return ParetoSearch(screen, bundles, options.spare, workers), set().union(*pairs)


def fold_model(
    rows: Rows,
    settings: Settings,
    mains: list[Draft],
    paired: set[int],
    split: Split,
    workers: Workers,
) -> Solver:
    """A points model on these drafts, of a fold's learned rows."""
    weights = rows.weights * split.learned / settings.discount
    likelihood = Likelihood.of(rows.target, weights, settings.by_logarithm)
    solver = fitted(mains, likelihood, workers)
    partners = [own for own in mains if len(mains) <= _FEW or own.attributes[0] in paired]
    return with_pairs(solver, partners, workers) if settings.has_pairs else solver


def held_out_answers(rows: Rows, solver: Solver, split: Split) -> Array:
    """[tested row, channel]: what a fold's model expects of `truth_of`."""
    likelihood, truth = solver.likelihood, truth_of(rows)
    if len(solver.design.drafts) == 1:  # The empty set must keep exactly nothing.
        usual = np.average(truth, axis=0, weights=rows.weights * split.learned)
        return np.tile(usual, (split.tested.sum(), 1))
    means = likelihood.means(solver.totals[split.tested]).astype(float)
    if not isinstance(rows.target, Numbers):
        return np.hstack([1 - means, means]) if likelihood.link == "logit" else means
    size, known = unit_of(rows), truth[split.learned]
    estimates = means * (likelihood.unit / size) + likelihood.origin / size
    return np.asarray(estimates.clip(known.min(), known.max()))


def settings_for(rows: Rows, mains: list[Draft], paired: set[int], workers: Workers) -> Settings:
    """For a good set. Those that suit all attributes would smother the few that tell.

    Unlike `choose_settings` they go by the squared error, as the sets do. By the log loss, one odd
    period would decide.
    """
    truth, random = truth_of(rows), np.random.default_rng(rows.fit.options.seed)
    splits = rows.blocks.splits(rows.target.labels, _FOLDS_OF_BLOCKS, random)

    @cache
    def loss(settings: Settings) -> float:
        return sum(
            float(rows.weights[split.tested] @ np.square(found - truth[split.tested]).sum(axis=1))
            for split in splits
            if split.learned.any()
            for model in [fold_model(rows, settings, mains, paired, split, workers)]
            for found in [held_out_answers(rows, model, split)]
        )

    is_alike = not rows.blocks.are_independent
    best = Settings(discount=max(float(rows.counts.mean()), 1) if is_alike else 1, has_pairs=False)
    if isinstance(rows.target, Numbers) and truth.min() >= 0 and truth.mean() > np.median(truth):
        best = min(best, best._replace(by_logarithm=True), key=loss)
    while is_alike and loss(more := best._replace(discount=4 * best.discount)) < 0.99 * loss(best):
        best = more
    richer = best._replace(has_pairs=True)
    return min(richer, best, key=loss) if is_alike else richer
