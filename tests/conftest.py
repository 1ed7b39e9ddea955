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
    """A shared database, in which a test may make the table `t`."""
    _shared.execute("DROP TABLE IF EXISTS t; RESET threads")
    return _shared
