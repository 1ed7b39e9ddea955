"""Which review first saw each object. An update does not make an object new.

Updates choose their rows, often by the decision, so those rows must not be tested as a night's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from duckrough.drift.snapshot import FeatureKey, word_hashes
from duckrough.drift.window import Window
from duckrough.runtime.arrays import Array
from duckrough.runtime.hashing import mixed, row_hashes
from duckrough.table.columns import Column


class Arrivals(NamedTuple):
    """Each field is [object], in the source's order."""

    keys: Array  # uint64: a hash of its key. Empty if the source has none.
    contents: Array  # uint64: a hash of its attributes
    versions: Array  # uint32: a hash of its attributes and its decision, which shows an update
    positions: Array  # In the whole source.
    reviews: Array  # The one that first saw it.

    @classmethod
    def empty(cls) -> "Arrivals":
        return cls(*np.zeros((2, 0), np.uint64), *np.zeros((3, 0), np.int32))

    @classmethod
    def of(cls, window: Window, attributes: list[FeatureKey], key: Sequence[str]) -> "Arrivals":
        """With no `reviews` yet. `key` names the columns of a primary key, if there is one."""
        snapshot, size = window.snapshot, window.snapshot.size
        cells = list(map(snapshot.cells, attributes))
        # The decision is left out, or corrected ones would pass for new objects.
        hashes = row_hashes((np.nan_to_num(own + 0.0, nan=np.inf) for own in cells), size)
        order, copies = np.argsort(hashes, kind="stable"), np.empty(size, np.uint64)
        copies[order] = np.arange(size) - np.searchsorted(hashes[order], hashes[order])
        contents = mixed(hashes + copies)  # Equal objects are told apart by their number.
        versions = row_hashes([snapshot.decisions, *cells], size).astype(np.uint32)
        positions = window.source.positions[window.rows]
        return cls(_keys(window, key), contents, versions, positions, positions[:0])

    def followed(self, now: "Arrivals", review: int, is_pooled: bool) -> tuple[Array, Array]:
        """For the objects of now: their arrivals, and which of them have been updated."""
        if not len(self.contents):  # A migration has left no record of them.
            return np.zeros(len(now.contents), np.int32), np.zeros(len(now.contents), bool)
        places, by_key = _places(self.contents, now.contents), _places(self.keys, now.keys)
        # A row number is no key: as rows leave, it goes to other contents. So a key is trusted if
        # it finds at least half as many unchanged objects as the contents do.
        unchanged = np.sum(self.contents[by_key] == now.contents) if len(now.keys) else 0
        if is_keyed := len(self.keys) and len(now.keys) and 2 * unchanged >= np.sum(places >= 0):
            places = by_key
        if is_pooled or not is_keyed:
            places = self._with_replaced(places, now.positions)
        is_known = places >= 0
        arrivals = np.where(is_known, self.reviews[places], review).astype(np.int32)
        return arrivals, is_known & (self.versions[places] != now.versions)

    def _with_replaced(self, places: Array, positions: Array) -> Array:
        """An unknown object has replaced one if its known neighbours are as far apart as ever."""
        known = np.flatnonzero(places >= 0)
        if not len(known):
            return places
        shifts = positions[known] - self.positions[places[known]]
        after = np.searchsorted(known, np.arange(len(places)))
        above, below = np.append(0, shifts)[after], np.append(shifts, shifts[-1])[after]
        before = np.searchsorted(self.positions, positions - above)
        is_replaced = (places < 0) & (above == below) & (before < len(self.positions))
        return np.where(is_replaced, before, places)


def _keys(window: Window, key: Sequence[str]) -> Array:
    """Without a primary key, a column that is no attribute and never repeats serves as one."""
    named, rows = [own for own in window.source.columns if own.kind != "other"], window.rows
    unused = (own for own in named if window.fit.roles[own.name].role == "ignored")
    primary = [own for own in named if own.name in key]
    for columns in (primary, *([own] for own in unused if not own.is_temporal)):
        hashes = row_hashes((_as_numbers(own.on_rows(rows)) for own in columns), len(rows))
        if len(np.unique(hashes)) == len(rows):
            return hashes
    return np.zeros(0, np.uint64)


def _as_numbers(column: Column) -> Array:
    """A number for each cell, which is the same in any source."""
    if column.kind == "number" and not column.offset:
        return column.numbers()
    return column.categories.spread(word_hashes(column.categories.words.to_pylist()), np.nan)


def _places(known: Array, hashes: Array) -> Array:
    """Of each hash among the known ones, or -1."""
    if not len(known):
        return np.full(len(hashes), -1)
    order = np.argsort(known)
    places = order[np.searchsorted(known[order], hashes) % len(known)]
    return np.where(known[places] == hashes, places, -1)
