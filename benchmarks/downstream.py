"""How well other people's models predict from a choice of columns. The decision comes last."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from benchmarks.accuracy import CLASSIFIERS
from duckrough.runtime.arrays import Array

Score = Callable[[pa.Table, pa.Table, Sequence[str]], float]


def noisy_folds(table: pa.Table, rows: int, seed: int) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Three folds of some rows, with five uniform and five normal noise columns."""
    random = np.random.default_rng(seed)
    table = table.take(random.permutation(len(table))[:rows])
    for index in range(10):
        noise = random.random(len(table)) if index < 5 else random.normal(size=len(table))
        table = table.add_column(table.num_columns - 1, f"noise{index}", pa.array(noise))
    for fold in range(3):
        is_test = np.arange(len(table)) % 3 == fold
        yield table.filter(~is_test), table.filter(is_test)


def matrices(tables: Sequence[pa.Table], names: Sequence[str]) -> list[Array]:
    """Text becomes its place in the alphabet, and a gap the median."""
    columns, whole = [], pa.concat_tables(tables)
    for name in sorted(names):
        cells = whole[name]
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            cells = pc.rank(cells, tiebreaker="dense")
        values = np.asarray(cells).astype(float)
        columns.append(np.nan_to_num(values, nan=np.nanmedian(values)))
    return np.split(np.array(columns).T, np.cumsum([len(table) for table in tables])[:-1])


def decisions(table: pa.Table) -> Array:
    return np.asarray(table.columns[-1])


def boosted_auc(train: pa.Table, test: pa.Table, names: Sequence[str]) -> float:
    if not names:
        return 0.5
    known, new = matrices([train, test], names)
    model = HistGradientBoostingClassifier(learning_rate=0.06, max_depth=4, early_stopping=False)
    chances = model.fit(known, decisions(train)).predict_proba(new)[:, 1]
    return float(roc_auc_score(decisions(test), chances))


def mean_accuracy(train: pa.Table, test: pa.Table, names: Sequence[str]) -> float:
    if not names:
        classes, sizes = np.unique(decisions(train), return_counts=True)
        return float(np.mean(decisions(test) == classes[sizes.argmax()]))
    models = [
        make_pipeline(StandardScaler(), CLASSIFIERS[name]()) for name in ("SVM", "5-NN", "CART")
    ]
    return _mean_score(models, train, test, names)


def mean_r2(train: pa.Table, test: pa.Table, names: Sequence[str]) -> float:
    models = [
        TransformedTargetRegressor(
            make_pipeline(StandardScaler(), model), transformer=StandardScaler()
        )
        for model in (SVR(), KNeighborsRegressor(), DecisionTreeRegressor(random_state=0))
    ]
    return _mean_score(models, train, test, names) if names else 0.0


def _mean_score(models: list, train: pa.Table, test: pa.Table, names: Sequence[str]) -> float:
    known, new = matrices([train, test], names)
    fitted = (model.fit(known, decisions(train)) for model in models)
    return float(np.mean([model.score(new, decisions(test)) for model in fitted]))


def forest_fit(table: pa.Table, is_number: bool) -> Callable[[], RandomForestClassifier]:
    """Fits a forest of 100 trees on all cores. The table is prepared beforehand."""
    (values,), known = matrices([table], table.column_names[:-1]), decisions(table)
    forest = RandomForestRegressor if is_number else RandomForestClassifier
    return lambda: forest(100, random_state=0, n_jobs=-1).fit(values, known)


def forest_order(table: pa.Table, is_number: bool) -> list[str]:
    importances = forest_fit(table, is_number)().feature_importances_
    return [sorted(table.column_names[:-1])[index] for index in np.argsort(-importances)]
