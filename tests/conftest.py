import gc
from contextlib import suppress

import duckdb
import pytest

import duckrough
from duckrough.database.registration import _link
from duckrough.store.catalog import in_transaction

# These have few tests, but slow ones. Begun last, each would leave the other process idle.
SLOW_FILES = ("tests/tracking/", "tests/release/", "tests/test_every_type.py", "tests/test_docs.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_FILES))


def pytest_collection_finish():
    gc.freeze()  # Or each full collection of garbage would walk through all tests and libraries.


_DROPS = """
    SELECT format('DROP VIEW {}."{}"', database_name, replace(view_name, '"', '""'))
    FROM duckdb_views()
    WHERE NOT internal AND schema_name = 'main' AND database_name IN ('memory', 'temp')
    UNION ALL
    SELECT format('DROP TABLE {}."{}"', database_name, replace(table_name, '"', '""'))
    FROM duckdb_tables() WHERE schema_name = 'main' AND database_name IN ('memory', 'temp')"""
_STATE = """
    SELECT name || '=' || value FROM duckdb_settings()
    UNION ALL SELECT database_name || '.' || schema_name FROM duckdb_schemas()
    UNION ALL SELECT function_oid::VARCHAR FROM duckdb_functions()
    UNION ALL SELECT type_name FROM duckdb_types() WHERE NOT internal
    UNION ALL SELECT sequence_name FROM duckdb_sequences()
    UNION ALL SELECT name FROM duckdb_variables()
    UNION ALL SELECT name FROM duckdb_prepared_statements()"""
_unspoiled = []


def _drop_tables(connection, *more):
    drops = [statement for (statement,) in connection.execute(_DROPS).fetchall()]
    connection.execute(";".join([*drops, *more]))


def _state(connection):
    return connection.execute(f"SELECT sum(hash(#1)) FROM ({_STATE})").fetchall()


@pytest.fixture
def fresh():
    """A database as if new, for tests that leave things behind.

    To connect is slow, so the next test gets the same one if it can be put back as it was.
    """
    connection, state = _unspoiled.pop() if _unspoiled else (duckrough.connect(), None)
    state = state or _state(connection)
    yield connection
    with suppress(duckdb.Error):
        if not in_transaction(connection):
            _drop_tables(
                connection,
                *(f"DROP SCHEMA IF EXISTS {name} CASCADE" for name in ("rough", "__rough")),
            )
            if _state(connection) == state and _link(connection).executor is None:
                _unspoiled.append((connection, state))
                return
    connection.close()


@pytest.fixture(scope="session")
def _shared():
    with duckrough.connect() as connection:
        yield connection


@pytest.fixture
def con(_shared):
    """A shared database. What an earlier test has left could hide this one's tables, so it goes."""
    _drop_tables(_shared, "RESET threads")
    return _shared
