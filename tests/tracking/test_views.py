"""What plain DuckDB reads of the stored state, and what it must no longer find there."""

import duckdb
import pytest

import duckrough
from tests.support import call, column, create_sensors, refusal
from tests.tracking.checks import batch_only, check_current, check_views, forget

SECRETS = ("Ada Lovelace", "rare disease", "odd class", "0.4242", "only note")
PATIENTS = """
    CREATE TABLE t AS
    SELECT 'p' || range AS name, range % 7 / 7 AS dose, 'k' || range % 3 AS kind,
        NULL::VARCHAR AS note, 'c' || range % 2 AS status
    FROM range(40)
    UNION ALL VALUES ('Ada Lovelace', 0.4242, 'rare disease', 'only note', 'odd class')
"""
OPTIONS = {"key": "name", "scale": "none", "missing": "match"}


def everything_stored(con):
    tables = con.sql(
        "SELECT schema_name || '.' || table_name FROM duckdb_tables() WHERE schema_name <> 'main'"
    )
    return str([con.sql(f"FROM {name}").fetchall() for (name,) in tables.fetchall()])


@pytest.mark.parametrize("alias", ["plant", "other name", "rough"])
def test_plain_duckdb_reads_the_views_under_any_alias(tmp_path, alias):
    with duckrough.connect(tmp_path / "plant.duckdb") as con:
        create_sensors(con)
        con.execute("CALL rough_track('t', key := 'id'); INSERT INTO t FROM t LIMIT 9")
        expected = {
            name: [
                ('"main"."t"', *(cell for key, cell in row.items() if key != "stale"))
                for row in call(con, name)
            ]
            for name in ("current", "history", "objects")
        }
    with duckrough.connect() as other:  # Its own tables of the same names must not show.
        create_sensors(other, rows=50)
        call(other, "track")
        duckrough.unregister(other)
        other.execute(f"ATTACH '{tmp_path}/plant.duckdb' AS \"{alias}\" (READ_ONLY)")
        other.execute("SET default_order = 'DESC'")
        found = {name: other.sql(f'FROM "{alias}".rough.{name}').fetchall() for name in expected}
    assert sorted(found.pop("objects")) == sorted(expected.pop("objects"))
    assert found == expected


def test_classes_that_a_collation_would_merge_stay_apart(fresh):
    fresh.execute("CREATE TABLE t AS SELECT 1 AS x, if(range < 3, 'a', 'A') AS y FROM range(10)")
    assert call(fresh, "track")[0]["attributes"] == []
    fresh.execute("SET default_collation = 'nocase'")
    check_views(fresh)


def test_a_users_own_table_keeps_the_name_of_a_view(fresh):
    create_sensors(fresh)
    fresh.execute("CREATE SCHEMA rough; CREATE VIEW rough.history AS SELECT 42")
    call(fresh, "track")
    check_views(fresh, functions=("current", "objects"))
    call(fresh, "untrack")
    views = fresh.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()
    assert (views, fresh.sql("FROM rough.history").fetchall()) == ([("history",)], [(42,)])


@pytest.mark.parametrize("mode", ["immediate", "deferred"])
@pytest.mark.parametrize(
    "write",
    [
        "DELETE FROM t WHERE name = 'Ada Lovelace'",
        "UPDATE t SET name = 'x', dose = 0, kind = NULL, note = NULL, status = 'c0' "
        "WHERE note IS NOT NULL",
        "TRUNCATE t",
    ],
)
def test_a_deleted_row_leaves_nothing(fresh, mode, write):
    fresh.execute(PATIENTS)
    call(fresh, "track", mode=mode, **OPTIONS)
    fresh.execute("INSERT INTO t VALUES ('near', 0.42, NULL, NULL, 'c1')")
    call(fresh, "refresh")
    assert all(secret in everything_stored(fresh) for secret in SECRETS[:-1])
    fresh.execute(write)
    if mode == "deferred":
        call(fresh, "refresh")
    assert not [secret for secret in SECRETS if secret in everything_stored(fresh)]


