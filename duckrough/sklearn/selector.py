"""A scikit-learn feature selector."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.options import parse_options
from duckrough.predict.reading import read_to_predict
from duckrough.predict.selection.selecting import select
from duckrough.predict.weighting import in_copies
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.analysis import Analysis
from duckrough.sklearn.advice import in_python_terms
from duckrough.sklearn.frames import (
    DECISION,
    as_array,
    check_columns,
    feature_columns,
    selected_names,
    target_column,
    time_name,
    with_groups,
)
from duckrough.sklearn.threads import thread_count
from duckrough.sklearn.weights import with_sample_weight
from duckrough.table.columns import Column
from duckrough.table.source import Source


class RoughSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the columns of `rough_select`, or with `measure` those of `rough_reduct`.

    The parameters are the options of those functions, and None stands for their default.
    `keep`, `exclude` and `categorical` pick columns as in `ColumnTransformer`. Without
    `measure`, y may be a number. `n_jobs` is the number of threads: by default one for each
    core, or inside a worker of joblib that worker's share.

    After `fit`, `attributes_` lists the chosen columns in the order chosen, `scores_` the score
    after each of them, and `delta_` the radius.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> RoughSelector(max_attributes=1).fit(X, y).attributes_
    ['petal length (cm)']
    """

    def __init__(
        self,
        measure: str | None = None,
        *,
        delta: float | None = None,
        metric: str | None = None,
        scale: str | None = None,
        bins: int | None = None,
        missing: str | None = None,
        categorical: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] | None = None,
        keep: Sequence[str | int] | None = None,
        max_attributes: int | None = None,
        beta: float | None = None,
        tolerance: float | None = None,
        prune: bool | None = None,
        sample: int | None = None,
        patience: int | None = None,
        seed: int | None = None,
        decision_kind: str | None = None,
        n_jobs: int | None = -1,
        time: str | int | None = None,
        independent: bool = False,
    ) -> None:
        self.time, self.independent = time, independent
        self.measure, self.delta, self.metric, self.beta = measure, delta, metric, beta
        self.scale, self.bins, self.missing = scale, bins, missing
        self.decision_kind = decision_kind
        self.categorical, self.exclude, self.keep = categorical, exclude, keep
        self.max_attributes, self.tolerance, self.prune = max_attributes, tolerance, prune
        self.sample, self.patience, self.seed, self.n_jobs = sample, patience, seed, n_jobs

    @in_python_terms
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows with one value in `groups` are alike. A row counts as `sample_weight` rows."""
        columns = feature_columns(self, X, reset=True)
        names = [column.name for column in columns]
        source = Source([*columns, self._target(y, len(columns[0]))])
        function = PUBLIC_FUNCTIONS["select" if self.measure is None else "reduct"]
        options = parse_options(self._options(X, names), function.options)
        with Workers(thread_count(self.n_jobs)) as workers:
            if self.measure is None:
                source, options = with_groups(source, options, groups)
                source, options = with_sample_weight(source, options, sample_weight)
                reading = read_to_predict(source, options, workers, evenly=True)
                table = reading.table
                found = select(table, reading.fit.options, reading.kept(), workers)
                (chosen, scores), self.delta_ = found.steps(table.names), found.delta
                self.attributes_, self.held_out_ = list(chosen), table.blocks.held_out
            else:  # A reduct describes the rows that it is given, in whatever groups.
                if sample_weight is not None:
                    weighted = with_sample_weight(source, options, sample_weight)
                    copies = in_copies(*weighted, evenly=True)[1]
                    source = source.take(np.repeat(np.arange(source.size), copies))
                analysis = Analysis(source, options, workers)
                reduct, self.delta_ = analysis.reduct(), options.radius
                self.attributes_, scores = analysis.names(reduct.attributes), reduct.scores
        self.scores_ = np.array(scores[1:])
        self._support = np.isin(names, self.attributes_)
        return self

    def transform(self, X: Any) -> Any:
        """X's chosen columns, with their values as they are."""
        check_is_fitted(self)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, dtype=object)
        if not hasattr(X, "columns"):
            return super().transform(X)
        # Left to scikit-learn, all columns would be made one array first, which dates refuse.
        check_columns(self, X, reset=False)
        chosen = _safe_indexing(X, self.get_support(indices=True), axis=1)
        if _get_output_config("transform", self)["dense"] != "default":
            return chosen
        return as_array(chosen)

    def _target(self, y: Any, size: int) -> Column:
        column = target_column(y, size)
        type_of_target(y, input_name="y")  # It refuses NaN, as other estimators do.
        may_be_number = column.kind == "number" or self.decision_kind == "number"
        if may_be_number and self.measure is None:
            return column
        check_classification_targets(y)
        # As codes, since to scikit-learn '?' and ' a' are classes like any other.
        codes = np.unique(np.asarray(y), return_inverse=True)[1].ravel()
        return Column(DECISION, "ENUM", pa.array(codes))

    def _options(self, X: Any, names: list[str]) -> dict[str, Any]:
        given = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if value is not None and name != "n_jobs" and (name != "independent" or value)
        }
        for option in {"keep", "exclude", "categorical"} & given.keys():
            selection = given[option](X) if callable(given[option]) else given[option]
            given[option] = selected_names(selection, names, option)
        if "time" in given:
            given["time"] = time_name(given["time"], names)
        return given | {"decision": DECISION}

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self._support

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        return tags
