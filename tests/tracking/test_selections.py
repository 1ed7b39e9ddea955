"""Tracked selections, and tracked views."""

import duckdb
import pytest

import duckrough
from duckrough.drift import review
from tests.support import attributes, call, column, refusal
from tests.tracking.checks import check_current, check_views


def rows(start, count, cause="a", decision="if({} > 0.5, 'fault', 'ok')"):
    cells = ", ".join(f"hash(range, '{name}') % 1000 / 1000 AS {name}" for name in "abcd")
    return (
        f"SELECT range AS id, {cells}, {decision.format(cause)} AS status "
        f"FROM range({start}, {start + count})"
    )


def slide(con, night, cause, table="t", **more):
    con.execute(f"INSERT INTO {table} {rows(1000 + 200 * night, 200, cause, **more)}")
    con.execute(f"DELETE FROM {table} WHERE id < {200 * (night + 1)}")


@pytest.fixture
def watched(fresh):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 1000)}; ALTER TABLE t ADD PRIMARY KEY (id)")
    call(fresh, "track", method="select")
    return fresh


def test_it_starts_from_the_answer_of_rough_select(watched):
    (current,), (selected,) = call(watched, "current"), call(watched, "select")
    assert {name: current[name] for name in ("attribute", "score", "gain", "decision")} == {
        name: selected[name] for name in ("attribute", "score", "gain", "decision")
    }
    assert (current["full_score"], current["stale"]) == (None, False)
    assert "no counts" in refusal(watched, "objects")
    assert call(watched, "refresh")[0]["batch"] == 1


@pytest.mark.parametrize("mode", ["immediate", "deferred"])
@pytest.mark.parametrize("decision", ["if({} > 0.5, 'fault', 'ok')", "100 * {} + d"])
def test_only_another_cause_is_an_alert(fresh, mode, decision):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 1000, decision=decision)}")
    call(fresh, "track", method="select", mode=mode, decision="status", exclude=["D"])
    notes = []
    for night in range(10):
        slide(fresh, night, "a" if night < 3 else "b", decision=decision)
        assert call(fresh, "status")[0]["stale"] == (mode == "deferred")
        notes.append(call(fresh, "refresh")[0]["note"])
        if night == 2:
            assert set(column(call(fresh, "history"), "action")) == {"built", "folded"}
    history = call(fresh, "history")
    assert next(row for row in history if row["action"] == "drifted")["added"] == ["b"]
    assert not any(row["added"] or row["removed"] for row in history if row["action"] == "folded")
    assert attributes(fresh, function="current") == ["b"]
    check_views(fresh, functions=("current", "history"))
    assert column(history, "action").count("drifted") == 1
    assert mode == "immediate" or any("added 'b'" in note for note in notes)


def test_a_trigger_tests_once_enough_rows_have_changed(watched, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(review, "review")
        watched.execute(f"INSERT INTO t {rows(1000, 10)}; DELETE FROM t WHERE id < 4")
        watched.execute("UPDATE t SET c = 0 WHERE id = 9; UPDATE t SET id = id WHERE id > 900")
        assert not call(watched, "current")[0]["stale"]
        watched.execute(f"INSERT OR REPLACE INTO t {rows(10, 2)}")
        (status,) = call(watched, "status")
        assert (status["objects"], status["stale"], status["problem"]) == (1006, False, None)
    watched.execute(f"INSERT INTO t {rows(2000, 7)}")
    changes = [
        (row["inserted"], row["deleted"], row["objects"]) for row in call(watched, "history")
    ]
    assert changes == [(1000, 0, 1000), (20, 7, 1013)]


def test_labels_that_an_upsert_changed_are_stale_until_they_are_tested(watched):
    watched.execute(f"INSERT OR REPLACE INTO t {rows(10, 8, 'b')}")
    watched.execute(f"INSERT INTO t {rows(1000, 2)}")
    assert call(watched, "status")[0]["stale"]
    call(watched, "refresh")
    assert not call(watched, "status")[0]["stale"]


@pytest.mark.parametrize("key", ["primary", "unstated", "none"])
def test_rows_that_are_updated_are_no_night_of_their_own(fresh, key):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 1000)}")
    if key != "unstated":
        fresh.execute(f"ALTER TABLE t {'DROP id' if key == 'none' else 'ADD PRIMARY KEY (id)'}")
    call(fresh, "track", method="select")
    fresh.execute("UPDATE t SET c = c + 0.01 WHERE status = 'ok'")
    fresh.execute("UPDATE t SET c = c + 0.01, d = d / 2 WHERE a > 0.9")
    columns = "* EXCLUDE id" if key == "none" else "*"
    fresh.execute(f"INSERT INTO t SELECT {columns} FROM ({rows(1000, 100, 'b')})")
    assert column(call(fresh, "history"), "action") == ["built", "folded", "folded", "drifted"]


