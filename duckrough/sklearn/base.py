"""What the estimators share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.errors import RoughError, listed, shown
from duckrough.options import Options, parse_options
from duckrough.predict.learning import Learning
from duckrough.predict.prediction import Answers, Predictor
from duckrough.predict.stored.codec import to_bytes
from duckrough.predict.stored.loading import from_bytes
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.sklearn.advice import in_python_terms
from duckrough.sklearn.frames import (
    DECISION,
    feature_columns,
    selected_names,
    target_column,
    with_groups,
    with_sample_weight,
)
from duckrough.table.columns import Column
from duckrough.table.new_rows import read_like
from duckrough.table.source import Source

Selection = Sequence[str | int] | None
Instance = TypeVar("Instance")


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(kind: type[Instance]) -> type[Instance]:
    """scikit-learn wants a constructor that only keeps its arguments, as a dataclass's does."""
    return dataclass(kind, kw_only=True, eq=False, repr=False)


@with_parameters
class Learner(BaseEstimator):  # type: ignore[misc]
    """What the selector and the models share: how X and their parameters are read."""

    exclude: Selection = None
    categorical: Selection = None
    missing: str | None = None
    sample: int | None = None
    seed: int | None = None
    time: str | int | None = None
    independent: bool = False

    def _target(self, y: Any, size: int) -> Column:
        raise NotImplementedError

    def _read(self, X: Any, y: Any, function: str) -> tuple[Source, Options]:
        """The parameters are checked as the options of that SQL function."""
        columns = feature_columns(self, X, reset=True)
        source = Source([*columns, self._target(y, len(columns[0]))])
        names = [column.name for column in columns]
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if value is not None and name != "n_jobs" and (name != "independent" or value)
        }
        for option in {"attributes", "keep", "exclude", "categorical"} & given.keys():
            selection = given[option](X) if callable(given[option]) else given[option]
            given[option] = selected_names(selection, names, option)
        if "time" in given:
            if not isinstance(time := given["time"], str | int):
                raise RoughError(f"time takes one column's name or position, not {time!r}")
            (given["time"],) = selected_names(time, names, "time")
        options = parse_options(given, PUBLIC_FUNCTIONS[function].options)
        return source, replace(options, decision=DECISION)

    def _workers(self) -> Workers:
        return Workers(thread_count(getattr(self, "n_jobs", 1)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def thread_count(n_jobs: int | None) -> int:
    """joblib tells each of its workers its share of the cores in OMP_NUM_THREADS."""
    threads: int = effective_n_jobs(n_jobs)
    share = os.environ.get("OMP_NUM_THREADS", "")
    if n_jobs is not None and n_jobs < 0 and share.isdecimal():
        return max(min(threads, int(share)), 1)
    return threads


@with_parameters
class Estimator(Learner):
    _form: ClassVar[str]
    _decision_kind: ClassVar[str]

    attributes: Selection = None

    @in_python_terms
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows with one value in `groups` are alike. A row counts as `sample_weight` rows."""
        source, options = self._read(X, y, "predict")
        self._types, options = source.types, replace(options, decision_kind=self._decision_kind)
        source, options = with_sample_weight(*with_groups(source, options, groups), sample_weight)
        with self._workers() as workers:
            learning = Learning(source, options, self._form, workers)
            self.held_out_ = learning.rows.blocks.held_out
            self._learned = learning.model(self._learn(learning, workers))
        self._describe()
        return self

    def __getstate__(self) -> dict[str, Any]:
        """What was learned is pickled as a stored model's data, which later releases read."""
        state = dict(super().__getstate__())
        return state | ({"_learned": to_bytes(self._learned)} if "_learned" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_learned" in state:
            state = state | {"_learned": from_bytes(state["_learned"], state["_types"])}
        super().__setstate__(state)

    def _learn(self, learning: Learning, workers: Workers) -> Predictor:
        return learning.with_calibration(None)

    def _describe(self) -> None:
        """Sets the attributes that tell what was learned."""

    def _set_importances(self, of_attributes: Array) -> None:
        names = list(self._types)[:-1]
        columns = [names.index(name) for name in self._learned.fit.names]
        importances = np.bincount(columns, of_attributes, len(names))
        self.feature_importances_ = importances / (importances.sum() or 1)

    def _answers(self, X: Any, form: str | None = None) -> Answers:
        check_is_fitted(self)
        predictor = self._learned.predictor(form)
        columns = feature_columns(self, X, reset=False)
        # An array stands for the fitted frame's columns by position.
        rows = Source(
            [replace(item, name=name) for item, name in zip(columns, self._types, strict=False)]
        )
        values = predictor.read(read_like(predictor.used_fit, self._types, rows))
        with self._workers() as workers:
            return predictor.predict(values, workers)


@with_parameters
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    _decision_kind = "class"

    balanced: bool = False

    @in_python_terms
    def predict(self, X: Any) -> Any:
        likeliest = self._answers(X).chances.argmax(axis=1)
        return self.classes_[self._class_positions][likeliest]

    @in_python_terms
    def predict_proba(self, X: Any) -> Array:
        """[row, class], with the classes in the order of `classes_`."""
        check_is_fitted(self)
        found = self._answers(X, self._form_of_probabilities).chances
        chances = np.zeros((len(found), len(self.classes_)))
        chances[:, self._class_positions] = found
        return chances

    @property
    def _form_of_probabilities(self) -> str:
        """Rules that were pickled in format 3 have a scorecard for them."""
        return list(self._learned.predictors)[-1]

    @property
    def _class_positions(self) -> list[int]:
        return [int(word) for word in self._learned.fit.decision.absent(0).names]

    def _target(self, y: Any, size: int) -> Column:
        if target_column(y, size).cells.null_count:
            raise RoughError("y contains NaN or another missing value; drop those rows")
        check_classification_targets(y)
        self.classes_, labels = np.unique(column_or_1d(y), return_inverse=True)
        return target_column(labels, size)


class PrintableClassifier(Classifier):
    """One whose model can be written as SQL, and as rows."""

    @in_python_terms
    def to_sql(self, dialect: str = "duckdb", probability_of: Any = None) -> str:
        """One expression that gives what `predict` does, or one class's `predict_proba`."""
        check_is_fitted(self)
        model, classes = self._learned, self.classes_[self._class_positions].tolist()
        if probability_of is None:
            return model.expression(None, dialect).answer(classes)
        if probability_of not in classes:
            some = listed([*map(shown, classes)], 10)
            raise RoughError(
                f"probability_of names {shown(probability_of)}, but the classes are {some}"
            )
        expression = model.expression(self._form_of_probabilities, dialect)
        return expression.probability(classes.index(probability_of))

    def _with_classes(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A function's rows, with y's own values as their decisions."""
        classes = self.classes_.tolist()
        return [row | {"decision": classes[int(row["decision"])]} for row in rows]


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    _decision_kind = "number"

    @in_python_terms
    def predict(self, X: Any) -> Array:
        return np.asarray(self._answers(X).estimates)

    def _target(self, y: Any, size: int) -> Column:
        target_column(y, size)
        numbers = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        return target_column(numbers.ravel(), size)
