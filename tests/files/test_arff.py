"""ARFF and KEEL files, against the table that they hold."""

import gzip
import os
import random
import time
import tracemalloc

import duckdb
import pytest

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.errors import RoughError
from duckrough.files.arff_header import parse_header
from duckrough.files.reader import file_query
from duckrough.files.text_file import Line
from tests.support import REFERENCE, call, column, needs_reference, refusal

HEADER = r"""% Pumps, with a 'quote
@RELATION "pump 7"

@Attribute 'flow rate' REAL % litres
@attribute stage {1, 2,3}
@ATTRIBUTE "it's" {'a, b', 'c\'d', plain, '50%'}
@attribute	class{ok,fault}
@Data
"""
ROWS = [
    (1.5, "1", "a, b", "ok"),
    (None, "3", "c'd", "fault"),
    (0, "2", None, "ok"),
    (-20, "1", "50%", "fault"),
    (0, "1", "a, b", "ok"),
]
DENSE = r"""1.5,1,'a, b',ok
% between rows

?, '3' , 'c\'d', "fault"
0,2,?,ok % after a row
-2e1	1	'50%'	fault
0,1,"a, b",ok
"""
SPARSE = r"""{0 1.5}
{0 ?, 1 3, 2 'c\'d', 3 fault}
 { 1 2,2 ? }
{0 -20,2 '50%',3 "fault"} % after a row
{}
"""
KEEL = """@relation r
@attribute Kind {p, q}
@attribute A integer [0, 9]
@attribute Unused real[0.0,1.0]
@attribute label real [0.0, 1.0]
@inputs A, label
@outputs Kind
@data
p, 1, 0.5, 0.1
q, 9, 0.5, <null>
"""


