"""From a draft's many nodes to a term's few pieces. Each piece must be worth a price, in nats."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rule import Comparison
from duckrough.predict.points.drafts import Draft
from duckrough.predict.points.model import Clause, Piece
from duckrough.predict.points.pairs import along_main_direction
from duckrough.runtime.arrays import Array

_TINY = 1e-7  # As a share of all: the weight of a node that no row is at.


class Shape(NamedTuple):
    """A piece with its points and slopes, each [total]."""

    piece: Piece
    points: Array
    slopes: Array | float = 0.0


def simplified(
    draft: Draft, values: Array, weights: Array, mains: Mapping[int, Draft], price: float
) -> list[Shape]:
    """From [node, total]. With fewer than two pieces, the term says nothing."""
    is_empty = weights.sum(axis=1) == 0
    weights = weights + _TINY * (weights.sum(axis=0) + 1e-9)
    if draft.knots is None and not draft.levels:  # An unseen category is like the usual row.
        values = np.where(is_empty[:, None], _mean(values, weights), values)
    if draft.levels:
        return _table(draft, values, weights, mains, price)
    if draft.knots is not None:
        return _curve(draft, values, weights, price)
    return [
        Shape(_of_nodes(draft, nodes), _mean(values[nodes], weights[nodes]))
        for nodes in _groups(np.arange(draft.size), values, weights, price, is_ordered=False)
    ]


def _mean(values: Array, weights: Array) -> Array:
    return np.asarray((values * weights).sum(axis=0) / weights.sum(axis=0))


def _groups(
    nodes: Array, values: Array, weights: Array, price: float, is_ordered: bool
) -> list[Array]:
    """The nodes, halved where that gains most, for as long as it gains the price."""
    done, waiting = [], [nodes]
    while waiting:
        nodes = waiting.pop()
        if len(nodes) > 1:
            if not is_ordered:
                along = along_main_direction(values[nodes], weights[nodes])
                nodes = nodes[np.argsort(along, kind="stable")]
            gain, size = _best_halves(values[nodes], weights[nodes])
            if gain > price:
                waiting += [nodes[size:], nodes[:size]]
                continue
        done.append(nodes)
    return done


def _best_halves(values: Array, weights: Array) -> tuple[float, int]:
    """The greatest gain of a cut through the nodes, and how many lie before it."""
    before = weights.cumsum(axis=0)
    excess = (weights * (values - _mean(values, weights))).cumsum(axis=0)
    after = np.maximum(before[-1] - before, 1e-9 * before[-1])
    gains = (excess**2 * (1 / before + 1 / after)).sum(axis=1)[:-1] / 2
    return gains.max(), int(gains.argmax()) + 1


def _table(
    draft: Draft, values: Array, weights: Array, mains: Mapping[int, Draft], price: float
) -> list[Shape]:
    """The first attribute is cut into bands, and each band by the second attribute."""
    (first, second), (down, across) = (mains[at] for at in draft.attributes), draft.levels
    shape = (down.max() + 1, across.max() + 1, -1)
    values, weights, shapes = values.reshape(shape), weights.reshape(shape), []
    flat_values, flat_weights = (own.reshape(len(own), -1) for own in (values, weights))
    # A band is only of use if it is cut again, so it must be worth two pieces.
    for band in _groups(np.arange(shape[0]), flat_values, flat_weights, 2 * price, is_ordered=True):
        means, sizes = _mean(values[band], weights[band]), weights[band].sum(axis=0)
        for cell in _groups(np.arange(shape[1]), means, sizes, price, is_ordered=True):
            piece = _of_levels(first, down, band) + _of_levels(second, across, cell)
            shapes.append(Shape(piece, _mean(means[cell], sizes[cell])))
    return shapes


def _of_levels(draft: Draft, levels: Array, span: Array) -> Piece:
    """For a run of one attribute's levels. All of them need no condition."""
    if len(span) > levels.max():
        return ()
    return _of_nodes(draft, np.flatnonzero((levels >= span[0]) & (levels <= span[-1])))


