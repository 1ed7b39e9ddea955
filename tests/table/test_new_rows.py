"""New rows are read as the source was, whatever types they would have by themselves."""

import pandas as pd
import pytest

from duckrough.sklearn import RoughNeighborsClassifier, RoughRuleClassifier
from tests.support import call, column, refusal


def saved(tmp_path, name, header, rows, separator=","):
    path = tmp_path / f"{name}.csv"
    path.write_text("".join(separator.join(row) + "\n" for row in [header, *rows]))
    return str(path)


def source_file(tmp_path, values, separator=","):
    """Each value of x has a class of its own: k0, k1 and so on."""
    rows = [[value, f"k{index}"] for index, value in enumerate(values)] * 20
    return saved(tmp_path, "source", ["x", "y"], rows, separator)


@pytest.mark.parametrize(
    ("values", "new", "options"),
    [
        (["1.1", "1.10", "1.2", "beta"], "1.10", {}),
        (["1.1", "1.10", "1.2"], "1.10", {"categorical": ["x"]}),
        (["M", "F"], "F", {}),
        (["maybe", "yes", "no"], "yes", {}),
        (["No", "Yes"], "TRUE", {}),
        (["false", "true"], "Yes", {}),
        (["1", "2", "3"], "2.0", {"categorical": ["x"]}),
        (["1", "2", "other"], "2.0", {}),
        (["1.5", "2.0"], "2", {"categorical": ["x"]}),
        (["1000", "1e3", "x"], "1e3", {}),
        (["09:30", "10:30", "late"], "10:30", {}),
        (["00501", "10001"], "10001", {}),
        (["1,25", "1.250,00", "3.000,50"], "1.250", {}),
        (["1,25", "2,5", "4,0"], "2.5", {}),
        (["$5.00", "$1,200.50"], "$1,200", {}),
        (["5%", "70%"], "70", {}),
        (["01/20/2024", "03/02/2024", "02/03/2024"], "03/02/2024", {"attributes": ["x"]}),
        (["20/01/2024", "03/02/2024", "02/03/2024"], "03/02/2024", {"attributes": ["x"]}),
        (["01/20/2024", "03/02/2024", "02/03/2024"], "2024-03-02", {"attributes": ["x"]}),
        (["2024-01-20", "2024-03-25"], "25.03.2024", {"attributes": ["x"]}),
        (["01/20/2024", "03/02/2024", "02/03/2024", "NA"], "03/02/2024", {"attributes": ["x"]}),
    ],
)
def test_a_file_of_one_row(con, tmp_path, values, new, options):
    source = source_file(tmp_path, values, ";")
    rows = saved(tmp_path, "new", ["x", "note"], [[new, "a"]], ";")
    (row,) = call(con, "predict", source, new=rows, **options)
    assert (row["predicted"], row["probability"]) == ("k1", pytest.approx(1, abs=0.1))


@pytest.mark.parametrize(
    ("values", "new"),
    [
        (["M", "F"], "false"),
        (["No", "Yes"], "true"),
        (["00501", "01234"], "1234"),
        (["a", "1.10"], "1.1"),
    ],
)
def test_a_table_whose_types_have_lost_the_spelling(con, tmp_path, values, new):
    con.execute(f"CREATE TABLE t AS SELECT {new} AS x")
    (row,) = call(con, "predict", source_file(tmp_path, values), new="t")
    assert (row["predicted"], row["probability"]) == ("k1", pytest.approx(1, abs=0.1))


@pytest.mark.parametrize(
    ("values", "new", "words"),
    [
        (["1.1", "1.10", "beta"], "1.1::DOUBLE", "may be the source's '1.1' or '1.10'"),
        (["red", "blue"], "3", "unlike values"),
        (["5 kg", "7 kg"], "'5 lb'", "has had the unit 'kg', and now has '5 lb'"),
        (["0.05", "0.7"], "'5%'", "without a unit, and now has '5%'"),
        (["0.05", "0.7"], "'25 March 2024'", "unlike values"),
    ],
)
def test_what_cannot_be_read_alike_is_refused(con, tmp_path, values, new, words):
    con.execute(f"CREATE TABLE t AS SELECT {new} AS x")
    assert words in refusal(con, "predict", source_file(tmp_path, values), new="t")


def test_a_date_that_reads_two_ways_is_not_guessed(con, tmp_path):
    source = source_file(tmp_path, ["2024-02-03", "2024-03-02"])
    new = saved(tmp_path, "new", ["x", "note"], [["03/02/2024", "a"]])
    assert "could be swapped" in refusal(con, "predict", source, new=new, attributes=["x"])


@pytest.mark.parametrize(
    ("fitted", "new"),
    [("n", "n::DOUBLE"), ("n::DOUBLE", "n"), ("['No', 'Yes'][n + 1]", "n = 1"), ("n = 1", "n")],
)
def test_the_decision_has_the_spelling_of_the_source(con, fitted, new):
    for name, decision in (("t", fitted), ("later", new)):
        con.execute(
            f"CREATE OR REPLACE TABLE {name} AS SELECT x, {decision} AS y "
            "FROM (SELECT range % 10 AS x, x // 5 AS n FROM range(200))"
        )
    rows = call(con, "predict", new="later")
    assert column(rows, "decision") == column(rows, "predicted")
    (row,) = call(con, "drift", baseline="later")
    assert (row["change"], row["score_after"]) == (None, pytest.approx(row["score_before"]))


@pytest.mark.parametrize("estimator", [RoughNeighborsClassifier, RoughRuleClassifier])
@pytest.mark.parametrize("dtype", ["int64", "category", "str"])
def test_codes_that_a_blank_has_made_floats(estimator, dtype):
    X = pd.DataFrame({"code": [1, 2, 3, 4] * 30}).astype(dtype)
    model = estimator(categorical=["code"]).fit(X, ["odd", "even"] * 60)
    new = pd.DataFrame({"code": [2, 3, 4, 1, None]})
    assert model.predict(new).tolist()[:4] == ["even", "odd", "even", "odd"]
