"""Repeats the comparisons that the papers make."""

import warnings
from dataclasses import replace

import numpy as np
from duckdb import DuckDBPyConnection

from benchmarks.accuracy import cross_validated
from benchmarks.baselines.methods import CAR, F2HARNRS, FHARA, NDEM, NRMAR, EasiFFRA
from benchmarks.data import Prepared, available, load
from benchmarks.harness import (
    heading,
    load_table,
    row,
    time_baseline,
    time_product,
    warm_connection,
)
from benchmarks.tracking import PAPER_SETS, ten_parts

BINS = 4


def positive_regions(connection: DuckDBPyConnection) -> None:
    names = [
        "wine",
        "wdbc",
        "sonar",
        "ionosphere",
        "messidor",
        "biodeg",
        "yeast",
        "segment",
        "wilt",
        "wall",
        "pendigits",
        "magic",
    ]
    heading(
        "EasiFFRA as a share of FHARA",
        "table",
        "delta",
        "F2HARNRS, s",
        "FHARA, s",
        "EasiFFRA, s",
        "time, %",
        "distances, %",
    )
    shares = {0.08: [], 0.15: []}
    for name in available(names):
        load_table(connection, load(name))
        for delta, found in shares.items():
            runs = [
                time_baseline(method, Prepared.of(load(name)), delta, repeat_for=0.5)
                for method in (F2HARNRS, FHARA, EasiFFRA)
            ]
            product = time_product(connection, delta=delta, **FHARA.options)
            for run in runs:
                run.versus(*product)
            found.append(
                (
                    100 * runs[2].seconds / runs[1].seconds,
                    100 * runs[2].distances / runs[1].distances,
                )
            )
            row(name, delta, *(run.seconds for run in runs), *found[-1])
    for delta, found in shares.items():
        row("mean", delta, "", "", "", *np.mean(found, axis=0))


def incremental_methods(connection: DuckDBPyConnection) -> None:
    methods = {
        "IARNGCE": (False, {}),
        "IAR-1 and IAR-3": (True, {}),
        "IAR-2": (True, {"measure": "dependency", "beta": 0.8}),
        "IAR-4": (False, {"measure": "dependency"}),
    }
    results = {method: [] for method in methods}
    heading(
        f"Ten batches, delta 0.2 or {BINS} bins",
        "table",
        "method",
        "size",
        "SVM, %",
        "naive Bayes, %",
        "seconds",
    )
    ten_parts(connection, Prepared.of(load("3000x9")))
    for name in available(PAPER_SETS):
        table = Prepared.of(load(name)).shuffled()
        # Cut beforehand, as the scaling is: at delta 0.2 each bin is then a category.
        binned = replace(table, values=np.minimum(np.floor(table.values * BINS + 1e-9), BINS - 1))
        judged = table.take(np.arange(min(len(table.labels), 3000)))
        for method, (is_discrete, options) in methods.items():
            seconds, chosen = ten_parts(connection, binned if is_discrete else table, **options)
            results[method].append(
                (
                    len(chosen),
                    *(cross_validated(model, judged, chosen) for model in ("SVM", "naive Bayes")),
                    seconds,
                )
            )
            row(name, method, *results[method][-1])
    for method, found in results.items():
        row("mean", method, *np.mean(found, axis=0))


def matrices_and_errors(connection: DuckDBPyConnection) -> None:
    heading(
        "NRMAR and NDEM, delta 0.15",
        "table",
        *(f"{method} {what}" for method in ("NRMAR", "NDEM") for what in ("size", "CART, %", "ms")),
    )
    for name in available(["wine", "wdbc", "sonar", "tic_tac_toe", "heart", "thoracic"]):
        load_table(connection, load(name))
        table, cells = Prepared.of(load(name)), []
        for method in (NRMAR, NDEM):
            run = time_baseline(method, table)
            run.versus(*time_product(connection, **method.options))
            cells += [len(run.names), cross_validated("CART", table, run.names), 1000 * run.seconds]
        row(name, *cells)


def random_reducts(connection: DuckDBPyConnection) -> None:
    heading(
        "CAR and RAR (a tenth of the rows), tolerance 0.05",
        "table",
        *(f"{method} {what}" for method in ("CAR", "RAR") for what in ("size", "CART, %", "s")),
    )
    for name in available(["segment", "spambase", "wall", "pendigits", "magic", "shuttle"]):
        load_table(connection, load(name))
        table, cells = Prepared.of(load(name)), []
        for sample in (None, len(table.labels) // 10):
            seconds, chosen = time_product(connection, **CAR.options, tolerance=0.05, sample=sample)
            cells += [len(chosen), cross_validated("CART", table, chosen), seconds]
        row(name, *cells)


def main() -> None:
    if not available(["wine"]):
        return
    warnings.simplefilter("ignore")  # Some classes have fewer objects than there are folds.
    connection = warm_connection(["entropy", "dependency", "error", "fuzzy"])
    for comparison in (positive_regions, incremental_methods, matrices_and_errors, random_reducts):
        comparison(connection)


if __name__ == "__main__":
    main()
