"""Reading: ARFF against CSV, and a table with very many columns.

python -m benchmarks.files [formats] [wide]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from benchmarks.harness import heading, load_table, median_time, row, statement, warm_connection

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


def _time(
    connection: DuckDBPyConnection, query: str, seconds: float = 8
) -> tuple[float, list[tuple[object, ...]]]:
    return median_time(lambda: connection.execute(query).fetchall(), seconds)


if __name__ == "__main__":
    parts = {"formats": formats, "wide": wide}
    with warm_connection() as shared:
        for part in sys.argv[1:] or parts:
            parts[part](shared)
