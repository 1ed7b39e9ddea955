"""Keys and dependencies, against a brute force and against GROUP BY."""

import itertools
from functools import partial

import duckdb
import numpy as np
import pytest

from duckrough.cli import main
from duckrough.database.functions import keys as functions
from duckrough.search.keys import dependencies, partitions, referee
from duckrough.sql.inputs import IS_DUCKDB_1
from duckrough.sql.names import identifier, literal
from tests import naive
from tests.support import call, column, create, data_path, needs_reference, refusal
from tests.table.test_types import ALL


def random_table(con, seed):
    """Some columns follow from earlier ones, but for a few rows. Some rows repeat."""
    random = np.random.default_rng(seed)
    size, columns = int(random.choice([12, 60, 300])), []
    for index in range(random.integers(3, 8)):
        cells = random.integers(0, random.choice([1, 2, 3, 6, 20, 4 * size]), size)
        if index > 1 and random.random() < 0.5:
            first, second = random.choice(index, 2)
            derived = (columns[first] + random.integers(2) * columns[second]) % random.integers(
                2, 9
            )
            cells = np.where(random.random(size) < random.choice([0, 0.02]), cells, derived)
        columns.append(cells)
    kinds = [int, lambda cell: f"w{cell}", lambda cell: cell / 2, lambda cell: cell or None]
    named = {
        f"c{index}": list(map(kinds[random.integers(4)], cells.tolist()))
        for index, cells in enumerate(columns)
    }
    create(con, named)
    return list(named), [
        dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)
    ]


@pytest.fixture
def small_steps(monkeypatch):
    """So that a small table is checked a part at a time, and overflows the cache."""
    monkeypatch.setattr(referee, "_FIRST_ROWS", 3)
    monkeypatch.setattr(partitions, "_CACHED_ROWS", 1000)


def count(con, query):
    return len(con.execute(query).fetchall())


