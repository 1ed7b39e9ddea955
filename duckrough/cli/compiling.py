"""The command that compiles the kernels, so that no later call has to."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duckdb

from duckrough.database.registration import connect
from duckrough.sql.templates import read_sql

SUMMARY = "Compile all kernels now, as when an image is built, so that no later call waits."


def run() -> None:
    """In processes, as numba compiles only one kernel at a time in each."""
    tables, *jobs = read_sql("warm_up").split("\n\n")
    with ProcessPoolExecutor(min(os.cpu_count() or 1, len(jobs)), get_context("spawn")) as pool:
        for done, _ in enumerate(pool.map(_run_job, [tables] * len(jobs), jobs), 1):
            print(f"Compiled {done} of {len(jobs)} groups of kernels.", flush=True)


def _run_job(tables: str, job: str) -> None:
    with connect() as connection:
        connection.execute(f"SET enable_progress_bar = false; {tables}")
        for statement in duckdb.extract_statements(job):
            connection.execute(statement).fetchall()
