"""Writes comparisons as plain SQL that reads a column's cells just as the fit did.

The SQL is as simple as the column's own cells allow: it guards against NaN, or names a marker such
as '?', only if the column has one. A `Phrase`, which is for later rows, always does.
"""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa

from duckrough.conditions.dialects import dialect
from duckrough.conditions.phrase import Phrase, Reading
from duckrough.conditions.rounding import EXACT, Units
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
from duckrough.errors import shown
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
from duckrough.table.columns import Column
from duckrough.table.date_text import moment_sql

_FIRST_DATE, _LAST_DATE = -62135596800, 253402300799  # The years 1 and 9999.


class CategoryWording:
    """A category is listed in each of its spellings, such as 'red' and 'red '."""

    def __init__(self, column: Column, codes: Array) -> None:
        written = column.text.dictionary_encode()
        code_of_word = np.empty(len(written.dictionary) + 1)
        code_of_word[written.indices.fill_null(-1).to_numpy()] = codes
        order = pc.sort_indices(written.dictionary).to_numpy()
        self._words, self._codes = written.dictionary.take(order), code_of_word[order]
        suffix, self._write = typed_values(column, self._words)
        self._column, self._name, self._suffix = column, name_sql(column.name), suffix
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

    def phrase(self, comparison: Comparison) -> Phrase:
        column, operator, sql = self._column, comparison.operator, self.sql(comparison)
        made = partial(Phrase, column.name, column.sql_type, operator)
        words = self._words.filter(np.isin(self._codes, comparison.codes)).to_pylist()
        if column.kind == "text" or column.sql_type.startswith("ENUM"):
            return self._text_phrase(comparison, words)
        if column.sql_type == "BOOLEAN":
            return made(sql, "truth", tuple(words))
        if column.sql_type in ("UUID", "DATE"):
            return made(sql, "words", tuple(words), ("infinity", "-infinity"))
        if column.kind != "number":
            return made(sql, "other", (f"its categories are of type {shown(column.sql_type)}",))
        if operator != "in":
            is_finite = f"isfinite({self._name})"
            sql = f"{is_finite} IS NOT TRUE" if operator == "missing" else f"{sql} AND {is_finite}"
        numbers = [Decimal(word).normalize(EXACT) for word in words]
        digits = 0 if column.sql_type == "FLOAT" else SAFE_DIGITS["DOUBLE"]
        if any(
            len(number.as_tuple().digits) > digits
            and (number != number.to_integral_value() or abs(number) > 2 ** (53 if digits else 24))
            for number in numbers
        ):
            return made(sql, "other", ("its codes are numbers that each database rounds its way",))
        return made(sql, "number", tuple(f"{number:f}" for number in numbers))

    def _text_phrase(self, comparison: Comparison, spellings: list[str]) -> Phrase:
        column, operator = self._column, comparison.operator
        words = sorted({word.strip(" ") for word in spellings} | set(map(str.strip, spellings)))
        blanks = (word.strip(" ").lower() for word in self._words.to_pylist())
        markers = sorted(
            {word for word in blanks if word.strip() in MISSING_MARKERS}.union(MISSING_MARKERS)
        )
        cell = f"trim({self._name}{self._suffix if column.kind == 'text' else '::VARCHAR'})"
        is_present = f"lower({cell}) NOT IN ({', '.join(map(text_sql, markers))})"
        listed = ", ".join(map(text_sql, words))
        sql = {
            "in": f"{cell} = {listed}" if len(words) == 1 else f"{cell} IN ({listed})",
            "not in": f"{cell} NOT IN ({listed}) AND {is_present}",
            "missing": f"({is_present}) IS NOT TRUE",
            "present": is_present,
        }[operator]
        return Phrase(
            column.name, column.sql_type, operator, sql, "words", tuple(words), tuple(markers)
        )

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
        return self._guarded(comparison, self._has_non_finite)

    def phrase(self, comparison: Comparison) -> Phrase:
        column, operator, cut = self._column, comparison.operator, comparison.cut
        is_calendar = Units(column.sql_type, 0).is_calendar
        may_be_infinite = column.kind != "temporal" or is_calendar or self._has_non_finite
        sql = self._guarded(comparison, may_be_infinite)
        made = partial(Phrase, column.name, column.sql_type)

        def refused(cause: str) -> Phrase:
            return made(operator, sql, "other", (cause,))

        if column.holds_date_text:
            return refused("it holds dates as text")
        if column.kind == "text":
            steps, has_last_sign = self._text_steps
            if self._zeros or has_last_sign or ("(", "-") in steps:
                return refused("it writes a zero or a negative amount as accountants do")
            return made(operator, sql, "number text", (repr(cut),), (), tuple(steps))
        if column.kind == "temporal":
            if not (is_calendar and _FIRST_DATE <= cut < _LAST_DATE):
                return refused(f"its type is {column.sql_type}")
            # Before or from a moment: only that holds in text too, with or without a fraction.
            step = "D" if column.sql_type == "DATE" else "us"
            exact = np.datetime64(round(cut * 1e6), "us")
            first = exact.astype(f"M8[{step}]")
            first += int(operator in ("<=", ">") or first < exact)
            text = str(first).replace("T", " ").removesuffix(".000000").removesuffix(" 00:00:00")
            if comparison.has_cut:
                operator = "<" if comparison.is_upper_bound else ">="
            return made(operator, sql, "moment", (text,))
        if column.sql_type == "FLOAT":
            # Half way to the next FLOAT, the cut holds however the other database widens one.
            beyond = np.float32(np.inf if operator in ("<=", ">") else -np.inf)
            cut = cut / 2 + float(np.nextafter(np.float32(cut), beyond)) / 2
        if column.sql_type in SAFE_DIGITS:
            return made(operator, sql, "number", (repr(cut),))
        if not self._floats_are_exact:
            return refused("its numbers have more digits than a float keeps")
        return made(operator, sql, "number", (self._sides(cut)[1],))

    def _guarded(self, comparison: Comparison, may_be_infinite: bool) -> str:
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
        self._column, self._part = column, cast(Reading, attribute.part)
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

    def phrase(self, comparison: Comparison) -> Phrase:
        column = self._column
        made = partial(Phrase, column.name, column.sql_type, comparison.operator)
        if column.kind != "temporal":
            return made(self.sql(comparison), "other", ("it holds dates or times as text",))
        return made(self.sql(comparison), self._part, (f"{comparison.cut:g}",))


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
