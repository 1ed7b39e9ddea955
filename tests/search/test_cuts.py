"""`rough_cuts` against the papers' definitions, and its expressions on a plain DuckDB."""

import duckdb
import numpy as np
import pytest

from duckrough.cli import main
from duckrough.search.cuts import discernibility
from tests import naive_reducts as naive
from tests.support import call, column, create, data_path, needs_reference, random_case, refusal

METHODS = ["mdl", "discernibility"]


def objects_of(case, table):
    """The cells and labels that count, and the names of the numeric attributes."""
    columns = {name: [case.columns[name][row] for row in table.rows] for name in table.names}
    return columns, list(table.labels), table.numeric


def labelled(con, rows):
    """The table `t` with each expression in place of its column, from a DuckDB without us."""
    with duckdb.connect() as plain:
        plain.from_arrow(con.table("t").to_arrow_table()).create("t")
        cut = ", ".join(f'{row["expression"]} AS "{row["attribute"]}"' for row in rows)
        query = f"SELECT * REPLACE ({cut}) FROM t" if rows else "FROM t"
        return plain.sql(query).to_arrow_table().to_pydict()


def assert_same_cuts(rows, expected):
    assert column(rows, "attribute") == list(expected)
    for row in rows:
        assert row["cuts"] == pytest.approx(expected[row["attribute"]], rel=1e-12, abs=1e-14)


@pytest.mark.parametrize("seed", [seed for seed in range(32) if seed % 4 != 2])
def test_mdl(con, seed):
    case = random_case(seed)
    case.options = {"missing": case.options["missing"], "scale": case.options["scale"]}
    columns, labels, numeric = objects_of(case, case.load(con))
    expected = {name: naive.mdl_cuts(columns[name], labels) for name in numeric}
    assert_same_cuts(call(con, "cuts", **case.options), expected)


@pytest.mark.parametrize("seed", [seed for seed in range(40) if seed % 4 != 2])
def test_discernibility(con, seed):
    case, missing = random_case(seed, sizes=(20, 45)), ["value", "match", "drop"][seed % 3]
    case.options = {"missing": missing}
    for index, cells in enumerate(case.columns.values()):
        cells[3 + index] = cells[12 + index % 3] = None
    table = case.load(con)
    columns, labels, numeric = objects_of(case, table)
    rows = call(con, "cuts", method="discernibility", missing=missing)
    assert_same_cuts(rows, naive.discernibility_cuts(columns, numeric, labels, missing))
    cut = labelled(con, rows)
    cut = {name: [cut[name][row] for row in table.rows] for name in columns}
    assert naive.unparted_pairs(cut, labels, missing) == naive.unparted_pairs(
        columns, labels, missing
    )


