"""The SQL for an attribute reads each cell as the encoder does, in each database, or refuses it."""

import itertools
import subprocess
import sys
from functools import partial

import duckdb
import numpy as np
import pytest

from duckrough.conditions.dialects import dialect
from duckrough.conditions.rule import Comparison, matches
from duckrough.conditions.syntax import SYNTAXES
from duckrough.conditions.wording import wording
from duckrough.errors import RoughError
from duckrough.options import MISSING_MARKERS, parse_options
from duckrough.predict.reading import roles_to_predict
from duckrough.sql.names import identifier
from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.columns import Column
from duckrough.table.fitting import Labelled
from duckrough.table.new_rows import read_like
from duckrough.table.source import Source
from tests.other_databases import ERRORS, ROWS, imported_rows, values_in

NAME = 'User`s "Index" :x'
RUNNERS = ROWS | {
    "sqlite text": imported_rows,
    "sqlite numeric": partial(imported_rows, affinity="NUMERIC"),
}
OTHERS = ("sqlite", "postgres", "mysql")
MARKERS = ["", "?", " NA", "n/a\r", "NaN", "Null", None]
GAPS = [*MARKERS, "-", "−", ".", "#N/A", "#DIV/0!", "inf", "-Infinity"]
FLOATS = ["nan", "inf", "-inf", None]
MOMENTS = [f"2021-{month:02}-{month + 10} {month + 5}:59:59.9999" for month in range(1, 13)]
MOMENTS += ["2024-02-29 00:00:00", "1969-12-31 23:00:00.5"]


def case(kind, source, later=(), refused=(), **options):
    return kind, source, [*source, *later, None], refused, options


def codes(kind, source, later=(), refused=(), **options):
    return case(kind, source, later, refused, categorical=[NAME], **options)


def calendar(kind, source, later=(), refused=()):
    return case(kind, source, later, refused, attributes=None)


def times(form):
    moments = np.datetime64("2021-01-01T00:00:00") + np.arange(40) * 3600 * 701
    return list(map(form, moments.tolist()))


