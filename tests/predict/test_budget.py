import json
from itertools import combinations, pairwise

import numpy as np
import pytest

from duckrough import plot
from duckrough.cli import main
from duckrough.options import parse_options
from duckrough.predict.budget import screen
from duckrough.predict.budget.bundles import Bundles
from duckrough.predict.points.drafts import category_draft
from duckrough.runtime.workers import Workers
from duckrough.table.blocks import Blocks
from tests.support import call, column, create, refusal

PATTERN = "^([^_]+)_"


def plant(con, size=600, seed=0, **more):
    """`y` needs a and b. The dear twin repeats a, and junk tells nothing."""
    random = np.random.default_rng(seed)
    a, b, *noise = random.normal(size=(8, size))
    columns = {"a_mean": a, "a_max": noise[0], "twin_mean": a + noise[1] / 50, "b_mean": b}
    columns |= {"junk_mean": noise[2], "junk_max": noise[3]}
    columns["y"] = 2 * a + b + noise[4] / 4
    create(con, columns | {name: make(columns, random) for name, make in more.items()})


def budget(con, **options):
    return call(con, "budget", **{"decision": "y", "bundles": PATTERN} | options)


def enough(rows):
    return next(row for row in rows if row["enough"])


def test_the_sets_rise_in_cost_and_worth_and_end_with_every_bundle(con):
    plant(con)
    rows = budget(con, costs={"TWIN": 10, "a": 0.1, "b": 0.2})
    assert column(rows, "bundles")[:3] == [[], ["a"], ["a", "b"]]
    assert rows[-1]["bundles"] == ["a", "twin", "b", "junk"]
    assert all(x["cost"] < y["cost"] and x["kept"] < y["kept"] for x, y in pairwise(rows[:-1]))
    assert column(rows, "enough") == [False, False] + [True] * (len(rows) - 2)
    found = enough(rows)
    assert (found["cost"], found["attributes"]) == (0.3, ["a_mean", "a_max", "b_mean"])
    assert (found["weakest"], found["decision"], found["held_out"]) == ("a", "y", "random rows")
    assert found["kept_without"] == pytest.approx(0.2, abs=0.07)
    assert found["r2"] == pytest.approx(5 / 5.0625, abs=0.005)
    assert rows[1]["kept"] == pytest.approx(0.8, abs=0.05)
    assert (rows[0]["kept"], rows[0]["weakest"], rows[0]["kept_without"]) == (0, None, None)


def test_keep_and_max_attributes_bound_the_sets(con):
    plant(con)
    rows = budget(con, keep=["junk"], max_attributes=4)
    assert rows[0]["bundles"] == ["junk"]
    assert all("junk" in row["bundles"] and len(row["attributes"]) <= 4 for row in rows[:-1])
    assert enough(rows)["bundles"] == ["twin", "b", "junk"]


def test_a_spare_set_survives_any_one_failure(con):
    plant(con, other_mean=lambda own, random: own["b_mean"] + random.normal(size=600) / 50)
    found = enough(budget(con, spare=True))
    assert found["bundles"] == ["a", "twin", "b", "other"]
    assert found["kept"] == found["kept_without"] > 0.98


def test_a_spare_set_says_what_has_no_stand_in(con):
    plant(con)
    found = enough(budget(con, spare=True))
    assert found["kept"] == pytest.approx(0.8, abs=0.05)
    assert {"a", "twin"} <= set(found["bundles"])


@pytest.mark.parametrize(
    ("spare", "bundles"), [(False, {"a", "b"}), (True, {"a", "b", "twin", "c"})]
)
def test_the_quick_test_finds_the_few_among_many_bundles(con, spare, bundles):
    idle = {f"idle{at}_mean": lambda _, random: random.normal(size=600) for at in range(60)}
    plant(
        con, c_mean=lambda columns, random: columns["b_mean"] + random.normal(size=600) / 50, **idle
    )
    assert set(enough(budget(con, spare=spare, costs={"twin": 2, "c": 2}))["bundles"]) == bundles


def test_several_decisions_are_judged_by_the_worst_served(con):
    plant(con, state=lambda own, _: np.where(own["junk_max"] > 0, "hot", "cold"))
    con.execute("UPDATE t SET state = NULL WHERE rowid % 10 = 0")
    rows = budget(con, decision=["y", "state"], costs={"twin": 2})
    assert enough(rows)["bundles"] == ["a", "b", "junk"]
    (partial,) = [row for row in rows if row["bundles"] == ["a", "junk"]]
    assert (partial["decision"], partial["accuracy"]) == ("y", None)
    assert "state" not in rows[-1]["attributes"]


def test_two_bundles_that_only_tell_together_are_found(con):
    plant(con, state=lambda own, _: (own["b_mean"] > 0) ^ (own["junk_mean"] > 0))
    found = enough(budget(con, decision="state", exclude=["y"]))
    assert found["bundles"] == ["b", "junk"] and found["accuracy"] > 0.9


def test_a_column_of_many_categories_is_rated_by_all_of_them(con):
    random = np.random.default_rng(0)
    shop, till = random.integers(100, size=(2, 1500))
    y = random.normal(size=100)[shop] + random.normal(size=1500) / 3
    create(con, {"till": [f"t{own}" for own in till], "shop": [f"s{own}" for own in shop], "y": y})
    assert enough(call(con, "budget", decision="y"))["bundles"] == ["shop"]


@pytest.mark.parametrize("seed", range(4))
def test_the_luckiest_of_many_noise_columns_is_not_worth_buying(con, seed):
    random = np.random.default_rng(seed)
    columns = {f"x{at}": own for at, own in enumerate(random.normal(size=(25, 120)))}
    create(con, columns | {"class": random.choice(["a", "b"], 120)})
    rows = call(con, "budget")
    assert (rows[0]["bundles"], rows[0]["enough"]) == ([], True)
    assert max(column(rows, "accuracy")) < 0.62


