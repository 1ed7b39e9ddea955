"""`rough_select` on tables whose truth is known."""

import numpy as np
import pytest

from tests import naive
from tests.support import attributes, call, column, create


def noise(random, rows, count):
    return {f"noise{index}": random.random(rows) for index in range(count)}


def selected(con, columns, **options):
    create(con, columns)
    return sorted(attributes(con, function="select", **options))


@pytest.mark.parametrize("seed", range(4))
def test_finds_a_noisy_xor(con, seed):
    random = np.random.default_rng(seed)
    a, b = random.random((2, 2000))
    labels = (a > 0.5) ^ (b > 0.5) ^ (random.random(2000) < 0.1)
    assert selected(con, noise(random, 2000, 20) | {"a": a, "b": b, "class": labels}) == ["a", "b"]
    assert sorted(attributes(con, function="select", delta=0.15)[:2]) == ["a", "b"]


def test_finds_a_pair_beside_a_plain_effect(con):
    random = np.random.default_rng(0)
    a, b, c = random.random((3, 2000))
    labels = 2 * (c > 0.5) + ((a > 0.5) ^ (b > 0.5))
    assert selected(con, noise(random, 2000, 10) | {"a": a, "b": b, "c": c, "class": labels}) == [
        "a",
        "b",
        "c",
    ]


@pytest.mark.parametrize("delta", [None, 0.15])
def test_returns_nothing_for_shuffled_labels(con, delta):
    random = np.random.default_rng(0)
    runs = [
        selected(con, noise(random, 2000, 22) | {"class": random.integers(0, 2, 2000)}, delta=delta)
        for _ in range(10)
    ]
    assert runs.count([]) >= 9


@pytest.mark.parametrize(("rows", "share"), [(400, 0.02), (2000, 0.02), (300_000, 0.0002)])
def test_finds_the_column_of_a_rare_class(con, rows, share):
    random = np.random.default_rng(0)
    labels = np.arange(rows) < rows * share
    assert selected(
        con, noise(random, rows, 10) | {"x": random.normal(size=rows) + 5 * labels, "class": labels}
    ) == ["x"]


def test_mixed_columns_with_gaps_and_heavy_tails(con):
    random = np.random.default_rng(0)
    spiky, kind = random.standard_cauchy(1500), random.choice(["p", "q", "r"], 1500)
    columns = noise(random, 1500, 5) | {
        "spiky": np.where(random.random(1500) < 0.1, np.nan, spiky),
        "idle_spiky": random.standard_cauchy(1500),
        "kind": kind,
        "idle_kind": random.choice(list("abcdefgh"), 1500),
        "class": (spiky > 0.2) & (kind != "r"),
    }
    for missing in ("value", "match", "drop"):
        assert selected(con, columns, missing=missing) == ["kind", "spiky"]


def test_options_and_reported_scores(con):
    random = np.random.default_rng(0)
    columns = {name: random.random(400).tolist() for name in "abcd"}
    labels = (np.add(columns["a"], columns["b"]) > 1).tolist()
    create(con, columns | {"class": labels})
    rows = call(con, "select")
    chosen = column(rows, "attribute")
    assert sorted(chosen) == ["a", "b"]
    assert np.cumsum(column(rows, "gain")) == pytest.approx(column(rows, "score"))
    # One of the two tells 1 - 1 / (2 ln 2) bits, and both tell all of the one bit.
    assert rows[0]["score"] == pytest.approx(0.279, abs=0.07)
    assert 0.8 < rows[1]["score"] < 1
    at_delta = call(con, "select", delta=0.2)
    table = naive.Table(columns, labels, delta=0.2)
    assert set(column(at_delta, "delta")) == {0.2}
    assert column(at_delta, "score") == pytest.approx(
        [table.score("information", column(at_delta, "attribute")[:step]) for step in (1, 2)]
    )
    assert attributes(con, function="select", max_attributes=1) == chosen[:1]
    assert attributes(con, function="select", keep=["d"])[0] == "d"
    assert (
        call(con, "select", sample=200, seed=1) == call(con, "select", sample=200, seed=1) != rows
    )
    con.execute("SET threads = 3; CREATE OR REPLACE TABLE t AS FROM t ORDER BY c")
    assert call(con, "select") == rows
