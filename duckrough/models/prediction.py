"""From a source to predictions for its own objects, or for new rows."""

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.models.neighbors.model import NeighborModel
from duckrough.models.samples import balanced_weights, row_weights
from duckrough.options import Options
from duckrough.runtime.workers import Workers
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.columns import Column
from duckrough.table.fit import Encoded, Fit
from duckrough.table.source import Source


def learn_neighbors(
    source: Source, encoded: Encoded, options: Options, workers: Workers
) -> NeighborModel:
    weights = row_weights(source)[encoded.rows]
    if options.balanced:
        weights = balanced_weights(encoded.table.labels, weights)
    return NeighborModel(encoded.table, weights, options.sample, options.seed, workers)


def refuse_balanced_number(options: Options) -> None:
    if options.balanced and options.decision_kind == "number":
        raise RoughError(
            "balanced weighs classes, but the decision is read as a number; "
            "drop balanced :=, or give decision_kind := 'class'"
        )


def refuse_absent_columns(names: list[str], new: Source) -> None:
    absent = [shown(name) for name in names if new.find(name) is None]
    if absent:
        raise RoughError(
            f"new has no column {', '.join(absent[:5])}{' and others' * (len(absent) > 5)}, which "
            "the source has; add or rename it in a view, or leave it out with exclude :="
        )


def refuse_unlike_columns(fit: Fit, types: dict[str, str], new: Source) -> None:
    """Refuse a column whose type, unlike the fitted one in `types`, makes its values strange."""
    for attribute in fit.attributes:
        column = new.column(attribute.name, "new")
        fitted = Column(attribute.name, types[attribute.name], column.cells[:0])
        if column.sql_type != fitted.sql_type and not _reads_alike(attribute, fitted, column):
            raise RoughError(
                f"the column {shown(attribute.name)} is {fitted.sql_type} in the source, but "
                f"{column.sql_type} in the new rows, with unlike values; cast or correct it"
            )


def _reads_alike(attribute: Attribute, fitted: Column, column: Column) -> bool:
    if column.cells.null_count == len(column):
        return True
    if isinstance(attribute, NumericAttribute):
        if fitted.kind == "temporal":
            return column.kind == "temporal"
        return column.kind in ("number", "text")  # Text that is no number has its own error.
    if all(item.sql_type.startswith(("VARCHAR", "ENUM")) for item in (fitted, column)):
        return True
    if all(item.sql_type.endswith(("INT", "INTEGER")) for item in (fitted, column)):
        return True
    codes = attribute.read(column)
    return bool((codes < len(attribute.vocabulary)).any() or np.isnan(codes).all())
