"""Checks a tracked table's stored state against the brute force."""

import json
from contextlib import contextmanager
from functools import partial
from unittest import mock

from duckrough.sql.names import identifier, literal, possible_tables
from duckrough.store.catalog import Catalog
from duckrough.store.objects import COUNT, OBJECT, joined
from duckrough.store.tables import Store
from duckrough.tracking import cache
from duckrough.tracking.reduct.refresh import Refresh
from duckrough.tracking.reduct.storing import load_ledger
from tests import naive
from tests.support import call, column

PLAIN = "SELECT range id, range % 7 / 7 a, range % 11 / 11 b, range % 2 AS class FROM range(40)"


def located(con, source="t"):
    ((catalog, path),) = con.execute(
        "SELECT current_database(), current_setting('search_path')"
    ).fetchall()
    return Catalog(con).locate(possible_tables(source, catalog, path))


def forget(con, source="t"):
    """As in a new process."""
    cache.forget(located(con, source).entry.table_id)


def stored_ledger(con, source="t"):
    """What the tables hold, whatever the process has cached."""
    table, _, entry = located(con, source)
    store, parts = Store(con, table.catalog), []
    for name, kind in (("objects", OBJECT), ("counts", COUNT)):
        rows = con.sql(
            f"SELECT * EXCLUDE (table_id) FROM {store.schema}.{name} "
            f"WHERE table_id = {entry.table_id}"
        )
        parts.append(joined(rows.to_arrow_table().to_struct_array().chunks, kind))
    return load_ledger(*parts, store.head(entry.table_id).summary, entry.options)


def check_views(con, source="t", functions=("current", "history", "objects")):
    """Each view has the rows and the types of its function. Gives the functions' rows, as dicts."""

    def read(query):
        cursor = con.execute(query)
        types = {name: kind for name, kind, *_ in cursor.description}
        return types, [dict(zip(types, row, strict=True)) for row in cursor.fetchall()]

    def without_stale(row):
        return [item for item in row.items() if item[0] != "stale"]

    table, found = located(con, source).table, {}
    for name in functions:
        view_types, view = read(
            f"SELECT * EXCLUDE (source) FROM {identifier(table.catalog, 'rough', name)} "
            f"WHERE source = {literal(table.key)}"
        )
        types, found[name] = read(f"FROM rough_{name}({literal(source)})")
        assert list(view_types.items()) == without_stale(types)
        order = partial(sorted, key=str) if name == "objects" else list
        assert order(map(without_stale, view)) == order(map(without_stale, found[name]))
    return found


@contextmanager
def batch_only():
    """Fails if a write reads its whole table."""
    with mock.patch.object(
        Refresh, "of_table", autospec=True, side_effect=Refresh.of_table
    ) as whole:
        yield
    assert not whole.called


def check_current(con, source="t", decision="status", key="id", columns="*"):
    """The stored counts are those of the table, under the fit, and the reduct meets the goal."""
    (status,) = call(con, "status", source)
    assert (status["stale"], status["problem"]) == (False, None)
    options = json.loads(status["options"])
    measure = options["measure"]
    options["metric"] = "chebyshev" if measure == "correlation" else options["metric"]
    fit = stored_ledger(con, source).state.fit
    ranges = {
        item.name: (getattr(item, "low", 0), getattr(item, "high", 0)) for item in fit.attributes
    }
    cells = con.sql(f"SELECT {columns} FROM {source}").to_arrow_table().to_pydict()
    options["radii"] = {name.lower(): own for name, own in options.get("radii", {}).items()}
    table = naive.Table({name: cells[name] for name in ranges}, cells[decision], ranges, **options)
    for name, copy in fit.copies.items():
        pair = {own: cells[own] for own in (copy.original, name)}
        both = naive.Table(pair, cells[decision], dict.fromkeys(pair))
        assert both.n < 20 or both.copies() == {name: copy.original}

    found = check_views(con, source)
    current, objects = found["current"], found["objects"]
    reduct = [name for name in column(current, "attribute") if name is not None]
    assert table.merit(measure, reduct) >= table.goal(measure, options["tolerance"])
    assert current[-1]["score"] == float(table.score(measure, reduct))
    assert current[-1]["full_score"] == float(table.score(measure, table.names))
    for step, row in enumerate(current[:-1], 1):
        assert row["score"] in (None, float(table.score(measure, reduct[:step])))

    keys = [str(cells[key][row]) if options["key"] else None for row in table.rows]
    counts = [
        counted.tolist() for names in (table.names, reduct) for counted in table.counts(names)
    ]
    wanted = ("key", "decision", "neighbors", "same_class", "reduct_neighbors", "reduct_same_class")
    stored = [tuple(row[name] for name in wanted) for row in objects]
    assert sorted(stored, key=str) == sorted(
        zip(keys, table.labels.tolist(), *counts, strict=True), key=str
    )
    assert status["objects"] == table.n == found["history"][-1]["objects"]
    if options["scale"] == "minmax":
        for prefix, names in (("", table.names), ("reduct_", reduct)):
            assert sorted(column(objects, prefix + "layer"), key=str) == sorted(
                table.layers(names, origin=0), key=str
            )
