"""Records what a release promises. Run it with that release, never with the code under test:

    PYTHONPATH=<checkout of the release> python tests/release/record.py <its commit>

The rows come from arithmetic alone, so no library's random numbers or hashes can change them.
"""

import gzip
import hashlib
import importlib
import inspect
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import duckrough

FOLDER = Path(__file__).parent
RELEASES = {"e2bdc0d": 1, "0283e4f": 2}  # With the storage format of each.
FEED = """
CREATE TABLE feed AS
SELECT
    range AS id,
    range * range * 7919 % 1009 / 1009 AS a,
    if(range % 23 = 5, NULL, (range * range * range + 11 * range) % 211 % 21) AS b,
    (range * 613 % 997 / 100)::DECIMAL(5, 2) AS c,
    ['red', 'green', 'blue', 'NA'][1 + range * range % 29 % 4] AS colour,
    range * 37 % 11 < 4 AS flag,
    (range * 89 % 53) || ',' || (range % 7) AS written,
    DATE '2024-01-01' + (range % 90)::INTEGER AS day,
    CASE WHEN range % 41 = 7 THEN NULL WHEN a + c / 10 > 1.2 THEN 'hot'
        WHEN b > 12 OR range % 31 = 0 THEN 'worn' ELSE 'ok' END AS status
FROM range(400);
CREATE TABLE t AS FROM feed WHERE id < 240
"""
TABLE_OPTIONS = [
    "",
    ", scale := 'rank', missing := 'match'",
    ", scale := 'none', missing := 'drop', exclude := ['written']",
    ", bins := 4, categorical := ['b']",
    ", attributes := ['day', 'c', 'A', 'b'], decision := 'flag'",
]
GEOMETRY = ["", ", delta := 0.4, metric := 'manhattan'", ", delta := 0.25, metric := 'chebyshev'"]
MEASURES = [f", measure := '{name}'" for name in ("entropy", "correlation", "error", "fuzzy")] + [
    f", measure := 'dependency', beta := {beta}" for beta in (1, 0.8)
]
SEARCHES = ["", ", prune := false", ", tolerance := 0.05", ", keep := ['c'], max_attributes := 3"]
READERS = ("current", "objects", "history", "status")
TRACKED = {
    "live": "key := 'id', delta := 0.2",
    "nightly": "mode := 'deferred', measure := 'dependency', missing := 'match'",
    "watched": "method := 'select'",
    "reviewed": "method := 'select', mode := 'deferred', decision := 'a'",
}


def queries():
    for number, table in enumerate(TABLE_OPTIONS):
        geometry = GEOMETRY[number % 3]
        yield f"rough_columns('t'{table})"
        yield f"rough_sweep('t'{table}, deltas := [0, 0.1, 0.3])"
        yield f"rough_score('t'{table}{geometry})"
        for function in ("layers", "granules", "neighbors"):
            yield f"rough_{function}('t'{table}{geometry}, key := 'id')"
        yield f"rough_neighbors('t'{table}, delta := 0.5, conflicts := true)"
        for turn, measure in enumerate(MEASURES, number):
            options = f"{table}{GEOMETRY[turn % 3]}{measure}"
            yield f"rough_reduct('t'{options}{SEARCHES[turn % 4]})"
            yield f"rough_{('rank', 'approximation')[turn % 2]}('t'{options})"
        yield f"rough_reducts('t'{table}{geometry})"
        yield f"rough_reducts('t'{table}, measure := 'dependency', costs := MAP {{'c': 5}})"
    for method in ("mdl", "discernibility"):
        yield f"rough_cuts('t', method := '{method}')"


def answer(con, query, width=None):
    """The rows, or a digest of many. Floats are cut to the digits that all CPUs agree on."""
    rows = [
        [float(f"{cell:.11g}") if isinstance(cell, float) else cell for cell in row[:width]]
        for row in con.execute(query).fetchall()
    ]
    text = json.dumps(rows, default=str)
    if len(rows) <= 12:
        return json.loads(text)
    return f"{len(rows)} rows, {hashlib.sha256(text.encode()).hexdigest()[:16]}"


def signature(con, function):
    """A function's parameters and result columns."""
    ((parameters,),) = con.execute(
        "SELECT DISTINCT parameters FROM duckdb_functions() WHERE function_name = ?", [function]
    ).fetchall()
    columns = con.execute(f"DESCRIBE FROM {function}('t')").fetchall()
    return {"parameters": parameters, "columns": [f"{row[0]} {row[1]}" for row in columns]}


