"""A program written against the release keeps working, and gets the same exact answers."""

import json

import pytest

import duckrough
from duckrough.cli import main
from tests.release import record

RELEASE = json.loads((record.FOLDER / "e2bdc0d.json").read_text())


@pytest.fixture(scope="module")
def loaded():
    with duckrough.connect() as con:
        con.execute(record.FEED)
        yield con


@pytest.mark.parametrize("query", RELEASE["answers"])
def test_exact_answers(loaded, query):
    assert record.answer(loaded, f"FROM {query}") == RELEASE["answers"][query]


@pytest.mark.parametrize("function", RELEASE["functions"])
def test_parameters_keep_their_places_and_results_their_columns(loaded, function):
    released, now = RELEASE["functions"][function], record.signature(loaded, function)
    assert now["columns"] == released["columns"]
    assert now["parameters"][: len(released["parameters"])] == released["parameters"]


def test_python_names():
    now = record.python_names()
    for name, parameters in RELEASE["python"].items():
        assert [item for item in now[name] if item in parameters] == parameters
        added = [item for item in now[name] if item not in parameters]
        assert all("KEYWORD_ONLY" in item and "_empty" not in item for item in added)


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(RELEASE["flags"][command]) <= set(record.flags(capsys.readouterr().out))
