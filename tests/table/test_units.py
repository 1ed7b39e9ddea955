"""Money, percentages and measures are numbers. Names and codes with digits are not."""

import pytest

import duckrough
from duckrough.table import pool
from tests.support import call, column, refusal
from tests.table.test_roles import described, table
from tests.table.test_written_values import rules_hold, written

AMOUNT = "((range % 41 - 8) * 61.25)::DOUBLE"
POINT = "format('{:,.2f}', x)"
COMMA = f"translate({POINT}, ',.', '.,')"
FORMS = {
    "$": f"if(x < 0, '-$', '$') || ltrim({POINT}, '-')",
    "US$": f"'US$' || {POINT}",
    "R$": f"'R$ ' || {COMMA}",
    "EUR": f"'EUR ' || {POINT}",
    "kr": f"'kr. ' || {COMMA}",
    "Rs": f"'Rs.' || {POINT}",
    "R": f"'R' || {POINT}",
    "€": f"{COMMA} || chr(160) || '€'",
    "£": "CASE sign(x) WHEN 0 THEN ' £ -  ' WHEN 1 THEN ' £ ' || x ELSE ' £ (' || -x || ')' END",
    "%": "x || '%'",
    "kmpl": "x || ' kmpl'",
    "kg": "x || 'kg'",
    "°C": "x || ' °C'",
    "m2": "x || ' m2'",
    "sq ft": "x || ' sq ft'",
    "metres": "x || if(x = 61.25, ' metre', ' metres')",
}


@pytest.mark.parametrize("unit", FORMS)
def test_numbers_with_one_unit(con, unit):
    written(con, AMOUNT, FORMS[unit])
    row = described(con)
    assert (row["role"], row["minimum"], row["maximum"], row["missing"]) == (
        "numeric",
        -490,
        1960,
        0,
    )
    assert f"the unit '{unit}'" in row["reason"]
    assert rules_hold(con)
    labels = {}
    for source in ("t", "clean"):
        expression = call(con, "cuts", source)[0]["expression"]
        labels[source] = con.sql(f"SELECT {expression} FROM {source}").fetchall()
    assert labels["t"] == labels["clean"]


@pytest.mark.parametrize("unit", ["$", "R$", "%"])
def test_as_the_decision(con, unit):
    written(con, AMOUNT, FORMS[unit])
    options = {"decision": "x", "decision_kind": "number"}
    estimates = column(call(con, "predict", **options), "estimate")
    assert estimates == column(call(con, "predict", "clean", **options), "estimate")
    assert f"unit is '{unit}'" in described(con, decision="x")["reason"]


def test_a_price_is_a_number_without_being_told(con):
    con.execute(
        "CREATE TABLE t AS SELECT range % 90 AS a, '$' || a * 3 || '.50' AS x FROM range(900)"
    )
    row = call(con, "predict", decision="x")[40]
    assert (row["decision"], row["estimate"]) == ("$120.50", pytest.approx(120.5, abs=3))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["5%", "10%"], (5, 10)),
        (["36 months", "60 months"], (36, 60)),
        (["$1,200", "$35,000"], (1200, 35000)),
        (["$3.459", "$3.999"], (3.459, 3.999)),
        (["950 €", "1.200 €"], (950, 1200)),
        (["€950", "€1,200"], (950, 1200)),
        (["12.5", "$40"], (12.5, 40)),
        (["0", "74 bhp"], (0, 74)),
        (["₹999", "₹1,23,456"], (999, 123456)),
        (["($3.50)", "$7"], (-3.5, 7)),
    ],
)
def test_few_amounts(con, values, expected):
    table(con, f"{values}[range % 2 + 1] AS x")
    assert (described(con)["minimum"], described(con)["maximum"]) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("'Store ' || n", "'Q' || n", "'R' || n", "'TOP ' || n", "'RM' || n + 100"),
        *("n || ['A', 'B'][n % 2 + 1]", "n % 3 + 3 || 'G'", "n + 3 || 'th'"),
        *("n || [' Elm Road', ' High Street'][n % 2 + 1]", "'10.0.0.' || n", "'1.12.' || n + 10"),
        *("n % 12 + 1 || [' AM', ' PM'][n // 21 + 1]", "n + 1980 || [' May', ' June'][n % 2 + 1]"),
        *("lpad((n * 700)::VARCHAR, 5, '0')", "if(n = 3, 'NA', '0' || n + 1000)"),
        *("if(n = 3, 'K1A 0B1', '0' || n + 1000)", "['1 year', '6 months'][n % 2 + 1]"),
        "['-', '1'][n % 2 + 1]",
    ],
)
def test_names_and_codes_stay_categories(con, text):
    con.execute(
        f"CREATE TABLE t AS SELECT {text} AS x, n % 2 AS y "
        "FROM (SELECT range % 40 AS n FROM range(200))"
    )
    assert described(con)["role"] == "categorical"


