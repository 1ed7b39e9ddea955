"""At which review each object was first seen, so that the latest can be judged by themselves.

A source has no key and no clock that could be relied on, so an object is known by its values.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.drift.snapshot import Snapshot

_FEWEST_OBJECTS = 40
_SIZE_STEP = 1.3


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


def splits(reviews: Array, since: int) -> Iterator[tuple[int, Array, Array]]:
    """Reviews at which a change may have begun, with flags for the earlier and the later objects.

    `reviews` has each object's. Those from before `since` are in neither group.
    """
    is_counted = reviews >= since
    numbers, counts = np.unique(reviews[is_counted], return_counts=True)
    needed, total = float(_FEWEST_OBJECTS), int(counts.sum())
    for review, size in zip(numbers[::-1].tolist(), counts[::-1].cumsum().tolist(), strict=True):
        if needed <= size <= total - _FEWEST_OBJECTS:
            needed = min(size * _SIZE_STEP, size + total / 20)
            is_later = reviews >= review
            yield review, is_counted & ~is_later, is_later


def fingerprints(snapshot: Snapshot) -> Array:
    """[object]. Objects with equal attributes are numbered.

    The decision has no part in it. Otherwise corrected or rare decisions would pass for new
    objects, and those would score badly though nothing has changed.
    """
    keys = _keys(snapshot)
    order = np.argsort(keys, kind="stable")
    numbers = np.empty(snapshot.size)
    numbers[order] = np.arange(snapshot.size) - np.searchsorted(keys[order], keys[order])
    return _mixed(keys, numbers)


def digest(snapshot: Snapshot) -> str:
    """The same for the same objects, in any order."""
    content = np.sort(_mixed(_keys(snapshot), snapshot.decisions))
    return blake2b(
        repr(sorted(snapshot.names)).encode() + content.tobytes(), digest_size=8
    ).hexdigest()


def _keys(snapshot: Snapshot) -> Array:
    keys = np.zeros(snapshot.size, np.uint64)
    for position in np.argsort(snapshot.names):
        keys = _mixed(keys, snapshot.values[position])
    return keys


def _mixed(keys: Array, values: Array) -> Array:
    mixed: Array = keys + np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed
