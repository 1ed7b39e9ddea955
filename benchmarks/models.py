"""Rules, prediction and validation against their goals, beside scikit-learn's models.

python -m benchmarks.models [rules balanced prediction possible business numbers doubts leaks speed]
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.data import available, load, synthetic
from benchmarks.harness import heading, load_table, measure_alone, row, run_parts, statement, timed
from duckrough.runtime.arrays import Array
from duckrough.sql.names import literal

TABLES = """wdbc sonar heart credit_approval tic_tac_toe biodeg yeast segment pendigits wine
    ionosphere horse_colic spambase wall""".split()  # noqa: SIM905
BUSINESS = [f"business/{name}" for name in ("attrition", "churn", "credit", "flights", "lending")]
NUMERIC = [
    f"numeric/{name}"
    for name in """airfoil ames aquatic_toxicity bike_days communities concrete grid_stability
    power_plant protein real_estate yacht""".split()  # noqa: SIM905
]
LEAKS = ["arr_delay"]  # The class of flights is `arr_delay > 15`.
ROWS, BUSINESS_ROWS = 1500, 5000
COVERAGES = (0.9, 0.98)


def table_of(name: str, rows: int | None, noise: int = 0) -> pa.Table:
    """Some rows in a random order, with columns of noise. The decision is `class`, and last."""
    table, random = load(name), np.random.default_rng(0)
    unused = [item.name for item in table.schema if pa.types.is_temporal(item.type)]
    table = table.drop_columns([*unused, *set(LEAKS) & set(table.column_names)])
    table = table.rename_columns([*table.column_names[:-1], "class"])
    table = table.take(random.permutation(len(table))[:rows])
    for index in range(noise):
        table = table.add_column(0, f"noise{index}", pa.array(random.random(len(table))))
    return table


def labels_of(table: pa.Table) -> Array:
    return np.array(table["class"].cast(pa.string()).to_pylist())


def folds(table: pa.Table, is_number: bool = False) -> Iterator[tuple[pa.Table, pa.Table]]:
    splitter = (KFold if is_number else StratifiedKFold)(3, shuffle=True, random_state=0)
    for train, test in splitter.split(np.arange(len(table)), labels_of(table)):
        yield table.take(train), table.take(test)


def matrices(train: pa.Table, test: pa.Table) -> tuple[Array, Array]:
    """For scikit-learn: standardised numbers, flags for gaps, and flags for 50 categories."""
    columns = []
    for cells in pa.concat_tables([train, test]).columns[:-1]:
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            numbers = cells.to_numpy().astype(float)
            known = numbers[: len(train)]
            filled = np.nan_to_num(numbers, nan=np.nanmedian(known))
            columns.append((filled - np.nanmean(known)) / (np.nanstd(known) or 1))
            columns += [np.isnan(numbers)] * bool(np.isnan(known).any())
        else:
            words = np.array(cells.cast(pa.string()).fill_null("").to_pylist())
            distinct, sizes = np.unique(words[: len(train)], return_counts=True)
            columns += [words == word for word in distinct[np.argsort(-sizes)[:50]]]
    values = np.array(columns, float).T
    return values[: len(train)], values[len(train) :]


def pruned(tree: Any, values: Array, answers: Array) -> Any:
    """CART, pruned by an inner cross-validation."""
    prices = tree.cost_complexity_pruning_path(values, answers).ccp_alphas.clip(0)
    tried = prices[-np.unique(np.geomspace(1, len(prices), 8).astype(int))]
    inner = KFold(3, shuffle=True, random_state=0)
    return GridSearchCV(tree, {"ccp_alpha": tried}, cv=inner).fit(values, answers).best_estimator_


def by_rules(
    con: DuckDBPyConnection, train: pa.Table, test: pa.Table, **options: Any
) -> tuple[Array, int]:
    """The classes that the rules' own SQL gives, and the number of comparisons."""
    load_table(con, train)
    load_table(con, test, "unseen")
    rules = con.sql(
        f"SELECT condition, decision, length {statement('rules', **options)}"
    ).fetchall()
    case = " ".join(f"WHEN {condition} THEN {literal(label)}" for condition, label, _ in rules)
    (found,) = zip(*con.sql(f"SELECT CASE {case} END FROM unseen").fetchall(), strict=True)
    return np.array(found), sum(length for *_, length in rules)


