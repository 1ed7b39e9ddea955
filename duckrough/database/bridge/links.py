"""How a UDF finds its way back to the database that called it."""

import itertools
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.ctrl_c import is_main_thread
from duckrough.database.bridge.jobs import Job
from duckrough.sql.names import TableName
from duckrough.store.catalog import Location

CLOSED = "the connection that registered duckrough is closed; call duckrough.register on this one"


@dataclass
class Link:
    # Weak, so that closing or dropping the last connection releases the file.
    connections: WeakSet[DuckDBPyConnection] = field(default_factory=WeakSet)
    jobs: WeakSet[Job] = field(default_factory=WeakSet)
    executor: Any = None
    has_macros: bool = False  # Whether `register` has run on this database.
    # By transaction: what commands have done in it, which our cursors cannot see.
    uncommitted: dict[int, dict[TableName, Location]] = field(default_factory=dict)
    # Whether a client has loaded us. DuckDB's C API then gives no way to a connection.
    is_extension: bool = False
    file_access: str | None = None  # That client's settings that tell which files it may read.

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
