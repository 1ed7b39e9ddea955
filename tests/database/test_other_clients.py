"""What the extension relies on, as far as Python alone can show it. See also tests/clients/."""

import shlex
import sys
import sysconfig

import duckdb
import pytest

import duckrough
from duckrough.cli import main
from tests.support import call, column, create_sensors, refusal

ODD_COLUMNS = """range AS id, hash(range) % 1000 / 1000 AS a, range::HUGEINT % 7 - 1 AS sum,
    (range % 5 + 1)::UHUGEINT << 125 AS huge,
    (range % 3)::VARCHAR::ENUM('0', '1', '2') AS grade, NULL::VARCHAR AS empty, [range] AS list,
    TIMESTAMPTZ '2020-01-01' + INTERVAL (range) HOUR AS "at", if(a > 0.5, 'p', 'q') AS status"""


def readings(connection, source, functions):
    return [sorted(map(str, call(connection, name, source))) for name in functions]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "immediate"},
        {"mode": "deferred", "exclude": ["grade"]},
        {"mode": "deferred", "method": "select", "attributes": ["a", "huge", "grade"]},
    ],
    ids=str,
)
def test_readers_give_the_same_without_a_cursor(tmp_path, options):
    functions = ["current", "history", "status"] + ["objects"] * ("method" not in options)
    name = 'plant."it\'s"'
    changes = [
        ("SELECT 1", False),
        (f"UPDATE {name} SET list = []", False),  # No attribute reads it.
        (f"UPDATE {name} SET huge = 0 WHERE id = 3", options["mode"] == "deferred"),
        (f"DROP TABLE {name}", True),
    ]
    path = tmp_path / "db.duckdb"
    with duckrough.connect(path) as first:
        first.execute(
            f"CREATE SCHEMA plant; CREATE TABLE {name} AS SELECT {ODD_COLUMNS} FROM range(99)"
        )
        duckrough.track(first, name, **options)
        unregistered = duckdb.connect(path)
    with unregistered:
        for change, is_stale in changes:
            unregistered.execute(change)
            found = readings(unregistered, name, functions)
            assert set(column(call(unregistered, "current", name), "stale")) == {is_stale}
            with unregistered.cursor() as registered:
                duckrough.register(registered, store=False)
                assert readings(registered, name, functions) == found


@pytest.mark.parametrize("function", ["current", "history"])
def test_without_a_cursor_an_untracked_table_names_the_command(tmp_path, function):
    with duckrough.connect(tmp_path / "db.duckdb") as first:
        create_sensors(first)
        create_sensors(first, "tracked")
        duckrough.track(first, "tracked", mode="deferred")
        unregistered = duckdb.connect(tmp_path / "db.duckdb")
    with unregistered:
        unregistered.execute("ATTACH ':memory:' AS other; CREATE TABLE other.tracked AS FROM t")
        for source in ("t", "absent", "other.tracked"):
            assert f"duckrough track {source} --db" in refusal(unregistered, function, source)
        assert call(unregistered, function, "db.tracked")


@pytest.mark.parametrize(
    ("lack", "arguments", "words"),
    [
        ("compiler", [], "no C compiler"),
        ("libpython", [], "no shared libpython"),
        ("Python.h", [], "no Python.h"),
        ("", ["--headers", "."], "lacks DuckDB's duckdb_extension_v2.h"),
        ("", ["--duckdb-version", "1.5.2"], "no release of DuckDB 2"),
        ("", ["--output", "file/folder"], "give another --output"),
        ("", ["--headers", "empty"], "did not compile"),
        ("index", [], "pip could not fetch"),
        ("pip", [], "error: uv ran tool run"),
    ],
)
def test_what_the_build_lacks_is_one_line(tmp_path, monkeypatch, capsys, lack, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    for name in (
        "file",
        "Python.h",
        "libpython3.so",
        "empty/duckdb_v2.h",
        "empty/duckdb_extension_v2.h",
    ):
        (tmp_path / name).touch()
    # As conda's Python tells it, which has a shared library and does not use it.
    python = {"LDVERSION": "3", "INSTSONAME": "libpython3.a", "Py_ENABLE_SHARED": 0}
    python["LIBDIR"] = "empty" if lack == "libpython" else "."
    monkeypatch.setattr(sysconfig, "get_config_var", python.get)
    monkeypatch.setattr(sysconfig, "get_path", lambda _: "empty" if lack == "Python.h" else ".")
    # Python fails as a compiler does, and every machine that runs this has it.
    monkeypatch.setenv("CC", "absent" if lack == "compiler" else shlex.quote(sys.executable))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    if lack == "pip":
        (tmp_path / "uv").write_text('#!/bin/sh\necho "error: uv ran $*" >&2; exit 1')
        (tmp_path / "uv").chmod(0o755)
        monkeypatch.setenv("UV", str(tmp_path / "uv"))
        monkeypatch.setattr("duckrough.extension.building.find_spec", lambda _: None)
    assert main(["extension", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not list(tmp_path.rglob("*.duckdb_extension"))