def python_names():
    names = {}
    for module in map(
        importlib.import_module, ("duckrough", "duckrough.plot", "duckrough.sklearn")
    ):
        for name in module.__all__:
            value = getattr(module, name)
            parameters = {} if name == "RoughError" else inspect.signature(value).parameters
            names[f"{module.__name__}.{name}"] = [
                f"{item.name} {item.kind.name} {item.default!r}" for item in parameters.values()
            ]
    return names


def flags(help_text):
    return sorted(set(re.findall(r"--[a-z-]+", help_text.partition("example")[0])))


def released(commit):
    return json.loads((FOLDER / f"{commit}.json").read_text())


def replayed(con, release, query):
    """The answer on the columns that the release had. Later ones may follow them."""
    function = re.search(r"rough_\w+", query)[0]
    left_out = 2 * (function == "rough_history")
    return answer(con, query, len(release["functions"][function]["columns"]) - left_out)


def reading(function, table):
    """A query for all that a reader gives, apart from clock times."""
    columns = "* EXCLUDE (folded_at, seconds)" if function == "history" else "*"
    return f"SELECT {columns} FROM rough_{function}('{table}')"


def write_database(path):
    with duckrough.connect(path) as con:
        con.execute(FEED)
        for table, options in TRACKED.items():
            con.execute(f"CREATE TABLE {table} AS FROM feed WHERE id < 150")
            con.execute(f"CALL rough_track('{table}', {options})")
            for write in (
                f"INSERT INTO {table} FROM feed WHERE id BETWEEN 150 AND 219",
                f"UPDATE {table} SET colour = 'teal', a = a + 0.5 WHERE colour = 'blue'",
                f"DELETE FROM {table} WHERE id % 9 = 0",
            ):
                con.execute(f"{write}; CALL rough_refresh('{table}')")
        # Short records follow a long one, with a row that is no object and a new word.
        con.execute("""
            CREATE TABLE keyed (id INT PRIMARY KEY, turn INT, a DOUBLE, kind TEXT, class INT);
            INSERT INTO keyed SELECT id, id + 5, a, colour, flag::INTEGER FROM feed;
            CALL rough_track('keyed', key := 'id', scale := 'none', delta := 0.01);
            INSERT INTO keyed VALUES (400, 405, 0.5, 'novel', 2), (401, 406, 0.5, 'red', NULL);
            UPDATE keyed SET a = 0.25 WHERE id = 3; DELETE FROM keyed WHERE id = 4;
            CREATE VIEW recent AS FROM feed WHERE id >= 300;
            CALL rough_track('recent', mode := 'deferred');
            CREATE TABLE dropped AS FROM feed LIMIT 50;
            CALL rough_track('dropped', key := 'id'); DROP TABLE dropped;
            CREATE TABLE behind AS FROM feed LIMIT 50;
            CALL rough_track('behind', mode := 'deferred'); DELETE FROM behind WHERE id < 5
        """)
        readings = [
            reading(function, table)
            for table in (*TRACKED, "keyed", "recent", "behind")
            for function in READERS
            if function != "objects" or "select" not in TRACKED.get(table, "")
        ]
        return {query: answer(con, query) for query in (*readings, reading("history", "dropped"))}


def main(commit):
    with duckrough.connect() as con:
        con.execute(FEED)
        found = con.sql(
            "SELECT function_name FROM duckdb_functions() WHERE function_name ^@ 'rough_'"
        )
        functions = sorted({name for (name,) in found.fetchall()})
        record = {
            "answers": {query: answer(con, f"FROM {query}") for query in queries()},
            "functions": {function: signature(con, function) for function in functions},
            "python": python_names(),
        }
    program = [sys.executable, "-P", "-m", "duckrough"]
    record["flags"] = {
        command: flags(subprocess.check_output([*program, command, "--help"], text=True))
        for command in ["sql", *(name.removeprefix("rough_") for name in functions)]
    }
    with tempfile.TemporaryDirectory() as folder:
        record["stored"] = write_database(Path(folder) / "plant.duckdb")
        packed = gzip.compress((Path(folder) / "plant.duckdb").read_bytes(), mtime=0)
    (FOLDER / f"{commit}.duckdb.gz").write_bytes(packed)
    sections = (
        f"{json.dumps(section)}: {{\n"
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in items.items())
        + "\n}"
        for section, items in record.items()
    )
    (FOLDER / f"{commit}.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
