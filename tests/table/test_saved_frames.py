"""Tables as pandas, R and data lakes save them give the answer of the table itself."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import duckrough
from tests.support import attributes, call, column, refusal


@pytest.fixture(scope="module")
def wine():
    """A shuffled part, so that its index is no counter. The class is found by position."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X.assign(cultivar=np.array(["p", "q", "r"])[y]).sample(frac=0.8, random_state=0)


def answers(con, source):
    return call(con, "reduct", str(source)), attributes(con, str(source), "select")


def of_frame(con, frame):
    con.from_df(frame.reset_index(drop=True)).create("t")
    return answers(con, "t")


def twice(frame, path):
    frame.to_csv(path)
    pd.read_csv(path).sample(frac=1, random_state=0).sort_index().to_csv(path)


SAVERS = {
    "index.csv": lambda frame, path: frame.to_csv(path),
    "index.parquet": lambda frame, path: frame.to_parquet(path),
    "repeating index.csv": lambda frame, path: frame.set_axis(frame.index // 2).to_csv(path),
    "two levels.csv": lambda frame, path: frame.set_axis(
        pd.MultiIndex.from_arrays([frame.index // 9, frame.index % 9])
    ).to_csv(path),
    "saved twice.csv": twice,
    "reset_index.csv": lambda frame, path: frame.reset_index().to_csv(path, index=False),
    "write.csv": lambda frame, path: frame.set_axis(frame.index.astype(str)).to_csv(
        path, quoting=2
    ),
    "read.csv": lambda frame, path: frame.to_csv(path, index_label="X"),
    "readr.csv": lambda frame, path: frame.to_csv(path, index_label="...1"),
    "fread.csv": lambda frame, path: frame.to_csv(path, index_label="V1"),
    "short header.csv": lambda frame, path: frame.to_csv(path, index_label=False),
    "short header.tsv": lambda frame, path: frame.to_csv(path, index_label=False, sep="\t"),
    "write.table.txt": lambda frame, path: frame.set_axis(frame.index.astype(str)).to_csv(
        path, index_label=False, sep=" ", quoting=2
    ),
    "records.json": lambda frame, path: frame.to_json(path, orient="records"),
    "packed.csv.gz": lambda frame, path: frame.to_csv(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_saved_index_changes_nothing(con, wine, tmp_path, name):
    SAVERS[name](wine, tmp_path / name)
    assert answers(con, tmp_path / name) == of_frame(con, wine)


@pytest.mark.parametrize(
    "columns",
    [
        "range * 3 AS X, range % 5 AS Y",
        "range % 9 AS index",
        "range / 7 AS index",
        "range * 3 AS column0, range % 5 AS column1",
    ],
)
def test_data_under_the_name_of_an_index_is_data(con, columns):
    con.execute(f"CREATE TABLE t AS SELECT {columns}, range % 2 AS class FROM range(40)")
    assert call(con, "columns")[0]["role"] == "numeric"


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("last", [13, "kind"])
def test_columns_named_by_numbers(con, wine, tmp_path, index, last):
    numbered = wine.set_axis([*map(str, range(13)), str(last)], axis=1)
    numbered.to_csv(tmp_path / "saved.csv", index=index)
    assert answers(con, tmp_path / "saved.csv") == of_frame(con, numbered)


@pytest.mark.parametrize("names", [np.geomspace(4000, 400, 13).round(1), [7, 2, *range(30, 52, 2)]])
def test_columns_named_by_numbers_that_are_no_series(con, wine, tmp_path, names):
    numbered = wine.set_axis([*map(str, names), "kind"], axis=1)
    numbered.to_csv(tmp_path / "saved.csv", index=False)
    assert answers(con, tmp_path / "saved.csv") == of_frame(con, numbered)


def test_a_marker_among_the_numbers_of_json(con, tmp_path):
    rows = [{"x": x, "y": row % 2} for row, x in enumerate([1, "n/a", 2.45, None])]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert highest(con, tmp_path / "rows.json") == 2.45


def test_an_index_beside_text_alone(con, wine, tmp_path):
    words = (wine.iloc[:, :3] > wine.iloc[:, :3].median()).map(["low", "high"].__getitem__)
    words.assign(kind=wine.cultivar).to_csv(tmp_path / "saved.csv")
    assert answers(con, tmp_path / "saved.csv") == of_frame(con, words.assign(kind=wine.cultivar))


def test_a_file_without_a_header_keeps_its_first_row(con, wine, tmp_path):
    wine.to_csv(tmp_path / "saved.csv", index=False, header=False)
    saved = call(con, "reduct", str(tmp_path / "saved.csv"))
    assert column(saved, "score") == column(of_frame(con, wine)[0], "score")


def highest(con, source):
    return call(con, "columns", str(source))[0]["maximum"]


def test_a_late_fraction_in_json_lines(con, tmp_path):
    rows = [{"x": row % 3, "y": row % 2} for row in range(25_000)] + [{"x": 2.45, "y": 0}]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert highest(con, tmp_path / "rows.jsonl") == 2.45


@pytest.mark.parametrize(("ending", "parts"), [("parquet", 2), ("csv", 12), ("json", 40)])
def test_a_fraction_in_the_last_part(con, tmp_path, ending, parts):
    for part in range(parts):
        x = "2.45::DOUBLE" if part == parts - 1 else "range % 3"
        con.execute(
            f"COPY (SELECT {x} AS x, range % 2 AS y FROM range(9)) "
            f"TO '{tmp_path}/{part:02}.{ending}'"
        )
    assert highest(con, tmp_path / f"*.{ending}") == 2.45


def test_parts_with_their_columns_in_other_orders(con, wine, tmp_path):
    wine[:70].to_csv(tmp_path / "1.csv", index=False)
    wine[70:].iloc[:, ::-1].to_csv(tmp_path / "2.csv", index=False)
    assert answers(con, tmp_path / "*.csv") == of_frame(con, wine)


def test_json_lines_with_many_keys(con, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (30, 220))).add_prefix("k")
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    assert column(call(con, "columns", str(tmp_path / "rows.jsonl")), "name") == list(frame)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_json_without_an_object_for_each_row(con, wine, tmp_path, orient):
    wine.to_json(tmp_path / "saved.json", orient=orient)
    assert "orient='records'" in refusal(con, source=str(tmp_path / "saved.json"))


@pytest.mark.parametrize("name", ["", "/", "/*/*.parquet", "/**/*.parquet"])
def test_a_partitioned_folder(con, wine, tmp_path, name):
    sites = wine.assign(site=np.arange(len(wine)) % 3)
    sites.to_parquet(tmp_path / "lake", partition_cols=["site"], index=False)
    (tmp_path / "lake/_SUCCESS").touch()
    expected = of_frame(con, sites[["site", *wine]])[0]
    assert call(con, "reduct", f"{tmp_path}/lake{name}") == expected
    assert expected[0]["decision"] == "cultivar"


def test_a_table_comes_before_a_file_of_its_name(fresh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "raw.data").write_text("in_file,class\n1,a\n2,b\n")
    assert attributes(fresh, "raw.data") == ["in_file"]
    fresh.execute(
        """CREATE SCHEMA raw;
        CREATE TABLE raw.data AS SELECT range AS in_table, range AS class FROM range(2);
        CREATE TEMP TABLE txt AS FROM raw.data; CREATE TEMP TABLE "a/b" AS FROM raw.data"""
    )
    for name in ("raw.data", "temp.txt", "a/b"):
        assert attributes(fresh, name) == ["in_table"]
    fresh.execute("BEGIN; CREATE SCHEMA new; CREATE TABLE new.data AS FROM raw.data")
    assert attributes(fresh, "new.data") == ["in_table"]


def test_no_file_is_read_without_external_access(tmp_path):
    names = [f"t.{ending}" for ending in ("csv", "arff", "dat", "txt", "json", "parquet")]
    for name in names:
        (tmp_path / name).write_text("@relation r\nsecret\n")
    with duckrough.connect(config={"enable_external_access": False}) as con:
        for name in [*names, ""]:
            with pytest.raises(duckdb.Error, match="disabled by configuration") as caught:
                call(con, "columns", f"{tmp_path}/{name}")
            assert "secret" not in str(caught.value)


FOREIGN = {
    "t.tab": ("a\tb\ty\nc\tc\td\n\t\tclass\n1\t2\tp\n3\t4\tq\n", "Orange"),
    "rses.tab": ('TABLE "t"\nATTRIBUTES 2\n a numeric 0\n d symbolic\nOBJECTS 1\n1 p\n', "RSES"),
    "t.txt": ("+1 1:0.5 3:1\n-1 2:0.25 3:1\n+1 1:1\n", "LIBSVM"),
    "t.libsvm": ("+1 1:0.5\n", "load_svmlight_file"),
    "t.zip": ("PK", "unpack"),
    "t.csv": ("", "empty"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_gets_the_way_out(con, tmp_path, name):
    content, words = FOREIGN[name]
    (tmp_path / name).write_text(content)
    assert words in refusal(con, source=str(tmp_path / name))
