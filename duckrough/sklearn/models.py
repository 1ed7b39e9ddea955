"""scikit-learn estimators for the rules and for the neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import sql_value
from duckrough.errors import RoughError
from duckrough.models.prediction import learn_neighbors, refuse_unlike_columns
from duckrough.models.rules.learning import RuleLearner
from duckrough.options import Options, parse_options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sklearn.frames import DECISION, feature_columns, selected_names, target_column
from duckrough.sklearn.threads import thread_count
from duckrough.table.columns import Column
from duckrough.table.fit import Encoded
from duckrough.table.fitting import decision_table
from duckrough.table.source import Source

Selection = Sequence[str | int] | None


class _Model(BaseEstimator):  # type: ignore[misc]
    _function: ClassVar[str]  # Whose options the parameters are.
    _decision_kind: ClassVar[str]

    def fit(self, X: Any, y: Any) -> Self:
        columns = feature_columns(self, X, reset=True)
        source = Source([*columns, self._target(y, len(columns[0]))])
        options = self._options([column.name for column in columns])
        encoded = decision_table(source, options)
        self._fit, self._types = encoded.fit, source.types
        self._learn(source, encoded, options)
        return self

    def _target(self, y: Any, size: int) -> Column:
        raise NotImplementedError

    def _learn(self, source: Source, encoded: Encoded, options: Options) -> None:
        raise NotImplementedError

    def _options(self, names: list[str]) -> Options:
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if value is not None and name != "n_jobs"
        }
        for option in {"attributes", "exclude", "categorical"} & given.keys():
            given[option] = selected_names(given[option], names, option)
        options = parse_options(given, PUBLIC_FUNCTIONS[self._function].options)
        return replace(options, decision=DECISION, decision_kind=self._decision_kind)

    def _rows(self, X: Any) -> Source:
        check_is_fitted(self)
        columns = feature_columns(self, X, reset=False)
        # An array stands for the fitted frame's columns by position.
        rows = Source(
            [replace(item, name=name) for item, name in zip(columns, self._types, strict=False)]
        )
        refuse_unlike_columns(self._fit, self._types, rows)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags


class _Classifier(ClassifierMixin, _Model):  # type: ignore[misc]
    _decision_kind = "class"

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> Array:
        """[row, class], with the classes in the order of `classes_`."""
        found = self._probabilities(self._rows(X))
        chances = np.zeros((len(found), len(self.classes_)))
        chances[:, self._class_positions] = found
        return chances

    @property
    def _class_positions(self) -> list[int]:
        return [int(word) for word in self._fit.decision.absent(0).names]

    def _probabilities(self, rows: Source) -> Array:
        raise NotImplementedError

    def _target(self, y: Any, size: int) -> Column:
        if target_column(y, size).cells.null_count:
            raise RoughError("y contains NaN or another missing value; drop those rows")
        check_classification_targets(y)
        self.classes_, labels = np.unique(column_or_1d(y), return_inverse=True)
        return target_column(labels, size)


class RoughRuleClassifier(_Classifier):
    """The ordered rules of `rough_rules`.

    The parameters are that function's options, and None stands for their default. `attributes`,
    `exclude` and `categorical` take names or positions. After `fit`, `rules_` has the function's
    rows, as dicts.

    >>> X = [[hours, shift] for hours in range(0, 100, 2) for shift in ("day", "night")]
    >>> y = ["worn" if hours > 59 and shift == "night" else "ok" for hours, shift in X]
    >>> print(RoughRuleClassifier().fit(X, y).to_sql())  # doctest: +ELLIPSIS
    CASE
        WHEN ... >= 60 AND x1 = 'night' THEN 'worn'
        WHEN true THEN 'ok'
    END
    """

    _function = "rules"

    def __init__(
        self,
        *,
        balanced: bool = False,
        max_rules: int | None = None,
        attributes: Selection = None,
        exclude: Selection = None,
        categorical: Selection = None,
        missing: str | None = None,
        sample: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.balanced, self.max_rules = balanced, max_rules
        self.attributes, self.exclude, self.categorical = attributes, exclude, categorical
        self.missing, self.sample, self.seed = missing, sample, seed

    def to_sql(self) -> str:
        """One CASE expression that gives what `predict` does."""
        check_is_fitted(self)
        lines = (
            f"    WHEN {rule['condition']} THEN {sql_value(rule['decision'])}"
            for rule in self.rules_
        )
        return "\n".join(["CASE", *lines, "END"])

    def _learn(self, source: Source, encoded: Encoded, options: Options) -> None:
        with Workers() as workers:
            self._rules = RuleLearner(source, encoded, options, workers).ordered()
        self.rules_ = pa.table(self._rules.report()).to_pylist()
        classes = self.classes_.tolist()
        for rule in self.rules_:
            rule["decision"] = classes[int(rule["decision"])]

    def _probabilities(self, rows: Source) -> Array:
        return self._rules.probabilities(rows)


class _Neighbors(_Model):
    _function = "predict"

    def _learn(self, source: Source, encoded: Encoded, options: Options) -> None:
        with Workers(thread_count(self.n_jobs)) as workers:
            self._model = learn_neighbors(source, encoded, options, workers)
        weights = dict(zip(encoded.fit.names, self._model.attribute_weights, strict=True))
        importances = np.array([weights.get(column.name, 0.0) for column in source.columns[:-1]])
        self.feature_importances_ = importances / importances.sum()

    def _answers(self, rows: Source) -> Array:
        with Workers(thread_count(self.n_jobs)) as workers:
            return self._model.predict(self._fit.encode_rows(rows), workers).answers


class RoughNeighborsClassifier(_Neighbors, _Classifier):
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

    def __init__(
        self,
        *,
        balanced: bool = False,
        attributes: Selection = None,
        exclude: Selection = None,
        categorical: Selection = None,
        scale: str | None = None,
        missing: str | None = None,
        sample: int | None = None,
        seed: int | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.attributes, self.exclude, self.categorical = attributes, exclude, categorical
        self.balanced, self.scale, self.missing = balanced, scale, missing
        self.sample, self.seed, self.n_jobs = sample, seed, n_jobs

    def _probabilities(self, rows: Source) -> Array:
        return self._answers(rows)


class RoughNeighborsRegressor(RegressorMixin, _Neighbors):  # type: ignore[misc]
    """The `estimate` of `rough_predict`. Otherwise it is like `RoughNeighborsClassifier`."""

    _decision_kind = "number"

    def __init__(
        self,
        *,
        attributes: Selection = None,
        exclude: Selection = None,
        categorical: Selection = None,
        scale: str | None = None,
        missing: str | None = None,
        sample: int | None = None,
        seed: int | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.attributes, self.exclude, self.categorical = attributes, exclude, categorical
        self.scale, self.missing = scale, missing
        self.sample, self.seed, self.n_jobs = sample, seed, n_jobs

    def predict(self, X: Any) -> Array:
        return self._answers(self._rows(X))

    def _target(self, y: Any, size: int) -> Column:
        target_column(y, size)
        numbers = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        return target_column(numbers.ravel(), size)
