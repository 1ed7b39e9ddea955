"""At which review each object was first seen, so that the latest can be judged by themselves.

A source has no key and no clock that could be relied on, so an object is known by its values.
"""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.drift.snapshot import Snapshot


@dataclass(frozen=True)
class Arrivals:
    fingerprints: Array  # uint64, sorted
    reviews: Array  # int32 [fingerprint]

    @classmethod
    def of(cls, fingerprints: Array, reviews: Array) -> "Arrivals":
        order = np.argsort(fingerprints)
        return cls(fingerprints[order], reviews[order].astype(np.int32))

    def find(self, fingerprints: Array, review: int) -> Array:
        """[object]: the review that first saw it, which for an unknown one is this one."""
        places = np.searchsorted(self.fingerprints, fingerprints) % len(self.fingerprints)
        return np.where(self.fingerprints[places] == fingerprints, self.reviews[places], review)


def fingerprints(snapshot: Snapshot) -> Array:
    """[object]. Objects with equal attributes are numbered, whatever their decisions.

    Otherwise the rare decisions among them would more often pass for new, and score badly.
    """
    keys = np.zeros(snapshot.size, np.uint64)
    for position in np.argsort(snapshot.names):
        keys = _mixed(keys, snapshot.values[position])
    order = np.argsort(keys, kind="stable")
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    numbers = np.arange(snapshot.size) - np.repeat(firsts, counts)
    last = np.empty(snapshot.size)
    last[order] = np.where(np.repeat(counts, counts) > 1, numbers, snapshot.decisions[order])
    return _mixed(keys, last)


def digest(snapshot: Snapshot, prints: Array) -> str:
    """The same for the same objects, in any order."""
    content = np.sort(_mixed(prints, snapshot.decisions))
    return blake2b(
        repr(sorted(snapshot.names)).encode() + content.tobytes(), digest_size=8
    ).hexdigest()


def _mixed(keys: Array, values: Array) -> Array:
    mixed: Array = keys + np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed
