"""`rough_select` on tables whose truth is known."""

import numpy as np
import pytest

from duckrough.granulation.geometry.space import Space
from duckrough.granulation.scans.nested import RADII, class_probabilities
from duckrough.runtime.workers import Workers
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes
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
    chosen, table = column(rows, "attribute"), naive.Table(columns, labels, delta=rows[0]["delta"])
    assert sorted(chosen) == ["a", "b"]
    assert column(rows, "score") == pytest.approx(
        [table.score("information", chosen[:step]) for step in (1, 2)]
    )
    assert np.cumsum(column(rows, "gain")) + table.score("information", []) == pytest.approx(
        column(rows, "score")
    )
    assert set(column(call(con, "select", delta=0.2), "delta")) == {0.2}
    assert attributes(con, function="select", max_attributes=1) == chosen[:1]
    assert attributes(con, function="select", keep=["d"])[0] == "d"
    assert (
        call(con, "select", sample=200, seed=1) == call(con, "select", sample=200, seed=1) != rows
    )
    con.execute("SET threads = 3; CREATE OR REPLACE TABLE t AS FROM t ORDER BY c")
    assert call(con, "select") == rows


@pytest.mark.parametrize("missing", ["value", "match"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_nested_counts_match_brute_force(metric, missing):
    random = np.random.default_rng(0)
    values, labels = (
        random.integers(0, 97, (4, 300)) / 64,
        random.integers(0, 3, 300).astype(np.int32),
    )
    values[random.random(values.shape) < 0.05] = np.nan
    brute = naive.Table(
        dict(enumerate(values.tolist())),
        labels.tolist(),
        scale="none",
        missing=missing,
        metric=metric,
    )
    brute.gaps = {name: np.minimum(gaps, 0.75) for name, gaps in brute.gaps.items()}
    table = DecisionTable(
        list("abcd"),
        values,
        np.zeros(4, bool),
        np.zeros(4),
        Classes(labels, list("xyz")),
        missing == "match",
    )
    with Workers(2) as workers:
        # This delta and these values are exact in float32.
        space = Space(table, 1 / (1 + 1e-9), metric, workers)
        found = class_probabilities(space, np.full(4, 0.75, np.float32), [0, 1], [2, 3], 5.0)
    for candidate, probabilities in zip([2, 3], found, strict=True):
        expected = brute.same.mean(axis=1)
        for radius in range(RADII):
            near = np.round(brute.distances([0, 1, candidate]) ** 2, 12) < 2.0**-radius
            expected = ((near & brute.same).sum(axis=1) - 1 + 5 * expected) / (
                near.sum(axis=1) - 1 + 5
            )
        np.testing.assert_allclose(probabilities, expected)
