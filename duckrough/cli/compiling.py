"""The command that compiles the kernels, so that no later call has to."""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import duckdb

from duckrough.database.registration import connect
from duckrough.sql.inputs import IS_DUCKDB_1
from duckrough.sql.templates import read_sql

SUMMARY = "Compile all kernels now, as when an image is built, so that no later call waits."


def jobs() -> list[str]:
    tables, *paragraphs = read_sql("warm_up").split("\n\n")
    return [f"{tables}; {own}" for own in paragraphs if not (IS_DUCKDB_1 and "immediate" in own)]


def run(arguments: argparse.Namespace) -> None:
    """In processes, as numba compiles only one kernel at a time in each."""
    waiting = jobs()
    with ProcessPoolExecutor(min(os.cpu_count() or 1, len(waiting)), get_context("spawn")) as pool:
        for done, _ in enumerate(pool.map(run_job, waiting), 1):
            print(f"Compiled {done} of {len(waiting)} groups of kernels.", flush=True)


def run_job(job: str) -> None:
    with connect() as connection:
        for statement in duckdb.extract_statements(f"SET enable_progress_bar = false; {job}"):
            connection.execute(statement).fetchall()
