import json

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from duckrough.cli import main
from tests.support import call, column, create, create_sensors, random_case, refusal

CLASS_COLUMNS = ("predicted", "probability", "probabilities", "possible")


def share(rows, holds):
    return np.mean([holds(row) for row in rows])


def is_right(row):
    return row["predicted"] == row["decision"]


def create_split(con, columns, known):
    create(con, {name: cells[:known] for name, cells in columns.items()})
    create(con, {name: cells[known:] for name, cells in columns.items()}, "unseen")


def test_the_neighbours_find_three_columns_that_tell_only_together(con):
    values = np.random.default_rng(0).random((8, 3000))
    parity = (values[:3] > 0.5).sum(axis=0) % 2
    create(con, {f"c{index}": cells for index, cells in enumerate(values)} | {"class": parity})
    assert share(call(con, "predict"), is_right) > 0.9


@pytest.mark.parametrize("seed", range(8))
def test_the_columns_agree_with_each_other_on_random_tables(con, seed):
    case = random_case(seed)
    case.load(con)
    options = {name: case.options[name] for name in case.options.keys() - {"delta", "metric"}}
    objects = column(call(con, "layers", **options), "object")
    own = call(con, "predict", sample=20 if seed % 3 == 0 else None, **options)
    again = call(con, "predict", new="t", balanced=seed % 2 == 0, **options)
    assert column(own, "object") == objects
    assert column(again, "object") == list(range(1, len(case.labels) + 1))
    for row in own + again:
        chances = row["probabilities"]
        assert row["decision"] == case.labels[row["object"] - 1]
        assert sum(chances.values()) == pytest.approx(1)
        assert row["probability"] == chances[row["predicted"]] == max(chances.values())
        assert row["possible"] == list(chances)[: max(len(row["possible"]), 1)]
        assert len(set(row["nearest"]) & set(map(str, objects))) == 3
        assert row["estimate"] is None
    assert not any(str(row["object"]) in row["nearest"] for row in own)


def test_new_is_matched_by_name_and_each_of_its_rows_gets_a_row(con):
    create_sensors(con)
    con.execute(
        """CREATE OR REPLACE TABLE unseen AS FROM (VALUES
            ('x', '0.9', 1.8, 0.9, 7), ('y', '0.1', 0.2, 0.1, 5), ('z', NULL, NULL, NULL, NULL),
            ('far', '1e300', 2e300, 1e300, 1)) AS _(extra, B, twin, a, id)"""
    )
    rows = call(con, "predict", new="unseen", key="id")
    assert column(rows, "key") == ["7", "5", None, "1"]
    assert column(rows, "decision") == [None] * 4
    assert [rows[at]["predicted"] for at in (0, 1, 3)] == ["fault", "ok", "fault"]
    query = "SELECT max(abs(a - 0.9) + abs(b - 0.9)) FROM t WHERE id::VARCHAR IN ?"
    assert con.execute(query, [rows[0]["nearest"]]).fetchall()[0][0] < 0.2
    con.execute("DELETE FROM unseen WHERE extra <> 'y'")
    (alone,) = call(con, "predict", new="unseen", key="id")
    assert alone["probabilities"] == pytest.approx(rows[1]["probabilities"], rel=1e-9)
    con.execute("DELETE FROM unseen")
    assert call(con, "predict", new="unseen") == []


def test_unseen_categories_and_classes(con):
    create(con, {"colour": ["red", "blue"] * 30, "class": ["a", "b"] * 30})
    create(con, {"colour": ["green", " blue", "red"], "class": ["c", None, "a"]}, "unseen")
    rows = call(con, "predict", new="unseen")
    assert column(rows, "decision") == ["c", None, "a"]
    assert column(rows, "predicted")[1:] == ["b", "a"]
    assert rows[0]["probabilities"].keys() == {"a", "b"}
    assert rows[0]["probability"] < 0.8


def test_refusals(con):
    create_sensors(con)
    con.execute("ALTER TABLE t ADD flag BOOLEAN; UPDATE t SET flag = a > 0.5")

    def refused(select, **options):
        con.execute(f"CREATE OR REPLACE TABLE unseen AS SELECT {select} FROM t")
        return refusal(con, "predict", new="unseen", decision="status", **options)

    assert "new has no column 'a', 'b'" in refused("* EXCLUDE (a, b)")
    assert "new has no column 'id'" in refused("* EXCLUDE (id)", key="id")
    assert "'a' holds numbers but also 'high'" in refused("* REPLACE ('high' AS a)")
    assert "'a' is DOUBLE in the source, but DATE" in refused("* REPLACE (today() AS a)")
    assert "'flag' is BOOLEAN" in refused("* REPLACE (flag::INTEGER + 5 AS flag)")
    assert "coverage must be" in refused("*", coverage=90)
    assert "new := in parts" in refused("*", sample=50, max_objects=100)
    assert "both new := and sample :=" in refusal(con, "predict", sample=50, max_objects=100)
    assert "read as a number" in refusal(con, "predict", decision="a", balanced=True)


