"""Negatives, dates and codes as people write them get the role of the clean column."""

import pytest

from duckrough.table import pool
from tests.support import attributes, call, refusal
from tests.table.test_roles import described, table

NUMBER = "(range % 41 - 20) * 61.25"
NEGATIVES = {
    "brackets": "if(x < 0, '(' || -x || ')', x::VARCHAR)",
    "trailing minus": "abs(x) || if(x < 0, '-', ' ')",
    "thousands": "format(if(x < 0, '({:,.2f})', '{:,.2f}'), abs(x)::DOUBLE)",
    "decimal comma": "replace(abs(x)::VARCHAR, '.', ',') || if(x < 0, '−', '')",
}
DAY = "TIMESTAMP '2024-03-01 09:30:00' + to_days((range % 30 * 3)::INTEGER)"
DATE_FORMATS = [
    *("%d %B %Y", "%B %-d, %Y", "%d-%b-%y", "%d%b%Y", "%d.%m.%Y", "%m/%d/%y", "%Y/%m/%d"),
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%-m/%-d/%Y %I:%M %p"),
]


def written(con, value, text, rows=120):
    """`clean` has the values in their type, and `t` as text."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE clean AS
        SELECT {value} AS x, range % 7 AS other, x > median(x) OVER () AS y FROM range({rows});
        CREATE TABLE t AS SELECT * REPLACE ({text} AS x) FROM clean"""
    )


def rules_hold(con, **options):
    first = call(con, "rules", **options)[0]
    counted = con.sql(f"SELECT count(*) FROM t WHERE {first['condition']}").fetchall()
    return "x" in first["condition"] and counted == [(first["support"],)]


@pytest.mark.parametrize("form", NEGATIVES)
def test_negatives_of_accounts(con, form):
    written(con, NUMBER, NEGATIVES[form])
    assert (described(con)["minimum"], described(con)["maximum"]) == (-1225, 1225)
    assert call(con, "granules") == call(con, "granules", "clean")
    assert rules_hold(con)


def test_the_range_of_a_pool_counts_such_negatives(con, monkeypatch):
    monkeypatch.setattr(pool, "capacity", lambda *_: 400)
    written(con, "if(range = 4000, -99, range % 2) + 0.5", NEGATIVES["brackets"], 9000)
    options = {"sample": 50, "measure": "fuzzy", "attributes": ["x"]}
    assert call(con, "reduct", **options) == call(con, "reduct", "clean", **options)


def test_bracketed_codes_and_amounts(con):
    table(con, "'(' || range % 4 || ')' AS x")
    assert described(con)["role"] == "categorical"
    table(con, "if(range % 2 = 0, '($' || range || '.50)', '$' || range) AS x")
    assert (described(con)["minimum"], described(con)["maximum"]) == (-58.5, 59)


@pytest.mark.parametrize("form", DATE_FORMATS)
def test_dates_as_text_are_temporal(con, form):
    written(con, DAY, f"strftime(x, '{form}')")
    assert "temporal" in described(con)["reason"]
    named = {"attributes": ["x", "other"]}
    assert call(con, "granules", **named) == call(con, "granules", "clean", **named)
    assert rules_hold(con, **named)


@pytest.mark.parametrize(
    "text",
    [
        "range % 28 + 1 || '. März 2024'",
        "'Friday, March ' || range % 9 + 4 || 'th, 2024'",
        "'2024年3月' || range % 28 + 1 || '日'",
        "'10:' || range % 30 + 10 || ':00'",
        "if(range = 5, 'unknown', range % 28 + 1 || ' March 2024')",
    ],
)
def test_a_last_column_of_dates_is_no_decision(con, text):
    con.execute(f"CREATE TABLE t AS SELECT range % 2 AS a, a AS y, {text} AS x FROM range(90)")
    assert [(row["attribute"], row["decision"]) for row in call(con, "reduct")] == [("a", "y")]


@pytest.mark.parametrize("text", ["'1.2.' || range % 9", "'1:' || range % 3 + 1 || '0'", "'May'"])
def test_what_only_resembles_a_date(con, text):
    table(con, f"if(range = 0, NULL, {text}) AS x")
    assert described(con)["role"] == "categorical"


def test_dates_that_read_two_ways_are_refused_as_an_attribute(con):
    table(con, "range % 12 + 1 || '/' || range % 5 + 1 || '/2024' AS x")
    assert "could be swapped" in refusal(con, attributes=["x"])
    assert described(con, categorical=["x"])["role"] == "categorical"


@pytest.mark.parametrize(("distinct", "chosen"), [(177, False), (161, False), (160, True)])
def test_a_code_that_is_over_nine_tenths_distinct(con, distinct, chosen):
    table(con, f"'lot-' || range % {distinct} AS x", rows=178)
    assert ("x" in attributes(con)) == chosen


@pytest.mark.parametrize("text", [*list(NEGATIVES.values())[:2], "format('{:+d}', x)"])
def test_a_few_signed_whole_numbers_are_no_codes(con, text):
    written(con, "range % 7 - 3", text)
    assert (described(con)["minimum"], described(con)["maximum"]) == (-3, 3)
    assert call(con, "granules", delta=0.2) == call(con, "granules", "clean", delta=0.2)


@pytest.mark.parametrize("text", ["(x - 3)::VARCHAR", "'+' || x", "'(' || x || ')'"])
def test_a_few_whole_numbers_that_are_written_alike_are_codes(con, text):
    written(con, "range % 7 + 1", text)
    assert described(con)["role"] == "categorical"
