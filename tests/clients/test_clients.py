"""The extension in real clients, against Python. .ci/check-extension runs these."""

import gzip
import os
import pty
import shutil
import signal
import subprocess
import sysconfig
import venv
from pathlib import Path

import duckdb
import pytest
from drivers import FOLDER, SHELL, Node, Shell, extension, in_python, load

import duckrough
from duckrough.database.functions import PUBLIC_FUNCTIONS

ROOT = Path(__file__).parents[2]
TABLE = """SELECT range AS id, hash(range) % 1000 / 1000 AS a, hash(range + 1e6) % 1000 / 1000 AS b,
    ['x', 'é', NULL][range % 3 + 1] AS kind, if(a + b > 1, 'fault', 'ok') AS status
    FROM range({})"""
KEEL = "@relation r\n@attribute y {p,q}\n@attribute x real\n@outputs y\n@data\np,1\nq,2\n"
# Far more pairs than anyone would wait for.
ENDLESS = """WITH t AS (
    SELECT random() AS a, random() AS b, random() AS c, random() AS d, random() < 0.5 AS class
    FROM range(1_500_000)
) SELECT count(*) FROM rough_granules('t', delta := 0.4)"""

in_each_client = pytest.mark.parametrize("client", [Shell, Node])


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A file without macros."""
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("plant.duckdb") as connection:
        connection.execute(f"CREATE TABLE t AS {TABLE.format(300)}")
        connection.execute("COPY t TO 't.csv' (DELIMITER ';'); COPY t TO 't.parquet'")
        connection.execute("CREATE SCHEMA raw; CREATE TABLE raw.txt AS FROM t")
    Path("keel.dat").write_text(KEEL)
    return tmp_path / "plant.duckdb"


def stateless_queries():
    for function in PUBLIC_FUNCTIONS.values():
        if function.reads != "state" and not function.writes:
            more = ", baseline := 't.parquet'" * (function.name == "drift")
            more += ", model := 'm'" * ("model" in function.options)
            yield f"FROM {function.sql_name}('t'{more})"
    for source in ("t.csv", "t.parquet", "keel.dat", "raw.txt", "main.t"):
        yield f"FROM rough_columns('{source}')"
    yield "FROM rough_sql(model := 'm')"
    yield "FROM rough_apply('t.csv', model := 'm')"
    yield "FROM rough_predict('t.csv', new := 't.csv', exclude := ['kind'])"
    yield "FROM (VALUES (0.1), (0.3)) v(d), rough_score('t', delta := d) ORDER BY d"


@in_each_client
def test_a_read_only_file_gives_what_it_gives_in_python(client, path):
    with duckdb.connect(path) as writer:
        duckrough.register(writer, store=False)
        duckrough.fit(writer, "t", "m")
    refused = [
        "FROM rough_reduct('t', delta := -1)",
        "FROM rough_reduct('absent.csv')",
        "FROM rough_apply('t', model := 'absent')",
    ]
    with duckrough.connect(path, read_only=True) as python, client(path, read_only=True) as other:
        for query in [*stateless_queries(), *refused]:
            expected = in_python(python, query)
            assert any("Error: " in line for line in expected) == (query in refused), query
            assert other.rows(query) == expected, query


@in_each_client
def test_writes_fold_and_readers_agree_with_python(client, path):
    with duckrough.connect(path) as python:
        duckrough.track(python, "t", key="id")
        duckrough.track(python, "raw.txt", mode="deferred")
    twin = shutil.copy(path, "twin.duckdb")
    writes = [
        f"INSERT INTO t {TABLE.format(340)} OFFSET 300",
        "UPDATE t SET status = 'fault' WHERE id % 50 = 0",
        "DELETE FROM t WHERE id < 20",
        "BEGIN; DELETE FROM t WHERE id < 90; ROLLBACK",
        "DELETE FROM raw.txt WHERE id = 7",
    ]
    reads = [
        "FROM rough_current('t')",
        "FROM rough_current('raw.txt')",
        "FROM rough_status('t')",
        "FROM rough_objects('plant.t') ORDER BY key",
        "SELECT batch, inserted, deleted, attributes FROM rough_history('t')",
    ]
    with duckrough.connect(twin) as python:
        for write in writes:
            python.execute(write)
        expected = [in_python(python, query.replace("plant.", "")) for query in reads]
    assert len(expected[-1]) == 4 and '"stale":true' in expected[1][0]
    with client(path) as other:
        assert not [line for write in writes for line in other.run(write) if "Error" in line]
        assert [other.rows(query) for query in reads] == expected
        for command in ("track", "refresh", "rebuild", "untrack", "forget"):
            (message,) = other.rows(f"FROM rough_{command}('t')")
            assert message.endswith(f"run: duckrough {command} t --db FILE")
        assert "run: duckrough fit t --db" in other.rows("FROM rough_fit('t', name := 'm')")[0]
        assert "no model" in other.rows("FROM rough_apply('t', model := 'm')")[0]
        other.close()
        with duckrough.connect(path) as python:  # The process lives on, and has let the file go.
            assert [in_python(python, query) for query in reads] == expected


def test_a_second_connection_a_second_load_and_a_second_database(path):
    query = "FROM rough_reduct('t.csv')"
    with duckrough.connect() as python, Node(path) as node:
        expected = in_python(python, query)
        assert node.run(load("node"), connection=1) == []
        assert node.rows(query, connection=1) == expected
        node.close()
        node.open(":memory:")
        assert node.rows(query) == expected


def test_the_macros_and_tracking_data_of_a_release(tmp_path):
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((ROOT / "tests/release/0283e4f.duckdb.gz").read_bytes()))
    query = f"WITH t AS ({TABLE.format(100)}) FROM rough_reduct('t')"
    with duckrough.connect() as python, Shell(path) as shell:
        assert "write system.main. before" in shell.rows(query)[0]
        assert shell.rows(query.replace("rough_", "system.main.rough_")) == in_python(python, query)
        (name,) = shell.run("SELECT min(table_name) FROM rough.tracked_tables")
        (message,) = shell.rows(f"FROM rough_current('{name}')")
        assert "older format" in message and "duckrough refresh" in message
        shell.close()
        duckrough.connect(path).close()
        with Shell(path) as again:
            assert again.rows(query) == in_python(python, query)
            assert '"stale":' in again.rows(f"FROM rough_current('{name}')")[0]


@pytest.mark.parametrize(
    "setting", ["enable_external_access = false", "disabled_filesystems = 'LocalFileSystem'"]
)
def test_no_file_is_looked_at_that_the_client_may_not_read(path, setting):
    """Our own error would quote the broken line."""
    Path("broken.arff").write_text("@relation r\n@attribute x secret\n@data\n1\n")
    Path("open").mkdir()
    shutil.copy("keel.dat", "open")
    with Shell() as shell:
        assert "secret" in shell.rows("FROM rough_columns('./broken.arff')")[0]
        expected = shell.rows("FROM rough_columns('keel.dat')")
        assert shell.run(f"SET allowed_directories = ['{path.parent}/open']; SET {setting}") == []
        refusal = " ".join(shell.rows("FROM rough_columns('./broken.arff')"))
        assert "Error" in refusal and "secret" not in refusal
        if "external" in setting:
            assert shell.rows(f"FROM rough_columns('{path.parent}/open/keel.dat')") == expected


def test_an_interrupt_stops_a_call_in_node():
    with Node() as node:
        (message,) = node.run(ENDLESS, interruptAfter=2000)
        assert "interrupted" in message.lower()


def test_ctrl_c_stops_a_call_in_a_terminal():
    keyboard, terminal = pty.openpty()
    command = [SHELL, "-unsigned", "-init", os.devnull, "-list", "-cmd", load("shell")]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    shell = subprocess.Popen(command, env=os.environ | {"TERM": "dumb"}, **streams)
    os.close(terminal)

    def wait_for(text):
        seen = b""
        while text not in seen:
            seen += os.read(keyboard, 4096)

    try:
        os.write(keyboard, f"{ENDLESS};\n".encode())
        wait_for(b"%")  # The progress bar.
        shell.send_signal(signal.SIGINT)
        wait_for(b" D ")  # The prompt.
        os.write(keyboard, b"SELECT 6 * 7 || 'nd';\n.exit\n")
        wait_for(b"42nd")
        assert shell.wait() >= 0
    finally:
        shell.kill()
        os.close(keyboard)


def test_a_thousand_calls_leak_nothing(tmp_path):
    meter = tmp_path / "meter.so"
    source = Path(__file__).with_name("meter.c")
    subprocess.check_call(["cc", "-shared", "-fPIC", source, "-o", meter])

    def memory_after(times):
        """DuckDB keeps a little of each query that has CTEs, until its database is closed."""
        shell.run(f"{load('shell')} SET threads = 1; CREATE TABLE t AS {TABLE.format(20)}")
        shell.run("PREPARE answered AS SELECT count(*) FROM rough_columns('t')")
        shell.run("PREPARE refused AS SELECT count(*) FROM rough_columns('t', decision := 'no')")
        for _ in range(times // 10):
            *answers, refusal = sorted(shell.run("EXECUTE answered;" * 9 + "EXECUTE refused"))
            assert answers == ["5"] * 9 and "no such column" in refusal
        shell.close()
        shell.process.send_signal(signal.SIGUSR1)
        return int(shell.process.stdout.readline())

    # malloc would count the freed blocks that each thread keeps at hand as still in use.
    metered = {"LD_PRELOAD": str(meter), "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    with Shell(loads=False, env=os.environ | metered) as shell:
        memory_after(30)  # The first two rounds fill caches.
        before = memory_after(30)
        # To lose only the handles of the arguments' types would take 1,700 bytes a call.
        assert memory_after(1000) - before < 1000 * 100


def test_a_program_that_links_another_version_of_duckdb(path, tmp_path):
    """Its symbols must not take the place of those in Python's DuckDB."""
    (library,) = FOLDER.glob("node_modules/@duckdb/node-bindings-linux-*/libduckdb.so")
    program, source = tmp_path / "program", Path(__file__).with_name("program.c")
    flags = [f"-I{FOLDER / 'headers'}", f"-Wl,-rpath,{library.parent}"]
    subprocess.check_call(["cc", source, library, *flags, "-o", program])
    query = f"{load('node')} FROM rough_columns('t.csv')"
    assert subprocess.check_output([program, query], text=True) == "5\n"


