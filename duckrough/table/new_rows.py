"""New rows, read as the source was: cells by the source's types, and codes by their values."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, listed, shown
from duckrough.runtime.lazy import pc
from duckrough.sql import scratch
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.cell_text import PLAIN_NUMBER, TRUTHS
from duckrough.table.columns import MISSING_CODE, Column
from duckrough.table.decision import ClassDecision
from duckrough.table.fit import Fit
from duckrough.table.source import Source

ABSENT = (
    "new has no column {}, which the source has; "
    "add or rename it in a view, or leave it out with exclude :="
)
_FLOATS = {"FLOAT": pa.float32(), "DOUBLE": pa.float64()}


def read_like(fit: Fit, types: Mapping[str, str], new: Source) -> Source:
    """`types` are those of the fitted source. A column that `new` lacks is passed over."""
    read: dict[str, Column] = {}
    for attribute in fit.attributes:
        if (column := new.find(attribute.name)) is not None:
            fitted = Column(attribute.name, types[attribute.name], column.cells[:0])
            read[column.name] = _attribute_like(attribute, fitted, read.get(column.name, column))
    if isinstance(fit.decision, ClassDecision) and (column := new.find(fit.decision.name)):
        fitted = Column(column.name, types[fit.decision.name], column.cells[:0])
        read[column.name] = in_words_of(
            fitted, fit.decision.vocabulary.words, column, is_class=True
        )
    return Source([read.get(column.name, column) for column in new.columns], new.population)


def in_words_of(fitted: Column, known: pa.Array, column: Column, is_class: bool = False) -> Column:
    """The column with each category spelled as the known one that has the same value."""
    if fitted.kind == "temporal":
        return _as_moments(fitted, column) if column.kind in ("text", "temporal") else column
    codes, words, _ = column.written_categories
    # A float has lost its spelling, so even a known word may have been another.
    is_float = column.kind == "number" and not pa.types.is_integer(column.cells.type)
    is_settled = pc.is_in(words, known).true_count == len(words)
    if is_settled and not (is_float and _is_text(fitted)):
        return column
    speller = _Speller(fitted, known.to_pylist(), column, is_class, is_float)
    spelled = pa.array(map(speller.spelled, words.to_pylist()), words.type)
    if spelled.equals(words):
        return column
    return Column(column.name, "VARCHAR", spelled.take(pa.array(codes, mask=codes == MISSING_CODE)))


class _Speller:
    def __init__(
        self, fitted: Column, known: list[str], column: Column, is_class: bool, is_float: bool
    ) -> None:
        self._fitted, self._known, self._column = fitted, set(known), column
        self._is_float = is_float
        self._by_value: dict[Decimal | str | None, list[str]] = {}
        for word in known:
            self._by_value.setdefault(_value(word), []).append(word)
        if fitted.sql_type == "BOOLEAN":
            self._by_value |= {Decimal(1): ["true"], Decimal(0): ["false"]}
        # Between texts, 1.10 is not 1.1 and F is not No, unless the source has only such values.
        self._is_typed = not (_is_text(fitted) and _is_text(column))
        self._has_only_truths = self._by_value.keys() <= {"true", "false"}
        self._has_only_numbers = is_class and all(
            isinstance(key, Decimal) for key in self._by_value
        )

    def spelled(self, word: str) -> str:
        value = _value(word)
        if value is None or (word in self._known and not self._is_float):
            return word
        by_value = self._has_only_truths if isinstance(value, str) else self._has_only_numbers
        if not (self._is_typed or by_value):
            whole = re.sub(r"^(-?\d+)\.0*$", r"\1", word)  # One blank makes floats of codes.
            return whole if whole in self._known else word
        first, *others = self._by_value.get(value) or [self._unseen(word, value)]
        if others and self._is_typed:
            raise RoughError(
                f"the column {shown(self._column.name)} is {self._column.sql_type} in the new "
                f"rows, so {word} may be the source's {shown(first)} or {shown(others[0])}; "
                "load that column as text"
            )
        return word if others else first

    def _unseen(self, word: str, value: Decimal | str) -> str:
        if isinstance(value, str) or not self._is_typed:
            return word
        if self._fitted.sql_type in _FLOATS:
            return repr(float(value))
        return str(int(value)) if value == value.to_integral_value() else word


def _value(word: str) -> Decimal | str | None:
    return Decimal(word) if PLAIN_NUMBER.fullmatch(word) else TRUTHS.get(word.lower())


def _is_text(column: Column) -> bool:
    return column.sql_type.startswith(("VARCHAR", "ENUM"))


def _attribute_like(attribute: Attribute, fitted: Column, column: Column) -> Column:
    if column.cells.null_count == len(column):
        return column
    column = column.marked(attribute.markers)
    if isinstance(attribute, NumericAttribute):
        read = _numbers_like(attribute, fitted, column)
        is_temporal = fitted.kind == "temporal" or attribute.date_format is not None
        # Text that is no number, or no date in the source's format, has its own error.
        is_alike = (
            read.kind == "temporal" or (read.kind == fitted.kind == "text")
            if is_temporal
            else read.kind in ("number", "text") and not read.is_temporal
        )
    else:
        known = attribute.vocabulary.words
        read = in_words_of(fitted, known, column)
        is_alike = _are_alike(fitted, column) or _resembles(fitted, known, read)
    if not (is_alike or _is_blank(read)):
        raise RoughError(
            f"the column {shown(attribute.name)} is {fitted.sql_type} in the source, but "
            f"{column.sql_type} in the new rows, with unlike values; cast or correct it"
        )
    return read


def _is_blank(column: Column) -> bool:
    return not len(column.categories.words)


def _are_alike(fitted: Column, column: Column) -> bool:
    return (
        fitted.sql_type == column.sql_type
        or (_is_text(fitted) and _is_text(column))
        or fitted.kind == column.kind == "number"
    )


def _resembles(fitted: Column, known: pa.Array, column: Column) -> bool:
    """Whether the column has a known category, or numbers where the source has some."""
    words = column.categories.words
    if fitted.sql_type == column.sql_type or pc.is_in(words, known).true_count:
        return True
    return all(any(map(PLAIN_NUMBER.fullmatch, side.to_pylist())) for side in (words, known))


def _numbers_like(attribute: NumericAttribute, fitted: Column, column: Column) -> Column:
    if not _is_text(column):
        return column
    if column.kind != "text":
        column = Column(column.name, "VARCHAR", column.text, markers=column.markers)
    if fitted.kind == "temporal":
        return _as_moments(fitted, column)
    # Where the source has decimal commas 1.250 is over a thousand, but 1.25 cannot be.
    if attribute.date_format or (
        attribute.decimal_mark == "," and column.number_text.with_comma.all()
    ):
        return column
    sql_type = "FLOAT" if fitted.sql_type == "FLOAT" else "DOUBLE"
    with suppress(pa.ArrowInvalid):  # Plain numbers need none of the slower reading of text.
        return Column(column.name, sql_type, column.text.cast(_FLOATS[sql_type]))
    if sql_type == "FLOAT" and not column.is_temporal:  # 0.7 must read as the source's 0.7 did.
        return Column(column.name, sql_type, pa.array(attribute.read(column)).cast(pa.float32()))
    return column


def _as_moments(fitted: Column, column: Column) -> Column:
    """In the fitted type. The column stays as it is if it holds no dates or times."""
    if column.sql_type == fitted.sql_type:
        return column
    codes, words, _ = column.categories
    # DuckDB's cast would take the 01 of 01/02/24 for a year.
    is_iso = pc.match_substring_regex(words, r"^\d\d?[-/.]").true_count == 0
    cast = f"SELECT try_cast(cell AS {fitted.sql_type}) FROM input"
    moments = scratch.query(cast, pa.table({"cell": words}))
    if moments.null_count or not is_iso:
        if not column.holds_date_text:
            return column
        micros = np.rint(column.dates[1] * 1e6).astype("datetime64[us]")
        moments = scratch.query(cast, pa.table({"cell": micros}))
    cells = moments.combine_chunks().take(pa.array(codes, mask=codes == MISSING_CODE))
    return Column(column.name, fitted.sql_type, cells)


def refuse_absent_columns(names: list[str], new: Source, message: str = ABSENT) -> None:
    absent = [shown(name) for name in dict.fromkeys(names) if new.find(name) is None]
    if absent:
        raise RoughError(message.format(listed(absent)))
