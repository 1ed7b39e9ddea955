import pytest

import duckrough


@pytest.fixture
def fresh():
    """A database of its own, for tests that leave things behind."""
    with duckrough.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def _shared():
    with duckrough.connect() as connection:
        yield connection


@pytest.fixture
def con(_shared):
    """A shared database. What an earlier test has left could hide this one's tables, so it goes."""
    left = _shared.sql(
        """SELECT format('DROP {} {}."{}"', if(table_type = 'VIEW', 'VIEW', 'TABLE'),
            table_catalog, replace(table_name, '"', '""'))
        FROM information_schema.tables
        WHERE table_schema = 'main' AND table_catalog IN ('memory', 'temp')"""
    ).fetchall()
    _shared.execute(";".join([*(statement for (statement,) in left), "RESET threads"]))
    return _shared
