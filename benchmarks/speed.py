"""`rough_reduct` beside the compiled ARNGCE, and beside the same search on SciPy's cKDTree."""

import argparse
from pathlib import Path
from statistics import geometric_mean

from benchmarks.baselines.methods import ARNGCE, KDTree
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="Parquet files, or sizes such as 30000x18")
    parser.add_argument(
        "--patience", type=float, default=120, help="seconds before a baseline is stopped"
    )
    arguments = parser.parse_args()
    names = arguments.tables or available(["wall", "pendigits", "magic", "shuttle", "30000x18"])
    connection, ratios = warm_connection(), []
    heading(
        "entropy, delta 0.15",
        "table",
        "unpruned, s",
        "pruned, s",
        "peak MB",
        "ARNGCE, s",
        "ratio",
        "cKDTree, s",
        "ratio",
    )
    for name in names:
        table = load(name)
        load_table(connection, table)
        options = {"decision": table.column_names[-1]}
        seconds, chosen = time_product(connection, prune=False, **options)
        pruned, _ = time_product(connection, **options)
        peak = measure_alone(table, statement(**options))["peak_mb"]
        runs = [
            time_baseline(method, Prepared.of(table), seconds=arguments.patience)
            for method in (ARNGCE, KDTree)
        ]
        row(
            Path(name).stem,
            seconds,
            pruned,
            peak,
            *(cell for run in runs for cell in (run.seconds, run.versus(seconds, chosen))),
        )
        ratios.append(runs[0].seconds / seconds)
    print(
        "\nAll finished answers agree. Geometric mean against ARNGCE: "
        f"{geometric_mean(ratios):.0f}x"
    )


if __name__ == "__main__":
    main()
