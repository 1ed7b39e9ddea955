"""No setting of DuckDB changes an answer."""

import pytest

import duckrough
from duckrough.table import pool
from tests.support import call
from tests.table.test_types import ALL

VIEWS = (
    "arrow_output_version = '1.5'; produce_arrow_string_view = true; arrow_output_list_view = true"
)
ARROW_FORMS = [
    "arrow_lossless_conversion = true",
    "arrow_large_buffer_size = true",
    "arrow_output_version = '1.4'",
    VIEWS,
    f"{VIEWS}; arrow_lossless_conversion = true; arrow_large_buffer_size = true",
]


def connect(settings):
    con = duckrough.connect()
    for setting in filter(None, settings.split(";")):
        con.execute(f"SET {setting}").fetchall()
    return con


def on_every_type(settings):
    names = [f"c{index}" for index in range(len(ALL))]
    cells = (
        f"($values[{index + 1}][range % 3 + 1])::{kind} c{index}" for index, kind in enumerate(ALL)
    )
    with connect(settings) as con:
        con.execute(
            f"CREATE TABLE t AS SELECT {', '.join(cells)}, nullif(range % 4, 3) y FROM range(24)",
            {"values": list(map(list, ALL.values()))},
        )
        return [
            call(con, "columns"),
            call(con, "columns", categorical=names),
            call(con, "reduct", attributes=names, prune=False),
        ]


@pytest.fixture(scope="module")
def by_default():
    return on_every_type("")


@pytest.mark.parametrize("settings", ARROW_FORMS)
def test_arrow_forms(by_default, settings):
    assert on_every_type(settings) == by_default


# Several at a time, since a connection for each would be slow.
SETTINGS = [
    "TimeZone = 'Pacific/Chatham'; Calendar = 'hebrew'; default_collation = 'nocase.noaccent'",
    "disable_timestamptz_casts = true; integer_division = true; ieee_floating_point_ops = false",
    "default_order = 'desc'; default_null_order = 'nulls_first'; preserve_insertion_order = false;"
    "threads = 4; preserve_identifier_case = false; order_by_non_integer_literal = true",
    "enable_optimizer = false; threads = 1; scalar_subquery_error_on_multiple_rows = false",
    "binary_as_string = true; python_enable_replacements = false; enable_view_dependencies = true;"
    "enable_macro_dependencies = true; enable_logging = true; warnings_as_errors = true",
    ARROW_FORMS[-1],
]
# Made before any setting, so that each connection has the same cells.
ROWS = """CREATE TABLE t AS SELECT
    TIMESTAMP '2024-03-20' + to_hours((hash(range) % 900)::INTEGER) AS Seen,
    Seen AT TIME ZONE 'UTC' AS Zoned, ['ok', 'OK', 'ök', NULL][range % 4 + 1] AS Word,
    range % 3 = 0 AS Flag, hash(range + 1) % 50 AS Level,
    if((Seen > '2024-04-05') <> (Level > 25), 'a', 'A') AS Status
FROM range(600)"""
NAMED = {"attributes": ["Seen", "Zoned", "Word", "Flag", "Level"]}
FILES = {
    "t.arff": "@attribute X real\n@attribute Y {a,A}\n@data\n1.5,a\n% x\n{0 2,1 A}\n3,'A'\n",
    "t.txt": "X  Y\n1.5 a\n2 A\n3   A\n",
    "t.csv": "Title,,\nDay,X,Y\n1 May 2024,1.5,a\n2 May 2024,2,A\n3 May 2024,3,A\n",
}


def answers(settings, folder):
    with duckrough.connect() as con, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "capacity", lambda *_: 200)
        con.execute(ROWS)
        for setting in filter(None, settings.split(";")):
            con.execute(f"SET {setting}").fetchall()
        return [
            call(con, "columns", **NAMED),
            call(con, "reduct", sample=80, measure="fuzzy", **NAMED),
            call(con, "select", **NAMED),
            call(con, "granules", key="Zoned"),
            call(con, "layers", **NAMED),
            call(con, "rules", **NAMED),
            *(call(con, "granules", str(folder / name)) for name in FILES),
        ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, content in FILES.items():
        (folder / name).write_text(content)
    return folder


@pytest.fixture(scope="module")
def default_answers(folder):
    return answers("", folder)


@pytest.mark.parametrize("settings", SETTINGS)
def test_settings(default_answers, folder, settings):
    assert all(default_answers)
    assert answers(settings, folder) == default_answers
