"""Checks a tracked table's stored state against the brute force."""

import json
from contextlib import contextmanager
from unittest import mock

from duckrough.sql.names import possible_tables
from duckrough.tracking.catalog import Catalog
from duckrough.tracking.log import read_records
from duckrough.tracking.reduct.fold import Fold
from duckrough.tracking.reduct.records import ledger_of
from duckrough.tracking.store import Store
from tests import naive
from tests.support import call, column

PLAIN = "SELECT range id, range % 7 / 7 a, range % 11 / 11 b, range % 2 AS class FROM range(40)"


def stored_ledger(con, source="t"):
    """What the log holds, whatever the process has cached."""
    ((catalog,),) = con.execute("SELECT current_database()").fetchall()
    table, _, entry = Catalog(con).locate(possible_tables(source, catalog, ""))
    store = Store(con, table.catalog)
    summary = store.head(entry.table_id).summary
    pages = con.sql(
        f"SELECT log FROM {store.schema}.log WHERE table_id = {entry.table_id}"
    ).to_arrow_table()[0]
    return ledger_of(read_records(pages.chunks, summary.log), summary.answer, entry.options)


@contextmanager
def batch_only():
    """Fails if a write reads its whole table."""
    with mock.patch.object(Fold, "of_table", autospec=True, side_effect=Fold.of_table) as whole:
        yield
    assert not whole.called


def check_current(con, source="t", decision="status", key="id", columns="*"):
    """The stored counts are those of the table, under the fit, and the reduct meets the goal."""
    (status,) = call(con, "status", source)
    assert (status["stale"], status["problem"]) == (False, None)
    options = json.loads(status["options"])
    measure = options["measure"]
    options["metric"] = "chebyshev" if measure == "correlation" else options["metric"]
    ranges = {
        item.name: (getattr(item, "low", 0), getattr(item, "high", 0))
        for item in stored_ledger(con, source).state.fit.attributes
    }
    cells = con.sql(f"SELECT {columns} FROM {source}").to_arrow_table().to_pydict()
    table = naive.Table({name: cells[name] for name in ranges}, cells[decision], ranges, **options)

    current = call(con, "current", source)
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
    objects = call(con, "objects", source)
    wanted = ("key", "decision", "neighbors", "same_class", "reduct_neighbors", "reduct_same_class")
    stored = [tuple(row[name] for name in wanted) for row in objects]
    assert sorted(stored, key=str) == sorted(
        zip(keys, table.labels.tolist(), *counts, strict=True), key=str
    )
    assert status["objects"] == table.n == call(con, "history", source)[-1]["objects"]
    if options["scale"] == "minmax":
        for prefix, names in (("", table.names), ("reduct_", reduct)):
            assert sorted(column(objects, prefix + "layer"), key=str) == sorted(
                table.layers(names, origin=0), key=str
            )
