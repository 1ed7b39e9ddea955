"""scikit-learn estimators for each form of model."""

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

from duckrough.database.bridge.results import to_rows
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.predict.learning import Learning
from duckrough.predict.neighbors.model import NeighborModel
from duckrough.predict.prediction import Predictor
from duckrough.predict.rules.learning import RuleLearner
from duckrough.runtime.workers import Workers
from duckrough.sklearn.advice import in_python_terms
from duckrough.sklearn.base import (
    Classifier,
    Estimator,
    PrintableClassifier,
    Regressor,
    with_parameters,
)


@with_parameters
class RoughRuleClassifier(PrintableClassifier):
    """The ordered rules of `rough_rules`.

    The parameters are that function's options, and None stands for their default. `attributes`,
    `exclude` and `categorical` take names or positions. After `fit`, `rules_` has the function's
    rows, as dicts.

    >>> X = [[hours, shift] for hours in range(0, 100, 2) for shift in ("day", "night")]
    >>> y = ["worn" if hours > 59 and shift == "night" else "ok" for hours, shift in X]
    >>> [rule["condition"] for rule in RoughRuleClassifier().fit(X, y).rules_]
    ["x0 >= 60 AND x1 = 'night'", 'true']
    """

    _form = "rules"

    max_rules: int | None = None

    def _learn(self, learning: Learning, workers: Workers) -> Predictor:
        rules = RuleLearner(learning.rows, workers).ordered()
        self.rules_ = self._with_classes(
            pa.table(rules.report(learning.source, learning.fit)).to_pylist()
        )
        return learning.with_calibration(None, rules.as_points())


@with_parameters
class _Points(Estimator):
    _form = "points"

    n_jobs: int | None = -1

    def _describe(self) -> None:
        model, function = self._learned, PUBLIC_FUNCTIONS["effects"]
        pieces = model.effects().pieces(None)
        self.effects_ = to_rows(pieces, function.columns).to_pylist()
        importances = np.zeros(len(model.fit.attributes))
        for term in model.points().terms:
            importances[list(term.attributes)] += term.importances.sum() / len(term.attributes)
        self._set_importances(importances)


@with_parameters
class RoughPointsClassifier(_Points, PrintableClassifier):
    """The points model of `rough_fit`.

    The parameters are that function's options, and None stands for their default. `attributes`,
    `exclude` and `categorical` take names or positions. After `fit`, `effects_` has the rows of
    `rough_effects` as dicts, and `feature_importances_` each column's share of the points.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RoughPointsClassifier().fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    [0]
    """

    def _describe(self) -> None:
        super()._describe()
        self.effects_ = self._with_classes(self.effects_)


class RoughPointsRegressor(_Points, Regressor):
    """The points model of a number. Otherwise it is like `RoughPointsClassifier`."""

    @in_python_terms
    def to_sql(self, dialect: str = "duckdb") -> str:
        """One expression that gives what `predict` does."""
        check_is_fitted(self)
        return self._learned.expression(None, dialect).answer([])


@with_parameters
class _Neighbors(Estimator):
    _form = "neighbors"

    scale: str | None = None
    n_jobs: int | None = -1

    def _learn(self, learning: Learning, workers: Workers) -> Predictor:
        return learning.predictor

    def _describe(self) -> None:
        model = self._learned.predictor().model
        assert isinstance(model, NeighborModel)
        self._set_importances(model.weights)


@with_parameters
class RoughNeighborsClassifier(_Neighbors, Classifier):
    """The classes and probabilities of `rough_predict`.

    The parameters are that function's options, and None stands for their default. `attributes`,
    `exclude` and `categorical` take names or positions. `n_jobs` is the number of threads, by
    default one for each core. After `fit`, `feature_importances_` has each column's share of the
    weights in the distance.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RoughNeighborsClassifier().fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    [0]
    """


class RoughNeighborsRegressor(_Neighbors, Regressor):
    """The `estimate` of `rough_predict`. Otherwise it is like `RoughNeighborsClassifier`."""
