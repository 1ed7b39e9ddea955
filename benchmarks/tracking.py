"""What a write to a tracked table costs. Name parts to run only those.

`beside <folder>` sets this checkout beside another one, such as that of the last release.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

import duckrough
from benchmarks.baselines.methods import ARNGCE
from benchmarks.data import Prepared, available, load, synthetic
from benchmarks.harness import (
    heading,
    load_table,
    median_time,
    parquet_file,
    row,
    time_baseline,
    timed,
    warm_connection,
)
from duckrough.tracking import cache
from duckrough.tracking.reduct import increments, write

COLUMNS = [f"x{index}" for index in range(16)]
FEED_ROWS = 20_000
# `{0}` is the number of the run. The feed's ids follow the table's.
WRITES = {
    "INSERT of one row": "INSERT INTO t FROM feed LIMIT 1 OFFSET 1 + {0}",
    "upsert of one row": (
        "INSERT OR REPLACE INTO t SELECT * REPLACE (-x0 AS x0) FROM feed LIMIT 1 OFFSET 1 + {0}"
    ),
    "UPDATE of one row": "UPDATE t SET x0 = x0 + 0.1 WHERE id = 1000 * {0}",
    "DELETE of one row": "DELETE FROM t WHERE id = 1000 * {0} + 1",
    "INSERT of 1,000 rows": "INSERT INTO t FROM feed LIMIT 1000 OFFSET 100 + 1000 * {0}",
}
# Runs each line of SQL that it reads, and prints how long that took.
SESSION = """
import sys, time, duckrough
with duckrough.connect(sys.argv[1]) as connection:
    connection.execute("SET enable_progress_bar = false")
    for line in sys.stdin:
        started = time.perf_counter()
        connection.execute(line).fetchall()
        print(time.perf_counter() - started, flush=True)
"""
PAPER_SETS = ["wdbc", "hill_valley_noise", "messidor", "biodeg", "yeast", "wall", "magic"]


def insert(connection: DuckDBPyConnection, query: str) -> float:
    return timed(lambda: connection.execute(f"INSERT INTO t {query}").fetchall())[0]


def latest(connection: DuckDBPyConnection, column: str) -> list[str]:
    return connection.execute(
        f"SELECT {column} FROM rough_history('t') ORDER BY batch DESC"
    ).fetchall()[0][0]


def ten_parts(
    connection: DuckDBPyConnection, table: Prepared, **options: object
) -> tuple[float, list[str]]:
    """The paper's experiment: track a tenth, and add the others in turn. Gives all that time."""
    parts = np.array_split(np.arange(len(table.labels)), 10)
    load_table(connection, table.to_arrow(), "feed")
    load_table(connection, table.take(parts[0]).to_arrow())
    seconds, _ = timed(
        lambda: duckrough.track(connection, "t", delta=0.2, scale="none", prune=False, **options)
    )
    seconds += sum(
        insert(connection, f"FROM feed LIMIT {len(part)} OFFSET {part[0]}") for part in parts[1:]
    )
    names = latest(connection, "attributes")
    duckrough.untrack(connection, "t")
    return seconds, names


def create_tables(path: str, rows: int, has_key: bool) -> str:
    columns = f"id BIGINT {'PRIMARY KEY' * has_key}, {' DOUBLE, '.join(COLUMNS)} DOUBLE, class INT"
    numbered = f"SELECT file_row_number, {', '.join(COLUMNS)}, class FROM '{path}'"
    return (
        f"CREATE TABLE t ({columns}); INSERT INTO t {numbered} LIMIT {rows};"
        f"CREATE TABLE feed AS FROM t LIMIT 0; INSERT INTO feed {numbered} OFFSET {rows};"
        "CHECKPOINT"
    )


@contextmanager
def in_a_file(rows: int, has_key: bool = True) -> Iterator[DuckDBPyConnection]:
    with (
        parquet_file(synthetic(rows + FEED_ROWS, len(COLUMNS))) as path,
        duckrough.connect(Path(path).with_suffix(".duckdb")) as connection,
    ):
        connection.execute(f"SET enable_progress_bar = false; {create_tables(path, rows, has_key)}")
        yield connection


