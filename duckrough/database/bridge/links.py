"""How a UDF finds its way back to the database that called it."""

import itertools
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.ctrl_c import is_main_thread


@dataclass
class Link:
    # Weak, so that closing or dropping the last connection releases the file.
    connections: WeakSet[DuckDBPyConnection] = field(default_factory=WeakSet)
    executor: Any = None
    # Tracking that is not committed yet is invisible to our cursors.
    has_tracked_in_transaction: bool = False

    def cursor(self) -> DuckDBPyConnection | None:
        """A new connection, if a registered one is still open. Close it soon: it locks the file."""
        for connection in list(self.connections):
            try:
                return connection.cursor()
            except duckdb.ConnectionException:
                self.connections.discard(connection)
        return None


_links: dict[int, Link] = {}
_tokens = itertools.count(1)


def new_token() -> int:
    return next(_tokens)


def signed_by_thread(token: int) -> int:
    """Negative off the main thread. DuckDB asks while it plans, so on the caller's thread."""
    return token if is_main_thread() else -token


def link_of(token: int) -> Link:
    return _links.setdefault(abs(token), Link())
