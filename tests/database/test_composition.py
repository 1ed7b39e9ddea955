"""The functions behave like tables, wherever their source is."""

import re
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import duckrough
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.sql.names import identifier, name_parts
from tests.support import ROOT, attributes, call, column, create_sensors
from tests.tracking.checks import check_current

ANSWER = ["a", "b", "twin"]
NAMES = "SELECT list(attribute ORDER BY attribute) FROM"


def names(con, source="'t'"):
    return con.execute(
        f"{NAMES} rough_reduct({source}, prune := false, keep := ['twin', 'a'])"
    ).fetchall()[0][0]


def test_join_cte_view_and_ctas(fresh):
    create_sensors(fresh)
    chosen = attributes(fresh)
    joined = """SELECT name FROM rough_reduct('t') JOIN rough_columns('t')
        ON name = attribute ORDER BY step"""
    assert fresh.sql(joined).fetchall() == [(name,) for name in chosen]
    cte = """WITH input AS (SELECT b AS delta, status AS source FROM t)
        SELECT attribute FROM rough_reduct('input')"""
    assert fresh.sql(cte).fetchall() == [("delta",)]
    fresh.execute("CREATE VIEW v AS FROM rough_reduct('t'); CREATE TABLE saved AS FROM v")
    fresh.execute("UPDATE t SET b = 0")
    assert fresh.sql("SELECT attribute FROM saved").fetchall() == [(name,) for name in chosen]
    assert ("b",) not in fresh.sql("SELECT attribute FROM v").fetchall()


def test_prepared_statement_and_lateral_delta(con):
    create_sensors(con)
    con.execute("PREPARE p AS SELECT max(score) FROM rough_reduct('t', delta := $1)")
    expected = [(delta, call(con, "reduct", delta=delta)[0]["score"]) for delta in (0.1, 0.3)]
    assert [
        (delta, con.execute(f"EXECUTE p({delta})").fetchall()[0][0]) for delta in (0.1, 0.3)
    ] == expected
    lateral = """SELECT d::DOUBLE, max(score) FROM (VALUES (0.1), (0.3)) v(d),
        rough_reduct('t', delta := d) GROUP BY d ORDER BY d"""
    assert con.sql(lateral).fetchall() == expected


def test_temp_table_dataframe_file_and_uncommitted_rows(fresh, tmp_path):
    create_sensors(fresh)
    fresh.register("frame", fresh.sql("FROM t").df())
    fresh.execute(f"CREATE TEMP TABLE scratch AS FROM t; COPY t TO '{tmp_path}/t.parquet'")
    fresh.execute("BEGIN; CREATE TABLE pending AS FROM t")
    for source in ("frame", "scratch", f"{tmp_path}/t.parquet", "pending"):
        assert call(fresh, "reduct", source) == call(fresh, "reduct")
        assert call(fresh, "reduct", source, sample=100) == call(fresh, "reduct", sample=100)


def test_attached_and_read_only_databases(fresh, tmp_path):
    path = tmp_path / "plant.duckdb"
    with duckdb.connect(path) as plain:
        create_sensors(plain)
    before = path.read_bytes()
    with duckrough.connect(path, read_only=True) as reader:
        assert names(reader) == ANSWER
    fresh.execute(f"ATTACH '{path}' AS plant (READ_ONLY)")
    assert names(fresh, "'plant.t'") == ANSWER
    fresh.execute("USE plant")
    assert names(fresh) == ANSWER
    assert path.read_bytes() == before


@pytest.mark.parametrize("table", ["t", "data", "it's (odd)", '"a.b"', "sub.t"])
def test_the_schema_main_is_not_dropped_from_a_name(fresh, table):
    """`query_table` drops it, and so would read the table in the current schema."""
    fresh.execute("CREATE SCHEMA other; CREATE SCHEMA main.sub; CREATE SCHEMA other.sub")
    for schema in ("main", "other"):
        name = identifier("memory", schema, *name_parts(table))
        fresh.execute(f"CREATE TABLE {name} AS SELECT range AS {schema}_x, range > 4 FROM range(9)")
    fresh.execute("USE other")
    for schema in ("main", "MAIN", '"main"', "memory.main"):
        source = f"{schema}.{table}"
        assert "main_x" in str(call(fresh, "columns", source))
    assert len(call(fresh, "predict", source, new=f"main.{table}", attributes=["main_x"])) == 9


def test_cursors_in_several_threads(con):
    create_sensors(con, rows=5000)

    def ask(delta):
        with con.cursor() as cursor:
            return call(cursor, "reduct", delta=delta)

    deltas = [0.05, 0.1, 0.2] * 5
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, deltas)) == [ask(delta) for delta in deltas]