def test_a_write_that_no_trigger_saw_makes_it_stale(fresh):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 500)}")
    with fresh.cursor() as older:
        older.execute("BEGIN; FROM t").fetchall()
        call(fresh, "track", method="select")
        older.execute("UPDATE t SET a = 0 WHERE id = 1; COMMIT")
    fresh.execute("DELETE FROM t WHERE id = 2")
    assert call(fresh, "current")[0]["stale"]
    call(fresh, "refresh")
    assert not call(fresh, "current")[0]["stale"]


def test_an_empty_table_grows_into_an_answer_without_an_alert(fresh):
    fresh.execute(f"CREATE TABLE t AS {rows(0, 0)}")
    assert "too few rows" in call(fresh, "track", method="select")[0]["note"]
    assert column(call(fresh, "current"), "step") == [0]
    fresh.execute(f"INSERT INTO t {rows(0, 5)}; INSERT INTO t {rows(5, 500)}")
    assert column(call(fresh, "history"), "action") == ["built", "folded", "rebuilt"]
    assert attributes(fresh, function="current") == ["a"]
    fresh.execute("TRUNCATE t")
    (status,) = call(fresh, "status")
    assert status["stale"] and "rows" in status["problem"]


def test_a_large_source_is_stored_as_a_bounded_sample(fresh):
    fresh.execute(f"CREATE VIEW t AS {rows(0, 250_000)}")
    (report,) = call(fresh, "track", method="select", mode="deferred")
    assert (report["objects"], report["attributes"]) == (250_000, ["a"])
    assert fresh.sql("SELECT sum(octet_length(data)) FROM __rough.pages").fetchall()[0][0] < 4e6


def test_an_option_of_the_other_method_is_refused(watched):
    assert "method := 'reduct'" in refusal(watched, "track", method="select", tolerance=0.1)
    assert "method := 'select'" in refusal(watched, "track", decision_kind="number")
    assert "rough_untrack first" in refusal(watched, "track")


@pytest.mark.parametrize("method", ["reduct", "select"])
def test_a_view_on_files_is_stale_when_they_change(fresh, tmp_path, method):
    fresh.execute(f"COPY ({rows(0, 300)}) TO '{tmp_path}/0.parquet'")
    fresh.execute(f"CREATE VIEW t AS FROM '{tmp_path}/*.parquet'")
    assert "mode := 'deferred'" in refusal(fresh, "track", method=method)
    call(fresh, "track", method=method, mode="deferred")
    assert not call(fresh, "current")[0]["stale"]
    fresh.execute(f"COPY ({rows(300, 300)}) TO '{tmp_path}/0.parquet'")
    assert call(fresh, "current")[0]["stale"]
    assert call(fresh, "refresh")[0]["batch"] == 2
    assert not call(fresh, "status")[0]["stale"]
    if method == "reduct":
        check_current(fresh)


@pytest.mark.parametrize("method", ["reduct", "select"])
def test_a_window_is_stale_once_time_has_moved_it(fresh, method):
    fresh.execute(f"CREATE TABLE feed AS {rows(0, 600)}; CREATE MACRO today_is() AS 300")
    fresh.execute("CREATE VIEW t AS FROM feed WHERE id BETWEEN today_is() - 299 AND today_is()")
    duckrough.track(fresh, "t", method=method, mode="deferred")
    fresh.execute("PREPARE ask AS SELECT bool_or(stale) FROM rough_current('t')")
    assert fresh.execute("EXECUTE ask").fetchall() == [(False,)]
    fresh.execute("CREATE OR REPLACE MACRO today_is() AS 310")
    assert fresh.execute("EXECUTE ask").fetchall() == [(True,)]


