"""Work that runs on a thread of its own while its query polls.

DuckDB tells a UDF nothing when its query is interrupted or fails: the polls just end. So a job
stops when nobody has polled it for a while. Should the query only have been held up, its next
poll starts the job again, with more patience.
"""

import itertools
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from duckrough.database.bridge.ctrl_c import watching_ctrl_c
from duckrough.database.bridge.progress import Progress
from duckrough.database.bridge.results import error_line
from duckrough.errors import RoughError
from duckrough.runtime.clock import is_compiling
from duckrough.runtime.parking import FORGOTTEN_AFTER_SECONDS
from duckrough.runtime.workers import Checkpoint

_POLL_SECONDS = 0.1  # So an interrupt seems prompt, while the polls cost next to nothing.
_PATIENCE_SECONDS = 5 * _POLL_SECONDS  # Unpolled for so long, a job stops.
_STOPPED_AFTER_SECONDS = 10 * _PATIENCE_SECONDS  # By then even a restarted job has stopped.
_MOST_STOPPED = 2  # A stopped job holds a whole table, in case it has to start again.


class Abandoned(BaseException):
    """Unwinds a job that nobody waits for."""


class Job:
    def __init__(
        self,
        work: Callable[[Checkpoint], list[Any]],
        label: str | None,
        is_main_query: bool = False,
    ) -> None:
        self.outcomes: list[Any] | RoughError | None = None
        self.unread = 0  # How many of its outcomes are still to be fetched.
        self._work: Callable[[Checkpoint], list[Any]] | None = work
        self._label, self._progress = label, Progress(None)
        self._is_main_query = is_main_query
        self._thread: threading.Thread | None = None
        self._patience = _PATIENCE_SECONDS / 2  # Each start doubles it.
        self._polled_at = time.monotonic()
        self._ended = threading.Event()
        self._saw_ctrl_c: Callable[[], bool] = lambda: False

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._polled_at

    @property
    def _is_running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def poll(self) -> bool:
        """Wait a moment, and tell whether the outcomes are there."""
        self._polled_at = time.monotonic() + _POLL_SECONDS
        if not self._is_running and self.outcomes is None:
            self._patience *= 2
            self._ended.clear()
            self._progress = Progress(self._label)
            self._thread = threading.Thread(target=self._run, name="duckrough-job", daemon=False)
            self._thread.start()
        # Not Thread.join. It would list DuckDB's thread as one of Python's for good, and Ctrl-C
        # in the middle of it makes a running thread seem ended.
        has_ended = self._ended.wait(_POLL_SECONDS)
        self._polled_at = time.monotonic()
        if is_compiling() and not has_ended:  # The job's own thread cannot say so meanwhile.
            self._progress.show("compiling, which is needed only once", 0)
        if not has_ended and self._saw_ctrl_c():
            # Let the main thread take the signal first, or it would stop the next statement.
            time.sleep(2 * _POLL_SECONDS)
            raise KeyboardInterrupt
        return self.outcomes is not None

    def wait_until_stopped(self) -> None:
        while self._is_running:
            self._ended.wait()
            time.sleep(0)

    def _run(self) -> None:
        assert self._work is not None
        try:
            with closing(self._progress), watching_ctrl_c(self._is_main_query) as self._saw_ctrl_c:
                outcomes = self._work(self._checkpoint)
            self.outcomes, self._work = outcomes, None
        except Abandoned:
            pass
        except Exception as error:  # Or else each poll would start the job again, for ever.
            self.outcomes, self._work = RoughError(error_line(error)), None
        finally:
            self._ended.set()

    def _checkpoint(self, stage: str, done: float) -> None:
        if self.idle_seconds > self._patience:
            time.sleep(_POLL_SECONDS)  # If the whole process was held up, a poll is due now.
            if self.idle_seconds > self._patience:
                raise Abandoned
        self._progress.show(stage, done)


_jobs: dict[int, Job] = {}
_numbers = itertools.count(1)


def submit(job: Job, readers: int) -> int:
    """Keep a job whose outcomes will be read that many times."""
    _forget_idle_jobs()
    job.unread = readers
    number = next(_numbers)
    _jobs[number] = job
    return number


def _forget_idle_jobs() -> None:
    stopped = 0
    for number, job in reversed(list(_jobs.items())):
        is_stopped = job.outcomes is None and job.idle_seconds > _STOPPED_AFTER_SECONDS
        stopped += is_stopped
        if job.idle_seconds > FORGOTTEN_AFTER_SECONDS or (is_stopped and stopped > _MOST_STOPPED):
            _jobs.pop(number, None)


def poll(number: int) -> bool:
    job = _jobs.get(number)
    return job is None or job.poll()


def take_outcome(number: int, slot: int) -> Any:
    job = _jobs.get(number)
    if job is None or job.outcomes is None:
        return RoughError(
            "the query was paused for so long that its result was dropped; run it again"
        )
    job.wait_until_stopped()  # So no thread outlives its query.
    job.unread -= 1
    if job.unread <= 0:
        _jobs.pop(number, None)
    return job.outcomes if isinstance(job.outcomes, RoughError) else job.outcomes[slot]
