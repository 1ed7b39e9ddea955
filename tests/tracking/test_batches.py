"""A write reads only its batch, stores little, and works among other triggers and settings."""

import json
import subprocess
import sys

import numpy as np
import pytest

import duckrough
from duckrough.store import edits
from duckrough.tracking import cache
from duckrough.tracking.reduct import excerpt, ledger, lookup, storing
from tests.support import call, column, create_sensors
from tests.tracking.checks import PLAIN, batch_only, check_current, forget, located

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


def stored_rows(con, name):
    return con.sql(f"SELECT count(*) FROM __rough.{name}").fetchall()[0][0]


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


def test_after_a_rollback_the_stored_rows_are_loaded_but_not_the_table(plain, fed):
    plain.execute(f"BEGIN; {WRITES[2]}; ROLLBACK")
    fed.clear()
    plain.execute(WRITES[0])
    assert {part for part, _ in fed} == {"objects", "counts", "new"}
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
    sent = [chunk for part, chunk in fed if part in ("new", "old", "table")]
    read = {name for chunk in sent for name in chunk.type["row"].type.names}
    assert read == {"a", "b", "class", "__rough_nothing"}


@pytest.mark.parametrize(
    ("rows", "is_new_process"), [(3, False), (3, True), (2500, False), (2500, True)]
)
def test_a_users_row_trigger_refreshes_each_row_once(plain, monkeypatch, rows, is_new_process):
    monkeypatch.setattr(excerpt, "_LARGEST_SHARE", 1)
    if is_new_process:
        forget(plain)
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


@pytest.mark.parametrize("is_new_process", [False, True])
def test_two_refreshes_in_one_statement(plain, monkeypatch, is_new_process):
    monkeypatch.setattr(excerpt, "_LARGEST_SHARE", 1)
    plain.execute("CREATE TABLE mirror AS FROM t")
    call(plain, "track", "mirror", **OPTIONS)
    plain.execute("""
        CREATE TRIGGER copying AFTER INSERT ON t REFERENCING NEW TABLE AS added
        FOR EACH STATEMENT INSERT INTO mirror FROM added
    """)
    for table in ("t", "mirror") if is_new_process else ():
        forget(plain, table)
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
def test_no_setting_hinders_a_refresh(fresh, monkeypatch, setting, method):
    monkeypatch.setattr(excerpt, "_LARGEST_SHARE", 1)
    fresh.execute(
        f"CREATE TABLE t AS SELECT a > 0.5 AS high, 'k' || id % 3 AS kind, * FROM ({PLAIN})"
    )
    fresh.execute(f"SET {setting}")
    call(fresh, "track", method=method, key="id")
    forget(fresh)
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
        forget(con)
    with duckrough.connect(tmp_path / "plant.duckdb", config={"memory_limit": limit}) as con:
        con.execute(f"INSERT INTO t VALUES (-1, '', {'0.5, ' * 16} true)")
        assert call(con, "history")[-1]["objects"] == rows + 1
        # A new attribute makes the refresh store all rows anew.
        con.execute("ALTER TABLE t ADD COLUMN late BOOLEAN")
        con.execute(f"INSERT INTO t VALUES (-2, '', {'0.5, ' * 16} true, true)")
        assert call(con, "history")[-1]["objects"] == rows + 2


def test_a_write_appends_increments_until_they_are_added_up(fresh, monkeypatch):
    monkeypatch.setattr(storing, "_FEWEST_INCREMENTS", 0)
    create_sensors(fresh, rows=200)
    call(fresh, "track", key="id", exclude=["twin"], tolerance=0.1)
    first, sizes = fresh.sql("SELECT rowid, * FROM __rough.objects").fetchall(), []
    for turn in range(40):
        fresh.execute(f"INSERT INTO t SELECT * REPLACE (-id AS id) FROM t WHERE id = {turn + 1}")
        sizes.append(stored_rows(fresh, "counts") - stored_rows(fresh, "objects"))
    assert sizes[0] > 1
    assert 0 in sizes and 150 < max(sizes) <= 240
    assert fresh.sql("SELECT rowid, * FROM __rough.objects").fetchall()[:200] == first
    check_current(fresh)