def by_neighbors(
    con: DuckDBPyConnection, train: pa.Table, test: pa.Table, columns: str, **options: Any
) -> tuple[float, ...]:
    load_table(con, train)
    load_table(con, test, "unseen")
    query = f"SELECT {columns} {statement('predict', new='unseen', **options)}"
    return con.sql(query).fetchall()[0]


ACCURACY = "100 * avg((predicted = decision)::INTEGER)"
LOG_LOSS = "avg(-ln(greatest(probabilities[decision], 0.001)))"
POSSIBLE = "100 * avg(list_contains(possible, decision)::INTEGER), avg(len(possible))"


def rival_scores(model: Any, values: Array, labels: Array) -> list[float]:
    """Accuracy and log loss. Here and for ours, a probability counts as at least 0.001."""
    chances = model.predict_proba(values)
    own = (chances * (model.classes_ == labels[:, None])).sum(axis=1)
    is_right = model.classes_[chances.argmax(axis=1)] == labels
    return [100 * is_right.mean(), -np.log(own.clip(0.001)).mean()]


def means(names: list[str], measure: Any, rows: int, noise: int = 0) -> Array:
    """Prints each table's means over its folds, and the means of those."""
    found = []
    for name in available(names):
        parts = folds(table_of(name, rows, noise), name in NUMERIC)
        found.append(np.mean([measure(train, test) for train, test in parts], axis=0))
        row(name.rpartition("/")[2], *found[-1].tolist())
    row("**mean**", *(f"{mean:.4g}" for mean in np.mean(found, axis=0)))
    return np.array(found)


def rules(con: DuckDBPyConnection) -> None:
    def measure(train: pa.Table, test: pa.Table) -> list[float]:
        found, length = by_rules(con, train, test)
        known, unseen = matrices(train, test)
        tree = pruned(DecisionTreeClassifier(random_state=0), known, labels_of(train))
        tree_accuracy = 100 * tree.score(unseen, labels_of(test))
        return [
            100 * np.mean(found == labels_of(test)),
            length,
            tree_accuracy,
            tree.tree_.node_count // 2,
        ]

    columns = ("Table", "Rules, %", "Comparisons", "Pruned tree, %", "Splits")
    heading("Rules. Goal: 86.2% with at most 18 comparisons", *columns)
    means(TABLES, measure, ROWS)
    heading("Rules on business tables", *columns)
    means(BUSINESS, measure, BUSINESS_ROWS)


def balanced(con: DuckDBPyConnection) -> None:
    def measure(train: pa.Table, test: pa.Table) -> list[float]:
        found, length = by_rules(con, train, test, balanced=True)
        known, unseen = matrices(train, test)
        tree = DecisionTreeClassifier(max_depth=3, class_weight="balanced", random_state=0)
        rival = tree.fit(known, labels_of(train)).predict(unseen)
        ours, trees = (
            100 * balanced_accuracy_score(labels_of(test), own) for own in (found, rival)
        )
        return [ours, length, trees]

    heading(
        "Balanced accuracy. Goal: above the tree, with at most 20 comparisons",
        *("Table", "Rules, %", "Comparisons", "Balanced tree of depth 3, %"),
    )
    means(BUSINESS, measure, 30_000)


def _classes(con: DuckDBPyConnection, title: str, names: list[str], rows: int, noise: int) -> None:
    def measure(train: pa.Table, test: pa.Table) -> list[float]:
        found = list(by_neighbors(con, train, test, f"{ACCURACY}, {LOG_LOSS}"))
        known, unseen = matrices(train, test)
        for model in (KNeighborsClassifier(), RandomForestClassifier(random_state=0)):
            found += rival_scores(model.fit(known, labels_of(train)), unseen, labels_of(test))
        return found

    heading(title, "Table", "Ours, %", "Log loss", "5-NN, %", "Log loss", "Forest, %", "Log loss")
    means(names, measure, rows, noise)


def prediction(con: DuckDBPyConnection) -> None:
    for noise in (0, 10):
        title = f"Prediction with {noise} noise columns. Goal: 88.5% and a log loss of 0.31"
        _classes(con, title, TABLES, ROWS, noise)


def business(con: DuckDBPyConnection) -> None:
    _classes(con, "Prediction on business tables", BUSINESS, BUSINESS_ROWS, 0)


