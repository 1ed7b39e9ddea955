"""Which column is the decision, and how its cells are read."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from duckrough.errors import RoughError, shown
from duckrough.options import MISSING_MARKERS, Options
from duckrough.runtime.arrays import Array
from duckrough.table.columns import MISSING_CODE, Categories, Column
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers
from duckrough.table.vocabulary import Vocabulary

MAX_CLASSES = 1000
FEWEST_TO_JUDGE = 20  # Below this many rows, distinct values say nothing about a column.

_DECISION_NAMES = ("decision", "class", "label", "target")
# The names under which pandas and R save an index.
_SAVED_INDEX = re.compile(r"__index_level_\d+__|unnamed: 0(\.\d+)*|level_0|row[._]?names|\.\.\.1")


def is_identifier_name(name: str) -> bool:
    name = name.lower()
    return name == "id" or name.endswith("_id") or _SAVED_INDEX.fullmatch(name) is not None


def has_decision_name(column: Column) -> bool:
    return column.name.lower() in _DECISION_NAMES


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
    named = [column for column in source.columns if has_decision_name(column)]
    if len(named) == 1:
        return named[0], "its name"
    for column in reversed(source.columns):
        if not column.is_temporal and not is_identifier_name(column.name) and is_filled(column):
            return column, "the last column that can be a class"
    raise RoughError(
        "no column can be the decision, as all are temporal, empty or named like an identifier; "
        "name one in decision :="
    )


@dataclass(frozen=True)
class ClassDecision:
    name: str
    # A word such as 'NA' may well name a class, so it is missing only among numbers.
    among_numbers: bool
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    def read(self, column: Column) -> Classes:
        """Classes that the vocabulary lacks come after the others."""
        found = self._categories(column)
        vocabulary = self.vocabulary.extended(found.words)
        labels = found.spread(vocabulary.codes(found.words), MISSING_CODE)
        return Classes(labels.astype(np.int32), vocabulary.words.to_pylist())

    def absent(self, size: int) -> Classes:
        return Classes(np.full(size, MISSING_CODE, np.int32), self.vocabulary.words.to_pylist())

    def known_rows(self, column: Column) -> Array:
        return np.flatnonzero(self._categories(column).codes != MISSING_CODE)

    def extended(self, column: Column) -> "ClassDecision":
        return replace(self, vocabulary=self.vocabulary.extended(self._categories(column).words))

    def _categories(self, column: Column) -> Categories:
        markers = MISSING_MARKERS if self.among_numbers else ("", "?")
        return column.written_categories.without(markers).on_rows(column.rows)


@dataclass(frozen=True)
class NumberDecision:
    name: str
    decimal_mark: str | None = None

    def read(self, column: Column) -> Numbers:
        return Numbers(column.numbers(0, self.decimal_mark))

    def absent(self, size: int) -> Numbers:
        return Numbers(np.full(size, np.nan))

    def known_rows(self, column: Column) -> Array:
        return np.flatnonzero(self.read(column).is_known)

    def extended(self, column: Column) -> "NumberDecision":
        if self.decimal_mark is not None or column.kind != "text":
            return self
        return replace(self, decimal_mark=column.number_text.decimal_mark)


Decision: TypeAlias = ClassDecision | NumberDecision


def holds_numbers(column: Column) -> bool:
    return column.kind == "number" or (column.kind == "text" and column.number_text.all_numbers)


def new_decision(column: Column, kind: str | None) -> Decision:
    if kind != "number":
        is_text = column.kind in ("text", "category")
        return ClassDecision(column.name, not is_text or column.number_text.all_numbers)
    if not holds_numbers(column):
        raise RoughError(
            f"the decision {shown(column.name)} does not hold numbers; "
            "drop decision_kind := 'number', or name another column in decision :="
        )
    return NumberDecision(column.name)


def refuse_many_classes(name: str, classes: int, objects: int, about: str = "") -> None:
    if objects >= FEWEST_TO_JUDGE and classes > min(objects / 2, MAX_CLASSES):
        raise RoughError(
            f"the decision {shown(name)} has {about}{classes:,} classes for "
            f"{objects:,} objects, so it "
            "looks continuous or like an identifier; name the class column in decision :=, "
            "bin this one in a view, or use rough_select, which also takes a number"
        )


def refuse_one_class(name: str, classes: Sequence[str]) -> None:
    if len(classes) == 1:
        raise RoughError(
            f"the decision {shown(name)} has only one class, "
            f"{shown(classes[0])}, so there is nothing "
            "to tell apart; add rows of another class, or name another column in decision :="
        )