CASES = [
    case("DOUBLE", ["0.1", "0.30000000000000004", "-1e300", "1e-7"], FLOATS),
    case("FLOAT", ["0.1", "0.7", "1.0000001", "16777216"], FLOATS),
    case("FLOAT", ["-999.9", "-999.9", "0.7", "0.8", "1.1"]),
    case("TINYINT", ["-100", "0", "7"], ["127"]),
    case("INTEGER", ["9999", "9999", "1", "2", "4"], ["9998"]),
    case("BIGINT", ["9000000000000000003", "9000000000000000000"], ["9000000000000000007"]),
    case("BIGINT", ["-5", "9007199254740993"]),
    case("DECIMAL(9,2)", ["0.07", "1234.35", "-2.5"]),
    case("DECIMAL(30,12)", ["0.07", "123456789012.123456789012"]),
    case("DOUBLE", ["5.5", "-1", "7"], missing_values=[-1, "x"]),
    case(
        "VARCHAR",
        ["1.25", " 2.5", "?"],
        [
            *GAPS,
            "1,500.5",
            "12,34,567",
            "(3)",
            "4.5-",
            "−2",
            "+.5",
            "1e-3",
            "1 000",
            "1'000.5",
            "7\r",
            "\u00a08.",
        ],
    ),
    case("VARCHAR", ["12,5", "3"], [*GAPS, "1.500,5", "1.500", "1 234,5", "(0,5)", ",5", "2−"]),
    case(
        "VARCHAR",
        ["12", "3", "?"],
        [*GAPS, "1.500,5", "1,500.5", "1,5", "1.25", "0,500", "1.234.567", "1,234,567", "1234,567"],
    ),
    case(
        "VARCHAR",
        ["US$5", "US$ 40"],
        [*GAPS, "US$1,200.50", "US$1,200", "(US$3.50)", "US$ -", "-US$ 5", "7", "US$.5"],
    ),
    case("VARCHAR", ["12,50 €", "3 €"], ["1.200,5 €", "€ 4", "5- €", "- €"]),
    case("VARCHAR", ["1.5 days", "3 days"], ["1 day", "0", "2days."]),
    case("VARCHAR", ["Rs.50.5", "Rs 7"], ["Rs. 1,00,000"]),
    case("VARCHAR", ["2.5 m3", "7 m3"], ["3m3", "?"]),
    case("VARCHAR", ["-999", "-999.0", "1.5", "2.5", "3"], ["-999.00"]),
    case("VARCHAR", ["none", "1.5", "2.5"], ["NONE", "e99", "NA"], missing_values=["None", "E99"]),
    case("VARCHAR", ["$ -", "$1,200.50", "($3)"]),
    case("VARCHAR", ["1.5-", "2", "nan"]),
    case("DOUBLE", ["1.5", "-9", "2", "nan"], missing_values=[-9]),
    case("DECIMAL(38,18)", ["1.5", "2"]),
    case("TIME", ["10:30:00", "00:01:00", "11:00:00"], refused=OTHERS, missing_values=[60]),
    case("DATE", ["2024-01-24", "1950-03-01"], ["infinity"]),
    case("DATE", ["2024-02-24", "1950-03-01"], ["9999-12-31"], missing_values=["9999-12-31"]),
    case("TIMESTAMP", MOMENTS, ["-infinity"]),
    case("TIMESTAMPTZ", MOMENTS, ["infinity"], ("sqlite", "mysql")),
    case("TIME", ["10:30:00", "23:00:00.5"], refused=OTHERS),
    case("INTERVAL", ["1 day", "2 months"], refused=OTHERS),
    case("VARCHAR", ["13/01/2024", "01/02/2024"], ["02/01/2024\r", *MARKERS], OTHERS),
    calendar("TIMESTAMP", times(str), [*MOMENTS, "infinity"]),
    calendar("TIMESTAMPTZ", times(str), MOMENTS, ("sqlite", "mysql")),
    calendar(
        "DATE",
        [f"{year}-{month:02}-1{month % 3}" for year in (1969, 2021) for month in (1, 7)]
        + ["2021-07-12"],
    ),
    calendar("TIME", ["10:30:00", "23:59:59.9999"], ["00:00:00", "24:00:00"]),
    calendar("VARCHAR", times("{:%d/%m/%Y %H:%M}".format), MARKERS, OTHERS),
    calendar("BIGINT", times("{:%Y%m%d}".format), ["0", "20221345", "19691231"]),
    calendar("BIGINT", times("{:%Y%m%d%H}".format), ["2022123124", "-1"]),
    calendar("DOUBLE", times("{:%Y%m%d%H%M%S}".format), FLOATS),
    calendar("INTEGER", times("{:%Y%m}".format)),
    calendar("BIGINT", [str(1_600_000_020 + 3600 * 701 * step) for step in range(40)], ["0"]),
    calendar(
        "VARCHAR", [str(1_600_000_020_999 + 3_600_000 * 701 * step) for step in range(40)], MARKERS
    ),
    codes(
        "VARCHAR",
        ["basic", "Basic", "b'", "é", "e", "a\\", ":x\n%", "😀"],
        [*MARKERS, "basic\r", "\tBasic ", "BASIC", "\u00a0e", "e\u2003", "😁", "É"],
    ),
    codes("VARCHAR", ["a\u3000", "b"], ["\u3000b\r", "\u3000"]),
    codes("VARCHAR", ["NA", "EU", "APAC"], MARKERS),
    codes(
        "VARCHAR",
        ["unknown", "a", "b"],
        ["UNKNOWN", "Ünbekannt", "ünbekannt", "ÜNBEKANNT", *MARKERS],
        missing_values=["Unknown", "Ünbekannt"],
    ),
    codes("VARCHAR", ["2", "20", "3", "3.0", "01"], ["2.0", "20.00", "2.", "3.00", "1", "200"]),
    codes("VARCHAR", ["Yes", "No"], ["Y", "false", "YES", "maybe", *MARKERS]),
    codes("VARCHAR", ["Yes", "yes", "No"], ["Y", "f"]),
    codes("ENUM('low', 'High', 'NA', 'top')", ["low", "High"], ["NA", "top"]),
    codes("BOOLEAN", ["true", "false"]),
    codes("INTEGER", ["1", "20", "-9"], ["4"], missing_values=[-9]),
    codes("BIGINT", ["9007199254740993", "9007199254740992"], ["4"]),
    codes("FLOAT", ["1.1", "2"], ["3", *FLOATS]),
    codes("DOUBLE", ["0.25", "0.1"], ["3", *FLOATS]),
    codes("DECIMAL(5,2)", ["0.10", "2"], ["3"]),
    codes("DATE", ["2024-01-02", "2024-02-01"], ["2024-01-03", "infinity"]),
    codes("TIMESTAMPTZ", MOMENTS[:2], MOMENTS[2:], ("sqlite", "mysql")),
    codes("UUID", [f"0000000{digit}-aaaa-0000-0000-000000000000" for digit in "12"]),
    codes("UNION(a VARCHAR, b INTEGER)", ["x", "y"], ["z"], OTHERS),
    codes("INTEGER[]", ["[1]", "[1, 2]"], ["[]"], OTHERS),
]


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection.execute("SET TimeZone = 'America/Lima'")


