import csv
import io
import json
import subprocess
import sys

import duckdb
import pytest

from duckrough.cli import main
from duckrough.database.functions import PUBLIC_FUNCTIONS
from tests.support import call, create_sensors


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("plant.duckdb") as con:
        create_sensors(con)
        con.execute("COPY t TO 'readings.csv'; COPY t TO 'it''s; a.csv'")

    def run(*arguments):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_formats_agree_with_sql(run, con):
    arguments = ("reduct", "it's; a.csv", "--delta", "0.1", "--no-prune", "--keep", "b", "twin")
    expected = call(con, "reduct", "readings.csv", delta=0.1, prune=False, keep=["b", "twin"])
    assert json.loads(run(*arguments, "--format", "json")[1]) == expected
    as_text = [{name: str(value) for name, value in row.items()} for row in expected]
    assert list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv")[1]))) == as_text
    status, table, errors = run(*arguments)
    assert (status, errors) == (0, "")
    assert [line.split()[1] for line in table.splitlines()[2:]] == [
        row["attribute"] for row in expected
    ]


def test_every_function_is_a_command_and_readers_leave_the_file_alone(run, tmp_path):
    assert run("track", "t", "--db", "plant.duckdb", "--mode", "deferred")[0] == 0
    assert run("sql", "INSERT INTO t FROM t LIMIT 5", "--db", "plant.duckdb")[0] == 0
    before = (tmp_path / "plant.duckdb").read_bytes()
    for name, function in sorted(
        PUBLIC_FUNCTIONS.items(), key=lambda item: item[1].reads == "name"
    ):
        if name == "track":
            continue
        status, output, errors = run(name, "t", "--db", "plant.duckdb", "--format", "json")
        assert (status, errors) == (0, "")
        assert list(json.loads(output)[0]) == function.columns.names
        if function.reads != "name":
            assert run("sql", f"FROM rough_{name}('t')", "--db", "plant.duckdb")[0] == 0
            assert (tmp_path / "plant.duckdb").read_bytes() == before
        assert "example:" in run(name, "--help")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["reduct", "readings.csv", "--delta", "-1"], "from 0 up"),
        (["reduct", "readings.csv", "--delta", "wide"], "invalid float"),
        (["reduct", "readings.csv", "--decision", "x'); DROP TABLE t; --"], "no such column"),
        (["reduct", "absent.csv"], "no file 'absent.csv'"),
        (["reduct", "absent", "--db", "plant.duckdb"], "absent"),
        (["refresh", "t"], "--db"),
        (["refresh", "t", "--db", "plnat.duckdb"], "no database file"),
        (["sql", "CREATE TABLE u (x INTEGER)", "--db", "plnat.duckdb"], "no database file"),
        (["sql", "SELEC 1"], "Parser Error"),
        ([], "required"),
    ],
)
def test_errors_are_one_line(run, tmp_path, arguments, words):
    status, output, errors = run(*arguments)
    assert (bool(status), output, errors.count("\n")) == (True, "", 1)
    assert words in errors
    assert not (tmp_path / "plnat.duckdb").exists()


def test_version_from_a_new_process():
    finished = subprocess.run(
        [sys.executable, "-m", "duckrough", "--version"], capture_output=True, text=True, check=True
    )
    assert finished.stdout.startswith("duckrough 0.")
