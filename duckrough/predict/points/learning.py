"""Learns a points model: each attribute's term, then pairs, and then few pieces for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.predict.dependence.movements import moves_with_an_attribute
from duckrough.predict.points.drafts import Draft, base_draft, category_draft, curve_draft
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.model import Points, Term
from duckrough.predict.points.pairs import pair_drafts
from duckrough.predict.points.pieces import Shape, simplified
from duckrough.predict.points.solver import NOTICEABLE, Solver
from duckrough.predict.rows import Rows
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.target import Numbers

_ROUNDS, _LATER_ROUNDS = 5, 4  # Of the variances' update. More change no score.
_PIECES_PER_ATTRIBUTE, _FEWEST_ATTRIBUTES = 10, 20  # So many pieces can still be read.
# What a piece or a term must gain, in nats. The drafts are shrunk, so little of a gain is chance.
_LEAST_PRICE = 0.12
_BEYOND_DOUBT = 3  # A term with so many times the effect of chance needs no test on held-out rows.
_SURE = 2.6  # Twice that test's spread on noise, which is 1.3 as the folds share their rows.
_SLIGHT = 0.01  # The share of all terms' effects that one must have, unless it is beyond chance.
_SKEWED = 0.7  # From this skewness on, a number's logarithm is tried.
_TRIED_ROWS, _TRIED_FOLDS = 10_000, 3  # Enough to choose among a few settings.
# Each discount that is tried is so many times the last, while so many independent rows are left.
_DISCOUNT_STEP, _FEWEST_INDEPENDENT = 4, 25


class Settings(NamedTuple):
    """The choices that held-out rows make before a model is learned."""

    by_logarithm: bool = False
    discount: float = 1.0  # So many rows count as one independent row.
    has_pairs: bool = True
    has_terms: bool = True


def learn_points(rows: Rows, workers: Workers, settings: Settings | None = None) -> Points:
    mains = main_drafts(rows, workers)
    by_logarithm, discount, has_pairs, has_terms = settings or choose_settings(rows, workers, mains)
    workers.stage = "learning the points"
    mains = mains if has_terms else []
    likelihood = Likelihood.of(rows.target, rows.weights / discount, by_logarithm)
    solver = fitted(mains, likelihood, workers)
    if has_pairs:
        solver = with_pairs(solver, mains, workers)
    kept = earning(solver, discount)
    if rows.blocks.are_independent and not _has_a_sure_term(solver):
        # Many terms on noise add up to a model that looks good, so held-out rows decide.
        trial = _Trial(rows, mains, workers)
        if trial.strength(trial.models(likelihood.weighted(rows.weights))) <= _SURE:
            kept = kept[:1]
    if len(kept) < len(solver.design.drafts):
        solver = Solver(kept, likelihood, workers, solver).solve(1)
    base, shapes = _in_pieces(solver, mains, workers)
    # From the solver's scale to the decision's own.
    if likelihood.link == "log":
        base, unit = base + np.log(likelihood.unit), 1.0
    else:
        base, unit = base * likelihood.unit + likelihood.origin, likelihood.unit
    terms = []
    for draft, own in zip(kept[1:], shapes, strict=True):
        term, mean = _centred(draft.attributes, own, rows, unit)
        base = base + mean
        terms += [term] * (len(own) > 1)
    terms.sort(key=lambda term: -term.importances.sum())
    numbers = rows.target.values if isinstance(rows.target, Numbers) else None
    ends = None if numbers is None else (float(numbers.min()), float(numbers.max()))
    objects, rarer = float(rows.counts.sum()), int(rows.class_sizes.argmin())
    return Points(likelihood.link, base, tuple(terms), objects, ends, rarer)


def main_drafts(rows: Rows, workers: Workers) -> list[Draft]:
    """One for each attribute that varies."""
    size, units = float(rows.weights.sum()), rows.units

    def draft(attribute: int) -> Draft:
        cells = rows.values[attribute]
        if attribute in units:
            return curve_draft(attribute, cells, units[attribute], size, rows.tests_missing)
        return category_draft(attribute, cells, rows.tests_missing)

    drafts = workers.each(draft, len(rows.values), 100 * rows.values.size)
    return [own for own in drafts if len(own.kinds)]


def fitted(
    drafts: Sequence[Draft], likelihood: Likelihood, workers: Workers, rounds: int = _ROUNDS
) -> Solver:
    base = base_draft(len(likelihood.truth) // likelihood.folds)
    return Solver(_in_order([base, *drafts]), likelihood, workers).solve(rounds)


def with_pairs(solver: Solver, mains: list[Draft], workers: Workers) -> Solver:
    if not (pairs := pair_drafts(solver, mains, workers)):
        return solver
    drafts = _in_order([*earning(solver), *pairs])
    return Solver(drafts, solver.likelihood, workers, solver).solve(_LATER_ROUNDS)


def _in_order(drafts: list[Draft]) -> list[Draft]:
    """Those with a basis are solved together, so they stand side by side."""
    return sorted(drafts, key=lambda own: own.basis is None)


def _effects(solver: Solver) -> Array:
    """Of each draft but the base, in nats. Those of many classes are larger by chance alone."""
    return np.asarray(solver.effects()[1:] / max(solver.likelihood.width - 1, 1) ** 0.5)


def _by_chance(solver: Solver) -> float:
    """The effect that the best of so many terms on noise seldom has, by Bonferroni's bound."""
    return float(np.log(20 * len(solver.design.drafts)))


