"""A progress bar for long work, shown only where a person is looking."""

import sys
import threading
import time
from typing import Any

_QUIET_SECONDS = 2.0  # As long as DuckDB waits before it shows its own bar.


class Progress:
    """Without a label it shows nothing."""

    def __init__(self, label: str | None) -> None:
        self._label, self._started = label if _is_watched() else None, time.monotonic()
        self._bar: Any = None
        self._lock = threading.Lock()

    def show(self, stage: str, done: float) -> None:
        """How many scans are to come is unknown, so the bar shows the running one."""
        with self._lock:
            if self._label is None or time.monotonic() - self._started < _QUIET_SECONDS:
                return
            self._bar = _open_bar() if self._bar is None else self._bar
            title = f"{self._label}: {stage}" if stage else self._label
            self._bar.set_description_str(title, refresh=False)
            self._bar.n = done
            self._bar.update(0)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
            self._label = None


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
