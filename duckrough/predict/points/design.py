"""The drafts of a model as one matrix, which is never formed: its products are sums by node."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.predict.points.drafts import Draft
from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.lazy import lazy_property
from duckrough.runtime.workers import Workers

# The coefficients that are solved together. The work on a group grows as the cube of its size,
# so a wide table has smaller groups, and all of them cost as much as two full ones.
_GROUP, _SMALLEST_GROUP = 400, 64
_CURVATURE_ROWS = 10 * _GROUP  # Ten for each coefficient give a group's curvature its shape.
_ROUNDING = 1e-5  # More than the relative error of a sum of products in float32.
_TILE_CELLS = 8192  # Of the totals, which stay in the CPU's cache while each term is added.


class Group(NamedTuple):
    """Consecutive drafts whose coefficients are solved together."""

    terms: slice
    nodes: slice
    coefficients: slice
    basis: Array | None  # [node, coefficient]


class _NodesByRow(NamedTuple):
    nodes: Array  # uint32 [term, row]
    shares: Array  # float32 [term, row]
    starts: Array  # [term]: its first node


class Design:
    def __init__(self, drafts: Sequence[Draft], workers: Workers) -> None:
        self.drafts, self._workers = drafts, workers
        # Each draft's first node, and its first coefficient.
        self.starts = np.cumsum([0, *(draft.size for draft in drafts)])
        self.firsts = np.cumsum([0, *(len(draft.kinds) for draft in drafts)])
        nodes = np.array([draft.nodes for draft in drafts])
        shares = np.zeros(nodes.shape, np.float32)
        for own, draft in zip(shares, drafts, strict=True):
            own[:] = 0 if draft.shares is None else draft.shares
        self._rows = _NodesByRow(nodes, shares, self.starts)
        self.groups = self._grouped()

    def _grouped(self) -> list[Group]:
        drafts, starts, firsts = self.drafts, self.starts, self.firsts
        most = np.clip(_GROUP * (2 * _GROUP / firsts[-1]) ** 0.5, _SMALLEST_GROUP, _GROUP)
        groups, first = [], 0
        for end in range(1, len(drafts) + 1):
            is_open = end < len(drafts) and firsts[end + 1] - firsts[first] <= most
            if is_open and drafts[first].basis is not None and drafts[end].basis is not None:
                continue
            basis = None
            if drafts[first].basis is not None:  # The drafts' own, along the diagonal.
                nodes, own = starts - starts[first], firsts - firsts[first]
                basis = np.zeros((nodes[end], own[end]))
                for term in range(first, end):
                    at = np.s_[nodes[term] : nodes[term + 1], own[term] : own[term + 1]]
                    basis[at] = drafts[term].basis
            spans = slice(starts[first], starts[end]), slice(firsts[first], firsts[end])
            groups.append(Group(slice(first, end), *spans, basis))
            first = end
        return groups

    def at_nodes(self, coefficients: Array) -> Array:
        """[node, total]"""
        each = ((group.basis, coefficients[group.coefficients]) for group in self.groups)
        return np.concatenate([own if basis is None else basis @ own for basis, own in each])

    def totals(self, coefficients: Array) -> Array:
        """float32 [row, total]"""
        values = self.at_nodes(coefficients)
        # Each node's value, and the rise from there to the next node.
        table = np.zeros((len(values), 2, values.shape[1]), np.float32)
        table[:, 0], table[:-1, 1] = values, values[1:] - values[:-1]
        rows = self._rows
        totals = np.zeros((rows.nodes.shape[1], values.shape[1]), np.float32)
        cost = 3 * rows.nodes.size * values.shape[1]
        parts = self._workers.split(cost, len(totals))
        self._workers.each(lambda part: _look_up(rows, table, part, parts, totals), parts, cost)
        return totals

    def node_sums(self, channels: Array) -> Array:
        """[node, total]: the sums of float32 `channels[row]`, each by its shares of the nodes."""
        rows, sums = self._rows, np.zeros((self.starts[-1], 2, channels.shape[1]))
        cost = 3 * rows.nodes.size * channels.shape[1]
        # Each part has terms of its own, so the number of threads changes no digit.
        parts = self._workers.split(cost, len(rows.nodes))
        self._workers.each(lambda part: _add_up(rows, channels, part, parts, sums), parts, cost)
        # Each node has the sum of its rows, and the part of that which belongs to the next node.
        found: Array = sums[:, 0] - sums[:, 1]
        found[1:] += sums[:-1, 1]
        return found

    def gradient(self, slopes: Array) -> Array:
        """[coefficient, total]"""
        sums = self.node_sums(slopes)
        each = ((group.basis, sums[group.nodes]) for group in self.groups)
        return np.concatenate([own if basis is None else basis.T @ own for basis, own in each])

    @lazy_property
    def _sample(self) -> Array:
        size = self._rows.nodes.shape[1]
        if size <= _CURVATURE_ROWS:
            return np.arange(size)
        return np.sort(np.random.default_rng(0).choice(size, _CURVATURE_ROWS, replace=False))

    def curvatures(self, weights: Array) -> list[Array]:
        """For each group [coefficient, coefficient], or only the diagonal if it has no basis.

        They only guide the steps, so a sample of the rows will do.
        """
        sample, both = self._sample, np.zeros((len(weights), 2), np.float32)
        both[:, 0] = weights
        both[sample, 1] = weights[sample] * (weights.sum() / (weights[sample].sum() or 1))
        exact, sampled = self.node_sums(both).T
        found, roots = [], np.sqrt(both[sample, 1])
        for terms, nodes, _, basis in self.groups:
            self._workers.check()
            if basis is None:
                found.append(exact[nodes])
                continue
            matrix = np.concatenate([draft.columns(sample) for draft in self.drafts[terms]])
            matrix *= roots
            products = (matrix @ matrix.T).astype(float)
            products.flat[:: len(products) + 1] *= 1 + _ROUNDING
            if len(sample) < len(weights):  # A rare node that it missed would take too long a step.
                products += basis.T * np.maximum(exact[nodes] - sampled[nodes], 0) @ basis
            found.append(products)
        return found


@inlined
def _add_term(
    rows: _NodesByRow, term: int, tile: slice, table: Array, totals: Array, width: int
) -> None:
    nodes, shares, own = rows.nodes[term][tile], rows.shares[term][tile], totals[tile]
    values = table[rows.starts[term] :]
    for row in range(len(nodes)):
        node, share = nodes[row], shares[row]
        for total in range(width):
            own[row, total] += values[node, 0, total] + share * values[node, 1, total]


@kernel
def _look_up(rows: _NodesByRow, table: Array, part: int, parts: int, totals: Array) -> None:
    width = totals.shape[1]
    step = _TILE_CELLS // width + 1
    for first in range(part * step, len(totals), parts * step):
        for term in range(len(rows.nodes)):
            if width == 1:  # A constant width compiles to no loop.
                _add_term(rows, term, slice(first, first + step), table, totals, 1)
            else:
                _add_term(rows, term, slice(first, first + step), table, totals, width)


@inlined
def _sum_term(
    rows: _NodesByRow, term: int, tile: slice, channels: Array, sums: Array, width: int
) -> None:
    nodes, shares, values = rows.nodes[term][tile], rows.shares[term][tile], channels[tile]
    own = sums[rows.starts[term] :]
    for row in range(len(nodes)):
        node, share = nodes[row], shares[row]
        for total in range(width):
            own[node, 0, total] += values[row, total]
        for total in range(width):
            own[node, 1, total] += values[row, total] * share


@kernel
def _add_up(rows: _NodesByRow, channels: Array, part: int, parts: int, sums: Array) -> None:
    width = channels.shape[1]
    step = _TILE_CELLS // width + 1
    for first in range(0, len(channels), step):
        for term in range(part, len(rows.nodes), parts):
            if width == 1:
                _sum_term(rows, term, slice(first, first + step), channels, sums, 1)
            else:
                _sum_term(rows, term, slice(first, first + step), channels, sums, width)
