"""The best reducts found so far."""

from collections.abc import Iterator

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.search.all_reducts.prices import UNLIMITED
from duckrough.search.all_reducts.walk import Ceiling


class Shortlist:
    """Holds each set as bytes that sort by price, and then by column order."""

    def __init__(self, prices: Array, room: int) -> None:
        self._prices, self._room = prices, room
        self._keys: set[bytes] = set()
        self._last_key: bytes | None = None  # Once a reduct has found no room.
        self.ceiling = Ceiling(UNLIMITED, np.zeros(len(prices), bool))

    @property
    def has_overflowed(self) -> bool:
        return self._last_key is not None

    def lacking(self, sets: Array) -> Iterator[Array]:
        """Those that would be new entries, each at its turn."""
        for members, key in zip(sets, self._encode(sets), strict=True):
            if key not in self._keys and (self._last_key is None or key < self._last_key):
                yield members

    def add(self, sets: Array) -> None:
        self._keys.update(self._encode(sets))
        # Sorting after each set would cost more than a ceiling that lags a little.
        if len(self._keys) > self._room + self.has_overflowed * self._room // 8:
            self._trim()

    def best(self) -> tuple[Array, Array]:
        """The prices and the [set, attribute] of the entries, in order."""
        return self._decode(sorted(self._keys)[: self._room])

    def _trim(self) -> None:
        kept = sorted(self._keys)[: self._room]
        self._keys, self._last_key = set(kept), kept[-1]
        prices, sets = self._decode(kept[-1:])
        self.ceiling = Ceiling(int(prices[0]), sets[0])

    def _encode(self, sets: Array) -> list[bytes]:
        prices = (sets @ self._prices).astype(">i8")[:, None].view(np.uint8)
        rows = np.hstack([prices, np.packbits(~sets, axis=1)])
        keys: list[bytes] = rows.view(f"V{rows.shape[1]}").ravel().tolist()
        return keys

    def _decode(self, keys: list[bytes]) -> tuple[Array, Array]:
        rows = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), -1)
        sets = np.unpackbits(rows[:, 8:], axis=1, count=len(self._prices)) == 0
        return rows[:, :8].copy().view(">i8").ravel().astype(np.int64), sets