def test_python_is_told_to_register_instead():
    with duckdb.connect(config={"allow_unsigned_extensions": True}) as connection:
        with pytest.raises(duckdb.Error, match=r"call duckrough\.register"):
            connection.execute(load("shell"))
        duckrough.register(connection)
        assert connection.execute(f"CREATE TABLE t AS {TABLE.format(9)}; FROM rough_columns('t')")


def test_a_second_build_in_one_process_is_refused(tmp_path):
    copy = shutil.copy(extension("shell"), tmp_path)
    with Shell() as shell:
        shell.close()
        assert "only one build" in shell.run(f"LOAD '{copy}'")[0]


def test_an_environment_that_has_changed_or_moved(tmp_path):
    home = tmp_path / 'an "odd" place'
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    ours = packages / "ours.pth"
    ours.write_text(sysconfig.get_path("purelib"))
    shutil.copytree(
        Path(duckrough.__file__).parent, packages / "duckrough", ignore=lambda *_: ["__pycache__"]
    )
    command = ["-m", "duckrough", "extension", "--headers", FOLDER / "headers"]
    printed = subprocess.check_output([home / "bin/python", *command], cwd=tmp_path, text=True)
    statement = printed.splitlines()[-1]
    for damage in (ours.unlink, lambda: home.rename(tmp_path / "moved")):
        damage()
        with Shell(loads=False) as shell:
            for _ in range(2):
                (message,) = [line for line in shell.run(statement) if line]
                assert "has moved or changed; run `duckrough extension` again" in message
