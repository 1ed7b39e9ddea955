"""A scikit-learn feature selector."""

from dataclasses import field
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted

from duckrough.predict.reading import read_to_predict
from duckrough.predict.selection.selecting import select
from duckrough.predict.weighting import in_copies
from duckrough.runtime.arrays import Array
from duckrough.search.analysis import Analysis
from duckrough.sklearn.advice import in_python_terms
from duckrough.sklearn.base import Learner, Selection, with_parameters
from duckrough.sklearn.frames import (
    DECISION,
    as_array,
    check_columns,
    target_column,
    with_groups,
    with_sample_weight,
)
from duckrough.table.columns import Column


@with_parameters
class RoughSelector(SelectorMixin, Learner):  # type: ignore[misc]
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

    measure: str | None = field(default=None, kw_only=False)
    delta: float | None = None
    metric: str | None = None
    scale: str | None = None
    bins: int | None = None
    keep: Selection = None
    max_attributes: int | None = None
    beta: float | None = None
    tolerance: float | None = None
    prune: bool | None = None
    patience: int | None = None
    decision_kind: str | None = None
    n_jobs: int | None = -1

    @in_python_terms
    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Rows with one value in `groups` are alike. A row counts as `sample_weight` rows."""
        source, options = self._read(X, y, "select" if self.measure is None else "reduct")
        names = list(source.types)[:-1]
        with self._workers() as workers:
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

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self._support
