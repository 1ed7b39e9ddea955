"""Finds the pairs of attributes that act together, by a score test on a model's residuals."""

import math

import numpy as np

from duckrough.predict.bins import joint_sums
from duckrough.predict.points.drafts import MOST_VALUES, Draft, pair_draft
from duckrough.predict.points.solver import Solver
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.workers import Workers

_LEVELS = 12  # The ranges into which the test cuts an attribute. Its work grows as their square.
_TESTED_ROWS = 20_000  # A pair that so many rows do not show would hardly raise a score.
_DIRECTIONS = 3  # The residuals of more classes are reduced to so many principal components.
# Each attribute is tried beside so many, those with most effect, so the work is linear in them.
_PARTNERS = 40
_MOST_PAIRS = 16  # More would leave too few pieces for each.
_FEWEST_ROWS = 40  # For each class, to fill four corners.
_FEWEST_SIDE, _MOST_SIDE = 3, 6  # The rows or columns of a pair's table, which people must read.
_PRIOR_CURVATURE = 4  # Before any row is seen, a corner's step has a deviation of 0.5.
_SIGNS = (1.0, 1.0, -1.0, -1.0)  # Of the corners, in the order of `_in_corners`.


def pair_drafts(solver: Solver, mains: list[Draft], workers: Workers) -> list[Draft]:
    """`mains` has a draft for each attribute, of which the solver may have only some."""
    if len(mains) < 2 or len(solver.totals) < _FEWEST_ROWS * solver.likelihood.width:
        return []
    by_draft = dict(zip(map(id, solver.design.drafts), solver.node_values(), strict=True))
    fitted = [by_draft.get(id(draft)) for draft in mains]
    rows = np.flatnonzero(solver.likelihood.weights)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_TESTED_ROWS])
    channels = _residuals(solver, rows)

    def cut_up(main: int, count: int) -> tuple[Array, Array]:
        """The level of each node, and of each tested row."""
        levels = _levels(mains[main], fitted[main], count)
        return levels, levels.take(mains[main].nodes[rows]).astype(np.uint32)

    codes = np.array([cut_up(main, _LEVELS)[1] for main in range(len(mains))])
    effects = dict(zip(by_draft, solver.effects(), strict=True))
    order = np.argsort([-effects.get(id(draft), 0) for draft in mains], kind="stable")
    side = int(np.clip(solver.likelihood.weights.sum() ** 0.25, _FEWEST_SIDE, _MOST_SIDE))
    drafts = []
    for pair in order[_passing_pairs(codes[order], channels, workers)]:
        # A pair that has passed is tested again at every knot, to place its corner exactly.
        (down, first), (across, second) = (cut_up(main, MOST_VALUES + 1) for main in pair)
        _, (corner,) = _corners(first, second[None], (down.max() + 1, across.max() + 1), channels)
        down, down_cut = _coarser(down, corner[0], first, side)
        across, across_cut = _coarser(across, corner[1], second, side)
        both = mains[pair[0]], mains[pair[1]]
        drafts.append(pair_draft(*both, (down, across), (down_cut, across_cut)))
    return drafts


def _passing_pairs(codes: Array, channels: Array, workers: Workers) -> Array:
    """[pair, first or second], from the levels of [attribute, row] with the partners first."""
    found, partners = [], min(_PARTNERS, len(codes) - 1)
    for first in range(partners):
        workers.check()
        found.append(_corners(codes[first], codes[first + 1 :], (_LEVELS, _LEVELS), channels)[0])
    evidence = np.concatenate(found)
    best = np.argsort(-evidence, kind="stable")[:_MOST_PAIRS]
    # By Wang and Ramdas's rule for e-values, each pair that is taken lowers the bar for the next.
    passes = evidence[best] >= np.log(2 * len(evidence) / np.arange(1, len(best) + 1))
    pairs: Array = np.transpose(np.triu_indices(partners, 1, len(codes)))
    return np.asarray(pairs[best[np.logical_and.accumulate(passes)]])


def _levels(draft: Draft, fitted: tuple[Array, Array] | None, count: int) -> Array:
    """[node]: up to `count` ranges of about as many rows each. Categories go by their effect."""
    sizes = np.bincount(draft.nodes, minlength=draft.size)
    order = np.arange(draft.size)
    if draft.knots is None and fitted is not None:
        order = np.argsort(along_main_direction(*fitted), kind="stable")
    filled = order[sizes[order] > 0]
    if draft.knots is not None and sizes[-1] * _LEVELS < sizes.sum():
        filled = filled[filled < draft.size - 1]
    reached, ranks = sizes[filled].cumsum(), np.arange(len(filled))
    if len(filled) > count:
        ranges = ((reached - sizes[filled] / 2) / reached[-1] * count).astype(int)
        ranks[1:] = (ranges[1:] > ranges[:-1]).cumsum()
    # An unseen category, or a rare missing value, goes with the middle row.
    levels = np.full(draft.size, ranks[reached.searchsorted(reached[-1] / 2)])
    if draft.knots is not None:  # A knot without rows goes with the one before it.
        levels[:-1] = ranks[np.maximum(filled.searchsorted(order[:-1], "right") - 1, 0)]
    levels[filled] = ranks
    return levels


