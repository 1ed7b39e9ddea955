"""The search against the brute force, and against the theory."""

import itertools

import numpy as np
import pytest

from duckrough.granulation.geometry import tiles
from tests import naive
from tests.support import Case, attributes, call, column, create, random_case

SETTINGS = [{"measure": measure} for measure in naive.MEASURES[:5]] + [
    {"measure": "dependency", "beta": 0.75}
]
MONOTONE = ["entropy", "correlation", "dependency", "fuzzy"]


def check_reduct(con, case, **search):
    case.options |= search
    table = case.load(con)
    # A small table's text may be so distinct that it would pass for an identifier.
    words = [name for name, cells in case.columns.items() if str in map(type, cells)]
    rows = call(con, "reduct", categorical=words, **case.options)
    measure, chosen = search.get("measure", "entropy"), table.reduct(**search)
    assert column(rows, "attribute") == chosen
    scores = [float(table.score(measure, chosen[:length])) for length in range(len(chosen) + 1)]
    sign = -1 if measure in naive.LOWER_IS_BETTER else 1
    assert column(rows, "score") == pytest.approx(scores[1:], abs=1e-14)
    assert column(rows, "gain") == pytest.approx(sign * np.diff(scores), abs=1e-14)
    assert column(rows, "full_score") == pytest.approx(
        [float(table.score(measure, table.names))] * len(rows), abs=1e-14
    )
    assert column(rows, "step") == list(range(1, len(rows) + 1))


@pytest.mark.parametrize(
    "setting", SETTINGS, ids=lambda setting: "-".join(map(str, setting.values()))
)
@pytest.mark.parametrize("seed", range(40))
def test_matches_brute_force(con, seed, setting):
    random = np.random.default_rng([seed, len(str(setting))])
    case = random_case(seed)
    search = {
        "prune": bool(random.random() < 0.7),
        "tolerance": float(random.choice([0, 0, 0.02, 0.25])),
    }
    if random.random() < 0.2:
        search["keep"] = case.load(con).names[-1:]
    if random.random() < 0.2:
        search["max_attributes"] = 2
    check_reduct(con, case, **setting, **search)


@pytest.mark.parametrize(
    "setting", SETTINGS, ids=lambda setting: "-".join(map(str, setting.values()))
)
@pytest.mark.parametrize("seed", [100, 101, 103])
def test_matches_brute_force_over_several_groups_of_tiles(con, seed, setting):
    case = random_case(seed, sizes=[1100])
    case.columns = dict(list(case.columns.items())[:4])
    case.options["delta"] = 0.15
    check_reduct(con, case, **setting)


@pytest.mark.parametrize(
    "setting", SETTINGS, ids=lambda setting: "-".join(map(str, setting.values()))
)
@pytest.mark.parametrize("seed", range(40, 46))
def test_matches_brute_force_on_tiles_split_on_a_few_attributes(con, monkeypatch, seed, setting):
    def every_other(space, attributes):
        return np.arange(len(attributes))[seed % 2 :: 2].copy()

    monkeypatch.setattr(tiles, "positions_to_split", every_other)
    check_reduct(con, random_case(seed, sizes=[200]), **setting)


@pytest.mark.parametrize("measure", naive.MEASURES[:5])
def test_more_attributes_than_lanes(con, measure):
    random = np.random.default_rng(1)
    columns = {f"c{index}": random.random(40).tolist() for index in range(70)}
    case = Case(columns, random.integers(0, 2, 40).tolist(), {"delta": 0.3})
    check_reduct(con, case, measure=measure, tolerance=0.3 if measure == "fuzzy" else 0)


@pytest.mark.parametrize("measure", naive.MEASURES[:5])
def test_xor_needs_the_fallback_step(con, measure):
    a, b, other = np.array(list(itertools.product([0, 1], repeat=3)) * 2).T
    create(con, {"a": a, "b": b, "other": other, "class": a ^ b})
    assert attributes(con, measure=measure) == ["a", "b"]


@pytest.mark.parametrize("measure", naive.MEASURES[:5])
@pytest.mark.parametrize("seed", [300, 301, 303])
def test_row_order_and_threads_change_nothing(con, seed, measure):
    case = random_case(seed, sizes=[3000])
    create(con, {**case.columns, "class": case.labels})
    con.execute("SET threads = 1")
    first = call(con, "reduct", measure=measure, **case.options)
    con.execute("SET threads = 5; CREATE OR REPLACE TABLE t AS FROM t ORDER BY hash(rowid)")
    assert call(con, "reduct", measure=measure, **case.options) == first


@pytest.mark.parametrize("measure", MONOTONE)
@pytest.mark.parametrize("seed", range(400, 408))
def test_monotone_minimal_and_holds_the_core(con, seed, measure):
    case = random_case(seed)
    # These keep the same rows as objects, whichever attributes are named.
    case.columns = {
        name: [cells[0] if cell is None else cell for cell in cells]
        for name, cells in case.columns.items()
    }
    names, options = case.load(con).names, {**case.options, "measure": measure}
    sign = -1 if measure == "entropy" else 1
    merits = [
        sign * call(con, "score", attributes=names[:size], **options)[0]["score"]
        for size in range(1, len(names) + 1)
    ]
    assert merits == sorted(merits)
    chosen = attributes(con, **options)
    assert {row["attribute"] for row in call(con, "rank", **options) if row["in_core"]} <= set(
        chosen
    )
    if chosen:
        assert all(column(call(con, "rank", attributes=chosen, **options), "in_core"))


@pytest.mark.parametrize("size", [1e-300, 1e-30, 1e30, 1e300])
def test_units_do_not_matter(con, size):
    case = random_case(8)
    create(con, {**case.columns, "class": case.labels})
    expected = call(con, "reduct", scale="none", delta=0.4)
    scaled = {
        name: [cell and cell * size for cell in cells] for name, cells in case.columns.items()
    }
    create(con, {**scaled, "class": case.labels})
    assert call(con, "reduct", scale="none", delta=0.4 * size) == expected


def test_pairs_that_float32_cannot_tell_apart(con):
    """Partners lie a hair inside or outside delta, far from the origin."""
    base = np.arange(100) * 7.3
    hair = np.tile([1 - 1e-8, 1, 1 + 5e-10, 1 + 1e-8], 25)
    columns = {"x": [*base, *(base + 0.6 * hair)], "y": [*base[::-1], *(base[::-1] + 0.8 * hair)]}
    create(con, {**columns, "class": [0] * 100 + [1] * 100})
    assert len(call(con, "neighbors", scale="none", delta=1)) == 75
    check_reduct(con, Case(columns, [0] * 100 + [1] * 100, {"scale": "none", "delta": 1}))