def test_mdl_splits_again_and_leaves_noise_whole(con):
    noise = np.random.default_rng(0).random(300)
    create(con, {"x": np.arange(300) / 10, "noise": noise, "class": np.arange(300) // 100})
    rows = call(con, "cuts")
    assert column(rows, "cuts") == [[9.95, 19.95], []]
    cut = labelled(con, rows)
    assert cut["x"] == ["(-inf, 9.95]"] * 100 + ["(9.95, 19.95]"] * 100 + ["(19.95, inf)"] * 100
    assert set(cut["noise"]) == {"(-inf, inf)"}


@pytest.mark.parametrize(
    ("kind", "low", "high", "gaps", "label"),
    [
        ("DOUBLE", "0.1", "0.2", ["nan", "inf", "-inf"], "0.15"),
        ("DOUBLE", "1", "1.0000000000000002", [], "1"),
        ("DOUBLE", "1.6e308", "1.7e308", [], "1.65e+308"),
        ("DOUBLE", "0", "5e-324", [], "0"),
        ("FLOAT", "0.1", "0.2", ["nan"], "0.15"),
        ("FLOAT", "1.0000001", "1.0000002", [], "1.0000001"),
        ("DECIMAL(4, 2)", "-0.02", "-0.01", [], "-0.015"),
        ("DECIMAL(38, 0)", "1e36", "9e37", [], "4.55e+37"),
        ("TINYINT", "126", "127", [], "126.5"),
        ("BIGINT", "9007199254740992000", "9007199254740992001", [], "9007199254740992000.5"),
        ("VARCHAR", "1.5", " 2.5", ["?", "NaN", ""], "2"),
        ("VARCHAR", "1.000,5", "1.001,0", ["n/a"], "1000.75"),
        ("DATE", "2024-01-01", "2024-01-03", ["infinity"], "2024-01-02"),
        ("DATE", "2024-01-01", "2024-01-02", [], "2024-01-01 12:00:00"),
        ("TIME", "00:01:00", "00:01:01", [], "60.5"),
    ],
)
def test_an_expression_reads_cells_as_the_fit_does(con, kind, low, high, gaps, label):
    name = 'it\'s "x"; --'
    create(con, {"cell": [low, high, None, *gaps], "class": ["a", "b", "a", *"a" * len(gaps)]})
    con.execute(
        f"""CREATE OR REPLACE TABLE t AS SELECT cell::{kind} AS "it's ""x""; --", class FROM t"""
    )
    (row,) = call(con, "cuts", method="discernibility", attributes=[name])
    cells = [cell for (cell,) in con.sql(f"SELECT {row['expression']} FROM t").fetchall()]
    assert cells == [f"(-inf, {label}]", f"({label}, inf)", *[None] * (1 + len(gaps))]
    if kind not in ("DATE", "TIME"):
        assert row["cuts"] == [float(label)]


@pytest.mark.parametrize("kind", ["DOUBLE", "VARCHAR"])
def test_a_nan_in_later_rows_stays_missing(con, kind):
    con.execute(f"CREATE TABLE t (x {kind}, class TEXT); INSERT INTO t VALUES (.5, 'a'), (2, 'b')")
    rows = call(con, "cuts", method="discernibility")
    con.execute("INSERT INTO t VALUES ('nan', 'a'), ('-inf', 'a'), (9, 'a')")
    assert labelled(con, rows)["x"][2:] == [None, None, "(1.25, inf)"]


@pytest.mark.parametrize("method", METHODS)
def test_cuts_lie_between_bins(con, method):
    create(con, {"x": np.arange(0, 200, 2), "class": np.arange(100) >= 48})
    assert column(call(con, "cuts", method=method), "cuts") == [[95]]
    assert column(call(con, "cuts", method=method, bins=2), "cuts") == [[99]]


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_rows_has_no_say(con, method):
    random = np.random.default_rng(0)
    values = random.integers(0, 30, (3, 5000))
    labels = (values.sum(axis=0) + random.integers(0, 20, 5000)) // 25
    answers = []
    for order in np.arange(5000), random.permutation(5000):
        create(con, dict(zip("abc", values[:, order], strict=True)) | {"class": labels[order]})
        answers.append(call(con, "cuts", method=method))
    assert answers[0] == answers[1]
    assert all(column(answers[0], "cuts"))


def test_a_table_without_numbers_has_no_rows(con):
    create(con, {"colour": ["red", "blue"], "class": ["a", "b"]})
    assert call(con, "cuts", method="discernibility") == []


def test_refusals(con, monkeypatch):
    random = np.random.default_rng(0)
    cells = np.where(random.random((4, 200)) < 0.2, np.nan, random.random((4, 200)))
    create(con, dict(zip("abcd", cells, strict=True)) | {"class": [0, 1] * 100})
    assert "one of 'mdl', 'discernibility'" in refusal(con, "cuts", method="width")
    monkeypatch.setattr(discernibility, "_SPARE_PLACES", 0)
    assert all(column(call(con, "cuts", method="discernibility"), "cuts"))
    assert "use missing := 'value'" in refusal(
        con, "cuts", method="discernibility", missing="match"
    )


def test_command(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("age,class\n20,young\n60,old\n")
    assert main(["cuts", str(path), "--method", "discernibility", "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("age,[40.0],")


@needs_reference
@pytest.mark.parametrize("name", ["horse_colic", "yeast"])
def test_the_cut_table_keeps_the_conflicts_of_the_raw_one(con, name):
    con.execute("CREATE TABLE t AS FROM query_table(?)", [data_path(name)])
    before = call(con, "score", delta=0, measure="entropy")
    create(con, labelled(con, call(con, "cuts", method="discernibility")))
    assert call(con, "score", delta=0, measure="entropy") == before