def relation_of(database, kind, cells):
    values = ", ".join(
        f"({dialect('duckdb').text(cell) if cell is not None else 'NULL'})" for cell in cells
    )
    return database.sql(
        f"SELECT cell::{kind} AS {identifier(NAME)} FROM (VALUES {values}) AS t(cell)"
    )


def column_of(relation):
    return Column(NAME, str(relation.types[0]), relation.to_arrow_table()[0])


def fit_of(column, **options):
    labels = Column(
        "class",
        "BIGINT",
        duckdb.sql(f"SELECT range % 2 FROM range({len(column)})").to_arrow_table()[0],
    )
    options = parse_options({"attributes": [NAME], **options})
    labelled = Labelled(Source([column, labels]), options, to_predict=True)
    return labelled.fit(roles_to_predict(labelled, {})).fit


def read_alone(fit, column, sql_type):
    """[attribute, row], as rough_apply reads each row when it gets no other."""
    rows = (Source([column]).take(np.array([row])) for row in range(len(column)))
    return np.hstack([fit.read(read_like(fit, {NAME: sql_type}, row)) for row in rows])


def comparisons_of(attribute, cells):
    yield Comparison(0, "missing")
    yield Comparison(0, "present")
    if isinstance(attribute, CategoricalAttribute):
        known = range(len(attribute.vocabulary))
        for chosen in [*zip(known), tuple(known)]:
            yield from (Comparison(0, operator, codes=chosen) for operator in ("in", "not in"))
    else:
        for cut, operator in itertools.product(cells[:2].tolist(), ("<", "<=", ">", ">=", "=")):
            if not np.isnan(cut):
                yield Comparison(0, operator, cut)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]} {case[1][0]!a}")
def reading(request, database):
    kind, source, later, refused, options = request.param
    column, rows = (
        column_of(relation_of(database, kind, source)),
        relation_of(database, kind, later),
    )
    fit = fit_of(column, **options)
    return column, fit, later, rows, read_alone(fit, column_of(rows), column.sql_type), refused


