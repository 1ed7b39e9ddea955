"""Loggers, agencies and reports wrap their rows in titles, units, totals and notes."""

import gzip
import sys
from datetime import datetime, timedelta

import duckdb
import numpy as np
import pytest
import xlsxwriter

import duckrough
from duckrough.files import part
from duckrough.files.reader import file_query
from tests.support import call, column, refusal

NAMES = ["time", "temp", "load", "state"]


def readings(size=40, seed=0):
    random = np.random.default_rng(seed)
    return [
        (
            datetime(2024, 1, 20) + timedelta(hours=row),
            round(random.normal(20, 4), 2),
            int(random.integers(400, 600)),
            str(random.choice(["hot", "ok"])),
        )
        for row in range(size)
    ]


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def saved(folder, text, name="saved.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return str(folder / name)


def read(con, path, source=None):
    with con.cursor() as cursor:
        # In the order in which the macros number them. DuckDB may hand a union over in another.
        query = file_query(str(path), cursor, source)
        numbered = f"SELECT *, row_number() OVER () AS __place FROM ({query})"
        rows = cursor.sql(f"SELECT * EXCLUDE __place FROM ({numbered}) ORDER BY __place")
        return rows.columns, rows.fetchall()


TOA5 = '"TOA5","Mast","CR1000","4711","CR1000.Std.32","CPU:mast.CR1","2261","Hourly"\n'
UNITS = '"TS","Deg C","kW",""\n"","Avg","Smp","Smp"\n'
LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2024/01/20\n"
    "***End_of_Header***\t\n\t\nChannels\t3\t\t\t\nSamples\t1\t1\t1\t\n"
    "Y_Unit_Label\tVolts\tVolts\tVolts\t\nX0\t0.0\t0.0\t0.0\t\n***End_of_Header***\t\t\t\t\n"
)
TOPS = {
    "TOA5": (TOA5 + '"time","temp","load","state"\n' + UNITS, ","),
    "a title as wide as the table": ("TOA5,Mast,CR6,4711\ntime,temp,load,state\n" + UNITS, ","),
    "TOA5 without its title": ("time,temp,load,state\n" + UNITS, ","),
    "HOBO": ('"Plot Title: 2041, north"\n"time","temp","load","state"\n', ","),
    "USGS": (
        "# Provisional, to revise\n#\n" * 600 + "time\ttemp\tload\tstate\n20d\t14n\t14n\t10s\n",
        "\t",
    ),
    "LabVIEW": (LABVIEW + "time\ttemp\tload\tstate\tComment\n", "\t"),
    "comments with the table's shape": ("# one, two, three, four\ntime,temp,load,state\n", ","),
    "settings": ("Serial:;2041;;\nInterval:;60;;\n;;;\ntime;temp;load;state\n;[°C];[kW];\n", ";"),
    "a small table first": ("latitude,longitude\n52.5,13.4\n\ntime,temp,load,state\n", ","),
    "groups above the names": (",Sensors,,Result\ntime,temp,load,state\n", ","),
    "underlined names": ("time|temp|load|state\n----|----|----|-----\n", "|"),
    "a title with a lone quote": ('Pipe, 5" wide\n"Two\nlines"\ntime,temp,load,state\n', ","),
    "a hint for Excel": ("sep=;\ntime;temp;load;state\n", ";"),
}


@pytest.mark.parametrize(("top", "size"), [*((top, 40) for top in TOPS), ("TOA5", 1), ("USGS", 2)])
def test_rows_above_the_data(con, tmp_path, top, size):
    text, separator = TOPS[top]
    path = saved(tmp_path, text + lines(readings(size), separator), "saved.dat")
    assert read(con, path) == (NAMES, readings(size))


def test_a_logger_saved_again_by_a_spreadsheet(con, tmp_path):
    rest = lines([NAMES]) + UNITS + lines(readings())
    names, rows = read(con, saved(tmp_path, TOA5 + rest.replace("\n", ",,,,\n")))
    assert (names[:4], [row[:4] for row in rows]) == (NAMES, readings())


