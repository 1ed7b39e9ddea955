"""Checks a tracked table's stored state against the brute force."""

import json

from tests import naive
from tests.support import call, column


def check_current(con, source="t", decision="status", key="id"):
    """The stored counts are those of the table, under the fit, and the reduct meets the goal."""
    (status,) = call(con, "status", source)
    assert (status["stale"], status["problem"]) == (False, None)
    options = json.loads(status["options"])
    measure = options["measure"]
    options["metric"] = "chebyshev" if measure == "correlation" else options["metric"]
    ((state,),) = con.execute(
        "SELECT state FROM query_table(current_database() || '.rough.tracked_tables') "
        "WHERE options = ?",
        [status["options"]],
    ).fetchall()[:1]
    ranges = {
        item["name"]: (item["low"], item["high"]) for item in json.loads(state)["fit"]["attributes"]
    }
    cells = con.sql(f"FROM {source}").to_arrow_table().to_pydict()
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
