"""Terms as they are learned: finer than they will be shown, and with a prior on their shape.

A draft has a value at each of its nodes. A node is a category, a cell of a pair's table, or a knot
of a curve, and a number between two knots takes a share of each one's value.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.predict.bins import intervals
from duckrough.runtime.arrays import Array

# The kinds of part. Each part has a prior variance, which is drawn towards the mean of its kind.
BASE, LINE, CURVE, JAGS, CATEGORIES, MISSING, PAIR, CORNER = KINDS = range(8)
_FEWEST_KNOTS, _MOST_KNOTS = 6, 24
_KNOT_ROWS = 4096  # So many rows place each knot to within a fifth of the way to the next.
_SMOOTH_WAVES = 6  # Shorter waves are jags, which are rare, and so have a variance of their own.
# Up to so many categories are solved together with other terms, and so many numbers that each
# recur, as prices do, have a knot each.
_MOST_VALUES, _FEWEST_REPEATS = 64, 5
_PAIR_WAVES = 3  # On each axis.


class Draft(NamedTuple):
    attributes: tuple[int, ...]
    nodes: Array  # uint32 [row]
    shares: Array | None  # float32 [row]: how far it lies towards the next node
    size: int  # Of the nodes. On one attribute, the last is that of the missing values.
    basis: Array | None  # [node, coefficient]. None if each node has a coefficient of its own.
    kinds: Array  # [coefficient]. Those of one kind are a part.
    knots: Array | None = None
    is_stepped: bool = False  # Whether the rows lie at the knots, and none between them.
    levels: tuple[Array, ...] = ()  # For a pair: each node of its attributes' drafts, on its axis.

    def columns(self, rows: Array) -> Array:
        """float32 [coefficient, row]: what each coefficient adds to some rows' totals."""
        assert self.basis is not None
        basis, nodes = self.basis.T.astype(np.float32), self.nodes[rows]
        found: Array = basis.take(nodes, axis=1)
        if self.shares is not None:
            found += np.diff(basis, append=basis[:, -1:]).take(nodes, axis=1) * self.shares[rows]
        return found


def base_draft(rows: int) -> Draft:
    return Draft((), np.zeros(rows, np.uint32), None, 1, np.ones((1, 1)), np.array([BASE]))


def category_draft(attribute: int, cells: Array, tests_missing: bool) -> Draft:
    """After the known categories comes a node for unseen ones, which no row is at."""
    count = int(np.fmax.reduce(cells, initial=0)) + 1
    nodes, size = np.nan_to_num(cells, nan=count + 1).astype(np.uint32), count + 2
    if count > _MOST_VALUES:
        return Draft((attribute,), nodes, None, size, None, np.full(size, CATEGORIES))
    sizes = np.bincount(nodes, minlength=size)
    seen = np.flatnonzero(sizes[: size if tests_missing else count])
    basis = np.eye(size)[:, seen]
    if len(seen) == 2:
        basis = (basis[:, :1] - basis[:, 1:]) / 2**0.5
    kinds = np.full(basis.shape[1], CATEGORIES)
    return Draft((attribute,), nodes, None, size, basis, kinds)


def curve_draft(
    attribute: int, cells: Array, units: Units | None, rows: float, tests_missing: bool
) -> Draft:
    """A line, a curve about it, and an effect of being missing. `rows` are independent ones.

    Without `units` nobody will read its knots, so they need not be round.
    """
    is_missing = np.isnan(cells)
    present = cells[~is_missing] if is_missing.any() else cells
    knots = _knots(present, units, rows)
    nodes = np.maximum(intervals(cells, knots), 1) - np.uint32(1)
    # Halves, because a difference of two floats can overflow.
    starts, spans = np.append(knots / 2, 0), np.append(np.diff(knots / 2), [np.inf, np.inf])
    with np.errstate(over="ignore", invalid="ignore"):
        shares = np.fmax((cells / 2 - starts.take(nodes)) / spans.take(nodes), 0).astype(np.float32)
    size, is_stepped = len(knots) + 1, bool(shares.max() < 0.05)
    onward = np.bincount(nodes, shares, size)
    sizes = (np.bincount(nodes, minlength=size) - onward + np.roll(onward, 1))[:-1]
    parts = {}
    if len(knots) > 1:
        parts[LINE] = _standardized(_drawn_in(knots, sizes)[:, None], sizes)
    if len(knots) > 2:
        parts[CURVE] = _standardized(_walk(len(knots))[:, :_SMOOTH_WAVES], sizes)
    if len(knots) > _SMOOTH_WAVES + 1:
        parts[JAGS] = _standardized(_walk(len(knots))[:, _SMOOTH_WAVES:], sizes)
    parts = {kind: np.vstack([own, np.zeros(own.shape[1])]) for kind, own in parts.items()}
    if tests_missing and is_missing.any():
        parts[MISSING] = np.eye(size)[:, -1:] - is_missing.mean()
    basis = np.hstack([np.empty((size, 0)), *parts.values()])
    kinds = np.repeat(np.array(list(parts), int), [own.shape[1] for own in parts.values()])
    return Draft((attribute,), nodes, shares, size, basis, kinds, knots, is_stepped)


