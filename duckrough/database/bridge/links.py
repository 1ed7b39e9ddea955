"""How a UDF finds its way back to the database that called it.

Nothing tells us that a database has closed, and until then its UDFs must live. So all databases
share each function, and a database's number is in the type that one of them returns there: the
*token* {'17': 1} comes from database 17, and from a query of the main thread.
"""

import itertools
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.ctrl_c import is_main_thread
from duckrough.database.bridge.jobs import Job
from duckrough.errors import RoughError
from duckrough.sql.names import TableName
from duckrough.store.catalog import Location

CLOSED = "the connection that registered duckrough is closed; call duckrough.register on this one"

Token: TypeAlias = dict[str, int]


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
    file_queries: dict[str, str] = field(default_factory=dict)  # How each file was last read.

    def cursor(self) -> DuckDBPyConnection | None:
        """A new connection, if a registered one is still open. Close it soon: it locks the file."""
        for connection in list(self.connections):
            try:
                return connection.cursor()
            except duckdb.ConnectionException:
                self.connections.discard(connection)
        return None

    def writing_cursor(self) -> DuckDBPyConnection:
        """A macro cannot write, so a command commits on a connection of its own."""
        if (cursor := self.cursor()) is None:
            raise RoughError(CLOSED)
        return cursor


_links: WeakValueDictionary[str, Link] = WeakValueDictionary()
_holders: WeakKeyDictionary[DuckDBPyConnection, Link] = WeakKeyDictionary()  # Keeps each alive.
_numbers = itertools.count(1)


def new_token_type() -> pa.StructType:
    return pa.struct({str(next(_numbers)): pa.int64()})


def token_value() -> tuple[int]:
    """DuckDB asks while it plans, so on the caller's thread."""
    return (int(is_main_thread()),)


def link_of(token: Any) -> Link:
    (number,) = token
    return _links.setdefault(number, Link())


def join(link: Link, connection: DuckDBPyConnection) -> None:
    link.connections.add(connection)
    _holders[connection] = link
