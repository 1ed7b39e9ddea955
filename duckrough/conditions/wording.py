"""Comparisons for people to read: DuckDB's SQL, as plain as a source's own cells allow.

It guards against NaN, or names a marker such as '?', only if the column has one.
"""

import numpy as np
import pyarrow as pa

from duckrough.conditions.readers import Number, NumberReader
from duckrough.conditions.rule import Comparison
from duckrough.conditions.syntax import DuckDB
from duckrough.conditions.values import SAFE_DIGITS, among, name_sql, text_sql, typed_values
from duckrough.options import MISSING_MARKERS
from duckrough.runtime.arrays import Array
from duckrough.runtime.lazy import lazy_property, pc
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.cell_text import TRAILING_MINUS, matching, number_steps, replaced, unit_steps
from duckrough.table.columns import Column
from duckrough.table.number_times import DAY


class CategoryWording:
    """A category is listed in each of its spellings, such as 'red' and 'red '."""

    def __init__(self, column: Column, codes: Array) -> None:
        # A UNION whose member is NULL is not NULL itself.
        text = column.text.fill_null("NULL") if column.sql_type.startswith("UNION") else column.text
        self._words = text.unique().drop_null().sort()
        self._codes = codes[pc.index_in(self._words, text).to_numpy()]
        self._cell = name_sql(column.name)
        self._operand, self._write = typed_values(column.name, column.sql_type, self._words)

    def sql(self, comparison: Comparison) -> str:
        listed, markers = np.isin(self._codes, comparison.codes), np.isnan(self._codes)
        if comparison.operator == "in":
            return self._among(listed)
        if comparison.operator == "missing":
            is_null = f"{self._cell} IS NULL"
            return f"({is_null} OR {self._among(markers)})" if markers.any() else is_null
        if not (listed | markers).any():
            return f"{self._cell} IS NOT NULL"
        return self._among(listed | markers, is_negated=True)

    def _among(self, chosen: Array, is_negated: bool = False) -> str:
        words = self._words.filter(chosen).to_pylist()
        return among(self._operand, map(self._write, words), is_negated)


class NumberWording(NumberReader):
    def __init__(self, column: Column, attribute: NumericAttribute) -> None:
        super().__init__(DuckDB(), attribute, column.sql_type, {})
        self._column, fills = column, self.fills
        self.may_be_infinite, self.fills = False, []
        if self.kind != "text":
            numbers = column.marked(MISSING_MARKERS).numbers()
            self.may_be_infinite = int(np.isnan(numbers).sum()) > column.cells.null_count
            self.may_have_hour_24 = DAY in numbers
            self.fills = [fill for fill in fills if self.kind == "temporal" or fill in numbers]

    @property
    def word(self) -> str:
        padding = self._column.padding
        is_tidy = not padding and self.attribute.markers == MISSING_MARKERS
        return self.cell if is_tidy else self.syntax.trimmed(self.cell, padding)

    @lazy_property
    def needs_cast(self) -> bool:
        """Whether two cells may have become one double."""
        column, offset, exact = self._column, self.attribute.offset, SAFE_DIGITS["DOUBLE"]
        scale = column.cells.type.scale if pa.types.is_decimal(column.cells.type) else 0
        is_short = np.nanmax(np.abs(column.numbers(offset))) < 10.0 ** (exact - scale)
        if is_short or self.sql_type in SAFE_DIGITS:
            return False
        digits = pc.utf8_trim(pc.replace_substring(column.text, ".", ""), "-0")
        return bool(offset or pc.max(pc.utf8_length(digits)).as_py() > exact)

    def _from_text(self) -> Number:
        return self._parsed

    @lazy_property
    def _parsed(self) -> Number:
        """With only the steps that change some cell."""
        column, unit, mark = self._column, self.attribute.unit, self.attribute.decimal_mark or "."
        is_missing = np.isnan(column.numbers(0, mark))
        words, missing = (
            column.text.filter(own).unique().drop_null() for own in (~is_missing, is_missing)
        )
        zeros = words.filter(~matching(words, r"\d"))  # Such as `$ -`.
        markers = missing.filter(matching(missing, r"^[^#]*\d"))
        cases = "".join(
            f" WHEN {among(self.cell, map(text_sql, own.sort().to_pylist()))} THEN {value}"
            for own, value in ((markers, "NULL"), (zeros, "'0'"))
            if len(own)
        )
        steps, padding, needed = number_steps(mark), [(item, "") for item in column.padding], []
        for step in dict.fromkeys([*unit_steps(unit), *steps, *padding]):
            before, words = words, replaced(words, [step])
            # A later amount may be the first that is over a thousand.
            if not words.equals(before) or (unit and step == steps[0]):
                needed.append(step)
        cell = self.syntax.replaced(
            f"CASE{cases} ELSE {self.cell} END" if cases else self.cell, needed
        )
        if matching(words, TRAILING_MINUS[0]).any():
            cell = f"regexp_replace({cell}, {', '.join(map(text_sql, TRAILING_MINUS))})"
        value = self.syntax.to_double.format(cell)
        may_be_infinite = bool(matching(missing, "(?i)nan|inf").any())
        return Number(value, f"isfinite({value})" * may_be_infinite)


def wording(column: Column, attribute: Attribute) -> CategoryWording | NumberWording:
    column = column.marked(attribute.markers)
    if isinstance(attribute, NumericAttribute):
        return NumberWording(column, attribute)
    return CategoryWording(column, attribute.read(column))