def pair_draft(first: Draft, second: Draft, levels: tuple[Array, Array], corner: Array) -> Draft:
    """`levels` gives each node's row or column in the table, and `corner` the likeliest cuts.

    The prior has only what neither attribute explains by itself.
    """
    places = [own.take(draft.nodes) for own, draft in zip(levels, (first, second), strict=True)]
    shape = [int(own.max()) + 1 for own in levels]
    sizes = [np.bincount(own, minlength=count) for own, count in zip(places, shape, strict=True)]
    walks = [_standardized(_walk(len(own))[:, :_PAIR_WAVES], own) for own in sizes]
    steps = [
        _standardized((np.arange(len(own)) > cut)[:, None] * 1.0, own)
        for own, cut in zip(sizes, corner, strict=True)
    ]
    parts = {CORNER: np.kron(*steps)} | ({PAIR: np.kron(*walks)} if max(shape) > 2 else {})
    return Draft(
        (*first.attributes, *second.attributes),
        (places[0] * shape[1] + places[1]).astype(np.uint32),
        None,
        shape[0] * shape[1],
        np.hstack(list(parts.values())),
        np.repeat(list(parts), [own.shape[1] for own in parts.values()]),
        levels=levels,
    )


@cache
def _walk(nodes: int) -> Array:
    """[node, wave]: with independent factors, these waves add up to a random walk."""
    waves = np.arange(1, nodes)
    found: Array = np.cos(np.pi * (np.arange(nodes)[:, None] + 0.5) * waves / nodes) / waves
    return found


def _standardized(basis: Array, sizes: Array) -> Array:
    """Each column has mean 0 over the rows, and together they have variance 1."""
    shares = sizes / sizes.sum()
    centred = basis - shares @ basis
    found: Array = centred / (np.sqrt((shares @ centred**2).sum()) or 1)
    return found


def _drawn_in(knots: Array, sizes: Array) -> Array:
    """Linear near the middle and logarithmic far from it, so that no few rows set the line."""
    reached = np.cumsum(sizes) / sizes.sum()
    low, middle, high = knots[np.searchsorted(reached, [0.05, 0.5, 0.95])] / 2
    with np.errstate(over="ignore"):
        offsets = (knots / 2 - middle) * 2 / (high - low or knots[-1] / 2 - knots[0] / 2 or 1)
    beyond = np.abs(offsets).clip(1, 1e30)
    return np.asarray(np.where(beyond > 1, np.sign(offsets) * (1 + np.log(beyond)), offsets))


def _knots(present: Array, units: Units | None, rows: float) -> Array:
    """Round numbers near evenly spaced quantiles, and near both ends."""
    count = int(np.clip(np.sqrt(rows) / 2, _FEWEST_KNOTS, _MOST_KNOTS))
    if len(present) > _KNOT_ROWS:
        drawn = present[np.random.default_rng(0).integers(len(present), size=_KNOT_ROWS)]
        ordered = np.sort(np.append(drawn, [present.min(), present.max()]))
    else:
        ordered = np.sort(present) if len(present) else np.zeros(1)
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) <= max(count, min(_MOST_VALUES, len(ordered) / _FEWEST_REPEATS)):
        # Values with many digits need no knot of as many.
        slack = np.diff(distinct / 50, prepend=distinct[0] / 50 - np.ptp(distinct / 50) / count)
        return np.unique(units.roundest(distinct - slack, distinct)) if units else distinct
    # The quantiles lie closer in the tails, where the values lie further apart.
    places = np.arange(count + 1)[:, None] + [-1 / 3, 1 / 3]
    shares = (places / count).clip(0, 1)
    shares -= np.sin(2 * np.pi * shares) / 10
    low, high = ordered[np.rint(shares.T * (len(ordered) - 1)).astype(int)]
    with np.errstate(over="ignore"):
        margin = (ordered[-1] / 2 - ordered[0] / 2) / 10
        low[0], high[0] = ordered[0] - margin * (ordered[0] != 0), ordered[0]
        low[-1], high[-1] = ordered[-1], ordered[-1] + margin
    return np.unique(units.roundest(low, high) if units else [ordered[0], *low[1:]])