@pytest.mark.parametrize("method", ["reduct", "select"])
def test_a_view_that_changes_or_goes_loses_no_history(fresh, method):
    fresh.execute(f"CREATE TABLE feed AS {rows(0, 300)}; CREATE VIEW t AS FROM feed")
    call(fresh, "track", method=method, mode="deferred")
    history = call(fresh, "history")

    fresh.execute("CREATE OR REPLACE VIEW t AS SELECT * EXCLUDE (status) FROM feed")
    assert "'status'" in refusal(fresh, "refresh")
    (status,) = call(fresh, "status")
    assert status["stale"] and "'status'" in status["problem"]

    fresh.execute("CREATE OR REPLACE VIEW t AS FROM feed; ALTER TABLE feed RENAME TO kept")
    with pytest.raises(duckdb.CatalogException, match="feed"):
        call(fresh, "status")

    fresh.execute("DROP VIEW t")
    assert "is gone" in call(fresh, "status")[0]["problem"]
    assert all(column(call(fresh, "current"), "stale"))
    assert method == "select" or len(call(fresh, "objects")) == 300
    assert "no table or view" in refusal(fresh, "refresh")
    assert method == "select" or call(fresh, "objects") == []
    assert not fresh.sql(
        "SELECT 1 FROM __rough.pages UNION SELECT 1 FROM __rough.counts"
    ).fetchall()
    check_views(fresh, functions=("current", "history"))
    assert call(fresh, "history") == history

    fresh.execute("CREATE VIEW t AS SELECT * EXCLUDE (c) FROM kept")
    call(fresh, "refresh")
    assert call(fresh, "history")[:1] == history
    assert not call(fresh, "status")[0]["stale"]


def test_a_problem_is_shown_although_the_rows_could_not_be_followed(watched):
    watched.execute(f"INSERT OR REPLACE INTO t {rows(10, 2)}; UPDATE t SET status = NULL")
    (status,) = call(watched, "status")
    assert status["stale"] and status["problem"]


def test_a_command_reads_a_view_as_its_caller_does(fresh):
    fresh.execute(f"""
        CREATE TABLE feed AS
        SELECT TIMESTAMPTZ '2026-01-01 00:00Z' + to_hours(id) AS seen, * FROM ({rows(0, 40)});
        SET TimeZone = 'America/New_York';
        SET VARIABLE "it's" = [5, 6, 39];
        CREATE VIEW t AS FROM feed WHERE seen::DATE >= '2026-01-02' OR id IN getvariable('it''s')
    """)
    assert call(fresh, "track", mode="deferred")[0]["objects"] == 13
    assert not call(fresh, "status")[0]["stale"]


def series(start, count):
    """The decision stays for long, and `slow` wanders, so each vouches for its neighbours."""
    return f"""
        SELECT TIMESTAMP '2026-01-01' + to_minutes(id) AS seen, id // 40 AS device_id, a,
            sin(id / 300) + id / 900 AS slow, a + hash(id // 40) % 100 / 100 > 1 AS status
        FROM ({rows(start, count)})
    """


@pytest.mark.parametrize(
    "options", [{}, {"time": "seen"}, {"groups": "device_id"}, {"independent": True}]
)
def test_a_series_gets_the_answer_of_rough_select(fresh, options):
    fresh.execute(f"CREATE TABLE t AS {series(0, 1200)}")
    call(fresh, "track", method="select", **options)
    current, selected = call(fresh, "current"), call(fresh, "select", **options)
    assert column(current, "attribute") == column(selected, "attribute")
    assert column(current, "score") == column(selected, "score")
    assert "independent" in options or "slow" not in column(current, "attribute")


@pytest.mark.parametrize("option", [{"time": "seen"}, {"groups": "device_id"}])
def test_a_write_without_its_time_or_group_stands(fresh, option):
    fresh.execute(f"CREATE TABLE t AS {series(0, 400)}")
    call(fresh, "track", method="select", **option)
    fresh.execute(f"INSERT INTO t SELECT NULL, NULL, a, slow, status FROM ({series(400, 40)})")
    (status,) = call(fresh, "status")
    assert fresh.sql("SELECT count(*) FROM t").fetchall() == [(440,)]
    assert status["stale"] and "no value" in status["problem"]
    fresh.execute("DELETE FROM t WHERE seen IS NULL")
    assert call(fresh, "status")[0]["problem"] is None
