"""Writes comparisons as plain SQL that reads a column's cells just as the fit did.

The SQL is as simple as the column's own cells allow: it guards against NaN, or names a marker such
as '?', only if the column has one. A `Phrase`, which is for later rows, always does.
"""

import re
from decimal import Decimal
from functools import partial
from typing import TypeAlias, cast

import numpy as np
import pyarrow as pa

from duckrough.conditions.phrase import Phrase, Reading
from duckrough.conditions.rounding import EXACT, Units
from duckrough.conditions.rule import Comparison
from duckrough.conditions.values import SAFE_DIGITS, float_sql, name_sql, text_sql, typed_values
from duckrough.errors import shown
from duckrough.options import MISSING_MARKERS
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.calendar import CalendarAttribute
from duckrough.table.columns import Column
from duckrough.table.date_text import moment_sql, seconds_sql
from duckrough.table.unit_text import Amounts

_Replacements: TypeAlias = list[tuple[str, str]]
LEDGER_NEGATIVE = r"^\(?([^()]*)[-)]$"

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
            zeros, units, marks, is_ledger = self._text_steps
            if zeros or is_ledger:
                return refused("it writes a zero or a negative amount as accountants do")
            return made(operator, sql, "number text", (repr(cut),), (), (*units, *marks))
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
            is_date = Units(column.sql_type, 0).is_calendar and _FIRST_DATE <= cut <= _LAST_DATE
            if is_date and cut % 1 == 0:
                return name, _date(cut, column.sql_type)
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
    def _text_steps(self) -> tuple[list[str], _Replacements, _Replacements, bool]:
        """The words for 0, such as `$ -`, the units, the marks, and whether (5) or 5- occurs."""
        words = self._column.text.filter(~np.isnan(self._numbers)).unique().to_pylist()
        zeros, units, odd = [], [], set()
        if self._attribute.unit:
            zeros = sorted(word for word in words if not re.search(r"\d", word))
            amounts = Amounts.of(pc.utf8_trim_whitespace(pa.array(words, pa.string())))
            found = {*amounts.before.to_pylist(), *amounts.after.to_pylist()} - {""}
            for unit in sorted(found, key=lambda unit: (-len(unit), unit)):
                units.append((unit, ""))
                words = [word.replace(unit, "") for word in words]
            # A later amount may be the first that is over a thousand.
            odd.add("." if self._attribute.decimal_mark == "," else ",")
        odd |= set("".join(words)) - set("0123456789+-eE()")
        changed = {self._attribute.decimal_mark or ".": ".", "−": "-"}
        marks = [(mark, "") for mark in sorted(odd - changed.keys())]
        marks += [(mark, changed[mark]) for mark in sorted(odd & changed.keys()) if mark != "."]
        return zeros, units, marks, any(word.rstrip().endswith((")", "-", "−")) for word in words)

    @lazy_property
    def _parsed_text(self) -> str:
        if self._column.holds_date_text:
            return seconds_sql(self._name, self._column.dates[0])
        cell, (zeros, units, marks, is_ledger) = self._name, self._text_steps
        if zeros:
            cell = (
                f"CASE WHEN {cell} IN ({', '.join(map(text_sql, zeros))}) THEN '0' ELSE {cell} END"
            )
        for unit, _ in units:
            cell = f"replace({cell}, {text_sql(unit)}, '')"
        if marks:  # `translate` deletes the characters that have no partner, so those come last.
            old, new = map("".join, zip(*sorted(marks, key=lambda pair: not pair[1]), strict=True))
            cell = f"translate({cell}, {text_sql(old)}, '{new}')"
        if is_ledger:
            cell = rf"regexp_replace({cell}, '{LEDGER_NEGATIVE}', '-\1')"
        return f"TRY_CAST({cell} AS DOUBLE)"

    @lazy_property
    def _has_non_finite(self) -> bool:
        """Whether SQL would see a number, such as NaN, in a cell that is missing to the fit."""
        missing = self._column.cells.filter(np.isnan(self._numbers)).drop_null()
        if self._column.kind == "text":
            return bool(pc.match_substring_regex(missing, r"(?i)nan|inf|\d").true_count)
        return len(missing) > 0


class CalendarWording:
    def __init__(self, column: Column, attribute: CalendarAttribute) -> None:
        moment = name_sql(column.name)
        if attribute.date_format is not None:
            moment = moment_sql(moment, attribute.date_format)
        elif column.sql_type.endswith("ZONE"):  # In UTC, whatever the session's time zone.
            moment = f"make_timestamp(epoch_us({moment}))"
        self._column, self._part = column, cast(Reading, attribute.part)
        self._operand = f"{attribute.part}({moment})"

    def sql(self, comparison: Comparison) -> str:
        if comparison.has_cut:
            return f"{self._operand} {comparison.operator} {comparison.cut:g}"
        return f"{self._operand} IS {'NOT ' * (comparison.operator != 'missing')}NULL"

    def phrase(self, comparison: Comparison) -> Phrase:
        column = self._column
        made = partial(Phrase, column.name, column.sql_type, comparison.operator)
        if column.kind == "text":
            return made(self.sql(comparison), "other", ("it holds dates or times as text",))
        return made(self.sql(comparison), self._part, (f"{comparison.cut:g}",))


def _date(cut: float, sql_type: str) -> str:
    day, time = str(np.datetime64(int(cut), "s")).split("T")
    if sql_type.endswith("ZONE"):
        return f"TIMESTAMPTZ '{day} {time}+00'"
    return f"DATE '{day}'" if time == "00:00:00" else f"TIMESTAMP '{day} {time}'"


def wording(
    column: Column, attribute: Attribute
) -> CategoryWording | NumberWording | CalendarWording:
    if isinstance(attribute, CalendarAttribute):
        return CalendarWording(column, attribute)
    cells = attribute.read(column)
    if isinstance(attribute, NumericAttribute):
        return NumberWording(column, attribute, cells)
    return CategoryWording(column, cells)
