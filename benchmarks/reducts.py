"""`rough_reducts` and `rough_cuts`."""

import argparse
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from benchmarks.data import available, from_arrays, load, synthetic
from benchmarks.harness import (
    heading,
    load_table,
    measure_alone,
    median_time,
    row,
    statement,
    timed,
    warm_connection,
)

KNOWN = {
    "discrete/zoo": (33, 5),
    "discrete/lymphography": (424, 6),
    "discrete/mushroom": (292, 4),
    "discrete/kr_vs_kp": (4, 29),
    "tic_tac_toe": (9, 8),
}
NARROW = (
    "wilt yeast shuttle magic winequality_white wine heart pendigits segment messidor wall wdbc"
)
WIDE = "ionosphere biodeg spambase sonar hill_valley_noise"


class Listing(NamedTuple):
    seconds: float
    count: int
    smallest: int
    proven: bool  # Of the first.
    complete: bool


def listing(connection: DuckDBPyConnection, **options: Any) -> Listing:
    query = statement("reducts", **options)
    seconds, rows = median_time(lambda: connection.sql(query).to_arrow_table(), 1)
    first = rows.slice(0, 1).to_pylist()[0]
    return Listing(seconds, len(rows), first["size"], first["proven"], first["complete"])


def greedy(connection: DuckDBPyConnection, **options: Any) -> tuple[float, int]:
    return timed(lambda: len(connection.execute(statement(**options)).fetchall()))


def shape(table: pa.Table) -> str:
    return f"{table.num_rows:,} x {table.num_columns - 1}"


def random_words(rows: int, columns: int, words: int) -> pa.Table:
    random = np.random.default_rng(0)
    cells = np.char.add("w", random.integers(0, words, (rows, columns)).astype(str))
    return from_arrays(cells, random.integers(0, 2, rows))


def all_reducts(connection: DuckDBPyConnection, is_tiny: bool) -> None:
    heading("All reducts", "table", "size", "reducts", "smallest", "complete", "s", "goal, s")
    for name in available(list(KNOWN)[: 1 if is_tiny else None]):
        load_table(connection, table := load(name))
        found = listing(connection)
        if (found.count, found.smallest) != KNOWN[name]:
            raise SystemExit(f"{name} should have {KNOWN[name]}, not {found}")
        row(name, shape(table), found.count, found.smallest, found.complete, found.seconds, 1)
    for size in [(40, 10, 3)] if is_tiny else [(200, 24, 3), (2000, 22, 4)]:
        load_table(connection, table := random_words(*size))
        found, name = listing(connection, max_reducts=10**6), f"random, {size[2]} values"
        row(name, shape(table), found.count, found.smallest, found.complete, found.seconds, 3)


def _smallest(connection: DuckDBPyConnection, title: str, names: list[str], **options: Any) -> None:
    heading(title, "table", "size", "greedy", "smallest", "proven", "s")
    for name in available(names):
        load_table(connection, table := load(name))
        found, (_, size) = listing(connection, max_reducts=1, **options), greedy(connection)
        row(name, shape(table), size, found.smallest, found.proven, found.seconds)


def narrow(connection: DuckDBPyConnection, is_tiny: bool) -> None:
    title = "The smallest reduct (goal: proven within 10 s)"
    _smallest(connection, title, ["300x9"] if is_tiny else NARROW.split())


def wide(connection: DuckDBPyConnection, is_tiny: bool) -> None:
    title = "The smallest reduct of wider tables, in 10 s"
    _smallest(connection, title, ["100x33"] if is_tiny else WIDE.split(), max_seconds=10)


def many_rows(connection: DuckDBPyConnection, is_tiny: bool) -> None:
    title = "The smallest reduct at delta 0.02 (goal: proven within 60 s)"
    heading(title, "size", "greedy", "smallest", "proven", "s", "peak MB")
    load_table(connection, table := synthetic(2000 if is_tiny else 100_000, 12))
    found, (_, size) = (
        listing(connection, max_reducts=1, delta=0.02),
        greedy(connection, delta=0.02),
    )
    peak = measure_alone(table, statement("reducts", max_reducts=1, delta=0.02))["peak_mb"]
    row(shape(table), size, found.smallest, found.proven, found.seconds, peak)


def deadlines(connection: DuckDBPyConnection, is_tiny: bool) -> None:
    title = "Out of time (goal: under 2 s late, and no larger than the greedy reduct)"
    heading(title, "size", "max_seconds", "s", "greedy, s", "greedy", "best", "listed", "peak MB")
    seconds = 0.2 if is_tiny else 3
    cases = [
        (random_words(300, 60, 3), {"max_reducts": 10**9}),
        (random_words(200, 500, 3), {"max_reducts": 1}),
        (synthetic(2000, 100), {"max_reducts": 1}),
        (synthetic(50_000, 30), {}),
    ]
    for table, options in cases[: 1 if is_tiny else None]:
        load_table(connection, table)
        found = listing(connection, max_seconds=seconds, **options)
        peak = measure_alone(table, statement("reducts", max_seconds=seconds, **options))["peak_mb"]
        figures = (*greedy(connection), found.smallest, found.count, peak)
        row(shape(table), seconds, found.seconds, *figures)


def cuts(connection: DuckDBPyConnection, is_tiny: bool) -> None:
    names = ["300x9"] if is_tiny else ["wdbc", "pendigits", "shuttle", "250000x18"]
    heading("Cuts", "table", "size", "mdl, cuts", "s", "discernibility, cuts", "s")
    for name in available(names):
        load_table(connection, table := load(name))
        figures = []
        for method in ("mdl", "discernibility"):
            query = f"SELECT sum(len(cuts)) {statement('cuts', method=method)}"
            seconds, rows = median_time(lambda q=query: connection.execute(q).fetchall(), 1)
            figures += [rows[0][0], seconds]
        row(name, shape(table), *figures)


PARTS = {part.__name__: part for part in (all_reducts, narrow, wide, many_rows, deadlines, cuts)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--tiny", action="store_true", help="only check that the parts run")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    connection = warm_connection()
    for table in (synthetic(3000, 9), random_words(3000, 9, 4)):
        load_table(connection, table)
        connection.execute(statement("reducts", delta=0.02)).fetchall()
        connection.execute(statement("cuts", method="discernibility")).fetchall()
    for name in arguments.parts or PARTS:
        PARTS[name](connection, arguments.tiny)


if __name__ == "__main__":
    main()
