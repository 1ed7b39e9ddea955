"""A scikit-learn feature selector."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.errors import RoughError
from duckrough.options import parse_options
from duckrough.runtime.arrays import Array
from duckrough.runtime.workers import Workers
from duckrough.search.analysis import Analysis
from duckrough.sql.scratch import typed_cells
from duckrough.table.columns import Column
from duckrough.table.source import Source

_DECISION = "y (the target)"


class RoughSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the columns of `rough_select`, or with `measure` those of `rough_reduct`.

    The parameters are the options of those functions, and None stands for their default.
    `keep`, `exclude` and `categorical` take names or positions. `n_jobs` is the number of
    threads, by default one for each core.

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
        n_jobs: int | None = -1,
    ) -> None:
        self.measure, self.delta, self.metric, self.beta = measure, delta, metric, beta
        self.scale, self.bins, self.missing = scale, bins, missing
        self.categorical, self.exclude, self.keep = categorical, exclude, keep
        self.max_attributes, self.tolerance, self.prune = max_attributes, tolerance, prune
        self.sample, self.patience, self.seed, self.n_jobs = sample, patience, seed, n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        if hasattr(X, "columns"):  # A frame's columns keep their own types.
            validate_data(self, X, y, skip_check_array=True)
            columns = [X[name] for name in X.columns]
            y = column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(
                self, X, y, dtype=None, ensure_all_finite=False, ensure_min_samples=2
            )
            columns = list(X.T)
        check_classification_targets(y)
        names = [str(name) for name in getattr(self, "feature_names_in_", [])] or [
            f"x{index}" for index in range(len(columns))
        ]
        cells = [_column(name, values) for name, values in zip(names, columns, strict=True)]
        source = Source([*cells, _column(_DECISION, np.unique(y, return_inverse=True)[1])])

        function = PUBLIC_FUNCTIONS["select" if self.measure is None else "reduct"]
        options = parse_options(self._options(names), function.options)
        with Workers(effective_n_jobs(self.n_jobs)) as workers:
            analysis = Analysis(source, options, workers)
            found = analysis.reduct() if self.measure else analysis.select(self.delta is not None)
        self.attributes_ = analysis.names(found.attributes)
        self.scores_ = np.array(found.scores[1:])
        self.delta_ = getattr(found, "delta", options.delta)
        self._support = np.isin(names, self.attributes_)
        return self

    def _options(self, names: list[str]) -> dict[str, Any]:
        given = {name: value for name, value in self.get_params().items() if value is not None}
        given.pop("n_jobs", None)
        for option in {"keep", "exclude", "categorical"} & given.keys():
            items = [given[option]] if np.isscalar(given[option]) else given[option]
            if any(
                not isinstance(item, str) and not -len(names) <= item < len(names) for item in items
            ):
                raise RoughError(f"{option} has a position beyond the {len(names)} columns of X")
            given[option] = [item if isinstance(item, str) else names[item] for item in items]
        return given | {"decision": _DECISION}

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self._support

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _column(name: str, values: Any) -> Column:
    if getattr(values, "dtype", None) == np.float16:
        values = values.astype(float)
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers and text in one column.
        cells = pa.array([None if cell is None else str(cell) for cell in values])
    return Column(name, *typed_cells(cells))