def earning(solver: Solver, discount: float = 1.0) -> list[Draft]:
    """The base, and the drafts that earn their place."""
    (base, *drafts), effects = solver.design.drafts, discount * _effects(solver)
    least = np.clip(_SLIGHT * effects.sum(), _LEAST_PRICE, _by_chance(solver))
    return [base, *(draft for draft, own in zip(drafts, effects, strict=True) if own > least)]


def _has_a_sure_term(solver: Solver) -> bool:
    return bool(_effects(solver).max(initial=0) > _BEYOND_DOUBT * _by_chance(solver))


class _Trial:
    """Cross-validation of some drafts. Its methods take a model for each fold."""

    def __init__(self, rows: Rows, mains: list[Draft], workers: Workers) -> None:
        self._rows, self._mains, self._workers = rows, mains, workers
        splits = rows.blocks.splits(rows.target.labels, _TRIED_FOLDS, np.random.default_rng(0))
        self.splits = [split for split in splits if split.learned.any() and split.tested.any()]

    def models(self, likelihood: Likelihood) -> list[Solver]:
        if not self.splits:
            return []
        together = fitted(self._mains, likelihood.in_folds(self.splits), self._workers)
        return list(map(together.of_fold, range(len(self.splits))))

    def with_pairs(self, models: list[Solver]) -> list[Solver]:
        return [with_pairs(model, self._mains, self._workers) for model in models]

    def loss(self, models: list[Solver]) -> float:
        return sum(
            float(self._rows.weights * tested @ model.likelihood.losses(model.totals))
            for model, (_, tested) in zip(models, self.splits, strict=True)
        )

    def strength(self, models: list[Solver]) -> float:
        """How surely held-out rows with higher totals have higher decisions, in standard errors."""
        rows, products = self._rows, np.zeros(self._rows.size)
        for model, (learned, tested) in zip(models, self.splits, strict=True):
            usual = np.tile(model.totals[learned].mean(axis=0), (rows.size, 1))
            errors, moves = model.likelihood.errors(usual)[tested], (model.totals - usual)[tested]
            products[tested] = ((errors - errors.mean(axis=0)) * moves).sum(axis=1)
        return rows.blocks.mean(products, rows.weights).strength


def held_out_totals(rows: Rows, workers: Workers) -> Array:
    """[row, total]: each from a model with pairs that has seen no row alike to it."""
    trial = _Trial(rows, main_drafts(rows, workers), workers)
    likelihood = Likelihood.of(rows.target, rows.weights)
    totals = np.tile(likelihood.first_totals, (rows.size, 1))
    models = trial.with_pairs(trial.models(likelihood))
    for model, (_, tested) in zip(models, trial.splits, strict=True):
        totals[tested] = model.totals[tested]
    return np.asarray(totals * likelihood.unit)


