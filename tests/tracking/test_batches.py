"""A write reads only its batch, stores little, and works among other triggers and settings."""

import numpy as np
import pytest

import duckrough
from duckrough.tracking import cache
from duckrough.tracking.visit import Visit
from tests.support import call, column, create_sensors
from tests.tracking.checks import PLAIN, batch_only, check_current, stored_ledger

OPTIONS = {"scale": "none", "key": "id"}
WRITES = [
    "INSERT INTO t VALUES (50, 0.1, 0.2, 1), (51, 0.1, 0.2, 0)",
    "UPDATE t SET a = a + 0.1 WHERE id IN (3, 4)",
    "DELETE FROM t WHERE id IN (5, 50)",
]


@pytest.fixture
def plain(fresh):
    fresh.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a DOUBLE, b DOUBLE, class INTEGER)")
    fresh.execute(f"INSERT INTO t {PLAIN}")
    call(fresh, "track", **OPTIONS)
    return fresh


@pytest.fixture
def fed(monkeypatch):
    """The chunks that SQL has sent, with the name of their part."""
    chunks, feed = [], Visit.feed
    monkeypatch.setattr(Visit, "feed", lambda *sent: chunks.append(sent[1:]) or feed(*sent))
    return chunks


def log_bytes(con):
    return con.sql("SELECT sum(octet_length(data)) FROM __rough.log").fetchall()[0][0]


def test_sql_sends_only_the_batch(plain, fed):
    plain.begin()
    for write in (
        *WRITES,
        "INSERT OR REPLACE INTO t VALUES (51, 0.9, 0.2, 0), (52, 0.3, 0.3, 0), (7, 0, 0, 0)",
        "INSERT INTO t VALUES (8, 1, 1, 1) ON CONFLICT DO UPDATE SET a = 0.45",
    ):
        plain.execute(write)
    plain.commit()
    sent = sorted((part, len(chunk)) for part, chunk in fed)
    assert sent == [("new", 1), ("new", 2), ("new", 2), ("new", 3), ("old", 2), ("old", 2)]
    check_current(plain, decision="class")


def test_after_a_rollback_the_log_is_loaded_but_not_the_table(plain, fed):
    plain.execute(f"BEGIN; {WRITES[2]}; ROLLBACK")
    fed.clear()
    plain.execute(WRITES[0])
    assert {part for part, _ in fed} == {"log", "new"}
    check_current(plain, decision="class")


def test_an_upsert_on_another_key_is_found(fresh):
    fresh.execute(f"CREATE TABLE t AS {PLAIN}; CREATE UNIQUE INDEX ON_ID ON t (id)")
    call(fresh, "track", scale="none")
    fresh.execute("INSERT OR REPLACE INTO t SELECT 5, a, b, class FROM t WHERE id = 8")
    check_current(fresh, decision="class")


def test_columns_that_cannot_be_attributes_are_not_read(fresh, fed):
    fresh.execute(f"CREATE TABLE t AS SELECT 'x' AS note, now() AS seen, * FROM ({PLAIN})")
    call(fresh, "track", exclude=["NOTE"])
    with batch_only():
        fresh.execute("INSERT INTO t FROM t LIMIT 1; UPDATE t SET note = 'y' WHERE id = 9")
    read = {name for part, chunk in fed if part != "log" for name in chunk.type["row"].type.names}
    assert read == {"a", "b", "class", "__rough_nothing"}


@pytest.mark.parametrize("rows", [3, 2500])
def test_a_users_row_trigger_folds_each_row_once(plain, rows):
    plain.execute(f"""
        CREATE TABLE staging AS FROM t LIMIT 0;
        CREATE TRIGGER forward AFTER INSERT ON staging FOR EACH ROW
        INSERT INTO t VALUES (new.id, new.a, new.b, new.class);
        INSERT INTO staging SELECT 40 + range, 0.1 * range, 0.2, 1 FROM range({rows})
    """)
    assert column(call(plain, "history"), "objects") == [40, 40 + rows]
    assert call(plain, "refresh")[0]["note"] == "Nothing has changed."
    if rows < 100:
        check_current(plain, decision="class")
    call(plain, "untrack")
    plain.execute("INSERT INTO staging VALUES (-1, 0, 0, 0)")
    assert call(plain, "track")[0]["objects"] == 41 + rows


