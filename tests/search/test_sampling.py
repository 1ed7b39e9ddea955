import numpy as np
import pytest

from duckrough.database.bridge import requests
from duckrough.search.sampling import Sampler
from duckrough.table.encoded import DecisionTable
from duckrough.table.target import Classes
from tests import naive
from tests.support import attributes, call, column, create_sensors, random_case, refusal


@pytest.mark.parametrize("measure", naive.MEASURES[:5])
def test_a_sample_as_large_as_the_table_is_exact(con, measure):
    case = random_case(3)
    size = case.load(con).n
    options = {**case.options, "measure": measure}
    assert call(con, "reduct", sample=size, **options) == call(con, "reduct", **options)


@pytest.mark.parametrize("measure", naive.MEASURES[:5])
def test_follows_the_definition_on_the_samples_drawn(con, monkeypatch, measure):
    drawn, draw = [], Sampler.draw
    monkeypatch.setattr(Sampler, "draw", lambda *args: drawn.append(draw(*args)) or drawn[-1])
    case = random_case(16, sizes=[400])
    case.load(con)
    rows = call(con, "reduct", measure=measure, sample=60, patience=4, tolerance=0.1)
    samples = [
        naive.Table(
            dict(zip(table.names, table.values.tolist(), strict=True)),
            table.labels.tolist(),
            scale="none",
        )
        for table in drawn
    ]
    chosen, passes = [], 0
    for sample in samples:
        assert passes < 4
        assert sample.n == 60
        grown = sample.reduct(
            measure, 0.1, max_attributes=len(chosen) + 1, keep=chosen, prune=False
        )
        chosen, passes = grown, passes + 1 if grown == chosen else 0
    assert passes == 4
    for name in list(chosen):
        rest = [other for other in chosen if other != name]
        if all(sample.merit(measure, rest) >= sample.goal(measure, 0.1) for sample in samples[-4:]):
            chosen = rest
    assert column(rows, "attribute") == chosen
    assert rows[-1]["score"] == pytest.approx(
        np.mean([float(s.score(measure, chosen)) for s in samples[-4:]])
    )


def test_one_seed_gives_one_answer(con):
    create_sensors(con, rows=300_000)
    first = call(con, "reduct", sample=200, seed=1)
    con.execute("SET threads = 1")
    assert call(con, "reduct", sample=200, seed=1) == first
    assert call(con, "reduct", sample=200, seed=2) != first


def test_quotas_are_proportional_and_miss_no_class():
    sizes = np.array([8000, 1990, 9, 1])
    labels = np.repeat(np.arange(4), sizes)
    pool = DecisionTable(
        [],
        np.empty((0, len(labels))),
        np.empty(0),
        np.empty(0),
        Classes(labels, list("abcd")),
        False,
    )
    sampler = Sampler(pool, sizes, seed=0)
    assert sampler.draw(sampler.quotas(100)).class_sizes.tolist() == [79, 19, 1, 1]


@pytest.fixture
def seen(monkeypatch):
    """The analyses that the calls make."""
    seen, analyse = [], requests.Analysis
    monkeypatch.setattr(
        requests, "Analysis", lambda *given: seen.append(analyse(*given)) or seen[-1]
    )
    return seen


def test_only_a_pool_reaches_python_with_the_facts_of_all_rows(con, seen):
    con.execute(
        """CREATE TABLE t AS SELECT
            range AS counter,
            CASE range WHEN 777 THEN 50 WHEN 778 THEN 1e9 WHEN 779 THEN 'inf'::DOUBLE
                ELSE range % 10 END AS x,
            if(range = 777, '-7,5', (range % 50)::VARCHAR || ',25') AS y,
            CASE WHEN range = 5 THEN 'rare' WHEN range = 778 THEN NULL
                ELSE ['p', 'q'][range % 2 + 1] END AS kind,
            '?' AS blank, TIMESTAMPTZ '2024-01-01 00:00:00+00' AS seen_at
        FROM range(2_000_000)"""
    )
    rows = call(con, "reduct", sample=100, max_objects=10)
    table = seen[0].table
    assert rows[0]["decision"] == "kind"
    assert 100_000 <= table.size <= 100_001
    assert (table.names, table.classes) == (["x", "y"], ["p", "q", "rare"])
    assert 777 not in seen[0].source.columns[0].cells.to_pylist()
    assert np.nanmax(table.values[0]) == 9 / 50
    assert table.values[1].min() == 7.75 / 56.75


def test_refusals_hold_for_a_pool(con):
    con.execute("CREATE TABLE t AS SELECT range % 7 AS x, range / 3 AS reading FROM range(200_000)")
    assert "continuous" in refusal(con, sample=100)
    assert "did you mean 'reading'" in refusal(con, sample=100, decision="readin")
    assert "sample must be a whole number" in refusal(con, sample="many", decision="x")
    con.execute("DELETE FROM t")
    assert "no rows" in refusal(con, sample=100)


def test_max_attributes_ends_a_sampled_search(con):
    create_sensors(con, rows=2000)
    assert len(attributes(con, sample=200, max_attributes=1)) == 1


def test_a_collation_does_not_repeat_pooled_rows(con, seen):
    con.execute(
        "CREATE TABLE t AS SELECT range * 2 AS x, (['a', 'A'][range % 2 + 1]) COLLATE NOCASE AS y "
        "FROM range(200_000)"
    )
    call(con, "reduct", sample=100)
    table = seen[0].table
    assert table.classes == ["A", "a"]
    assert len(set(table.values[0])) == table.size
