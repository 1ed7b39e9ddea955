"""From a draft's many nodes to a term's few pieces. Each piece must be worth a price, in nats."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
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

    piece: Callable[[], Piece]  # It is worded only once the price is settled.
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
        Shape(partial(_of_nodes, draft, nodes), _mean(values[nodes], weights[nodes]))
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
    # A band brings two pieces at least.
    for band in _groups(np.arange(shape[0]), flat_values, flat_weights, 2 * price, is_ordered=True):
        means, sizes = _mean(values[band], weights[band]), weights[band].sum(axis=0)
        for cell in _groups(np.arange(shape[1]), means, sizes, price, is_ordered=True):
            piece = partial(_of_levels, (first, second), draft.levels, (band, cell))
            shapes.append(Shape(piece, _mean(means[cell], sizes[cell])))
    return shapes


def _of_levels(mains: Sequence[Draft], levels: Sequence[Array], spans: Sequence[Array]) -> Piece:
    return tuple(
        _of_nodes(draft, np.flatnonzero((own >= span[0]) & (own <= span[-1])))[0]
        for draft, own, span in zip(mains, levels, spans, strict=True)
        if len(span) <= own.max()
    )


def _of_range(attribute: int, low: float, high: float) -> Piece:
    return (Clause(attribute, _between(attribute, low, high)),)


def _of_nodes(draft: Draft, nodes: Array) -> Piece:
    """For some nodes of one attribute. Those of a number are in a row, apart from the missing."""
    (attribute,), missing = draft.attributes, draft.size - 1
    present = np.sort(nodes[nodes < missing])
    comparisons: tuple[Comparison, ...] = ()
    if len(present) == missing:
        comparisons = (Comparison(attribute, "present"),)
    elif len(present) and draft.knots is not None:
        ends = np.concatenate([[-np.inf], draft.knots[1:], [np.inf]])
        comparisons = _between(attribute, ends[present[0]], ends[present[-1] + 1])
    elif len(present) and present[-1] == missing - 1:  # It has the unseen categories.
        others = np.setdiff1d(np.arange(missing), present)
        comparisons = (Comparison(attribute, "not in", codes=tuple(others.tolist())),)
    elif len(present):
        comparisons = (Comparison(attribute, "in", codes=tuple(present.tolist())),)
    return (Clause(attribute, comparisons, len(present) < len(nodes)),)


def _between(attribute: int, low: float, high: float) -> tuple[Comparison, ...]:
    bounds = Comparison(attribute, ">=", float(low)), Comparison(attribute, "<", float(high))
    return tuple(item for item in bounds if np.isfinite(item.cut)) or (
        Comparison(attribute, "present"),
    )


def _curve(draft: Draft, values: Array, weights: Array, price: float) -> list[Shape]:
    """Lines that meet, and beyond the last knots no slope, so a wild value does little harm."""
    assert draft.knots is not None
    (attribute,), knots = draft.attributes, draft.knots
    kept, heights = _bends(knots, values[:-1], weights[:-1].sum(axis=1), price)
    # [low, height at low, slope]
    lines = [(-np.inf, heights[0], 0.0 * heights[0])]
    for (low, high), (start, end) in zip(pairwise(kept), pairwise(heights), strict=True):
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            slope = (end - start) / 2 / (knots[high] / 2 - knots[low] / 2)
            is_exact = np.all(np.abs(slope * knots[low]) <= 1e9 * np.abs(end - start))
        # Where the rows lie only at the knots, as a flag's do, a step is easier to read.
        is_step = (high == low + 1 and draft.is_stepped) or not is_exact
        if not is_step:
            lines.append((knots[low], start, slope))
        elif len(lines) > 1 or low != kept[0]:
            lines.append((knots[low], start, 0.0 * start))
    if len(kept) > 1:
        lines.append((knots[kept[-1]], heights[-1], 0.0 * heights[0]))
    highs = [*(low for low, _, _ in lines[1:]), np.inf]
    shapes = [
        Shape(
            partial(_of_range, attribute, low, high),
            height - slope * low if slope.any() else height,
            slope,
        )
        for (low, height, slope), high in zip(lines, highs, strict=True)
    ]
    return [*shapes, Shape(partial(_of_nodes, draft, np.array([len(knots)])), values[-1])]


def _bends(knots: Array, values: Array, weights: Array, price: float) -> tuple[list[int], Array]:
    """The knots that are worth their price, and the best heights there.

    As in Friedman's MARS, each step adds the hinge that gains most.
    """
    if len(knots) < 2:
        return [0], values
    places = (knots / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2 or 1)
    roots = np.sqrt(weights / values.shape[1])[:, None]
    hinges = np.maximum(places[:, None] - places[:-1], 0) * roots
    hinges /= np.linalg.norm(hinges, axis=0) + 1e-300
    left, taken, kept = values * roots, roots[:, 0], [len(knots) - 1]
    while True:
        taken = taken / (np.linalg.norm(taken) or 1)
        left = left - np.outer(taken, taken @ left)
        hinges -= np.outer(taken, taken @ hinges)
        gains = np.square(hinges.T @ left).sum(axis=1) / (np.square(hinges).sum(axis=0) + 1e-14) / 2
        gains[kept[1:]] = 0
        best = int(gains.argmax()) if len(kept) > 1 else 0
        if len(kept) > 1 and gains[best] <= price:
            break
        kept.append(best)
        taken = hinges[:, best]
    return sorted(kept), (values - left / roots)[sorted(kept)]
