import pytest

import duckrough

# These have few tests, but slow ones. Begun last, each would leave the other process idle.
SLOW_FILES = ("tests/tracking/", "tests/release/", "tests/test_every_type.py", "tests/test_docs.py")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_FILES))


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
