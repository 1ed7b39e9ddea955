"""A condition on categories compares values of the column's type."""

import pytest

from tests.support import call, refusal
from tests.table.test_types import ALL

REFUSED = ("TIMETZ", "VARIANT", "GEOMETRY", "TIMESTAMPTZ[]", "BIT[]")
VALUES = ALL | {
    "TIMESTAMPTZ[]": ("[2020-01-01]", "[2020-01-02]"),
    "BIT[]": ("[1]", "[0]"),
    "BIT ": ("0000000011", "10101010"),
    "INTERVAL ": ("30 days", "1 month"),
    "FLOAT ": ("1.1", "1.2345678"),
    "DOUBLE ": ("-0.0", "0.30000000000000004"),
}


def load(con, kind, values):
    con.execute(
        f"""CREATE TABLE t AS SELECT ($values[range % $count + 1])::{kind} AS x,
            range % $count % 2 AS y FROM range(120)""",
        {"values": list(values), "count": len(values)},
    )


def decided(con, rules):
    cases = " ".join(f"WHEN {rule['condition']} THEN {rule['decision']}" for rule in rules)
    return con.sql(f"SELECT avg((CASE {cases} END = y)::INTEGER) FROM t").fetchall()[0][0]


@pytest.mark.parametrize("kind", [kind for kind in VALUES if kind not in REFUSED])
def test_conditions_match_their_rows_in_any_time_zone(con, kind):
    load(con, kind, VALUES[kind])
    rules = call(con, "rules", categorical=["x"], certain=True)
    with con.cursor() as elsewhere:
        elsewhere.execute("SET TimeZone = 'Asia/Tokyo'")
        assert decided(elsewhere, rules) == 1
        assert decided(elsewhere, call(elsewhere, "rules", categorical=["x"])) == 1


@pytest.mark.parametrize("kind", REFUSED)
def test_a_type_that_cannot_be_compared_is_refused(con, kind):
    load(con, kind, VALUES[kind])
    assert "cast it to VARCHAR" in refusal(con, "rules", categorical=["x"])


@pytest.mark.parametrize("kind", ["DOUBLE", "FLOAT", "DECIMAL(5,2)"])
def test_codes_still_match_once_they_are_integers(con, kind):
    load(con, kind, ["1", "2", "3", "40"])
    rules = call(con, "rules", categorical=["x"])
    assert rules[0]["condition"] in ("x IN (1, 3)", "x IN (2, 40)")
    con.execute("ALTER TABLE t ALTER x TYPE INTEGER")
    assert decided(con, rules) == 1


@pytest.mark.parametrize("kind", ["DOUBLE", "FLOAT"])
def test_a_code_that_is_not_finite_is_missing(con, kind):
    load(con, kind, ["1.1", "nan", "2", "inf"])
    con.execute("ALTER TABLE t ADD other INTEGER; UPDATE t SET other = rowid % 7")
    assert decided(con, call(con, "rules", decision="y", categorical=["x"])) == 1


def test_a_union_whose_member_is_null_is_missing(con):
    con.execute(
        """CREATE TABLE t AS SELECT ['a', NULL, 'b', NULL][range % 4 + 1]::UNION(a VARCHAR, b INT)
            AS x, range % 2 AS y, range % 7 AS other FROM range(120)"""
    )
    assert decided(con, call(con, "rules", decision="y", categorical=["x"])) == 1