@pytest.mark.parametrize("seed", range(60))
def test_all_keys(con, small_steps, seed):
    names, rows = random_table(con, seed)
    percent, max_size = [0, 2, 20][seed % 3], [None, None, 2, 3][seed % 4]
    faults = partial(naive.duplicates, rows)
    expected = naive.minimal_sets(names, faults, percent * len(rows) // 100, max_size)
    options = {"tolerance": percent / 100, "max_attributes": max_size}
    found = call(con, "keys", max_keys=1000, **options)
    assert all(column(found, "complete"))
    if not expected:
        assert len(found) == 1 and "no key" in found[0]["note"]
        return
    assert {tuple(row["attributes"]): row["duplicates"] for row in found} == expected
    for row in found:
        key = row["attributes"]
        assert row["nulls"] == sum(any(own[name] is None for name in key) for own in rows)
        assert (row["query"] is None) == (row["duplicates"] == 0)
    if query := found[0]["query"]:
        values = [[own[name] for name in found[0]["attributes"]] for own in rows]
        assert count(con, query) == sum(values.count(own) > 1 for own in values)
    first = call(con, "keys", max_keys=2, **options)
    assert column(first, "attributes") == column(found, "attributes")[:2]
    assert first[0]["complete"] == (len(found) <= 2)


def follows(known, column, found):
    known = set(known)
    for _ in found:
        known |= {attribute for attribute, given in found if known.issuperset(given)}
    return column in known


@pytest.mark.parametrize("seed", range(60))
def test_all_dependencies(con, small_steps, seed, monkeypatch):
    """With no test of chance, the list implies all that a brute force finds, and has no spare."""
    names, rows = random_table(con, seed)
    percent = [0, 3][seed % 2]
    allowed, holding, wanted = percent * len(rows) // 100, {}, []
    for name in names:
        faults = partial(naive.exceptions, rows, decision=name)
        own = naive.minimal_sets([other for other in names if other != name], faults, allowed, 3)
        own = {
            given: exceptions
            for given, exceptions in own.items()
            if given and naive.duplicates(rows, given) > len(rows) / 10
        }
        holding |= {(name, given): exceptions for given, exceptions in own.items()}
        for given, exceptions in own.items():
            least = min(own[other] for other in own if len(other) <= len(given))
            wanted += [(name, given)] * (len(given) == 1 or exceptions == least)

    def listed():
        found = call(con, "dependencies", tolerance=percent / 100)
        for row in found:
            assert row["exceptions"] == holding[row["attribute"], tuple(row["determined_by"])]
            assert row["exceptions"] == (count(con, row["query"]) if row["query"] else 0)
            assert row["complete"]
        return [(row["attribute"], tuple(row["determined_by"])) for row in found]

    listed()
    monkeypatch.setattr(dependencies.chance, "surprise", lambda *_: np.inf)
    found = listed()
    assert set(found) <= set(wanted)
    assert all(follows(given, name, found) for name, given in wanted)
    for item in found:
        others = [own for own in found if own != item and holding[own] <= holding[item]]
        assert not follows(item[1], item[0], others)


_WORDS = ["'a'", "'A'", "'á'", "'a' || chr(769)", "'a '", "''"]
_FLOATS = ["'0.0'", "'-0.0'", "'nan'", "'-nan'", "'inf'"]
_SPANS = ["'1 month'", "'30 days'", "'720 hours'", "'1 day'", "'0 days'"]
_CLOCKS = ["'12:00:00+01'", "'11:00:00+00'", "'12:00:00+00'"]
_SINCE_DUCKDB_2 = [
    ("STRUCT(a INTERVAL)", [f"{{'a': {cell}}}" for cell in [*_SPANS, "NULL"]]),
    ("VARIANT", ["1::INTEGER", "1::BIGINT", "1.0::DOUBLE", "'1'"]),
]
TRICKY = [
    *((f"VARCHAR COLLATE {name}", _WORDS) for name in ("nocase", "noaccent", "nfc", "de", "c")),
    ("VARCHAR", _WORDS),
    ("FLOAT", _FLOATS),
    ("DOUBLE", _FLOATS),
    ("DOUBLE[]", [f"[{cell}]" for cell in _FLOATS] + ["[]", "[NULL]"]),
    ("INTERVAL", _SPANS),
    ("TIMETZ", _CLOCKS),
    ("TIMESTAMPTZ", [f"'2020-01-01 {cell[1:]}" for cell in _CLOCKS] + ["'infinity'"]),
    ("INTEGER[][]", ["[[1], [2]]", "[[1, 2]]", "[[], [1, 2]]", "[[2], [1]]"]),
    ("MAP(INTEGER, INTEGER)", ["MAP {1: 1, 2: 2}", "MAP {2: 2, 1: 1}"]),
    ("UNION(a INTEGER, b BIGINT)", ["union_value(a := 1)", "union_value(b := 1)"]),
    ("HUGEINT", [str(2**64 + 1), str(2**65 + 2), "0", "1"]),
    *([] if IS_DUCKDB_1 else _SINCE_DUCKDB_2),
    *(
        (kind, list(map(literal, cells)))
        for kind, cells in ALL.items()
        if not (IS_DUCKDB_1 and kind in ("VARIANT", "GEOMETRY"))
    ),
]


def check_like_group_by(con, kind, cells):
    con.execute(f"CREATE OR REPLACE TABLE t (x {kind}, constant INTEGER)")
    for cell in [*cells, cells[0], "NULL", "NULL"]:
        con.execute(f"INSERT INTO t VALUES ({cell}, 1)")
    sizes = [size for (size,) in con.execute("SELECT count(*) FROM t GROUP BY x").fetchall()]
    (row,) = call(con, "keys", tolerance=(sum(sizes) - 1.5) / sum(sizes))
    assert (row["attributes"], row["nulls"]) == (["x"], 2)
    assert row["duplicates"] == sum(sizes) - len(sizes)
    twins = con.execute(f"SELECT count(*) FROM ({row['query']})").fetchall()
    assert twins == [(sum(size for size in sizes if size > 1),)]


@pytest.mark.parametrize(("kind", "cells"), TRICKY, ids=[kind for kind, _ in TRICKY])
def test_values_are_equal_as_in_group_by(con, kind, cells):
    check_like_group_by(con, kind, cells)


@pytest.mark.parametrize(
    "setting",
    [
        "default_collation = 'nocase'",
        "arrow_lossless_conversion = true",
        "arrow_output_version = '1.5'; SET produce_arrow_string_view = true",
    ],
)
def test_under_other_settings(fresh, setting):
    fresh.execute(f"SET {setting}")
    check_like_group_by(fresh, "VARCHAR", _WORDS)
    check_like_group_by(fresh, "VARCHAR[]", [f"[{word}]" for word in _WORDS])
    for kind in ("BOOLEAN", "UUID", "UHUGEINT", "DECIMAL(4,1)"):
        check_like_group_by(fresh, kind, list(map(literal, ALL[kind])))


def test_each_collation_is_noticed(con):
    """The macro ranks a text column only if one of three letters then equals an accented a."""
    for (name,) in con.execute("PRAGMA collations").fetchall():
        probe = f"chr(225) COLLATE {identifier(name)} IN (chr(193), 'a', 'a' || chr(769))"
        assert con.execute(f"SELECT {probe}").fetchall() == [(True,)], name


def create_panel(con):
    """An amount comes first, and is a key by accident. `rate` stands for the day."""
    con.execute(
        """CREATE TABLE t AS SELECT hash(range) % 1000000007 / 100 AS amount,
            1.5 + range // 50 / 8 AS rate, 's' || range % 50 AS store,
            DATE '2024-01-01' + (range // 50)::INTEGER AS day, 'r' || range % 50 % 4 AS region,
            (hash(range + 1e6) % 9)::INTEGER AS visits
        FROM range(5000)"""
    )


@pytest.mark.parametrize("change", ["amount + 1 AS amount", "visits + 1 AS visits", "day AS day"])
def test_the_real_key_comes_first_with_the_rows_that_break_it(con, change):
    create_panel(con)
    first = call(con, "keys", max_keys=1)[0]
    assert (first["attributes"], first["likely"], first["query"]) == (["store", "day"], True, None)
    con.execute(f"INSERT INTO t SELECT * REPLACE ({change}) FROM t WHERE store = 's7' LIMIT 40")
    first = call(con, "keys")[0]
    assert (first["attributes"], first["duplicates"]) == (["store", "day"], 40)
    assert con.sql(first["query"]).select("store").fetchall() == [("s7",)] * 80


def test_a_sparse_key_is_still_likely_with_as_many_copies_as_chance_would_give(con):
    con.execute(
        """CREATE TABLE t AS SELECT hash(range) % 999 AS stock, range // 4 AS part,
            (range // 4 + range % 4 * 50) % 200 AS supplier, hash(range + 1e6) % 9999 / 100 AS cost
        FROM range(16000);
        INSERT INTO t SELECT * REPLACE (cost + 1 AS cost) FROM t LIMIT 100"""
    )
    likely = [row for row in call(con, "keys") if row["likely"]]
    assert [(row["attributes"], row["duplicates"]) for row in likely] == [
        (["part", "supplier"], 100)
    ]


def test_a_column_that_is_made_to_part_the_duplicates_completes_the_key(con):
    con.execute(
        """CREATE TABLE t AS SELECT range % 5000 AS order_id, 1 + range // 5000 AS line,
            hash(range) % 99 AS item, hash(range + 1e6) % 99 AS quantity
        FROM range(5020)"""
    )
    found = [(row["attributes"], row["duplicates"]) for row in call(con, "keys", max_keys=2)]
    assert found == [(["order_id", "line"], 0), (["order_id"], 20)]


@pytest.mark.parametrize(
    ("cell", "is_likely"),
    [
        ("range * 7 % 300 + 1000", True),
        ("range // 8 * 32 + range % 8", True),
        ("DATE '2000-01-01' + to_months(range::INTEGER)", True),
        ("1990 + range / 12", True),
        ("'INV-' || range", True),
        ("md5(range::VARCHAR)::UUID", True),
        ("hash(range) % 1000000000", False),
        ("hash(range) / 7e9", False),
        ("(hash(range) % 1000000000 / 100)::DECIMAL(12, 2)::VARCHAR", False),
        ("translate(hash(range)::VARCHAR, '0123456789', 'abcde fghi')", False),
    ],
)
def test_one_column_is_likely_by_its_values(con, cell, is_likely):
    con.execute(f"CREATE TABLE t AS SELECT {cell} AS x FROM range(300)")
    assert column(call(con, "keys"), "likely") == [is_likely]


@pytest.mark.parametrize(("name", "place"), [("rownames", 1), ("sale_id", 0)])
def test_a_count_of_the_rows_comes_after_what_they_are(con, name, place):
    con.execute(f"CREATE TABLE t AS SELECT n AS {name}, n // 20 a, n % 20 b FROM range(400) r(n)")
    assert column(call(con, "keys"), "attributes").index([name]) == place


@pytest.mark.parametrize("seed", range(12))
def test_independent_columns_have_no_likely_key_and_no_dependency(con, seed):
    random = np.random.default_rng(seed)
    size = int(random.choice([40, 400, 4000]))
    draws = [
        lambda: random.integers(0, random.choice([2, 5, 30, size, 60 * size]), size),
        lambda: random.zipf(random.choice([1.2, 2, 6]), size),
        lambda: random.normal(size=size).round(random.choice([1, 3, 9])),
        lambda: np.where(random.random(size) < 0.06, 0, random.random(size)),
    ]
    create(con, {f"c{index}": draws[random.integers(4)]() for index in range(8)})
    assert not any(column(call(con, "keys", max_keys=1000), "likely"))
    assert call(con, "dependencies") == []


def test_dependencies_and_their_exceptions(con):
    create_panel(con)
    con.execute("UPDATE t SET region = 'r9' WHERE store = 's3' AND day < '2024-01-04'")
    found = call(con, "dependencies")
    assert [(row["attribute"], row["determined_by"], row["exceptions"]) for row in found] == [
        ("rate", ["day"], 0),
        ("day", ["rate"], 0),
        ("region", ["store"], 3),
    ]
    assert con.sql(found[2]["query"]).select("region").fetchall() == [("r9",)] * 3
    assert call(con, "dependencies", decision="REGION", attributes=["store"])[0]["exceptions"] == 3
    assert call(con, "dependencies", decision="region", tolerance=0) == []
    assert call(con, "dependencies", exclude=["store", "rate"]) == []


@needs_reference
def test_flights(con):
    columns = ["flight_date", "sched_dep_time", "hour", "minute", "carrier", "flight", "origin"]
    flights = partial(call, con, source=data_path("business/flights"), attributes=columns)
    assert flights("keys")[0]["attributes"] == ["flight_date", "carrier", "flight", "origin"]
    for name in ("hour", "minute"):
        assert column(flights("dependencies", decision=name), "determined_by") == [
            ["sched_dep_time"]
        ]


def test_names_stay_names_in_a_query(con):
    table, store, zone = "x'; DROP TABLE t; --", 'it\'s "a", b', "Alike"
    con.execute(
        f"""CREATE TABLE {identifier(table)} AS SELECT range % 200 AS {identifier(store)},
            range % 2000 // 200 AS "select", if(range = 5, 9, range % 4) AS {zone}
        FROM range(2001)"""
    )
    (key,) = call(con, "keys", identifier(table))
    (dependency,) = call(con, "dependencies", identifier(table))
    assert con.execute(key["query"]).fetchall() == [(0, 0, 0)] * 2
    assert con.execute(dependency["query"]).fetchall() == [(5, 0, 9)]


@pytest.fixture
def report(tmp_path):
    """DuckDB alone would read it otherwise."""
    path = tmp_path / "it's.csv"
    lines = [f"#{min(row, 198)};{row},5" for row in range(200)]
    path.write_text("\n".join(["Sales of March", "", "ticket;amount", *lines]))
    return str(path)


def test_a_query_reads_a_file_as_the_function_did(con, report):
    query = call(con, "keys", report)[0]["query"]
    assert column(duckdb.sql(query).to_arrow_table().to_pylist(), "ticket") == ["#198"] * 2


def test_files_that_were_joined_with_their_headers_are_refused(con, tmp_path):
    (tmp_path / "both.csv").write_text("day,sold\n1,5\n2,7\n" * 2)
    assert "repeated header" in refusal(con, "keys", str(tmp_path / "both.csv"))


def test_the_command_fails_on_duplicates_of_the_first_key(report, capsys):
    assert main(["keys", report]) == 0
    assert "\n[1] SELECT * FROM" in capsys.readouterr().out
    assert main(["keys", report, "--fail-on-duplicates"]) == 3
    assert main(["keys", report, "--fail-on-duplicates", "--exclude", "ticket"]) == 0
    flags = ["--attributes", "ticket", "--tolerance", "0"]
    assert main(["keys", report, "--fail-on-duplicates", *flags]) == 3


def test_a_table_without_a_key_says_why(con):
    con.execute("CREATE TABLE t AS SELECT range % 5 AS a, range % 4 AS b FROM range(30)")
    (row,) = call(con, "keys")
    assert (row["attributes"], row["duplicates"], row["likely"]) == (["a", "b"], 10, False)
    assert "rows repeat (10 of 30)" in row["note"] and count(con, row["query"]) == 20
    assert "raise max_attributes" in call(con, "keys", tolerance=0.5, max_attributes=1)[0]["note"]
    assert "the limit is 29" in refusal(con, "keys", max_objects=29)
    assert "no such column" in refusal(con, "dependencies", decision="c")
    assert "no column is left" in refusal(con, "keys", exclude=["a", "b"])
    con.execute("DELETE FROM t WHERE rowid > 0")
    assert column(call(con, "keys"), "attributes") == [[]]
    assert call(con, "dependencies") == []


@pytest.mark.parametrize("function", ["keys", "dependencies"])
def test_when_time_runs_out(con, function, monkeypatch):
    """Each look at the clock takes a millisecond."""
    random, ticks = np.random.default_rng(0), itertools.count()
    create(con, {f"c{index}": random.integers(0, 9, 300) for index in range(60)})
    monkeypatch.setattr(functions, "start_clock", lambda: lambda: next(ticks) / 1000)
    found = call(con, function, max_seconds=2)
    assert found and not any(column(found, "complete")) and next(ticks) < 2000
    if function == "keys":
        rows = con.table("t").to_arrow_table().to_pylist()
        assert all(naive.duplicates(rows, row["attributes"]) == row["duplicates"] for row in found)
    assert "raise max_seconds" in call(con, function, max_seconds=1e-9)[0]["note"]
