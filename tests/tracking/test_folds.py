"""What a fold does to the reduct, the fit and the history."""

import duckdb
import pytest

import duckrough
from duckrough.measures.base import Measure
from duckrough.tracking import fold
from tests.support import attributes, call, column, create_sensors, refusal
from tests.tracking.checks import check_current


@pytest.fixture
def tracked(fresh):
    create_sensors(fresh)
    call(fresh, "track", attributes=None, exclude=["twin"])
    return fresh


def last(con):
    return call(con, "history")[-1]


def test_tracking_starts_from_the_fresh_reduct_and_names_its_price(fresh):
    create_sensors(fresh)
    assert "MERGE INTO" in call(fresh, "track", delta=0.1)[0]["note"]
    assert call(fresh, "current") == [
        row | {"batch": 1, "stale": False} for row in call(fresh, "reduct", delta=0.1)
    ]
    assert (last(fresh)["action"], last(fresh)["inserted"]) == ("built", 300)


def test_a_fold_that_keeps_the_reduct_neither_searches_nor_recounts(tracked, monkeypatch):
    monkeypatch.delattr(fold, "granulate")
    monkeypatch.delattr(Measure, "best_addition")
    tracked.execute(
        "INSERT INTO t FROM t LIMIT 7; UPDATE t SET a = 0.5 WHERE id = 100; "
        "DELETE FROM t WHERE id > 289"
    )
    changes = [
        (row["action"], row["inserted"], row["deleted"], row["objects"])
        for row in call(tracked, "history")
    ]
    assert changes[1:] == [("folded", 7, 0, 307), ("folded", 1, 1, 307), ("folded", 0, 10, 297)]
    check_current(tracked)


def test_writes_that_change_no_object_leave_no_history(tracked):
    tracked.execute(
        "INSERT INTO t FROM t LIMIT 0; UPDATE t SET twin = 1; INSERT INTO t (id, a) VALUES (1, 2)"
    )
    assert call(tracked, "refresh")[0]["added"] == []
    assert last(tracked)["batch"] == 1


def test_a_column_that_starts_to_vary_joins_and_the_history_shows_it(fresh):
    create_sensors(fresh)
    fresh.execute("ALTER TABLE t ADD COLUMN hum DOUBLE DEFAULT 0")
    call(fresh, "track", decision="status", exclude=["twin"])
    fresh.execute("INSERT INTO t SELECT * REPLACE ('worn' AS status, 1 AS hum) FROM t LIMIT 20")
    assert (last(fresh)["added"], last(fresh)["removed"], last(fresh)["action"]) == (
        ["hum"],
        [],
        "folded",
    )
    check_current(fresh)


def test_the_reduct_does_not_shrink_until_a_rebuild(tracked):
    tracked.execute("UPDATE t SET status = if(a > 0.5, 'fault', 'ok'), b = 0.5")
    assert sorted(attributes(tracked, function="current")) == ["a", "b"]
    assert call(tracked, "rebuild")[0]["removed"] == ["b"]
    assert last(tracked)["action"] == "rebuilt"


def test_a_spike_moves_the_drift_but_not_the_fit(tracked):
    before = column(call(tracked, "objects"), "neighbors")
    tracked.execute("INSERT INTO t VALUES (1, 1e12, 0, 0.5, 'ok')")
    objects = call(tracked, "objects")
    assert column(objects, "neighbors") == [*before, 1]
    assert objects[-1]["layer"] is None
    assert call(tracked, "status")[0]["drift"] == pytest.approx(1e12, rel=0.02)
    call(tracked, "rebuild")
    assert call(tracked, "status")[0]["drift"] == 0


def test_a_young_table_refits_as_it_doubles(fresh):
    create_sensors(fresh, "feed", rows=100)
    fresh.execute("CREATE TABLE t AS FROM feed LIMIT 0")
    call(fresh, "track")
    (row,) = call(fresh, "current")
    assert (row["step"], row["attribute"], row["decision"], row["stale"]) == (
        0,
        None,
        "status",
        False,
    )
    for start in range(0, 100, 10):
        fresh.execute(f"INSERT INTO t FROM feed LIMIT 10 OFFSET {start}")
    assert [row["objects"] for row in call(fresh, "history") if row["action"] == "rebuilt"] == [
        10,
        20,
        40,
        80,
    ]
    check_current(fresh)


