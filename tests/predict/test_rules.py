import re

import numpy as np
import pytest

from duckrough.predict.rules import certain
from tests import naive_models as naive
from tests.support import (
    call,
    column,
    create,
    create_sensors,
    data_path,
    needs_reference,
    random_case,
    refusal,
)


def assert_sql_counts_alike(con, rules, **where):
    expected = [(rule["support"], pytest.approx(rule["confidence"], abs=1e-12)) for rule in rules]
    assert naive.counted_by_case(con, rules, **where) == expected
    assert rules[-1]["condition"] == "true"


@needs_reference
@pytest.mark.parametrize("balanced", [False, True])
def test_churn_rules_run_on_a_plain_duckdb(con, tmp_path, balanced):
    con.execute("CREATE TABLE t AS FROM query_table(?)", [data_path("business/churn")])
    rules = call(con, "rules", balanced=balanced)
    assert len(rules) > 3
    with naive.plain_copy(con, tmp_path / "plain.duckdb") as plain:
        assert_sql_counts_alike(plain, rules, decision="churn")


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_needless_comparisons_on_random_tables(con, seed):
    case = random_case(seed, sizes=(200, 500))
    case.load(con)
    options = {"bins": 4} if seed % 5 == 0 else {}
    rules = call(con, "rules", balanced=seed % 3 == 0, sample=150 if seed % 2 else None, **options)
    assert_sql_counts_alike(con, rules)
    known = [label for label in case.labels if label is not None]
    for rule in rules:
        share = known.count(rule["decision"]) / len(known)
        assert rule["lift"] == pytest.approx(rule["confidence"] / share)
    for rule in rules[:-1]:
        parts = naive.comparisons(rule["condition"])
        assert rule["length"] == len(parts)
        for part in parts:
            assert naive.matching(con, set(parts) - {part}) != naive.matching(con, parts)


# Each makes `x` of the numbers n from 0 to 199. The class changes at 37, 120 and 190.
CELLS = {
    "(n * 0.1)::FLOAT": "x >= 3.7 AND x < 12",
    "(1 + n * 1.2e-7)::FLOAT": None,
    "n * 0.1::DOUBLE": None,
    "1 + n * 2.3e-16": None,
    "(n - 100) * 1e306": None,
    "n * 1e-300": None,
    "(n / 100)::DECIMAL(9, 2)": "x >= 0.37 AND x < 1.2",
    "(n * 1000)::DECIMAL(38, 10)": "x >= 37000 AND x < 120000",
    "(n || '.00000000000000000001')::DECIMAL(38, 20)": None,
    "2::HUGEINT ** 0 * n": None,
    "9000000000000000000 + 3 * n": None,
    "9000000000000000001 - n * 1000000000000000": None,
    "340282366920938463463374607431768211455::UHUGEINT - (2 * n)::UHUGEINT": None,
    "(n - 100)::TINYINT": "x >= -63 AND x < 20",
    "if(n >= 190, ['nan', 'inf', '-inf', NULL][n % 4 + 1]::DOUBLE, n)": None,
    "if(n >= 190, NULL, n)": "x IS NULL",
    "n || '.5'": "TRY_CAST(x AS DOUBLE) >= 37",
    "if(n >= 190, ['NaN', '?', 'inf', '', 'NA'][n % 5 + 1], ' ' || n || '.25')": None,
    "if(n >= 190, 'n/a', (n + 1) || '.000,5')": None,
    "replace((n - 100) || ',25', '-', '−')": None,
    "(n + 1) || ',000.5'": None,
    "(n + 1) || chr(160) || '000'": None,
    "DATE '2024-01-24' + n::INTEGER": "x >= DATE '2024-03-01'",
    "if(n >= 190, DATE 'infinity', DATE '2024-01-24' + n::INTEGER)": None,
    "TIMESTAMP '2024-01-01' + to_minutes(7 * n)": "TIMESTAMP '2024-01-01 14:00:00'",
    "TIMESTAMP '2024-01-01' + to_milliseconds(n)": None,
    "TIMESTAMPTZ '2024-01-01 00:00:00+02' + to_hours(n)": None,
    "TIME '01:00:00' + to_minutes(n)": None,
    "to_minutes(n)": None,
    "if(n >= 190, ['?', NULL, ' NA'][n % 3 + 1], ['a', 'b''', 'c'][g] || repeat(' ', n % 2))": None,
    "['a\\b', '\"); DROP TABLE t; --', 'x' || chr(0) || chr(10), '%é'][g]": None,
    "['low', 'mid', 'high', 'top'][g]::ENUM('low', 'mid', 'high', 'top')": "x IN ('mid', 'top')",
    "(g % 2 = 0)": "x = true",
    "['1', '2', '3', '4'][g]": "x IN ('2', '4')",
}


