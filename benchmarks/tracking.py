"""What an INSERT into a tracked table costs, beside finding the reduct afresh."""

import statistics
import tempfile

import numpy as np
from duckdb import DuckDBPyConnection

import duckrough
from benchmarks.baselines.methods import ARNGCE
from benchmarks.data import Prepared, available, load, synthetic
from benchmarks.harness import (
    heading,
    load_table,
    row,
    time_baseline,
    time_product,
    timed,
    warm_connection,
)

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


def large_table(connection: DuckDBPyConnection, title: str, delta: float) -> None:
    table = synthetic(260_000, 18)
    load_table(connection, table.slice(0, 250_000))
    load_table(connection, table.slice(250_000), "feed")
    fresh, chosen = time_product(connection, delta=delta)
    heading(
        f"250,000 x 18 {title}, delta {delta}, reduct of {len(chosen)}",
        "statement",
        "seconds",
        "faster than afresh",
    )
    row("rough_reduct", fresh, "")
    row("rough_track", timed(lambda: duckrough.track(connection, "t", delta=delta))[0], "")
    for size, start in ((1000, 0), (1, 9000)):
        runs = [
            (
                insert(connection, f"FROM feed LIMIT {size} OFFSET {start + index * size}"),
                latest(connection, "added"),
            )
            for index in range(9)
        ]
        seconds = statistics.median(taken for taken, added in runs if not added)
        row(f"INSERT of {size:,}, reduct kept", seconds, f"{fresh / seconds:.0f}x")
    if spare := sorted(set(table.column_names[:-1]) - set(latest(connection, "attributes"))):
        # Old rows in the other class, which differ on one unused attribute alone.
        seconds = insert(
            connection,
            f"SELECT * REPLACE (1 - class AS class, {spare[0]} + 5 AS "
            f"{spare[0]}) FROM t LIMIT 1000",
        )
        row(
            f"INSERT of 1,000, adds {latest(connection, 'added')}",
            seconds,
            f"{fresh / seconds:.1f}x",
        )
    duckrough.untrack(connection, "t")


def many_batches(connection: DuckDBPyConnection) -> None:
    load_table(connection, synthetic(20_000, 18), "feed")
    connection.execute("CREATE OR REPLACE TABLE t AS FROM feed LIMIT 10_000")
    duckrough.track(connection, "t")
    heading(
        "1,000 batches of 10 rows, in a file",
        "objects",
        "stored objects",
        "history rows",
        "file, MB",
        "median INSERT, s",
    )
    for start in range(10_000, 20_000, 2500):
        times = [
            insert(connection, f"FROM feed LIMIT 10 OFFSET {offset}")
            for offset in range(start, start + 2500, 10)
        ]
        connection.execute("CHECKPOINT")
        counts = [
            connection.sql(f"SELECT count(*) FROM {name}").fetchall()[0][0]
            for name in ("t", "rough.tracked_objects", "rough.tracked_history")
        ]
        ((size,),) = connection.sql(
            "SELECT used_blocks * block_size / 1e6 FROM pragma_database_size()"
        ).fetchall()
        row(*counts, size, statistics.median(times))


def main() -> None:
    connection = warm_connection()
    ten_parts(connection, Prepared.of(synthetic(3000, 9)))
    large_table(connection, "in memory", 0.15)
    large_table(connection, "in memory", 0.03)  # Here some attributes are left for it to grow by.
    with tempfile.TemporaryDirectory() as folder:
        with duckrough.connect(f"{folder}/large.duckdb") as on_disk:
            large_table(on_disk, "in a file", 0.15)
        with duckrough.connect(f"{folder}/small.duckdb") as on_disk:
            many_batches(on_disk)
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
    main()
