"""A decision keeps the spelling of its file, and a file's name need not tell what it holds."""

import gzip
import zipfile

import pytest

from tests.support import call, column, refusal


def classes(con, path, **options):
    rows = call(con, "approximation", str(path), **options)
    return dict(zip(column(rows, "decision"), column(rows, "objects"), strict=True))


def save(path, labels, separator=","):
    lines = (f"{index % 7}{separator}{label}\n" for index, label in enumerate(labels))
    path.write_text(f"x{separator}outcome\n{''.join(lines)}")
    return path


@pytest.mark.parametrize("separator", [",", "  "])
@pytest.mark.parametrize(
    "labels",
    [
        *(["Yes", "No"], ["T", "F"], ["TRUE", "FALSE"], ["True", "False"], ["true", "false"]),
        *(["1.1", "1.10"], ["0.50", "1.00"], ["1", "2.5"]),
    ],
)
def test_classes_are_spelled_as_in_the_file(con, tmp_path, labels, separator):
    path = save(tmp_path / "saved.txt", labels * 15, separator)
    assert classes(con, path) == dict.fromkeys(labels, 15)


def test_two_spellings_of_one_value_are_one_class(con, tmp_path):
    late = save(tmp_path / "late.csv", ["No"] * 3000 + ["YES", "Yes", "Yes", "no"])
    assert classes(con, late) == {"No": 3001, "Yes": 3}
    assert classes(con, save(tmp_path / "whole.csv", ["1", "1.0", "2.5"] * 9)) == {
        "1.0": 18,
        "2.5": 9,
    }


def test_white_space_round_a_label(con, tmp_path):
    path = save(tmp_path / "saved.csv", ["Yes", "No"] * 15 + ["Yes\t", "\u00a0No"])
    assert classes(con, path) == {"Yes": 16, "No": 16}


def test_several_files(con, tmp_path):
    for site, labels in enumerate([["No"] * 9, ["Yes", "No"] * 9]):
        (tmp_path / f"site={site}").mkdir()
        save(tmp_path / f"site={site}" / "part.csv", labels)
    assert classes(con, tmp_path / "*" / "*.csv") == {"No": 18, "Yes": 9}


def test_probabilities_and_rules_have_the_words_of_the_file(con, tmp_path):
    path = tmp_path / "saved.csv"
    path.write_text("member,churn\n" + "Yes,No\nNo,Yes\n" * 40)
    assert call(con, "predict", str(path))[1]["probabilities"]["Yes"] > 0.9
    rule = call(con, "rules", str(path))[0]
    for reading in (f"'{path}'", f"read_csv('{path}', all_varchar = true)"):
        query = f"SELECT count(*) FROM {reading} WHERE {rule['condition']} AND churn = ?"
        assert con.execute(query, [rule["decision"]]).fetchall() == [(40,)]


def test_what_is_no_text_is_named(con, tmp_path):
    path = tmp_path / "sales.csv"
    for member, words in (("xl/workbook.xml", "workbook"), ("sales.csv", "an archive")):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, "a,b\n" * 99)
        assert words in refusal(con, source=str(path))
    path.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    assert "workbook" in refusal(con, source=str(path))
    path.write_bytes(gzip.compress(b"a,b\n1,2\n"))
    assert "gzip" in refusal(con, source=str(path))


def test_parquet_without_an_ending(con, tmp_path):
    path = tmp_path / "part-0"
    con.execute(
        f"COPY (SELECT range % 3 AS x, range % 2 AS y FROM range(400)) TO '{path}' (FORMAT parquet)"
    )
    assert classes(con, path) == {"0": 200, "1": 200}


@pytest.mark.parametrize(("price", "highest"), [("12,50", 1070), ("12.50", 981)])
def test_the_other_columns_show_what_a_point_means(con, tmp_path, price, highest):
    path = tmp_path / "saved.csv"
    path.write_text(f"items;price;churn\n1.070;{price};Yes\n981;3;No\n22;7;No\n")
    assert call(con, "columns", str(path))[0]["maximum"] == highest


@pytest.mark.parametrize(
    "items",
    [
        ["1.070", "981", "22"],
        ["1.070", "981", "?", "22"],
        [*["981", "22"] * 600, "1.070"],
        [*["1.070"] * 1200, "981", "22"],
    ],
)
def test_a_point_that_may_mark_thousands_is_refused(con, tmp_path, items):
    path = tmp_path / "saved.csv"
    rows = (f"{cell};{at % 5};{'ab'[at % 2]}\n" for at, cell in enumerate(items))
    path.write_text("items;size;churn\n" + "".join(rows))
    assert "'1.070', whose point may mark decimals or thousands" in refusal(con, "score", str(path))
    assert call(con, "score", str(path), exclude=["items"])


@pytest.mark.parametrize(
    ("items", "highest", "kind"),
    [
        (["1.070", "2.500", "1.250"], 2.5, "DOUBLE"),
        (["1.070", "999", "1.250", "999"], 999, "VARCHAR"),
        (["1.125", "2", "3"], 3, "DOUBLE"),
        ([*["981", "22"] * 600, "1.070", "2.5"], 981, "VARCHAR"),
    ],
)
def test_three_decimals_are_otherwise_decimals(con, tmp_path, items, highest, kind):
    path = tmp_path / "saved.csv"
    rows = (f"{cell};{'ab'[at % 2]}\n" for at, cell in enumerate(items))
    path.write_text("items;churn\n" + "".join(rows))
    described = call(con, "columns", str(path), missing_values=["NA"])[0]  # 999 is a value here.
    assert described["maximum"] == highest
    assert described["type"] == kind
