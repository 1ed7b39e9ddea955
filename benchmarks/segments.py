"""`rough_segments` on incidents that are planted in real tables, beside pysubgroup.

python -m benchmarks.segments [incidents pairs nothing speed]

pysubgroup asks for an old NumPy but runs on ours: `pip install statsmodels`, and then
`pip install --no-deps pysubgroup`.
"""

from importlib.util import find_spec
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from benchmarks.data import available, load
from benchmarks.dependence import KINDS
from benchmarks.harness import (
    heading,
    load_table,
    measure_alone,
    median_time,
    row,
    run_parts,
    statement,
)
from duckrough.runtime.arrays import Array

TABLES = [
    *(f"business/{name}" for name in ("churn", "credit", "lending", "flights")),
    "ordered/hotel",
]
ROWS, RUNS = 20_000, 6
USUAL, RAISED, FACTOR = 0.05, 0.35, 3  # A failure rate, and what multiplies an amount.


def attributes_of(name: str, random: np.random.Generator) -> pa.Table:
    table = load(name)
    table = table.drop_columns(table.column_names[-1])
    return table.take(np.sort(random.permutation(len(table))[:ROWS]))


def comparison(table: pa.Table, random: np.random.Generator) -> Array:
    cells = table.column(int(random.integers(table.num_columns)))
    values = cells.to_numpy(zero_copy_only=False)
    value = values[random.integers(len(values))]
    name = table.column_names[table.columns.index(cells)]
    if values.dtype.kind == "M" or value is None or value != value:
        return np.zeros(len(values), bool)
    if values.dtype.kind not in "if" or name.endswith("_id"):
        return np.asarray(values == value)
    return np.asarray(values > value if random.random() < 0.5 else values <= value)


def incident(table: pa.Table, comparisons: int, random: np.random.Generator) -> Array:
    """On 2 to 5% of the rows."""
    while True:
        parts = [comparison(table, random) for _ in range(comparisons)]
        inside = np.all(parts, axis=0)
        if 0.02 <= inside.mean() <= 0.05 and (comparisons == 1 or min(map(np.mean, parts)) > 0.07):
            return inside


def with_metric(table: pa.Table, inside: Array, is_amount: bool, random: Any) -> pa.Table:
    if is_amount:
        metric = random.lognormal(size=len(table)) * np.where(inside, FACTOR, 1)
    else:
        metric = random.random(len(table)) < np.where(inside, RAISED, USUAL)
    return table.append_column("target", pa.array(metric))


def found_rows(con: DuckDBPyConnection, **options: Any) -> list[Array]:
    conditions = con.sql(f"SELECT condition {statement('segments', **options)}").fetchall()
    queries = (f"SELECT coalesce({condition}, false) FROM t" for (condition,) in conditions)
    return [np.ravel(con.sql(query).fetchall()) for query in queries]


def overlap(found: list[Array], inside: Array) -> float:
    return 100 * float((found[0] & inside).sum() / (found[0] | inside).sum()) if found else 0.0


def by_pysubgroup(table: pa.Table, is_amount: bool) -> list[Array]:
    import pysubgroup as ps

    frame = table.to_pandas().select_dtypes(exclude=["datetime", "datetimetz"])
    frame = frame.astype({name: str for name in frame.columns if name.endswith("_id")})
    target = ps.NumericTarget("target") if is_amount else ps.BinaryTarget("target", True)
    quality = ps.StandardQFNumeric(0.5) if is_amount else ps.StandardQF(0.5)
    selectors = ps.create_selectors(frame, nbins=10, intervals_only=False, ignore=["target"])
    task = ps.SubgroupDiscoveryTask(frame, target, selectors, quality, result_set_size=5, depth=3)
    return [np.asarray(ps.BeamSearch().execute(task).results[0][1].covers(frame))]


