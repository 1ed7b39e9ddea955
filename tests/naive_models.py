"""Brute-force twins of the models. They share no code with the product."""

import duckdb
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