def test_two_folds_in_one_statement(plain):
    plain.execute("CREATE TABLE mirror AS FROM t")
    call(plain, "track", "mirror", **OPTIONS)
    plain.execute("""
        CREATE TRIGGER copying AFTER INSERT ON t REFERENCING NEW TABLE AS added
        FOR EACH STATEMENT INSERT INTO mirror FROM added
    """)
    plain.execute(WRITES[0])
    for table in ("t", "mirror"):
        assert call(plain, "status", table)[0]["objects"] == 42
        check_current(plain, table, decision="class")


@pytest.mark.parametrize("method", ["reduct", "select"])
@pytest.mark.parametrize(
    "setting",
    [
        "arrow_output_version = '1.4'",
        "arrow_output_version = '1.5'; SET produce_arrow_string_view = true",
        "arrow_lossless_conversion = true",
        "arrow_large_buffer_size = true",
        "default_order = 'desc'",
        "preserve_insertion_order = false",
    ],
)
def test_no_setting_hinders_a_fold(fresh, setting, method):
    fresh.execute(
        f"CREATE TABLE t AS SELECT a > 0.5 AS high, 'k' || id % 3 AS kind, * FROM ({PLAIN})"
    )
    fresh.execute(f"SET {setting}")
    call(fresh, "track", method=method, key="id")
    cache.forget(fresh.sql("SELECT table_id FROM __rough.heads").fetchall()[0][0])
    fresh.execute("INSERT INTO t FROM t WHERE id < 3; UPDATE t SET high = NOT high WHERE id = 9")
    assert column(call(fresh, "history"), "objects") == [40, 43, 43]
    (status,) = call(fresh, "status")
    assert (status["stale"], status["problem"]) == (False, None)


@pytest.mark.parametrize(
    ("rows", "extra", "limit"),
    [(100_000, "''", "32MB"), (5_000, "repeat(md5(id::TEXT), 320)", "64MB")],
)
def test_a_write_needs_little_of_duckdbs_memory(tmp_path, rows, extra, limit):
    with duckrough.connect(tmp_path / "plant.duckdb") as con:
        cells = ", ".join(f"hash(id, {at}) % 9973 / 9973 AS x{at}" for at in range(16))
        con.execute(
            f"CREATE TABLE t AS SELECT range AS id, {extra} AS note, {cells}, x0 > 0.5 AS class "
            f"FROM range({rows})"
        )
        call(con, "track", exclude=["note"], delta=0.03)
        cache.forget(con.sql("SELECT table_id FROM __rough.heads").fetchall()[0][0])
    with duckrough.connect(tmp_path / "plant.duckdb", config={"memory_limit": limit}) as con:
        con.execute(f"INSERT INTO t VALUES (-1, '', {'0.5, ' * 16} true)")
        assert call(con, "history")[-1]["objects"] == rows + 1
        # A new attribute makes the fold store all rows anew.
        con.execute("ALTER TABLE t ADD COLUMN late BOOLEAN")
        con.execute(f"INSERT INTO t VALUES (-2, '', {'0.5, ' * 16} true, true)")
        assert call(con, "history")[-1]["objects"] == rows + 2


def test_a_row_adds_only_its_own_words_to_the_log(fresh):
    fresh.execute(
        "CREATE TABLE t AS SELECT 'word' || range // 2 AS kind, range // 2 % 2 AS class "
        "FROM range(40000)"
    )
    call(fresh, "track")
    before = log_bytes(fresh)
    fresh.execute("INSERT INTO t VALUES ('novel', 0)")
    assert 0 < log_bytes(fresh) - before < 1000


def test_neither_the_log_nor_its_words_pile_up(fresh):
    create_sensors(fresh, rows=60)
    fresh.execute("ALTER TABLE t ADD COLUMN kind VARCHAR; UPDATE t SET kind = 'k' || id // 2")
    call(fresh, "track", decision="status")
    first = log_bytes(fresh)
    for turn in range(40):
        fresh.execute(f"UPDATE t SET kind = 'new{turn}' WHERE id // 2 = {turn % 5}")
        assert log_bytes(fresh) <= 2.2 * first
    assert len(stored_ledger(fresh).state.fit.attributes[-1].vocabulary) < 45
    check_current(fresh)


def test_the_cache_keeps_its_bound(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    for table, size in enumerate((100, 100, 100)):
        cache.keep(table, 1, np.zeros(size, np.uint8))
    assert [cache.take(table, 1) is None for table in range(3)] == [True, False, False]
    cache.keep(0, 1, np.zeros(999, np.uint8))
    assert cache.take(0, 2) is None
