"""How well classifiers do on a choice of columns."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.data import Prepared

CLASSIFIERS = {
    "SVM": SVC,
    "5-NN": KNeighborsClassifier,
    "CART": lambda: DecisionTreeClassifier(random_state=0),
    "naive Bayes": GaussianNB,
}


def folds(table: Prepared, count: int, seed: int = 0) -> Iterator[tuple[Prepared, Prepared]]:
    for train, test in StratifiedKFold(count, shuffle=True, random_state=seed).split(
        table.labels, table.labels
    ):
        yield table.take(train), table.take(test)


def accuracy(classifier: str, train: Prepared, test: Prepared, names: Sequence[str]) -> float:
    """In percent. Without columns, that of guessing the most frequent class."""
    columns = sorted(train.names.index(name) for name in names)
    if not columns:
        return 100 * float(np.mean(test.labels == np.bincount(train.labels).argmax()))
    model = make_pipeline(StandardScaler(), CLASSIFIERS[classifier]())
    return 100 * model.fit(train.values[columns].T, train.labels).score(
        test.values[columns].T, test.labels
    )


def cross_validated(classifier: str, table: Prepared, names: Sequence[str]) -> float:
    """Ten folds on columns chosen beforehand, as the papers do it. That flatters the choice."""
    return float(
        np.mean([accuracy(classifier, train, test, names) for train, test in folds(table, 10)])
    )
