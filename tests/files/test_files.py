"""A file as people save it gives the answer of the clean one, or an error that says why not."""

import numpy as np
import pytest

from tests.support import REFERENCE, call, column, data_path, needs_reference, refusal

HEADER = ["pressure", "flow", "stage", "valve", "status"]


def readings():
    random = np.random.default_rng(0)
    rows = []
    for index in range(80):
        pressure, flow = random.random(2)
        valve = random.choice(["open", "shut"])
        status = "fault" if pressure + flow + (valve == "open") > 1.5 else "ok"
        flow = "" if index % 17 == 5 else f"{flow * 90:.2f}"
        rows.append([f"{pressure * 3:.3f}", flow, str(random.integers(5)), valve, status])
    return rows


def text(rows=None, header=HEADER, separator=",", cell=lambda value: value, end="\n"):
    return "".join(separator.join(map(cell, row)) + end for row in [header, *(rows or readings())])


def with_lines(position, *extra):
    lines = text().splitlines(keepends=True)
    return "".join([*lines[:position], *extra, *lines[position:]])


FORMS = {
    "semicolons and decimal commas": text(
        separator=";", cell=lambda value: value.replace(".", ",")
    ),
    "quoted decimal commas": text(cell=lambda value: '"' + value.replace(".", ",") + '"'),
    "tabs": text(separator="\t"),
    "bom": "\ufeff" + text(),
    "crlf": text(end="\r\n"),
    "title": with_lines(0, "Pump 7 readings\n", "\n"),
    "title padded by a spreadsheet": with_lines(0, "Pump 7 readings,,,,\n", ",,,,\n"),
    "title padded, no gap": with_lines(0, "Pump 7 readings,,,,\n"),
    "empty lines": with_lines(9, "\n", "\n"),
    "empty rows": with_lines(9, ",,,,\n") + ",,,,\n",
    "a line of spaces": with_lines(30, "   \n"),
    "mixed line ends": text().replace("\n", "\r\n", 20),
    "units": with_lines(1, "bar,l/s,-,,\n"),
    "empty row first": with_lines(0, ",,,,\n"),
    "trailing empty column": text(end=",\n"),
    "quoted numbers": text(cell=lambda value: f'"{value}"'),
    "spaces round cells": text(cell=lambda value: f" {value} "),
    "question marks": text(cell=lambda value: value or "?"),
    "na": text(cell=lambda value: value or "NA"),
}


def answer(con, path, content):
    path.write_bytes(content.encode())
    return call(con, "reduct", str(path))


@pytest.mark.parametrize("form", FORMS)
def test_same_answer_as_the_clean_file(con, tmp_path, form):
    clean = answer(con, tmp_path / "clean.csv", text())
    assert set(column(clean, "attribute")) == set(HEADER[:-1])
    assert answer(con, tmp_path / "saved.csv", FORMS[form]) == clean


def test_a_title_does_not_mislead_a_sampled_search(con, tmp_path):
    (tmp_path / "clean.csv").write_text(text(readings() * 1500))
    (tmp_path / "saved.csv").write_text("Pump 7,,,,\n" + text(readings() * 1500))
    clean, saved = (
        call(con, "reduct", str(tmp_path / name), sample=500) for name in ("clean.csv", "saved.csv")
    )
    assert saved == clean != []


def test_a_first_row_is_not_lost_to_the_header(con, tmp_path):
    (tmp_path / "saved.csv").write_text("x,x,win\no,x,loss\nx,o,win\n")
    assert column(call(con, "granules", str(tmp_path / "saved.csv")), "decision") == [
        "win",
        "loss",
        "win",
    ]


def test_a_repeated_header_is_refused(con, tmp_path):
    (tmp_path / "saved.csv").write_text(text() + text())
    assert "repeated header" in refusal(con, source=str(tmp_path / "saved.csv"))


def test_headers_in_other_scripts(con, tmp_path):
    header = ["压力", "расход", "στάδιο", "صمام", "状態"]
    clean = answer(con, tmp_path / "clean.csv", text())
    rows = answer(con, tmp_path / "saved.csv", text(header=header))
    assert column(rows, "attribute") == [
        header[HEADER.index(name)] for name in column(clean, "attribute")
    ]