@pytest.mark.parametrize(
    ("top", "first"),
    [("#YY  MM WSPD\n#yr  mo  m/s\n", "#YY"), ("# By NumPy\n# YY MM WSPD\n", "YY")],
)
def test_names_behind_a_comment_mark(con, tmp_path, top, first):
    rows = [(2024, 1 + row % 12, row / 4) for row in range(30)]
    text = top + lines(rows[:9], "  ") + "# new sensor\n" + lines(rows[9:], "  ")
    assert read(con, saved(tmp_path, text, "buoy.txt")) == ([first, "MM", "WSPD"], rows)


@pytest.mark.parametrize(
    ("second", "is_row"),
    [("degC,,", False), ("%,-,-", False), ("broken,Kim,hot", True), ("broken,Kim,", True)],
)
def test_a_word_above_a_single_column_of_numbers(con, tmp_path, second, is_row):
    rows = [(row[1], f"name {at}", row[3]) for at, row in enumerate(readings())]
    _, found = read(con, saved(tmp_path, f"temp,who,state\n{second}\n{lines(rows)}"))
    assert len(found) == len(rows) + is_row


def test_rows_above_a_later_header_are_no_title(con, tmp_path):
    wider = lines([[*NAMES, "a", "b"], *([*row, 1, 2] for row in readings(90))])
    path = saved(tmp_path, lines([NAMES, *readings(5)]) + wider)
    assert "it has 4 values where the others have 6" in refusal(con, source=path)


@pytest.mark.parametrize("first", ["#N/A", "#1042", "#ff0000", "# 7"])
@pytest.mark.parametrize("every", [1, 10])
def test_a_row_that_begins_with_a_hash_is_a_row(con, tmp_path, first, every):
    rows = [(first if at % every == 0 else "7", at % 4, "ab"[at % 2]) for at in range(30)]
    text = lines([("#", "x", "y"), *rows[:20]]) + "# a comment\n" + lines(rows[20:])
    for own in (text, text.replace("# a comment\n", "")):
        assert read(con, saved(tmp_path, own)) == (["#", "x", "y"], rows)


@pytest.mark.parametrize(
    ("written", "cells"),
    [
        (["'a, b'", "'c'"], ["a, b", "c"]),
        (["'s-Hertogenbosch", "'Tis'"], ["'s-Hertogenbosch", "'Tis'"]),
        (['"say \\"hi\\", go"', "c"], ['say "hi", go', "c"]),
        (['"C:\\"', '5"'], ["C:\\", '5"']),
    ],
)
def test_quotes(con, tmp_path, written, cells):
    path = saved(tmp_path, lines([("x", "y"), *enumerate(written * 9)]))
    assert read(con, path)[1] == list(enumerate(cells * 9))


def sales(size=60):
    random = np.random.default_rng(1)
    units, prices = random.integers(1, 50, size), random.integers(100, 900, size) / 100
    return [
        (
            1000 + row,
            "NS"[row % 2],
            int(units[row]),
            prices[row].item(),
            round(units[row] * prices[row].item(), 2),
        )
        for row in range(size)
    ]


def total(rows, label="Total", form="{:.2f}".format):
    units, prices, revenue = (sum(row[at] for row in rows) for at in (2, 3, 4))
    return f"{label},,{units},{prices / len(rows):.2f},{form(revenue)}\n"


SALES = ["order", "region", "units", "price", "revenue"]
FOOTERS = {
    "total": total,
    "no label": lambda rows: total(rows, ""),
    "another language": lambda rows: total(rows, "Gesamtergebnis"),
    "one sum": lambda rows: f",,,,{sum(row[4] for row in rows):.2f}\n",
    "rounded": lambda rows: total(rows, form=round),
    "as money": lambda rows: total(rows, form='"${:,.2f}"'.format),
    "set apart": lambda rows: ",,,,\n" + total(rows) + ",,,,\nSource: the ledger,,,,\n",
    "between a mean and a count": lambda rows: f"Mean,,25,5,120\n{total(rows)}Count,,60,60,60\n",
    "notes": lambda rows: total(rows) + "\nPrinted by, on\n(60 rows affected)\n",
    "only a note": lambda rows: "Figures are provisional,,,,\n",
}


