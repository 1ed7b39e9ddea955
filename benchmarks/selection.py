"""`rough_select` and `rough_importance` against their goals: quality, noise and time.

For quality, ten noise columns join each table, and the selection is made inside 3-fold
cross-validation. The rival is a forest's choice of as many columns. A star marks the tables on
which the defaults were chosen.
"""

import argparse
import statistics
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from benchmarks import downstream
from benchmarks.data import available, load
from benchmarks.downstream import boosted_auc, forest_fit, mean_accuracy, mean_r2
from benchmarks.harness import heading, load_table, median_time, row, statement, warm_connection


@dataclass(frozen=True)
class Group:
    title: str
    goal: str
    score: downstream.Score
    rows: int
    folder: str
    starred: str
    others: str = ""

    def tables(self) -> Iterator[tuple[str, pa.Table]]:
        for name in available(
            [self.folder + item for item in f"{self.starred} {self.others}".split()]
        ):
            short = name.removeprefix(self.folder)
            yield short + "*" * (short in self.starred.split()), usable(name)


GROUPS = {
    "business": Group(
        "AUC of gradient boosting",
        "within 0.003 of all real columns, on at most a third of them",
        boosted_auc,
        15_000,
        "business/",
        "churn lending attrition flights",
        "credit",
    ),
    "numeric": Group(
        "Mean R² of SVR, 5-NN and CART",
        "0.005 above the forest, and above all real columns",
        mean_r2,
        1000,
        "numeric/",
        "airfoil ames bike_days concrete grid_stability yacht",
        "aquatic_toxicity communities power_plant protein real_estate",
    ),
    "uci": Group(
        "Mean accuracy of an SVM, 5-NN and CART",
        "0.02 above the forest",
        mean_accuracy,
        1200,
        "",
        "wine wdbc sonar hill_valley_noise messidor biodeg yeast wall magic wilt segment "
        "pendigits shuttle winequality_white ionosphere spambase",
    ),
    "others": Group(
        "The same accuracy on other tables",
        "",
        mean_accuracy,
        1200,
        "",
        "",
        "heart thoracic credit_approval horse_colic tic_tac_toe discrete/lymphography 1200x30",
    ),
}
TIMED = [
    *("wall", "magic", "wilt", "segment", "pendigits", "shuttle", "winequality_white", "spambase"),
    *("discrete/mushroom", "discrete/kr_vs_kp", "business/churn", "business/credit"),
    *("business/lending", "numeric/ames", "numeric/grid_stability", "numeric/power_plant"),
]
PARTS = [*GROUPS, "time", "wide"]
FIRST_SEED = 10


def usable(name: str) -> pa.Table:
    """Of flights, one column is the answer itself, and the models take no dates."""
    table = load(name)
    return table.drop_columns(["arr_delay", "flight_date"]) if "flights" in name else table


def ask(connection: DuckDBPyConnection, function: str, table: pa.Table) -> list[str]:
    query = f"SELECT attribute {statement(function, decision=table.column_names[-1])}"
    return [name for (name,) in connection.execute(query).fetchall()]


def judge(
    connection: DuckDBPyConnection, score: downstream.Score, train: pa.Table, test: pa.Table
) -> list[float]:
    load_table(connection, train)
    chosen = ask(connection, "select", train)
    real = [name for name in train.column_names[:-1] if not name.startswith("noise")]
    rival = downstream.forest_order(train, score is mean_r2)[: len(chosen)]
    scores = [score(train, test, names) for names in (chosen, real, rival)]
    return [*scores, len(chosen), len(real), len(set(chosen) - set(real))]


def quality(connection: DuckDBPyConnection, group: Group, seeds: int) -> None:
    scores = ("`rough_select`", "all real columns", "the forest's")
    heading(group.title, "table", *scores, "columns", "real columns", "noise columns")

    def show(name: str, figures: list) -> np.ndarray:
        means = np.mean(figures, axis=0)
        row(name, *(f"{mean:.4f}" for mean in means[:3]), *(f"{mean:.2f}" for mean in means[3:]))
        return means

    results = {
        name: show(
            name,
            [
                judge(connection, group.score, train, test)
                for seed in range(FIRST_SEED, FIRST_SEED + seeds)
                for train, test in downstream.noisy_folds(table, group.rows, seed)
            ],
        )
        for name, table in group.tables()
    }
    if not results:
        return
    ours, real, rival, taken, offered, noise = show("mean", list(results.values()))
    if group.starred and group.others:
        show("mean without a star", [item for name, item in results.items() if "*" not in name])
    print(
        f"\n{ours - real:+.4f} against all real columns, {ours - rival:+.4f} against the forest, "
        f"on {taken / offered:.0%} of the real columns, with {noise:.2f} noise columns."
    )
    if group.goal:
        print(f"Goal: {group.goal}; under 0.1 noise columns.")


def both_times(connection: DuckDBPyConnection, table: pa.Table) -> list[float]:
    load_table(connection, table)
    return [
        median_time(lambda function=function: ask(connection, function, table), 0.7)[0]
        for function in ("select", "importance")
    ]


def times(connection: DuckDBPyConnection) -> None:
    heading(
        "Time against fitting a forest of 100 trees",
        *("table", "`rough_select`, s", "the forest, s", "ratio", "`rough_importance`, s", "ratio"),
    )
    ratios, multiples = [], []
    for name in available(TIMED) or ["5000x30"]:
        table = load(name)
        ours, importance = both_times(connection, table)
        forest = median_time(forest_fit(table, name.startswith("numeric")), 0.7)[0]
        ratios.append(ours / forest)
        multiples.append(importance / ours)
        row(name, ours, forest, f"{ratios[-1]:.2f}x", importance, f"{multiples[-1]:.1f}x")
    print(
        f"\n{statistics.geometric_mean(ratios):.2f}x as a geometric mean (goal: 0.5x), "
        f"and {max(ratios):.2f}x at most (goal: 1.5x). "
        f"`rough_importance` takes at most {max(multiples):.1f}x as long (goal: 5x)."
    )


def wide(connection: DuckDBPyConnection) -> None:
    heading("Wide tables", "table", "`rough_select`, s", "`rough_importance`, s", "ratio")
    for name in ("200x1000", "200x10000"):
        ours, importance = both_times(connection, load(name))
        row(name, ours, importance, f"{importance / ours:.1f}x")
    print("\nGoals: 8 s at 200x10000, and a ratio of 5x.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--seeds", type=int, default=1, help="draws of rows, folds and noise")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    warnings.simplefilter("ignore")  # scikit-learn remarks on rare classes.
    connection = warm_connection()
    connection.execute(statement("importance")).fetchall()
    for part in arguments.parts or PARTS:
        if part in GROUPS:
            quality(connection, GROUPS[part], arguments.seeds)
        else:
            (times if part == "time" else wide)(connection)


if __name__ == "__main__":
    main()
