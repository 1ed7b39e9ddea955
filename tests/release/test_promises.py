"""A program written against a release keeps working, and gets the same exact answers."""

from functools import cache
from types import SimpleNamespace

import pytest

import duckrough
from duckrough.cli import main
from tests.release import record

RELEASES = {commit: record.released(commit) for commit in record.RELEASES}
signature = cache(record.signature)


def promised(section):
    cases = [(commit, key) for commit, release in RELEASES.items() for key in release[section]]
    return pytest.mark.parametrize(("commit", "key"), cases)


@pytest.fixture(scope="module")
def loaded():
    with duckrough.connect() as con:
        con.execute(record.FEED)
        yield con


@pytest.fixture(scope="module")
def remembering(loaded):
    """Stands for the connection, and runs a query only once, though several releases ask it."""
    rows = cache(lambda query: loaded.execute(query).fetchall())
    return SimpleNamespace(execute=lambda query: SimpleNamespace(fetchall=lambda: rows(query)))


@promised("answers")
def test_exact_answers(loaded, remembering, commit, key):
    release = RELEASES[commit]
    answers = record.replayed(remembering, release, f"FROM {key}"), release["answers"][key]
    if key.startswith("rough_cuts"):  # An expression is promised by its values, not its wording.
        answers = (
            [(*row, loaded.sql(f"SELECT {sql} FROM feed").fetchall()) for *row, sql in rows]
            for rows in answers
        )
    found, released = answers
    assert found == released


@promised("functions")
def test_parameters_and_result_columns_keep_their_places(loaded, commit, key):
    now = signature(loaded, key)
    for part, released in RELEASES[commit]["functions"][key].items():
        # New fields may follow those of a struct, as new columns may follow the others.
        for own, promised in zip(now[part][: len(released)], released, strict=True):
            assert own == promised or own.startswith(promised.removesuffix(")[]") + ", ")


@pytest.mark.parametrize("commit", RELEASES)
def test_python_names(commit):
    def by_position(parameters):
        return [item for item in parameters if "POSITIONAL" in item]

    now = record.python_names()
    for name, parameters in RELEASES[commit]["python"].items():
        assert set(parameters) <= set(now[name])
        released = by_position(parameters)
        assert by_position(now[name])[: len(released)] == released
        assert not [item for item in now[name] if item not in parameters and "_empty" in item]


@promised("flags")
def test_flags(commit, key, capsys):
    with pytest.raises(SystemExit):
        main([key, "--help"])
    assert set(RELEASES[commit]["flags"][key]) <= set(record.flags(capsys.readouterr().out))
