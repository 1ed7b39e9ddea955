"""Numbers that are times, numbers that count rows, and names of identifiers."""

import numpy as np
import pyarrow as pa
import pytest

from duckrough.table.attributes import CategoricalAttribute, NumericAttribute
from duckrough.table.calendar import seconds_of
from duckrough.table.columns import Column
from duckrough.table.vocabulary import Vocabulary
from tests.support import call, create, refusal

START = 1_640_995_200
RANDOM = np.random.default_rng(0)
FORMS = {
    "epoch(moment)::BIGINT": "seconds since 1970",
    "epoch(moment)": "seconds since 1970",
    "epoch_ms(moment)": "milliseconds since 1970",
    "epoch_us(moment)": "microseconds since 1970",
    "epoch_ns(moment)": "nanoseconds since 1970",
    "strftime(moment, '%Y%m%d%H')::BIGINT": "YYYYMMDDhh",
    "strftime(moment, '%Y%m%d%H%M')": "YYYYMMDDhhmm",
    "strftime(moment, '%Y%m%d%H%M%S')::BIGINT": "YYYYMMDDhhmmss",
}


def described(con, **options):
    return {row["name"]: row for row in call(con, "columns", **options)}


def load_week(con, cell):
    con.execute(
        f"""CREATE OR REPLACE TABLE t AS SELECT {cell} AS x, hash(n) % 97 AS z,
            if(isodow(moment) > 5, 'rest', 'work') AS class
        FROM (SELECT range AS n, TIMESTAMP '2022-01-01' + to_hours(5 * n) AS moment FROM range(400))
        ORDER BY hash(n, 1)"""
    )


@pytest.mark.parametrize(
    ("cell", "form"), [*FORMS.items(), ("strftime(moment, '%Y%m%d')::INT", "YYYYMMDD")]
)
def test_a_number_is_the_time_that_it_stands_for(con, cell, form):
    load_week(con, "moment" if cell in FORMS else "moment::DATE")
    moments = con.sql("SELECT epoch(x) FROM t").fetchnumpy().popitem()[1]
    load_week(con, cell)
    rows = con.sql("SELECT x FROM t")
    column = Column("x", str(rows.types[0]), rows.to_arrow_table()[0])
    assert column.time_form == form
    np.testing.assert_array_equal(seconds_of(column), moments)


@pytest.mark.parametrize("cell", ["epoch_ms(moment)", "strftime(moment, '%Y%m%d%H')::BIGINT"])
def test_it_offers_its_calendar_and_is_no_attribute_or_decision(con, cell):
    load_week(con, cell)
    con.execute("CREATE OR REPLACE TABLE t AS SELECT z, class AS state, x FROM t")
    row = described(con)["x"]
    assert row["role"] == "ignored"
    assert row["reason"].endswith(FORMS[cell])
    rule, other = call(con, "rules", independent=True)
    query = f"SELECT DISTINCT state FROM t WHERE ({rule['condition']}) = ?"
    assert con.execute(query, [True]).fetchall() == [(rule["decision"],)]
    assert con.execute(query, [False]).fetchall() == [(other["decision"],)]


@pytest.mark.parametrize(
    ("name", "numbers", "is_time"),
    [
        ("createdAt", START + RANDOM.integers(0, 10**7, 50), True),
        ("x", START + 10 * np.arange(50), True),
        ("x", START + 60 * RANDOM.integers(0, 10**5, 50), True),
        ("date", [20220101, 20220102], True),
        ("revenue", START + RANDOM.integers(0, 10**7, 50), False),
        ("revenue", 10**6 * RANDOM.integers(1000, 2000, 50), False),
        ("population", 10**9 + 15 * 10**6 * np.arange(50), False),
        ("account", START + np.arange(50), False),
        ("invoice", 20220101 + np.arange(50), False),
        ("elapsed_time", START + RANDOM.integers(0, 10**7, 50), False),
        ("x", [20220101, 20220102], False),
        ("time", np.arange(50), False),
        ("Order Date", 45_000 + np.arange(50), True),
        ("sales_to_date", 45_000 + np.arange(50), False),
        ("Day", 45_000 + np.arange(50), True),
        ("DateTime", 45_000 + np.arange(50), True),
        ("datetime", 45_000 + np.arange(50), True),
        ("sales_per_day", 45_000 + np.arange(50), False),
        ("time", 45_000 + 60 * np.arange(50), False),
    ],
)
def test_which_numbers_are_times(name, numbers, is_time):
    assert (Column(name, "BIGINT", pa.array(numbers)).time_form is not None) == is_time


