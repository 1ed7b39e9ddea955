"""Nothing is lost or silently wrong, whatever happens round a tracked table."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import duckrough
from duckrough.sql.names import identifier
from tests.processes import exit_status
from tests.support import call, create_sensors, refusal
from tests.tracking.checks import check_current


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("safety") / "plant.duckdb"
    with duckrough.connect(path) as con:
        create_sensors(con)
        con.execute("CALL rough_track('t')")
    return path


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original, tmp_path))


def size(con, source="t"):
    return call(con, "status", source)[0]["objects"]


def test_rollback_undoes_a_refresh(path):
    with duckrough.connect(path) as con:
        con.execute("BEGIN; INSERT INTO t FROM t LIMIT 5")
        assert size(con) == 305
        con.rollback()
        assert size(con) == 300
        check_current(con)


def test_python_commands_join_the_transaction_and_sql_commands_do_not(fresh):
    fresh.begin()
    create_sensors(fresh)
    duckrough.track(fresh, "t")
    fresh.execute("INSERT INTO t FROM t LIMIT 5")
    check_current(fresh)
    fresh.rollback()
    assert fresh.sql("FROM duckdb_tables()").fetchall() == []
    create_sensors(fresh)
    assert "not tracked" in refusal(fresh, "current")
    fresh.execute("BEGIN; INSERT INTO t FROM t LIMIT 5; CALL rough_track('t'); COMMIT")
    (status,) = call(fresh, "status")
    assert (status["objects"], status["stale"]) == (300, True)


KILLED = """
import os, signal, duckrough
from duckrough.tracking.reduct import storing, write
from duckrough.tracking.write import Outcome
con = duckrough.connect(path)
con.execute("INSERT INTO t FROM t LIMIT 5")
con.execute("BEGIN; INSERT INTO t FROM t LIMIT 50")
{} = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
con.execute("INSERT INTO t FROM t LIMIT 1; INSERT INTO t FROM t UNION ALL FROM t; COMMIT")
"""


@pytest.mark.parametrize(
    "fatal",
    [
        pytest.param("write.edits_of", id="in a refresh"),
        pytest.param("Outcome.take", id="after its objects"),
        pytest.param(
            "storing.max = lambda *_: -1; from duckrough.store.head import Head; Head.to_row",
            id="after the counts were added up",
        ),
    ],
)
def test_a_killed_process_leaves_its_last_commit(path, fatal):
    assert exit_status(KILLED.format(fatal), path=path) == -signal.SIGKILL
    with duckrough.connect(path) as con:
        assert size(con) == 305
        check_current(con)


def test_of_two_concurrent_writers_one_retries(path):
    with duckrough.connect(path) as first, first.cursor() as second:
        first.execute("BEGIN; INSERT INTO t VALUES (1, 9, 9, 9, 'ok')")
        far_away = "INSERT INTO t VALUES (2, 9, 9, 9, 'fault')"
        with pytest.raises(duckdb.TransactionException):
            second.execute(far_away)
        first.commit()
        second.execute(far_away)
        assert size(first) == 302
        check_current(first)


def test_a_replaced_table_is_stale_until_refreshed(path):
    with duckrough.connect(path) as con:
        con.execute("CREATE OR REPLACE TABLE t AS FROM t LIMIT 200")
        assert "triggers" in call(con, "status")[0]["problem"]
        assert call(con, "current")[0]["stale"]
        con.execute("CALL rough_refresh('t'); INSERT INTO t FROM t LIMIT 1")
        assert size(con) == 201
        check_current(con)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_export_and_import(path, tmp_path, form):
    with duckrough.connect(path) as con:
        con.execute(f"EXPORT DATABASE '{tmp_path}/export' (FORMAT {form})")
    with duckdb.connect() as con:
        con.execute(f"IMPORT DATABASE '{tmp_path}/export'")
        duckrough.register(con)
        assert call(con, "status")[0]["stale"]
        assert call(con, "refresh")[0]["batch"] == 1
        con.execute("INSERT INTO t FROM t LIMIT 1")
        check_current(con)


def test_closing_releases_the_file(path):
    con = duckrough.connect(path)
    con.execute(
        "CALL rough_refresh('t'); INSERT INTO t FROM t LIMIT 1; FROM rough_current('t')"
    ).fetchall()
    con.close()
    subprocess.run(
        [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", path], check=True
    )


def test_several_tables_with_awkward_names_leave_nothing_behind(tmp_path):
    names = ["t", "other.t", identifier("a b", 'it\'s; "x".y\\\n{z}'), "传感器"]
    with duckrough.connect(tmp_path / "rough.duckdb") as con:
        con.execute('CREATE SCHEMA other; CREATE SCHEMA "a b"')
        for index, name in enumerate(names):
            create_sensors(con, name, rows=100 + index)
        everything = """SELECT sql FROM duckdb_tables()
            UNION ALL SELECT sql FROM duckdb_triggers()
            UNION ALL SELECT schema_name FROM duckdb_schemas() ORDER BY 1"""
        before = con.sql(everything).fetchall()
        for index, name in enumerate(names):
            call(con, "track", name, delta=0.1 + index / 100)
        for index, name in enumerate(names):
            con.execute(f"INSERT INTO {name} FROM {name} LIMIT 10")
            assert size(con, name) == 110 + index
            check_current(con, name)
            call(con, "untrack", name.upper())
            assert "not tracked" in refusal(con, "current", name)
        assert con.sql(everything).fetchall() == before


def test_under_another_alias_and_beside_a_temp_table_of_the_same_name(path, fresh):
    fresh.execute(f"ATTACH '{path}' AS \"my plant\"")
    assert size(fresh, "my plant.t") == 300
    with pytest.raises(duckdb.Error):
        fresh.execute('INSERT INTO "my plant".t FROM "my plant".t LIMIT 1')
    fresh.execute(
        'USE "my plant"; CREATE TEMP TABLE t AS FROM t LIMIT 3; INSERT INTO "my plant".t FROM t'
    )
    assert size(fresh) == 303
    fresh.execute("DROP TABLE temp.t")
    check_current(fresh)


def test_tracking_a_table_of_an_attached_database(fresh, tmp_path):
    fresh.execute(f"ATTACH '{tmp_path}/plant.duckdb'")
    create_sensors(fresh, "plant.t")
    create_sensors(fresh, "plant.u")
    call(fresh, "track", "plant.t")
    duckrough.track(fresh, "plant.main.u")
    assert fresh.sql("SELECT current_database()").fetchall() == [("memory",)]
    fresh.execute("USE plant; INSERT INTO t FROM t LIMIT 1; INSERT INTO u FROM t LIMIT 2")
    assert (size(fresh), size(fresh, "u")) == (301, 302)


def test_a_file_of_duckdb_1_is_tracked_deferred(fresh, tmp_path):
    fresh.execute(f"ATTACH '{tmp_path}/old.duckdb' (STORAGE_VERSION 'v1.0.0'); USE old")
    create_sensors(fresh)
    assert "mode := 'deferred'" in refusal(fresh, "track")
    call(fresh, "track", mode="deferred")
    fresh.execute("INSERT INTO t FROM t LIMIT 1; CALL rough_refresh('t'); CHECKPOINT")
    check_current(fresh)


def test_a_newer_format_is_refused_by_name(path):
    with duckrough.connect(path) as con:
        con.execute("UPDATE rough.tracked_tables SET format_version = 99")
        for function in ("current", "history", "refresh", "untrack", "track"):
            assert "format version 99" in refusal(con, function)
        with pytest.raises(duckdb.Error, match="format version 99"):
            con.execute("DELETE FROM t")


def test_refused_commands_leave_nothing(fresh):
    create_sensors(fresh)
    fresh.execute("CREATE VIEW v AS FROM t")
    assert "not a view" in refusal(fresh, "track", "v")
    assert "not a table name" in refusal(fresh, "track", 'a"b')
    assert "'minmax', 'none'" in refusal(fresh, "track", scale="rank")
    assert "continuous" in refusal(fresh, "track", decision="a")
    for function in ("refresh", "rebuild", "untrack", "current", "objects", "history", "status"):
        assert "not tracked" in refusal(fresh, function)
    fresh.begin()
    with pytest.raises(duckrough.RoughError, match="did you mean 'status'"):
        duckrough.track(fresh, "t", decision="state")
    fresh.commit()
    assert fresh.sql("FROM duckdb_schemas() WHERE schema_name = 'rough'").fetchall() == []


def test_tracking_again_and_untracking_a_dropped_table(path):
    with duckrough.connect(path) as con:
        assert duckrough.track(con, "t")["batch"] == 1
        assert "rough_untrack first" in refusal(con, "track", delta=0.2)
        con.execute("DROP TABLE t; CREATE TABLE rough.mine (x INTEGER); CALL rough_untrack('t')")
        assert con.sql("SELECT table_name FROM duckdb_tables()").fetchall() == [("mine",)]


def test_untracking_the_last_source_spares_what_was_stored_since_its_transaction_began(path):
    with duckrough.connect(path) as con, con.cursor() as other:
        create_sensors(con, "u")
        con.execute("BEGIN; FROM t").fetchall()
        call(other, "fit", name="kept")
        call(other, "track", "u", mode="deferred")
        duckrough.untrack(con, "t")
        con.commit()
        assert len(call(con, "apply", model="kept")) == 300
        check_current(con, "u")


def test_a_refresh_beside_an_open_write_has_nothing_to_do(path):
    with duckrough.connect(path) as con:
        con.execute("BEGIN; INSERT INTO t FROM t LIMIT 1; CALL rough_refresh('t'); COMMIT")
        assert size(con) == 301
        for command in ("rebuild", "untrack"):
            con.execute("BEGIN; INSERT INTO t FROM t LIMIT 1")
            assert "commit it before the CALL" in refusal(con, command)
            con.rollback()
        check_current(con)


def test_a_transaction_older_than_the_triggers_leaves_the_table_stale(fresh):
    create_sensors(fresh)
    with fresh.cursor() as older:
        older.execute("BEGIN; FROM t").fetchall()
        call(fresh, "track")
        older.execute("UPDATE t SET status = 'worn' WHERE id = 1; COMMIT")
    fresh.execute("INSERT INTO t FROM t LIMIT 1")
    assert call(fresh, "current")[0]["stale"]
    call(fresh, "refresh")
    check_current(fresh)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM __rough.objects WHERE object = 1",
        "UPDATE __rough.objects SET decision = 'odd' WHERE object = 2",
        "UPDATE __rough.objects SET numbers = list_transform(numbers, lambda x: -x)",
        "UPDATE __rough.objects SET layer = NULL WHERE object = 2",
        "UPDATE __rough.counts SET same_class = same_class + 1 WHERE object = 3",
        "INSERT INTO __rough.counts SELECT * REPLACE (object + 300 AS object) FROM __rough.counts",
        "DELETE FROM __rough.heads",
        "UPDATE __rough.heads SET summary = '{'",
        "CREATE OR REPLACE TABLE t AS FROM t; DROP SCHEMA __rough CASCADE",
    ],
)
def test_a_refresh_repairs_any_stored_state(path, damage):
    with duckrough.connect(path) as con:
        con.execute(damage)
        assert "rough_refresh" in refusal(con, "objects")
        call(con, "refresh")
        con.execute("INSERT INTO t FROM t LIMIT 1")
        check_current(con)


def test_a_database_called_rough_is_no_obstacle(tmp_path, fresh):
    with duckrough.connect(tmp_path / "rough.duckdb") as con:
        create_sensors(con)
        call(con, "track")
    with duckrough.connect((tmp_path / "rough.duckdb").rename(tmp_path / "plant.duckdb")) as con:
        con.execute("INSERT INTO t FROM t LIMIT 1")
        con.execute("ATTACH ':memory:' AS rough; INSERT INTO t FROM t LIMIT 1")
        assert size(con) == 302
        check_current(con)
        call(con, "untrack")


def test_a_name_means_the_table_that_other_functions_read(fresh):
    fresh.execute("ATTACH ':memory:' AS o; CREATE SCHEMA o.s; CREATE SCHEMA s")
    create_sensors(fresh, "o.s.k", rows=50)
    create_sensors(fresh, "memory.s.k", rows=60)
    fresh.execute("SET search_path = 'memory.main,o.s'")
    for name in ("k", "s.k", "o.k"):
        assert call(fresh, "track", name)[0]["objects"] == call(fresh, "score", name)[0]["objects"]
        assert size(fresh, name) == duckrough.untrack(fresh, name)["objects"] == 50
    fresh.execute("CREATE TEMP TABLE k AS FROM k LIMIT 30")
    assert "TEMP" in refusal(fresh, "track", "k")
    assert call(fresh, "track", "o.s.k")[0]["objects"] == 50


def test_reading_outlives_the_registering_connection(path):
    first, second = duckrough.connect(path), duckdb.connect(path)
    first.close()
    with second:
        second.execute("INSERT INTO t FROM t LIMIT 1")
        assert size(second) == 301


def test_a_thread_that_outlives_the_main_thread_can_write(path):
    script = """
import sys, threading, duckrough
def write():
    threading.main_thread().join()
    with duckrough.connect(sys.argv[1]) as con:
        con.execute("INSERT INTO t SELECT t.* FROM t, range(40); CALL rough_rebuild('t')")
threading.Thread(target=write).start()
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)
    with duckrough.connect(path) as con:
        assert [row["objects"] for row in call(con, "history")] == [300, 12_300, 12_300]


def test_a_table_stays_writable_without_the_schema_rough(path):
    with duckrough.connect(path) as con:
        con.execute("DROP SCHEMA rough CASCADE; INSERT INTO t FROM t LIMIT 1")
        con.execute("CALL rough_track('t'); DELETE FROM t WHERE id = 5")
        assert len(con.sql("FROM duckdb_triggers()").fetchall()) == 21
        check_current(con)


def test_a_table_with_a_row_trigger_is_pointed_to_deferred_mode(fresh):
    create_sensors(fresh)
    fresh.execute("CREATE TABLE audit (id BIGINT)")
    fresh.execute(
        "CREATE TRIGGER a AFTER INSERT ON t FOR EACH ROW INSERT INTO audit VALUES (new.id)"
    )
    assert "mode := 'deferred'" in refusal(fresh, "track")