def writes(rows: int, delta: float, has_key: bool = True, shown: bool = True) -> None:
    with in_a_file(rows, has_key) as connection:

        def run(statement: str) -> float:
            return timed(lambda: connection.execute(statement).fetchall())[0]

        def report(name: str, seconds: float) -> None:
            if shown:
                row(name, seconds, fresh / seconds)

        fresh = run(f"FROM rough_reduct('t', delta := {delta})")
        if shown:
            title = f"{rows:,} x 16, delta {delta}, {'a' if has_key else 'no'} primary key"
            heading(title, "statement", "seconds", "a fresh search takes this many times as long")
        report("rough_reduct", fresh)
        report("rough_track", run(f"CALL rough_track('t', delta := {delta}, key := 'id')"))
        run("INSERT INTO t FROM feed LIMIT 1")
        for name, statement in WRITES.items():
            if has_key or "upsert" not in name:
                runs = [
                    (run(statement.format(at)), latest(connection, "added")) for at in range(15)
                ]
                report(name, statistics.median(taken for taken, added in runs if not added))
        report("rough_current", median_time(lambda: run("FROM rough_current('t')"))[0])
        for _ in range(3):
            spare = sorted(set(COLUMNS) - set(latest(connection, "attributes")))
            if spare:
                # Old rows in the other class, which differ on one unused attribute alone.
                new_id = "id + (SELECT max(id) + 1 FROM t) AS id"
                changed = f"{new_id}, 1 - class AS class, {spare[0]} + 5 AS {spare[0]}"
                seconds = run(f"INSERT INTO t SELECT * REPLACE ({changed}) FROM t LIMIT 1000")
                added, removed = (len(latest(connection, name)) for name in ("added", "removed"))
                report(f"INSERT of 1,000 that adds {added} and drops {removed}", seconds)
        connection.execute("CREATE OR REPLACE TABLE t AS FROM t WHERE id <> 5")
        report("rough_current, stale", median_time(lambda: run("FROM rough_current('t')"))[0])


def large() -> None:
    writes(20_000, 0.03)
    writes(1_000_000, 0.03)


def variants() -> None:
    writes(1_000_000, 0.03, has_key=False)
    writes(1_000_000, 0.15)


def selection() -> None:
    with in_a_file(1_000_000) as connection:
        heading("A tracked selection, 1,000,000 x 16", "statement", "seconds")

        def run(statement: str) -> float:
            return timed(lambda: connection.execute(statement).fetchall())[0]

        row("rough_select", median_time(lambda: run("FROM rough_select('t')"), 5)[0])
        row("rough_track", run("CALL rough_track('t', method := 'select')"))
        for name, statement in WRITES.items():
            row(name, statistics.median(run(statement.format(at)) for at in range(15)))
        row("rough_refresh", run("CALL rough_refresh('t')"))


