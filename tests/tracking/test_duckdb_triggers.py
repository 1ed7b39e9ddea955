"""What tracking takes from DuckDB without a promise. An upgrade that changes it fails here."""

import threading

import duckdb
import pytest

from duckrough.sql.templates import read_sql
from duckrough.tracking.delivery import Facts
from duckrough.tracking.triggers import FIRST_LOCAL_ROWID


@pytest.fixture
def plain():
    with duckdb.connect() as con:
        con.execute(
            "CREATE TABLE t (id INTEGER PRIMARY KEY, x INTEGER); CREATE TABLE seen (x BIGINT)"
        )
        con.execute("INSERT INTO t SELECT range, 0 FROM range(10)")
        yield con


def after_insert(con, name, query):
    con.execute(
        f"CREATE TRIGGER {name} AFTER INSERT ON t FOR EACH STATEMENT INSERT INTO seen {query}"
    )


def seen(con):
    return sorted(x for (x,) in con.sql("FROM seen").fetchall())


def test_triggers_whose_names_and_ages_agree_fire_in_that_order(plain):
    after_insert(plain, "step_1", "VALUES (1)")
    after_insert(plain, "step_2", "SELECT x + 1 FROM seen")
    plain.execute("INSERT INTO t VALUES (10, 0)")
    assert seen(plain) == [1, 2]


def test_the_rows_of_an_insert_or_upsert_have_local_row_ids(plain):
    after_insert(plain, "noting", f"SELECT id FROM t WHERE rowid >= {FIRST_LOCAL_ROWID}")
    plain.execute("INSERT OR REPLACE INTO t VALUES (3, 1), (10, 1)")
    assert seen(plain) == [3, 10]


def test_later_rows_of_a_transaction_have_higher_row_ids(plain):
    plain.execute("BEGIN; INSERT INTO t VALUES (10, 0), (11, 0); DELETE FROM t WHERE id = 11")
    plain.execute("INSERT INTO t VALUES (12, 0)")
    assert plain.sql("SELECT arg_max(id, rowid) FROM t").fetchall() == [(12,)]


def test_a_false_subquery_skips_the_scan(plain):
    plain.execute("INSERT INTO seen VALUES (0)")
    endless = "SELECT sum(hash(range)) FROM range(1e15::BIGINT) WHERE (SELECT x = 1 FROM seen)"
    stopper = threading.Timer(20, plain.interrupt)
    stopper.start()
    assert plain.sql(endless).fetchall() == [(None,)]
    stopper.cancel()


def test_describe_numbers_the_columns_in_order(plain):
    names = [f"c{index}" for index in range(5000)]
    plain.execute(f"CREATE TABLE wide ({' INTEGER, '.join(names)} INTEGER)")
    facts = read_sql("tracking/facts", source="'wide'", fingerprint="NULL", rows="wide")
    for _ in range(5):  # Threads may take the chunks of 2,048 rows in any order.
        (sent,) = plain.sql(f"SELECT *, '' AS hashing FROM ({facts})").to_arrow_table().to_pylist()
        backwards = {part: sent[part][::-1] for part in ("names", "types", "places")}
        assert list(Facts.of(sent).types) == names
        assert list(Facts.of(sent | backwards).types) == names
