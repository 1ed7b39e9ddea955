"""A name means what it means in a query, also where schemas nest."""

import itertools

import duckdb
import pytest

import duckrough
from duckrough.sql.names import possible_tables
from duckrough.store.catalog import Catalog
from tests.support import ROOT, call, create_sensors
from tests.tracking.checks import check_current

SCHEMAS = ["main", "eu", "sales", "eu.sales", "eu.main", "eu.sales.deep"]
PLACES = [f"memory.{schema}" for schema in SCHEMAS] + ["o.main", "o.us", "o.us.sales", "o.eu"]


@pytest.mark.parametrize(
    "path",
    [
        *("memory.main", "memory.eu.sales", "memory.eu", "memory.sales,o.us", "o.us.sales"),
        *(
            "memory.main,o.us.sales",
            "memory.empty,o.eu",
            "o.eu,memory.eu.sales",
            "memory.eu,o.sales",
        ),
    ],
)
def test_every_name_that_duckdb_resolves_is_resolved_alike(path):
    with duckdb.connect() as con:
        con.execute("ATTACH ':memory:' AS o; CREATE SCHEMA empty; CREATE SCHEMA o.sales")
        for place in PLACES:
            con.execute(
                f'CREATE SCHEMA IF NOT EXISTS {place}; CREATE TABLE {place}.t ("{place}" INT)'
            )
        con.execute(f"SET search_path = '{path}'")
        ((current, setting),) = con.sql(
            "SELECT current_database(), current_setting('search_path')"
        ).fetchall()
        catalog, words = Catalog(con), ("memory", "O", "main", "eu", "Sales", "us", "deep")
        differing = {}
        for parts in (own for size in range(4) for own in itertools.product(words, repeat=size)):
            name = ".".join((*parts, "t"))
            found = catalog.locate(possible_tables(name, current, setting))
            try:
                expected = con.sql(f"FROM {name}").columns[0]
            except (duckdb.CatalogException, duckdb.BinderException):
                expected = None
            place = found and ".".join((found.table.catalog, *found.table.schema))
            if place != expected:
                differing[name] = place, expected
    assert differing == {}


def test_a_nested_table_is_tracked_beside_others_of_its_name(fresh):
    fresh.execute("CREATE SCHEMA eu; CREATE SCHEMA us; CREATE SCHEMA sales")
    fresh.execute("CREATE SCHEMA eu.sales; CREATE SCHEMA us.sales; CREATE SCHEMA eu.rough")
    for size, name in enumerate(("t", "sales.t", "eu.sales.t", "eu.rough.tracked_tables"), 50):
        create_sensors(fresh, name, size)
    fresh.execute("CREATE VIEW us.sales.t AS FROM main.t; ALTER TABLE sales.t ADD PRIMARY KEY (id)")
    assert call(fresh, "track", "sales.t")[0]["objects"] == 51
    fresh.execute("USE memory.eu.sales")
    assert call(fresh, "track")[0]["objects"] == 52
    fresh.execute("INSERT INTO t FROM t LIMIT 8; DELETE FROM sales.t WHERE id = 0")
    for name, size in (("t", 60), ("memory.eu.sales.t", 60), ("sales.t", 50)):
        assert call(fresh, "status", name)[0]["objects"] == size
        check_current(fresh, name)
    sources = fresh.sql("SELECT DISTINCT source FROM rough.current").fetchall()
    assert sorted(sources) == [('"eu"."sales"."t"',), ('"sales"."t"',)]
    call(fresh, "untrack")
    assert len(fresh.sql("FROM duckdb_triggers()").fetchall()) == 21


def test_a_command_on_another_database_leaves_a_nested_schema_in_use(fresh):
    fresh.execute("ATTACH ':memory:' AS o; CREATE SCHEMA eu; CREATE SCHEMA eu.sales; USE eu.sales")
    create_sensors(fresh, "o.t")
    duckrough.track(fresh, "o.t")
    assert fresh.sql("SELECT current_schema()").fetchall() == [("eu.sales",)]


def test_a_write_from_another_database_fails_as_the_manual_says(fresh):
    fresh.execute("ATTACH ':memory:' AS o")
    create_sensors(fresh, "o.t")
    call(fresh, "track", "o.t")
    with pytest.raises(duckdb.CatalogException) as caught:
        fresh.execute("INSERT INTO o.t FROM o.t")
    manual = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    assert str(caught.value).removeprefix("Catalog Error: ").rstrip(".") in manual
