"""A clock for time limits. It stands still while numba compiles, which must not use them up."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

Clock: TypeAlias = Callable[[], float]


class _Compilations:
    """numba tells it of each one. They nest, but those of two threads never overlap."""

    def __init__(self) -> None:
        self.depth, self._started, self._seconds = 0, 0.0, 0.0

    def working_time(self) -> float:
        return (self._started if self.depth else time.monotonic()) - self._seconds

    def notify(self, event: Any) -> None:
        if event.is_start and not self.depth:
            self._started = time.monotonic()
        if event.is_end and self.depth == 1:
            self._seconds += time.monotonic() - self._started
        # One may have begun before the watch did.
        self.depth = max(self.depth + event.is_start - event.is_end, 0)


_compilations = _Compilations()


@cache
def watch_compiling() -> None:
    from duckrough.runtime import intrinsics  # noqa: F401, I001  Threads wait here for numba.
    from numba.core.event import Listener, register

    Listener.register(_Compilations)
    register("numba:compile", _compilations)


def is_compiling() -> bool:
    return _compilations.depth > 0


def start_clock() -> Clock:
    watch_compiling()
    origin = _compilations.working_time()
    return lambda: _compilations.working_time() - origin
