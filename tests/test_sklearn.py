import doctest

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import duckrough.sklearn
from duckrough.sklearn import RoughSelector
from tests.support import attributes


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([RoughSelector(), RoughSelector("entropy")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_docstring_example():
    assert doctest.testmod(duckrough.sklearn.selector) == (0, 3)


@pytest.mark.parametrize("measure", [None, "dependency"])
def test_a_frame_with_text_gives_the_answer_of_sql(con, measure):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "noise": random.random(400),
            "valve": random.choice(["open", "shut", None], 400),
            "grade": pd.Categorical(random.integers(0, 3, 400)),
            "flow": pd.array(random.integers(0, 90, 400), "Int64"),
            "seen": pd.date_range("2020-01-01", periods=400),
        }
    )
    y = np.where((frame.valve == "open") ^ (frame.flow > 60), "fault", "ok")
    con.from_df(frame.assign(status=y)).create("t")
    expected = attributes(con, measure=measure) if measure else attributes(con, function="select")
    selector = RoughSelector(measure).set_output(transform="pandas")
    assert {"valve", "flow"} <= set(selector.fit_transform(frame, y).columns) == set(expected)
    assert selector.attributes_ == expected
    assert RoughSelector(keep=[0]).fit(frame.to_numpy()[:, :4], y).attributes_[0] == "x0"


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(RoughSelector(), DecisionTreeClassifier(random_state=0))
    grid = {"roughselector__measure": [None, "entropy"], "roughselector__delta": [0.1, 0.2]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(
        *load_wine(return_X_y=True)
    )
    assert search.best_score_ > 0.85


def test_an_option_of_reducts_needs_a_measure():
    with pytest.raises(ValueError, match="unknown option 'tolerance'"):
        RoughSelector(tolerance=0.1).fit(*load_wine(return_X_y=True))