def test_large_batches_and_deletes(fresh):
    create_sensors(fresh, "feed", rows=24_000)
    fresh.execute("CREATE TABLE t AS FROM feed LIMIT 12_000")
    call(fresh, "track", key="id", scale="none", delta=0.05)
    fresh.execute(
        "INSERT INTO t FROM feed OFFSET 12_000; DELETE FROM t WHERE id % 5 = 0; "
        "INSERT INTO t FROM feed WHERE id = 5"
    )
    wanted = "SELECT key, neighbors, same_class FROM"
    fresh_counts = f"{wanted} rough_granules('t', key := 'id', scale := 'none', delta := 0.05)"
    assert (
        fresh.sql(f"{wanted} rough_objects('t') ORDER BY key").fetchall()
        == fresh.sql(f"{fresh_counts} ORDER BY key").fetchall()
    )


def test_a_write_that_cannot_be_folded_succeeds_and_is_reported(fresh):
    create_sensors(fresh)
    fresh.execute("ALTER TABLE t ALTER a TYPE VARCHAR")
    call(fresh, "track", max_objects=302)
    fresh.execute("INSERT INTO t VALUES (-1, 'oops', 0, 0, 'ok')")
    (status,) = call(fresh, "status")
    assert (status["stale"], status["objects"]) == (True, 300)
    assert "'oops'" in status["problem"]
    assert all(column(call(fresh, "current"), "stale"))
    assert "'oops'" in refusal(fresh, "refresh")
    fresh.execute("UPDATE t SET a = '0.5' WHERE id = -1")
    assert call(fresh, "status")[0]["stale"] is False
    fresh.execute("INSERT INTO t FROM t LIMIT 2")
    assert "the limit is 302" in call(fresh, "status")[0]["problem"]
    assert fresh.sql("SELECT count(*) FROM t").fetchall() == [(303,)]


@pytest.mark.parametrize("change", ["DROP COLUMN b", "ALTER b TYPE FLOAT", "RENAME b TO c"])
def test_deferred_mode_rebuilds_after_a_column_changed(fresh, change):
    create_sensors(fresh)
    call(fresh, "track", mode="deferred")
    assert fresh.sql("FROM duckdb_triggers()").fetchall() == []
    fresh.execute(f"ALTER TABLE t {change}")
    assert call(fresh, "status")[0]["stale"]
    call(fresh, "refresh")
    assert last(fresh)["action"] == "rebuilt"
    check_current(fresh)


def test_a_dropped_decision_is_explained(fresh):
    create_sensors(fresh)
    call(fresh, "track", mode="deferred")
    fresh.execute("ALTER TABLE t DROP COLUMN status")
    assert "'status'" in call(fresh, "status")[0]["problem"]
    assert "rough_untrack" in refusal(fresh, "refresh")


def test_many_small_batches_leave_one_row_per_object(tracked):
    for _ in range(30):
        tracked.execute("INSERT INTO t FROM t LIMIT 2")
    sizes = [
        tracked.sql(f"SELECT count(*) FROM rough.tracked_{name}").fetchall()[0][0]
        for name in ("objects", "history", "changes")
    ]
    assert sizes == [360, 31, 0]


def test_immediate_mode_has_its_price(tracked):
    for statement in (
        "MERGE INTO t USING (SELECT 1 AS id) USING (id) WHEN MATCHED THEN DELETE",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t DROP COLUMN a",
    ):
        with pytest.raises(duckdb.Error):
            tracked.execute(statement)
    duckrough.unregister(tracked)
    with pytest.raises(duckdb.CatalogException, match="__rough_"):
        tracked.execute("INSERT INTO t FROM t")


def test_a_reader_works_in_a_lateral_join(fresh):
    create_sensors(fresh)
    duckrough.track(fresh, "t")
    counted = fresh.sql(
        "SELECT count(*) FROM range(3) AS outside, "
        "LATERAL (FROM rough_objects('t') WHERE neighbors % 3 = outside.range)"
    )
    assert counted.fetchall() == [(300,)]
