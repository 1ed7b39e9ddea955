"""Runs the parts of a scan on a Dask cluster.

A scan's arrays go to each worker once, and its tasks only refer to them. What the next scan
also uses, such as the table itself, stays there.
"""

import queue
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Checkpoint, Task, Workers

_SMALLEST_SHARED_BYTES = 16_384
_ATTEMPTS = 5
_PART_COST = 1.5e9  # Longer than on threads, since a task costs milliseconds.


@dataclass(frozen=True)
class _Shared:
    """Stands for an array among a task's arguments."""

    position: int


def _substitute(value: Any, replace: Callable[[Any], Any]) -> Any:
    if not isinstance(value, tuple):
        return replace(value)
    items = [_substitute(item, replace) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else tuple(items)


@dataclass(frozen=True)
class _Call:
    task: Task
    arguments: tuple[Any, ...]
    parts: int

    def __call__(self, part: int, *arrays: Array) -> Any:
        def restore(item: Any) -> Any:
            item = arrays[item.position] if isinstance(item, _Shared) else item
            # To numba a read-only array is another type, which would compile the kernel again.
            return (
                np.require(item, requirements=["A", "W"]) if isinstance(item, np.ndarray) else item
            )

        return self.task(*_substitute(self.arguments, restore), part, self.parts)


class ClusterWorkers(Workers):
    """Sorting, tiling and the list of pairs stay in this process. Scans go to the cluster."""

    def __init__(self, client: Any, threads: int, checkpoint: Checkpoint | None = None) -> None:
        super().__init__(threads, checkpoint)
        self._client = client
        self._sent: dict[int, tuple[Array, Any]] = {}  # By id. Holding the array keeps its id.

    def __exit__(self, *exception: object) -> None:
        self._sent.clear()
        super().__exit__(*exception)

    def split(self, cost: float, units: int) -> int:
        return self._divide(cost, units, self._cluster_threads(), _PART_COST)

    def scan(
        self, task: Task, shared: Sequence[Any], parts: int, collect: Callable[[int, Any], None]
    ) -> None:
        arrays: list[Array] = []

        def extract(item: Any) -> Any:
            if not isinstance(item, np.ndarray) or item.nbytes < _SMALLEST_SHARED_BYTES:
                return item
            arrays.append(item)
            return _Shared(len(arrays) - 1)

        call = _Call(task, _substitute(tuple(shared), extract), parts)
        waiting = set(range(parts))
        for attempt in reversed(range(_ATTEMPTS)):
            try:
                return self._attempt(call, arrays, waiting, collect)
            except _losses() as loss:
                if not attempt:
                    raise RoughError(
                        f"the Dask cluster keeps losing its workers ({loss}); check their logs"
                    ) from None
                self._sent.clear()
        return None

    def _cluster_threads(self) -> int:
        """A worker that died may be on its way back, so wait a little for one."""
        for _ in range(100):
            if self._client.status != "running":
                break
            if threads := sum(self._client.nthreads().values()):
                return int(threads)
            self.check()
            time.sleep(0.1)
        raise RoughError(
            "the Dask client is closed or has no workers; register a running one, "
            "or unregister and register again"
        )

    def _attempt(
        self,
        call: _Call,
        arrays: list[Array],
        waiting: set[int],
        collect: Callable[[int, Any], None],
    ) -> None:
        self._cluster_threads()
        kept = {id(array): self._sent[id(array)] for array in arrays if id(array) in self._sent}
        new = list({id(array): array for array in arrays if id(array) not in kept}.values())
        futures = self._client.scatter(new, broadcast=True, hash=False) if new else []
        self._sent = kept | {
            id(array): (array, future) for array, future in zip(new, futures, strict=True)
        }
        inputs, name = [self._sent[id(array)][1] for array in arrays], uuid.uuid4().hex
        running = {
            part: self._client.submit(call, part, *inputs, key=f"duckrough-{name}-{part}")
            for part in sorted(waiting)
        }
        finished: queue.SimpleQueue[int] = queue.SimpleQueue()
        for part, future in running.items():
            future.add_done_callback(lambda _, part=part: finished.put(part))
        try:
            while waiting:
                self.check(1 - len(waiting) / call.parts)
                with suppress(queue.Empty):
                    part = finished.get(timeout=0.1)
                    collect(part, running.pop(part).result())
                    waiting.remove(part)
        finally:
            if running:
                self._client.cancel(list(running.values()))


def _losses() -> tuple[type[BaseException], ...]:
    """What Dask raises when a worker took data or a task with it."""
    from distributed import CancelledError, KilledWorker

    return CancelledError, KilledWorker, OSError
