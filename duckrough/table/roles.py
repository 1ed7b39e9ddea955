"""The role of each column besides the decision, and the reason for it."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, shown
from duckrough.options import Options
from duckrough.runtime.arrays import Array
from duckrough.table.columns import MISSING_CODE, Column, finite_range
from duckrough.table.decision import FEWEST_TO_JUDGE, names_identifier, names_members
from duckrough.table.markers import marker_note
from duckrough.table.source import Source

CONSTANT = "constant"
EMPTY = "wholly missing"
EXCLUDED, UNLISTED = "named in exclude :=", "not named in attributes :="
COPY = "a copy of "
NAMED_IDENTIFIER = "identifier: its name"
TEMPORAL = "temporal; name it in attributes := to use it"
COUNTER = "identifier: consecutive whole numbers"
# Names of a saved index, each with a name beside which it is data instead, as X is beside Y.
_INDEX_NAMES = {"index": "", "rn": "", "X": "Y", "V1": "V2"}
_COUNTER_NAME = re.compile(
    r"(?i:(.*[\W_])?(no|nr|num|number|row|idx|index|obs|record|serial|seq|key|case|#)\.?"
    r"|row.?(n|no|num|number))|.*[a-z](No|Nr|Num|Number|Key|Index)"
)
_SURE = 4  # Standard errors. Chance gives as many about once in 16,000 columns.


@dataclass(frozen=True)
class Role:
    role: Literal["decision", "numeric", "categorical", "ignored"]
    reason: str
    has_calendar: bool = False  # Whether its weekday, hour and month may be attributes.


class RoleRules:
    def __init__(self, source: Source, decision: str, options: Options, to_predict: bool) -> None:
        self._options, self._to_predict = options, to_predict
        self._key = options.key and source.column(options.key, "key").name
        self._weight = options.weight and source.column(options.weight, "weight").name
        self._excluded = set(source.names(options.exclude, "exclude"))
        self._categorical = set(source.names(options.categorical, "categorical"))
        self._listed = set(source.names(options.attributes or (), "attributes"))
        self._guesses = options.attributes is None  # Else no column is left out by a guess.
        self._source, self._unnamed = source, _unnamed_index(source)
        self._missing_is_value = options.missing == "value"
        if decision in self._listed | self._excluded:
            option = "exclude" if decision in self._excluded else "attributes"
            raise RoughError(
                f"{option} names {shown(decision)}, which is the decision; "
                f"take it out of {option}, or name another column in decision :="
            )

    def named_role(self, name: str) -> Role | None:
        """That of a column which the options leave out, so that its cells need not be read."""
        if name == self._key:
            return Role("ignored", "the key")
        if name == self._weight:
            return Role("ignored", "the weight")
        if name in self._excluded:
            return Role("ignored", EXCLUDED)
        if not self._guesses and name not in self._listed:
            return Role("ignored", UNLISTED)
        return None

    def role(self, column: Column) -> Role:
        role = self._role(column)
        note = "" if role.role == "ignored" else marker_note(column, self._options)
        return Role(role.role, role.reason + note)

    def counts_rows(self, column: Column) -> bool:
        """Whether a column of consecutive whole numbers is to be left out as an identifier.

        The exact functions always do so, since it alone would tell all objects apart. But a dose
        from 1 to 200 may well predict, so there it needs a counter's name, or must mostly rise or
        fall from row to row.
        """
        name = column.name
        if not self._to_predict or names_members(name) or _COUNTER_NAME.fullmatch(name):
            return True
        steps = np.diff(column.numbers(column.offset))
        # In shuffled rows half of the steps rise, with a standard error of 1 / sqrt(12 n).
        return bool(abs(np.mean(steps > 0) - 0.5) > _SURE / np.sqrt(12 * len(steps)))

    def _role(self, column: Column) -> Role:
        name = column.name
        if name in self._categorical:
            return self._categorical_role(column, "named in categorical :=")
        if column.kind == "other":
            return Role("ignored", "its type has no distance")
        if self._guesses and names_identifier(name):
            return Role("ignored", NAMED_IDENTIFIER)
        if self._guesses and (name in self._unnamed or _is_named_index(column, self._source)):
            return Role("ignored", "identifier: a saved index")
        if self._guesses and (column.is_temporal or column.time_form):
            return Role("ignored", TEMPORAL)
        if column.kind == "category":
            return self._categorical_role(column, "its type")
        if column.kind == "text":
            return self._text_role(column)
        return self._numeric_role(column, "its type")

    def _text_role(self, column: Column) -> Role:
        if column.is_temporal:
            return self._numeric_role(column, "text that holds dates")
        categories, text = column.categories, column.number_text
        if not column.holds_numbers:
            text.refuse_near_miss()
            is_distinct = 10 * len(categories.words) > 9 * len(column)
            if self._guesses and len(column) >= FEWEST_TO_JUDGE and is_distinct:
                return Role("ignored", "identifier: over 90% of its values are distinct")
            reason = "codes with zeros in front" if text.has_padded_codes else "text"
            return self._categorical_role(column, reason)
        unit = f" with the unit {shown(column.unit)}" if column.unit else ""
        role = self._numeric_role(column, f"text that holds numbers{unit}")
        if role.role == "numeric" and column.looks_like_codes:
            return Role("categorical", "text that holds a few whole numbers, taken for codes")
        return role

    def _categorical_role(self, column: Column, reason: str) -> Role:
        codes, words, _ = column.categories
        if not len(words):
            return Role("ignored", EMPTY)
        if len(words) == 1 and not (self._missing_is_value and (codes == MISSING_CODE).any()):
            return Role("ignored", CONSTANT)
        return Role("categorical", reason)

    def _numeric_role(self, column: Column, reason: str) -> Role:
        low, high = finite_range(column.numbers(column.offset)) if column.offset else column.ends
        if np.isnan(low):
            return Role("ignored", EMPTY)
        if low == high and not (self._missing_is_value and np.isnan(column.numbers()).any()):
            return Role("ignored", CONSTANT)
        if self._guesses and _is_counter(column, high - low) and self.counts_rows(column):
            return Role("ignored", COUNTER)
        return Role("numeric", reason)


def _is_counter(column: Column, span: float) -> bool:
    """Rows without a decision leave holes in a row counter, so they may fill them."""
    if not FEWEST_TO_JUDGE <= len(column) <= span + 1 <= len(column.batches) or column.unit:
        return False
    filled = column.on_rows(None) if span + 1 > len(column) else column
    try:
        numbers = filled.numbers(column.offset)
    except RoughError:
        return False
    numbers = numbers[~np.isnan(numbers)]
    return len(column) <= len(numbers) == np.ptp(numbers) + 1 and are_distinct_wholes(numbers)


def are_distinct_wholes(numbers: Array) -> bool:
    return bool((numbers % 1 == 0).all() and len(np.unique(numbers)) == len(numbers))


def _unnamed_index(source: Source) -> set[str]:
    """The leading columns with a blank in the header, which DuckDB calls column0, column1..."""
    blank = [column for column in source.columns if re.fullmatch(r"column\d+", column.name)]
    numbers = [int(column.name.removeprefix("column")) for column in blank]
    index = blank[: next((at for at, number in enumerate(numbers) if number != at), None)]
    # A file without a header has such names too, and its user may have renamed a few.
    if len(source.columns) - len(blank) <= len(index):
        return set()
    return {column.name for column in index if not pa.types.is_floating(column.cells.type)}


def _is_named_index(column: Column, source: Source) -> bool:
    """Saved row labels, under a name that `reset_index`, `read.csv` or data.table gives."""
    name = re.sub(r"^X\.\d$", "X", column.name)
    if name not in _INDEX_NAMES or source.find(_INDEX_NAMES[name]) is not None:
        return False
    is_long = column.kind == "number" and len(column) >= FEWEST_TO_JUDGE
    return is_long and column.ends[0] >= 0 and are_distinct_wholes(column.numbers())