def scanned(plan):
    """The table and the number of rows of each scan in a profile."""
    if isinstance(plan, dict) and "rows_scanned" in plan:
        yield plan.get("extra_info", {}).get("Table", ""), plan["rows_scanned"]
    for part in plan.values() if isinstance(plan, dict) else plan if isinstance(plan, list) else ():
        yield from scanned(part)


def test_a_write_that_needs_no_stored_rows_ends_their_scans_at_once(fresh, tmp_path):
    create_sensors(fresh, rows=30_000)
    call(fresh, "track", delta=0.001, exclude=["twin"], tolerance=0.1)
    fresh.execute(f"SET enable_profiling = 'json'; SET profiling_output = '{tmp_path}/plan.json'")
    fresh.execute("INSERT INTO t VALUES (-1, 0.5, 0, 0.5, 'ok')")
    scans = scanned(json.loads((tmp_path / "plan.json").read_text()))
    sizes = [rows for table, rows in scans if table.endswith(("objects", "counts"))]
    assert len(sizes) == 4 and max(sizes) < 5000


def test_only_the_second_write_of_a_process_builds_an_index(plain, monkeypatch):
    monkeypatch.setattr(lookup, "_MOST_UNINDEXED", 0)
    with monkeypatch.context() as patch:
        patch.delattr(lookup, "NearbyPoints")
        plain.execute(WRITES[0])
    check_current(plain, decision="class")
    monkeypatch.delattr(lookup, "Sieve")
    plain.execute(WRITES[1])
    check_current(plain, decision="class")


def test_rows_are_stored_whole_in_several_chunks(plain, monkeypatch):
    monkeypatch.setattr(edits, "_ROW_GROUP", 8)
    plain.execute("UPDATE t SET a = b, class = if(id % 9 = 0, NULL, class)")
    check_current(plain, decision="class")
    call(plain, "rebuild")
    check_current(plain, decision="class")


def test_a_write_takes_the_index_where_the_sieve_gives_up(plain, monkeypatch):
    monkeypatch.setattr(lookup.Sieve, "near", lambda *_: None)
    for write in WRITES:
        plain.execute(write)
    check_current(plain, decision="class")


def test_rows_and_words_that_are_gone_do_not_pile_up_in_memory(fresh, monkeypatch):
    monkeypatch.setattr(ledger, "_SLACK", 0)
    create_sensors(fresh, rows=60)
    fresh.execute("ALTER TABLE t ADD COLUMN kind VARCHAR; UPDATE t SET kind = 'k' || id // 2")
    call(fresh, "track", decision="status")
    table_id, sizes = located(fresh).entry.table_id, []
    for turn in range(16):
        rows = "id < 20" if turn < 8 else "true"
        fresh.execute(f"UPDATE t SET kind = 'new{turn}.' || id // 2 WHERE {rows}")
        if table_id in cache._kept:
            held = cache._kept[table_id][1]
            sizes += len(held.rows), len(held.state.fit.attributes[-1].vocabulary)
    assert len(sizes) > 16 and max(sizes) <= 120
    check_current(fresh)


def test_the_cache_keeps_its_bound(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    for table, size in enumerate((100, 100, 100)):
        cache.keep(table, 1, np.zeros(size, np.uint8))
    assert [cache.take(table, 1) is None for table in range(3)] == [True, False, False]
    cache.keep(0, 1, np.zeros(999, np.uint8))
    assert cache.take(0, 2) is None


FIRST_WRITE = """
import sys, duckrough
with duckrough.connect(sys.argv[1]) as con:
    con.execute("INSERT INTO t FROM t LIMIT 40")
print(*sorted({"numba.np.linalg", "pyarrow.dataset"} & sys.modules.keys()))
"""


def test_a_new_process_loads_no_compiler_for_its_write(tmp_path):
    with duckrough.connect(tmp_path / "plant.duckdb") as con:
        create_sensors(con)
        call(con, "track", key="id")
    command = [sys.executable, "-c", FIRST_WRITE, tmp_path / "plant.duckdb"]
    # The first may have to compile.
    assert any(not subprocess.check_output(command, text=True).split() for _ in range(2))
    with duckrough.connect(tmp_path / "plant.duckdb") as con:
        check_current(con)