@pytest.mark.parametrize("runner", RUNNERS)
def test_sql_reads_as_the_encoder(reading, runner):
    (column, fit, later, rows, values, refused), name = reading, runner.split()[0]
    if runner == "sqlite numeric" and column.kind == "text":
        runner = "sqlite text"  # Such a column would turn the text 01 into 1.
    assert fit.attributes
    for attribute, cells in zip(fit.attributes, values, strict=True):
        writer, comparisons = dialect(name), list(comparisons_of(attribute, cells))
        is_hour = column.sql_type == "TIME" and hasattr(attribute, "part")
        if name in refused and not (is_hour and attribute.markers == MISSING_MARKERS):
            with pytest.raises(RoughError, match=f"{name} cannot read the column 'User"):
                writer.condition(attribute, column.sql_type, comparisons[-1])
            continue
        tests = [writer.condition(attribute, column.sql_type, item) for item in comparisons]
        outputs = [f"CASE WHEN 1 = 1 AND {test} THEN 1 ELSE 0 END" for test in tests]
        outputs += [f"CASE WHEN 1 = 0 AND {test} THEN 1 ELSE 0 END" for test in tests[:4]]
        expected = [item.holds(cells) for item in comparisons] + [0 * np.isnan(cells)] * len(
            tests[:4]
        )
        both = writer.condition(attribute, column.sql_type, *comparisons[1:4:2])
        outputs.append(f"CASE WHEN {both} THEN 1 ELSE 0 END")
        expected.append(matches(comparisons[1:4:2], cells[None]))
        if isinstance(attribute, NumericAttribute):
            outputs.append(writer.finished(writer.number(attribute, column.sql_type)))
            expected.append(cells)
        found = RUNNERS[runner](rows, ", ".join(outputs))
        for cell, own, wanted in zip(later, found, np.array(expected, float).T, strict=True):
            np.testing.assert_array_equal(np.array(own, float), wanted, repr(cell))


def test_the_plain_wording_reads_the_source_as_the_encoder(reading, database):
    column, fit, later, *_ = reading
    rows = relation_of(database, column.sql_type, later[: len(column)])
    for attribute in fit.attributes:
        cells, writer = attribute.read(column), wording(column, attribute)
        comparisons = list(comparisons_of(attribute, cells))
        found = rows.select(", ".join(map(writer.sql, comparisons))).fetchall()
        assert np.array(found, bool).T.tolist() == [
            own.holds(cells).tolist() for own in comparisons
        ]


@pytest.mark.parametrize("name", SYNTAXES)
@pytest.mark.parametrize(
    ("source", "cell"),
    [
        (["1.5", "2.25"], "1,5"),
        (["1.5", "2.25"], "12abc"),
        (["1.5", "2.25"], "$5"),
        (["1.5", "2.25"], "high"),
        (["1.5", "2.25"], "#5"),
        (["$1.5", "$2.25"], "free"),
        (["1,5", "2,25"], "1.25"),
        (["1,5", "2,25"], ".234"),
        (["1,5", "2,25"], "5011.520"),
        (["1.5", "2.25"], "12 34"),
        (["1.5", "2.25"], "1e999"),
        (["1", "2", "?"], "1,500"),
        (["1", "2", "?"], "1.500"),
        (["1.5 kg", "2 kg"], "3 lb"),
    ],
)
def test_a_cell_that_sql_might_misread_stops_the_query(database, name, source, cell):
    (attribute,) = fit_of(column_of(relation_of(database, "VARCHAR", source))).attributes
    writer = dialect(name)
    expression = writer.finished(writer.number(attribute, "VARCHAR"))
    with pytest.raises(ERRORS, match=r"column .*User.* must hold"):
        values_in(name, relation_of(database, "VARCHAR", [source[0], cell]), expression)


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        ("DOUBLE", "12,5"),
        ("DOUBLE", "high"),
        ("DATE", "31/01/2024"),
        ("DATE", "soon"),
        ("TIMESTAMP", "2024-01-31 10:00:00+02:00"),
    ],
)
def test_sqlite_stops_at_imported_text_that_it_cannot_read(database, kind, cell):
    writer = dialect("sqlite")
    expression = writer.finished(writer.number(NumericAttribute(NAME), kind))
    assert imported_rows(relation_of(database, "VARCHAR", ["N/A", ""]), expression) == [(None,)] * 2
    with pytest.raises(ERRORS, match=r"column .*User.* must hold"):
        imported_rows(relation_of(database, "VARCHAR", [cell]), expression)


