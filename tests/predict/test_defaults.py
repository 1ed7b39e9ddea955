"""Ordinary tables, on which a call without options must give the right answer."""

import numpy as np
import pytest

from tests.support import attributes, call, column, create, data_path, needs_reference


def use_of_decision(con, source="t", **options):
    rows = call(con, "columns", source, **options)
    return next(row["use"] for row in rows if row["role"] == "decision")


@needs_reference
@pytest.mark.parametrize(
    ("name", "decision"),
    [
        ("numeric/computers", "price"),
        ("ordered/hotel", "lead_time"),
        ("ordered/hotel", "stays_in_week_nights"),
        ("numeric/ames", "Screen_Porch"),
    ],
)
def test_prices_and_counts_are_numbers(con, name, decision):
    assert use_of_decision(con, data_path(name), decision=decision) == "number"


def test_a_count_gets_an_estimate_and_a_number_an_interval(con):
    random = np.random.default_rng(0)
    for name in ("t", "later"):
        x = random.random(1500)
        count, amount = random.binomial(9, x), 10 * x + x * random.normal(size=1500)
        create(con, {"x": x, "count": count, "amount": amount}, name)
    counts = call(con, "predict", new="later", decision="count", attributes=["x"])
    assert np.abs(column(counts, "estimate") - 9 * x).mean() < 0.25
    chances = counts[0]["probabilities"].items()
    assert counts[0]["estimate"] == pytest.approx(sum(int(word) * own for word, own in chances))
    for coverage in (0.5, 0.9):
        rows = call(
            con, "predict", new="later", decision="amount", attributes=["x"], coverage=coverage
        )
        low, high = np.array([column(rows, end) for end in ("low", "high")])
        assert np.mean((low <= amount) & (amount <= high)) == pytest.approx(coverage, abs=0.04)
        assert (high - low)[x > 0.8].mean() > 2 * (high - low)[x < 0.2].mean()


