import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from duckrough.sklearn import (
    RoughNeighborsClassifier,
    RoughNeighborsRegressor,
    RoughPointsClassifier,
    RoughPointsRegressor,
    RoughRuleClassifier,
    models,
)
from tests.support import call, column

ESTIMATORS = [RoughRuleClassifier, RoughNeighborsClassifier, RoughNeighborsRegressor]
POINTS = [RoughPointsClassifier, RoughPointsRegressor]


def inexact(estimator):
    """As in scikit-learn's own forests, the random draws differ between weights and copies."""
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, "weights give nearly, not exactly, the answers of copies")


@parametrize_with_checks([own() for own in ESTIMATORS + POINTS], expected_failed_checks=inexact)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_docstring_examples():
    assert doctest.testmod(models) == (0, 9)


def frame(size, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "customer_id": random.permutation(size) * 7,
            "hours": random.uniform(0, 100, size).round(1),
            "shift": random.choice(["day", "night", "late"], size),
            "site": pd.Categorical(random.choice(["n", "s"], size)),
            "noise": random.random(size),
        }
    )
    wear = X["hours"] + 40 * (X["shift"] == "night")
    X.loc[::17, "hours"], X.loc[::23, "shift"] = np.nan, None
    return X, wear


def test_frames_with_text_and_gaps_give_the_answers_of_sql_also_after_pickling(con):
    (X, wear), (new, _) = frame(300), frame(60, seed=1)
    new.loc[3, "shift"] = "never seen"
    state = np.where(wear > 70, "worn", "ok")
    rules, classifier, regressor = (
        pickle.loads(pickle.dumps(estimator().fit(X, y)))
        for estimator, y in zip(ESTIMATORS, (state, state, wear), strict=True)
    )
    con.from_df(new).create_view("fresh_rows")
    con.from_df(X.assign(state=state, wear=wear)).create("t")
    options = {"decision": "state", "exclude": ["wear"]}

    assert [rule | {"exact": True} for rule in rules.rules_] == call(con, "rules", **options)
    by_case = con.sql(f"SELECT {rules.to_sql()} FROM fresh_rows").fetchall()
    assert rules.predict(new).tolist() == [label for (label,) in by_case]

    found = call(con, "predict", new="fresh_rows", **options)
    assert classifier.predict(new).tolist() == column(found, "predicted")
    worn = [row["probabilities"]["worn"] for row in found]
    assert classifier.predict_proba(new)[:, 1] == pytest.approx(worn)

    found = call(con, "predict", new="fresh_rows", decision="wear", exclude=["state"])
    assert regressor.predict(new) == pytest.approx(column(found, "estimate"))
    importances = dict(zip(X.columns, regressor.feature_importances_, strict=True))
    assert importances["customer_id"] == 0
    assert importances["hours"] + importances["shift"] > 0.9


@pytest.mark.parametrize("estimator", [*ESTIMATORS[:2], RoughPointsClassifier])
def test_more_than_ten_classes_keep_their_order(estimator):
    y = np.repeat(np.arange(12) * 3, 20)
    X = (y + np.random.default_rng(0).random(len(y)))[:, None]
    assert estimator().fit(X, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("estimator", ESTIMATORS + POINTS)
def test_refusals(estimator):
    X, wear = frame(60)
    y = (wear > 70).astype(int)
    with pytest.raises(ValueError, match="missing must be one of"):
        estimator(missing="fill").fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        estimator().fit(X, y.where(y.index > 0))
    fitted = estimator(exclude=[4]).fit(X, y)
    with pytest.raises(ValueError, match="hours"):
        fitted.predict(X.drop(columns="hours"))
    with pytest.raises(ValueError, match=r"'hours' is DOUBLE .* but BOOLEAN"):
        fitted.predict(X.assign(hours=True))


def test_the_points_estimators_are_the_functions_models(con):
    (X, wear), (new, _) = frame(300), frame(60, seed=1)
    weights = np.arange(300) % 3
    con.from_df(new).create_view("fresh_rows")
    for estimator, y in zip(POINTS, (np.where(wear > 70, "worn", "ok"), wear), strict=True):
        fitted = pickle.loads(pickle.dumps(estimator().fit(X, y, sample_weight=weights)))
        con.execute("DROP TABLE IF EXISTS t")
        con.from_df(X.assign(y=y, n=weights)).create("t")
        options = {"decision": "y", "weight": "n"}
        found = call(con, "predict", new="fresh_rows", form="points", **options)
        expected = column(found, "estimate" if y is wear else "predicted")
        by_sql = [
            value for (value,) in con.sql(f"SELECT {fitted.to_sql()} FROM fresh_rows").fetchall()
        ]
        assert fitted.predict(new).tolist() == pytest.approx(expected) == by_sql
        effects = call(con, "effects", **options)
        assert column(fitted.effects_, "condition") == column(effects, "condition")
        assert set(np.argsort(fitted.feature_importances_)[-2:]) == {1, 2}
