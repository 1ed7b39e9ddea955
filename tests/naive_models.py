"""Brute-force twins of the models. They share no code with the product."""

import duckdb
import numpy as np
import sqlglot
from sqlglot import exp


def plain_copy(con, path, table="t"):
    """The table in a DuckDB that has never heard of duckrough."""
    con.execute(f"ATTACH '{path}' AS copy; CREATE TABLE copy.t AS FROM {table}; DETACH copy")
    return duckdb.connect(path)


def counted_by_case(con, rules, decision="class", table="t"):
    """(support, confidence) of each rule, from one CASE expression."""
    case = " ".join(f"WHEN {rule['condition']} THEN {rule['rule']}" for rule in rules)
    query = f"""SELECT CASE {case} END AS __rule, count(*),
            avg(("{decision}"::VARCHAR = $classes[__rule])::INTEGER)
        FROM {table} WHERE "{decision}" IS NOT NULL GROUP BY 1 ORDER BY 1"""
    found = con.execute(query, {"classes": [rule["decision"] for rule in rules]}).fetchall()
    return [row[1:] for row in found]


def comparisons(condition):
    tree = sqlglot.parse_one(condition, "duckdb")
    parts = tree.flatten(unnest=False) if isinstance(tree, exp.And) else [tree]
    return [part.sql("duckdb") for part in parts]


def matching(con, parts):
    condition = " AND ".join(parts) or "true"
    return {row for (row,) in con.execute(f"SELECT rowid FROM t WHERE {condition}").fetchall()}


def consistent_objects(columns, labels, missing_matches):
    """The rows with a class that no row of another class equals."""
    rows = [row for row, label in enumerate(labels) if label is not None]

    def equal(first, second):
        return all(
            cells[first] == cells[second]
            or (missing_matches and None in (cells[first], cells[second]))
            for cells in columns.values()
        )

    return {
        row
        for row in rows
        if not any(labels[other] != labels[row] and equal(row, other) for other in rows)
    }


def capped_distance(first, second, weights, categorical, missing_matches):
    """Between two standardised objects, as the manual defines it. A gap is at most 3."""
    total = 0.0
    for x, y, weight, is_category in zip(first, second, weights, categorical, strict=True):
        most = 2 if is_category else 3
        if x != x or y != y:
            gap = 0 if missing_matches or (x != x and y != y) else most
        else:
            gap = most * (x != y) if is_category else min(abs(x - y), most)
        total += weight * gap
    return total


def nearest_of_each_class(points, caps, labels, known, own, count):
    """[class]: the (distance, position) of its nearest known objects. NaN matches anything."""
    gaps = np.minimum(np.abs(points[:, :known].astype(float) - points[:, [own]]), caps[:, None])
    pairs = sorted(zip(np.nansum(gaps, axis=0).tolist(), range(known), strict=True))
    return {
        label: [pair for pair in pairs if labels[pair[1]] == label and pair[1] != own][:count]
        for label in set(labels)
    }