def test_registering_twice_and_after_the_registering_connection_closed(tmp_path):
    first = duckrough.connect(tmp_path / "plant.duckdb")
    duckrough.register(first)
    create_sensors(first)
    duckrough.track(first, "t")
    with duckdb.connect(tmp_path / "plant.duckdb") as second:
        first.close()
        del first
        assert names(second) == ANSWER
        second.execute("INSERT INTO t FROM t LIMIT 5")
        assert call(second, "status")[0]["objects"] == 305
        with pytest.raises(duckdb.Error, match=r"call duckrough\.register"):
            second.execute("CALL rough_refresh('t')")
        duckrough.register(second)
        assert call(second, "refresh")[0]["objects"] == 305


def test_registering_survives_a_rollback():
    with duckdb.connect() as con:
        create_sensors(con)
        con.begin()
        duckrough.register(con)
        assert names(con) == ANSWER
        con.rollback()
        duckrough.register(con)
        assert names(con) == ANSWER


def test_unregister_leaves_nothing_and_can_be_undone(fresh):
    create_sensors(fresh)
    for _ in range(2):
        duckrough.unregister(fresh)
    assert (
        fresh.sql("FROM duckdb_functions() WHERE contains(function_name, 'rough_')").fetchall()
        == []
    )
    duckrough.register(fresh)
    assert names(fresh) == ANSWER


def test_stored_macros_are_optional_and_outdated_ones_are_replaced(tmp_path):
    stored = "SELECT count(*) FROM duckdb_functions() WHERE database_name = 'plant'"
    with duckdb.connect(tmp_path / "plant.duckdb") as con:
        create_sensors(con)
        duckrough.register(con, store=False)
        assert (names(con), con.sql(stored).fetchall()) == (ANSWER, [(0,)])
        con.execute("CREATE MACRO plant.rough_reduct(source) AS TABLE SELECT '__rough_start'")
        duckrough.register(con)
        assert names(con.cursor()) == ANSWER


def test_works_on_a_file_of_duckdb_1(tmp_path):
    with duckdb.connect() as con:
        con.execute(f"ATTACH '{tmp_path}/old.duckdb' (STORAGE_VERSION 'v1.0.0')")
        create_sensors(con, "old.t")
    with duckrough.connect(tmp_path / "old.duckdb") as con:
        assert names(con.cursor()) == ANSWER
        assert con.sql(
            "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
        ).fetchall() == [("v1.0.0+",)]


@pytest.mark.parametrize(
    "name",
    [
        *("my table", 'say "hi"', "it's", "a.b", "x; DROP TABLE t; --", "传感器"),
        *("${source}", "back\\n\\", "two\nlines"),
    ],
)
def test_names_stay_names(fresh, name):
    create_sensors(fresh)
    fresh.execute(
        f"CREATE TABLE {identifier(name)} AS SELECT a AS {identifier(name)}, status "
        f"AS {identifier(name + '!')} FROM t"
    )
    for sample in (None, 100):
        (row,) = call(
            fresh, "reduct", identifier(name), decision=name + "!", keep=[name], sample=sample
        )
        assert (row["attribute"], row["decision"]) == (name, name + "!")
    assert names(fresh) == ANSWER


def test_columns_may_be_named_like_options(con):
    create_sensors(con)
    expected = [row["score"] for row in call(con, "reduct", sample=100)]
    con.execute(
        "CREATE OR REPLACE TABLE t AS "
        'SELECT a AS "sample", twin AS seed, b AS source, status AS decision FROM t'
    )
    assert [row["score"] for row in call(con, "reduct", sample=100)] == expected


def test_columns_may_have_the_names_that_our_queries_use(fresh):
    texts = [
        path.read_text() for path in (*ROOT.glob("sql/**/*.sql"), *ROOT.glob("duckrough/**/*.py"))
    ]
    own = sorted({name for text in texts for name in re.findall(r"\b__rough_\w+", text)})
    create_sensors(fresh, "sensors")
    copies = ", ".join(f"b + {at} AS {name}" for at, name in enumerate(own))
    fresh.execute(f"CREATE TABLE t AS SELECT a, {copies}, status FROM sensors")
    for wanted in (["a", name] for name in ("__rough_row", "__rough_nothing", "__rough_rowid")):
        scores = column(call(fresh, "reduct", "sensors", attributes=["a", "b"]), "score")
        assert column(call(fresh, "reduct", attributes=wanted), "score") == pytest.approx(scores)
    assert len(call(fresh, "reduct", sample=100)) > 1
    call(fresh, "fit", name="m", attributes=["a", "__rough_row"])
    assert len(call(fresh, "apply", model="m")) == 300
    call(fresh, "track")
    for write in ("INSERT INTO t FROM t LIMIT 9", "UPDATE t SET __rough_nothing = 3 WHERE a < 0.1"):
        fresh.execute(write)
        check_current(fresh)


def test_each_function_has_a_comment(con):
    comments = con.sql(
        "SELECT function_name, comment FROM duckdb_functions() WHERE "
        "starts_with(function_name, 'rough_')"
    )
    assert set(comments.fetchall()) == {
        (function.sql_name, function.description) for function in PUBLIC_FUNCTIONS.values()
    }