def test_probabilities_and_possible_classes_keep_their_word(con):
    random = np.random.default_rng(0)
    values = random.normal(size=(8, 6000))
    labels = (1.5 * values[:4] + random.gumbel(size=(4, 6000))).argmax(axis=0)
    create_split(con, {f"x{at}": own for at, own in enumerate(values)} | {"class": labels}, 2000)
    truth = np.exp(1.5 * values[:4, 2000:])
    truth /= truth.sum(axis=0)
    for coverage in (0.8, 0.95):
        rows = call(con, "predict", new="unseen", coverage=coverage)
        held = share(rows, lambda row: row["decision"] in row["possible"])
        assert held == pytest.approx(coverage, abs=0.02)
        # The smallest sets that can do so, from the true probabilities.
        ranked = np.sort(truth.ravel())[::-1]
        smallest = np.searchsorted(ranked.cumsum(), held * 4000) / 4000
        assert share(rows, lambda row: len(row["possible"])) < 1.1 * smallest
    found = np.array([[row["probabilities"][str(at)] for row in rows] for at in range(4)])
    assert np.abs(found - truth).mean() < 0.04


def test_swapped_labels_are_the_most_doubtful_even_among_noise(con):
    random = np.random.default_rng(1)
    columns = {f"x{at}": random.random(800) for at in range(10)}
    swapped = random.random(800) < 0.05
    create(con, columns | {"class": (columns["x0"] > 0.5) ^ (columns["x1"] > 0.5) ^ swapped})
    doubts = [-row["probabilities"][row["decision"]] for row in call(con, "predict")]
    assert roc_auc_score(swapped, doubts) > 0.97


def test_no_object_has_a_say_in_its_own_prediction(con):
    random = np.random.default_rng(2)
    create(con, {f"x{at}": random.random(200) for at in range(150)} | {"class": [0, 1] * 100})
    assert share(call(con, "predict"), is_right) < 0.62


def test_many_equal_rows_in_the_order_of_their_class(con):
    con.execute(
        """CREATE TABLE t AS SELECT range % 2 = 0 AS a, range % 4 < 2 AS b,
            (a <> b) <> (hash(range) % 5 = 0) AS class FROM range(4000) ORDER BY class"""
    )
    rows = call(con, "predict")
    assert share(rows, is_right) == pytest.approx(0.8, abs=0.02)
    assert share(rows, lambda row: row["probability"]) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("unit", [1, 1e300])
def test_a_number_is_estimated_in_its_own_units(con, unit):
    random = np.random.default_rng(3)
    columns = {f"x{at}": random.random(900) for at in range(8)}
    truth = 100 + 20 * columns["x0"] * columns["x1"] + 5 * np.sin(6 * columns["x2"])
    create_split(con, columns | {"target": truth * unit}, 600)
    rows = call(con, "predict", new="unseen")
    assert r2_score(truth[600:], np.array(column(rows, "estimate")) / unit) > 0.95
    assert list(map(float, column(rows, "decision"))) == pytest.approx(truth[600:] * unit)
    assert {row[name] for row in rows for name in CLASS_COLUMNS} == {None}


def test_a_sample_keeps_the_shares_and_balanced_evens_them(con):
    con.execute(
        """CREATE TABLE t AS SELECT range * 3 AS id, hash(range) % 1000 AS x,
            hash(range + 1e7) % 100 < if(x < 200, 20, 1) AS class FROM range(130_000);
        CREATE OR REPLACE TABLE unseen AS SELECT range AS id, 50 + range AS x FROM range(100)"""
    )
    plain = call(con, "predict", new="unseen", sample=2000, key="id")
    assert share(plain, lambda row: row["probabilities"]["true"]) == pytest.approx(0.2, abs=0.05)
    balanced = call(con, "predict", new="unseen", sample=2000, balanced=True)
    assert share(balanced, lambda row: row["predicted"] == "true") > 0.95
    for rows, name in ((plain, "id"), (balanced, "rowid + 1")):
        query = (
            f"SELECT count(*), max(abs(x::INTEGER - 50)) < 9 FROM t WHERE ({name})::VARCHAR IN ?"
        )
        assert con.execute(query, [rows[0]["nearest"]]).fetchall() == [(3, True)]


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("kind", ["class", "number"])
def test_tiny_tables(con, size, kind):
    create(con, {"x": [0.5, 1.5, 0.7, 1.2, 0.1][:size], "class": [0, 1, 0, 1, 0][:size]})
    rows = call(con, "predict", decision_kind=kind)
    assert [len(row["nearest"]) for row in rows] == [min(size - 1, 3)] * size
    assert all(0 <= row["probability" if kind == "class" else "estimate"] <= 1 for row in rows)


def test_the_seed_decides_and_the_threads_do_not(con):
    create_sensors(con, rows=3000)
    first = call(con, "predict")
    con.execute("SET threads = 1")
    assert call(con, "predict") == first
    assert call(con, "predict", seed=1) != first


