"""`dependency`, `error` and `fuzzy` beside their published algorithms."""

import sys
from statistics import geometric_mean

from benchmarks.baselines.methods import CAR, NDEM, EasiFFRA
from benchmarks.data import Prepared, available, load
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


def main() -> None:
    names = sys.argv[1:] or available(["wall", "pendigits", "magic", "shuttle"]) or ["5000x12"]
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
    main()