def choose_settings(rows: Rows, workers: Workers, mains: list[Draft] | None = None) -> Settings:
    """By held-out rows or blocks. Independent rows need no discount, and their pairs are tested."""
    target, is_alike = rows.target, not rows.blocks.are_independent
    may_take_logarithm = isinstance(target, Numbers) and _is_skewed(target.values)
    if not (is_alike or may_take_logarithm):
        return Settings()
    workers.stage = "trying the points on held-out rows"
    tried = rows.drawn(_TRIED_ROWS, np.random.default_rng(0))
    mains = mains if mains and tried is rows else main_drafts(tried, workers)
    trial, weights = _Trial(tried, mains, workers), tried.weights
    if not trial.splits:
        return Settings()
    least, best, best_models = np.inf, Settings(), []
    for by_logarithm in (False, True)[: 1 + may_take_logarithm]:
        likelihood, last = Likelihood.of(tried.target, weights, by_logarithm), np.inf
        # A weighted row that is alike to others counts as one at most, so the search starts there.
        discount = max(float(tried.counts.mean()), 1.0) if is_alike else 1.0
        while True:
            models = trial.models(likelihood.weighted(weights / discount))
            if (loss := trial.loss(models)) < least:
                least, best, best_models = loss, Settings(by_logarithm, discount), models
            discount *= _DISCOUNT_STEP
            if not is_alike or loss >= last or weights.sum() < _FEWEST_INDEPENDENT * discount:
                break
            last = loss
    if not is_alike:
        return best
    if trial.strength(best_models) < 1 and not moves_with_an_attribute(tried):
        return Settings(has_terms=False)
    has_pairs = trial.loss(trial.with_pairs(best_models)) <= least
    # If the sample's blocks already had more rows than they need, the other rows add nothing.
    more = rows.size / tried.size if best.discount > tried.counts.mean() else 1
    return Settings(best.by_logarithm, best.discount * more, has_pairs)


def _is_skewed(numbers: Array) -> bool:
    small = numbers / (np.abs(numbers).max() or 1)
    return bool(
        small.min() >= 0 and np.mean((small - small.mean()) ** 3) > _SKEWED * small.std() ** 3
    )


def _in_pieces(
    solver: Solver, mains: Sequence[Draft], workers: Workers
) -> tuple[Array, list[list[Shape]]]:
    """The base, and each other draft's pieces, at the lowest price that leaves few enough."""
    (base, _), *each = solver.node_values()
    drafts, by_attribute = solver.design.drafts[1:], {own.attributes[0]: own for own in mains}
    most = _PIECES_PER_ATTRIBUTE * max(len(mains), _FEWEST_ATTRIBUTES)
    price = _LEAST_PRICE + 2 * NOTICEABLE * float(solver.likelihood.weights.sum())
    while True:
        workers.check()
        shapes = [
            simplified(own, *at, by_attribute, price) for own, at in zip(drafts, each, strict=True)
        ]
        if (count := sum(len(own) for own in shapes if len(own) > 1)) <= most:
            return base[0], shapes
        price *= max(count / most, 1.2) ** 3  # A curve's pieces fall as the price's fifth root.


def _centred(
    attributes: tuple[int, ...], shapes: Sequence[Shape], rows: Rows, unit: float
) -> tuple[Term, Array]:
    """A term that averages 0 over the rows, and the mean that it had."""
    points = np.array([shape.points for shape in shapes]) * unit
    slopes = np.array([shape.slopes + 0 * shape.points for shape in shapes]) * unit
    objects, importances = np.zeros(len(points)), np.zeros(points.shape[1])
    conditions = tuple(shape.piece for shape in shapes)
    term = Term(attributes, conditions, points, slopes, objects, importances)
    pieces, shares = term.pieces_of(rows.values), rows.counts / rows.counts.sum()
    earned = np.zeros((rows.size, points.shape[1]))
    term.add_to(earned, rows.values, pieces)
    earned -= (mean := shares @ earned)
    points -= mean
    objects += np.bincount(pieces, rows.counts, len(points))
    importances += shares @ np.abs(earned, out=earned)
    return term, mean
