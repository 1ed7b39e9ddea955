"""What the estimators take, and how they refuse."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from duckrough import RoughError
from duckrough.sklearn import RoughNeighborsClassifier, RoughRuleClassifier, RoughSelector

ROWS = np.arange(60)
TYPO = pd.DataFrame({"x": [*map(str, ROWS[1:] * 2), "a := in a view"]})


@pytest.mark.parametrize(
    "estimator", [RoughSelector, RoughRuleClassifier, RoughNeighborsClassifier]
)
@pytest.mark.parametrize(
    ("X", "y", "options", "ending"),
    [
        (TYPO, ROWS % 2, {}, "None, or name the column in categorical=[...] or exclude=[...]"),
        (TYPO, ROWS % 2, {"missing": "drop", "exclude": ["x"]}, "categorical="),
        (pd.DataFrame({"x": ROWS % 7}), ROWS * 0, {}, "; add rows of another class"),
        (pd.DataFrame({"x": ROWS % 7}), [f"k{row % 40}" for row in ROWS], {}, "in the data"),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_advice_is_in_python(estimator, X, y, options, ending):
    with pytest.raises(RoughError) as caught:
        estimator(**options).fit(X, y)
    message = str(caught.value)
    assert message.endswith(ending)
    assert ("'a := in a view'" in message) == (X is TYPO and not options)
    own_words = message.replace("'a := in a view'", "")
    assert not any(word in own_words for word in (":=", "view", "decision=", "decision_kind"))


@pytest.mark.parametrize("frame", [pd.DataFrame, pa.table])
def test_a_category_of_integers_is_no_number(frame):
    shops = np.arange(600) % 30
    X = frame(pd.DataFrame({"shop": pd.Categorical(shops)}))
    first = RoughRuleClassifier().fit(X, shops % 3 == 0).rules_[0]
    assert first["condition"].startswith(("shop IN", "shop NOT IN"))
    assert first["confidence"] == 1


@pytest.mark.parametrize("unit", [1, 10**30, 10**37])
def test_polars_integers_of_128_bits(unit):
    wide = pl.Series([int(row) % 14 * unit for row in ROWS], dtype=pl.Int128)
    X, y = pl.DataFrame({"wide": wide, "other": ROWS % 3}), ROWS % 14 > 6
    assert RoughRuleClassifier().fit(X, y).predict(X).tolist() == y.tolist()
    assert RoughSelector().fit(X, y).transform(X)[13].tolist() == [pytest.approx(13 * unit)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.filterwarnings("error::UserWarning")
def test_any_frame_gives_its_names_and_must_keep_their_order(frame):
    """.ci/check-oldest runs this with the oldest scikit-learn too."""
    columns, y = {"a": ROWS % 7, "b": ROWS % 5}, ROWS % 7 > 3
    rules = RoughRuleClassifier().fit(frame(columns), y)
    selector = RoughSelector("entropy").fit(frame(columns), y)
    assert (list(rules.feature_names_in_), selector.attributes_) == (["a", "b"], ["a"])
    assert rules.predict(frame(columns)).tolist() == y.tolist()
    for method in (rules.predict, selector.transform):
        with pytest.raises(ValueError, match="same order"):
            method(frame(dict(reversed(columns.items()))))
