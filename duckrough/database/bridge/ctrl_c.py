"""Notices Ctrl-C from any thread.

Only the main thread hears of a signal. If one of DuckDB's workers is running the poll loop at
that moment, DuckDB waits for the loop to end rather than interrupt it. `faulthandler` is the
standard library's one way to watch a signal from another thread: it writes to a file, and then
calls the handler that was there before.
"""

import faulthandler
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_lock = threading.Lock()
_pipe: list[int] = []
_watchers = 0
_signals = 0


@contextmanager
def watching_ctrl_c() -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether Ctrl-C was pressed since the block began."""
    global _watchers
    # A program with a handler of its own decides for itself what a signal stops.
    if (
        not hasattr(faulthandler, "register")
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield lambda: False
        return
    with _lock:
        if not _watchers:
            _pipe[:] = os.pipe()
            for end in _pipe:
                os.set_blocking(end, False)
            faulthandler.register(signal.SIGINT, _pipe[1], all_threads=False, chain=True)
        _watchers += 1
    try:
        before = _count_signals()
        yield lambda: _count_signals() > before
    finally:
        with _lock:
            _watchers -= 1
            if not _watchers:
                faulthandler.unregister(signal.SIGINT)
                while _pipe:
                    os.close(_pipe.pop())


def _count_signals() -> int:
    global _signals
    with _lock:
        with suppress(BlockingIOError):
            _signals += bool(_pipe and os.read(_pipe[0], 1 << 16))
        return _signals
