"""What a refresh does to the reduct, the fit and the history."""

import duckdb
import pytest

import duckrough
from duckrough.tracking import freshness
from duckrough.tracking.reduct import refresh
from tests.support import attributes, call, column, create_sensors, refusal
from tests.tracking.checks import PLAIN, batch_only, check_current, stored_ledger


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
    assert [row | {"warning": None} for row in call(fresh, "current")] == [
        row | {"batch": 1, "stale": False} for row in call(fresh, "reduct", delta=0.1)
    ]
    assert (last(fresh)["action"], last(fresh)["inserted"]) == ("built", 300)


def test_a_refresh_that_keeps_the_reduct_neither_searches_nor_recounts(tracked, monkeypatch):
    monkeypatch.delattr(refresh, "solve")
    with batch_only():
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


def test_a_write_that_cannot_be_refreshed_succeeds_and_is_reported(fresh):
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


def test_a_refresh_that_grows_the_reduct_prunes_it(fresh):
    create_sensors(fresh)
    fresh.execute("UPDATE t SET twin = 0.5")
    fresh.execute("CREATE TABLE unpruned AS FROM t")
    call(fresh, "track")
    call(fresh, "track", "unpruned", prune=False)
    for table in ("t", "unpruned"):
        fresh.execute(f"UPDATE {table} SET twin = id % 2, status = id % 2")
    assert attributes(fresh, function="current") == ["twin"]
    assert sorted(attributes(fresh, "unpruned", "current")) == ["a", "b", "twin"]


@pytest.mark.parametrize("default", ["NULL", "20"])
def test_a_late_column_is_fitted_anew_as_it_fills(fresh, default):
    fresh.execute(f"CREATE TABLE t AS {PLAIN}")
    call(fresh, "track", key="id", decision="class")
    fresh.execute(f"ALTER TABLE t ADD COLUMN temp DOUBLE DEFAULT {default}")
    for change in ("20 WHERE id = 0", "20.01 WHERE id = 1", "10 + (id - 2) * 20 / 37 WHERE id > 1"):
        fresh.execute(f"UPDATE t SET temp = {change}")
    fitted = stored_ledger(fresh).state.fit.attributes[-1]
    assert (fitted.name, fitted.low, fitted.high) == ("temp", 10, 30)
    assert call(fresh, "status")[0]["drift"] == 0
    check_current(fresh, decision="class")


def test_a_counter_joins_once_it_repeats(fresh):
    fresh.execute(f"CREATE TABLE t AS SELECT id AS turn, * FROM ({PLAIN})")
    call(fresh, "track", key="id")
    with batch_only():
        fresh.execute("INSERT INTO t VALUES (45, 40, 0.5, 0.5, 0); DELETE FROM t WHERE id = 3")
    assert stored_ledger(fresh).state.fit.names == ["a", "b"]
    fresh.execute("INSERT INTO t VALUES (7, 41, 0.5, 0.5, 1)")
    assert stored_ledger(fresh).state.fit.names == ["turn", "a", "b"]
    assert last(fresh)["added"] == ["turn"]
    check_current(fresh, decision="class")


def test_a_later_value_cannot_change_the_meaning_of_earlier_ones(fresh):
    fresh.execute(
        "CREATE TABLE t AS SELECT '2.' || (500 + range) x, range // 15 AS class FROM range(30)"
    )
    call(fresh, "track")
    before = call(fresh, "objects")
    fresh.execute("INSERT INTO t VALUES ('2,25', 0)")
    assert "'x'" in call(fresh, "status")[0]["problem"]
    assert call(fresh, "objects") == [row | {"stale": True} for row in before]


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("HUGEINT", "0", "-1"),
        ("DECIMAL(38, 2)", "0", "-0.01"),
        ("VARCHAR COLLATE NOCASE", "'a'", "'A'"),
    ],
)
def test_a_change_that_duckdbs_hash_misses_is_stale(fresh, kind, before, after):
    fresh.execute(f"CREATE TABLE t (id INTEGER, x {kind}, class INTEGER)")
    fresh.execute(
        f"INSERT INTO t SELECT range, if(range < 9, {before}, NULL), range % 2 FROM range(30)"
    )
    call(fresh, "track", mode="deferred")
    fresh.execute(f"UPDATE t SET x = {after} WHERE id = 0")
    assert call(fresh, "current")[0]["stale"]


