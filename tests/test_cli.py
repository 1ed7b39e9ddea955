import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

import duckrough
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
    as_text = [
        {name: "" if value is None else str(value) for name, value in row.items()}
        for row in expected
    ]
    assert list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv")[1]))) == as_text
    status, table, errors = run(*arguments)
    assert (status, errors) == (0, "")
    assert [line.split()[1] for line in table.splitlines()[2:]] == [
        row["attribute"] for row in expected
    ]


def test_tracking_has_commands_and_readers_leave_the_file_alone(run, tmp_path):
    """test_every_type.py runs the commands that take a source."""

    def run_command(name, *words):
        status, output, errors = run(name, "t", *words, "--db", "plant.duckdb", "--format", "json")
        assert (status, errors) == (0, "")
        assert list(json.loads(output)[0]) == PUBLIC_FUNCTIONS[name].columns.names

    run_command("track", "--mode", "deferred")
    assert run("sql", "INSERT INTO t FROM t LIMIT 5", "--db", "plant.duckdb")[0] == 0
    before, queries = (tmp_path / "plant.duckdb").read_bytes(), []
    for name, function in PUBLIC_FUNCTIONS.items():
        assert "example:" in run("to-sql" if name == "sql" else name, "--help")[1]
        if function.reads == "state":
            run_command(name)
        if not function.writes and name not in ("apply", "check"):  # Those need a stored model.
            more = ", baseline := 't'" * (name == "drift")
            queries.append(f"FROM rough_{name}('t'{more})")
    assert run("sql", "; ".join(queries), "--db", "plant.duckdb")[0] == 0
    assert (tmp_path / "plant.duckdb").read_bytes() == before
    for name in ("refresh", "rebuild", "untrack"):
        run_command(name)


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


ODD_NAMES = ["=1+1", " @SUM(A1)", "-2+3", "+x", "a\x1b[2Jb", "a\x9bb\r", "a\u202eb", "温度", "-1.5"]


@pytest.fixture
def odd(run):
    cells = ", ".join(f'range % 3 - 5 AS "{name}"' for name in ODD_NAMES)
    with duckdb.connect("plant.duckdb") as con:
        con.execute(f"CREATE TABLE odd AS SELECT {cells}, range % 2 AS y FROM range(9)")
    return ["columns", "odd", "--db", "plant.duckdb", "--format"]


def test_csv_has_no_formulas_and_keeps_its_numbers(run, odd):
    *rows, _ = csv.DictReader(io.StringIO(run(*odd, "csv")[1]))
    assert [row["name"] for row in rows] == [
        *("'=1+1", "' @SUM(A1)", "'-2+3", "'+x"),
        *(r"a\x1b[2Jb", r"a\x9bb\r", r"a\u202eb", "温度", "-1.5"),
    ]
    assert {row["minimum"] for row in rows} == {"-5.0"}
    assert run("sql", 'SELECT -0.5 AS "=A1"', "--format", "csv")[1] == "'=A1\n-0.5\n"


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "ascii"])
def test_any_name_prints_safely_in_any_encoding(odd, monkeypatch, form, encoding):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    assert main([*odd, form]) == 0
    printed = sys.stdout.buffer.getvalue().decode(encoding)
    assert printed.replace("\n", "").isprintable()
    assert ("温度" if encoding == "utf-8" else r"\u6e29\u5ea6") in printed
    if form == "json":
        assert [row["name"] for row in json.loads(printed)] == [*ODD_NAMES, "y"]


def test_an_error_prints_no_control_character(run):
    assert run("sql", "SELECT error('a' || chr(27) || 'b')")[2] == "duckrough: a\\x1bb\n"


def test_files_of_any_kind_by_name(run, tmp_path):
    (tmp_path / "t.arff").write_text("@attribute x real\n@attribute y {0,1}\n@data\n1,0\n2,1\n")
    (tmp_path / "plain").write_text("x y\n1 0\n2 1\n")
    rows = "SELECT range AS x, x AS y, 1 AS site FROM range(2)"
    run("sql", f"COPY ({rows}) TO 'lake' (FORMAT parquet, PARTITION_BY site)")
    for name in ("t.arff", "plain", "lake"):
        (row,) = json.loads(run("reduct", name, "--format", "json")[1])
        assert (row["attribute"], row["decision"]) == ("x", "y")


def test_a_change_has_an_exit_status_of_its_own(run):
    cells = "hash(range) % 99 AS a, hash(range + 1e6) % 99 AS b"
    with duckrough.connect("nights.duckdb") as con:
        con.execute(f"CREATE TABLE old AS SELECT {cells}, a > 49 AS class FROM range(600)")
        for table, method in (("selected", "select"), ("reduced", "reduct")):
            con.execute(f"CREATE TABLE {table} AS FROM old")
            duckrough.track(con, table, method=method, mode="deferred", delta=0.005)

    def statuses():
        commands = (
            ["refresh", "selected"],
            ["refresh", "reduced"],
            ["drift", "selected", "--baseline", "old"],
        )
        return [
            run(*command, "--db", "nights.duckdb", "--fail-on-change")[0] for command in commands
        ]

    def change(statement):
        run(
            "sql",
            statement.format("selected") + statement.format("reduced"),
            "--db",
            "nights.duckdb",
        )

    change("DELETE FROM {} WHERE b = 7;")
    assert statuses() == [0, 0, 0]
    change("UPDATE {} SET class = b > 49;")
    assert statuses() == [3, 3, 3]
    assert statuses() == [0, 0, 3]
    assert run("drift", "selected", "--baseline", "old", "--db", "nights.duckdb")[0] == 0


@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
def test_to_sql_prints_no_control_character_and_means_the_same(run, dialect):
    words = ["\x1b[2Jit's", "b\u202e\x07"]
    with duckdb.connect("plant.duckdb") as con:
        query = "CREATE TABLE odd AS SELECT $1[1 + range % 2] AS a, a AS y FROM range(80)"
        con.execute(query, [words])
    status, expression, _ = run("to-sql", "odd", "--db", "plant.duckdb", "--dialect", dialect)
    assert (status, expression.replace("\n", "").isprintable()) == (0, True)
    with closing({"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(":memory:")) as other:
        query = f"SELECT {expression} FROM (SELECT CAST(? AS TEXT) AS a)"
        assert [other.execute(query, [word]).fetchone()[0] for word in words] == words


def test_to_sql_refuses_a_name_that_a_terminal_would_obey(run):
    assert run("sql", 'ALTER TABLE t RENAME b TO "\x1b[2J"', "--db", "plant.duckdb")[0] == 0
    status, output, errors = run("to-sql", "t", "--db", "plant.duckdb")
    assert (status, output, "\x1b" in errors, "--format json" in errors) == (1, "", False, True)
