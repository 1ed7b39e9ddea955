"""Records what a release promises. Run it with that release, never with the code under test:

    TZ=Europe/Berlin PYTHONPATH=<checkout of the release> python tests/release/record.py <commit>

The rows come from arithmetic alone, so no library's random numbers or hashes can change them.
The time zone is not UTC, so that whatever depends on it shows.
"""

import gzip
import hashlib
import importlib
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import duckrough

FOLDER = Path(__file__).parent
RELEASES = {"e2bdc0d": 1, "0283e4f": 2, "59b03e4": 3}  # With the storage format of each.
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
# Cells and columns that a later release may read in another way. A tracked table must not.
LOG = """
CREATE TABLE log_feed AS
SELECT
    range * 7 % 200 + 1 AS dose,
    1000 + range * range % 97 AS CustomerID,
    1700000000 + 3600 * range AS logged,
    20220101 + range // 10 AS ymd,
    if(range % 8 = 3, -9999, range * range * 7919 % 1009 / 100) AS level,
    if(range % 9 = 4, '9999', (range * 613 % 97) || '.5') AS flow,
    ['EU', 'NA', 'AS', 'SA'][1 + range * range % 29 % 4] AS region,
    ['basic', e'basic\\r', ' plus', 'plus' || chr(160), 'N/A'][1 + range * 37 % 11 % 5] AS plan,
    format('{}.{}00,5', 1 + range % 7, range * range % 9) AS paid,
    format('10.{}.{}', 1 + range % 3, 1 + range % 4) AS version,
    strftime(DATE '2023-01-01' + range::INTEGER, '%d/%m/%y') AS day,
    TIMESTAMPTZ '2024-03-30 06:00:00+00' + INTERVAL (range * range % 31 % 3) DAYS AS launch,
    TIMESTAMPTZ '2024-03-30 00:00:00+00' + INTERVAL (range) HOURS AS moment,
    range AS turn,
    if(level > 5 OR region = 'NA' OR range * range % 31 % 3 = 0, 'high', 'low') AS status
FROM range(200)
"""
ZONED = "decision := 'status', attributes := ['level', 'launch'], categorical := ['launch']"
LOGGED = {
    "logged": "key := 'turn'",
    "logged_later": "mode := 'deferred', missing := 'match'",
    "logged_times": "attributes := ['logged', 'ymd', 'day', 'version', 'dose', 'moment']",
    "logged_select": "method := 'select'",
    "zoned": f"{ZONED}, key := 'moment'",
    "zoned_class": "mode := 'deferred', decision := 'launch', attributes := ['level', 'flow']",
    "zoned_select": f"method := 'select', {ZONED}",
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


def log_answers(con, tables):
    """Without the stored objects where those have a time in the recording machine's zone."""
    readings = [
        reading(function, table)
        for table in tables
        for function in READERS
        if function != "objects" or not ("select" in table or "zoned" in table)
    ]
    return {query: answer(con, query) for query in readings}


def continue_logs(con):
    """Writes that follow the release's, and the tracked reducts after them."""
    tables = [table for table in LOGGED if "select" not in table]
    for table in tables:
        con.execute(f"INSERT INTO {table} FROM log_feed WHERE turn >= 160")
        con.execute(f"DELETE FROM {table} WHERE turn % 10 = 1; CALL rough_refresh('{table}')")
    return log_answers(con, tables)


def write_database(path):
    from record_models import write_models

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
        con.execute(LOG)
        for table, options in LOGGED.items():
            con.execute(f"CREATE TABLE {table} AS FROM log_feed WHERE turn < 160")
            con.execute(f"CALL rough_track('{table}', {options})")
        write_models(con, path.parent)
        readings = [
            reading(function, table)
            for table in (*TRACKED, "keyed", "recent", "behind")
            for function in READERS
            if function != "objects" or "select" not in TRACKED.get(table, "")
        ]
        readings.append(reading("history", "dropped"))
        return {query: answer(con, query) for query in readings} | log_answers(con, LOGGED)


def spoil_counts(path, program):
    """Up to format 3, writers in two zones stored one time as two categories."""
    for zone, statements in {
        "Europe/Berlin": "CREATE TABLE two_zones AS FROM log_feed WHERE turn < 160; "
        f"CALL rough_track('two_zones', {ZONED}, key := 'turn')",
        "America/New_York": "INSERT INTO two_zones FROM log_feed WHERE turn >= 160",
    }.items():
        command = [*program, "sql", statements, "--db", path]
        subprocess.run(command, env=os.environ | {"TZ": zone}, check=True, capture_output=True)


def main(commit):
    from record_models import write_pickles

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
        for command in ["sql", "to-sql", *(name.removeprefix("rough_") for name in functions)]
    }
    with tempfile.TemporaryDirectory() as folder:
        record["stored"] = write_database(Path(folder) / "plant.duckdb")
        spoil_counts(Path(folder) / "plant.duckdb", program)
        packed = gzip.compress((Path(folder) / "plant.duckdb").read_bytes(), mtime=0)
        with duckrough.connect(Path(folder) / "plant.duckdb") as con:
            record["continued"] = continue_logs(con)
    write_pickles(FOLDER / f"{commit}.pickles.gz")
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
