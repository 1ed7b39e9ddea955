"""Attributes cut into bins, and sums by bin, from which every comparison on them is scored.

Each category has a bin of its own, however many there are.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.compiling import inlined, kernel
from duckrough.runtime.workers import Workers

# A cut can then be placed to within 1% of the rows, and the learners move it from there.
CUTS = 62
_MOST_COMPARED = 200  # With more cuts, a binary search is quicker.
_TILE = 2048  # Rows that stay in the CPU's first cache while each cut is tried on them.


class Bins(NamedTuple):
    places: Array  # uint32 [row, attribute]: its bin, among those of all attributes
    starts: Array  # An attribute's bins run up to the next one's start. The last is for missing.
    categorical: Array
    keys: Array  # [bin]: its greatest number, or its category

    @classmethod
    def of(cls, values: Array, edges: Sequence[Array | None]) -> "Bins":
        """`edges` has the greatest number of each bin but the last, or None for categories."""
        places = np.empty(values.shape[::-1], np.uint32)
        starts = [0]
        keys: list[Array] = []
        for attribute, (cells, cuts) in enumerate(zip(values, edges, strict=True)):
            if cuts is None:
                own = np.arange(np.fmax.reduce(cells, initial=0) + 1)
                found = np.nan_to_num(cells, nan=len(own))
            else:
                own, found = np.append(cuts, np.inf), intervals(cells, np.nextafter(cuts, np.inf))
            places[:, attribute] = starts[-1] + found.astype(np.uint32)
            starts.append(starts[-1] + len(own) + 1)
            keys += [own, np.full(1, np.nan)]
        is_categorical = np.array([cuts is None for cuts in edges])
        return cls(places, np.array(starts), is_categorical, np.concatenate(keys))

    def span(self, attribute: int) -> slice:
        """Its bins, less that of the missing values."""
        return slice(self.starts[attribute], self.starts[attribute + 1] - 1)

    def histogram(self, rows: Array, channels: Array) -> Array:
        """[bin, channel]: the sums of `channels[row]` over some rows."""
        sums = np.zeros((len(self.keys), channels.shape[1]))
        _fill(self.places, rows, channels, sums)
        return sums


def quantile_edges(
    values: Array,
    numeric: Container[int],
    workers: Workers,
    weights: Array | None = None,
    count: int = CUTS,
) -> list[Array | None]:
    """For `Bins.of`, from [attribute, row]."""
    edges, shares = [], np.arange(1, count + 1) / (count + 1)
    for attribute, cells in enumerate(values):
        workers.check()
        edges.append(quantile_cuts(cells, shares, weights) if attribute in numeric else None)
    return edges


def quantile_cuts(cells: Array, shares: Array, weights: Array | None = None) -> Array:
    """Values with about these shares of the rows up to them. The greatest is never one of them."""
    present = ~np.isnan(cells)
    distinct, sizes = np.unique(cells[present], return_counts=True)
    if len(distinct) <= len(shares) + 1:
        return distinct[:-1]
    if weights is not None:
        sizes = np.bincount(distinct.searchsorted(cells[present]), weights[present])
    chosen = np.searchsorted(sizes.cumsum(), shares * sizes.sum())
    # A frequent value gets a cut on either side.
    frequent = chosen[1:][np.diff(chosen) == 0]
    cuts: Array = distinct[np.unique(np.clip([*chosen, *(frequent - 1)], 0, len(distinct) - 2))]
    return cuts


def intervals(cells: Array, cuts: Array) -> Array:
    """How many of the ascending cuts each value reaches. A missing one is a step beyond all."""
    if len(cuts) > _MOST_COMPARED:
        return (np.searchsorted(cuts, cells, "right") + np.isnan(cells)).astype(np.uint32)
    found = np.zeros(len(cells), np.uint32)
    _count_reached(np.ascontiguousarray(cells), cuts, found)
    return found


@kernel
def _count_reached(cells: Array, cuts: Array, found: Array) -> None:
    """Compares with each cut, in vectors."""
    for first in range(0, len(cells), _TILE):
        own, counts = cells[first : first + _TILE], found[first : first + _TILE]
        for row in range(len(own)):
            counts[row] = own[row] != own[row]
        for cut in cuts:
            for row in range(len(own)):
                counts[row] += not own[row] < cut


def joint_sums(first: Array, others: Array, shape: tuple[int, int], channels: Array) -> Array:
    """[other, code of the first, code of the other, channel]. The channels come in threes."""
    sums = np.zeros((len(others), *shape, channels.shape[1]))
    _fill_pairs(first, others, channels, sums)
    return sums


@kernel
def _fill_pairs(first: Array, others: Array, channels: Array, sums: Array) -> None:
    for pair, second in enumerate(others):
        for row in range(len(first)):
            cell, own = sums[pair, first[row], second[row]], channels[row]
            for channel in range(0, len(own), 3):  # Too few for the setup of a loop in vectors.
                cell[channel] += own[channel]
                cell[channel + 1] += own[channel + 1]
                cell[channel + 2] += own[channel + 2]


@inlined
def add_row(places: Array, row: int, channel: int | np.uint64, value: float, sums: Array) -> None:
    for place in places[row]:
        sums[place, channel] += value


@kernel
def _fill(places: Array, rows: Array, channels: Array, sums: Array) -> None:
    for row in rows:
        for channel in range(channels.shape[1]):
            add_row(places, row, channel, channels[row, channel], sums)