@pytest.mark.parametrize("by", ["connect", "its refresh", "another refresh"])
def test_a_dropped_table_leaves_only_its_history(tmp_path, by):
    con = duckrough.connect(tmp_path / "plant.duckdb")
    con.execute(f"{PATIENTS}; CREATE TABLE kept AS FROM t WHERE note IS NULL")
    for table in ("t", "kept"):
        call(con, "track", table, **OPTIONS)
    history = call(con, "history")
    con.execute("DROP TABLE t")
    if by == "connect":
        con.close()
        con = duckrough.connect(tmp_path / "plant.duckdb")
    elif by == "its refresh":
        assert "no table or view" in refusal(con, "refresh")
    else:
        call(con, "refresh", "kept")
    with con:
        assert not [secret for secret in SECRETS if secret in everything_stored(con)]
        assert (call(con, "objects"), call(con, "history")) == ([], history)
        check_current(con, "kept", key="name")
        con.execute(f"{PATIENTS}; CALL rough_refresh('t')")
        assert call(con, "history")[-1]["action"] == "rebuilt"
        check_current(con, key="name")


def test_awkward_words_and_keys_survive_an_export(fresh, tmp_path):
    fresh.execute("""
        CREATE TABLE t AS
        SELECT ['', NULL, 'é"'][range % 3 + 1] AS name, if(range = 3, NULL, range / 7) AS x,
            ['a, b', '[x]', 'it''s', NULL, '\\'][range % 5 + 1] AS kind, 'k' || range % 4 AS sort,
            ['NULL', 'y'][range % 2 + 1] AS status
        FROM range(60)
    """)
    call(fresh, "track", key="name")
    objects = call(fresh, "objects")
    fresh.execute(f"EXPORT DATABASE '{tmp_path}/export'")
    with duckdb.connect() as con:
        con.execute(f"IMPORT DATABASE '{tmp_path}/export'")
        duckrough.register(con)
        forget(con)
        assert call(con, "refresh")[0]["note"] == "Nothing has changed."
        assert call(con, "objects") == objects
        check_views(con)


@pytest.mark.parametrize("missing", ["value", "match"])
def test_many_rows_of_words_and_gaps_are_stored_and_loaded_whole(fresh, missing):
    fresh.execute("""
        CREATE TABLE feed AS
        SELECT range AS id, if(range % 997 = 0, NULL, hash(range) % 1000 / 1000) AS a,
            if(range % 89 = 0, NULL, 'a longer word ' || range % 31) AS kind,
            'k' || range % 3 AS sort,
            hash(range, 1) % 1000 / 1000 AS b, if(range % 53 = 0, NULL, a > b)::TEXT AS status
        FROM range(40000);
        CREATE TABLE t AS FROM feed LIMIT 39000
    """)
    options = f"key := 'id', scale := 'none', delta := 0.02, missing := '{missing}'"
    fresh.execute(f"CALL rough_track('t', {options})")
    for write in ("INSERT INTO t FROM feed OFFSET 39000", "DELETE FROM t WHERE id % 100 = 1"):
        forget(fresh)
        with batch_only():
            fresh.execute(write)
    assert column(call(fresh, "history"), "action") == ["built", "folded", "folded"]
    reduct = column(call(fresh, "current"), "attribute")
    for prefix, only in (("", ""), ("reduct_", f", attributes := {reduct}")):
        counts = f"{prefix}neighbors, {prefix}same_class, {prefix}entropy_term"
        stored = fresh.sql(f"SELECT key, decision, {counts} FROM rough.objects").fetchall()
        anew = fresh.sql(
            "SELECT key, decision, neighbors, same_class, entropy_term "
            f"FROM rough_granules('t', {options}{only})"
        )
        assert sorted(stored) == sorted(anew.fetchall())