@pytest.mark.parametrize("cell", CELLS)
def test_conditions_read_any_type_as_the_fit_did(con, cell):
    con.execute(
        f"""CREATE TABLE t AS SELECT {cell} AS x, g % 2 = 0 AS class
        FROM (SELECT range AS n, 1 + (n >= 37)::INT + (n >= 120)::INT + (n >= 190)::INT AS g
            FROM range(200))"""
    )
    rules = call(con, "rules", attributes=["x"])
    assert_sql_counts_alike(con, rules)
    assert set(column(rules, "confidence")) == {1}
    certain = call(con, "rules", attributes=["x"], certain=True)
    for rule in certain:
        assert naive.counted_by_case(con, [rule | {"rule": 1}])[0] == (rule["support"], 1)
    assert sum(column(certain, "support")) >= 200
    if CELLS[cell] is not None:
        assert CELLS[cell] in "; ".join(column(rules + certain, "condition"))


@pytest.mark.parametrize("name", ["select", "a b", 'q"uote', "größe", "1st", "user", "true", "a.b"])
def test_awkward_names(con, name):
    create(con, {name: [0.5, 1.5] * 20, "class": ["a", "b"] * 20})
    rules = call(con, "rules")
    assert column(rules, "support") == [20, 20]
    assert_sql_counts_alike(con, rules)


def test_numbers_named_as_categories_and_collated_words(con):
    con.execute(
        """CREATE TABLE t (x DOUBLE, word VARCHAR COLLATE nocase, class BOOLEAN);
        INSERT INTO t SELECT ['-0.0', '0.0', '1.5', 'nan'][range % 4 + 1]::DOUBLE AS x,
            ['a', 'A', 'b'][range % 3 + 1], range % 4 < 2 AND range % 3 = 0 FROM range(240)"""
    )
    rules = call(con, "rules", categorical=["x"])
    assert set(column(rules, "confidence")) == {1}
    assert_sql_counts_alike(con, rules)


def test_a_planted_rule_is_found_with_round_cuts_among_noise(con):
    random = np.random.default_rng(0)
    numbers = {name: random.uniform(0, 1000, 30_000) for name in "abcd"}
    colour = random.choice(["red", "green", "blue", "grey", "pink"], 30_000)
    truth = (numbers["a"] > 735) & (numbers["c"] < 400) & np.isin(colour, ["red", "pink"])
    create(con, numbers | {"colour": colour, "class": truth ^ (random.random(30_000) < 0.02)})
    rules = call(con, "rules")
    assert column(rules, "condition") == [
        "a >= 735 AND c <= 400 AND colour IN ('pink', 'red')",
        "true",
    ]
    assert sum(column(rules, "support")) == 30_000
    assert column(rules, "length") == [3, 0]


def test_two_bounds_on_one_whole_number_are_an_equality(con):
    con.execute(
        "CREATE TABLE t AS SELECT range % 12 + 1 AS month, month = 4 AS class FROM range(240)"
    )
    for is_certain in (False, True):
        rules = call(con, "rules", certain=is_certain)
        assert ("month = 4", 1, 20) in [(r["condition"], r["length"], r["support"]) for r in rules]


def test_a_small_exception_gets_its_rule_where_there_is_no_noise(con):
    con.execute(
        """CREATE TABLE t AS SELECT range % 50 AS a, range // 50 % 50 AS b,
            a >= 30 OR a + b = 0 AS class FROM range(15000)"""
    )
    assert set(column(call(con, "rules"), "confidence")) == {1}


def test_random_labels_give_no_rules(con):
    random = np.random.default_rng(1)
    create(
        con, {"a": random.random(900), "b": random.random(900), "class": random.random(900) < 0.2}
    )
    assert column(call(con, "rules"), "condition") == ["true"]


def test_balanced_finds_a_rare_class_that_is_nowhere_the_majority(con):
    random = np.random.default_rng(2)
    risk = random.random(3000)
    create(con, {"risk": risk, "class": random.random(3000) < np.where(risk > 0.8, 0.25, 0.01)})
    assert column(call(con, "rules"), "decision") == ["false"]
    rare = next(rule for rule in call(con, "rules", balanced=True) if rule["decision"] == "true")
    assert rare["confidence"] < 0.5
    assert rare["lift"] > 3


@pytest.mark.parametrize("most", [1, 2, 3])
def test_max_rules(con, most):
    create_sensors(con, rows=1000)
    assert len(call(con, "rules")) > 3
    rules = call(con, "rules", max_rules=most)
    assert len(rules) == most
    assert_sql_counts_alike(con, rules, decision="status")
    assert len(call(con, "rules", max_rules=most, certain=True)) == most


