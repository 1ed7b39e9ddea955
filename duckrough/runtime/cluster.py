"""Runs the parts of a scan on a Dask cluster.

A scan's arrays go to the cluster once, and its tasks only refer to them. What the next scan
also uses, such as the table itself, stays there. Dask copies them from worker to worker.
"""

import pickle
import queue
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from duckrough.errors import RoughError
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Checkpoint, Task, Workers

_SMALLEST_SHARED_BYTES = 16_384
_ATTEMPTS = 5
_PART_COST = 1.5e9  # Longer than on threads, since a task costs milliseconds.


@cache
def code_version() -> int:
    """A checksum of the package. Two checkouts may have one version number and other kernels."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return zlib.crc32("".join(path.read_text(encoding="utf-8") for path in paths).encode())


def _make_runner() -> Callable[..., Any]:
    """A local function is pickled with its code, so any scheduler and worker can load this one.

    A worker that cannot load a task shuts down. So ours travel as bytes, until it has been checked.
    """
    version = code_version()

    def run(call: bytes = b"", *arguments: object) -> object:
        import importlib.util
        import socket

        try:
            from duckrough.runtime.cluster import code_version

            fault = "" if code_version() == version else "has another version of duckrough"
        except ImportError as error:
            is_there = importlib.util.find_spec("duckrough")
            fault = f"cannot use its duckrough ({error})" if is_there else "has no duckrough"
        if fault:
            raise ImportError(
                f"a Dask worker on the machine {socket.gethostname()} {fault}; "
                "install the same duckrough there as here, and restart the worker"
            )
        return pickle.loads(call)(*arguments) if call else None

    return run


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


def _from_zero(task: Task, shape: Sequence[int], *arguments: Any) -> Array:
    sums = np.zeros(shape, np.int32)
    task(sums, *arguments)
    return sums


class ClusterWorkers(Workers):
    """Sorting, tiling and the list of pairs stay in this process. Scans go to the cluster."""

    def __init__(self, client: Any, threads: int, checkpoint: Checkpoint | None = None) -> None:
        super().__init__(threads, checkpoint)
        self._client, self._run = client, _make_runner()
        self._sent: dict[int, tuple[Array, Any]] = {}  # By id. Holding the array keeps its id.
        self._is_checked = False

    def __exit__(self, *exception: object) -> None:
        self._sent.clear()
        super().__exit__(*exception)

    def split(self, cost: float, units: int) -> int:
        return self._divide(cost, units, max(len(self._persist(self._threads)), 1), _PART_COST)

    def tally(self, task: Task, shared: Sequence[Any], parts: int, shape: Sequence[int]) -> Array:
        return self.total(partial(_from_zero, task, shape), shared, parts)

    def scan(
        self, task: Task, shared: Sequence[Any], parts: int, collect: Callable[[int, Any], None]
    ) -> None:
        arrays: list[Array] = []

        def extract(item: Any) -> Any:
            if not isinstance(item, np.ndarray) or item.nbytes < _SMALLEST_SHARED_BYTES:
                return item
            arrays.append(item)
            return _Shared(len(arrays) - 1)

        call = pickle.dumps(_Call(task, _substitute(tuple(shared), extract), parts))
        waiting = set(range(parts))

        def attempt() -> None:
            self._is_checked = bool(self._threads()) or self._check_workers()
            inputs = self._send(arrays)
            tasks = {part: (call, part, *inputs) for part in sorted(waiting)}
            with self._submitted(tasks) as results:
                for part, result in results:
                    collect(part, result)
                    waiting.remove(part)

        self._persist(attempt)

    def _persist(self, attempt: Callable[[], Any]) -> Any:
        """Try again when a worker took data or a task with it."""
        from distributed import CancelledError, KilledWorker
        from distributed.scheduler import NoWorkerError

        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                self._require_client()
                self._is_checked = self._is_checked or self._check_workers()
                return attempt()
            except (ImportError, NoWorkerError) as error:
                raise RoughError(f"the Dask cluster cannot run the scan: {error}") from None
            except Exception as error:
                self._require_client()  # A closing client fails in many ways.
                if not isinstance(error, CancelledError | KilledWorker | OSError):
                    raise
                if not attempts_left:
                    raise RoughError(
                        f"the Dask cluster keeps losing its workers ({error}); check their logs"
                    ) from None
                self._sent, self._is_checked = {}, False
        return None

    def _require_client(self) -> None:
        if self._client.status != "running":
            raise RoughError(
                "the Dask client is closed or has lost its scheduler; register a running one, "
                "or unregister and register again"
            ) from None

    def _check_workers(self) -> bool:
        """First wait for one. Only a task makes an adaptive cluster start any."""
        stage, self.stage = self.stage, "waiting for a Dask worker"
        try:
            with self._submitted({0: ()}) as results:
                next(results)
        finally:
            self.stage = stage
        self._client.run(self._run)
        return True

    def _threads(self) -> list[str]:
        """Each worker's address, once for each of its threads."""
        threads = self._client.nthreads()
        turns = range(max(threads.values(), default=0))
        return [address for turn in turns for address in threads if turn < threads[address]]

    def _send(self, arrays: list[Array]) -> list[Any]:
        """No broadcast: it waits for paused workers, and Dask drops idle copies anyway."""
        kept = {id(array): self._sent[id(array)] for array in arrays if id(array) in self._sent}
        new = list({id(array): array for array in arrays if id(array) not in kept}.values())
        futures = self._client.scatter(new, hash=False) if new else []
        self._sent = kept | {
            id(array): (array, future) for array, future in zip(new, futures, strict=True)
        }
        return [self._sent[id(array)][1] for array in arrays]

    @contextmanager
    def _submitted(self, tasks: Mapping[int, Sequence[Any]]) -> Iterator[Iterator[tuple[int, Any]]]:
        """Gives the results as they come, and cancels what is left at the end."""
        running: dict[int, Any] = {}
        finished: queue.SimpleQueue[int] = queue.SimpleQueue()

        def results() -> Iterator[tuple[int, Any]]:
            while running:
                self._require_client()
                self.check(1 - len(running) / len(tasks))
                with suppress(queue.Empty):
                    part = finished.get(timeout=0.1)
                    yield part, running.pop(part).result()

        # Left to itself, Dask would run them all where the arrays were sent. A task without arrays
        # gets no hint: if all workers died, it would wait for ever, where the others are cancelled.
        name, preferred = f"duckrough-{uuid.uuid4().hex}", cycle(self._threads())
        try:
            for part, arguments in tasks.items():
                worker = next(preferred, None) if arguments[2:] else None
                hints = {"workers": [worker], "allow_other_workers": True} if worker else {}
                running[part] = self._client.submit(
                    self._run, *arguments, key=(name, part), **hints
                )
                running[part].add_done_callback(lambda _, part=part: finished.put(part))
            yield results()
        finally:
            if running and self._client.status == "running":
                self._client.cancel(list(running.values()))
