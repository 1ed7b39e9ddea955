"""With `weight`, a grouped table gives nearly the answers of its rows."""

import numpy as np
import pytest

import duckrough
from tests.support import call, column, create, refusal


@pytest.fixture(scope="module")
def grouped():
    random, size = np.random.default_rng(0), 6000
    plan, calls = random.choice(["basic", "plus", "pro"], size), random.integers(0, 8, size)
    left = random.random(size) < 0.05 + 0.7 * (calls > 5) + 0.2 * (plan == "basic")
    with duckrough.connect() as con:
        shop = random.choice(list("abcd"), size)
        create(con, {"plan": plan, "calls": calls, "shop": shop, "gone": left})
        con.execute(
            """CREATE TABLE g AS SELECT *, count(*) AS n FROM t GROUP BY ALL ORDER BY ALL;
            CREATE VIEW each AS SELECT DISTINCT plan, calls, shop FROM t ORDER BY ALL"""
        )
        yield con


def both(con, function, **options):
    return call(con, function, **options), call(con, function, "g", weight="n", **options)


@pytest.mark.parametrize("form", ["points", "rules", "neighbors"])
def test_predictions(grouped, form):
    rows, weighted = (
        [row["probabilities"]["true"] for row in own]
        for own in both(grouped, "predict", new="each", form=form)
    )
    assert np.abs(np.subtract(rows, weighted)).mean() < 0.015
    own = call(grouped, "predict", "g", weight="n", form=form)
    assert column(own, "object") == list(range(1, len(grouped.table("g")) + 1))


def test_rules_scores_selections_and_segments(grouped):
    rows, weighted = both(grouped, "rules")
    assert weighted == rows
    for whole, own in zip(*both(grouped, "validate"), strict=True):
        assert (own["objects"], own["held_out"]) == (6000, "random rows")
        for score in ("accuracy", "log_loss", "auc"):
            assert own[score] == pytest.approx(whole[score], abs=0.01)
    for function in ("select", "importance"):
        rows, weighted = both(grouped, function)
        assert (
            column(weighted, "attribute")[:2] == column(rows, "attribute")[:2] == ["calls", "plan"]
        )
    rows, weighted = both(grouped, "segments")
    for name in ("condition", "objects", "value"):
        assert column(weighted, name)[0] == pytest.approx(column(rows, name)[0])
    assert both(grouped, "effects")[1][0]["objects"] == 6000


def test_a_row_of_weight_0_is_skipped(grouped):
    grouped.execute("CREATE VIEW more AS FROM g UNION ALL SELECT 'gold', 99, 'z', true, 0")
    assert call(grouped, "effects", "more", weight="n") == call(grouped, "effects", "g", weight="n")


@pytest.mark.parametrize("cell", ["-1", "NULL", "'inf'::DOUBLE"])
@pytest.mark.parametrize("function", ["rules", "select", "validate", "sql"])
def test_a_weight_that_is_no_count_is_refused(grouped, function, cell):
    grouped.execute(
        f"CREATE OR REPLACE VIEW v AS SELECT * REPLACE (if(calls = 7, {cell}, n) AS n) FROM g"
    )
    assert "negative, missing or infinite in row" in refusal(grouped, function, "v", weight="n")
