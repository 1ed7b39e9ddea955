"""A database that the release wrote opens whole, and goes on working."""

import gzip
import json

import duckdb
import pytest

import duckrough
from duckrough.tracking.store import Store
from tests.release import record
from tests.support import call
from tests.tracking.checks import batch_only, check_current, stored_ledger

STORED = json.loads((record.FOLDER / "e2bdc0d.json").read_text())["format 1"]
CLEAN = (
    "* REPLACE (nullif(colour, 'NA') AS colour, "
    "replace(written, ',', '.')::DOUBLE AS written, flag::TEXT AS flag)"
)


@pytest.fixture
def path(tmp_path):
    packed = (record.FOLDER / "format1.duckdb.gz").read_bytes()
    (tmp_path / "plant.duckdb").write_bytes(gzip.decompress(packed))
    return tmp_path / "plant.duckdb"


def answers(con):
    return {query: record.answer(con, query) for query in STORED}


def versions(con):
    return {row for (row,) in con.sql("SELECT format_version FROM rough.tracked_tables").fetchall()}


def write_to_live(con):
    con.execute("INSERT INTO live FROM feed WHERE id BETWEEN 220 AND 259")
    con.execute("UPDATE live SET c = 1 WHERE id = 1; DELETE FROM live WHERE id = 2")
    changes = [(row["inserted"], row["deleted"]) for row in call(con, "history", "live")]
    assert changes[4:] == [(39, 0), (1, 1), (0, 1)]
    assert call(con, "status", "live")[0]["stale"] is False


def test_it_opens_read_only(path):
    with duckrough.connect(path, read_only=True) as con:
        assert answers(con) == STORED
        assert call(con, "status", "damaged")[0]["stale"]


def test_its_stored_macros_answer_on_a_cursor(path):
    with duckrough.connect(path, read_only=True) as con, con.cursor() as cursor:
        assert answers(cursor) == STORED
        for function in ("reduct", "columns", "select", "rank"):
            assert call(cursor, function, "live") == call(con, function, "live")


def test_its_stored_triggers_fold_until_a_command_migrates(path, fresh):
    fresh.execute(f"ATTACH '{path}'; USE plant")
    write_to_live(fresh)
    assert versions(fresh) == {1}
    before = answers(fresh)
    assert call(fresh, "refresh", "live")[0]["note"] == "Nothing has changed."
    assert (versions(fresh), answers(fresh)) == ({2}, before)
    check_current(fresh, "live", columns=CLEAN)


def test_connecting_migrates_and_changes_no_answer(path):
    with duckrough.connect(path) as con:
        assert (versions(con), answers(con)) == ({2}, STORED)
        assert not con.sql("FROM duckdb_triggers() WHERE trigger_name ^@ 'rough_v1'").fetchall()
        with batch_only():
            con.execute("BEGIN; DELETE FROM live WHERE id = 2; ROLLBACK")
        write_to_live(con)
        check_current(con, "live", columns=CLEAN)


def test_a_migration_that_fails_leaves_format_1_whole(path, monkeypatch):
    def fail(*_):
        raise duckdb.IOException("the disk is full")

    monkeypatch.setattr(Store, "create_triggers", fail)
    with duckrough.connect(path) as con:
        assert (versions(con), answers(con)) == ({1}, STORED)
        assert not con.sql("FROM duckdb_schemas() WHERE schema_name = '__rough'").fetchall()
        write_to_live(con)


def test_a_refresh_repairs_what_the_release_damaged(path):
    with duckrough.connect(path) as con:
        assert call(con, "status", "damaged")[0]["stale"]
        assert call(con, "refresh", "damaged")[0]["objects"] == 43
        con.execute("INSERT INTO staging SELECT 50 + range, 0.3, 0.2, 0 FROM range(2)")
        check_current(con, "damaged", "class")


@pytest.mark.parametrize("is_migrated", [False, True])
def test_old_values_keep_their_decimal_mark(path, fresh, is_migrated):
    fresh.execute(f"ATTACH '{path}'; USE plant")
    if is_migrated:
        duckrough.register(fresh)
    fresh.execute("INSERT INTO points VALUES ('2,25', 0); DELETE FROM commas WHERE x = '2,25'")
    assert "'x'" in call(fresh, "status", "points")[0]["problem"]
    latest = call(fresh, "history", "commas")[-1]
    assert (latest["inserted"], latest["deleted"]) == (0, 1)


def test_an_attribute_that_is_now_taken_for_an_index_stays_one(path):
    with duckdb.connect(path) as con:
        con.execute("""
            ALTER TABLE nightly RENAME a TO "Unnamed: 0";
            UPDATE rough.tracked_tables SET state = replace(state, '"a"', '"Unnamed: 0"')
            WHERE contains(table_name, 'nightly')
        """)
    with duckrough.connect(path) as con:
        assert call(con, "refresh", "nightly")[0]["note"] == "Nothing has changed."
        assert "Unnamed: 0" in stored_ledger(con, "nightly").state.fit.names