@pytest.mark.parametrize("size", [12, 2500])
@pytest.mark.parametrize("footer", FOOTERS)
def test_a_footer_is_skipped(con, tmp_path, monkeypatch, footer, size):
    monkeypatch.setattr(part, "_BATCH_CELLS", 4000)
    rows = sales(size)
    path = saved(tmp_path, lines([SALES, *rows]) + FOOTERS[footer](rows))
    _, found = read(con, path)
    assert found[:size] == rows
    assert set(found[size:]) == {(None,) * 5}
    assert len(read(con, path, source="")[1]) == size


@pytest.mark.parametrize("size", [60, 2400])
@pytest.mark.parametrize("has_grand_total", [False, True])
def test_subtotals_are_skipped(con, tmp_path, has_grand_total, size):
    rows = sales(size)
    groups = [rows[:1], rows[1:4], *(rows[at : at + 4] for at in range(4, size, 4))]
    text = "".join(lines(group) + total(group, "Sum") for group in groups)
    path = saved(tmp_path, lines([SALES]) + text + total(rows) * has_grand_total)
    assert [row for row in read(con, path)[1] if any(row)] == rows


@pytest.mark.parametrize("label", ["Total", "Grand total:", "SUM", "Gesamt"])
@pytest.mark.parametrize("values", [[1, 2], [10, 20, 30]])
def test_a_label_tells_the_total_of_a_few_small_numbers(con, tmp_path, label, values):
    rows = [(f"shop {value}", value) for value in values]
    for last, kept in (((label, sum(values)), []), ((label, 7), [(label, 7)])):
        path = saved(tmp_path, lines([("shop", "sold"), *rows, last]))
        assert read(con, path, source="")[1] == rows + kept


def test_a_total_counts_as_a_skipped_row(con, tmp_path):
    path = saved(tmp_path, lines([SALES, *sales()]) + total(sales()))
    last = call(con, "columns", path, decision="region")[-1]
    assert (last["maximum"], last["skipped_rows"]) == (max(row[4] for row in sales()), 1)


