"""The points model and the other forms against their goals, on tables that did not guide them.

python -m benchmarks.points [accuracy cost rules pieces speed growth classes]
"""

import json
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.tree import DecisionTreeClassifier

import duckrough
from benchmarks.data import available, from_arrays, load, synthetic
from benchmarks.harness import (
    heading,
    load_table,
    measure_alone,
    median_time,
    row,
    run_parts,
    statement,
)
from benchmarks.models import BUSINESS, LEAKS, matrices, pruned
from benchmarks.real_tables import RealTable, real_tables

# By its defaults, 14 bags and up to 50,000 rounds, it takes hours on these tables.
_BOOSTING = {"n_jobs": 1, "outer_bags": 3, "max_rounds": 1500}


def _predicted(con: DuckDBPyConnection, table: RealTable, form: str) -> Any:
    return con.sql(statement("predict", new="unseen", form=form, **table.options)).df()


def _explainable(con: DuckDBPyConnection, table: RealTable) -> float:
    models = ExplainableBoostingClassifier(**_BOOSTING), ExplainableBoostingRegressor(**_BOOSTING)
    return table.rival_score(*models, table.usable_columns(con))


def accuracy(con: DuckDBPyConnection) -> None:
    """DUCKROUGH_SCORES may name a JSON file that keeps the slow rival's scores between runs."""
    path = Path(os.environ.get("DUCKROUGH_SCORES", os.devnull))
    kept = json.loads(path.read_text() or "{}") if path.exists() else {}
    columns = ("Points", "Explainable Boosting", "LightGBM", "Neighbours", "Pieces")
    heading("AUC or R². Goal: within 0.005 of the second, and above the third", "Table", *columns)
    found: dict[str, list[list[float]]] = {}
    for table in real_tables():
        table.load(con)
        if table.name not in kept:
            kept[table.name] = _explainable(con, table)
            path.write_text(json.dumps(kept))
        ours = [
            table.score(table.answers(_predicted(con, table, own)))
            for own in ("points", "neighbors")
        ]
        trees = table.rival_score(
            LGBMClassifier(verbose=-1), LGBMRegressor(verbose=-1), table.usable_columns(con)
        )
        pieces = con.sql(statement("effects", **table.options)).df()
        scores = [
            ours[0],
            kept[table.name],
            trees,
            ours[1],
            len(pieces) / pieces.decision.nunique(),
        ]
        row(table.name, *scores)
        for group in (table.held_out, "AUC" if table.classes else "R²", "all"):
            found.setdefault(group, []).append(scores)
    for group, scores in found.items():
        row(f"**{group}, {len(scores)}**", *(f"{mean:.4f}" for mean in np.mean(scores, axis=0)))


def _cpu_seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def cost(con: DuckDBPyConnection) -> None:
    heading(
        "CPU seconds on every eighth table. Goal: a tenth", "Table", "Points", "Boosting", "Share"
    )
    for table in list(real_tables())[::8]:
        table.load(con)
        _predicted(con, table, "points")
        ours = _cpu_seconds(
            lambda own=table: con.sql(statement("effects", **own.options)).fetchall()
        )
        theirs = _cpu_seconds(lambda own=table: _explainable(con, own))
        row(table.name, ours, theirs, ours / theirs)


def rules(con: DuckDBPyConnection) -> None:
    heading(
        "Accuracy, %. Goal: as high as the tree's",
        "Table",
        "Rules",
        "Pruned tree",
        "Comparisons",
        "Splits",
    )
    found = []
    for table in (own for own in real_tables() if own.classes):
        table.load(con)
        names, truth = [*table.usable_columns(con), table.decision], table.tested[table.decision]
        known, unseen = matrices(
            *(con.table(own).to_arrow_table().select(names) for own in ("t", "unseen"))
        )
        tree = pruned(
            DecisionTreeClassifier(random_state=0),
            known,
            table.learned[table.decision].to_numpy(str),
        )
        ours = np.mean(_predicted(con, table, "rules").predicted.to_numpy() == truth.to_numpy())
        ((length,),) = con.sql(
            f"SELECT sum(length) {statement('rules', **table.options)}"
        ).fetchall()
        found.append(
            [
                100 * ours,
                100 * tree.score(unseen, truth.to_numpy(str)),
                length,
                tree.tree_.node_count // 2,
            ]
        )
        row(table.name, *found[-1])
    row(f"**mean of {len(found)}**", *(f"{mean:.2f}" for mean in np.mean(found, axis=0)))


