"""Writes comparisons as plain SQL that reads a column's cells just as the fit did.

The SQL is as simple as the column's own cells allow: it guards against NaN, or names a marker such
as '?', only if the column has one. That of `dialects.py`, which is for later rows, always does.
"""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa

from duckrough.conditions.dialects import dialect
from duckrough.conditions.rule import Comparison
from duckrough.conditions.syntax import DuckDB
from duckrough.conditions.values import (
    SAFE_DIGITS,
    date_sql,
    float_sql,
    is_date,
    name_sql,
    text_sql,
    typed_values,
)
from duckrough.options import MISSING_MARKERS
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.cell_text import (
    SIGNS,
    SPACING,
    Replacements,
    mark_steps,
    marked_numbers,
    replaced,
    unit_steps,
)
from duckrough.table.columns import EXACT, Column
from duckrough.table.date_text import moment_sql


class CategoryWording:
    """A category is listed in each of its spellings, such as 'red' and 'red '."""

    def __init__(self, column: Column, codes: Array) -> None:
        text = column.text
        # A UNION whose member is NULL is not NULL itself.
        if column.sql_type.startswith("UNION"):
            text = text.fill_null("NULL")
        written = text.dictionary_encode()
        code_of_word = np.empty(len(written.dictionary) + 1)
        code_of_word[written.indices.fill_null(-1).to_numpy()] = codes
        order = pc.sort_indices(written.dictionary).to_numpy()
        self._words, self._codes = written.dictionary.take(order), code_of_word[order]
        suffix, self._write = typed_values(column, self._words)
        self._name = name_sql(column.name)
        self._operand = self._name + suffix

    def sql(self, comparison: Comparison) -> str:
        listed, markers = np.isin(self._codes, comparison.codes), np.isnan(self._codes)
        if comparison.operator == "in":
            return self._among(listed, "=", "IN")
        if comparison.operator == "missing":
            is_null = f"{self._name} IS NULL"
            return f"({is_null} OR {self._among(markers, '=', 'IN')})" if markers.any() else is_null
        if not (listed | markers).any():
            return f"{self._name} IS NOT NULL"
        return self._among(listed | markers, "<>", "NOT IN")

    def _among(self, chosen: Array, for_one: str, for_several: str) -> str:
        words = list(dict.fromkeys(map(self._write, self._words.filter(chosen).to_pylist())))
        if len(words) == 1:
            return f"{self._operand} {for_one} {words[0]}"
        return f"{self._operand} {for_several} ({', '.join(words)})"


class NumberWording:
    def __init__(self, column: Column, attribute: NumericAttribute, numbers: Array) -> None:
        self._column, self._attribute, self._numbers = column, attribute, numbers
        self._name = name_sql(column.name)
        if column.kind != "text":
            self._name = _without_fills(self._name, column)

    def sql(self, comparison: Comparison) -> str:
        may_be_infinite = self._has_non_finite
        tested = self._parsed_text if self._column.kind == "text" else self._name
        if comparison.has_cut:
            operand, cut = self._sides(comparison.cut)
            guard = f" AND isfinite({tested})" if may_be_infinite else ""
            return f"{operand} {comparison.operator} {cut}{guard}"
        if comparison.operator == "missing":
            return f"isfinite({tested}) IS NOT TRUE" if may_be_infinite else f"{tested} IS NULL"
        return f"isfinite({tested})" if may_be_infinite else f"{tested} IS NOT NULL"

    def _sides(self, cut: float) -> tuple[str, str]:
        column, name, offset = self._column, self._name, self._attribute.offset
        if column.kind == "text":
            return self._parsed_text, float_sql(cut, "DOUBLE")
        if column.sql_type in SAFE_DIGITS:
            return name, float_sql(cut, column.sql_type)
        if column.kind == "temporal":
            if is_date(cut, column.sql_type):
                return name, date_sql(cut, column.sql_type)
            return f"epoch({name})", float_sql(cut, "DOUBLE")
        if self._floats_are_exact:
            return name, f"{EXACT.add(Decimal(repr(cut)), offset).normalize(EXACT):f}"
        # The fit saw these numbers rounded, and only a cast through text rounds them alike.
        shifted = f"({name} - {offset})" if offset else name
        return f"{shifted}::VARCHAR::DOUBLE", float_sql(cut, "DOUBLE")

    @lazy_property
    def _floats_are_exact(self) -> bool:
        """Whether no two numbers of a whole or decimal type can have become one float."""
        column = self._column
        scale = column.cells.type.scale if pa.types.is_decimal(column.cells.type) else 0
        if np.nanmax(np.abs(self._numbers)) * 10.0**scale < 1e15:
            return True
        digits = pc.utf8_trim(pc.replace_substring(column.text, ".", ""), "-0")
        return not self._attribute.offset and pc.max(pc.utf8_length(digits)).as_py() <= 15

    @lazy_property
    def _words(self) -> pa.Array:
        return self._column.text.filter(~np.isnan(self._numbers)).unique()

    @lazy_property
    def _zeros(self) -> list[str]:
        """Such as `$ -`."""
        return sorted(word for word in self._words.to_pylist() if not re.search(r"\d", word))

    @lazy_property
    def _text_steps(self) -> tuple[Replacements, bool]:
        """Those that some cell needs, and whether a minus follows the digits."""
        attribute, words, needed = self._attribute, self._words, []
        marks = mark_steps(attribute.decimal_mark or ".")
        padding = [(item, "") for item in self._column.padding]
        for step in dict.fromkeys(
            [*unit_steps(attribute.unit), *marks, *SPACING, *padding, *SIGNS]
        ):
            before, words = words, replaced(words, [step])
            # A later amount may be the first that is over a thousand.
            if not words.equals(before) or (attribute.unit and step == marks[0]):
                needed.append(step)
        return needed, bool(pc.match_substring_regex(words, ".-$").true_count)

    @lazy_property
    def _parsed_text(self) -> str:
        column, (steps, has_last_sign) = self._column, self._text_steps
        if column.holds_date_text:
            return f"epoch({_moment_in_text(column, self._numbers, column.dates[0])})"
        cell = DuckDB().replaced(_without_markers(column, self._numbers, self._zeros), steps)
        if has_last_sign:
            cell = rf"regexp_replace({cell}, '^(.+)-$', '-\1')"
        return f"TRY_CAST({cell} AS DOUBLE)"

    @lazy_property
    def _has_non_finite(self) -> bool:
        """Whether SQL would see a number, such as NaN, in a cell that is missing to the fit."""
        column = self._column
        if column.kind == "text":
            missing = column.text.filter(np.isnan(self._numbers))
            return bool(pc.match_substring_regex(missing, r"(?i)nan|inf").true_count)
        is_missing = np.isnan(column.marked(MISSING_MARKERS).numbers())
        return len(column.cells.filter(is_missing).drop_null()) > 0


