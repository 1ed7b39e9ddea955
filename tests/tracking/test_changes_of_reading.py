"""Where tracking meets row counters, numbers in text, time zones and a change of mode."""

import json
import os
import subprocess
import sys

import duckdb
import pytest

import duckrough
from duckrough.sql.inputs import MAX_COLUMNS
from tests.support import call, column, refusal
from tests.tracking.checks import PLAIN, batch_only, check_current, forget

COUNTED = "SELECT range AS order_no, range % 50 AS a, range % 50 > 24 AS y FROM range(200)"
AS_TEXT = "a, y::TEXT AS y"


def test_an_append_far_from_all_rows_of_a_table_with_a_counter(fresh):
    fresh.execute(f"CREATE TABLE t AS {COUNTED}; CALL rough_track('t', delta := 0.01)")
    forget(fresh)
    with batch_only():
        fresh.execute("INSERT INTO t VALUES (200, 70, true)")
    check_current(fresh, decision="y", columns=AS_TEXT)


@pytest.mark.parametrize("mode", ["immediate", "deferred"])
def test_a_table_with_a_counter_is_emptied_and_loaded_again(fresh, mode):
    fresh.execute(f"CREATE TABLE t AS {COUNTED}")
    call(fresh, "track", delta=0.01, mode=mode)
    for write, objects in (("TRUNCATE t", 0), (f"INSERT INTO t {COUNTED}", 200)):
        forget(fresh)
        fresh.execute(write)
        assert call(fresh, "refresh")[0]["objects"] == objects
    check_current(fresh, decision="y", columns=AS_TEXT)


@pytest.mark.parametrize("is_new_process", [False, True])
@pytest.mark.parametrize(("value", "is_ambiguous"), [("1.234", True), ("1.25", False)])
def test_a_first_decimal_mark_is_judged_by_the_whole_column(
    fresh, value, is_ambiguous, is_new_process
):
    fresh.execute("""
        CREATE TABLE t AS SELECT (range * 7)::TEXT AS a, range > 50 AS y FROM range(100);
        CALL rough_track('t')""")
    if is_new_process:
        forget(fresh)
    fresh.execute("INSERT INTO t VALUES (?, true)", [value])
    if is_ambiguous:
        (status,) = call(fresh, "status")
        assert status["stale"]
        assert refusal(fresh).removeprefix("Invalid Input Error: ") in status["problem"]
        fresh.execute("DELETE FROM t WHERE a = ?", [value])
    check_current(fresh, decision="y", columns="a::DOUBLE AS a, y::TEXT AS y")


def test_writers_in_other_time_zones_count_alike(tmp_path):
    rows = """SELECT TIMESTAMPTZ '2024-03-30 00:00:00+00' + to_hours(range) AS moment,
        TIMESTAMPTZ '2024-03-30 06:00:00+00' + to_hours(range % 3 * 24) AS launch,
        [launch] AS launches, range % 7 AS a, (range % 3 + range % 7 > 4)::TEXT AS y"""
    duckdb.connect(path := tmp_path / "plant.duckdb").close()
    for zone, statements in {
        "Europe/Berlin": f"CREATE TABLE t AS {rows} FROM range(60); "
        "CALL rough_track('t', key := 'moment', categorical := ['launch', 'launches'])",
        "Asia/Kolkata": f"INSERT INTO t {rows} FROM range(60, 80); DELETE FROM t WHERE a = 0",
    }.items():
        command = [sys.executable, "-m", "duckrough", "sql", statements, "--db", path]
        subprocess.run(command, env=os.environ | {"TZ": zone}, check=True, capture_output=True)
    with duckrough.connect(path) as con:
        con.execute("SET TimeZone = 'America/New_York'")
        assert not call(con, "status")[0]["stale"]
        con.execute("SET TimeZone = 'UTC'")
        texts = "COLUMNS('moment|launch')::TEXT, a, y"
        check_current(con, decision="y", key="moment", columns=texts)
        assert column(call(con, "history"), "deleted") == [0, 0, 12]


@pytest.mark.parametrize("method", ["reduct", "select"])
@pytest.mark.parametrize("repeats_options", [True, False])
def test_another_mode_is_switched_to_and_the_history_stays(fresh, method, repeats_options):
    options = {"delta": 0.2, "key": "id", "method": method}
    fresh.execute(f"CREATE TABLE t AS {PLAIN}; ALTER TABLE t ADD PRIMARY KEY (id)")
    call(fresh, "track", **options)
    fresh.execute("DELETE FROM t WHERE id = 0")
    history, given = call(fresh, "history"), options if repeats_options else {}

    assert call(fresh, "track", mode="deferred", **given)[0]["mode"] == "deferred"
    assert not fresh.sql("FROM duckdb_triggers()").fetchall()
    assert call(fresh, "history") == history
    fresh.execute("DELETE FROM t WHERE id = 1")
    assert call(fresh, "status")[0]["stale"]

    assert duckrough.track(fresh, "t", mode="immediate", **given)["objects"] == 38
    with batch_only():
        fresh.execute("INSERT OR REPLACE INTO t VALUES (2, 0.5, 0.5, 1), (99, 0.1, 0.2, 0)")
    (status,) = call(fresh, "status")
    assert (status["mode"], status["stale"], status["objects"]) == ("immediate", False, 39)
    assert '"delta": 0.2' in status["options"]
    assert call(fresh, "history")[:2] == history
    if method == "reduct":
        check_current(fresh, decision="class", columns="* REPLACE (class::TEXT AS class)")


def test_a_switch_that_is_refused_changes_nothing(fresh):
    fresh.execute(f"CREATE TABLE t AS {PLAIN}; CREATE VIEW v AS FROM t")
    for source in "tv":
        call(fresh, "track", source, mode="deferred", delta=0.2)
    assert "is a view" in refusal(fresh, "track", "v", mode="immediate")
    assert "other options" in refusal(fresh, "track", mode="immediate", delta=0.3)
    assert "other options" in refusal(fresh, "track")
    fresh.begin()
    duckrough.track(fresh, "t", mode="immediate")
    fresh.rollback()
    assert [call(fresh, "status", source)[0]["mode"] for source in "tv"] == ["deferred"] * 2
    assert not fresh.sql("FROM duckdb_triggers()").fetchall()


def test_too_many_attributes_are_refused(fresh):
    fresh.execute(f"CREATE TABLE t ({', '.join(f'c{at} INT' for at in range(MAX_COLUMNS + 1))})")
    assert "the limit is 20,000 attributes" in refusal(fresh, "track")
    with pytest.raises(duckdb.CatalogException):
        fresh.table("rough.tracked_tables")


@pytest.mark.parametrize("stated", [None, ["-1", "none"]])
def test_markers_of_missing_values_hold_for_later_rows(fresh, stated):
    fill, word = ("-1", "none") if stated else ("-9999", "?")
    rows = f"""SELECT if(range % 9 = 0, {fill}, range % 13) AS a,
        ['EU', 'NA', '{word}'][1 + range % 3] AS b, (range % 4)::TEXT AS y"""
    fresh.execute(f"CREATE TABLE t AS {rows} FROM range(60)")
    call(fresh, "track", missing="match", missing_values=stated)
    for number in (63, 64, 65):
        forget(fresh)
        with batch_only():
            fresh.execute(f"INSERT INTO t {rows} FROM range({number}, {number + 1})")
    check_current(fresh, decision="y", columns=f"nullif(a, {fill}) a, nullif(b, '{word}') b, y")
    assert json.loads(call(fresh, "status")[0]["options"]).get("missing_values") == stated