def test_a_spreadsheets_date_has_its_weekday(con):
    load_week(con, "moment::DATE - DATE '1899-12-30'")
    con.execute("ALTER TABLE t RENAME x TO date")
    assert described(con)["date"]["role"] == "ignored"
    rules = call(con, "rules", independent=True)
    query = f"SELECT DISTINCT class FROM t WHERE {rules[0]['condition']}"
    assert con.sql(query).fetchall() == [(rules[0]["decision"],)]
    column = Column("date", "BIGINT", pa.array([44_562, 44_563]))
    assert seconds_of(column).tolist() == [START, START + 86_400]


@pytest.mark.parametrize("cell", ["moment", "epoch(moment)"])
def test_a_named_date_keeps_its_calendar(con, cell):
    load_week(con, cell)
    options = {"attributes": ["x", "z"], "independent": True}
    assert [(row["attribute"], row["parts"]) for row in call(con, "select", **options)] == [
        ("x", ["weekday"])
    ]
    assert described(con, **options)["x"]["role"] == "numeric"


@pytest.mark.parametrize(
    ("name", "order", "use"),
    [
        ("dose", "hash(n)", "attribute"),
        ("dose", "n", None),
        ("dose", "-n", None),
        ("dose", "hash(n) % 3, n", None),
        ("order_no", "hash(n)", None),
        ("RowNumber", "hash(n)", None),
        ("Subject", "hash(n)", None),
    ],
)
def test_a_counter_follows_the_rows_or_has_its_name(con, name, order, use):
    con.execute(
        f"""CREATE TABLE t AS SELECT n AS {name}, hash(n, 1) % 9 AS z, n > 120 AS class
        FROM range(1, 201) AS r(n) ORDER BY {order}"""
    )
    row = described(con, independent=True)[name]
    assert (row["role"], row["use"]) == ("ignored", use)


def test_names_of_identifiers(con):
    identifiers = ["CustomerID", "orderId", "Order ID", "store.id", "id_client", "idCliente"]
    others = ["paid", "COVID", "humid", "Idle", "idle_time", "IDH1"]
    columns = {name: RANDOM.integers(0, 1000, 30) for name in [*others, *identifiers]}
    create(con, {"y": np.arange(30) % 2} | columns)
    rows = described(con, decision="y")
    assert [name for name, row in rows.items() if row["role"] == "ignored"] == identifiers
    assert "decision 'IDH1' has" in refusal(con, "reduct")


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP WITH TIME ZONE"])
def test_a_batch_without_a_type_has_only_missing_times(kind):
    column = Column("x", kind, pa.nulls(2))
    for attribute in (CategoricalAttribute("x"), NumericAttribute("x")):
        assert np.isnan(attribute.read(column)).tolist() == [True, True]


def test_a_time_with_a_zone_is_one_category_in_every_zone():
    cells = pa.array([0, 10**6 * 3600, None], pa.timestamp("us", "Europe/Berlin"))
    column = Column("x", "TIMESTAMP WITH TIME ZONE", cells)
    assert column.text.to_pylist() == ["1970-01-01 00:00:00+00", "1970-01-01 01:00:00+00", None]
    # As an earlier release stored them, on a machine in India.
    words = pa.array(["1970-01-01 06:30:00+05:30", "1970-01-01 05:30:00+05:30"], pa.large_string())
    stored = CategoricalAttribute("x", Vocabulary(words))
    np.testing.assert_array_equal(stored.read(column), [1, 0, np.nan])
    assert stored.extended(column) is stored
