"""`rough_importance` on tables whose truth is known."""

import numpy as np
import pytest

from tests.support import attributes, call, column, create, data_path, needs_reference


def by_name(con, columns=None, source="t", **options):
    if columns is not None:
        create(con, columns)
    return {row["attribute"]: row for row in call(con, "importance", source, **options)}


def warned(rows):
    return {name: row["warning"] for name, row in rows.items() if row["warning"]}


def test_figures_of_a_known_sum(con):
    random = np.random.default_rng(0)
    big, small, idle, rest = random.normal(size=(4, 3000))
    echo = big + random.normal(size=3000)
    columns = {"idle": idle, "echo": echo, "small": small, "big": big}
    rows = by_name(con, columns | {"target": 2 * big + small + rest})
    assert list(rows)[:2] == ["big", "small"]
    expected = {
        "selected": [True, True, False, False],
        "importance": [4 / 6, 1 / 6, 0, 0],
        "alone": [4 / 6, 1 / 6, 2 / 6, 0],
        "stability": [1, 1, 0, 0],
    }
    ordered = [rows[name] for name in ("big", "small", "echo", "idle")]
    for name, values in expected.items():
        assert column(ordered, name) == pytest.approx(values, abs=0.17 if name[0] == "s" else 0.04)
    assert column(ordered, "substitutes") == [[], [], None, None]
    assert not warned(rows)


@pytest.mark.parametrize(
    "options",
    [{}, {"delta": 0.2}, {"keep": ["d"]}, {"max_attributes": 1}, {"sample": 200, "seed": 3}],
)
def test_agrees_with_rough_select(con, options):
    random = np.random.default_rng(0)
    columns = {name: random.random(500) for name in "abcd"}
    rows = by_name(con, columns | {"class": columns["b"] + columns["c"] > 1}, **options)
    steps = call(con, "select", **options)
    assert sorted(rows) == list("abcd")
    assert set(list(rows)[: len(steps)]) == set(column(steps, "attribute"))
    assert column(rows.values(), "selected") == [place < len(steps) for place in range(4)]
    assert rows[steps[0]["attribute"]]["alone"] == pytest.approx(steps[0]["score"], abs=0.01)
    if "max_attributes" in options:  # The next attribute would add the rest.
        assert list(rows.values())[1]["importance"] > 0.4
    con.execute("SET threads = 3; CREATE OR REPLACE TABLE t AS FROM t ORDER BY a")
    assert by_name(con, **options) == rows


def test_the_halves_of_an_xor_matter_only_together(con):
    random = np.random.default_rng(0)
    a, b, c = random.random((3, 1500))
    near = a + random.normal(size=1500) / 60
    labels = (a > 0.5) ^ (b > 0.5) ^ (random.random(1500) < 0.25)
    rows = by_name(con, {"a": a, "near": near, "b": b, "c": c, "class": labels})
    taken, other = sorted(["a", "near"], key=list(rows).index)
    assert rows[taken]["substitutes"] == [other]
    for name in (taken, "b"):
        assert abs(rows[name]["alone"]) < 0.01 < 0.07 < rows[name]["importance"]
        assert rows[name]["stability"] > 0.6


@pytest.mark.parametrize("is_number", [False, True])
def test_a_copy_is_a_substitute_and_never_taken_too(con, is_number):
    random = np.random.default_rng(0)
    x, y, error = random.normal(size=(3, 1200))
    kind = random.integers(0, 4, 1200)
    columns = {"x": x, "same": x, "exp": np.exp(x), "minus": -(x**3), "cents": np.round(x, 2)}
    columns |= {"kind": np.array(list("pqrs"))[kind], "renamed": np.array(list("zaxb"))[kind]}
    total = 3 * x + y + 2 * (kind == 1) + error / 2
    rows = by_name(con, columns | {"y": y, "target": total if is_number else total > 0})
    groups = [sorted([name, *row["substitutes"]]) for name, row in rows.items() if row["selected"]]
    assert sorted(groups) == [["cents", "exp", "minus", "same", "x"], ["kind", "renamed"], ["y"]]
    assert column(rows.values(), "stability")[:3] == [1, 1, 1]


def test_a_kept_attribute_that_tells_nothing_has_no_chance_substitutes(con):
    random = np.random.default_rng(0)
    columns = {name: random.random(500) for name in "abcdef"}
    rows = by_name(con, columns | {"class": columns["a"] > 0.5}, keep=["f"])
    assert (rows["f"]["selected"], rows["f"]["substitutes"]) == (True, [])


