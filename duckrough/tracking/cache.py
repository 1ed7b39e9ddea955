"""What the process remembers of tracked tables, so that a write need not load what is stored."""

import threading
from typing import Any, Protocol

MOST_BYTES = 2**30  # For all tables together. One that is dropped is loaded again.


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


_lock = threading.Lock()
_kept: dict[int, tuple[int, Any, int]] = {}  # By table: the revision, the state, its size.


def take(table_id: int, revision: int) -> Any:
    """The state at this revision, or None. It leaves the cache, so its taker may change it."""
    with _lock:
        kept_revision, state, _ = _kept.pop(table_id, (None, None, 0))
    return state if kept_revision == revision else None


def peek(table_id: int) -> Any:
    """The state at whatever revision, or None."""
    return _kept.get(table_id, (None, None))[1]


def keep(table_id: int, revision: int, state: Sized) -> None:
    """The latest state stays whatever its size. Others go, oldest first, to meet the bound."""
    with _lock:
        _kept.pop(table_id, None)
        _kept[table_id] = revision, state, state.nbytes
        while len(_kept) > 1 and sum(size for *_, size in _kept.values()) > MOST_BYTES:
            del _kept[next(iter(_kept))]


def forget(table_id: int) -> None:
    with _lock:
        _kept.pop(table_id, None)
