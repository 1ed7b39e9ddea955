"""Terms as they are learned: finer than they will be shown, and with a prior on their shape.

A draft has a value at each of its nodes. A node is a category, a cell of a pair's table, or a knot
of a curve, and a number between two knots takes a share of each one's value.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from duckrough.conditions.rounding import Units
from duckrough.predict.bins import intervals
from duckrough.predict.standardizer import drawn_in
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import kernel

# The kinds of coefficient. Those of one kind in one draft are a *part*, and share a prior variance.
# A number has a LINE, a CURVE of long waves and JAGS of short ones. A pair has one CORNER, where
# two cuts meet, and a PAIR of smooth waves.
BASE, LINE, CURVE, JAGS, CATEGORIES, MISSING, PAIR, CORNER = KINDS = range(8)
_FEWEST_KNOTS, _MOST_KNOTS = 6, 24  # More would be merged again, into about ten pieces.
_KNOT_ROWS = 4096  # So many rows place each knot to within a fifth of the way to the next.
_SMOOTH_WAVES = 6  # Shorter waves are rarely real, and so get a variance of their own.
# Up to so many categories are solved together with other terms, and so many numbers that each
# recur, as prices do, have a knot each.
MOST_VALUES, _FEWEST_REPEATS = 64, 5
_PAIR_WAVES = 3  # On each axis. A pair's table has at most six rows, so it can show no more.
_AT_KNOT = 0.05  # Of the way to the next. A knot is rounded down by less than this.


class Draft(NamedTuple):
    attributes: tuple[int, ...]
    nodes: Array  # uint32 [row]
    shares: Array | None  # float32 [row]: how far it lies towards the next node
    size: int  # Of the nodes. On one attribute, the last is that of the missing values.
    basis: Array | None  # [node, coefficient]. None if each node has a coefficient of its own.
    kinds: Array  # [coefficient]
    knots: Array | None = None
    is_stepped: bool = False  # Whether the rows lie at the knots, and none between them.
    levels: tuple[Array, ...] = ()  # For a pair: the table's row or column of each attribute's node

    def columns(self, rows: Array) -> Array:
        """float32 [coefficient, row]: what each coefficient adds to some rows' totals."""
        assert self.basis is not None
        basis = np.ascontiguousarray(self.basis.T, np.float32)
        shares = np.zeros(len(rows), np.float32) if self.shares is None else self.shares[rows]
        found = np.empty((len(basis), len(rows)), np.float32)
        _interpolate(basis, self.nodes[rows], shares, found)
        return found


@kernel
def _interpolate(basis: Array, nodes: Array, shares: Array, found: Array) -> None:
    last = np.uint32(basis.shape[1] - 1)
    for coefficient in range(len(basis)):
        for row, node in enumerate(nodes):
            low, high = basis[coefficient, node], basis[coefficient, min(node + np.uint32(1), last)]
            found[coefficient, row] = low + (high - low) * shares[row]


def base_draft(rows: int) -> Draft:
    return Draft((), np.zeros(rows, np.uint32), None, 1, np.ones((1, 1)), np.array([BASE]))


def category_draft(attribute: int, cells: Array, tests_missing: bool) -> Draft:
    """After the known categories comes a node for unseen ones, which no row is at."""
    count = int(np.fmax.reduce(cells, initial=0)) + 1
    nodes, size = np.nan_to_num(cells, nan=count + 1).astype(np.uint32), count + 2
    if count > MOST_VALUES:
        return Draft((attribute,), nodes, None, size, None, np.full(size, CATEGORIES))
    sizes = np.bincount(nodes, minlength=size)
    seen = np.flatnonzero(sizes[: size if tests_missing else count])
    basis = np.eye(size)[:, seen]
    if len(seen) == 2:  # Their difference is all that the base does not have.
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
    sample = _sorted_sample(cells[~is_missing] if is_missing.any() else cells)
    knots = _knots(sample, units, rows)
    nodes, size = np.maximum(intervals(cells, knots), 1) - np.uint32(1), len(knots) + 1
    # In halves, because a difference of two floats can overflow. The last knot has no next one.
    starts, spans = np.zeros(size), np.full(size, np.inf)
    starts[:-1], spans[:-2] = knots / 2, knots[1:] / 2 - knots[:-1] / 2
    with np.errstate(over="ignore", invalid="ignore"):
        shares = np.fmax((cells / 2 - starts.take(nodes)) / spans.take(nodes), 0).astype(np.float32)
    onward = np.bincount(nodes, shares, size)
    sizes = np.bincount(nodes, minlength=size) - onward
    sizes[1:] += onward[:-1]
    kinds = _curve_kinds(len(knots))
    basis = np.zeros((size, len(kinds)))
    if len(kinds):
        shapes = np.column_stack([drawn_in(knots, sample), _walk(len(knots))])[:, : len(kinds)]
        basis[:-1] = _standardized(shapes, sizes[:-1], kinds)
    if tests_missing and is_missing.any():
        basis = np.column_stack([basis, np.eye(size)[-1] - is_missing.mean()])
        kinds = np.append(kinds, MISSING)
    return Draft((attribute,), nodes, shares, size, basis, kinds, knots, shares.max() < _AT_KNOT)