@pytest.mark.parametrize(
    "values",
    [
        [2**power for power in range(20)],
        [1, 2, 3],
        [10, 20, 30, 60],
        [0] * 3000 + [1, 1, 2],
        [at // 2 * 1.37 + 100 for at in range(40)],
        [*range(1, 200), 20_500],
    ],
)
def test_a_row_that_is_a_sum_by_chance_stays(con, tmp_path, values):
    rows = [(value, "ab"[at % 2]) for at, value in enumerate(values)]
    assert read(con, saved(tmp_path, lines([("x", "y"), *rows])))[1] == rows


@pytest.mark.parametrize(
    ("usual", "late", "kind"),
    [
        ("7", "7.5", "DOUBLE"),
        ("7", " 8 ", "BIGINT"),
        ("7", "007", "VARCHAR"),
        ("7", "9" * 25, "HUGEINT"),
        ("7.5", "Restarted", "VARCHAR"),
        ("true", "7", "VARCHAR"),
        ("2024-01-20", "2024-01-20 10:00:00.5", "TIMESTAMP"),
        ("2024-01-20", "2024-02-30", "VARCHAR"),
        ("7", "8,c\n# a comment\n9", "BIGINT"),
    ],
)
def test_a_cell_in_a_later_batch_decides_the_type(con, tmp_path, monkeypatch, usual, late, kind):
    monkeypatch.setattr(part, "_BATCH_CELLS", 50_000)
    path = saved(tmp_path, "x,y\n" + f"{usual},a\n" * 60_000 + f"{late},b\n{usual},a\n")
    query = f"SELECT typeof(any_value(x)), count(x) FROM ({file_query(path, con)})"
    assert con.execute(query).fetchall() == [(kind, 60_002 + late.count(","))]


def test_a_cut_off_last_line_is_no_note(con, tmp_path):
    path = saved(tmp_path, lines([NAMES, *readings()]) + "2024-01-21 16:0")
    assert "line 42: it has 1 values" in refusal(con, source=path)


def test_each_file_of_a_pattern_has_its_own_layout(con, tmp_path):
    rows = [readings(30, seed) for seed in range(5)]
    backward = [NAMES[::-1], ["", "kW", "degC", ""], *(row[::-1] for row in rows[1])]
    texts = [
        "Plant report,,,\nJanuary,,,\n" + lines([NAMES]) + UNITS + lines(rows[0]),
        lines(backward, ";"),
        lines(rows[2]),
        "",
        lines([NAMES]),
        lines([NAMES, *rows[3]]) + f"Total,,{sum(row[2] for row in rows[3])},\n",
        "Température\n" + lines([map(str.upper, NAMES), *rows[4]]),
    ]
    for number, text in enumerate(texts):
        saved(tmp_path, text, f"{number}.csv", "cp1252")
    names, found = read(con, tmp_path / "*.csv[cp1252]")
    assert (names, [row for row in found if any(row)]) == (
        NAMES,
        [row for own in rows for row in own],
    )


def test_a_later_file_with_other_years_for_names(con, tmp_path):
    for year in (2020, 2022):
        rows = [(f"site {at}", at + 0.5, at + 0.25) for at in range(20)]
        saved(tmp_path, lines([("site", year, year + 1), *rows]), f"{year}.csv")
    names, rows = read(con, tmp_path / "*.csv")
    assert (sorted(names), len(rows)) == (["2020", "2021", "2022", "2023", "site"], 40)


def test_a_prepared_statement_finds_the_totals_anew(con, tmp_path):
    path = saved(tmp_path, lines([SALES, *sales(20)]) + total(sales(20)), encoding="utf-16")
    con.execute(f"PREPARE sold AS SELECT objects FROM rough_score('{path}', decision := 'region')")
    saved(tmp_path, lines([SALES, *sales(30)]) + total(sales(30)), encoding="utf-16")
    assert set(con.execute("EXECUTE sold").fetchall()) == {(30,)}


def test_a_column_of_a_later_file_is_kept_and_is_not_the_decision(con, tmp_path):
    saved(tmp_path, lines([NAMES, *readings()]), "1.csv")
    saved(tmp_path, lines([[*NAMES, "hum"], *([*row, row[2]] for row in readings())]), "2.csv")
    *_, hum, last = call(con, "columns", str(tmp_path / "*.csv"))
    assert (hum["name"], hum["missing"], last["role"]) == ("hum", 40, "decision")
    saved(tmp_path, lines([SALES, *sales()]), "3.csv")
    assert "3.csv has none of the columns" in refusal(con, source=str(tmp_path / "*.csv"))


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_brackets_in_a_name(con, tmp_path, ending):
    for value, name in enumerate(["log1", "log2", "log[1]"]):
        con.execute(
            f"COPY (SELECT {value} AS x, 5 AS y FROM range(2)) TO '{tmp_path}/{name}.{ending}'"
        )
    for name, values in {"log[1]": [2], "log[12]": [0, 1], "log*": [0, 1, 2]}.items():
        assert [x for x, _ in read(con, f"{tmp_path}/{name}.{ending}")[1]][::2] == values


WORDS = ["Café", "Desk 48”", "5 °C", "España", "µg/m³", "€"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("plain", [0, 5000])
def test_encodings(con, tmp_path, encoding, separator, plain):
    rows = list(enumerate(["plain"] * plain + WORDS))
    text = lines([("x", "y"), *rows], separator).replace("\n", "\r\n")
    path = saved(tmp_path, text, encoding=encoding)
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(text.encode(encoding)))
    named = "[cp1252]" * (encoding == "cp1252")
    for name in (path, tmp_path / "packed.csv.gz"):
        assert read(con, f"{name}{named}") == (["x", "y"], rows)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1250", "Łódź"), ("cp1251", "Москва"), ("cp1252", "Café"), ("shift_jis", "東京")],
)
def test_a_code_page_is_never_guessed(con, tmp_path, encoding, word):
    path = saved(tmp_path, lines([("x", "y"), (1, "a"), (2, word)]), encoding=encoding)
    assert "not in UTF-8 at line 3; save it as UTF-8, or name its" in refusal(con, source=path)
    assert "no encoding 'cp'" in refusal(con, source=f"{path}[cp]")
    rules = call(con, "rules", f"{path}[{encoding}]", certain=True)
    assert set(column(rules, "decision")) == {"a", word}


