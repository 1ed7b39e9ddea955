"""Puts the functions into a database, and takes them out again.

Connecting must run nothing that a file stores, and a stored macro hides the built-in function or
operator of its name. So these queries name functions in full, and use no list, struct or `||`.
"""

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.links import Link, join, link_of, new_token_type, token_value
from duckrough.database.bridge.udf import UDFS
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import create_macro, fingerprint
from duckrough.database.udfs import TOKEN_UDF
from duckrough.errors import RoughError, missing_extra
from duckrough.runtime.workers import Workers
from duckrough.sql.inputs import sql_type
from duckrough.sql.names import identifier
from duckrough.store.catalog import in_transaction
from duckrough.tracking.upkeep import try_upkeep

_HIDDEN = (
    "the database stores a macro that has the name of a function of duckrough's; open it with "
    "duckdb.connect, and drop that macro"
)

_lock = threading.Lock()
_udf_types: dict[str, Any] = {}  # Parsed once for all connections, as the macros are.


@lru_cache(8)
def _parsed(catalog: str) -> dict[str, Any]:
    """Its macros by name. To parse them is half the time to connect."""
    return {}


def connect(*args: Any, **kwargs: Any) -> DuckDBPyConnection:
    """`duckdb.connect`, with the functions of duckrough registered."""
    connection = duckdb.connect(*args, **kwargs)
    register(connection)
    return connection


def register(connection: DuckDBPyConnection, *, executor: Any = None, store: bool = True) -> None:
    """Add the `rough_*` functions to a connection. Doing so twice is harmless.

    Args:
        executor: A Dask `Client` on which this database's scans run from now on.
        store: Whether to store the macros in the database, if it is writable. Without that
            they are TEMP, and so unknown to the connection's cursors, and tracking data is
            left as it is, even if its format is an older one.
    """
    if executor is not None:
        _check_executor(executor)
    with _lock:
        link = _install_udfs(connection)
        if executor is not None:
            link.executor = executor
        _create_macros(connection, store, is_first=not link.has_macros)
        link.has_macros = True
    if store:
        try_upkeep(connection)


def unregister(connection: DuckDBPyConnection) -> None:
    """Remove the functions. Tracked tables stay tracked; `rough_untrack` ends that."""
    with _lock:
        present = _present_macros(connection, writable_only=True)
        for catalog, name in present:
            connection.execute(f"DROP MACRO TABLE {identifier(catalog, 'main', name)}")
        if _has_udfs(connection):
            link = _link(connection)
            link.connections.discard(connection)
            link.executor = None
            # DuckDB lets only the connection that created a UDF remove it.
            if not in_transaction(connection):
                with suppress(duckdb.InvalidInputException):
                    for name in (TOKEN_UDF, *UDFS):
                        connection.remove_function(name)


def ensure_udfs(connection: DuckDBPyConnection) -> Link:
    with _lock:
        return _install_udfs(connection)


def _check_executor(executor: Any) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("executor=", "dask") from None
    if not isinstance(executor, Client):
        raise TypeError(f"executor must be a Dask Client, not {type(executor).__name__}")


def _link(connection: DuckDBPyConnection) -> Link:
    return link_of(connection.execute(f"SELECT system.main.{TOKEN_UDF}()").fetchall()[0][0])


def _has_udfs(connection: DuckDBPyConnection) -> bool:
    found = connection.execute(
        "SELECT 1 FROM system.main.duckdb_functions() "
        "WHERE function_name = ? AND database_name = 'system'",
        [TOKEN_UDF],
    )
    return bool(found.fetchall())


def _install_udfs(connection: DuckDBPyConnection) -> Link:
    # Trying is quicker than asking, but a failed try would abort a transaction.
    if not (in_transaction(connection) and _has_udfs(connection)):
        try:
            try:
                _create_udfs(connection)
            except duckdb.NotImplementedException:
                # This connection created them before. If that was rolled back, it never can again.
                with connection.cursor() as cursor:
                    _create_udfs(cursor)
        except duckdb.CatalogException as error:  # Mostly, the database has them already.
            if "scalar function" in str(error):
                raise RoughError(f"{_HIDDEN} ({error})") from None
    link = _link(connection)
    join(link, connection)
    return link


def _create_udfs(connection: DuckDBPyConnection) -> None:
    arrow: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
    for name, udf in UDFS.items():
        if name not in _udf_types:
            _udf_types[name] = connection.sqltype(sql_type(udf.returns))
        connection.create_function(
            name, udf.run, None, _udf_types[name], side_effects=udf.has_effects, **arrow
        )
    # Last, since for its new type DuckDB 1.5 would add an overload, and not say that it exists.
    token_type = connection.sqltype(sql_type(new_token_type()))
    connection.create_function(TOKEN_UDF, token_value, [], token_type)


def _present_macros(
    connection: DuckDBPyConnection, writable_only: bool = False
) -> dict[tuple[str, str], str]:
    """The text of our macros, by catalog and name."""
    rows = connection.execute(
        "SELECT database_name, function_name, macro_definition "
        "FROM system.main.duckdb_functions() JOIN system.main.duckdb_databases() "
        "USING (database_name) WHERE schema_name = 'main' "
        "AND system.main.starts_with(function_name, 'rough_') "
        f"AND NOT (readonly AND {writable_only})"
    ).fetchall()
    return {(catalog, name): text for catalog, name, text in rows if TOKEN_UDF in (text or "")}


def _create_macros(connection: DuckDBPyConnection, store: bool, is_first: bool) -> None:
    """The TEMP ones are still found after USE has left the database that stores the others."""
    writable = connection.execute(
        "SELECT database_name, path IS NULL FROM system.main.duckdb_databases() "
        "WHERE database_name = system.main.current_database() AND type = 'duckdb' AND "
        f"NOT readonly AND NOT internal AND {bool(store)}"
    ).fetchall()
    # To list the macros is slow, and a database that is new to us has none in memory.
    catalogs = [("temp", True), *writable]
    listed = {} if is_first else _present_macros(connection)

    def missing(index: int, asked: DuckDBPyConnection) -> list[duckdb.Statement]:
        catalog, is_in_memory = catalogs[index]
        present = _present_macros(asked) if is_first and not is_in_memory else listed
        parsed, statements = _parsed(catalog), []
        for name, function in PUBLIC_FUNCTIONS.items():
            if fingerprint(name) not in present.get((catalog, function.sql_name), ""):
                if name not in parsed:
                    parsed[name] = asked.extract_statements(create_macro(function, catalog))
                statements += parsed[name]
        return statements

    if in_transaction(connection):
        for index in range(len(catalogs)):
            for statement in missing(index, connection):
                connection.execute(statement)
        return
    # This is most of the time to connect, so the two sets go side by side.
    with connection.cursor() as cursor, Workers(2) as workers:

        def create(index: int) -> None:
            own = (connection, cursor)[index]
            if statements := missing(index, own):
                own.execute("BEGIN")
                for statement in statements:
                    own.execute(statement)
                own.execute("COMMIT")

        workers.each(create, len(catalogs), 1e9)