@pytest.mark.parametrize("classes", [30, 500])
def test_many_classes(con, classes):
    random = np.random.default_rng(0)
    x = random.normal(size=(10, 12_000))
    latent = x[0] + x[1] * x[2] + 0.7 * np.sin(2 * x[3]) + 0.5 * x[4]
    bands = random.permutation(classes)[latent.argsort().argsort() * classes // len(latent)]
    columns = {f"x{index}": own for index, own in enumerate(x)}
    create(con, columns | {"class": [f"c{band}" for band in bands]})
    assert sorted(attributes(con, function="select")) == ["x0", "x1", "x2", "x3", "x4"]
    create(con, columns | {"class": [f"c{band}" for band in random.permutation(bands)]})
    assert attributes(con, function="select") == []


@pytest.mark.parametrize(
    "written", ["moment", "moment::TIMESTAMPTZ", "strftime(moment, '%d %B %Y %H:%M')"]
)
def test_a_date_offers_its_calendar(fresh, written):
    fresh.execute(
        f"""SET TimeZone = 'UTC';
        CREATE TABLE t AS SELECT {written} AS day, hash(range) % 100 AS x,
            isodow(moment) > 5 AND hour(moment) >= 12 AS class
        FROM (SELECT *, TIMESTAMP '2024-01-01' + to_hours(range * 5) AS moment FROM range(1500));
        SET TimeZone = 'Asia/Tokyo'"""
    )
    (row,) = call(fresh, "select")
    assert (row["attribute"], sorted(row["parts"])) == ("day", ["hour", "weekday"])
    assert column(call(fresh, "importance"), "attribute") == ["day", "x"]
    rule = call(fresh, "rules")[0]
    assert "isodow(" in rule["condition"]
    matched = f"SELECT count(*), count(DISTINCT class) FROM t WHERE {rule['condition']}"
    assert fresh.sql(matched).fetchall() == [(rule["support"], 1)]
    fresh.execute("CREATE VIEW undated AS SELECT x FROM t LIMIT 1")
    assert call(fresh, "predict", new="undated")[0]["warning"] == "day is missing"
    assert all(row["predicted"] == row["decision"] for row in call(fresh, "predict", new="t"))


@pytest.mark.parametrize("outcome", ["happened", "100 * happened::INT * (1 + x)"])
@pytest.mark.parametrize("percent", [10, 95])
def test_the_date_of_the_outcome_is_no_attribute(con, percent, outcome):
    con.execute(
        f"""CREATE OR REPLACE TABLE t AS
        SELECT x, if(happened, day, NULL) AS happened_at,
            if(hash(-range) % 5 = 0, NULL, day) AS with_gaps, {outcome} AS target
        FROM (SELECT *, hash(range) % 100 AS x, hash(range + 1000) % 100 < {percent} AS happened,
            DATE '2024-01-01' + (hash(range + 2000) % 300)::INT AS day FROM range(600))"""
    )
    uses = {row["name"]: row["use"] for row in call(con, "columns", independent=True)}
    assert (uses["happened_at"], uses["with_gaps"]) == (None, "calendar")


def test_an_identifier_with_few_values_is_an_attribute(con):
    random = np.random.default_rng(0)
    agents = random.integers(0, 30, 6000)
    failed = random.random(6000) < np.where(agents == 7, 0.35, 0.05)
    create(con, {"id": np.arange(6000), "agent_id": agents, "segment": agents % 3, "y": failed})
    assert attributes(con, function="select") == ["agent_id"]
    assert column(call(con, "rules", balanced=True), "condition") == ["agent_id = 7", "true"]


@pytest.mark.parametrize(("share", "balanced"), [(0.05, True), (0.5, False)])
def test_coin_flips_have_no_rule(con, share, balanced):
    for seed in range(4):
        random = np.random.default_rng(seed)
        columns = {f"x{index}": random.random(3000) for index in range(12)}
        columns["state"] = [f"s{code}" for code in random.integers(0, 50, 3000)]
        create(con, columns | {"class": random.random(3000) < share})
        assert column(call(con, "rules", balanced=balanced), "condition") == ["true"]


def test_a_mistyped_label_does_not_drown_the_classes(con):
    classes = np.arange(800) % 4
    labels = ["K1", *(f"k{label}" for label in classes[1:])]
    create(con, {"x": classes + np.random.default_rng(0).normal(0, 0.7, 800), "class": labels})
    assert set(column(call(con, "rules", balanced=True), "decision")) == {"k0", "k1", "k2", "k3"}


@pytest.mark.parametrize("tickets", [60, 1000])
def test_rules_list_no_words_of_a_noise_column(con, tickets):
    random = np.random.default_rng(0)
    x, words = random.normal(size=4000), random.integers(0, tickets, 4000)
    create(
        con,
        {"x": x, "ticket": [f"T{word}" for word in words], "y": x + random.normal(size=4000) > 1},
    )
    for balanced in (False, True):
        first, last = column(call(con, "rules", balanced=balanced), "condition")
        assert ("ticket" in first, last) == (False, "true")


def test_strange_values_make_an_answer_less_sure(con):
    random = np.random.default_rng(0)
    x, colours = random.random(1000), random.choice(["red", "blue"], 1000)
    create(
        con, {"x": x, "colour": colours, "y": np.where((x > 0.5) & (colours == "red"), "hi", "lo")}
    )
    new = {"x": [0.1, -2, 9, 1.1, None, 0.9], "colour": ["red"] * 4 + [None, "RED"]}
    create(con, new, "later")
    good, below, above, just_past, empty, upper = call(con, "predict", new="later", coverage=0.99)
    assert column([good, below, above, just_past], "predicted") == ["lo", "lo", "hi", "hi"]
    assert good["warning"] is just_past["warning"] is None
    assert below["warning"] == "x is far outside the source's range"
    assert empty["warning"] == "x is missing; colour is missing"
    assert upper["warning"] == "colour has an unseen value"
    assert empty["probabilities"]["lo"] == pytest.approx(0.75, abs=0.04)
    for row in (below, above, empty, upper):
        assert row["probability"] < 0.95 < good["probability"]
        assert len(row["possible"]) == 2
