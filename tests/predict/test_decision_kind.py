"""Which column is the decision, and whether it is classes or a number."""

import numpy as np
import pytest

from duckrough.table.decision import is_identifier_name
from tests.support import attributes, call, column, create, refusal

SAVED_INDEXES = [
    *("__index_level_0__", "Unnamed: 0", "Unnamed: 0.1", "level_0"),
    *("row.names", "rownames", "row_names", "...1"),
]


@pytest.mark.parametrize("name", SAVED_INDEXES)
def test_a_saved_index_is_an_identifier(name):
    assert is_identifier_name(name)


@pytest.mark.parametrize("name", ["level", "level_1", "sea_level_0", "names", "x..1", "unnamed"])
def test_a_similar_name_is_not(name):
    assert not is_identifier_name(name)


def reading(con, **options):
    """The kind under which `rough_select` gives what it gives unasked."""
    unasked = call(con, "select", **options)
    assert unasked
    return [
        kind
        for kind in ("class", "number")
        if call(con, "select", decision_kind=kind, **options) == unasked
    ]


def test_a_few_numbers_are_classes_and_minutes_are_a_number(con):
    random = np.random.default_rng(0)
    x, error = random.normal(size=(2, 800))
    create(con, {"x": x, "stars": np.rint(x + error), "minutes": np.rint(8 * (x + error))})
    assert reading(con, decision="stars", attributes=["x"]) == ["class"]
    assert reading(con, decision="minutes", attributes=["x"]) == ["number"]


def test_codes_in_no_order_stay_classes(con):
    random = np.random.default_rng(0)
    letters = random.integers(0, 26, 800)
    values = random.normal(size=(4, 26))[:, letters] + random.normal(size=(4, 800)) / 3
    create(con, dict(zip("abcd", values, strict=True)) | {"letter": letters})
    assert reading(con) == ["class"]


def test_an_identifier_does_not_turn_its_prices_into_codes(con):
    random = np.random.default_rng(0)
    products = random.integers(0, 26, 1500)
    prices = random.permutation(100)[products]
    create(con, {"product_id": products, "x": random.normal(size=1500), "price": prices})
    assert column(call(con, "columns"), "use") == ["attribute", "attribute", "number"]


def test_a_continuous_decision_must_be_named_and_is_not_for_exact_functions(con):
    random = np.random.default_rng(0)
    x, error = random.normal(size=(2, 300))
    create(con, {"word": random.choice(["a", "b"], 300), "x": x, "price": x + error / 2})
    for function in ("select", "importance"):
        assert "name it in decision :=" in refusal(con, function)
        assert attributes(con, function=function, decision="price")[0] == "x"
    assert attributes(con, function="select", decision_kind="number") == ["x"]
    assert "rough_select" in refusal(con, "reduct", decision="price")
    assert "looks continuous" in refusal(con, "select", decision="price", decision_kind="class")
    assert "does not hold numbers" in refusal(
        con, "select", decision="word", decision_kind="number"
    )
