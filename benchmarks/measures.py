"""The measures other than `entropy`: beside their published algorithms, on large tables (`large`),
and beside another checkout (`beside <path>`)."""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

import duckdb
import numpy as np
import pyarrow as pa
from sklearn.datasets import make_classification

from benchmarks.baselines.methods import CAR, NDEM, EasiFFRA
from benchmarks.data import Prepared, available, from_arrays, load, synthetic
from benchmarks.harness import (
    heading,
    load_table,
    measure_alone,
    row,
    statement,
    time_baseline,
    time_product,
    warm_connection,
)
from benchmarks.tracking import session

REAL = ["wall", "pendigits", "magic", "shuttle"]
BESIDE = {"dependency": 150_000, "fuzzy": 60_000, "error": 50_000, "correlation": 150_000}
LARGE = {"dependency": 1_000_000, "correlation": 1_000_000, "fuzzy": 250_000, "error": 250_000}


def in_classes(rows: int, columns: int, classes: int) -> pa.Table:
    informative = max(columns // 3, classes.bit_length() + 1)
    made = make_classification(
        rows,
        columns,
        n_informative=informative,
        n_redundant=columns // 3,
        n_classes=classes,
        random_state=0,
    )
    return from_arrays(*made)


def beside(other: str) -> None:
    """Each checkout runs all statements in one process. Their answers must be the same."""
    tables = {f"rows_{rows}": in_classes(rows, 21, 3) for rows in (3000, *set(BESIDE.values()))}
    tables |= {name: load(name) for name in available(REAL)}
    cases = [("reduct", measure, "rows_3000", 1) for measure in ("entropy", *BESIDE)]
    cases.append(("rank", "entropy", "rows_3000", 1))
    loading = len(cases)  # Those compile or load the kernels.
    cases += [("reduct", measure, f"rows_{rows}", 1) for measure, rows in BESIDE.items()]
    cases += [(function, "entropy", "rows_150000", 1) for function in ("reduct", "rank")]
    cases += [
        ("reduct", measure, name, 1 if name == "shuttle" else 3)
        for measure in BESIDE
        for name in available(REAL)
    ]
    with tempfile.TemporaryDirectory() as folder:
        database, times = Path(folder, "tables.duckdb"), []
        with duckdb.connect(database) as connection:
            for name, table in tables.items():
                load_table(connection, table, name)
        for side, checkout in enumerate((Path(__file__).parents[1], Path(other).resolve())):
            statements = [
                f"CREATE OR REPLACE TABLE answer_{side}_{index} AS "
                + statement(function, name, measure=measure)
                for index, (function, measure, name, runs) in enumerate(cases)
                for _ in range(runs)
            ]
            ends = np.cumsum([runs for *_, runs in cases])
            with session(checkout, database) as run:
                seconds = np.split([*map(run, statements)], ends[:-1])
            times.append([median(own) for own in seconds])
        heading("Side by side", "function", "measure", "table", "this one, s", other, "ratio")
        with duckdb.connect(database) as connection:
            for index, case in list(enumerate(cases))[loading:]:
                own, theirs = (connection.table(f"answer_{at}_{index}").fetchall() for at in (0, 1))
                if own != theirs:
                    raise SystemExit(f"The answers to {case[:3]} differ: {own} and {theirs}")
                row(*case[:3], times[0][index], times[1][index], times[1][index] / times[0][index])


def large(*names: str) -> None:
    """Of the named measures and `predict`, or of all."""
    warm_connection(["entropy", *LARGE])  # A measure may need those of `entropy` too.
    heading("Large tables, pruned", "work", "table", "seconds", "peak MB")
    for name in names or [*LARGE, "predict"]:
        if name == "predict":
            query = f"SELECT count(DISTINCT predicted) {statement(name, decision_kind='class')}"
            for classes in (2, 500):
                found = measure_alone(in_classes(20_000, 20, classes), query)
                row(name, f"20,000 x 20, {classes} classes", *_figures(found))
        else:
            found = measure_alone(synthetic(LARGE[name], 20), statement(measure=name))
            row(name, f"{LARGE[name]:,} x 20", *_figures(found))


def _figures(found: dict[str, float]) -> tuple[float, float]:
    if "error" in found:
        raise SystemExit(found["error"])
    return found["seconds"], found["peak_mb"]


def published(*given: str) -> None:
    names = list(given) or available(REAL) or ["5000x12"]
    connection = warm_connection(["dependency", "error", "fuzzy"])
    for method in (EasiFFRA, NDEM, CAR):
        heading(
            f"{method.options}",
            "table",
            "duckrough, s",
            "peak MB",
            f"{method.__name__}, s",
            "ratio",
        )
        ratios = []
        for name in names:
            table = load(name)
            load_table(connection, table)
            seconds, chosen = time_product(connection, **method.options)
            peak = measure_alone(table, statement(**method.options))["peak_mb"]
            run = time_baseline(method, Prepared.of(table))
            row(name, seconds, peak, run.seconds, run.versus(seconds, chosen))
            ratios.append(run.seconds / seconds)
        print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    if sys.argv[1:2] in (["beside"], ["large"]):
        {"beside": beside, "large": large}[sys.argv[1]](*sys.argv[2:])
    else:
        published(*sys.argv[1:])
