"""Finds the pairs of attributes that act together, by a score test on a model's residuals."""

import numpy as np

from duckrough.predict.bins import joint_sums
from duckrough.predict.points.drafts import Draft, pair_draft
from duckrough.predict.points.solver import Solver
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.workers import Workers

_LEVELS = 12  # At which an attribute may be cut in the test.
_TESTED_ROWS = 20_000
_DIRECTIONS = 3  # The residuals of more classes are summed up in so many.
# Each attribute is tried beside so many, those with most effect, so the work grows as they do.
_PARTNERS = 40
_MOST_PAIRS = 16  # More would leave too few pieces for each.
_FEWEST_ROWS = 40  # For each class, to fill four corners.
_MOST_SIDE = 6  # The rows or columns of a pair's table.
_PRIOR_CURVATURE = 4  # Before any row is seen, a corner's step has a deviation of 0.5.
_SIGNS = (1.0, 1.0, -1.0, -1.0)  # Of the corners.


def pair_drafts(solver: Solver, mains: list[Draft], workers: Workers) -> list[Draft]:
    """`mains` has a draft for each attribute, of which the solver may have only some."""
    if len(mains) < 2 or len(solver.totals) < _FEWEST_ROWS * solver.likelihood.width:
        return []
    fitted = {
        id(own): at for own, at in zip(solver.design.drafts, solver.node_values(), strict=True)
    }
    rows = np.flatnonzero(solver.likelihood.weights)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_TESTED_ROWS])
    levels = [_levels(draft, fitted.get(id(draft))) for draft in mains]
    codes = np.array(
        [own.take(draft.nodes[rows]) for own, draft in zip(levels, mains, strict=True)], np.uint32
    )
    channels = _residuals(solver, rows)
    effects = [effect(*fitted[id(draft)]) if id(draft) in fitted else 0 for draft in mains]
    partners = np.argsort(np.negative(effects), kind="stable")[:_PARTNERS]
    found, is_open = [], np.ones(len(mains), bool)
    for first in partners.tolist():
        workers.check()
        is_open[first] = False
        tests = _corners(codes[first], codes[is_open], (_LEVELS, _LEVELS), channels)
        for second, evidence, corner in zip(np.flatnonzero(is_open).tolist(), *tests, strict=True):
            found.append((evidence, first, second, corner))
    found.sort(key=lambda item: -item[0])
    drafts: list[Draft] = []
    side = int(np.clip(solver.likelihood.weights.sum() ** 0.25, 3, _MOST_SIDE))
    for evidence, first, second, corner in found[:_MOST_PAIRS]:
        # By Wang and Ramdas's rule for e-values, each pair that is taken lowers the bar.
        if evidence < np.log(2 * len(found) / (len(drafts) + 1)):
            break
        axes = []
        for own, other, cut, other_cut in (
            (first, second, *corner),
            (second, first, *corner[::-1]),
        ):
            nodes, is_above = mains[own].nodes[rows], codes[other] > other_cut
            exact = _with_exact_cut(mains[own], levels[own], cut, nodes, is_above, channels)
            axes.append(_coarser(*exact, nodes, side))
        (down, down_cut), (across, across_cut) = axes
        drafts.append(
            pair_draft(
                mains[first], mains[second], (down, across), np.array([down_cut, across_cut])
            )
        )
    return drafts


def effect(values: Array, weights: Array) -> float:
    """What the loss would rise by without a term, in nats."""
    means = (values * weights).sum(axis=0) / (weights.sum(axis=0) + 1e-30)
    return float((weights * (values - means) ** 2).sum() / 2)


def _levels(draft: Draft, fitted: tuple[Array, Array] | None) -> Array:
    """[node]: up to `_LEVELS` ranges of about as many rows each. Categories go by their effect."""
    sizes = np.bincount(draft.nodes, minlength=draft.size)
    order = np.arange(draft.size)
    if draft.knots is None and fitted is not None:
        order = np.argsort(along_main_direction(*fitted), kind="stable")
    filled = order[sizes[order] > 0]
    if draft.knots is not None and sizes[-1] * _LEVELS < sizes.sum():
        filled = filled[filled < draft.size - 1]
    ranks = np.arange(len(filled))
    if len(filled) > _LEVELS:
        middles = (sizes[filled].cumsum() - sizes[filled] / 2) / sizes[filled].sum()
        ranks = np.unique((middles * _LEVELS).astype(int), return_inverse=True)[1]
    # An unseen category, or a rare missing value, goes with the middle row.
    levels = np.full(
        draft.size, ranks[np.searchsorted(sizes[filled].cumsum(), sizes[filled].sum() / 2)]
    )
    if draft.knots is not None:
        levels[:-1] = ranks[(np.searchsorted(filled, order[:-1], "right") - 1).clip(0)]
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
    nats: Array = np.empty((len(others), shape[0] - 1, shape[1] - 1))
    _test_corners(joint_sums(first, others, shape, channels), nats)
    nats = nats.reshape(len(others), (shape[0] - 1) * (shape[1] - 1))
    tried = (nats > -np.inf).sum(axis=1).clip(1)
    cuts = np.transpose(np.divmod(nats.argmax(axis=1), shape[1] - 1))
    return np.logaddexp.reduce(nats, axis=1) - np.log(tried), cuts


@kernel
def _test_corners(below: Array, nats: Array) -> None:
    _, downs, acrosses, _ = below.shape
    for pair, sums in enumerate(below):
        _accumulate(sums)
        for down in range(downs - 1):
            for across in range(acrosses - 1):
                nats[pair, down, across] = _interaction(sums, down, across)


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


def _with_exact_cut(
    draft: Draft, levels: Array, cut: int, nodes: Array, is_above: Array, channels: Array
) -> tuple[Array, int]:
    """The levels with a number's cut moved to its best knot. `is_above`: the other's cut."""
    if draft.knots is None or not levels[:-1].min() <= cut < levels[:-1].max():
        return levels, cut
    is_present, shape = nodes < draft.size - 1, (draft.size - 1, 2)
    sides = is_above[None, is_present].astype(np.uint32, order="C")
    evidence, ((best, _),) = _corners(nodes[is_present], sides, shape, channels[is_present])
    if evidence[0] == -np.inf:
        return levels, cut
    moved = np.concatenate(
        [levels[: best + 1].clip(max=cut), levels[best + 1 : -1].clip(cut + 1), levels[-1:]]
    )
    filled = np.unique(moved[nodes])
    return np.searchsorted(filled, moved).clip(max=len(filled) - 1), int(np.sum(filled <= cut)) - 1


def _coarser(levels: Array, cut: int, nodes: Array, side: int) -> tuple[Array, int]:
    """At most `side` levels, and the one after which the given cut now falls."""
    reached = np.cumsum(np.bincount(levels[nodes]))[:-1] / len(nodes)
    cuts = np.arange(len(reached))
    if len(cuts) >= side:
        cuts = np.abs(reached - np.arange(1, side)[:, None] / side).argmin(axis=1)
        cuts[np.abs(reached[cuts] - reached[cut]).argmin()] = cut
        cuts = np.unique(cuts)
    return np.searchsorted(cuts, levels), int(np.searchsorted(cuts, cut))