def _of_nodes(draft: Draft, nodes: Array) -> Piece:
    """For some nodes of one attribute. A number's must be consecutive, or that of missing."""
    (attribute,), missing = draft.attributes, draft.size - 1
    present = np.sort(nodes[nodes < missing])
    comparisons: tuple[Comparison, ...] = ()
    if len(present) == missing:
        comparisons = (Comparison(attribute, "present"),)
    elif len(present) and draft.knots is not None:
        ends = np.concatenate([[-np.inf], draft.knots[1:], [np.inf]])
        comparisons = between(attribute, ends[present[0]], ends[present[-1] + 1])
    elif len(present) and present[-1] == missing - 1:  # It has the unseen categories.
        others = np.setdiff1d(np.arange(missing), present)
        comparisons = (Comparison(attribute, "not in", codes=tuple(others.tolist())),)
    elif len(present):
        comparisons = (Comparison(attribute, "in", codes=tuple(present.tolist())),)
    return (Clause(attribute, comparisons, len(present) < len(nodes)),)


def between(attribute: int, low: float, high: float) -> tuple[Comparison, ...]:
    bounds = Comparison(attribute, ">=", float(low)), Comparison(attribute, "<", float(high))
    finite = tuple(item for item in bounds if np.isfinite(item.cut))
    return finite or (Comparison(attribute, "present"),)


def _curve(draft: Draft, values: Array, weights: Array, price: float) -> list[Shape]:
    """Lines that meet, and beyond the last knots no slope, so a wild value does little harm."""
    assert draft.knots is not None
    (attribute,), knots = draft.attributes, draft.knots
    kept, heights = _bends(knots, values[:-1], weights[:-1].sum(axis=1), price)
    # Each line is where it starts, its height there, and its slope.
    lines = [(-np.inf, heights[0], 0.0 * heights[0])]
    for (low, high), (start, end) in zip(pairwise(kept), pairwise(heights), strict=True):
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            slope = (end - start) / 2 / (knots[high] / 2 - knots[low] / 2)
            # Far from 0, a steep line would lose its digits in `points + slope * value`.
            is_exact = np.all(np.abs(slope * knots[low]) <= 1e9 * np.abs(end - start))
        # Where the rows lie only at the knots, as a flag's do, a step is easier to read.
        is_step = (high == low + 1 and draft.is_stepped) or not is_exact
        if not is_step:
            lines.append((knots[low], start, slope))
        elif len(lines) > 1 or low != kept[0]:
            lines.append((knots[low], start, 0.0 * start))
    if len(kept) > 1:
        lines.append((knots[kept[-1]], heights[-1], 0.0 * heights[0]))
    rights = [*(left for left, _, _ in lines[1:]), np.inf]
    shapes = []
    for (left, height, slope), right in zip(lines, rights, strict=True):
        piece = (Clause(attribute, between(attribute, left, right)),)
        shapes.append(Shape(piece, height - slope * left if slope.any() else height, slope))
    return [*shapes, Shape(_of_nodes(draft, np.array([len(knots)])), values[-1])]


def _bends(knots: Array, values: Array, weights: Array, price: float) -> tuple[list[int], Array]:
    """The knots that are worth their price, and the best heights there.

    This is weighted least squares with forward selection: each step adds the knot that gains most.
    """
    if len(knots) < 2:
        return [0], values
    halves, roots = knots / 2, np.sqrt(weights / values.shape[1])[:, None]
    line = (halves - halves[0]) / (halves[-1] - halves[0] or 1)
    basis = np.linalg.qr(np.column_stack([1 - line, line]) * roots)[0]
    kept = [0, len(knots) - 1]
    while True:
        left = values * roots - basis @ (basis.T @ (values * roots))
        tents = _tents(halves, kept) * roots
        tents -= basis @ (basis.T @ tents)
        tents /= np.sqrt(np.square(tents).sum(axis=0)) + 1e-300
        gains = np.square(tents.T @ left).sum(axis=1) / 2
        if gains[best := int(gains.argmax())] <= price:
            return kept, (values - left / roots)[kept]
        kept, basis = sorted([*kept, best]), np.column_stack([basis, tents[:, best]])


def _tents(knots: Array, kept: list[int]) -> Array:
    """[knot, candidate]: 1 at the candidate, and falling to 0 at the kept knots on either side.

    Hinges would span the same curves, but cannot be told apart among values from 1 to 1e12.
    """
    after = np.maximum(np.searchsorted(kept, np.arange(len(knots))), 1)
    low, high = knots[kept][after - 1], knots[kept][after]
    with np.errstate(all="ignore"):
        rising = (knots[:, None] - low) / (knots - low)
        falling = (high - knots[:, None]) / (high - knots)
    tents: Array = np.fmax(np.minimum(rising, falling), 0)
    tents[:, kept] = 0
    return tents
