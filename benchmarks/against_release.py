"""This checkout beside the first release, which it takes from git. The answers must be identical.

The two run in processes of their own, in turns. The part `million` takes about ten minutes.
"""

import argparse
import compileall
import io
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks.data import available, from_arrays, load
from benchmarks.harness import heading, parquet_file, row, timed

RELEASE = "e2bdc0d"
ROOT = Path(__file__).parents[1]
REDUCT = "FROM rough_reduct('t', prune := false)"
COLUMNS = ("release, s", "now, s", "speed-up", "in CPU time", "release, MB", "now, MB", "share")


def release_folder() -> Path:
    """It stays in build/, so that its kernels are compiled once."""
    folder = ROOT / "build" / RELEASE
    if not folder.exists():
        command = ["git", "archive", RELEASE]
        archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        (folder / "sql").rename(folder / "duckrough" / "sql")  # As its wheel has it.
    return folder


class Side:
    def __init__(self, folder: Path, process: "subprocess.Popen[str]") -> None:
        self._folder, self._process = folder, process

    def run(self, sql: str) -> dict[str, Any]:
        print(sql, file=self._process.stdin, flush=True)
        report = json.loads(self._process.stdout.readline())
        if Path(report["package"]).parents[1] != self._folder:
            raise SystemExit(f"{report['package']} was imported, not the one in {self._folder}.")
        return report


@contextmanager
def side(folder: Path) -> Iterator[Side]:
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("side.py")],
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Side(folder, process)


class Times(NamedTuple):
    release: float
    now: float


def compare(label: str, table: pa.Table, query: str = REDUCT, seconds: float = 3) -> Times:
    """Medians of as many turns as fit the time, and at least one. The peak counts the table."""
    runs: list[list[dict[str, Any]]] = []
    with parquet_file(table) as path, ExitStack() as stack:
        sides = [stack.enter_context(side(folder)) for folder in (release_folder(), ROOT)]
        for each in sides:
            each.run(f"CREATE TABLE t AS FROM '{path}' USING SAMPLE 3000")
            each.run(query)  # Loads the kernels.
            each.run(f"CREATE OR REPLACE TABLE t AS FROM '{path}'")
        while not runs or sum(run["seconds"] for turn in runs for run in turn) < seconds:
            runs.append([each.run(query) for each in sides])
    if any(run["rows"] != runs[0][0]["rows"] for turn in runs for run in turn):
        raise SystemExit(f"The answers differ on {label}.")
    times, cpu = (
        Times(*(median(turn[index][figure] for turn in runs) for index in (0, 1)))
        for figure in ("seconds", "cpu")
    )
    peaks = [run["peak"] for run in runs[0]]
    speed_ups = times.release / times.now, cpu.release / cpu.now
    row(label, *times, *speed_ups, *peaks, peaks[1] / peaks[0])
    return times


def headline() -> None:
    names = available(["wall", "pendigits", "magic", "shuttle", "30000x18"])
    for title, query in (("unpruned", REDUCT), ("pruned", "FROM rough_reduct('t')")):
        heading(f"rough_reduct, {title}", "table", *COLUMNS)
        ratios = [np.divide(*compare(name, load(name), query)) for name in names]
        print(f"\nGeometric mean {geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")


def wide() -> None:
    heading("rough_reduct, unpruned", "table", *COLUMNS)
    compare("100,000 x 300", load("100000x300"), seconds=60)


def million() -> None:
    heading("rough_reduct, unpruned", "table", *COLUMNS)
    compare("1,000,000 x 30", load("1000000x30"), seconds=480)


def tenfold(title: str, query: str, tables: dict[str, pa.Table]) -> None:
    heading(title, "table", *COLUMNS)
    few, many = (compare(label, table, query, seconds=2) for label, table in tables.items())
    release, now = np.divide(many, few)
    print(f"\nTen times as many cost {release:.1f}x in the release, and {now:.1f}x now")


def rank() -> None:
    query, random = "FROM rough_rank('t')", np.random.default_rng(0)
    tenfold("rough_rank", query, {name: load(name) for name in ("5000x50", "5000x500")})
    sparse = {
        f"2000x{width}": from_arrays(
            (random.random((2000, width)) < 2 / width) * 1.0, random.integers(0, 2, 2000)
        )
        for width in (30, 300)
    }
    tenfold("rough_rank, where every column is needed", query, sparse)


def approximation() -> None:
    table, random = load("40000x9"), np.random.default_rng(0)
    tables = {
        f"{classes} classes": table.set_column(9, "class", [random.integers(0, classes, 40_000)])
        for classes in (20, 200)
    }
    tenfold("rough_approximation, 40,000 x 9", "FROM rough_approximation('t')", tables)


def start() -> None:
    heading("A new process that imports and connects", "package", "seconds", "times DuckDB's")
    cases = {
        "DuckDB": ("duckdb", ROOT),
        "release": ("duckrough", release_folder()),
        "now": ("duckrough", ROOT),
    }

    for _, folder in cases.values():  # As an installation does.
        compileall.compile_dir(folder / "duckrough", quiet=1)

    def connect(package: str, folder: Path) -> float:
        command = [sys.executable, "-c", f"import {package}; {package}.connect()"]
        return timed(lambda: subprocess.run(command, cwd=folder, check=True))[0]

    medians = np.median([[connect(*case) for case in cases.values()] for _ in range(7)], axis=0)
    for label, seconds in zip(cases, medians, strict=True):
        row(label, seconds, seconds / medians[0])


def main() -> None:
    parts = {part.__name__: part for part in (headline, rank, approximation, start, wide, million)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(parts)}, or tables such as 30000x18")
    for name in parser.parse_args().parts or parts:
        if name in parts:
            parts[name]()
        else:
            heading("rough_reduct, unpruned", "table", *COLUMNS)
            compare(name, load(name))


if __name__ == "__main__":
    main()