def possible(con: DuckDBPyConnection) -> None:
    def measure(train: pa.Table, test: pa.Table) -> list[float]:
        found = []
        for coverage in COVERAGES:
            accuracy, held, size = by_neighbors(
                con, train, test, f"{ACCURACY}, {POSSIBLE}", coverage=coverage
            )
            found += [held, size]
        return [accuracy, *found]

    heading(
        "Possible classes. Goal: within 2 points of the coverage. A set is never empty, so it "
        "holds the true class at least as often as the prediction is right",
        *("Table", "Accuracy, %"),
        *(name for coverage in COVERAGES for name in (f"Held at {coverage}, %", "Classes")),
    )
    found = means(TABLES, measure, ROWS)
    for coverage, held in zip(COVERAGES, found[:, 1::2].T, strict=True):
        excess = (held - 100 * coverage)[found[:, 0] < 100 * coverage]
        print(
            f"\nAt {coverage}, the {len(excess)} tables with a lower accuracy are off by "
            f"{excess.mean():+.1f} points, from {excess.min():+.1f} to {excess.max():+.1f}."
        )


def numbers(con: DuckDBPyConnection) -> None:
    def measure(train: pa.Table, test: pa.Table) -> list[float]:
        (estimates,) = by_neighbors(con, train, test, "list(estimate ORDER BY object)")
        (known, unseen), answers = matrices(train, test), train["class"].to_numpy()
        rivals = (
            KNeighborsRegressor().fit(known, answers),
            pruned(DecisionTreeRegressor(random_state=0), known, answers),
            RandomForestRegressor(random_state=0, n_jobs=-1).fit(known, answers),
        )
        found = [estimates, *(model.predict(unseen) for model in rivals)]
        return [r2_score(test["class"].to_numpy(), own) for own in found]

    heading(
        "R² with 10 noise columns. Goal: above 5-NN and the tree",
        *("Table", "Ours", "5-NN", "Pruned tree", "Forest"),
    )
    means(NUMERIC, measure, 1000, 10)


def doubts(con: DuckDBPyConnection) -> None:
    heading("5% of the labels swapped. Goal: an AUC of 0.97", "Table", "AUC")
    for name in available(["segment", "pendigits"]):
        table, random = table_of(name, None), np.random.default_rng(0)
        classes, labels = np.unique(labels_of(table), return_inverse=True)
        swapped = np.arange(len(table)) < len(table) // 20
        labels = (labels + swapped * random.integers(1, len(classes), len(table))) % len(classes)
        load_table(con, table.drop_columns("class").append_column("class", [classes[labels]]))
        query = f"SELECT -probabilities[decision] {statement('predict')} ORDER BY object"
        row(name, f"{roc_auc_score(swapped, np.ravel(con.sql(query).fetchall())):.4f}")


def leaks(con: DuckDBPyConnection) -> None:
    heading(
        "Accuracy on random labels. Goal: chance, 50%",
        "Tables",
        "Rules, %",
        "Neighbours, %",
        "Points, %",
    )
    for rows, columns in ((200, 100), (1000, 10)):
        found = []
        for seed in range(8):
            values = np.random.default_rng(seed).random((columns, rows))
            cells = {f"x{index}": own for index, own in enumerate(values)}
            load_table(con, pa.table(cells | {"class": np.arange(rows) % 2}))
            found.append(con.sql(f"SELECT 100 * accuracy {statement('validate')}").fetchall()[1:])
        error = 50 / np.sqrt(8 * rows)
        row(f"8 of {rows}x{columns}, ±{error:.1f}", *np.mean(found, axis=0).ravel().tolist())


def speed(con: DuckDBPyConnection) -> None:
    heading("Speed", "Work", "Seconds", "Goal", "Peak, MB")
    for name in available(["business/flights"]):
        load_table(con, table_of(name, 3000))
        con.execute(statement("rules")).fetchall()
        load_table(con, table_of(name, None))
        for is_balanced in (False, True):
            query = statement("rules", balanced=is_balanced)
            seconds, _ = timed(lambda query=query: con.execute(query).fetchall())
            row(f"rough_rules on flights, balanced := {is_balanced}".lower(), seconds, 3, "")
    for rows in (25_000, 50_000, 100_000):
        query = f"""WITH known AS (FROM t WHERE rowid % 2 = 0),
            unseen AS (FROM t WHERE rowid % 2 = 1)
            SELECT {ACCURACY} {statement("predict", "known", new="unseen")}"""
        found = measure_alone(synthetic(2 * rows, 18), query)
        work = f"rough_predict of {rows:,} rows from {rows:,}x18"
        row(work, found["seconds"], 15 if rows == 100_000 else "", found["peak_mb"])


PARTS = (rules, balanced, prediction, possible, business, numbers, doubts, leaks, speed)


if __name__ == "__main__":
    run_parts({part.__name__: part for part in PARTS})
