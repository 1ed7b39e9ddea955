"""scikit-learn estimators for the rules and for the neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from duckrough.conditions.rule import first_matches
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.errors import RoughError
from duckrough.options import Options, parse_options
from duckrough.predict.prediction import Answers, Learning, Predictor
from duckrough.predict.reading import read_to_predict
from duckrough.predict.rules.expression import Expression, class_position
from duckrough.predict.rules.learning import RuleLearner
from duckrough.predict.rules.model import RuleModel
from duckrough.predict.stored.codec import from_bytes, to_bytes
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sklearn.advice import in_python_terms
from duckrough.sklearn.frames import (
    DECISION,
    feature_columns,
    selected_names,
    target_column,
    time_name,
    with_groups,
)
from duckrough.sklearn.threads import thread_count
from duckrough.table.columns import Column
from duckrough.table.fit import Encoded, Fit
from duckrough.table.new_rows import read_like
from duckrough.table.source import Source

Selection = Sequence[str | int] | None


class _Model(BaseEstimator):  # type: ignore[misc]
    _function: ClassVar[str]  # Whose options the parameters are.
    _decision_kind: ClassVar[str]
    _learned: Any

    @in_python_terms
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` has a value for each row, and rows with one value are alike."""
        columns = feature_columns(self, X, reset=True)
        source = Source([*columns, self._target(y, len(columns[0]))])
        options = self._options([column.name for column in columns])
        self._types = source.types
        source, options = with_groups(source, options, groups)
        with Workers(thread_count(getattr(self, "n_jobs", 1))) as workers:
            encoded = read_to_predict(source, options, workers)
            self.held_out_ = encoded.table.blocks.held_out
            self._learn(source, encoded, workers)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """What was learned is pickled as a stored model's data, which later releases read."""
        state = dict(super().__getstate__())
        return state | ({"_learned": to_bytes(self._learned)} if "_learned" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        learned = {"_learned": from_bytes(state["_learned"])} if "_learned" in state else {}
        super().__setstate__(state | learned)

    @property
    def _fit(self) -> Fit:
        fit: Fit = self._learned.fit
        return fit

    def _target(self, y: Any, size: int) -> Column:
        raise NotImplementedError

    def _learn(self, source: Source, encoded: Encoded, workers: Workers) -> None:
        raise NotImplementedError

    def _options(self, names: list[str]) -> Options:
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if value is not None and name != "n_jobs"
        }
        for option in {"attributes", "exclude", "categorical"} & given.keys():
            given[option] = selected_names(given[option], names, option)
        if "time" in given:
            given["time"] = time_name(given["time"], names)
        options = parse_options(given, PUBLIC_FUNCTIONS[self._function].options)
        return replace(options, decision=DECISION, decision_kind=self._decision_kind)

    def _rows(self, X: Any) -> Source:
        check_is_fitted(self)
        columns = feature_columns(self, X, reset=False)
        # An array stands for the fitted frame's columns by position.
        rows = Source(
            [replace(item, name=name) for item, name in zip(columns, self._types, strict=False)]
        )
        return read_like(self._fit, self._types, rows)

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

    @in_python_terms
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
    >>> print(RoughRuleClassifier().fit(X, y).to_sql())
    CASE
        WHEN x0 >= 60 AND isfinite(x0) AND trim(x1) = 'night' THEN 'worn'
        ELSE 'ok'
    END
    """

    _function = "rules"
    _learned: RuleModel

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
        time: str | int | None = None,
        independent: bool = False,
    ) -> None:
        self.time, self.independent = time, independent
        self.balanced, self.max_rules = balanced, max_rules
        self.attributes, self.exclude, self.categorical = attributes, exclude, categorical
        self.missing, self.sample, self.seed = missing, sample, seed

    @in_python_terms
    def predict(self, X: Any) -> Any:
        """By the ordered rules, though a score of two classes may favour the other."""
        values, rules = self._rows(X), self._learned.rules
        assert rules is not None
        labels = np.array([int(rules.classes[rule.label]) for rule in rules.rules])
        return self.classes_[labels[first_matches(rules.rules, self._fit.read(values))]]

    @in_python_terms
    def to_sql(self, dialect: str = "duckdb", probability_of: Any = None) -> str:
        """One expression that gives what `predict` does, or one class's `predict_proba`."""
        check_is_fitted(self)
        expression, classes = Expression(self._learned, dialect), self.classes_.tolist()
        classes = [classes[position] for position in self._class_positions]
        if probability_of is None:
            return expression.answer(classes)
        return expression.probability(class_position(probability_of, classes))

    def _learn(self, source: Source, encoded: Encoded, workers: Workers) -> None:
        # Of two classes one is ranked by its score. Among more, the likeliest must be `predict`'s.
        self._learned = RuleLearner(source, encoded, workers).model(len(self.classes_) == 2)
        assert self._learned.rules is not None
        self.rules_ = pa.table(self._learned.rules.report()).to_pylist()
        classes = self.classes_.tolist()
        for rule in self.rules_:
            rule["decision"] = classes[int(rule["decision"])]

    def _probabilities(self, rows: Source) -> Array:
        return self._learned.probabilities(rows)


class _Neighbors(_Model):
    _function = "predict"
    _learned: Predictor

    def _learn(self, source: Source, encoded: Encoded, workers: Workers) -> None:
        self._learned = Learning(source, encoded, workers).predictor
        names = list(self._types)[:-1]
        columns = [names.index(name) for name in encoded.fit.names]
        importances = np.bincount(columns, self._learned.model.metric.weights, len(names))
        self.feature_importances_ = importances / importances.sum()

    def _answers(self, rows: Source) -> Answers:
        with Workers(thread_count(self.n_jobs)) as workers:
            return self._learned.predict(rows, workers)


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
        time: str | int | None = None,
        independent: bool = False,
    ) -> None:
        self.time, self.independent = time, independent
        self.attributes, self.exclude, self.categorical = attributes, exclude, categorical
        self.balanced, self.scale, self.missing = balanced, scale, missing
        self.sample, self.seed, self.n_jobs = sample, seed, n_jobs

    def _probabilities(self, rows: Source) -> Array:
        return self._answers(rows).chances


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
        time: str | int | None = None,
        independent: bool = False,
    ) -> None:
        self.time, self.independent = time, independent
        self.attributes, self.exclude, self.categorical = attributes, exclude, categorical
        self.scale, self.missing = scale, missing
        self.sample, self.seed, self.n_jobs = sample, seed, n_jobs

    @in_python_terms
    def predict(self, X: Any) -> Array:
        return np.asarray(self._answers(self._rows(X)).estimates)

    def _target(self, y: Any, size: int) -> Column:
        target_column(y, size)
        numbers = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        return target_column(numbers.ravel(), size)
