"""The pool against its definition, and what a single scan allows."""

import gc

import numpy as np
import pyarrow as pa
import pytest

from duckrough.database.bridge import pools
from duckrough.options import parse_options
from duckrough.sql.names import columns_of
from duckrough.table import pool
from tests.support import attributes, call, create_sensors, refusal

CAPACITY = 400


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    monkeypatch.setattr(pool, "capacity", lambda *_: CAPACITY)


def hashes_of(size):
    """Of distinct rows."""
    return np.arange(size, dtype=np.uint64)


def priorities(size, seed):
    return pool.Priorities(seed).of(hashes_of(size))


def pooled(columns, types, batch, **options):
    rows = pa.table(columns).to_struct_array().combine_chunks()
    filling = pool.Pool(types, parse_options(options))
    for start in range(0, len(rows), batch):
        part = rows[start : start + batch]
        filling.add(part, start + np.arange(len(part)), hashes_of(len(rows))[start : start + batch])
    return filling.source()


@pytest.mark.parametrize("batch", [7, 401, 2048, 9000])
def test_it_is_the_lowest_priorities_overall_and_in_each_class(batch):
    random = np.random.default_rng(batch)
    x = random.normal(size=9000)
    y = random.choice(["p", "q", "rare", "rarer", "?"], 9000, p=[0.6, 0.278, 0.02, 0.002, 0.1])
    source = pooled({"x": x, "y": y}, ["DOUBLE", "VARCHAR"], batch, seed=3)
    by_priority = [row for row in np.argsort(priorities(9000, 3)) if y[row] != "?"]
    expected = set(by_priority[:CAPACITY])
    for name in set(y):
        expected.update([row for row in by_priority if y[row] == name][:50])
    population, rows = source.population, sorted(expected)
    assert population.positions.tolist() == rows
    assert source.columns[0].cells.to_pylist() == x[rows].tolist()
    assert population.ranges[0].tolist() == [x[y != "?"].min(), x[y != "?"].max()]
    for name in ("p", "q", "rare", "rarer"):
        assert population.weights()[y[rows] == name].sum() == pytest.approx((y == name).sum())


def test_priorities_favour_no_part_and_no_period_of_the_source():
    drawn = np.argsort(priorities(160_000, 0))[:16_000]
    for groups in (drawn // 10_000, drawn % 16):
        assert np.abs(np.bincount(groups) - 1000).max() < 130


@pytest.mark.parametrize(("values", "kind"), [(9000, None), (100, None), (5, "number")])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_decision_that_may_be_a_number_is_one_stratum(values, kind, as_text):
    y = np.arange(9000) % values + 0.5
    columns, types = {"y": y.astype(str) if as_text else y}, ["VARCHAR" if as_text else "DOUBLE"]
    population = pooled(columns, types, 500, decision_kind=kind).population
    assert population.positions.tolist() == sorted(np.argsort(priorities(9000, 0))[:400])
    assert set(population.weights()) == {9000 / CAPACITY}


def test_each_copy_of_a_row_is_drawn_by_itself():
    rows, drawn = np.arange(60_000, dtype=np.uint64) % 6, pool.Priorities(0)
    found = np.concatenate([drawn.of(part) for part in np.split(rows, 60)])
    assert len(set(found)) == len(rows)
    assert np.abs(np.bincount(rows[np.argsort(found)[:6000]].astype(int)) - 1000).max() < 130


def test_the_pool_follows_the_rows_and_not_their_order(con):
    create_sensors(con, rows=5000)
    con.execute("CREATE OR REPLACE TEMP VIEW turned AS FROM t ORDER BY id DESC")
    assert call(con, "select", "turned") == call(con, "select")


def test_the_decision_is_guessed_as_on_all_rows(con):
    con.execute(
        """CREATE TABLE t AS SELECT range % 5 AS x, range % 3 AS early,
            if(range < 7000, NULL, range % 5 > 2) AS late FROM range(9000)"""
    )
    assert call(con, "reduct", sample=50)[0]["decision"] == "late"
    con.execute("ALTER TABLE t ALTER late TYPE VARCHAR USING coalesce(late::VARCHAR, 'NA')")
    assert "decision :=" in refusal(con, sample=50)
    con.execute("UPDATE t SET late = NULL")
    assert "no row has a value" in refusal(con, sample=50, decision="late")


@pytest.mark.parametrize("rows", [300, 9000])
@pytest.mark.parametrize("part", ["USING SAMPLE 50% (bernoulli)", "WHERE random() < 0.5"])
def test_a_view_whose_rows_differ_from_scan_to_scan(con, rows, part):
    """DuckDB cannot seed rows that differ, so the table is one whose answer every draw shows."""
    create_sensors(con, rows=rows)
    view = f"""SELECT round(a) AS x, round(b) AS y, if(x + y > 1, 'high', 'low') AS level
        FROM t {part}"""
    con.execute(f"CREATE OR REPLACE TEMP VIEW part AS {view}")
    assert sorted(attributes(con, "part", "select")) == ["x", "y"]
    reduct = call(con, "reduct", "part", delta=0.0, measure="dependency")
    assert sorted(row["attribute"] for row in reduct) == ["x", "y"]
    assert reduct[-1]["score"] == 1  # Only if each decision stays with its own row.


@pytest.mark.parametrize("option", ["seed", "max_attributes"])
def test_a_lateral_join_gives_each_call_its_pool_and_leaves_none(con, option):
    create_sensors(con, rows=5000)
    pools._fillings._values.clear()
    lateral = f"""SELECT n, max(score) FROM (VALUES (1), (2), (3)) v(n),
        rough_reduct('t', sample := 90, {option} := n) GROUP BY n ORDER BY n"""
    assert con.sql(lateral).fetchall() == [
        (n, call(con, "reduct", sample=90, **{option: n})[0]["score"]) for n in (1, 2, 3)
    ]
    gc.collect()
    assert not pools._fillings._values


def test_a_lateral_join_may_ask_for_the_same_rows_in_several_vectors(con):
    create_sensors(con, rows=20)
    lateral = """SELECT count(*) FROM range(2100),
        rough_score('t', measure := 'entropy', delta := range / 1e4)"""
    assert con.sql(lateral).fetchall() == [(2100,)]


def test_ranges_of_decimals_and_times_are_those_of_all_rows(con):
    con.execute(
        """CREATE TABLE t AS SELECT (range % 2 + (range = 7)::INTEGER * 99)::DECIMAL(9, 2) AS x,
            DATE '2020-01-01' + x::INTEGER AS day, range % 2 AS y FROM range(9000)"""
    )
    # The classes are 1 apart in a range of 100, which only one row shows.
    for name in ("x", "day"):
        (row,) = call(con, "reduct", sample=50, measure="fuzzy", attributes=[name])
        assert row["score"] == pytest.approx(0.01)


def test_column_types_are_those_that_sql_gives_one_by_one(con):
    con.execute(
        """CREATE TABLE t AS SELECT 1.5 AS "a ""b,", 'x'::ENUM('x', 'it''s, ") ') AS "select",
            {'q (w': [1.25], 'v': MAP {1: 'a'}} AS "é'", 'a' COLLATE NOCASE AS c, now() AS "(t",
            count(*) EXPORT_STATE AS state"""
    )
    row_type, types = con.sql(
        "SELECT typeof(row_of_t), [UNPACK(typeof(COLUMNS(*)))] FROM t AS row_of_t"
    ).fetchall()[0]
    assert columns_of(row_type) == {"names": con.sql("FROM t").columns, "types": types}