@cache
def _curve_kinds(knots: int) -> Array:
    """One knot has no line, and two have no curve."""
    waves = np.where(np.arange(knots - 1) < _SMOOTH_WAVES, CURVE, JAGS)
    return np.append(LINE, waves)[: knots if knots > 2 else knots - 1]


def pair_draft(
    first: Draft, second: Draft, levels: tuple[Array, Array], corner: tuple[int, int]
) -> Draft:
    """`levels` gives each node's row or column in the table, and `corner` the likeliest cuts.

    The prior has only what neither attribute explains by itself.
    """
    places = [own.take(draft.nodes) for own, draft in zip(levels, (first, second), strict=True)]
    shape = [int(own.max()) + 1 for own in levels]
    sizes = [np.bincount(own, minlength=count) for own, count in zip(places, shape, strict=True)]
    axes = list(zip(sizes, corner, strict=True))
    steps = [_standardized((np.arange(len(own)) > cut)[:, None] * 1.0, own) for own, cut in axes]
    basis = np.kron(*steps)
    if max(shape) > 2:
        walks = [_standardized(_walk(len(own))[:, :_PAIR_WAVES], own) for own in sizes]
        basis = np.hstack([basis, np.kron(*walks)])
    kinds = np.where(np.arange(basis.shape[1]), PAIR, CORNER)
    nodes = (places[0] * shape[1] + places[1]).astype(np.uint32)
    attributes = (*first.attributes, *second.attributes)
    return Draft(attributes, nodes, None, len(basis), basis, kinds, levels=levels)


@cache
def _walk(nodes: int) -> Array:
    """[node, wave]: with independent factors, these waves add up to a random walk."""
    waves = np.arange(1, nodes)
    found: Array = np.cos(np.pi * (np.arange(nodes)[:, None] + 0.5) * waves / nodes) / waves
    return found


def _standardized(basis: Array, sizes: Array, kinds: Array | None = None) -> Array:
    """Each column has mean 0 over the rows, and those of one kind together have variance 1."""
    shares = sizes / sizes.sum()
    centred = basis - shares @ basis
    variances = shares @ centred**2
    totals = variances.sum() if kinds is None else np.bincount(kinds, variances)[kinds]
    return np.asarray(centred / np.sqrt(np.where(totals > 0, totals, 1)))


def _sorted_sample(present: Array) -> Array:
    """It has the least and the greatest number, and is never empty."""
    if len(present) > _KNOT_ROWS:
        drawn = present[np.random.default_rng(0).integers(len(present), size=_KNOT_ROWS)]
        present = np.append(drawn, [present.min(), present.max()])
    return np.sort(present) if len(present) else np.zeros(1)


@cache
def _knot_quantiles(count: int) -> Array:
    """[low or high, knot]. They lie closer in the tails, where the values lie further apart."""
    shares = (np.add.outer([-1 / 3, 1 / 3], np.arange(count + 1)) / count).clip(0, 1)
    return np.asarray(shares - np.sin(2 * np.pi * shares) / 10)


def _knots(ordered: Array, units: Units | None, rows: float) -> Array:
    """Round numbers near evenly spaced quantiles, and near both ends."""
    count = int(min(max(rows**0.5 / 2, _FEWEST_KNOTS), _MOST_KNOTS))
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) <= max(count, min(MOST_VALUES, len(ordered) / _FEWEST_REPEATS)):
        # A knot may lie a fiftieth of a gap below its value, so that it needs fewer digits.
        slack = np.diff(distinct / 50, prepend=distinct[0] / 50 - np.ptp(distinct / 50) / count)
        return np.unique(units.roundest(distinct - slack, distinct)) if units else distinct
    low, high = ordered[np.rint(_knot_quantiles(count) * (len(ordered) - 1)).astype(int)]
    with np.errstate(over="ignore"):  # The outer knots may lie a little beyond the ends.
        margin = (ordered[-1] / 2 - ordered[0] / 2) / 10
        low[0], high[0] = ordered[0] - margin * (ordered[0] != 0), ordered[0]
        low[-1], high[-1] = ordered[-1], ordered[-1] + margin
    return np.unique(units.roundest(low, high) if units else [ordered[0], *low[1:]])