def pieces(con: DuckDBPyConnection) -> None:
    heading(
        "Business tables. Goal: about 200 pieces for 20 columns",
        "Table",
        "Columns",
        "Terms",
        "Pieces",
    )
    for name in available(BUSINESS):
        table = load(name)
        load_table(con, table.drop_columns([*set(LEAKS) & set(table.column_names)]))
        row(
            name,
            table.num_columns,
            *con.sql(f"SELECT max(term), count(*) - 1 {statement('effects')}").fetchall()[0],
        )


def speed(con: DuckDBPyConnection, known: int = 100_000, scored: int = 1_000_000) -> None:
    heading("Seconds. Goals: at most 3, and at most 0.5", "Work", "Ours", "LightGBM", "Ratio")
    table = synthetic(known + scored, 18)
    values = np.column_stack([own.to_numpy() for own in table.columns[:-1]])
    load_table(con, table[:known])
    load_table(con, table[known:], "later")
    duckrough.fit(con, "t", "m")
    ours = median_time(lambda: duckrough.fit(con, "t", "m"), 5)[0]
    theirs, trees = median_time(
        lambda: LGBMClassifier(verbose=-1).fit(values[:known], table["class"][:known].to_numpy()), 5
    )
    row(f"Fit {known:,} x 18", ours, theirs, ours / theirs)
    query = "SELECT avg(probability) FROM rough_apply('later', model := 'm')"
    ours = median_time(lambda: con.sql(query).fetchall(), 5)[0]
    theirs = median_time(lambda: trees.predict_proba(values[known:]), 5)[0]
    row(f"Score {scored:,} rows", ours, theirs, ours / theirs)


def growth(con: DuckDBPyConnection) -> None:
    def with_stores(count: int) -> pa.Table:
        random = np.random.default_rng(0)
        stores, x = random.integers(0, count, 100_000), random.normal(size=100_000)
        sales = random.normal(size=count)[stores] + x + random.normal(size=len(x))
        return pa.table({"store": [f"s{own}" for own in stores], "x": x, "target": sales})

    heading(
        "rough_fit, in seconds. Goal: about ten times at most",
        "Ten times the",
        "Before",
        "After",
        "Ratio",
    )
    for name, tables in (
        ("rows: 100,000 x 18", (synthetic(100_000, 18), synthetic(1_000_000, 18))),
        ("columns: 4,000 x 100", (synthetic(4000, 100), synthetic(4000, 1000))),
        ("categories: 1,000", (with_stores(1000), with_stores(10_000))),
    ):
        seconds = []
        for table in tables:
            load_table(con, table)
            seconds.append(median_time(lambda: duckrough.fit(con, "t", "m"))[0])
        row(name, *seconds, seconds[1] / seconds[0])


def classes(_: DuckDBPyConnection) -> None:
    heading("20,000 x 10 in 1,000 classes. Aims: 20 s, and 750 MB", "Work", "Seconds", "Peak MB")
    random = np.random.default_rng(0)
    labels = random.integers(0, 1000, 20_000)
    values = random.normal(size=(1000, 10))[labels] + 0.4 * random.normal(size=(20_000, 10))
    table = from_arrays(values, np.char.add("c", labels.astype(str)))
    for call in ("rough_fit('t', name := 'm')", "rough_predict('t')"):
        found = measure_alone(table, f"SELECT count(*) FROM {call}")
        row(call, found["seconds"], found["peak_mb"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(
        {part.__name__: part for part in (accuracy, cost, rules, pieces, speed, growth, classes)}
    )