def _without_fills(cell: str, column: Column) -> str:
    for fill in marked_numbers(column.markers, column.sql_type):
        if column.kind == "temporal":
            cell = f"nullif({cell}, {date_sql(fill, column.sql_type)})"
        elif (column.marked(MISSING_MARKERS).numbers() == fill).any():
            written = float_sql(fill, "FLOAT" if column.sql_type == "FLOAT" else "DOUBLE")
            cell = f"nullif({cell}, {written}{'::FLOAT' * (column.sql_type == 'FLOAT')})"
    return cell


def _without_markers(column: Column, numbers: Array, zeros: Sequence[str] = ()) -> str:
    """A cell of text, with NULL for a missing value that has digits, and '0' for the zeros."""
    cell, missing = name_sql(column.name), column.text.filter(np.isnan(numbers)).unique()
    markers = missing.filter(pc.match_substring_regex(missing, r"^[^#]*\d")).sort().to_pylist()
    cases = "".join(
        f" WHEN {cell} IN ({', '.join(map(text_sql, words))}) THEN {value}"
        for words, value in ((markers, "NULL"), (zeros, "'0'"))
        if words
    )
    return f"CASE{cases} ELSE {cell} END" if cases else cell


def _moment_in_text(column: Column, numbers: Array, date_format: str) -> str:
    cell = _without_markers(column, numbers)
    if column.padding:
        cell = DuckDB().trimmed(cell, " " + column.padding)
    return moment_sql(cell, date_format)


class CalendarWording:
    def __init__(self, column: Column, attribute: CalendarAttribute) -> None:
        if attribute.time_form is not None:
            self._operand = dialect("duckdb").number(attribute, column.sql_type)
            return
        if attribute.date_format is not None:
            moment = _moment_in_text(column, attribute.read(column), attribute.date_format)
        else:  # In UTC, whatever the session's time zone.
            moment = DuckDB().moment(_without_fills(name_sql(column.name), column), column.sql_type)
        self._operand = f"{attribute.part}({moment})"

    def sql(self, comparison: Comparison) -> str:
        if comparison.has_cut:
            return f"{self._operand} {comparison.operator} {comparison.cut:g}"
        return f"{self._operand} IS {'NOT ' * (comparison.operator != 'missing')}NULL"


def wording(
    column: Column, attribute: Attribute
) -> CategoryWording | NumberWording | CalendarWording:
    column = column.marked(attribute.markers)
    if isinstance(attribute, CalendarAttribute):
        return CalendarWording(column, attribute)
    cells = attribute.read(column)
    if isinstance(attribute, NumericAttribute):
        return NumberWording(column, attribute, cells)
    return CategoryWording(column, cells)
