"""Which column is the decision, and how its cells are read."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from duckrough.errors import RoughError, UnreadableColumn, shown
from duckrough.options import DECISION_NAMES, MISSING_MARKERS, Options
from duckrough.runtime.arrays import Array
from duckrough.table.cell_text import GAPS
from duckrough.table.columns import MISSING_CODE, Categories, Column
from duckrough.table.markers import stated_markers
from duckrough.table.source import Source
from duckrough.table.target import Classes, Numbers
from duckrough.table.vocabulary import Vocabulary

MAX_CLASSES = 1000  # Memory grows with objects times classes.
FEWEST_TO_JUDGE = 20  # Below this many rows, distinct values say nothing about a column.
NO_CLASS = ("", "?")  # The markers of a missing value that never name a class.
USE_SELECT = "use rough_select, which also takes a number"

# The names under which pandas and R save an index.
_SAVED_INDEX = re.compile(r"__index_level_\d+__|unnamed: 0(\.\d+)*|level_0|row[._]?names|\.\.\.1")
_ID_AS_A_WORD = re.compile(r"(?i:.*[ .-]id|id[ ._-].+)|.*[a-z0-9](ID|Id)|(id|ID)[A-Z][a-z].*")
_MEMBERS = "account|client|customer|device|household|member|participant|patient|person|subject|user"
_MEMBER_NAME = re.compile(rf"(?i)({_MEMBERS})[ ._]?(id|key|no|number)?")


def names_identifier(name: str) -> bool:
    """Also as in CustomerID, orderId, Order ID and id_client."""
    return is_identifier_name(name) or _ID_AS_A_WORD.fullmatch(name) is not None


def names_members(name: str) -> bool:
    return names_identifier(name) or _MEMBER_NAME.fullmatch(name) is not None


def is_identifier_name(name: str) -> bool:
    """Tracking does not read these columns, since no release has made one an attribute."""
    name = name.lower()
    return name == "id" or name.endswith("_id") or _SAVED_INDEX.fullmatch(name) is not None


def has_decision_name(column: Column) -> bool:
    return column.name.lower() in DECISION_NAMES


def has_labels(column: Column) -> bool:
    """Whether any cell could name a class. In an empty table any column still may."""
    if column.time_form is not None:
        return False
    if column.kind == "number":
        return not len(column) or not np.isnan(column.numbers()).all()
    return not len(column) or len(column.categories.words) > 0


def find_decision(
    source: Source, options: Options, is_filled: Callable[[Column], bool] = has_labels
) -> tuple[Column, str]:
    """The decision, with any markers that the options state, and why it is the decision."""
    column, reason = _decision_column(source, options, is_filled)
    stated = options.missing_values
    return column if stated is None else column.marked(stated_markers(stated)), reason


def _decision_column(
    source: Source, options: Options, is_filled: Callable[[Column], bool]
) -> tuple[Column, str]:
    weight = options.weight and source.column(options.weight, "weight")
    if options.decision is not None:
        decision = source.column(options.decision, "decision")
        if decision is weight:
            raise RoughError("weight names the decision; name another column in one of them")
        return decision, "named in decision :="
    if source.population is not None:
        return source.column(source.population.decision, "decision"), "guessed in SQL"
    columns = [column for column in source.columns if column is not weight]
    named = list(filter(has_decision_name, columns))
    if len(named) == 1:
        return named[0], "its name"
    for column in reversed(columns):
        if not column.is_temporal and not names_identifier(column.name) and is_filled(column):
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
    markers: tuple[str, ...] | None = None  # If `missing_values` has stated them.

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
        markers = self.markers or (MISSING_MARKERS if self.among_numbers else NO_CLASS)
        if self.among_numbers and column.kind == "text":  # A dash is missing, unless it is a class.
            classes = self.vocabulary.words.to_pylist()
            markers += tuple(set(GAPS).difference(map(str.lower, classes)))
        return column.categories_for(self.vocabulary.words, markers)


@dataclass(frozen=True)
class NumberDecision:
    name: str
    decimal_mark: str | None = None
    unit: str = ""
    markers: tuple[str, ...] = MISSING_MARKERS

    def read(self, column: Column) -> Numbers:
        column = column.marked(self.markers)
        if column.kind == "text":
            column.number_text.later_unit(self.unit)
        return Numbers(column.numbers(0, self.decimal_mark))

    def absent(self, size: int) -> Numbers:
        return Numbers(np.full(size, np.nan))

    def known_rows(self, column: Column) -> Array:
        return np.flatnonzero(self.read(column).is_known)

    def extended(self, column: Column) -> "NumberDecision":
        if self.decimal_mark is not None or column.kind != "text":
            return self
        return replace(self, decimal_mark=column.marked(self.markers).number_text.decimal_mark)


Decision: TypeAlias = ClassDecision | NumberDecision


def unreadable_numbers(column: Column) -> UnreadableColumn | None:
    """What is wrong with a decision that is plainly meant as numbers."""
    if column.kind != "text":
        return None
    try:
        if column.number_text.all_numbers:
            column.numbers()
        else:
            column.number_text.refuse_near_miss()
    except UnreadableColumn as error:
        way_out = "read the decision as classes with decision_kind := 'class'"
        return UnreadableColumn(error.column, error.problem, error.remedy, way_out)
    return None


def new_decision(column: Column, kind: str | None) -> Decision:
    if kind != "number":
        among_numbers = not column.has_words or column.number_text.all_numbers
        stated = None if column.markers == MISSING_MARKERS else column.markers
        return ClassDecision(column.name, among_numbers, markers=stated)
    if column.kind != "number" and not (column.kind == "text" and column.number_text.all_numbers):
        raise unreadable_numbers(column) or RoughError(
            f"the decision {shown(column.name)} does not hold numbers; "
            "drop decision_kind := 'number', or name another column in decision :="
        )
    return NumberDecision(column.name, unit=column.unit, markers=column.markers)


def refuse_many_classes(
    name: str, classes: int, objects: int, about: str = "", as_number: str = ""
) -> None:
    """`as_number` is how to have a decision of numbers read as one."""
    if objects >= FEWEST_TO_JUDGE and classes > min(objects / 2, MAX_CLASSES):
        fewer = f"bin it in a view, or {as_number}" if as_number else "or merge classes in a view"
        raise RoughError(
            f"the decision {shown(name)} has {about}{classes:,} classes for {objects:,} objects, "
            "so it looks continuous or like an identifier; "
            f"name the class column in decision :=, {fewer}"
        )
