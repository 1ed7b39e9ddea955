"""Whole numbers that are codes, and those that only look like it."""

import numpy as np
import pytest

from duckrough.sklearn import RoughPointsRegressor
from tests.support import attributes, call, column, create

SIZE = 3000


def pupils():
    random, codes = np.random.default_rng(0), 200
    school, (hours, idle, error) = random.integers(0, codes, SIZE), random.normal(size=(3, SIZE))
    mark = random.normal(size=codes)[school] + hours / 2 + error / 2
    return {"school": school, "hours": hours, "idle": idle, "mark": mark}


def claim(con, source="t", **options):
    row = call(con, "validate", source, decision="mark", folds=3, **options)[-1]
    return row["held_out"], row["r2"]


def is_category(con, **options):
    call(con, "fit", name="m", decision="mark", **options)
    (row,) = con.sql("FROM rough_sql('t', model := 'm')").df().expression
    return " IN (" in row


@pytest.mark.parametrize(
    "code", ["school", "school::DOUBLE", "10007 + 37 * school * school", "nullif(school, 3)"]
)
def test_a_code_predicts_as_the_same_code_in_text_does(con, code):
    create(con, pupils(), "plain")
    con.execute(f"CREATE TABLE t AS SELECT * REPLACE ({code} AS school) FROM plain")
    con.execute("CREATE TABLE words AS SELECT * REPLACE ('s' || school AS school) FROM t")
    held_out, score = claim(con)
    assert held_out == "random rows" and score > 0.75
    assert score == pytest.approx(claim(con, "words")[1], abs=0.01)
    assert attributes(con, function="select", decision="mark") == ["school", "hours"]


def test_a_model_on_codes_is_deployed_whole(con):
    create(con, pupils())
    assert is_category(con, attributes=["school", "hours"])
    con.execute("CREATE TABLE later AS SELECT (school + 100)::DOUBLE AS school, hours FROM t")
    (expression,) = con.sql("FROM rough_sql('t', model := 'm')").df().expression
    for source in ("t", "later"):
        estimates = column(call(con, "apply", source, model="m"), "estimate")
        assert estimates == pytest.approx(
            con.sql(f"SELECT {expression} FROM {source}").df().iloc[:, 0]
        )


def test_an_estimator_finds_codes_in_an_array():
    *inputs, mark = pupils().values()
    inputs = np.transpose(inputs)
    model = RoughPointsRegressor().fit(inputs[:2400], mark[:2400])
    assert model.score(inputs[2400:], mark[2400:]) > 0.75


def test_the_exact_functions_still_read_a_number(con):
    create(con, pupils())
    assert call(con, "columns", decision="mark")[0]["role"] == "numeric"


@pytest.mark.parametrize("code", ["school", "'s' || school"])
def test_codes_that_come_in_runs_are_members(con, code):
    create(con, pupils(), "plain")
    con.execute(f"CREATE TABLE t AS SELECT * REPLACE ({code} AS school) FROM plain ORDER BY 1")
    held_out, score = claim(con)
    assert held_out == "whole groups, by school" and score < 0.25


@pytest.mark.parametrize("order", ["hours", "amount"])
@pytest.mark.parametrize(
    "effect",
    [
        "0",
        "amount / 60",
        "sin(amount / 3)",
        "2 * (amount = 0)::INT",
        "amount / 50 + (amount % 10 = 0)::INT",
    ],
    ids=["none", "a line", "short waves", "a frequent zero", "round values differ"],
)
def test_a_quantity_stays_a_number(con, effect, order):
    random = np.random.default_rng(0)
    amount = random.integers(-50, 200, SIZE).clip(0)
    create(
        con, {"amount": amount, "hours": random.random(SIZE), "e": random.normal(size=SIZE)}, "p"
    )
    con.execute(
        f"""CREATE TABLE t AS SELECT amount, hours, {effect} + hours + e / 2 AS mark
        FROM p ORDER BY {order}"""
    )
    assert not is_category(con)
    assert call(con, "columns", decision="mark")[0]["use"] == "attribute"


def test_a_number_that_each_member_keeps_is_no_code(con):
    own = pupils()
    income = np.random.default_rng(1).integers(0, 10_000, 200)[own["school"]]
    create(con, {"customer_id": own.pop("school"), "income": income} | own)
    assert claim(con)[0] == "whole groups, by customer_id"
    assert not is_category(con)


def test_a_code_holds_for_later_days(con):
    own, day = pupils(), np.arange(SIZE) // 15
    own["mark"] += np.random.default_rng(1).normal(size=200).cumsum()[day] / 15
    create(con, {"sat_on": day.astype("M8[D]")} | own)
    held_out, score = claim(con, time="sat_on")
    assert held_out == "later rows, by sat_on" and score > 0.3
