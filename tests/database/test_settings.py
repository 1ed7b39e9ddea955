"""No setting of DuckDB changes an answer."""

import pytest

import duckrough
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
