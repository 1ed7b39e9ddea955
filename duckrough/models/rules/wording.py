"""Writes comparisons as plain SQL that reads a column's cells just as the fit did.

The SQL is as simple as the column's own cells allow: it guards against NaN, or names a marker such
as '?', only if the column has one.
"""

import re
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa

from duckrough.models.rules.cuts import EXACT, Units
from duckrough.models.rules.rule import Comparison
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.sql import scratch
from duckrough.sql.names import identifier, literal
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.columns import Column
from duckrough.table.date_text import seconds_sql
from duckrough.table.number_text import LEDGER_NEGATIVE

# A decimal literal with no more digits than this becomes the nearest float in any DuckDB.
_SAFE_DIGITS = {"FLOAT": 7, "DOUBLE": 15}
_FIRST_DATE, _LAST_DATE = -62135596800, 253402300799  # The years 1 and 9999.


@cache
def _keywords() -> frozenset[str]:
    statement = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    return frozenset(scratch.query(statement, pa.table({"cell": [0]})).to_pylist())


def _name(column: Column) -> str:
    name = column.name
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if is_plain else identifier(name)


def _text(word: str) -> str:
    return literal(word).replace("\0", "' || chr(0) || '")


def _has_lookalikes(words: pa.Array) -> bool:
    statement = "SELECT count(DISTINCT lower(strip_accents(word))) < count(*) FROM input"
    return bool(scratch.query(statement, pa.table({"word": words}))[0].as_py())


class CategoryWording:
    """A category is listed in each of its spellings, such as 'red' and 'red '."""

    def __init__(self, column: Column, codes: Array) -> None:
        self._name = self._operand = _name(column)
        is_bare = pa.types.is_integer(column.cells.type) or column.sql_type == "BOOLEAN"
        if not is_bare and column.kind not in ("text", "category"):
            self._operand += "::VARCHAR"
        written = column.text.dictionary_encode()
        code_of_word = np.empty(len(written.dictionary) + 1)
        code_of_word[written.indices.fill_null(-1).to_numpy()] = codes
        order = pc.sort_indices(written.dictionary).to_numpy()
        self._words, self._codes = written.dictionary.take(order), code_of_word[order]
        self._write = str if is_bare else _text
        # The column may have a collation, which takes words for equal that the fit tells apart.
        if column.kind == "text" and _has_lookalikes(self._words):
            self._operand += ' COLLATE "binary"'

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
        words = [self._write(word) for word in self._words.filter(chosen).to_pylist()]
        if len(words) == 1:
            return f"{self._operand} {for_one} {words[0]}"
        return f"{self._operand} {for_several} ({', '.join(words)})"


class NumberWording:
    def __init__(self, column: Column, attribute: NumericAttribute, numbers: Array) -> None:
        self._column, self._attribute, self._numbers = column, attribute, numbers
        self._name = _name(column)

    def sql(self, comparison: Comparison) -> str:
        tested = self._parsed_text if self._column.kind == "text" else self._name
        if comparison.has_cut:
            operand, cut = self._sides(comparison.cut)
            guard = f" AND isfinite({tested})" if self._has_non_finite else ""
            return f"{operand} {comparison.operator} {cut}{guard}"
        if comparison.operator == "missing":
            return (
                f"isfinite({tested}) IS NOT TRUE" if self._has_non_finite else f"{tested} IS NULL"
            )
        return f"isfinite({tested})" if self._has_non_finite else f"{tested} IS NOT NULL"

    def _sides(self, cut: float) -> tuple[str, str]:
        column, name, offset = self._column, self._name, self._attribute.offset
        if column.kind == "text":
            return self._parsed_text, _float(cut, "DOUBLE")
        if column.sql_type in _SAFE_DIGITS:
            return name, _float(cut, column.sql_type)
        if column.kind == "temporal":
            is_date = Units(column.sql_type, 0).is_calendar and _FIRST_DATE <= cut <= _LAST_DATE
            if is_date and cut % 1 == 0:
                return name, _date(cut, column.sql_type)
            return f"epoch({name})", _float(cut, "DOUBLE")
        if self._floats_are_exact:
            return name, f"{EXACT.add(Decimal(repr(cut)), offset).normalize(EXACT):f}"
        # The fit saw these numbers rounded, and only a cast through text rounds them alike.
        shifted = f"({name} - {offset})" if offset else name
        return f"{shifted}::VARCHAR::DOUBLE", _float(cut, "DOUBLE")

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
    def _parsed_text(self) -> str:
        if self._column.holds_date_text:
            return seconds_sql(self._name, self._column.dates[0])
        words = self._column.text.filter(~np.isnan(self._numbers)).unique().to_pylist()
        odd = set("".join(words)) - set("0123456789+-eE()")
        changed = {self._attribute.decimal_mark or ".": ".", "−": "-"}
        replaced = sorted(mark for mark in odd & changed.keys() if mark != ".")
        # `translate` deletes the characters that have no partner: spaces and marks of thousands.
        marks = "".join(replaced + sorted(odd - changed.keys()))
        partners = "".join(changed[mark] for mark in replaced)
        cell = f"translate({self._name}, {_text(marks)}, '{partners}')" if marks else self._name
        if any(word.rstrip().endswith((")", "-", "−")) for word in words):
            cell = rf"regexp_replace({cell}, '{LEDGER_NEGATIVE}', '-\1')"
        return f"TRY_CAST({cell} AS DOUBLE)"

    @lazy_property
    def _has_non_finite(self) -> bool:
        """Whether SQL would see a number, such as NaN, in a cell that is missing to the fit."""
        missing = self._column.cells.filter(np.isnan(self._numbers)).drop_null()
        if self._column.kind == "text":
            return bool(pc.match_substring_regex(missing, r"(?i)nan|inf|\d").true_count)
        return len(missing) > 0


def _float(cut: float, sql_type: str) -> str:
    shortest = Decimal(str(np.float32(cut) if sql_type == "FLOAT" else cut)) + 0
    plain = f"{shortest.normalize():f}"
    if len(plain.lstrip("-0").replace(".", "")) <= _SAFE_DIGITS[sql_type]:
        return plain
    return repr(cut) if "e" in repr(cut) else f"{cut!r}e0"


def _date(cut: float, sql_type: str) -> str:
    day, time = str(np.datetime64(int(cut), "s")).split("T")
    if sql_type.endswith("ZONE"):
        return f"TIMESTAMPTZ '{day} {time}+00'"
    return f"DATE '{day}'" if time == "00:00:00" else f"TIMESTAMP '{day} {time}'"


def wording(column: Column, attribute: Attribute) -> CategoryWording | NumberWording:
    cells = attribute.read(column)
    if isinstance(attribute, NumericAttribute):
        return NumberWording(column, attribute, cells)
    return CategoryWording(column, cells)
