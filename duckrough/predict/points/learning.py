"""Learns a points model: each attribute's term, then pairs, and then few pieces for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from duckrough.predict.points.drafts import Draft, K, base_draft, category_draft, curve_draft
from duckrough.predict.points.likelihood import Likelihood
from duckrough.predict.points.model import Points, Term
from duckrough.predict.points.pairs import effect, pair_drafts
from duckrough.predict.points.pieces import Shape, simplified
from duckrough.predict.points.solver import Solver
from duckrough.predict.rows import Rows
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.table.target import Numbers

_PIECES_PER_ATTRIBUTE, _FEWEST_ATTRIBUTES = 10, 20


@dataclass(frozen=True)
class Settings:
    by_logarithm: bool = False
    discount: float = 1.0  # So many rows count as one independent row.
    has_pairs: bool = True


def main_drafts(rows: Rows, workers: Workers) -> list[Draft]:
    drafts = []
    for attribute, cells in enumerate(rows.values):
        workers.check()
        if attribute in rows.units:
            own = curve_draft(
                attribute, cells, rows.units[attribute], rows.weights.sum(), rows.tests_missing
            )
        else:
            count = int(np.fmax.reduce(cells, initial=0)) + 1
            own = category_draft(attribute, cells, count, rows.tests_missing)
        drafts.append(own)
    # Those with a basis are solved together, so they stand side by side.
    return sorted((own for own in drafts if len(own.kinds)), key=lambda own: own.basis is None)


def earning(solver: Solver) -> list[Draft]:
    drafts, each = solver.design.drafts, solver.node_values()
    least = K("EARN", 0.5) * max(solver.likelihood.width - 1, 1) ** 0.5
    return [
        drafts[0],
        *(own for own, at in zip(drafts[1:], each[1:], strict=True) if effect(*at) > least),
    ]


def with_pairs(solver: Solver, mains: list[Draft], workers: Workers) -> Solver:
    drafts = [*earning(solver), *pair_drafts(solver, mains, workers)]
    drafts.sort(key=lambda own: own.basis is None)
    return Solver(drafts, solver.likelihood, workers, solver).solve(int(K("R2", 4)))


def fitted_mains(mains: list[Draft], likelihood: Likelihood, workers: Workers) -> Solver:
    return Solver([base_draft(len(likelihood.truth)), *mains], likelihood, workers).solve(
        int(K("R1", 6))
    )


def choose_settings(rows: Rows, workers: Workers) -> Settings:
    target = rows.target
    may_log = False
    if isinstance(target, Numbers) and target.values.min() >= 0 and K("LOG", 1):
        small = target.values / (target.values.max() or 1)
        may_log = np.mean((small - small.mean()) ** 3) > K("SKEW", 0.7) * small.std() ** 3
    if rows.blocks.are_independent and not may_log:
        return Settings()
    mains = main_drafts(rows, workers)
    splits = rows.blocks.splits(target.labels, 3, np.random.default_rng(0))
    if K("FWD", 0):
        splits = rows.blocks.forward_splits(target.labels, 3, np.random.default_rng(0))
    splits = [split for split in splits if split.learned.any() and split.tested.any()]

    def loss(solvers):
        return sum(
            float((rows.weights * split.tested) @ own.likelihood.losses(own.totals))
            for own, split in zip(solvers, splits)
        )

    best = (np.inf, Settings(), None)
    for by_logarithm in (False, True)[: 1 + may_log]:
        likelihood = Likelihood.of(target, rows.weights, by_logarithm)
        last = np.inf
        for discount in (1.0,) if rows.blocks.are_independent else 4.0 ** np.arange(5):
            solvers = [
                fitted_mains(
                    mains, likelihood.weighted(rows.weights * split.learned / discount), workers
                )
                for split in splits
            ]
            found = loss(solvers)
            if found < best[0]:
                best = (found, Settings(by_logarithm, discount), solvers)
            if found > last or rows.weights.sum() / discount < 100:
                break
            last = found
    if rows.blocks.are_independent or best[2] is None:
        return best[1]
    return replace(
        best[1], has_pairs=loss([with_pairs(own, mains, workers) for own in best[2]]) < best[0]
    )


def learn_points(rows: Rows, workers: Workers, settings: Settings | None = None) -> Points:
    settings = settings or choose_settings(rows, workers)
    mains = main_drafts(rows, workers)
    likelihood = Likelihood.of(rows.target, rows.weights / settings.discount, settings.by_logarithm)
    solver = fitted_mains(mains, likelihood, workers)
    if settings.has_pairs and K("NP", 12):
        solver = with_pairs(solver, mains, workers)
    kept = earning(solver)
    if len(kept) < len(solver.design.drafts):
        solver = Solver(kept, likelihood, workers, solver).solve(1)
    (base, _), *each = solver.node_values()
    by_attribute = {draft.attributes[0]: draft for draft in mains}
    most = _PIECES_PER_ATTRIBUTE * max(len(mains), _FEWEST_ATTRIBUTES) * K("BUDGET", 1)
    price = max(K("PRICE", 0.2), K("PN", 2e-5) * likelihood.weights.sum())
    while True:
        shapes = [
            simplified(draft, *at, by_attribute, price)
            for draft, at in zip(kept[1:], each, strict=True)
        ]
        count = sum(len(own) for own in shapes if len(own) > 1)
        if count <= most:
            break
        price *= max(count / most, 1.2) ** 3
    unit = likelihood.unit if likelihood.link == "identity" else 1.0
    base = base[0] * unit + (
        np.log(likelihood.unit) if settings.by_logarithm else likelihood.origin
    )
    terms = []
    for draft, own in zip(kept[1:], shapes, strict=True):
        term, mean = centred_term(draft.attributes, own, rows.values, rows.counts, unit)
        base = base + mean
        terms += [term] * (len(own) > 1)
    target = rows.target
    ends = (
        (float(target.values.min()), float(target.values.max()))
        if isinstance(target, Numbers)
        else None
    )
    terms.sort(key=lambda term: -term.importances.sum())
    return Points(
        likelihood.link,
        base,
        tuple(terms),
        float(rows.counts.sum()),
        ends,
        int(rows.class_sizes.argmin()),
    )


def centred_term(
    attributes: tuple[int, ...], shapes: Sequence[Shape], values: Array, weights: Array, unit: float
) -> tuple[Term, Array]:
    """A term that averages 0 over some rows, and the mean that it had."""
    points = np.array([shape.points for shape in shapes]) * unit
    slopes = np.array([shape.slopes + 0 * shape.points for shape in shapes]) * unit
    term = Term(
        attributes,
        tuple(shape.piece for shape in shapes),
        points,
        slopes,
        np.zeros(len(points)),
        np.zeros(points.shape[1]),
    )
    pieces, earned = term.pieces_of(values), np.zeros((values.shape[1], points.shape[1]))
    term.add_to(earned, values, pieces)
    shares = weights / weights.sum()
    mean = shares @ earned
    term.points[:] -= mean
    term.objects[:] = np.bincount(pieces, weights, len(points))
    term.importances[:] = shares @ np.abs(earned - mean)
    return term, mean