def along_main_direction(values: Array, weights: Array) -> Array:
    """[node]: where its values lie on the line along which all nodes' differ most."""
    if values.shape[1] == 1:
        return values[:, 0]
    sizes = weights.sum(axis=1) + 1e-30
    centred = values - sizes @ values / sizes.sum()
    found: Array = centred @ centred[(sizes * np.square(centred).sum(axis=1)).argmax()]
    for _ in range(4):  # The power method.
        found = centred @ (centred.T @ (sizes * found / (np.abs(found).max() or 1)))
    return found


def _residuals(solver: Solver, rows: Array) -> Array:
    """[row, channel]: the likelihood's slopes in a few directions, their variances and squares."""
    likelihood = solver.likelihood
    slopes = likelihood.slopes(solver.totals)[rows] / solver.dispersion
    variances = likelihood.curvatures(solver.totals)[rows] / solver.dispersion
    if likelihood.width > 1:
        directions = np.linalg.eigh(slopes.T @ slopes)[1][:, 1:][:, -_DIRECTIONS:]
        slopes, variances = slopes @ directions, variances @ directions**2
    return np.hstack([slopes, variances, slopes**2 / likelihood.weights[rows, None]]).astype(float)


def _corners(
    first: Array, others: Array, shape: tuple[int, int], channels: Array
) -> tuple[Array, Array]:
    """For the levels of one attribute and of each other: the evidence, and the best two cuts.

    Two cuts make four corners. Without an interaction, the residuals of opposite corners add up
    alike. The evidence is the log of that test's likelihood ratio, as a mean over all cuts.
    """
    evidence, cuts = np.empty(len(others)), np.zeros((len(others), 2), np.int64)
    _test_corners(joint_sums(first, others, shape, channels), evidence, cuts)
    return evidence, cuts


@kernel
def _test_corners(below: Array, evidence: Array, cuts: Array) -> None:
    for pair, sums in enumerate(below):
        _accumulate(sums)
        # The ratios are summed as multiples of the greatest so far, so that none overflows.
        most, ratios, tried = -np.inf, 0.0, 0
        for down in range(sums.shape[0] - 1):
            for across in range(sums.shape[1] - 1):
                nats = _interaction(sums, down, across)
                if nats > most:
                    ratios, most = ratios * math.exp(most - nats), nats
                    cuts[pair, 0], cuts[pair, 1] = down, across
                if nats > -np.inf:
                    ratios, tried = ratios + math.exp(nats - most), tried + 1
        evidence[pair] = most + math.log(ratios / tried) if tried else most


@inlined
def _accumulate(sums: Array) -> None:
    """Each cell gets the sums of those before it on both axes."""
    for channel in range(sums.shape[2]):
        for down in range(sums.shape[0]):
            reached = 0.0
            for across in range(sums.shape[1]):
                reached += sums[down, across, channel]
                above = sums[down - 1, across, channel] if down else 0.0
                sums[down, across, channel] = above + reached


@inlined
def _interaction(below: Array, down: int, across: int) -> float:
    """In nats, from the channels' sums up to each two levels."""
    directions, statistic = int(below.shape[2]) // 3, 0.0
    for direction in range(directions):
        slopes = _in_corners(below, down, across, direction)
        variances = _in_corners(below, down, across, directions + direction)
        squares = _in_corners(below, down, across, 2 * directions + direction)
        contrast = chance = 0.0
        for corner in range(4):
            variance = variances[corner]
            if variance <= 1e-6:
                return -np.inf
            # A few large errors in a small corner, as a long tail gives, are no pattern.
            spread = max(variance, (variance + squares[corner]) / 2)
            share = 1 / (variance + _PRIOR_CURVATURE)
            contrast += _SIGNS[corner] * slopes[corner] * share
            chance += (spread + _PRIOR_CURVATURE) * share * share
        statistic += contrast * contrast / chance
    return (statistic - (directions - 1)) / 2


@inlined
def _in_corners(below: Array, down: int, across: int, channel: int) -> tuple[float, ...]:
    """Two opposite corners' sums, and then the other two."""
    both, whole = below[down, across, channel], below[-1, -1, channel]
    first, second = below[down, -1, channel] - both, below[-1, across, channel] - both
    return both, whole - both - first - second, first, second


def _coarser(levels: Array, cut: int, codes: Array, side: int) -> tuple[Array, int]:
    """At most `side` levels, for rows at the levels `codes`. One cut stays, and is renumbered."""
    reached = np.cumsum(np.bincount(codes, minlength=levels.max() + 1))[:-1] / len(codes)
    cuts = np.arange(len(reached))
    if len(cuts) >= side:
        cuts = np.abs(reached - np.arange(1, side)[:, None] / side).argmin(axis=1)
        cuts[np.abs(reached[cuts] - reached[cut]).argmin()] = cut
        cuts = np.unique(cuts)
    return np.searchsorted(cuts, levels), int(np.searchsorted(cuts, cut))