def test_the_order_of_rows_has_no_say(con):
    create_sensors(con)
    con.execute("CREATE OR REPLACE TEMP VIEW backwards AS FROM t ORDER BY id DESC")
    for options in ({}, {"balanced": True}, {"certain": True}):
        assert call(con, "rules", **options) == call(con, "rules", "backwards", **options)


def test_cuts_lie_between_bins(con):
    con.execute("CREATE TABLE t AS SELECT range / 2 AS x, x > 21 AS class FROM range(201)")
    assert re.search(r"x [<>]=? 25$", call(con, "rules", bins=4)[0]["condition"])


def test_a_source_past_the_limit_needs_sample_and_then_says_that_it_estimates(con):
    con.execute(
        "CREATE TABLE t AS SELECT hash(range) % 1000 AS x, x < 100 AS class FROM range(300000)"
    )
    assert "give sample :=" in refusal(con, "rules", max_objects=1000)
    exact, estimated = call(con, "rules"), call(con, "rules", max_objects=1000, sample=5000)
    assert_sql_counts_alike(con, exact)
    assert column(estimated, "support") == column(exact, "support")
    assert column(exact + estimated, "exact") == [True, True, False, False]


def test_refusals(con):
    create_sensors(con)
    assert "neither balanced" in refusal(con, "rules", certain=True, balanced=True)
    assert "nor sample" in refusal(con, "rules", certain=True, sample=50)
    assert "is read as a number" in refusal(con, "rules", decision="a")
    assert "looks continuous" in refusal(con, "rules", decision="a", certain=True)


@pytest.mark.parametrize("seed", range(18))
def test_certain_rules_meet_their_definition(con, monkeypatch, seed):
    if seed >= 12:  # As on a large table, rules begin where the last one did, and bins are coarse.
        monkeypatch.setattr(certain, "_FEW_ROWS", 0)
        monkeypatch.setattr(certain, "_STILL_FRESH", 0.3)
        monkeypatch.setattr(certain, "CUTS", 3)
    case = random_case(seed, sizes=(30, 50))
    case.labels[-1] = "other"  # The last row repeats another, so the table is inconsistent.
    case.load(con)
    missing = "match" if seed % 3 == 0 else "value"
    rules = call(con, "rules", certain=True, missing=missing, attributes=list(case.columns))
    known = {row for row, label in enumerate(case.labels) if label is not None}
    covers = []
    for rule in rules:
        friends = {row for row in known if case.labels[row] == rule["decision"]}
        parts = naive.comparisons(rule["condition"])
        covers.append(naive.matching(con, parts) & known)
        assert covers[-1] <= friends
        assert (len(covers[-1]), 1, len(parts)) == (
            rule["support"],
            rule["confidence"],
            rule["length"],
        )
        for part in parts:
            assert not naive.matching(con, set(parts) - {part}) & known <= friends
    consistent = naive.consistent_objects(case.columns, case.labels, missing == "match")
    covered = set().union(*covers)
    assert covered >= consistent if missing == "match" else covered == consistent
    for position, rows in enumerate(covers):
        assert rows - set().union(*covers[:position], *covers[position + 1 :])


def test_a_certain_rule_takes_no_more_rows_to_find_on_a_larger_table(con, monkeypatch):
    """Labels that are wrong at random need rules in proportion to the rows."""
    looked, best, each = [], certain.best_comparison, []
    monkeypatch.setattr(certain, "_FEW_ROWS", 0)
    monkeypatch.setattr(
        certain,
        "best_comparison",
        lambda *given, **named: looked.append(len(given[1])) or best(*given, **named),
    )
    for size in (4000, 16_000):
        random = np.random.default_rng(0)
        a, b, noise = random.random((3, size))
        create(con, {"a": a, "b": b, "class": (a > 0.5) ^ (noise < 0.02)})
        looked.clear()
        rules = call(con, "rules", certain=True)
        each.append(sum(looked) / len(rules))
    assert each[1] < 2.5 * each[0]  # To begin each rule on all rows would make it 4.


def test_a_number_is_refused_with_a_way_out_that_works(con):
    con.execute(
        "CREATE TABLE t AS SELECT range % 30 AS size, 9.5 + size / 2 AS price FROM range(900)"
    )
    message = refusal(con, "rules")
    assert "rough_effects" in message
    assert "decision_kind := 'class'" in message
    assert set(
        column(call(con, "rules", decision_kind="class", independent=True), "confidence")
    ) == {1}
    con.execute("UPDATE t SET price = random()")
    assert "decision_kind := 'number'" not in refusal(con, "rules", certain=True)
    assert "decision_kind := 'number'" not in refusal(con, "rules", decision="price")
