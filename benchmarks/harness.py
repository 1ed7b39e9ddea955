"""Timing, peak memory and tables of results."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

import duckrough
from benchmarks.baselines.methods import Baseline
from benchmarks.data import Prepared, synthetic
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def median_time(work: Callable[[], Any], seconds: float = 2.0) -> tuple[float, Any]:
    """The median of up to nine runs, as many as fit the time. All contenders are timed so."""
    runs = [timed(work)]
    while len(runs) < 9 and sum(taken for taken, _ in runs) < seconds:
        runs.append(timed(work))
    return statistics.median(taken for taken, _ in runs), runs[0][1]


def statement(function: str = "reduct", source: str = "t", **options: Any) -> str:
    return call_sql(PUBLIC_FUNCTIONS[function], source, options)


def load_table(connection: DuckDBPyConnection, table: pa.Table, name: str = "t") -> None:
    connection.execute(f"DROP TABLE IF EXISTS {name}")
    connection.from_arrow(table).create(name)


def warm_connection(measures: Sequence[str] = ("entropy",)) -> DuckDBPyConnection:
    """A connection in a process whose kernels are loaded."""
    connection = duckrough.connect()
    connection.execute("SET enable_progress_bar = false")
    load_table(connection, synthetic(3000, 9))
    for measure in measures:
        connection.execute(statement(measure=measure)).fetchall()
    return connection


def time_product(
    connection: DuckDBPyConnection, function: str = "reduct", **options: Any
) -> tuple[float, list[str]]:
    """The whole SQL statement on the table `t`, and the attributes that it gives."""
    query = f"SELECT attribute {statement(function, **options)}"
    seconds, rows = median_time(lambda: connection.execute(query).fetchall())
    return seconds, [name for (name,) in rows]


@dataclass(frozen=True)
class Run:
    seconds: float
    names: list[str] | None = None  # None if it was stopped.
    distances: int = 0

    def versus(self, seconds: float, names: list[str]) -> str:
        if self.names not in (None, names):
            raise SystemExit(f"The answers differ: {self.names} and {names}")
        return f"{'over ' * (self.names is None)}{self.seconds / seconds:.1f}x"


def time_baseline(
    method: type[Baseline],
    table: Prepared,
    delta: float = 0.15,
    seconds: float = 120,
    repeat_for: float = 2,
) -> Run:
    method(Prepared.of(synthetic(60, 6))).run()

    def run() -> tuple[list[str] | None, int]:
        baseline = method(table, delta, seconds)
        try:
            return baseline.run(), baseline.distances
        except TimeoutError:
            return None, baseline.distances

    taken, (names, distances) = median_time(run, repeat_for)
    return Run(taken, names, distances)


@contextmanager
def parquet_file(table: pa.Table) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, f"{folder}/t.parquet")
        yield f"{folder}/t.parquet"


def in_new_process(
    query: str, setup: str = "", environment: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The `seconds`, `peak_mb` and `rows` (or `error`) of one query."""
    command = [sys.executable, str(Path(__file__).with_name("child.py")), setup, query]
    finished = subprocess.run(
        command, env={**os.environ, **(environment or {})}, stdout=subprocess.PIPE, check=True
    )
    return json.loads(finished.stdout)


def measure_alone(table: pa.Table, query: str, **environment: str) -> dict[str, Any]:
    """The same on the table `t`, which counts towards the peak. Kernels are loaded first."""
    with parquet_file(table) as path:
        setup = (
            f"CREATE TABLE t AS FROM '{path}' USING SAMPLE 3000; CREATE TABLE warm AS {query};"
            f"CREATE OR REPLACE TABLE t AS FROM '{path}'"
        )
        return in_new_process(query, setup, environment)


def run_parts(parts: Mapping[str, Callable[[DuckDBPyConnection], None]]) -> None:
    """Those that the command line names, or all."""
    if unknown := set(sys.argv[1:]) - set(parts):
        raise SystemExit(f"There is no part {min(unknown)}; use some of {', '.join(parts)}.")
    with duckrough.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        for name in sys.argv[1:] or parts:
            parts[name](connection)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title} ({os.cpu_count()} cores, {platform.machine()})\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    texts = (
        f"{cell:,.0f}"
        if isinstance(cell, float) and cell >= 1000
        else f"{cell:.3g}"
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    )
    print(f"| {' | '.join(texts)} |", flush=True)
