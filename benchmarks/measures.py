"""The measures beside their published algorithms, and on large tables (`large`).

`beside` times the exact search in turn with the checkout that DUCKROUGH_RELEASE names, in about
twenty minutes. Words after it choose the cases whose names hold any of them.
"""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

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
# A case is a measure or `track`, a table, and words that change the table or the call.
BESIDE = [
    *(f"{measure} {name} pruned" for measure in ("entropy", "correlation") for name in REAL),
    "entropy 60000x30 whole pruned",
    "entropy 60000x30 categories pruned",
    "correlation 10000x30 whole pruned",
    "entropy 250000x30 pruned",
    "dependency 250000x20 pruned",
    "error 60000x20 pruned",
    "track 1000000x16",
    "entropy 250000x300",
    "entropy 1000000x30",
    "correlation 250000x300",
    "correlation 1000000x30",
]
LONGER = ["dependency 1000000x20 pruned", "error 250000x20 pruned"]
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


def _case_table(name: str, words: list[str]) -> pa.Table:
    table = load(name)
    if "whole" not in words and "categories" not in words:
        return table
    prepared = Prepared.of(table)
    codes = np.round(prepared.values.T * (100 if "whole" in words else 7)).astype(int)
    return from_arrays(codes if "whole" in words else codes.astype(str), prepared.labels)


def _in_turn(case: str, checkouts: list[Path]) -> list[float]:
    """Each checkout's median time, on a copy of the database. Their answers must be the same."""
    kind, name, *words = case.split()
    keep = "CREATE OR REPLACE TABLE answer AS SELECT attribute, score"
    if kind == "track":
        steps = [
            "CALL rough_track('t', delta := 0.03)",
            f"{keep} FROM rough_current('t')",
            "CALL rough_untrack('t')",
        ]
    else:
        steps = [f"{keep} {statement(measure=kind, prune='pruned' in words)}"]
    with tempfile.TemporaryDirectory() as folder:
        databases = [Path(folder, f"side{side}.duckdb") for side in range(len(checkouts))]
        with duckdb.connect(databases[0]) as connection:
            load_table(connection, _case_table(name, words), "source")
        shutil.copy(*databases)
        with ExitStack() as stack:
            runs = [
                stack.enter_context(session(*own)) for own in zip(checkouts, databases, strict=True)
            ]
            for run in runs:  # A few rows load the kernels, or compile them.
                for step in ("CREATE TABLE t AS FROM source USING SAMPLE 20000", *steps):
                    run(step)
                run("DROP TABLE t; ALTER TABLE source RENAME TO t")
            times: list[list[float]] = []
            while len(times) < 3 or (len(times) < 99 and np.sum(times) < 12):
                seconds = [[run(step) for step in steps] for run in runs]
                times.append([own[0] for own in seconds])
        answers = []
        for database in databases:
            with duckdb.connect(database) as connection:
                answers.append(connection.table("answer").fetchall())
    if answers[0] != answers[1]:
        raise SystemExit(f"The answers to {case} differ: {answers}")
    return np.median(times, axis=0).tolist()


def beside(*words: str) -> None:
    """The cases of LONGER run only if a word names them."""
    checkouts = [Path(__file__).parents[1], Path(os.environ["DUCKROUGH_RELEASE"]).resolve()]
    cases = [case for case in BESIDE + LONGER if any(word in case for word in words)]
    heading("Side by side", "case", "this one, s", "the release, s", "times as fast")
    for case in cases if words else BESIDE:
        if available([case.split()[1]]):
            own, theirs = _in_turn(case, checkouts)
            row(case, own, theirs, theirs / own)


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
