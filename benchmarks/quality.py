"""How well the columns of `rough_select` predict, beside those of other selectors.

At most 1,200 rows of each table, selection inside 3-fold cross-validation, and the mean accuracy
of an SVM, 5-NN and CART. The other selectors get as many columns as `rough_select` took.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib import pyplot
from sklearn.datasets import load_digits, load_iris

from benchmarks.accuracy import accuracy, folds
from benchmarks.data import Prepared, available, from_arrays, load
from benchmarks.harness import heading, load_table, row, statement, timed, warm_connection
from benchmarks.rival_selectors import SELECTORS

NUMERIC_SETS = [
    *("wine", "wdbc", "sonar", "hill_valley_noise", "messidor", "biodeg", "yeast", "wall", "magic"),
    *("wilt", "segment", "pendigits", "shuttle", "winequality_white", "ionosphere", "spambase"),
]
SEEDS = (10, 11, 12)


def with_noise(table: Prepared, count: int, seed: int) -> Prepared:
    table = table.shuffled(seed).take(np.arange(min(len(table.labels), 1200)))
    noise = np.random.default_rng([seed, count]).random((count, len(table.labels)))
    return Prepared(
        [*table.names, *(f"noise{index}" for index in range(count))],
        np.vstack([table.values, noise]),
        table.labels,
    )


def choices(connection: DuckDBPyConnection, train: Prepared) -> dict[str, tuple[float, list[str]]]:
    load_table(connection, train.to_arrow())

    def ask(function: str) -> list[str]:
        return [
            name
            for (name,) in connection.execute(f"SELECT attribute {statement(function)}").fetchall()
        ]

    chosen = {"rough_select": timed(lambda: ask("select"))}
    for label, selector in SELECTORS.items():
        seconds, order = timed(lambda selector=selector: selector(train.values.T, train.labels))
        chosen[label] = (
            seconds,
            [train.names[index] for index in order[: len(chosen["rough_select"][1])]],
        )
    chosen["rough_reduct"] = timed(lambda: ask("reduct"))
    chosen["all real columns"] = 0.0, [name for name in train.names if not name.startswith("noise")]
    return chosen


def compare(
    connection: DuckDBPyConnection, title: str, tables: dict[str, Prepared], noise: int
) -> None:
    results = defaultdict(lambda: defaultdict(list))
    for name, table in tables.items():
        for seed in SEEDS:
            for train, test in folds(with_noise(table, noise, seed), 3, seed):
                for label, (seconds, names) in choices(connection, train).items():
                    score = np.mean(
                        [accuracy(model, train, test, names) for model in ("SVM", "5-NN", "CART")]
                    )
                    results[label][name].append(
                        (
                            score,
                            len(names),
                            sum(item.startswith("noise") for item in names),
                            seconds,
                        )
                    )
    heading(
        f"{title}, {noise} noise columns",
        "columns from",
        "accuracy, %",
        "columns",
        "noise columns",
        "seconds",
    )
    for label, by_table in results.items():
        row(label, *(f"{mean:.2f}" for mean in np.mean(list(by_table.values()), axis=(0, 1))))
    heading("accuracy by table", "table", *results)
    for name in tables:
        row(name, *(f"{np.mean(by_table[name], axis=0)[0]:.1f}" for by_table in results.values()))


def plot_deltas(connection: DuckDBPyConnection, tables: dict[str, Prepared], path: str) -> None:
    deltas = np.linspace(0, 1, 21)
    _, (sizes, scores) = pyplot.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for name, table in tables.items():
        found = []
        for train, test in folds(with_noise(table, 0, SEEDS[0]), 3):
            load_table(connection, train.to_arrow())
            reducts = connection.execute(
                f"SELECT attributes {statement('sweep', deltas=deltas)}"
            ).fetchall()
            found.append(
                [
                    (100 * len(names) / len(table.names), accuracy("CART", train, test, names))
                    for (names,) in reducts
                ]
            )
        for axes, means in zip((sizes, scores), np.mean(found, axis=0).T, strict=True):
            axes.plot(deltas, means, label=name)
    sizes.set(xlabel="delta", ylabel="attributes in the entropy reduct, %")
    scores.set(xlabel="delta", ylabel="CART accuracy, %")
    scores.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    pyplot.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="deltas.png", help="where to save the plot against delta")
    path = parser.parse_args().plot
    warnings.simplefilter("ignore")  # Some classes have fewer objects than there are folds.
    connection = warm_connection()
    connection.execute(statement("select")).fetchall()
    public = {name: Prepared.of(load(name)) for name in available(NUMERIC_SETS)}
    other = {name: Prepared.of(load(name)) for name in ("1200x12", "1200x30")}
    other |= {
        loader.__name__[5:]: Prepared.of(from_arrays(*loader(return_X_y=True)))
        for loader in (load_digits, load_iris)
    }
    for noise in (10, 0) if public else ():
        compare(connection, "UCI sets", public, noise)
    compare(connection, "Tables that played no part in the design", other, 10)
    shown = {
        name: public[name]
        for name in ("wine", "wdbc", "sonar", "ionosphere", "wall", "magic")
        if public
    }
    plot_deltas(connection, shown or other, path)


if __name__ == "__main__":
    main()