@pytest.mark.parametrize(("late", "expected"), [("9.5", (9.5, 0)), ("?", (6, 1))])
def test_a_late_cell_is_read_as_written(con, tmp_path, late, expected):
    rows = [[str(index % 7), str(index % 2)] for index in range(50_000)]
    (tmp_path / "long.csv").write_text(text([*rows, [late, "0"]], header=["x", "class"]))
    row = call(con, "columns", str(tmp_path / "long.csv"))[0]
    assert (row["role"], row["maximum"], row["missing"]) == ("numeric", *expected)


def test_skipped_rows_are_reported(con, tmp_path):
    (tmp_path / "saved.csv").write_text(FORMS["empty rows"])
    assert set(column(call(con, "columns", str(tmp_path / "saved.csv")), "skipped_rows")) == {2}


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("cells", [3, 7])
@pytest.mark.parametrize("line", [3, 31, 82])
def test_a_line_with_too_few_or_many_values_is_named(con, tmp_path, separator, cells, line):
    rows = [[cell or "?" for cell in row] for row in readings()]
    rows.insert(line - 2, ["1"] * cells)
    (tmp_path / "saved.txt").write_text(text(rows, separator=separator))
    assert f"line {line}: it has {cells} values" in refusal(con, source=str(tmp_path / "saved.txt"))


@pytest.mark.parametrize(
    ("ending", "separator"),
    [("txt", "|"), ("data", ","), ("dat", "   "), ("tab", "\t"), ("TXT", " ")],
)
def test_other_endings(con, tmp_path, ending, separator):
    saved = text(separator=separator, cell=lambda value: value or "?")
    clean = answer(con, tmp_path / "clean.csv", text())
    assert answer(con, tmp_path / f"saved.{ending}", saved) == clean


def test_a_prepared_statement_reads_the_file_as_it_is_now(con, tmp_path):
    path = tmp_path / "saved.csv"
    path.write_text("x,class\n1,a\n2,b\n")
    con.execute(f"PREPARE highest AS SELECT max(maximum) FROM rough_columns('{path}')")
    path.write_text("x,class\n1,a\n2.45,b\n")
    assert con.execute("EXECUTE highest").fetchall() == [(2.45,)]


@pytest.mark.parametrize("row", ['1,2,1,"open,ok', '1,2,1,open,"ok'])
def test_an_open_quote_is_named(con, tmp_path, row):
    lines = text(cell=lambda value: f'"{value}"').splitlines()
    (tmp_path / "saved.csv").write_text("\n".join([*lines[:30], row, *lines[30:]]))
    assert "line 31: a quote" in refusal(con, source=str(tmp_path / "saved.csv"))


def test_a_very_long_cell_is_named(con, tmp_path):
    (tmp_path / "saved.csv").write_text(f"note,y\n{'a' * 200_000},p\nb,q\n")
    assert "a cell has over 131,072 characters" in refusal(con, source=str(tmp_path / "saved.csv"))


def test_line_numbers_count_the_lines_within_cells(con, tmp_path):
    (tmp_path / "saved.csv").write_text("a,note,y\n" + '1,"x\ny",p\n' * 5 + "1,2\n1,k,q\n")
    assert "line 12: it has 2 values" in refusal(con, source=str(tmp_path / "saved.csv"))


def test_a_typo_among_numbers_is_named(con, tmp_path):
    (tmp_path / "saved.csv").write_text(with_lines(30, "1.2O4,3.5,1,open,ok\n"))
    assert "column 'pressure' holds numbers but also '1.2O4'" in refusal(
        con, source=str(tmp_path / "saved.csv")
    )


@needs_reference
def test_published_file_with_semicolons(con):
    raw = call(con, "reduct", str(REFERENCE / "data/raw/winequality-white.csv"))
    assert column(raw, "score") == column(
        call(con, "reduct", data_path("winequality_white")), "score"
    )


@needs_reference
def test_published_files_with_spaces(con):
    raw = call(con, "reduct", str(REFERENCE / "data/raw/yeast.data"))
    assert column(raw, "score") == column(call(con, "reduct", data_path("yeast")), "score")
    colic = call(con, "columns", str(REFERENCE / "data/raw/horse-colic.data"))
    assert (len(colic), colic[3]["minimum"], colic[3]["missing"]) == (28, 35.4, 60)
