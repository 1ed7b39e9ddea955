"""A clock for time limits, which a first query's compiling must not use up."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Clock: TypeAlias = Callable[[], float]


class _Stopwatch:
    """numba tells it of each compilation. They nest, but those of two threads never overlap."""

    def __init__(self) -> None:
        self._origin = self._stopped_at = time.monotonic()
        self._depth = 0

    def read(self) -> float:
        return (self._stopped_at if self._depth else time.monotonic()) - self._origin

    def on_start(self, event: object) -> None:
        if not self._depth:
            self._stopped_at = time.monotonic()
        self._depth += 1

    def on_end(self, event: object) -> None:
        if self._depth == 1:
            self._origin += time.monotonic() - self._stopped_at
        self._depth = max(self._depth - 1, 0)  # One may have begun before the watch did.


@contextmanager
def working_clock() -> Iterator[Clock]:
    """Gives the seconds since the block began, without those in which numba compiled."""
    from duckrough.runtime import intrinsics  # noqa: F401, I001  Threads wait here for numba.
    from numba.core.event import Listener, install_listener

    watch = type("Stopwatch", (_Stopwatch, Listener), {})()
    with install_listener("numba:compile", watch):
        yield watch.read
