import math

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from duckrough.predict import validation
from duckrough.predict.scores import mean_auc
from duckrough.runtime.workers import Workers
from tests.support import call, column, create, create_sensors, refusal


def scores(con, **options):
    rows = call(con, "validate", **options)
    assert column(rows, "model") == ["baseline", "rules", "neighbors", "points"]
    return rows


def test_the_baseline_is_as_defined_and_the_models_beat_it(con):
    con.execute("CREATE TABLE t AS SELECT range / 7 AS x, range >= 100 AS class FROM range(500)")
    baseline, *models = scores(con)
    assert baseline == {
        "model": "baseline",
        "accuracy": pytest.approx(0.8),
        "balanced_accuracy": pytest.approx(0.5),
        "log_loss": pytest.approx(-0.8 * math.log(0.8) - 0.2 * math.log(0.2)),
        "r2": None,
        "standard_error": pytest.approx(math.sqrt(0.8 * 0.2 / 500)),
        "objects": 500,
        "decision": "class",
        "held_out": "random rows",
        "auc": 0.5,
        "mae": None,
    }
    assert all(row["balanced_accuracy"] > 0.97 and row["log_loss"] < 0.05 for row in models)
    even = scores(con, balanced=True, folds=2)[0]
    assert (even["accuracy"], even["log_loss"]) == pytest.approx((0.8, math.log(2)))
    assert scores(con, max_rules=1, folds=2)[1]["accuracy"] == pytest.approx(0.8)


def test_random_labels_score_as_chance_though_a_counter_and_many_columns_invite_a_leak(con):
    random = np.random.default_rng(0)
    columns = {f"x{at}": random.random(300) for at in range(100)}
    create(con, columns | {"line": range(300), "class": np.arange(300) < 150})
    for row in scores(con, folds=3):
        assert row["accuracy"] == pytest.approx(0.5, abs=3 * row["standard_error"])
        assert row["log_loss"] > 0.67


def test_each_object_is_tested_once_by_models_that_never_saw_it(con, monkeypatch):
    seen, predicted = [], validation.Validation._predicted

    def spy(folds, split, workers):
        seen.append([set(folds._rows.positions[part].tolist()) for part in split])
        return predicted(folds, split, workers)

    monkeypatch.setattr(validation.Validation, "_predicted", spy)
    create_sensors(con, rows=100)
    scores(con, folds=3)
    assert all(taught == set(range(100)) - test for taught, test in seen)
    assert sorted(item for _, test in seen for item in test) == list(range(100))


def test_attributes_judge_a_reduct(con):
    create_sensors(con)
    both, one = (scores(con, attributes=names, folds=3)[2] for names in (["a", "b"], ["a"]))
    assert both["accuracy"] > 0.95 > 0.82 > one["accuracy"]


def test_a_number(con):
    random = np.random.default_rng(1)
    x = random.normal(size=800)
    create(con, {"x": x, "target": 50 + 3 * x + 3 * random.normal(size=800)})
    baseline, rules, neighbors, points = scores(con)
    assert -0.02 < baseline["r2"] <= 0
    assert (rules["r2"], neighbors["accuracy"]) == (None, None)
    assert neighbors["r2"] == pytest.approx(0.5, abs=0.07)
    assert points["r2"] == pytest.approx(0.5, abs=0.07)
    assert points["mae"] == pytest.approx(3 * math.sqrt(2 / math.pi), rel=0.08)
    # The variance of R² is 4 R² (1 - R²)² / n.
    assert neighbors["standard_error"] == pytest.approx(math.sqrt(0.5 / 800), rel=0.25)


def test_a_sample_of_a_large_source_stands_for_all_of_it(con):
    con.execute(
        "CREATE TABLE t AS SELECT hash(range) % 1000 AS x, x < 10 AS class FROM range(130000)"
    )
    baseline, rules, *_ = scores(con, sample=600, folds=2)
    assert baseline["accuracy"] == pytest.approx(0.99, abs=0.001)
    assert rules["balanced_accuracy"] > 0.98
    assert 600 <= rules["objects"] < 700


def test_a_class_of_one_object_and_as_many_folds_as_objects(con):
    create(con, {"x": [0.1, 0.2, 0.3, 0.9], "class": ["a", "a", "a", "b"]})
    for row in scores(con, folds=4):
        assert row["accuracy"] == 0.75
        assert math.isfinite(row["log_loss"])
    assert "use fewer folds" in refusal(con, "validate")


@pytest.mark.parametrize(
    ("function", "stage"),
    [
        ("rules", "learning rules"),
        ("predict", "learning the distance"),
        ("predict", "predicting"),
        ("validate", "fold 2 of 5, predicting"),
    ],
)
def test_each_stage_is_shown_and_can_be_stopped(con, monkeypatch, function, stage):
    check = Workers.check

    def stop(workers, done=0.0):
        if workers.stage == stage:
            raise validation.RoughError("stopped")
        check(workers, done)

    monkeypatch.setattr(Workers, "check", stop)
    create_sensors(con, rows=60)
    assert refusal(con, function).endswith("stopped")


def test_progress_never_goes_back_and_reaches_its_end(con, monkeypatch):
    shown = []

    def show(progress, stage, done):
        shown.extend([done] * stage.startswith("fold"))

    monkeypatch.setattr("duckrough.database.bridge.progress.Progress.show", show)
    create_sensors(con, rows=60)
    call(con, "validate", folds=2)
    assert shown == sorted(shown)
    assert set(shown) == {0, 0.5, 1}


@pytest.mark.parametrize("classes", [2, 4])
def test_the_auc_is_scikit_learns_with_ties_and_weights(classes):
    random = np.random.default_rng(0)
    labels, weights = random.integers(0, classes, 300), random.random(300)
    chances = random.integers(1, 4, (300, classes)) + np.eye(classes)[labels]
    chances /= chances.sum(axis=1, keepdims=True)
    given = chances[:, 1] if classes == 2 else chances
    expected = roc_auc_score(labels, given, sample_weight=weights, multi_class="ovr")
    assert mean_auc(chances, labels, weights) == pytest.approx(expected)
