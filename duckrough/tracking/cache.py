"""What the process remembers of tracked tables, so that a write need not load what is stored."""

import threading

from duckrough.tracking.reduct.ledger import Ledger

MOST_BYTES = 2**30  # For all tables together. One that is dropped is loaded again.

_lock = threading.Lock()
_kept: dict[int, tuple[int, Ledger]] = {}  # By table, with the revision. The oldest comes first.


def take(table_id: int, revision: int) -> Ledger | None:
    """The ledger at this revision. It leaves the cache, so its taker may change it."""
    with _lock:
        kept_revision, ledger = _kept.pop(table_id, (None, None))
    return ledger if kept_revision == revision else None


def peek(table_id: int) -> Ledger | None:
    """The ledger at whatever revision."""
    return _kept.get(table_id, (None, None))[1]


def keep(table_id: int, revision: int, ledger: Ledger) -> None:
    """The latest stays whatever its size. Others go, oldest first, to meet the bound."""
    with _lock:
        _kept.pop(table_id, None)
        _kept[table_id] = revision, ledger
        while len(_kept) > 1 and sum(kept.nbytes for _, kept in _kept.values()) > MOST_BYTES:
            del _kept[next(iter(_kept))]


def forget(table_id: int) -> None:
    with _lock:
        _kept.pop(table_id, None)