@pytest.mark.parametrize("is_real", [False, True])
def test_a_sensor_that_only_drifts_is_not_worth_buying(con, is_real):
    a, b, c, y = np.random.default_rng(5).normal(size=(4, 600)).cumsum(axis=1)
    trend = np.arange(600) / 5
    create(con, {"a": a + trend, "b": b, "c": c, "y": y + trend + 10 * is_real * b})
    found = enough(call(con, "budget", decision="y"))
    assert found["held_out"].startswith("later rows")
    assert "b" in found["bundles"] if is_real else found["bundles"] == []


def test_a_few_extreme_decisions_do_not_hide_what_predicts(con):
    plant(con, 200, z=lambda own, _: np.exp(3 * own["b_mean"]))
    assert enough(budget(con, decision="z", exclude=["y"]))["bundles"] == ["b"]


def test_counted_rows_stand_for_their_table(con):
    con.execute("""CREATE TABLE t AS SELECT range % 2 AS a, range // 2 % 2 AS b, range < 4 AS y,
        if((range % 2 = 0) = y, 90, 10) AS n FROM range(8)""")
    found = enough(call(con, "budget", decision="y", weight="n", independent=True))
    assert found["bundles"] == ["a"] and found["accuracy"] == pytest.approx(0.9, abs=0.01)


def test_a_pool_is_drawn_for_a_list_of_decisions(con):
    con.execute("""CREATE TABLE t AS SELECT hash(range) % 7 AS a, hash(range + 1e6) % 7 AS b,
        a > 3 AS y, a > 1 AS z FROM range(110000)""")
    rows = call(con, "budget", decision=["y", "z"], sample=500, independent=True)
    assert enough(rows)["bundles"] == ["a"]


@pytest.mark.parametrize("most", [1000, 12])
def test_the_screen_agrees_with_a_regression_on_each_set(monkeypatch, most):
    monkeypatch.setattr(screen, "_MOST_COLUMNS", most)
    random, names = np.random.default_rng(0), list("abcd")
    cells = random.integers(3, size=(4, 90)) * 1.0
    truth = cells[0] + cells[3] + random.normal(size=90)
    drafts = [category_draft(at, own, False) for at, own in enumerate(cells)]
    bundles = Bundles(dict(zip(names, names, strict=True)), names, parse_options({}))
    splits = Blocks().splits(np.zeros(90, int), 3, random)

    def fresh():
        given = [truth[None]], np.arange(90), np.ones(90), splits, Workers()
        return screen.Screen(drafts, bundles, *given)

    sets = [frozenset(own) for size in range(5) for own in combinations(range(4), size)]
    direct, shrunk = fresh(), fresh()
    for chosen in sets[1:]:
        expected = np.array([direct.losses(chosen - {own}) for own in sorted(chosen)])
        assert shrunk.without_each(chosen) == pytest.approx(expected)
    assert min(sets[5:11], key=direct.losses) == {0, 3}
    scaled = (truth - truth.mean()) / truth.std()
    errors = [scaled[tested] - scaled[learned].mean() for learned, tested in splits]
    assert direct.losses(frozenset()) == pytest.approx(np.square(errors).sum(), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bundles": "^(z+)_"}, "matches no column"),
        ({"bundles": "^a_"}, "has no group"),
        ({"bundles": "(a"}, "no regular expression"),
        ({"bundles": 3}, "bundles must be a pattern"),
        ({"bundles": {"m": ["a_maen"]}}, "did you mean 'a_mean'"),
        ({"bundles": {"m": []}}, "names no column"),
        ({"bundles": {"m": ["y"]}}, "which is a decision"),
        ({"bundles": {"m": ["a_max"], "n": ["A_MAX"]}}, "in the bundles 'm' and 'n'"),
        ({"bundles": {"b_mean": ["a_max"]}}, "a column that it does not list"),
        ({"costs": {"c": 1}}, "costs names 'c', which is no bundle; name one such as 'a'"),
        ({"costs": {"a_max": 1}}, "name its bundle, 'a'"),
        ({"costs": {"a": -1}}, "costs must be"),
        ({"keep": ["c"]}, "keep names 'c', which is no bundle"),
        ({"keep": ["b"], "exclude": ["b_mean"]}, "has no attribute"),
        ({"keep": ["a"], "max_attributes": 1}, "have 2 attributes"),
        ({"decision": []}, "decision must be"),
        ({"decision": ["y", "z"]}, "no such column"),
    ],
)
def test_bad_options_are_refused(con, options, words):
    plant(con, 60)
    assert words in refusal(con, "budget", **{"decision": "y", "bundles": PATTERN} | options)


@pytest.mark.parametrize("bundles", [[PATTERN], ["a=a_mean,a_max", "b=b_mean"]])
def test_the_command(con, tmp_path, capsys, bundles):
    plant(con, 200)
    con.table("t").to_parquet(path := str(tmp_path / "t.parquet"))
    flags = ["--decision", "y", "--costs", "a=0.5", "--format", "json", "--bundles", *bundles]
    assert main(["budget", path, *flags]) == 0
    assert enough(json.loads(capsys.readouterr().out))["bundles"] == ["a", "b"]


def test_the_chart_names_the_sets_up_to_the_first_that_is_enough(con):
    plant(con, 200)
    ax = plot.budget(con, "t", decision="y", bundles=PATTERN, costs={"twin": 3})
    assert [text.get_text() for text in ax.texts] == ["none", "a", "a, b", "all"]
