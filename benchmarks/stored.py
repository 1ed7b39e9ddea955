"""Stored models against their goals.

python -m benchmarks.stored [checks speed]
"""

import tempfile
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

import duckrough
from benchmarks.data import available, load, synthetic
from benchmarks.harness import (
    heading,
    in_new_process,
    load_table,
    median_time,
    row,
    run_parts,
    timed,
)
from benchmarks.models import BUSINESS, table_of
from duckrough.sql.names import identifier, literal

SERIES = [
    f"ordered/{name}" for name in ("beijing", "chicago", "hotel", "occupancy", "pump", "sp500")
]
ROWS, BATCHES = 15_000, 10


def checks(con: DuckDBPyConnection) -> None:
    """The later third of each table comes in ten batches. A series keeps its order."""
    heading("rough_check", "Table", "Columns checked", "Alarms", "Found of x100", "Found of /100")
    for name in available([*BUSINESS, *SERIES]):
        table = load(name)[-ROWS:] if name in SERIES else table_of(name, ROWS)
        cut = 2 * len(table) // 3
        load_table(con, table[:cut])
        duckrough.fit(
            con, "t", "m", decision=table.column_names[-1], folds=2, sample=2000, form="neighbors"
        )
        size, problems = (len(table) - cut) // BATCHES, []
        for start in range(cut, cut + BATCHES * size, size):
            load_table(con, table[start : start + size])
            found = duckrough.check(con, "t", "m")
            problems += [item["problem"] for item in found]
        used = [table.field(item["attribute"]) for item in found]
        floats = [item.name for item in used if pa.types.is_floating(item.type)]
        shares = []
        for factor in (100, 0.01) * bool(floats):
            changed = ", ".join(f"{cell} * {factor} AS {cell}" for cell in map(identifier, floats))
            con.execute(f"CREATE OR REPLACE VIEW v AS SELECT * REPLACE ({changed}) FROM t")
            alarms = {
                item["attribute"] for item in duckrough.check(con, "v", "m") if item["problem"]
            }
            shares.append(f"{len(alarms.intersection(floats))} of {len(floats)}")
        row(name, len(problems), sum(map(bool, problems)), *(shares or ["", ""]))


def speed(_: DuckDBPyConnection, known: int = 100_000, scored: int = 1_000_000) -> None:
    heading(f"Neighbours of {known:,}x18", "Work", "Seconds", "Microseconds a row", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path, table = Path(folder) / "models.duckdb", synthetic(known + scored, 18)
        with duckrough.connect(path) as con:
            con.execute("SET enable_progress_bar = false")
            load_table(con, table[:known])
            load_table(con, table[known:], "later")
            for name, size in (("one", 1), ("batch", known)):
                load_table(con, table[known : known + size], name)
            row(
                "rough_fit",
                timed(lambda: duckrough.fit(con, "t", "m", form="neighbors"))[0],
                "",
                "",
            )
            seconds, _rows = median_time(lambda: duckrough.apply(con, "one", "m").fetchall())
            row("rough_apply of 1 row", seconds, "", "")
        setup = f"ATTACH {literal(str(path))} AS m (READ_ONLY); USE m; "
        setup += "FROM rough_apply('one', model := 'm')"
        for work, size, call in (
            ("rough_predict", 1, "'t', new := 'one'"),
            ("rough_predict", known, "'t', new := 'batch'"),
            ("rough_predict", scored, "'t', new := 'later'"),
            ("rough_apply", known, "'batch', model := 'm'"),
            ("rough_apply", scored, "'later', model := 'm'"),
        ):
            found = in_new_process(f"SELECT avg(probability) FROM {work}({call})", setup)
            if "error" in found:
                raise SystemExit(found["error"])
            each = 1e6 * found["seconds"] / size if size > 1 else ""
            row(f"{work} of {size:,} rows", found["seconds"], each, found["peak_mb"])


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (checks, speed)})