def test_only_a_change_of_objects_makes_a_small_table_stale(fresh, monkeypatch):
    create_sensors(fresh)
    call(fresh, "track", mode="deferred", exclude=["twin"])
    fresh.execute("UPDATE t SET twin = 0, id = -id; INSERT INTO t (a) VALUES (1)")
    assert not call(fresh, "current")[0]["stale"]
    monkeypatch.setattr(freshness, "_MOST_ROWS_TO_COMPARE", 100)
    assert call(fresh, "current")[0]["stale"] and call(fresh, "status")[0]["stale"]
    assert call(fresh, "refresh")[0]["note"] == "Nothing has changed."
    monkeypatch.delattr(freshness, "TableDiff")
    assert not call(fresh, "current")[0]["stale"]


def test_immediate_mode_has_its_price(tracked):
    tracked.execute("CREATE TABLE u AS FROM t")
    for statement in (
        "MERGE INTO t USING (SELECT 1 AS id) USING (id) WHEN MATCHED THEN DELETE",
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t DROP COLUMN a",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "ALTER TABLE t ALTER a SET NOT NULL",
        "WITH gone AS (DELETE FROM u RETURNING *) INSERT INTO t FROM gone",
    ):
        with pytest.raises(duckdb.Error):
            tracked.execute(statement)
    duckrough.unregister(tracked)
    with pytest.raises(duckdb.CatalogException, match="__rough_"):
        tracked.execute("INSERT INTO t FROM t")


def test_the_note_warns_of_a_foreign_key(fresh):
    fresh.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a DOUBLE, b DOUBLE, class INTEGER)")
    fresh.execute(f"INSERT INTO t {PLAIN}; CREATE TABLE other AS FROM t")
    fresh.execute(
        "CREATE TABLE child (parent INTEGER REFERENCES t (id)); INSERT INTO child VALUES (1)"
    )
    assert "foreign key" not in call(fresh, "track", "other")[0]["note"]
    assert "foreign key" in call(fresh, "track")[0]["note"]
    with pytest.raises(duckdb.ConstraintException):
        fresh.execute("UPDATE t SET a = 0 WHERE id = 1")


def test_a_reader_works_in_a_lateral_join(fresh):
    create_sensors(fresh)
    duckrough.track(fresh, "t")
    counted = fresh.sql(
        "SELECT count(*) FROM range(3) AS outside, "
        "LATERAL (FROM rough_objects('t') WHERE neighbors % 3 = outside.range)"
    )
    assert counted.fetchall() == [(300,)]


def test_later_dates_are_read_in_the_fitted_format(fresh):
    fresh.execute(
        "CREATE TABLE t AS "
        "SELECT strftime(DATE '2024-01-01' + 3 * range::INTEGER, '%d/%m/%Y') AS day, "
        "(range / 7)::TEXT AS x, range // 15 AS class FROM range(30)"
    )
    call(fresh, "track", attributes=["day", "x"], delta=0.001)
    with batch_only():
        fresh.execute("INSERT INTO t VALUES ('04/01/2024', (1 / 7)::TEXT, 0)")
    assert call(fresh, "objects")[-1]["neighbors"] == 2
    for column_name, row in (("day", "'01/25/2024', '0'"), ("x", "'25/01/2024', '25/01/2024'")):
        fresh.execute(f"BEGIN; INSERT INTO t VALUES ({row}, 0)")
        assert f"'{column_name}'" in call(fresh, "status")[0]["problem"]
        fresh.rollback()
