"""Notices Ctrl-C from any thread, on behalf of a query of the main thread.

Only the main thread hears of a signal. If one of DuckDB's workers is running the poll loop at
that moment, DuckDB waits for the loop to end rather than interrupt it. `faulthandler` is the
standard library's one way to watch a signal from another thread: it writes to a file, and then
calls the handler that was there before. It has one place for each signal, so we take that place
only if it is free, and leave whatever the program has set meanwhile.
"""

import faulthandler
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import PYFUNCTYPE, c_int, c_void_p, pythonapi
from functools import cache

# The address that the system calls, which `signal.getsignal` does not show. None is the default.
_c_handler: Callable[[int], int | None] = PYFUNCTYPE(c_void_p, c_int)(("PyOS_getsig", pythonapi))
_set_c_handler = PYFUNCTYPE(c_void_p, c_int, c_void_p)(("PyOS_setsig", pythonapi))


@cache
def _faulthandler_address() -> int | None:
    spare = max(number for number in signal.valid_signals() if _c_handler(number) is None)
    faulthandler.register(spare, 2)
    address = _c_handler(spare)
    faulthandler.unregister(spare)
    return address


class _Listener:
    """Its registration lasts while any job watches: one query may have several."""

    def __init__(self) -> None:
        self._watchers = self._presses = 0
        self._pipe: tuple[int, ...] = ()
        # faulthandler alone holds the file, so it dies if the program takes the place.
        self._file: Callable[[], object] = lambda: None

    def join(self) -> None:
        if not self._watchers:
            self._pipe = os.pipe()
            for end in self._pipe:
                os.set_blocking(end, False)
        self._watchers += 1
        if _c_handler(signal.SIGINT) != _faulthandler_address():
            self._unregister()  # `signal.signal` has displaced us, as Jupyter's does in each cell.
            file = os.fdopen(self._pipe[1], "wb", buffering=0, closefd=False)
            faulthandler.register(signal.SIGINT, file, all_threads=False, chain=True)
            self._file = weakref.ref(file)

    def leave(self) -> None:
        self._watchers -= 1
        if not self._watchers:
            self._unregister()
            for end in self._pipe:
                os.close(end)

    def presses(self) -> int:
        with suppress(BlockingIOError):
            self._presses += bool(self._watchers and os.read(self._pipe[0], 1 << 16))
        return self._presses

    def _unregister(self) -> None:
        if self._file() is not None:
            present = _c_handler(signal.SIGINT)
            faulthandler.unregister(signal.SIGINT)
            if present != _faulthandler_address():
                _set_c_handler(signal.SIGINT, present)


_lock = threading.Lock()
_listener = _Listener()


def is_main_thread() -> bool:
    # Not `current_thread`, which would list one of DuckDB's threads as Python's for good.
    return threading.get_ident() == threading.main_thread().ident


@contextmanager
def watching_ctrl_c(is_main_query: bool) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether Ctrl-C has ended the query since the block began."""
    # A program with a handler of its own decides for itself what a signal stops.
    has_own_handler = signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    if not is_main_query or has_own_handler or not hasattr(faulthandler, "register"):
        yield lambda: False
        return
    with _lock:
        _listener.join()
        before = _listener.presses()

    def was_pressed() -> bool:
        with _lock:
            return _listener.presses() > before

    try:
        yield was_pressed
    finally:
        with _lock:
            _listener.leave()