def test_arff_in_another_encoding(con, tmp_path):
    text = "% José\n@relation r\n@attribute x real\n@attribute y {é,e}\n@data\n1,é\n\n2,e\n"
    assert read(con, saved(tmp_path, text, "t.arff", "cp1252") + "[cp1252]")[1] == [
        (1, "é"),
        (2, "e"),
    ]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return str(path)


def test_a_workbook_with_a_cover_a_title_units_and_a_total(con, tmp_path):
    rows = readings()
    sums = ["Total", *(sum(row[at] for row in rows) for at in (1, 2))]
    log = [["Pump 7"], [], NAMES, ["", "°C", "kW"], *rows, sums]
    path = workbook(tmp_path / "b.xlsx", Cover=[["By", "Us"]], Log=log, Other=[SALES, *sales()])
    assert read(con, path) == (NAMES, [*rows, (None,) * 4])
    assert read(con, f"{path}[Other]") == (SALES, sales())
    assert call(con, "score", f"{path}[Other]", decision="region")[0]["objects"] == 60
    assert "'Cover', 'Log', 'Other'" in refusal(con, source=f"{path}[Absent]")
    (tmp_path / "b.xlsx").rename(tmp_path / "b.csv")
    assert read(con, tmp_path / "b.csv")[0] == NAMES


def test_a_workbook_without_the_extra(con, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    path = workbook(tmp_path / "b.xlsx", Log=[NAMES, *readings()])
    assert "pip install 'duckrough[excel]'" in refusal(con, source=path)


def test_the_cells_of_a_workbook_keep_their_values(con, tmp_path):
    day = datetime(2024, 3, 1, 10, 20)
    rows = [
        (1e-12, "007", day.date(), day.time(), True, 'a, "b"\nc'),
        (1 / 3, "1.50", day.date(), day.time(), False, "NA"),
        (12345678.9, "0", None, None, None, "1"),
    ]
    assert read(con, workbook(tmp_path / "b.xlsx", S=[list("abcdef"), *rows]))[1] == rows
    path = workbook(tmp_path / "c.xlsx", S=[["x", "y"], [1.125, "a"], [981, "b"], [22, "a"]])
    assert call(con, "columns", path)[0]["maximum"] == 981


@pytest.mark.parametrize("name", ["b.xlsx", "wide.csv", "western.csv[cp1252]"])
def test_access_settings_hold_for_what_python_decodes(tmp_path, name):
    for folder in (tmp_path / "open", tmp_path / "shut"):
        folder.mkdir()
        workbook(folder / "b.xlsx", S=[["secret", "é"], [1, "a"], [2, "b"]])
        saved(folder, "secret,é\n1,a\n2,b\n", "wide.csv", "utf-16")
        saved(folder, "secret,é\n1,a\n2,b\n", "western.csv", "cp1252")
    with duckrough.connect() as con:
        assert call(con, "columns", f"{tmp_path}/shut/{name}")  # Nor may a cache give it away.
        con.execute(f"SET allowed_directories = ['{tmp_path}/open']")
        con.execute("SET enable_external_access = false")
        assert column(call(con, "columns", f"{tmp_path}/open/{name}"), "name") == ["secret", "é"]
        for path in (f"{tmp_path}/shut/{name}", f"{tmp_path}/open/../shut/{name}"):
            with pytest.raises(duckdb.Error, match="disabled by configuration"):
                call(con, "columns", path)
        con.execute("SET disabled_filesystems = 'LocalFileSystem'")
        with pytest.raises(duckdb.Error, match="disabled by configuration"):
            call(con, "columns", f"{tmp_path}/open/{name}")
