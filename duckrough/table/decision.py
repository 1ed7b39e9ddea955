"""Which column is the class, and which class each row has."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.table.columns import MISSING_CODE, MISSING_MARKERS, Categories, Column
from duckrough.table.source import Source

MAX_CLASSES = 1000
FEWEST_TO_JUDGE = 20  # Below this many rows, distinct values say nothing about a column.

_DECISION_NAMES = ("decision", "class", "label", "target")


def is_identifier_name(name: str) -> bool:
    return name.lower() == "id" or name.lower().endswith("_id")


def has_labels(column: Column) -> bool:
    """Whether any cell could name a class. In an empty table any column still may."""
    if column.kind == "number":
        return not len(column) or not np.isnan(column.numbers()).all()
    return not len(column) or len(column.categories.words) > 0


def find_decision(
    source: Source, options: Options, is_filled: Callable[[Column], bool] = has_labels
) -> tuple[Column, str]:
    """The decision, and why it is."""
    if options.decision is not None:
        return source.column(options.decision, "decision"), "named in decision :="
    if source.population is not None:
        return source.column(source.population.decision, "decision"), "guessed in SQL"
    named = [column for column in source.columns if column.name.lower() in _DECISION_NAMES]
    if len(named) == 1:
        return named[0], "its name"
    for column in reversed(source.columns):
        if column.kind != "temporal" and not is_identifier_name(column.name) and is_filled(column):
            return column, "the last column that can be a class"
    raise RoughError(
        "no column can be the decision, as all are temporal, empty or named like an identifier; "
        "name one in decision :="
    )


def read_classes(column: Column) -> Categories:
    """Each row's class, with the classes in sorted order.

    A word such as 'NA' may well name a class, so it is missing only among numbers.
    """
    classes = column.written_categories.without(MISSING_MARKERS)
    if classes.has_markers and not column.number_text.all_numbers:
        classes = column.written_categories.without(("", "?"))
    order = pc.sort_indices(classes.words).to_numpy()
    return Categories(classes.spread(np.argsort(order), MISSING_CODE), classes.words.take(order))


def refuse_many_classes(name: str, classes: int, objects: int, about: str = "") -> None:
    if objects >= FEWEST_TO_JUDGE and classes > min(objects / 2, MAX_CLASSES):
        raise RoughError(
            f"the decision {shown(name)} has {about}{classes:,} classes for "
            f"{objects:,} objects, so it "
            "looks continuous or like an identifier; name the class column in decision :=, "
            "or bin this one in a view"
        )


def refuse_one_class(name: str, classes: Sequence[str]) -> None:
    if len(classes) == 1:
        raise RoughError(
            f"the decision {shown(name)} has only one class, "
            f"{shown(classes[0])}, so there is nothing "
            "to tell apart; add rows of another class, or name another column in decision :="
        )
