"""Runs the parts of a scan on threads of our own.

numba's `parallel=True` aborts the process when two calls overlap on its default threading
layer, and queries do overlap. Kernels that release the GIL have no such limit.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np

from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property

# Called as task(*shared, part, parts). It returns its result, so it can run on another machine.
Task: TypeAlias = Callable[..., Any]
# Told the stage and the share of the running scan that is done. It raises to stop the work.
Checkpoint: TypeAlias = Callable[[str, float], None]

# Costs are rough counts of CPU cycles.
_WORTH_A_THREAD = 1e7  # To wake one, and to share the GIL with it, costs about a millisecond.
_LONGEST_PART = 3e8  # About a tenth of a second, so that an interrupt is prompt.


class _OneBlasThread:
    """While any work runs, NumPy's matrix routines start no threads of their own.

    Ours use all that DuckDB allows, and BLAS's would only spin beside them.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limit: Any = None

    @lazy_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def enter(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1)
                self._let_go()
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()
                self._let_go()

    def _let_go(self) -> None:
        """threadpoolctl 3.8 obeys only the first thread that set a limit, until that lets go."""
        for library in self._controller.lib_controllers:
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


_blas = _OneBlasThread()


class Workers:
    def __init__(self, threads: int = 1, checkpoint: Checkpoint | None = None) -> None:
        self.threads = threads
        self.stage = ""
        self._checkpoint = checkpoint
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), thread_name_prefix="duckrough")

    def __enter__(self) -> Self:
        _blas.enter()
        return self

    def __exit__(self, *exception: object) -> None:
        _blas.leave()
        self._pool.shutdown()

    def check(self, done: float = 0.0) -> None:
        if self._checkpoint is not None:
            self._checkpoint(self.stage, done)

    def split(self, cost: float, units: int) -> int:
        """The number of parts for work that can be divided `units` ways."""
        return self._divide(cost, units, self.threads, _LONGEST_PART)

    @staticmethod
    def _divide(cost: float, units: int, threads: int, part_cost: float) -> int:
        busy = min(threads, int(cost / _WORTH_A_THREAD) + 1)
        return max(min(busy * (int(cost / (part_cost * busy)) + 1), units), 1)

    def each(self, step: Callable[[int], Any], count: int, cost: float) -> list[Any]:
        """[step(0), step(1), ...], computed in this process."""
        if count == 1:
            self.check()
            return [step(0)]
        results: list[Any] = [None] * count
        self._run_locally(
            step, count, min(self.threads, int(cost / _WORTH_A_THREAD) + 1), results.__setitem__
        )
        return results

    def scan(
        self, task: Task, shared: Sequence[Any], parts: int, collect: Callable[[int, Any], None]
    ) -> None:
        """Run every part and collect its result, one at a time and in any order."""
        self._run_locally(lambda part: task(*shared, part, parts), parts, self.threads, collect)

    def gather(self, task: Task, shared: Sequence[Any], parts: int) -> list[Any]:
        results: list[Any] = [None] * parts
        self.scan(task, shared, parts, results.__setitem__)
        return results

    def total(self, task: Task, shared: Sequence[Any], parts: int) -> Array:
        """The sum of the integer arrays that the parts return."""
        sums: list[Array] = []

        def add(part: int, result: Array) -> None:
            sums[:] = [sums[0] + result if sums else result]

        self.scan(task, shared, parts, add)
        return sums[0]

    def tally(self, task: Task, shared: Sequence[Any], parts: int, shape: Sequence[int]) -> Array:
        """`total` for large int32 arrays: task(sums, *shared, part, parts) adds to `sums`.

        Each thread has one such array, since a new one for each part would cost more than the scan.
        """
        sums: dict[int, Array] = defaultdict(lambda: np.zeros(shape, np.int32))
        self.scan(
            lambda *rest: task(sums[threading.get_ident()], *rest), shared, parts, lambda *_: None
        )
        return reduce(np.add, sums.values())

    def _run_locally(
        self,
        step: Callable[[int], Any],
        count: int,
        threads: int,
        collect: Callable[[int, Any], None],
    ) -> None:
        waiting = list(reversed(range(count)))
        lock = threading.Lock()

        def work() -> None:
            try:
                while True:
                    with lock:
                        if not waiting:
                            return
                        index = waiting.pop()
                        self.check(index / count)
                    result = step(index)
                    with lock:
                        collect(index, result)
            except BaseException:
                with lock:
                    waiting.clear()
                raise

        helpers = []
        with suppress(RuntimeError):  # Once the main thread has ended, a pool takes no work.
            for _ in range(min(threads, count) - 1):
                helpers.append(self._pool.submit(work))
        try:
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            if started:
                wait(started)
        for helper in started:
            helper.result()
