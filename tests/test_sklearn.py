import doctest

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from joblib import Parallel, delayed, parallel_config
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import duckrough.sklearn
from duckrough.sklearn import RoughSelector
from duckrough.sklearn.base import thread_count
from tests.support import attributes, call, column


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


@pytest.fixture(scope="module")
def data():
    """The class follows from the last two of four columns."""
    X = np.random.default_rng(0).integers(0, 40, (300, 4))
    return X, X[:, 2] + X[:, 3] > 40


@pytest.mark.parametrize("measure", [None, "entropy"])
def test_scores_are_those_of_sql(con, data, measure):
    X, y = data
    con.from_df(pd.DataFrame(X).add_prefix("x").assign(y=y)).create("t")
    rows = call(con, "reduct" if measure else "select")
    assert len(rows) > 1
    assert RoughSelector(measure).fit(X, y).scores_.tolist() == column(rows, "score")


@pytest.mark.parametrize(
    "last_two",
    [
        [False, False, True, True],
        np.array([False, False, True, True]),
        slice(2, None),
        slice("c", "d"),
        [-1, 2],
        np.array([2, 3]),
        pd.Index(["c", "d"]),
        lambda X: X.columns[2:],
    ],
)
def test_columns_are_picked_as_in_column_transformer(data, last_two):
    X = pd.DataFrame(data[0], columns=[*"abcd"])
    selector = RoughSelector("entropy", exclude=last_two).fit(X, data[1])
    assert selector.get_support().tolist() == [True, True, False, False]


def test_a_mask_of_another_length_is_refused(data):
    with pytest.raises(ValueError, match="mask of 2 values"):
        RoughSelector(exclude=[True, False]).fit(*data)


CONTAINERS = {
    "lists with text": lambda X: [[*row, "same"] for row in X.tolist()],
    "sparse": sparse.csr_matrix,
    "sparse array": sparse.coo_array,
    "arrow": lambda X: pa.table(list(X.T), names=["x0", "x1", "x2", "x3"]),
    "dates": lambda X: pd.DataFrame(X).add_prefix("x").assign(day=pd.Timestamp("2024-03-01")),
    "intervals": lambda X: pd.DataFrame(X).add_prefix("x").assign(cut=pd.cut(X[:, 0] * 0, [-1, 1])),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_answer_of_the_array(data, container):
    X, y = data
    expected = RoughSelector("entropy", max_attributes=2).fit(X, y)
    selector = RoughSelector("entropy", max_attributes=2, prune=np.True_)
    kept = selector.fit_transform(CONTAINERS[container](X), y)
    assert selector.scores_.tolist() == expected.scores_.tolist()
    assert (kept.toarray() if sparse.issparse(kept) else kept).tolist() == X[:, 2:].tolist()


def test_intervals_are_categories(data):
    X = pd.DataFrame({"noise": data[0][:, 0], "band": pd.cut(data[0][:, 1], 4)})
    assert RoughSelector().fit(X, X.band.cat.codes % 2).attributes_ == ["band"]


@pytest.mark.parametrize(("kind", "step"), [(None, 0.01), ("number", 10), ("class", 10)])
def test_a_numeric_target_is_read_as_in_sql(con, data, kind, step):
    X = data[0]
    y = (X[:, 2] + np.sqrt(X[:, 3]) * 5) // step * step
    con.from_df(pd.DataFrame(X).add_prefix("x").assign(y=y)).create("t")
    rows = call(con, "select", decision="y", decision_kind=kind)
    selector = RoughSelector(decision_kind=kind).fit(X, y)
    assert selector.attributes_ == column(rows, "attribute")
    assert sorted(selector.attributes_) == ["x2", "x3"]
    assert selector.scores_.tolist() == column(rows, "score")


def test_text_labels_are_classes_whatever_they_say(data):
    X, y = data
    scores = RoughSelector().fit(X, y).scores_.tolist()
    assert RoughSelector().fit(X, np.where(y, "NA", "?")).scores_.tolist() == scores


def test_a_worker_of_joblib_keeps_to_its_share_of_the_threads(data, monkeypatch):
    with parallel_config("loky", inner_max_num_threads=1):
        assert Parallel(2)(delayed(thread_count)(n_jobs) for n_jobs in (-1, 3)) == [1, 3]
    asked, workers = [], duckrough.sklearn.base.Workers
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(
        duckrough.sklearn.base, "Workers", lambda count: asked.append(count) or workers(count)
    )
    RoughSelector().fit(*data)
    assert asked == [1]
