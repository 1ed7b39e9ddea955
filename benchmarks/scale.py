"""Large tables, threads, start-up, sampling, limits and a cluster. Name parts to run only those."""

import subprocess
import sys
import tempfile

import duckdb
import numpy as np

import duckrough
from benchmarks.data import available, load
from benchmarks.harness import (
    heading,
    in_new_process,
    load_table,
    measure_alone,
    median_time,
    parquet_file,
    row,
    statement,
    time_product,
    timed,
    warm_connection,
)

AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt"}


def report(label: str, result: dict) -> None:
    row(
        label,
        result["seconds"],
        result["peak_mb"],
        result.get("error") or f"{len(result['rows'])} rows",
    )


def sizes() -> None:
    heading("Exact entropy reduct, unpruned", "table", "seconds", "peak MB", "result")
    tall, wide = ("25000x30", "250000x18", "250000x30", "1000000x30"), ("25000x300", "100000x300")
    for name in (*tall, *wide, "250000x300", "200x10000"):
        report(name, measure_alone(load(name), statement(prune=False)))
    report("250000x18, pruned", measure_alone(load("250000x18"), statement()))
    report(
        "250000x18, numba limited to AVX2",
        measure_alone(load("250000x18"), statement(prune=False), **AVX2_ONLY),
    )


def threads() -> None:
    connection = warm_connection()
    load_table(connection, load("100000x18"))
    heading("100,000 x 18", "threads", "seconds")
    for count in (1, 2):
        connection.execute(f"SET threads = {count}")
        row(count, time_product(connection, prune=False)[0])


def inspection() -> None:
    connection, random = warm_connection(), np.random.default_rng(0)
    heading("Ten times the columns, or the classes", "function", "table", "seconds")
    cases = [("rank", name, load(name)) for name in ("5000x50", "5000x500")]
    for classes in (20, 200):
        table = load("40000x9").set_column(9, "class", [random.integers(0, classes, 40_000)])
        cases.append(("approximation", f"40000x9 in {classes} classes", table))
    for function, name, table in cases:
        load_table(connection, table)
        query = statement(function)
        row(function, name, median_time(lambda text=query: connection.execute(text).fetchall())[0])


def start_up() -> None:
    heading("A new process imports and connects", "package", "seconds")
    for package in ("duckdb", "duckrough"):
        command = [sys.executable, "-c", f"import {package}; {package}.connect()"]
        row(package, median_time(lambda words=command: subprocess.run(words, check=True), 6)[0])
    heading("A new process, from start to answer", "kernel cache", "seconds")
    with (
        parquet_file(load((available(["wine"]) or ["178x13"])[0])) as path,
        tempfile.TemporaryDirectory() as cache,
    ):
        query = f"SET enable_progress_bar = false; {statement(source=path)}"
        script = f"import duckrough; duckrough.connect().execute({query!r}).fetchall()"
        command = ["env", f"NUMBA_CACHE_DIR={cache}", sys.executable, "-c", script]
        row("empty", timed(lambda: subprocess.run(command, check=True))[0])
        row("warm", median_time(lambda: subprocess.run(command, check=True), 6)[0])


def fifty_million() -> None:
    heading("A Parquet file of 50,000,000 x 20", "statement", "seconds", "peak MB", "result")
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/large.parquet"
        columns = ", ".join(
            f"hash(range + {index} * 50_000_000) % 1000 / 1000 AS x{index}" for index in range(20)
        )
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.execute(
            f"COPY (SELECT {columns}, x0 + x1 + x2 > 1.5 AS class FROM "
            f"range(50_000_000)) TO '{path}'"
        )
        report("rough_reduct, sample 10,000", in_new_process(statement(source=path, sample=10_000)))
        report("rough_select", in_new_process(statement("select", path)))
        report(
            "rough_reduct, under a 2 GB cap",
            in_new_process(statement(source=path), "", {"MEMORY_CAP_BYTES": str(2**31)}),
        )


def limits() -> None:
    heading("Refusals under a 2 GB cap", "limit", "seconds", "peak MB", "result")
    cap = {"MEMORY_CAP_BYTES": str(2**31)}
    columns = ", ".join(f"range AS x{index}" for index in range(20_002))
    with parquet_file(duckdb.sql(f"SELECT {columns} FROM range(20)").to_arrow_table()) as path:
        report("attributes", in_new_process(statement(source=path), "", cap))
        report("attributes, rough_select", in_new_process(statement("select", path), "", cap))
    report("pairs", measure_alone(load("250000x18"), statement("neighbors", delta=0.4), **cap))


def cluster() -> None:
    from distributed import Client, LocalCluster

    heading(
        "Two threads, or two worker processes",
        "table",
        "threads, s",
        "cluster, s",
        "sent to the cluster, MB",
    )
    local, spread, sent = warm_connection(), duckrough.connect(), []
    spread.execute("SET enable_progress_bar = false")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as workers,
        Client(workers) as client,
    ):
        duckrough.register(spread, executor=client)
        scatter = client.scatter
        client.scatter = lambda arrays, **how: (
            sent.extend(array.nbytes for array in arrays) or scatter(arrays, **how)
        )
        for name in ("10000x18", "10000x18", "30000x18", "100000x18", "250000x18"):
            times = []
            for connection in (local, spread):
                load_table(connection, load(name))
                sent.clear()
                times.append(
                    timed(
                        lambda connection=connection: connection.execute(
                            statement(prune=False)
                        ).fetchall()
                    )
                )
            if times[0][1] != times[1][1]:
                raise SystemExit("The answers differ.")
            row(name, times[0][0], times[1][0], sum(sent) / 1e6)


PARTS = (start_up, inspection, threads, sizes, limits, cluster, fifty_million)

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