def incidents(con: DuckDBPyConnection) -> None:
    heading(
        f"The first segment's overlap with the incident, in %, over {RUNS} runs. Goal: 90",
        *(
            "Table",
            "Class",
            "With a baseline",
            "pysubgroup",
            "Amount",
            "With a baseline",
            "pysubgroup",
        ),
    )
    means = []
    for name in available(TABLES):
        found = np.full((RUNS, 2, 3), np.nan)
        for run, is_amount in np.ndindex(RUNS, 2):
            random = np.random.default_rng([run, is_amount])
            table = attributes_of(name, random)
            inside = incident(table, 1 + run % 2, random)
            load_table(con, with_metric(table, inside & False, is_amount, random), "before")
            load_table(con, table := with_metric(table, inside, is_amount, random))
            found[run, is_amount, 0] = overlap(found_rows(con), inside)
            found[run, is_amount, 1] = overlap(found_rows(con, baseline="before"), inside)
            if find_spec("pysubgroup") and len(table) <= 10_000:  # It takes minutes on more.
                found[run, is_amount, 2] = overlap(by_pysubgroup(table, is_amount), inside)
        means.append(found.mean(axis=0).ravel())
        row(name.rpartition("/")[2], *means[-1].tolist())
    row("**mean**", *np.nanmean(means, axis=0).tolist())


def pairs(con: DuckDBPyConnection) -> None:
    heading(
        f"Two separate incidents, {RUNS} runs",
        "Table",
        "The worse overlap in the first two rows, %",
    )
    for name in available(TABLES):
        worse = []
        for run in range(RUNS):
            random = np.random.default_rng(run)
            table = attributes_of(name, random)
            first = incident(table, 1, random)
            while ((second := incident(table, 2, random)) & first).sum() > 0.1 * first.sum():
                pass
            load_table(con, with_metric(table, first | second, False, random))
            rows = [[own] for own in found_rows(con)[:2]] or [[]]
            worse.append(min(max(overlap(own, it) for own in rows) for it in (first, second)))
        row(name.rpartition("/")[2], float(np.mean(worse)))


def nothing(con: DuckDBPyConnection) -> None:
    heading(
        "Calls that give a row where there is none. Goal: 1 in 100",
        "Rows",
        "Alone",
        "With a baseline",
    )

    def count(name: str, runs: int, make: Any) -> None:
        found = np.zeros(2, int)
        for run in range(runs):
            random = np.random.default_rng(run)
            for table in ("t", "before"):
                load_table(con, make(random), table)
            found += [bool(found_rows(con)), bool(found_rows(con, baseline="before"))]
        row(name, *(f"{own} of {runs}" for own in found))

    for name in available(TABLES):
        table = load(name)[:5000]
        others, decisions = table.drop_columns(table.column_names[-1]), table.columns[-1]
        count(
            f"{name.rpartition('/')[2]}, its decision shuffled",
            40,
            lambda random, others=others, decisions=decisions: others.append_column(
                "target", decisions.take(random.permutation(len(others)))
            ),
        )
    for kind in (
        "series, memory 0.9",
        "series, memory 0.99",
        "random walks",
        "300 customers of 12 rows",
    ):
        count(kind, 40, lambda random, kind=kind: KINDS[kind](random, 0))


def speed(con: DuckDBPyConnection) -> None:
    heading("Speed", "Rows of flights", "Seconds", "Goal", "Peak, MB")
    for name in available(["business/flights"]):
        table = load(name).drop_columns("arr_delay")
        load_table(con, table)
        seconds, _ = median_time(lambda: con.execute(statement("segments")).fetchall(), 6)
        row(f"{len(table):,}", seconds, 2, measure_alone(table, statement("segments"))["peak_mb"])
        # Each copy gets a number of its own, or the rows would be found to repeat.
        larger = pa.concat_tables([table] * 10).add_column(
            0, "noise", [np.arange(10 * len(table)) * 0.618 % 1]
        )
        found = measure_alone(larger, statement("segments"))
        row(f"{len(larger):,}", found["seconds"], 10 * seconds, found["peak_mb"])


PARTS = {part.__name__: part for part in (incidents, pairs, nothing, speed)}


if __name__ == "__main__":
    run_parts(PARTS)
