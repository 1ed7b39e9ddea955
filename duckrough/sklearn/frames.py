"""scikit-learn's X, y, groups and weights as the columns of a source."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Number
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.utils.validation import (
    _check_sample_weight,
    _get_feature_names,
    check_array,
    column_or_1d,
    validate_data,
)

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.sql.scratch import typed_cells
from duckrough.table.columns import Column
from duckrough.table.source import Source

DECISION, GROUPS, _WEIGHT = "y (the target)", "groups (of fit)", "sample_weight (of fit)"


def feature_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> list[Column]:
    """X's columns, each with a type of its own, and named `x0`, `x1`... if X has no names.

    With `reset`, as in `fit`, the estimator notes X's names and width. Without, X must match them.
    """
    if not hasattr(X, "columns"):
        X = check_array(
            # NumPy would turn every cell into text if one is.
            np.array(X, dtype=object) if isinstance(X, list | tuple) else X,
            accept_sparse="csc",
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=2 if reset else 1,
            estimator=estimator,
        )
    check_columns(estimator, X, reset=reset)
    names = getattr(estimator, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
    return [_column(str(name), _cells_of(X, index)) for index, name in enumerate(names)]


def check_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> None:
    """Before 1.9, scikit-learn asks for names by a protocol that newer frames have dropped."""
    is_arrow = isinstance(X, pa.Table | pa.RecordBatch)
    names = X.column_names if is_arrow else getattr(X, "columns", ())
    is_named = len(names) and all(isinstance(name, str) for name in names)
    if is_named and _get_feature_names(X) is None:
        protocol = SimpleNamespace(column_names=lambda: names)
        X = SimpleNamespace(shape=X.shape, __dataframe__=lambda: protocol)
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def target_column(y: Any, size: int) -> Column:
    """y as the column `DECISION`, with its own values. `size` is the number of X's rows."""
    if y is None:
        raise RoughError("fit requires y to be passed, but the target y is None")
    return _column_of_rows(DECISION, "y", column_or_1d(y, warn=True), size)


def _column_of_rows(name: str, argument: str, values: Any, size: int) -> Column:
    if len(values) != size:
        raise RoughError(
            f"X and {argument} have inconsistent numbers of samples: {size:,} and {len(values):,}"
        )
    return _column(name, values)


def with_groups(source: Source, options: Options, groups: Any) -> tuple[Source, Options]:
    if groups is None:
        return source, options
    if options.independent:
        raise RoughError(
            "independent says that no rows are alike, but groups says which are; drop one"
        )
    column = _column_of_rows(GROUPS, "groups", column_or_1d(groups), source.size)
    return Source([*source.columns, column]), replace(options, groups=GROUPS)


def with_sample_weight(source: Source, options: Options, given: Any) -> tuple[Source, Options]:
    if given is None:
        return source, options
    weights = _check_sample_weight(given, np.empty((source.size, 1)), dtype=float)
    return Source([*source.columns, _column(_WEIGHT, weights)]), replace(options, weight=_WEIGHT)


def as_array(frame: Any) -> Any:
    if hasattr(frame, "get_columns") and any(map(_has_128_bits, frame.get_columns())):
        return np.array(frame.rows(), object)
    return np.asarray(frame)


def selected_names(selection: Any, names: Sequence[str], option: str) -> list[str]:
    """The columns that names, positions, a mask or a slice pick, as in `ColumnTransformer`."""
    if isinstance(selection, slice):
        return list(names[_by_position(selection, names, option)])
    items: list[Any] = [selection] if np.isscalar(selection) else list(selection)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise RoughError(
                f"{option} is a mask of {len(items)} values, but X has {len(names)} columns"
            )
        return [name for name, is_picked in zip(names, items, strict=True) if is_picked]
    for item in items:
        if isinstance(item, bool) or not isinstance(item, str | int | np.integer):
            raise RoughError(f"{option} takes names, positions, a mask or a slice, not {item!r}")
        if not isinstance(item, str) and not -len(names) <= item < len(names):
            raise RoughError(f"{option} has a position beyond the {len(names)} columns of X")
    return [item if isinstance(item, str) else names[item] for item in items]


def _by_position(span: slice, names: Sequence[str], option: str) -> slice:
    """A slice of names includes its end, as in pandas."""
    for end in (span.start, span.stop):
        if isinstance(end, str) and end not in names:
            raise RoughError(f"{option} names {shown(end)}, but X has no such column")
    start = names.index(span.start) if isinstance(span.start, str) else span.start
    stop = names.index(span.stop) + 1 if isinstance(span.stop, str) else span.stop
    return slice(start, stop, span.step)


def _cells_of(X: Any, index: int) -> Any:
    if isinstance(X, pa.Table | pa.RecordBatch):
        return X.column(index)
    if hasattr(X, "iloc"):
        cells = X.iloc[:, index]
        return cells.sparse.to_dense() if hasattr(cells, "sparse") else cells
    if hasattr(X, "columns"):
        cells = X[X.columns[index]]
        if _has_128_bits(cells):
            is_huge = max(-(cells.min() or 0), cells.max() or 0) >= 10**38
            text = pa.array(cells.cast(str).to_list(), pa.string())
            return text.cast(pa.float64() if is_huge else pa.decimal128(38))
        return cells.to_arrow()
    return X[:, [index]].toarray().ravel() if hasattr(X, "toarray") else X[:, index]


def _has_128_bits(cells: Any) -> bool:
    """Polars has such integers, and neither Arrow nor NumPy does."""
    return str(cells.dtype).endswith("Int128")


def _column(name: str, values: Any) -> Column:
    cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else _to_arrow(values)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float64())
    return Column(name, *typed_cells(cells))


def _to_arrow(values: Any) -> pa.Array:
    if hasattr(values, "cat"):  # Categories may be anything, such as the intervals of `pd.cut`.
        codes = values.cat.codes.to_numpy()
        words = _to_arrow(values.cat.categories.to_series()).cast(pa.large_string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), words)
    if not str(values.dtype).startswith(("interval", "period")):
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            pass  # Numbers and text in one column, or objects that Arrow does not know.
    return pa.array([None if _is_missing(cell) else str(cell) for cell in values], pa.string())


def _is_missing(cell: object) -> bool:
    return (
        cell is None
        or type(cell).__name__ in ("NAType", "NaTType")
        or (isinstance(cell, Number) and cell != cell)
    )
