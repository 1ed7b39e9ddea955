"""A warm call in the DuckDB shell, against the same call in Python.

python -m benchmarks.extension [ROWS ...]

It needs a C compiler, and the package duckdb-cli in the version of duckdb.
"""

import subprocess
import sys
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path
from statistics import median

import duckdb
from duckdb import DuckDBPyConnection

import duckrough
from benchmarks.data import synthetic
from benchmarks.harness import heading, load_table, row, statement, timed
from duckrough.extension.building import build
from duckrough.sql.names import literal

_SECONDS = 8
# The first is nearly all transfer of rows, where the two differ. The second is the usual call.
_CALLS = {"columns": {}, "reduct": {"delta": 0.03}}


def _in_python(connection: DuckDBPyConnection, query: str) -> str:
    return str(connection.execute(query).fetchall()[0][0])


def _in_shell(shell: "subprocess.Popen[str]", query: str) -> str:
    print(f"{query};", file=shell.stdin, flush=True)
    return shell.stdout.readline().strip()


def _compare(path: Path, extension: Path, rows: int) -> None:
    command = [
        files("duckdb_cli") / "duckdb",
        "-unsigned",
        "-readonly",
        "-list",
        "-noheader",
        "-bail",
    ]
    command += ["-cmd", f"LOAD {literal(str(extension))}; SET enable_progress_bar = false", path]
    with (
        duckrough.connect(path, read_only=True) as connection,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as shell,
    ):
        connection.execute("SET enable_progress_bar = false")
        for function, options in _CALLS.items():
            query = f"SELECT md5(list(r)::VARCHAR) FROM ({statement(function, **options)}) AS r"
            calls = partial(_in_python, connection, query), partial(_in_shell, shell, query)
            if len({call() for call in calls}) > 1:  # This also warms both.
                raise SystemExit("The answers differ")
            turns: list[list[float]] = []
            while len(turns) < 3 or (len(turns) < 50 and sum(map(sum, turns)) < _SECONDS):
                turns.append([timed(call)[0] for call in calls])
            python, loaded = map(median, zip(*turns, strict=True))
            row(f"{rows:,}", f"rough_{function}", 1000 * python, 1000 * loaded, loaded / python)


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        extension = build(Path(folder), duckdb.__version__)
        heading(
            "A warm call on 9 attributes, medians of turns (goal: within 1.3 times Python's)",
            *("Rows", "Function", "Python, ms", "Shell, ms", "Shell / Python"),
        )
        for rows in sizes:
            path = Path(folder, f"{rows}.duckdb")
            with duckdb.connect(path) as connection:
                load_table(connection, synthetic(rows, 9))
            _compare(path, extension, rows)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [2000, 1_000_000])