def test_an_effect_at_the_edge_of_notice_is_unstable(con):
    random = np.random.default_rng(0)
    strong, faint, error = random.normal(size=(3, 1000))
    columns = {f"noise{index}": random.random(1000) for index in range(10)}
    columns |= {"strong": strong, "faint": faint}
    targets = (strong + size * faint + error for size in (0, 0.13, 0.3))
    each = [by_name(con, columns | {"target": target}) for target in targets]
    nothing, edge, plain = (rows["faint"]["stability"] for rows in each)
    assert 0 == nothing < edge < plain == 1
    assert {rows["strong"]["stability"] for rows in each} == {1}


def test_warns_of_leaks_and_identifiers(con):
    random = np.random.default_rng(0)
    cause, error = random.normal(size=(2, 1000))
    minutes = 20 * (2 * cause + error)
    columns = {
        "cause": cause,
        "ticket": [f"T{number}" for number in random.integers(0, 2000, 1000)],
        "serial": random.permutation(1300)[:1000],
        "amount": random.integers(0, 100_000, 1000),
        "town": [f"town {number}" for number in random.integers(0, 200, 1000)],
        "hours": np.round(minutes / 60, 1),
        "minutes": minutes,
        "late": minutes > 15,
    }
    create(con, columns)
    for decision, leaks in (("late", {"hours", "minutes"}), ("minutes", {"hours", "late"})):
        found = warned(by_name(con, decision=decision))
        assert {name for name, text in found.items() if "leak" in text} == leaks
        assert {name for name in found if name not in leaks} == {"ticket", "serial"}
        assert "identifier" in found["ticket"]


def test_a_leak_of_some_rows_is_told_where_it_is_chosen(con):
    random = np.random.default_rng(0)
    income, age, error = random.normal(size=(3, 1500))
    has_card = 2 * income + error > 0
    spent = np.where(has_card & (random.random(1500) < 0.5), random.lognormal(size=1500), 0)
    create(con, {"income": income, "age": age, "spent": spent, "class": has_card})
    steps = {row["attribute"]: row for row in call(con, "select")}
    assert sorted(steps) == ["income", "spent"]
    assert warned(steps) == warned(by_name(con))
    assert list(warned(steps)) == ["spent"] and "some rows" in steps["spent"]["warning"]


def test_an_empty_selection_has_a_reason(con):
    random = np.random.default_rng(0)
    member = np.arange(1200) % 40
    height, coin = random.normal(size=(2, 40))[:, member]
    columns = {"patient": member, "height": height, "idle": random.random(1200)}
    rows = by_name(con, columns | {"class": coin > 0})
    assert not any(column(rows.values(), "selected"))
    assert warned(rows) == {
        "height": "predicts random rows, but not surely whole groups, by patient"
    }


@pytest.mark.parametrize("size", [2, 3, 7, 25])
@pytest.mark.parametrize("kind", ["class", "number"])
@pytest.mark.parametrize("delta", [None, 0.2])
def test_tiny_tables_get_finite_figures(con, size, kind, delta):
    random = np.random.default_rng(size)
    columns = {
        "x": random.random(size),
        "gaps": np.where(np.arange(size) == 1, 1.0, np.nan),
        "word": ["a"] + ["b"] * (size - 1),
        "class": np.arange(size) % 2,
    }
    rows = by_name(con, columns, decision_kind=kind, delta=delta, keep=["x"]).values()
    assert len(rows) == 3
    assert np.isfinite([column(rows, name) for name in ("importance", "alone", "stability")]).all()


@needs_reference
def test_churn_has_minutes_or_their_charge(con):
    rows = by_name(con, source=data_path("business/churn"))
    for time in ("day", "eve"):
        taken, other = sorted(
            [f"total_{time}_minutes", f"total_{time}_charge"], key=list(rows).index
        )
        assert rows[taken]["substitutes"] == [other]
        assert not rows[other]["selected"]
    assert not warned(rows)


@needs_reference
def test_flights_leak_both_ways(con):
    con.execute(
        "CREATE TABLE t AS FROM read_parquet(?) LIMIT 4000", [data_path("business/flights")]
    )
    assert "leak" in by_name(con)["arr_delay"]["warning"]
    assert "leak" in by_name(con, decision="arr_delay")["late"]["warning"]
    con.execute("ALTER TABLE t DROP late")
    assert len(attributes(con, function="select", decision="arr_delay")) > 1