def test_among_sqlites_codes_a_word_is_an_unseen_one(database):
    source = column_of(relation_of(database, "INTEGER", ["1", "2"]))
    (attribute,), writer = fit_of(source, categorical=[NAME]).attributes, dialect("sqlite")
    is_other = writer.finished(
        writer.condition(attribute, "INTEGER", Comparison(0, "not in", codes=(0,)))
    )
    rows = relation_of(database, "VARCHAR", ["1", "2", "new", "1b", "N/A"])
    assert imported_rows(rows, is_other) == [(0,), (1,), (1,), (1,), (0,)]


@pytest.mark.parametrize(
    ("kind", "source", "cause"),
    [
        ("VARCHAR", ["a", "A"], "may take 'A' for 'a'"),
        ("VARCHAR", ["x01", "x1"], "may take 'x01' for 'x1'"),
        ("VARCHAR", ["é", "b"], "may confuse 'é'"),
        ("VARCHAR", ["a\r", "b"], "white space"),
        ("VARCHAR", ["1.5", "2.5"], "numbers as text"),
        ("DATE", ["2024-01-02", "2024-02-01"], "its type is DATE"),
    ],
)
def test_an_untested_dialect_refuses_what_may_differ(database, kind, source, cause):
    (attribute,) = fit_of(column_of(relation_of(database, kind, source))).attributes
    with pytest.raises(RoughError, match=f"spark cannot read the column 'User.*{cause}"):
        dialect("spark").condition(attribute, kind, Comparison(0, "missing"))


@pytest.mark.parametrize(
    ("kind", "source", "later"),
    [
        ("DOUBLE", ["0.5", "2"], FLOATS),
        ("BOOLEAN", ["true", "false"], [None]),
        ("VARCHAR", ["basic", "top "], [" basic", "new", "", "N/A", None]),
    ],
)
def test_an_untested_dialect_writes_standard_sql(database, kind, source, later):
    """Trino's needs nothing that DuckDB lacks."""
    fit = fit_of(column_of(relation_of(database, kind, source)))
    rows = relation_of(database, kind, source + later)
    (attribute,), (cells,) = fit.attributes, read_alone(fit, column_of(rows), kind)
    for item in comparisons_of(attribute, cells):
        found = values_in("duckdb", rows, dialect("trino").condition(attribute, kind, item))
        assert list(map(bool, found)) == item.holds(cells).tolist()


@pytest.mark.parametrize("name", SYNTAXES)
def test_the_greatest_of_many(database, name):
    greatest = dialect(name).greatest([str(place * 11 % 301) for place in range(301)])
    assert values_in(name, relation_of(database, "INTEGER", ["1"]), greatest) == [300]


@pytest.mark.parametrize("name", SYNTAXES)
@pytest.mark.parametrize(
    ("source", "kind", "later"),
    [
        (["1.5", "2", "?"], "DOUBLE", ["1.5", "-7", None]),
        (["01", "2", "3"], "INTEGER", ["2", "3", "4"]),
    ],
)
def test_a_column_of_text_may_later_have_a_type(database, name, source, kind, later):
    fit = fit_of(column_of(relation_of(database, "VARCHAR", source)))
    rows = relation_of(database, kind, later)
    (attribute,), (cells,) = fit.attributes, read_alone(fit, column_of(rows), "VARCHAR")
    comparisons, writer = list(comparisons_of(attribute, cells)), dialect(name)
    tests = [writer.finished(writer.condition(attribute, "VARCHAR", item)) for item in comparisons]
    found = np.array(ROWS[name](rows, ", ".join(tests)), bool)
    assert found.T.tolist() == [item.holds(cells).tolist() for item in comparisons]


def test_duckdbs_dialect_does_not_import_sqlglot():
    code = (
        "import sys; from duckrough.conditions.dialects import dialect; "
        "dialect('duckdb').formula('EXP(:x)', '1'); sys.exit('sqlglot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
