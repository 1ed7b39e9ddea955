"""Fill values, the code NA, and markers that are stated."""

import numpy as np
import pytest

import duckrough
from tests.support import call, create, refusal

SIZE = 400


def readings(seed=0):
    random = np.random.default_rng(seed)
    temp = random.normal(20, 4, SIZE).round(1)
    return temp, np.where(temp > 22, "hot", "ok")


def with_value(numbers, value, every=10):
    return np.where(np.arange(len(numbers)) % every == 3, value, numbers)


def described(con, **options):
    return {row["name"]: row for row in call(con, "columns", **options)}


def decided(con, **options):
    rules = call(con, "rules", certain=True, **options)
    cases = " ".join(f"WHEN {rule['condition']} THEN '{rule['decision']}'" for rule in rules)
    return con.sql(f"SELECT avg((CASE {cases} END = class)::INTEGER) FROM t").fetchall()[0][0]


@pytest.mark.parametrize(
    ("fill", "kind"),
    [
        *((fill, "DOUBLE") for fill in (9999, -9999, -200, -7999, -32768, 65535, -999.25, 1e20)),
        (-99.9, "FLOAT"),
        (999.9, "DECIMAL(5,1)"),
        (-999, "INTEGER"),
        (-999, "VARCHAR"),
    ],
)
def test_a_fill_value_reads_as_null(con, fill, kind):
    temp, state = readings()
    create(con, {"temp": with_value(temp, fill), "class": with_value(state, "dead")})
    con.execute(f"ALTER TABLE t ALTER temp TYPE {kind}")
    row, score = described(con)["temp"], call(con, "score")
    assert row["reason"].endswith(f"fill value {fill}")
    assert (row["missing"], row["maximum"] < 40, row["minimum"] > 0) == (SIZE / 10, True, True)
    assert kind == "INTEGER" or decided(con) == 1
    con.execute("UPDATE t SET temp = NULL WHERE class = 'dead'")
    assert call(con, "score") == score


def test_several_fill_values_in_one_column(con):
    temp, state = readings()
    temp[:9] = [-9999, 998, 999] * 3
    create(con, {"temp": temp, "class": state})
    assert described(con)["temp"]["reason"].endswith("-9999 or 998 or 999")


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, *range(1000, 1010)],
        [*range(-10, 11)] * 2,
        [9999, *range(20)],
        [1234, 1234, *range(20)],
        [9.99, 14.99, 99.99] * 2,
        [0, 999] * 3,
        [*range(18, 100)] * 2,
        [1, 10, 100, 1000, 4000, 9999, 9999],
        [*range(256)] * 2,
    ],
    ids=["zero", "scale", "once", "outlier", "prices", "two", "ages", "skewed", "pixels"],
)
def test_other_values_stay(con, values):
    create(con, {"x": np.array(values, float), "class": np.arange(len(values)) % 2})
    assert described(con, attributes=["x"])["x"]["missing"] == 0


def test_a_fill_value_is_missing_at_the_end_of_other_columns(con):
    temp, state = readings()
    wide = np.linspace(100, 2000, SIZE)
    columns = {"temp": with_value(temp, -200), "wide": with_value(wide, -200, SIZE)}
    create(
        con,
        columns
        | {
            "inside": with_value(wide - 1000, -200),
            "end": np.arange(SIZE) // 2 - 200,
            "class": state,
        },
    )
    missing = {name: row["missing"] for name, row in described(con).items()}
    assert missing == {"temp": 40, "wide": 1, "inside": 0, "end": 0, "class": 0}
    assert described(con, attributes=["wide"])["wide"]["missing"] == 1


def test_a_fill_value_in_a_number_to_predict(con):
    temp, _ = readings()
    create(con, {"x": temp + np.arange(SIZE) % 2 / 10, "y": with_value(temp, -9999)})
    rows = call(con, "validate", decision="y", independent=True)
    assert {row["objects"] for row in rows} == {0.9 * SIZE}
    assert max(row["r2"] or 0 for row in rows) > 0.9