def test_commands(con, tmp_path, capsys):
    create_sensors(con)
    known, new = str(tmp_path / "known.csv"), str(tmp_path / "new.csv")
    con.execute(f"COPY t TO '{known}'; COPY (SELECT b, a, twin FROM t LIMIT 2) TO '{new}'")

    def run(*arguments):
        assert main([*arguments, "--format", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert run("predict", known, "--new", new) == call(con, "predict", known, new=new)
    assert run("rules", known, "--max-rules", "2") == call(con, "rules", known, max_rules=2)
    assert run("validate", known, "--folds", "2") == call(con, "validate", known, folds=2)


@pytest.mark.parametrize("width", [1, 5])
def test_a_row_of_the_source_is_not_its_own_neighbour(fresh, width):
    random = np.random.default_rng(1)
    noise = {f"x{index}": cells for index, cells in enumerate(random.normal(size=(width, 500)))}
    noise["x0"][:2] = np.nan, -0.0
    create(fresh, noise | {"label": random.choice(["a", "b"], 500)})
    rows = call(fresh, "predict", new="t")
    assert share(rows, is_right) < 0.6
    assert not any(str(row["object"]) in row["nearest"] for row in rows)
    call(fresh, "fit", name="m", form="neighbors")
    assert column(call(fresh, "apply", model="m"), "nearest") == column(rows, "nearest")


@pytest.mark.parametrize("options", [{}, {"key": "id"}])
def test_where_rows_repeat_the_sources_own_are_told_from_fresh_repeats(fresh, options):
    random = np.random.default_rng(0)
    cells, rows = random.normal(size=(3, 500)), np.append(np.arange(500), np.arange(100))
    labels = np.where(cells[0] * cells[1] + random.normal(size=500) / 2 > 0, "a", "b")
    columns = dict(zip("abc", cells[:, rows], strict=True)) | {"label": labels[rows]}
    create(fresh, {"id": np.arange(1, 601)} | columns)
    found = call(fresh, "predict", new="t", **options)
    assert not any(str(row["object"]) in row["nearest"] for row in found[100:500])
    assert share(found[100:500], is_right) < share(call(fresh, "predict"), is_right) + 0.04
    call(fresh, "fit", name="m", form="neighbors", **options)
    assert column(call(fresh, "apply", model="m"), "nearest") == column(found, "nearest")
    fresh.execute("CREATE TABLE again AS SELECT * REPLACE (id + 600 AS id) FROM t OFFSET 100")
    repeats = call(fresh, "apply", "again", model="m")[:400]
    assert [row["nearest"][0] for row in repeats] == list(map(str, range(101, 501)))


def test_a_rare_row_is_not_its_own_neighbour_though_common_ones_repeat(con):
    random = np.random.default_rng(0)
    is_active = random.random(600) < 0.5
    spending = {name: random.exponential(size=600) * is_active for name in "abc"}
    create(con, spending | {"label": random.choice(["a", "b"], 600)})
    found = call(con, "predict", new="t")
    assert not any(str(row["object"]) in row["nearest"] for row in np.array(found)[is_active])


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT range % 5 AS a, range // 5 % 5 AS b, range // 25 AS c FROM range(125)",
        "SELECT sin(range % 100) AS a, cos(range % 100) AS b, 0 AS c FROM range(110)",
    ],
    ids=["each combination once", "some rows twice"],
)
def test_a_true_repeat_has_its_equal_as_a_neighbour(con, rows):
    con.execute(f"CREATE TABLE t AS SELECT *, a + b > c AS label FROM ({rows})")
    con.execute("CREATE OR REPLACE TABLE unseen AS FROM t OFFSET 1")
    found = call(con, "predict", new="unseen", independent=True)
    assert all(str(row["object"] + 1) in row["nearest"] for row in found)


@pytest.mark.parametrize("form", ["neighbors", "points", "rules"])
def test_possible_classes_hold_where_all_probabilities_lie_close_together(con, form):
    for seed in range(8):
        random = np.random.default_rng(seed)
        a, b = random.integers(0, 2, (2, 1402))
        label = np.where(random.random(1402) < 0.4 + 0.2 * a, "p", "q")
        create_split(con, {"a": a, "b": b, "label": label}, 402)
        rows = call(con, "predict", new="unseen", form=form)
        assert share(rows, lambda row: row["decision"] in row["possible"]) > 0.8, seed


def test_one_huge_number_does_not_stretch_the_estimates_of_the_others(con):
    size = np.append(1000, np.random.default_rng(0).lognormal(3, 1, 399).clip(max=200))
    create_split(con, {"size": size, "price": 2 * size + np.arange(400) % 3}, 200)
    rows = call(con, "predict", new="unseen", decision="price")
    assert r2_score(2 * size[200:] + 1, column(rows, "estimate")) > 0.99
