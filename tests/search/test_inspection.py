"""The functions that look inside a table, against the brute force."""

import numpy as np
import pytest

from duckrough.granulation.conflicts import removals
from duckrough.granulation.scans import candidate_counts
from duckrough.granulation.scans.tile_scan import TileScan
from tests import naive
from tests.support import Case, attributes, call, column, create, create_sensors, random_case


@pytest.mark.parametrize("seed", range(24))
def test_scores(con, seed):
    case = random_case(seed)
    case.options["beta"] = [1.0, 0.7][seed % 3 == 0]
    table = case.load(con)
    rows = call(con, "score", **case.options)
    assert column(rows, "measure") == list(naive.MEASURES)
    assert column(rows, "score") == pytest.approx(
        [float(table.score(m, table.names)) for m in naive.MEASURES], abs=1e-13
    )
    assert set(column(rows, "objects")) == {table.n}


@pytest.mark.parametrize("measure", naive.MEASURES)
@pytest.mark.parametrize("seed", range(8))
def test_rank(con, seed, measure):
    case = random_case(seed + 50)
    check_rank(con, case, measure)


@pytest.mark.parametrize("measure", naive.MEASURES)
@pytest.mark.parametrize("seed", range(6))
def test_rank_of_a_wide_table_goes_by_groups(con, monkeypatch, seed, measure):
    """Each column differs from the others in a few rows, so most of them matter a little."""
    random, size = np.random.default_rng(seed), 70
    cells = np.where(random.random((27, size)) < 0.04, random.integers(0, 21, (27, size)), 0)
    cells = (cells + random.integers(0, 2, size) * (np.arange(27) < 9)[:, None]).astype(object)
    cells[:, :2] = 0, 20
    cells[3:6, 5:9] = None
    options = {
        "metric": ["euclidean", "manhattan", "chebyshev"][seed % 3],
        "missing": ["value", "match"][seed % 2],
        "delta": 0.5,
    }
    columns = {f"c{index}": list(values) for index, values in enumerate(cells)}
    monkeypatch.setattr(removals, "_MOST_SCANS", 1)
    calls, prepare = [], candidate_counts.columns_by_place
    monkeypatch.setattr(
        candidate_counts,
        "columns_by_place",
        lambda *given: calls.append(given[2]) or prepare(*given),
    )
    rows = check_rank(con, Case(columns, random.integers(0, 3, size).tolist(), options), measure)
    assert len(set(column(rows, "significance"))) > 1
    assert measure == "fuzzy" or 0 < sum(len(group) > 1 for group in calls) <= 8


def test_the_scans_of_a_rank_do_not_grow_with_the_width(con, monkeypatch):
    scans, count = [], TileScan.count
    monkeypatch.setattr(
        TileScan, "count", lambda scan, **how: scans.append(scan) or count(scan, **how)
    )
    values = np.random.default_rng(0).random((200, 60))
    create(
        con, {f"c{index}": cells for index, cells in enumerate(values)} | {"class": values[0] > 0.5}
    )
    assert not any(column(call(con, "rank"), "in_core"))
    assert len(scans) <= 9


def check_rank(con, case, measure):
    if measure in ("correlation", "fuzzy"):
        case.options["metric"] = "chebyshev"
    table = case.load(con)
    named = table.names if table.copies() else None  # Or a column that is nearly all 0 may go.
    rows = call(con, "rank", measure=measure, attributes=named, **case.options)
    assert column(rows, "attribute") == table.names
    for row, name in zip(rows, table.names, strict=True):
        rest = [other for other in table.names if other != name]
        loss = float(table.merit(measure, table.names) - table.merit(measure, rest))
        assert row["score"] == pytest.approx(float(table.score(measure, [name])), abs=1e-13)
        assert row["significance"] == pytest.approx(loss, abs=1e-13)
        assert row["in_core"] == (loss > 1e-13)
        assert row["information"] == pytest.approx(table.score("information", [name]), abs=1e-13)
    return rows


@pytest.mark.parametrize("kind", ["crisp", "beta", "fuzzy"])
@pytest.mark.parametrize("seed", range(10))
def test_approximation(con, seed, kind):
    case = random_case(seed + 70, sizes=[1100] if seed == 4 else [30, 70, 200])
    case.options |= {"crisp": {}, "beta": {"beta": 0.75}, "fuzzy": {"measure": "fuzzy"}}[kind]
    table = case.load(con)
    rows = call(con, "approximation", **case.options)
    assert column(rows, "decision") == sorted(set(table.labels))
    near = table.neighbors(table.names)
    for row in rows:
        inside = table.labels == row["decision"]
        share = near[:, inside].sum(axis=1) / near.sum(axis=1)
        lower, upper = (
            (inside & (share >= table.beta)).sum(),
            (inside | (share > 1 - table.beta)).sum(),
        )
        if kind == "fuzzy":
            lower, upper = (
                table.nearest(table.names, ~inside).sum(),
                (1 - table.nearest(table.names, inside)).sum(),
            )
        assert (row["lower"], row["upper"], row["accuracy"]) == pytest.approx(
            (lower, upper, lower / upper)
        )
        assert row["lower"] <= row["objects"] == inside.sum() <= row["upper"]


@pytest.mark.parametrize("seed", range(4))
def test_sweep(con, seed):
    case = random_case(seed)
    del case.options["delta"]
    table = case.load(con)
    rows = call(con, "sweep", deltas=[0, 0.2, 0.1], **case.options)
    assert column(rows, "delta") == [0, 0.2, 0.1]
    for row in rows:
        table.delta = row["delta"]
        chosen = table.reduct()
        assert (row["attributes"], row["size"]) == (chosen, len(chosen))
        assert row["score"] == float(table.score("entropy", chosen))
        assert row["information"] == pytest.approx(table.score("information", chosen), abs=1e-13)


def test_an_answer_can_be_used_in_sql(con):
    create_sensors(con)
    con.execute(
        "SET VARIABLE kept = (SELECT list(attribute) FROM rough_reduct('t', exclude := ['twin']))"
    )
    assert sorted(con.sql("SELECT COLUMNS(getvariable('kept')) FROM t").columns) == ["a", "b"]
    ranks = con.sql(
        "SELECT significance FROM rough_rank('t', attributes := getvariable('kept'))"
    ).fetchall()
    assert np.shape(ranks) == (2, 1)
    assert np.min(ranks) > 0
    assert attributes(con, keep=["TWIN"])[0] == "twin"
