"""Which column gets which role, and what is refused."""

import pyarrow as pa
import pytest

from tests.support import attributes, call, column, refusal


def table(con, expression, rows=60, decision="range % 2"):
    con.execute(
        f"CREATE OR REPLACE TABLE t AS SELECT {expression}, range % 7 AS other, "
        f"{decision} AS class FROM range({rows})"
    )


def described(con, name="x", **options):
    return next(row for row in call(con, "columns", **options) if row["name"] == name)


@pytest.mark.parametrize(
    ("expression", "role", "reason"),
    [
        ("range * 2", "numeric", "type"),
        ("range % 3 = 0", "categorical", "type"),
        ("(range % 3)::VARCHAR::ENUM('0', '1', '2')", "categorical", "type"),
        ("'w' || range % 3", "categorical", "text"),
        ("(range % 20)::VARCHAR", "categorical", "codes"),
        ("(range % 21)::VARCHAR", "numeric", "numbers"),
        ("if(range = 3, '?', (range % 3)::VARCHAR)", "numeric", "numbers"),
        ("if(range = 3, NULL, (range % 3)::VARCHAR)", "categorical", "codes"),
        ("range % 3 || ',5'", "numeric", "numbers"),
        ("if(range = 3, 'broken', (range % 5)::VARCHAR)", "categorical", "text"),
        ("range + 5", "ignored", "identifier"),
        ("(range + 5)::DOUBLE", "ignored", "identifier"),
        ("range + 0.5", "numeric", "type"),
        ("'serial-' || range", "ignored", "identifier"),
        ("DATE '2020-01-01' + (range % 9)::INTEGER", "ignored", "temporal"),
        ("4", "ignored", "constant"),
        ("if(range % 2 = 0, ' same', 'same ')", "ignored", "constant"),
        ("if(range % 2 = 0, 'flag', NULL)", "categorical", "text"),
        ("NULL::DOUBLE", "ignored", "missing"),
        ("['inf', '-inf', 'nan'][range % 3 + 1]::DOUBLE", "ignored", "missing"),
        ("['', '?', 'NA', 'n/a', ' NaN', 'NULL'][range % 6 + 1]", "ignored", "missing"),
        ("uuid()", "ignored", "type"),
    ],
)
def test_role(con, expression, role, reason):
    table(con, f"{expression} AS x")
    row = described(con)
    assert row["role"] == role
    assert reason in row["reason"]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("1.5", "1.234", (1.234, 1.5)),
        ("1.001", "2.002", (1.001, 2.002)),
        ("−0,25", "1,234", (-0.25, 1.234)),
        ("999", "1,234.5", (999, 1234.5)),
        ("1.234", "1.234.567", (1234, 1234567)),
        ("2,5", "1.234,5", (2.5, 1234.5)),
        ("+.5", "1\u00a0234.5", (0.5, 1234.5)),
        ("1,5E-3", "\t7,", (0.0015, 7)),
    ],
)
def test_numbers_in_text(con, low, high, expected):
    table(con, f"['{low}', '{high}', 'inf'][range % 3 + 1] AS x")
    row = described(con)
    assert (row["minimum"], row["maximum"], row["missing"]) == (*expected, 20)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("if(range = 7, '<0.5', (range / 4)::VARCHAR)", "'<0.5'"),
        ("if(range = 7, '1,234', range::VARCHAR)", "'1,234'"),
        ("if(range = 7, '1,5', (range / 4)::VARCHAR)", "'1,5'"),
        ("range % 30 || if(range = 7, ' lb', ' kg')", "'7 lb'"),
    ],
)
def test_ambiguous_text_is_refused_until_the_user_decides(con, expression, value):
    table(con, f"{expression} AS x")
    message = refusal(con)
    assert "column 'x'" in message
    assert value in message
    assert "categorical :=" in message
    assert described(con, categorical=["x"])["role"] == "categorical"
    assert described(con, exclude=["x"])["role"] == "ignored"


def test_options_overrule_the_guess(con):
    table(con, "range AS x, range * 3 AS machine_id, DATE '2020-01-01' + range::INTEGER AS day")
    roles = column(call(con, "columns", attributes=["X", "machine_id", "day"]), "role")
    assert roles == ["numeric", "numeric", "numeric", "ignored", "decision"]
    assert described(con, "machine_id")["role"] == "ignored"
    assert described(con, "machine_id", categorical="machine_id")["role"] == "categorical"


def test_a_counter_stays_an_identifier_when_rows_are_skipped(con):
    table(con, "range AS x", decision="if(range % 9 = 4, NULL, range % 2)")
    assert described(con)["role"] == "ignored"
    assert described(con)["skipped_rows"] == described(con, "class")["missing"] == 7


def test_a_counter_whose_ends_have_no_decision(con):
    table(con, "range AS x", decision="if(range % 10 IN (0, 9), NULL, range % 2)")
    assert described(con)["role"] == "ignored"


def test_spikes_get_a_hint(con):
    table(con, "if(range = 0, 1e6, range % 10) AS x", rows=300)
    assert "scale := 'rank'" in described(con)["reason"]
    assert "rank" not in described(con, "other")["reason"]


