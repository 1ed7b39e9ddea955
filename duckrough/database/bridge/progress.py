"""A progress bar for long work, shown only where a person is looking."""

import sys
import threading
import time
from typing import Any, Self

_QUIET_SECONDS = 2.0  # As long as DuckDB waits before it shows its own bar.


class Progress:
    def __init__(self, label: str | None) -> None:
        self._label = label
        self._started = time.monotonic()
        self._bar: Any = None
        self._is_open, self._lock = False, threading.Lock()

    def __enter__(self) -> Self:
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._bar, self._is_open = None, False

    def show(self, stage: str, done: float) -> None:
        """How many scans are to come is unknown, so the bar shows the running one."""
        with self._lock:
            if self._is_open:
                self._show(stage, done)

    def _show(self, stage: str, done: float) -> None:
        if self._bar is None:
            is_due = time.monotonic() - self._started >= _QUIET_SECONDS
            if not (is_due and self._label and _is_watched()):
                return
            self._bar = _open_bar()
        self._bar.set_description_str(
            f"{self._label}: {stage}" if stage else self._label, refresh=False
        )
        self._bar.n = done
        self._bar.update(0)


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


def _open_bar() -> Any:
    from tqdm import tqdm

    # tqdm's monitor is a thread that never ends.
    unmonitored = type("Bar", (tqdm,), {"monitor_interval": 0})
    return unmonitored(
        total=1.0, leave=False, miniters=0, bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    )