def saved(tmp_path, content, name="t.arff"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(tmp_path / name)


def rows_of(con, path):
    return con.execute(file_query(path, con)).fetchall()


@pytest.mark.parametrize("body", [DENSE, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize("form", ["plain", "crlf", "bom", "gz"])
def test_every_cell(con, tmp_path, body, form):
    content = ("\ufeff" * (form == "bom") + HEADER + body).encode()
    content = content.replace(b"\n", b"\r\n") if form == "crlf" else content
    if form == "gz":
        path = saved(tmp_path, gzip.compress(content), "t.arff.gz")
    else:
        path = saved(tmp_path, content, "T.ARFF")
    assert rows_of(con, path) == ROWS
    assert [(row["name"], row["role"]) for row in call(con, "columns", path)] == [
        ("flow rate", "numeric"),
        ("stage", "categorical"),
        ("it's", "categorical"),
        ("class", "decision"),
    ]


def test_many_nominal_numbers_stay_categories(con, tmp_path):
    values = [f"{value / 2}" for value in range(30)]
    rows = "".join(f"{value},{row % 2}\n" for row, value in enumerate(values))
    header = f"@attribute x {{{','.join(values)}}}\n@attribute y {{0,1}}\n@data\n"
    assert call(con, "columns", saved(tmp_path, header + rows))[0]["role"] == "categorical"


def test_dates_and_strings(con, tmp_path):
    header = '@attribute a date "dd/MM/yyyy HH:mm"\n@attribute b date\n@attribute c string\n@data\n'
    path = saved(tmp_path, header + "'02/03/2024 10:30',2024-03-02T10:30:00,'x, {y}'\n")
    assert list(map(str, rows_of(con, path)[0])) == [*["2024-03-02 10:30:00"] * 2, "x, {y}"]


def test_names_and_values_stay_out_of_the_sql(con, tmp_path):
    odd = "\"); SELECT error('x') -- {} ${width}"
    quoted = "'" + odd.replace("'", "\\'") + "'"
    names = [quoted, "number", "cells", "cleaned"]
    header = "".join(f"@attribute {name} {{{quoted}, b}}\n" for name in names)
    path = saved(
        tmp_path, f"{header}@data\n{quoted},b,b,{quoted}\nb,b,{quoted},b\n", "it's {}.arff"
    )
    assert rows_of(con, path) == [(odd, "b", "b", odd), ("b", "b", odd, "b")]
    assert call(con, "columns", path)[0]["name"] == odd


def test_keel_says_which_columns_count(con, tmp_path):
    path = saved(tmp_path, KEEL, "t.dat")
    assert rows_of(con, path) == [(1, 0.1, "p"), (9, None, "q")]
    for options in ({}, {"sample": 2}):
        assert call(con, "reduct", path, **options)[0]["decision"] == "Kind"
    assert call(con, "reduct", path, decision="A")[0]["decision"] == "A"


def test_one_output_does_not_predict_another(con, tmp_path):
    content = KEEL.replace("A, label", "A").replace("@outputs Kind", "@outputs label, Kind")
    rows = call(con, "columns", saved(tmp_path, content, "t.dat"))
    assert column(rows, "role") == ["numeric", "ignored", "decision"]


def test_every_function_reads_it_as_the_table(con, tmp_path):
    con.execute(
        """CREATE TABLE t AS SELECT (hash(range) % 100)::DOUBLE AS x,
            (range % 3)::VARCHAR::ENUM('0', '1', '2') AS code,
            if(x > 50 OR code = '1', 'p', 'q')::ENUM('p', 'q') AS y FROM range(60)"""
    )
    rows = "".join(f"{x},{code},{y}\n" for x, code, y in con.sql("FROM t").fetchall())
    header = "@attribute x real\n@attribute code {0,1,2}\n@attribute y {p,q}\n@data\n"
    path = saved(tmp_path, header + rows)
    for name, function in PUBLIC_FUNCTIONS.items():
        if function.reads in ("rows", "pool") and name not in ("fit", "check"):
            seconds = {"new", "baseline"} & function.options.keys()
            from_file = call(con, name, path, **dict.fromkeys(seconds, path))
            assert from_file == call(con, name, **dict.fromkeys(seconds, "t")), name


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("1,1,plain", "it has 3 values, but the header declares 4"),
        ("1,1,plain,ok,{2}", "weight"),
        ("1,1,'a, b,ok", "it has 5 values|not among"),
        ("1.2O,1,plain,ok", '"1.2O" is no number'),
        ("1,4,plain,ok", "\"4\" is not among the values declared for 'stage'"),
        ("{4 1}", "positions from 0 to 3"),
        ("{1 2, 0 1}", "rising"),
        ("{1 2, 1 2}", "rising"),
        ("{999999999 2}", "positions from 0 to 3"),
        ("{-1 2}", "rising"),
        ("{0.4 2}", "rising"),
        ("{0}", "each with a value"),
        ("{0 1", "sparse"),
        ("{0 1}, {2}", "weight"),
    ],
)
def test_a_malformed_row_gets_its_line(con, tmp_path, row, words):
    message = refusal(con, source=saved(tmp_path, f"{HEADER}{DENSE}{row}\n{DENSE}"))
    assert "t.arff, line 16: " in message
    assert any(part in message for part in words.split("|"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("@attribute x", "has the type ''"),
        ("@attribute x relational", "use numeric"),
        ("@attribute 'x real", "quote is not closed"),
        ("@attribute x {a, b", "closing brace"),
        ("@attribute stage real", "declared twice"),
        ("@outputs nothing", "no @attribute above"),
        ("1,2,3", "make it a comment"),
    ],
)
def test_a_malformed_header_gets_its_line(con, tmp_path, line, words):
    path = saved(tmp_path, HEADER.replace("@Data", f"{line}\n@data") + DENSE)
    message = refusal(con, source=path)
    assert "t.arff, line 8: " in message
    assert words in message


@needs_reference
@pytest.mark.parametrize(
    ("name", "width", "objects", "missing"),
    [("vote.arff", 17, 434, 392), ("haberman.dat", 4, 306, 0)],
)
def test_published_files(con, name, width, objects, missing):
    """One of the 435 members cast no vote at all, and is skipped."""
    path = str(REFERENCE / "data/raw" / name)
    rows = call(con, "columns", path)
    assert (len(rows), sum(column(rows, "missing")), rows[-1]["name"]) == (width, missing, "Class")
    assert call(con, "score", path)[0]["objects"] == objects


FUZZED_FILES = int(os.environ.get("DUCKROUGH_FUZZED_FILES", 12))
PIECES = [*"@'\"{},%\\ \t\n?[]x0\0é", "@attribute ", "@data", "@inputs ", "@outputs ", " date "]


def mutated(text, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(text))
        text = text[:start] + chance.choice(PIECES) + text[start + chance.choice([0, 1, 1, 9]) :]
    return text


def parsed(text):
    try:
        return parse_header("f", map(Line._make, enumerate(text.split("\n"), 1)))
    except RoughError as error:
        assert str(error).startswith("f, line ")
        assert "\n" not in str(error)
        return None


def test_fuzzed_headers_are_parsed_or_refused():
    chance = random.Random(0)
    headers = [parsed(mutated(chance.choice([HEADER, KEEL]), chance)) for _ in range(4000)]
    accepted = [header for header in headers if header is not None]
    assert 200 < len(accepted) < 3800
    assert all(set() < set(header.columns) <= set(header.attributes) for header in accepted)


@pytest.mark.parametrize("start", ["", "@attribute ", "@attribute x {", "@attribute x date '"])
def test_long_runs_cost_linear_time_and_memory(start):
    """A pattern that backtracks would need minutes for one of these lines."""
    tracemalloc.start()
    started = time.process_time()
    try:
        for piece in ("'", "\\", "'\\", " ", "x ", "{", '"x', ", "):
            assert parsed(start + piece * 20_000 + "'") is None
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    assert time.process_time() - started < 10


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.arff", HEADER + DENSE + SPARSE),
        ("t.dat", KEEL),
        ("t.csv", "Title,,\na,b,c\n" + "1,2.5,p\n3,4.5,q\n" * 4),
        ("t.txt", '"a" "b"\n' + '"1" 2.5  p\n"2" 4.5  q\n' * 4),
    ],
    ids=["arff", "keel", "csv", "spaces"],
)
def test_fuzzed_files_are_read_or_refused_in_one_line(con, tmp_path, name, content):
    chance = random.Random(name)
    for _ in range(FUZZED_FILES):
        path = saved(tmp_path, mutated(content, chance), name)
        try:
            assert call(con, "columns", path)
        except duckdb.InvalidInputException as error:
            assert "\n" not in str(error)
            assert "unexpectedly" not in str(error)