def test_padded_codes_are_classes_and_one_slip_is_not_a_code(con):
    table(con, "if(range = 7, '007', (range * 3)::VARCHAR) AS x")
    assert described(con)["role"] == "numeric"
    table(con, "range % 30 AS x", rows=600, decision="'0' || range % 30 + 100")
    assert call(con, "predict")[3]["predicted"] == "0103"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("range || if(range = 9, ' lb', ' kg')", "two units, as in '0 kg' and '9 lb'"),
        ("if(range = 9, '€', '$') || range", "two units, as in '$0' and '€9'"),
        ("'$' || range || if(range = 9, 'M', 'k')", "two units"),
        ("range || if(range = 9, '', '%')", "with a unit and without, as in '0%' and '9'"),
        ("if(range = 9, 'call', '$' || range)", "but also 'call'"),
        ("'Rp ' || range + 1 || '.000'", "point may mark decimals or thousands"),
    ],
)
def test_unclear_amounts_are_refused(con, text, words):
    table(con, f"{text} AS x")
    assert words in refusal(con)
    message = refusal(con, "select", decision="x")
    assert words in message
    assert "decision_kind := 'class'" in message


def test_one_error_lists_all_unreadable_columns(con):
    table(
        con,
        "if(range = 9, 'x', range::VARCHAR) AS a, range || if(range = 9, ' g', ' kg') AS b, "
        "'1,' || range + 100 AS c, if(range = 9, '€', '$') || range AS price",
    )
    for message in (refusal(con), refusal(con, "select", decision="price")):
        assert "4 columns cannot be read" in message
        assert all(f"column '{name}'" in message for name in ("a", "b", "c", "price"))


@pytest.mark.parametrize("distinct", [3, 40])
@pytest.mark.parametrize("gap", ["-", "—", ".", "#DIV/0!"])
def test_a_dash_among_numbers_is_missing(con, distinct, gap):
    written(con, f"range % {distinct}", "x::VARCHAR")
    con.execute("UPDATE t SET x = ? WHERE rowid = 5", [gap])
    assert (described(con)["role"], described(con)["missing"]) == ("numeric", 1)
    assert rules_hold(con)
    assert len(call(con, "approximation", decision="x")) == distinct


@pytest.mark.parametrize("form", ["%H.%M.%S", "%d/%m/%Y %H.%M.%S"])
def test_times_with_points(con, form):
    written(con, "TIMESTAMP '2024-03-21' + to_hours(range % 24)", f"strftime(x, '{form}')")
    assert "temporal" in described(con)["reason"]
    row = described(con, attributes=["x"])
    assert row["maximum"] - row["minimum"] == 23 * 3600


def test_the_range_of_a_pool_counts_amounts(con, monkeypatch):
    monkeypatch.setattr(pool, "capacity", lambda *_: 400)
    written(con, "if(range = 4000, 99, range % 2) + 0.5", "'Rs.' || x", 9000)
    options = {"sample": 50, "measure": "fuzzy", "attributes": ["x"]}
    # The classes are 1 apart in a range of 99, which only one row shows.
    assert call(con, "reduct", **options)[0]["score"] == pytest.approx(1 - 0.5 / 99, abs=0.002)


def test_a_tracked_table_keeps_its_unit(tmp_path):
    path = str(tmp_path / "plant.duckdb")
    with duckrough.connect(path) as con:
        table(con, "range % 30 || ' kg' AS x")
        duckrough.track(con, "t", mode="deferred")
    with duckrough.connect(path) as con:
        con.execute("INSERT INTO t VALUES ('12.5 kg', 1, 1)")
        duckrough.refresh(con, "t")
        assert call(con, "status")[0]["objects"] == 61
        con.execute("UPDATE t SET x = replace(x, 'kg', 'lb')")
        assert "has had the unit 'kg'" in refusal(con, "refresh")
