"""Draws the size and the accuracy of the reduct against delta, for docs/choosing.md."""

import argparse

import numpy as np
from duckdb import DuckDBPyConnection
from matplotlib import pyplot

from benchmarks.accuracy import accuracy, folds
from benchmarks.data import Prepared, available, load
from benchmarks.harness import load_table, statement, warm_connection

TABLES = ["wine", "wdbc", "sonar", "ionosphere", "wall", "magic"]


def plot_deltas(connection: DuckDBPyConnection, tables: dict[str, Prepared], path: str) -> None:
    deltas = np.linspace(0, 1, 21)
    _, (sizes, scores) = pyplot.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    for name, table in tables.items():
        found = []
        for train, test in folds(table.shuffled(10).take(np.arange(len(table.labels))[:1200]), 3):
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
    tables = {name: Prepared.of(load(name)) for name in available(TABLES) or ["1200x12"]}
    plot_deltas(warm_connection(), tables, path)


if __name__ == "__main__":
    main()
