"""Which review first saw each object. One that was updated is no new one.

Updates choose their rows, often by the decision, so those rows must not be tested as a night's.
"""

from typing import NamedTuple

import numpy as np

from duckrough.runtime.arrays import Array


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

    def followed(self, now: "Arrivals", review: int, is_pooled: bool) -> tuple[Array, Array]:
        """For the objects of now: their arrivals, and which of them have been updated."""
        if not len(self.contents):  # A migration has left no record of them.
            return np.zeros(len(now.contents), np.int32), np.zeros(len(now.contents), bool)
        places, by_key = _places(self.contents, now.contents), _places(self.keys, now.keys)
        # A row number is no key: the objects that are the same as before would have other ones.
        is_keyed = len(self.keys) and len(now.keys)
        if is_keyed := is_keyed and 2 * np.sum(self.contents[by_key] == now.contents) >= np.sum(
            places >= 0
        ):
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


def _places(known: Array, hashes: Array) -> Array:
    """Of each hash among the known ones, or -1."""
    if not len(known):
        return np.full(len(hashes), -1)
    order = np.argsort(known)
    places = order[np.searchsorted(known[order], hashes) % len(known)]
    return np.where(known[places] == hashes, places, -1)
