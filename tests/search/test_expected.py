"""Results from outside sources and from a separate brute force."""

import pytest

from tests.support import call, column, data_path, expected_cases, needs_reference

pytestmark = needs_reference


def label(case):
    return "-".join(map(str, [case["data"], *case["options"].values()]))


@pytest.mark.parametrize(
    "case", expected_cases("published_reducts") + expected_cases("brute_force_reducts"), ids=label
)
def test_reduct(con, case):
    rows = call(con, "reduct", data_path(case["data"]), **case["options"])
    assert column(rows, "attribute") == case["attributes"]
    for name in {"score", "full_score"} & case.keys():
        assert rows[-1][name] == pytest.approx(case[name], rel=1e-12, abs=0)


@pytest.mark.parametrize("case", expected_cases("peer_scores"), ids=label)
def test_score(con, case):
    (row,) = call(con, "score", data_path(case["data"]), **case["options"])
    assert row["score"] == pytest.approx(case["score"], abs=1e-10)