def creep() -> None:
    """The table keeps its size, so only the history has a reason to grow."""
    with in_a_file(20_000) as connection:
        duckrough.track(connection, "t", delta=0.03, key="id")
        heading(
            "10,000 writes of one row, 20,000 x 16", "writes", "median, s", "mean, s", "file, MB"
        )
        for start in range(0, 10_000, 2000):
            times = [
                timed(lambda text=text: connection.execute(text).fetchall())[0]
                for at in range(start // 2, start // 2 + 1000)
                for text in (
                    f"INSERT INTO t FROM feed LIMIT 1 OFFSET {at}",
                    f"DELETE FROM t WHERE id = {at}",
                )
            ]
            connection.execute("CHECKPOINT")
            size = connection.sql(
                "SELECT total_blocks * block_size / 1e6 FROM pragma_database_size()"
            )
            row(
                f"{start + 2000:,}",
                statistics.median(times),
                statistics.mean(times),
                size.fetchall()[0][0],
            )


@contextmanager
def session(folder: Path, database: Path) -> Iterator[Callable[[str], float]]:
    """A new process on a checkout. What it gives runs a statement there, and tells its time."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", SESSION, database],
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def run(statement: str) -> float:
            print(statement, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield run


def whole_process(folder: Path, database: Path, statement: str) -> float:
    started = time.perf_counter()
    with session(folder, database) as run:
        run(statement)
    return time.perf_counter() - started


def figures(folders: list[Path], untracked: Path) -> dict[str, list[list[float]]]:
    """[turn][checkout]. They take turns at each statement, so that they meet the same noise."""
    found = defaultdict(list)
    databases = [untracked.with_name(f"tracked{number}.duckdb") for number in range(len(folders))]
    with ExitStack() as stack:
        sessions = [
            stack.enter_context(session(folder, shutil.copy(untracked, database)))
            for folder, database in zip(folders, databases, strict=True)
        ]

        def in_turn(statement: str) -> list[float]:
            return [run(statement) for run in sessions]

        search = "FROM rough_reduct('t', delta := 0.03)"
        in_turn(search)
        for turn in range(5):
            if turn:
                in_turn("CALL rough_untrack('t')")
            fresh = in_turn(search)
            tracking = in_turn("CALL rough_track('t', delta := 0.03, key := 'id')")
            found["rough_reduct, s"].append(fresh)
            found["rough_track, s"].append(tracking)
            found["rough_track, in fresh searches"].append(np.divide(tracking, fresh))
            in_turn("CHECKPOINT")
            if not turn:
                sizes = [path.stat().st_size - untracked.stat().st_size for path in databases]
                found["growth of the file, MB"].append(np.divide(sizes, 1e6))
        for name, statement in WRITES.items():
            rounds, turns = (4, 12) if "1,000" in name else (1, 60)
            for _ in range(rounds):
                found[f"{name}, s"] += [in_turn(statement.format(at)) for at in range(turns)]
                in_turn("DELETE FROM t WHERE id >= (SELECT min(id) + 100 FROM feed)")
    found["a new process connects and appends 1,000 rows, s"] = [
        [whole_process(*pair, load) for pair in zip(folders, databases, strict=True)]
        for load in map(WRITES["INSERT of 1,000 rows"].format, range(15))
    ]
    return found


def beside(*others: str) -> None:
    folders = [Path(__file__).parents[1], *(Path(other).resolve() for other in others)]
    for rows in (60_000, 1_000_000):  # The small table compiles each checkout's kernels.
        with parquet_file(synthetic(rows + FEED_ROWS, len(COLUMNS))) as path:
            untracked = Path(path).with_suffix(".duckdb")
            with duckdb.connect(untracked) as connection:
                connection.execute(create_tables(path, rows, True))
            found = figures(folders, untracked)
    columns = [text for other in others for text in (other, "this one's share of that")]
    heading("1,000,000 x 16, delta 0.03, medians", "figure", "this one", *columns)
    for name, turns in found.items():
        own, *rest = np.transpose(turns)
        cells = (cell for other in rest for cell in (other, own / other))
        row(name, *map(np.median, (own, *cells)))


def first_write() -> None:
    """An append where the process has no stored rows yet, but has loaded the kernels."""
    heading("A first INSERT, 1,000,000 x 16", "options", "rows", "as it is, s", "loading all, s")
    for options in ({"delta": 0.03}, {"delta": 0.15}, {"delta": 0.03, "tolerance": 0.01}):
        with in_a_file(1_000_000) as connection:
            duckrough.track(connection, "t", key="id", **options)
            ((table_id,),) = connection.sql("SELECT table_id FROM rough.tracked_tables").fetchall()
            for size in (1, 1000):
                times = []
                for picker_for in (write.picker_for, lambda *_: None) * 5:
                    cache.forget(table_id)
                    connection.begin()
                    with patch.object(write, "picker_for", picker_for):
                        times.append(insert(connection, f"FROM feed LIMIT {size}"))
                    connection.rollback()
                row(str(options), size, *np.median(np.reshape(times, (-1, 2)), axis=0))


def layers() -> None:
    heading("SQL's layer keys in an INSERT, 1,000,000 x 16", "rows", "their share of its time")
    spent, layer_keys = [], increments.layer_keys

    def timed_keys(*arguments: object) -> np.ndarray:
        seconds, keys = timed(lambda: layer_keys(*arguments))
        spent.append(seconds)
        return keys

    with in_a_file(1_000_000) as connection, patch.object(increments, "layer_keys", timed_keys):
        duckrough.track(connection, "t", delta=0.03, key="id")
        for size in (1, 1000):
            times = [
                insert(connection, f"FROM feed LIMIT {size} OFFSET {size * at}")
                for at in range(1, 20)
            ]
            row(size, np.median(np.divide(spent[-len(times) :], times)))


def paper() -> None:
    connection = warm_connection()
    heading(
        "Ten parts in turn, delta 0.2",
        "table",
        "tracked, s",
        "size",
        "ARNGCE after each part, s",
        "size",
        "ratio",
    )
    for name in available(PAPER_SETS):
        table = Prepared.of(load(name)).shuffled()
        seconds, names = ten_parts(connection, table)
        ends = np.cumsum([len(part) for part in np.array_split(table.labels, 10)])
        runs = [
            time_baseline(ARNGCE, table.take(np.arange(end)), 0.2, repeat_for=0) for end in ends
        ]
        recomputing = sum(run.seconds for run in runs)
        row(
            name,
            seconds,
            len(names),
            recomputing,
            len(runs[-1].names),
            f"{recomputing / seconds:.1f}x",
        )


if __name__ == "__main__":
    parts = (large, variants, selection, creep, first_write, layers, beside, paper)
    if sys.argv[1:2] == ["beside"]:
        beside(*sys.argv[2:])
    else:
        writes(60_000, 0.03, shown=False)  # Loads the kernels.
        for part in parts:
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part()
