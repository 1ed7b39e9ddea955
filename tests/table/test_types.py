"""Every column type, as an attribute and as the decision."""

import pytest

from tests.support import attributes, call, column

# Two values of each type, some at the ends of its range.
NUMERIC = {
    "TINYINT": ("-128", "127"),
    "UTINYINT": ("0", "255"),
    "SMALLINT": ("-32768", "32767"),
    "USMALLINT": ("0", "65535"),
    "INTEGER": ("-2147483648", "2147483647"),
    "UINTEGER": ("0", "4294967295"),
    "BIGINT": (str(2**63 - 2), str(2**63 - 1)),
    "UBIGINT": (str(2**64 - 2), str(2**64 - 1)),
    "HUGEINT": (str(-(2**127) + 1), str(2**127 - 1)),
    "UHUGEINT": (str(2**128 - 2), str(2**128 - 1)),
    "BIGNUM": ("1" + "0" * 60, "1" + "0" * 59 + "1"),
    "FLOAT": ("0.0", "1e-45"),
    "DOUBLE": ("-1.7e+308", "1.7e+308"),
    "DECIMAL(4,1)": ("-0.1", "999.9"),
    "DECIMAL(38,37)": ("0." + "0" * 36 + "1", "0." + "0" * 36 + "2"),
    "DECIMAL(38,0)": ("9" * 37 + "8", "9" * 38),
}
CATEGORICAL = {
    "BOOLEAN": ("false", "true"),
    "VARCHAR": ("ok", "故障"),
    "ENUM('no', 'yes')": ("no", "yes"),
}
TEMPORAL = {
    "DATE": ("0001-01-01", "99999-12-31"),
    "TIME": ("00:00:00", "23:59:59.999999"),
    "TIME_NS": ("00:00:00", "23:59:59.999999999"),
    "TIMETZ": ("01:00:00+00", "02:00:00+00"),
    "TIMESTAMP": ("2020-01-01 00:00:00", "2020-01-01 00:00:00.000001"),
    "TIMESTAMP_S": ("1900-01-01 00:00:00", "2020-01-01 00:00:01"),
    "TIMESTAMP_MS": ("1900-01-01 00:00:00", "2020-01-01 00:00:00.001"),
    "TIMESTAMP_NS": ("1900-01-01 00:00:00", "2020-01-01 00:00:00.000000001"),
    "TIMESTAMPTZ": ("2020-01-01 00:00:00+00", "2020-01-02 00:00:00+00"),
    "INTERVAL": ("00:00:01", "2 years"),
}
OTHER = {
    "BLOB": ("a", "\\xFF"),
    "UUID": ("00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-0000-000000000001"),
    "BIT": ("0", "101"),
    "JSON": ("[1]", "[2]"),
    "INTEGER[]": ("[1]", "[2, 3]"),
    "INTEGER[2]": ("[1, 2]", "[2, 3]"),
    "DATE[]": ("[2020-01-01]", "[]"),
    "STRUCT(a INTEGER)": ("{'a': 1}", "{'a': 2}"),
    "MAP(INTEGER, INTEGER)": ("{1=2}", "{2=3}"),
    "UNION(a VARCHAR, b INTEGER[])": ("p", "q"),
    "VARIANT": ("p", "q"),
    "GEOMETRY": ("POINT (1 2)", "POINT (3 4)"),
}
ALL = NUMERIC | CATEGORICAL | TEMPORAL | OTHER


def create(con, kind):
    con.execute(
        f"""CREATE TABLE t AS SELECT
            ($values[range % 3 + 1])::{kind} AS x, $values[1]::{kind} AS fixed, range % 3 = 0 AS y
        FROM range(12)""",
        {"values": list(ALL[kind])},
    )


@pytest.mark.parametrize("kind", ALL)
def test_as_attribute(con, kind):
    create(con, kind)
    x, fixed, _ = call(con, "columns")
    usable = "numeric" if kind in NUMERIC else "categorical" if kind in CATEGORICAL else "ignored"
    assert (x["role"], x["missing"], fixed["role"]) == (usable, 4, "ignored")
    options = {"categorical" if kind in OTHER else "attributes": ["x", "fixed"]}
    assert column(call(con, "granules", **options), "neighbors") == [4] * 8
    assert attributes(con, sample=8, **options) == ["x"]


@pytest.mark.parametrize("kind", ALL)
def test_as_decision(con, kind):
    create(con, kind)
    rows = call(con, "approximation", decision="x")
    assert column(rows, "objects") == column(rows, "lower") == [4, 4]
    assert attributes(con, decision="x", sample=6) == ["y"]
    if kind not in ("BIT", "VARIANT", "TIMETZ", "GEOMETRY"):  # Arrow does not carry their text.
        assert column(rows, "decision") == sorted(ALL[kind])