@pytest.mark.parametrize(
    ("columns", "decision"),
    [
        ("range % 2 AS Label, range % 3 AS z", "Label"),
        ("range % 2 AS label, range % 2 AS target, range % 3 AS z", "z"),
        ("range % 2 AS state, now() AS seen, NULL AS blank, range AS row_id", "state"),
    ],
)
@pytest.mark.parametrize("sample", [None, 1000])
def test_the_decision_is_guessed(con, columns, decision, sample):
    con.execute(f"CREATE TABLE t AS SELECT range % 6 AS x, {columns} FROM range(60)")
    assert call(con, "reduct", sample=sample)[0]["decision"] == decision


def test_markers_in_the_decision(con):
    table(con, "range * 2 AS x", decision="['EU', 'NA', '?', ' '][range % 4 + 1]")
    assert column(call(con, "approximation"), "decision") == ["EU", "NA"]
    assert "'NA' counts as a class" in described(con, "class")["reason"]
    table(con, "range * 2 AS x", decision="['0', '1', 'NA'][range % 3 + 1]")
    assert column(call(con, "approximation"), "decision") == ["0", "1"]


@pytest.mark.parametrize(
    ("query", "options", "words"),
    [
        ("SELECT 1 AS x, 1 AS y WHERE false", {}, "no rows"),
        (
            "SELECT range AS x, NULL AS class FROM range(9)",
            {},
            "no row has a value in the decision",
        ),
        (
            "FROM (VALUES (1, NULL, 0), (2, NULL, 1), (NULL, 1, 0), (NULL, 2, 1))",
            {"missing": "drop"},
            "no objects",
        ),
        ("SELECT range AS x, 'ok' AS y FROM range(9)", {}, "only one class, 'ok'"),
        ("SELECT 1 AS x, range % 2 AS y FROM range(9)", {}, "no usable attribute"),
        ("SELECT range % 2 AS y FROM range(9)", {}, "only column"),
        ("SELECT range % 3 AS x, range % 11 AS y FROM range(20)", {}, "11 classes for 20 objects"),
        ("SELECT range % 3 AS x, range % 1001 AS y FROM range(9000)", {}, "1,001 classes"),
        ("SELECT now() AS x, 1 AS id", {}, "name one in decision :="),
    ],
)
def test_a_table_without_a_problem_to_solve_is_refused(con, query, options, words):
    con.execute(f"CREATE TABLE t AS {query}")
    assert words in refusal(con, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(
            ({name: ["othr"]}, "did you mean 'other'")
            for name in ("attributes", "exclude", "categorical", "keep")
        ),
        ({"decision": "klass"}, "did you mean 'class'"),
        ({"decision": 3}, "column name"),
        ({"attributes": ["class"]}, "is the decision"),
        ({"keep": ["x"], "exclude": ["x"]}, "left out"),
        ({"keep": ["x", "other"], "max_attributes": 1}, "raise max_attributes"),
        ({"metric": "cosine"}, "'euclidean', 'manhattan', 'chebyshev'"),
        ({"measure": "information"}, "'error', 'fuzzy', not"),
        ({"delta": -0.1}, "from 0 up"),
        ({"delta": float("nan")}, "finite"),
        ({"delta": "wide"}, "number"),
        ({"beta": 0.5}, "over 0.5"),
        ({"tolerance": 2}, "from 0 to 1"),
        ({"bins": 2.5}, "whole number"),
        ({"bins": 3, "scale": "none"}, "bins needs scaled values"),
        ({"prune": "maybe"}, "true or false"),
        ({"max_objects": 59}, "60 rows, and the limit is 59"),
    ],
)
def test_bad_options_are_refused(con, options, words):
    table(con, "range * 2 AS x")
    assert words in refusal(con, **options)


def test_limits_refuse_before_the_rows_are_read(con):
    con.execute(
        "CREATE OR REPLACE TEMP VIEW huge AS SELECT range % 9 AS x, if(range > 1e6, "
        "error('read'), 1) AS y FROM range(5_000_001)"
    )
    assert "sample :=" in refusal(con, source="huge")


def test_too_many_columns_are_refused_unless_few_are_named(con):
    cells = pa.array([True, False])
    con.register("wide", pa.table({f"c{index}": cells for index in range(20_002)}))
    message = refusal(con, source="wide", sample=9)
    assert message.startswith("Invalid Input Error: the source has 20,002 columns")
    assert attributes(con, "wide", attributes=["c1", "c2"]) == ["c1"]
    con.unregister("wide")


def test_text_is_compared_byte_for_byte(con):
    table(con, "(['a', 'A'][range % 2 + 1]) COLLATE NOCASE AS x")
    assert attributes(con) == ["x"]
    assert "'A' and 'a' count as different" in described(con)["reason"]


@pytest.mark.parametrize(
    ("function", "label", "options", "advice"),
    [
        ("select", "'k' || range % 1500", {}, "or merge classes in a view"),
        ("select", "range % 1500", {"decision_kind": "class"}, "decision_kind := 'number'"),
        ("reduct", "range % 1500", {}, "use rough_select, which also takes a number"),
    ],
)
def test_the_advice_on_too_many_classes_fits_the_call(con, function, label, options, advice):
    table(con, "range % 9 AS x", rows=6000, decision=label)
    message = refusal(con, function, **options)
    assert message.endswith(advice)
    assert f"rough_{function}" not in message