def test_a_sample_has_no_fill_value_in_its_range(con):
    con.execute(
        """CREATE TABLE t AS SELECT if(range % 9 = 0, -9999, range % 101) AS x, x > 50 AS class
        FROM range(100100)"""
    )
    (step,) = call(con, "reduct", sample=200, delta=0.001)
    assert step["score"] == step["full_score"] == 0


@pytest.mark.parametrize(
    ("words", "missing"),
    [
        (["NA", "EMEA", "APAC"], 0),
        (["NA", "DE", "FR", "N/A"], 1),
        (["NA", "Europe", "Asia", ""], 1),
        (["NA", "Europe", "Asia", None], 1),
        (["NA", "Europe", "Asia"], 1),
        (["NA", "M", "F"], 1),
        (["NA", "YES", "NO"], 1),
        (["NA", "1.5", "2.5", ""], 2),
        (["NA", None], 2),
    ],
)
def test_na_among_codes_or_beside_blanks(con, words, missing):
    create(
        con,
        {
            "x": words * 2,
            "z": [0] * len(words) + [1] * len(words),
            "class": ["a", "b"] * len(words),
        },
    )
    row = described(con)["x"]
    assert row["missing"] == 2 * missing
    is_category = missing < sum(word in ("NA", "N/A", "", None) for word in words)
    assert ("'NA' counts as a category" in row["reason"]) == is_category


def test_rows_with_only_na_are_objects_and_it_names_a_group(con):
    regions = ["NA", "EU", "AS", "AF"] * 30
    create(
        con,
        {
            "region": regions,
            "x": [None, 1, 2, 3] * 30,
            "class": [str(word == "NA") for word in regions],
        },
    )
    assert described(con)["region"]["skipped_rows"] == 0
    assert decided(con, attributes=["region"]) == 1
    con.execute("UPDATE t SET x = rowid % 7")
    assert described(con, groups="region")["region"]["use"] == "groups"


def test_stated_markers_replace_the_guesses(con):
    temp, state = readings()
    columns = {
        "filled": with_value(temp, 9999),
        "zero": with_value(temp, 0),
        "text": with_value(with_value(temp.astype(str), "Offline"), "NA", 8),
        "word": with_value(with_value(state, "?"), " offline", 8),
        "class": with_value(state, "offline", SIZE),
    }
    create(con, columns)
    options = {"missing_values": [0, "OFFLINE"]}
    missing = {name: row["missing"] for name, row in described(con, **options).items()}
    assert missing == {"filled": 0, "zero": 39, "text": 79, "word": 49, "class": 1}
    assert described(con, missing_values=[], exclude=["text"])["filled"]["maximum"] == 9999
    assert "a list of texts or numbers" in refusal(con, "columns", missing_values=[True])


def test_a_model_reads_later_rows_with_the_markers_of_its_source(con):
    temp, state = readings()
    region = with_value(np.array(["", "EU"] * (SIZE // 2)), "NA", 8)
    state = with_value(with_value(state, "dead"), "far", 8)
    create(con, {"temp": with_value(temp, 9999), "region": region, "class": state})
    duckrough.fit(con, "t", "m", independent=True)
    con.execute("CREATE TABLE later AS FROM (VALUES (9999, 'EU'), (20, 'NA')) AS v(temp, region)")
    assert duckrough.apply(con, "later", "m").select("predicted").fetchall() == [
        ("dead",),
        ("far",),
    ]


def test_drift_reads_both_sides_with_the_baselines_markers(con):
    _, state = readings()
    region = np.where(state == "hot", "NA", "Europe")
    create(con, {"region": with_value(region, "", SIZE), "class": state}, "earlier")
    create(con, {"region": region, "class": state})
    assert {row["verdict"] for row in call(con, "drift", baseline="earlier")} == {None}


def test_a_tracked_table_keeps_its_markers(con):
    temp, state = readings()
    create(con, {"temp": with_value(temp, -1), "class": state})
    duckrough.track(con, "t", missing_values=[-1])
    con.execute("INSERT INTO t VALUES (-1, 'hot'), (21, 'ok')")
    tracked = sorted(row["neighbors"] for row in call(con, "objects"))
    assert tracked == sorted(row["neighbors"] for row in call(con, "granules", missing_values=[-1]))
