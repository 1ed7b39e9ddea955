"""Reading: ARFF against CSV, a table with very many columns, and CSV against a release.

python -m benchmarks.files [formats] [wide]
DUCKROUGH_RELEASE=<a checkout of it> python -m benchmarks.files release
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from benchmarks.harness import (
    heading,
    in_new_process,
    load_table,
    median_time,
    row,
    statement,
    warm_connection,
)

_WIDTH = 20


def _write_files(connection: DuckDBPyConnection, folder: Path, rows: int) -> dict[str, Path]:
    """The same cells in each format. One in a hundred is missing in the files with gaps."""
    names = [f"x{index}" for index in range(_WIDTH)]
    header = "".join(f"@attribute {name} numeric\n" for name in names)
    header = f"@relation t\n{header}@attribute class {{p,q}}\n@data\n"
    files = {}
    for suffix, share in (("", 0), (" with gaps", 0.01)):
        random = np.random.default_rng(0)
        cells = {
            name: pa.array(random.normal(size=rows).round(4), mask=random.random(rows) < share)
            for name in names
        }
        load_table(connection, pa.table({**cells, "class": random.choice(["p", "q"], rows)}))
        csv, arff = folder / f"t{suffix}.csv", folder / f"t{suffix}.arff"
        connection.execute(f"COPY t TO '{csv}'; COPY t TO '{arff}' (HEADER false, NULLSTR '?')")
        arff.write_bytes(header.encode() + arff.read_bytes())
        files |= {f"CSV{suffix}": csv, f"ARFF{suffix}": arff}
    return files


def formats(connection: DuckDBPyConnection) -> None:
    heading(
        f"rough_columns on {_WIDTH} attributes (goal: ARFF within 3 times CSV)",
        *("Rows", "Cells", "CSV, s", "ARFF, s", "ARFF / CSV"),
    )
    for rows in (250_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            files = _write_files(connection, Path(folder), rows)
            for suffix in ("", " with gaps"):
                (csv, from_csv), (arff, from_arff) = (
                    _time(connection, statement("columns", str(files[name + suffix])))
                    for name in ("CSV", "ARFF")
                )
                if [item[4:] for item in from_csv] != [item[4:] for item in from_arff]:
                    raise SystemExit("The files were read differently")
                row(f"{rows:,}", suffix.strip() or "complete", csv, arff, arff / csv)


def wide(connection: DuckDBPyConnection) -> None:
    heading("200 x 10,000 with one attribute named, so nearly all SQL", "Function", "Seconds")
    random = np.random.default_rng(0)
    cells = {f"x{index}": random.random(200) for index in range(10_000)}
    load_table(connection, pa.table({**cells, "class": cells["x0"] > 0.5}))
    for function in ("select", "reduct"):
        query = statement(function, attributes=["x0"])
        connection.execute(query).fetchall()  # This loads its kernels.
        row(f"rough_{function}", _time(connection, query)[0])


def release(connection: DuckDBPyConnection) -> None:
    checkouts = Path(os.environ["DUCKROUGH_RELEASE"]).resolve(), Path(__file__).resolve().parents[1]
    if not (checkouts[0] / "duckrough").is_dir():
        raise SystemExit("DUCKROUGH_RELEASE must name a checkout of duckrough")
    heading(
        f"rough_columns on a CSV of 1,000,000 x {_WIDTH} (goal: within 1.1 times the release)",
        *("Cells", "Release, s", "Now, s", "Now / release"),
    )
    number = "round(hash(range, {}) % 1000000 / 1000, 3)"
    time = "TIMESTAMP '2020-01-01' + to_minutes(range)"
    mixed = [time, "range", "hash(range) % 50", "'site ' || hash(range, 1) % 9", "range % 3 = 0"]
    firsts = {
        "numbers": [],
        "mixed": mixed,
        "day first": [f"strftime({time}, '%d/%m/%Y %H:%M:%S')"],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, first in firsts.items():
            cells = [*first, *map(number.format, range(_WIDTH - 1 - len(first)))]
            columns = ", ".join(f"{cell} AS x{index}" for index, cell in enumerate(cells))
            rows = f"SELECT {columns}, if(hash(range) % 2, 'p', 'q') AS class FROM range(1000000)"
            connection.execute(f"COPY ({rows}) TO '{folder}/t.csv'")
            connection.execute(f"COPY ({rows} LIMIT 3000) TO '{folder}/warm.csv'")
            query, setup = (
                f"SELECT name, type, missing FROM rough_columns('{folder}/{own}.csv')"
                for own in ("t", "warm")
            )
            setup = f"CREATE TABLE warm AS {setup}"
            runs = [
                [in_new_process(query, setup, {"PYTHONPATH": str(own)}) for own in checkouts]
                for _ in range(3)
            ]
            if runs[0][0]["rows"] != runs[0][1]["rows"]:
                raise SystemExit("The file was read differently")
            before, now = (
                statistics.median(run["seconds"] for run in own) for own in zip(*runs, strict=True)
            )
            row(name, before, now, now / before)


def _time(
    connection: DuckDBPyConnection, query: str, seconds: float = 8
) -> tuple[float, list[tuple[object, ...]]]:
    return median_time(lambda: connection.execute(query).fetchall(), seconds)


if __name__ == "__main__":
    parts = {"formats": formats, "wide": wide}
    if "DUCKROUGH_RELEASE" in os.environ:
        parts["release"] = release
    with warm_connection() as shared:
        for part in sys.argv[1:] or parts:
            parts[part](shared)
