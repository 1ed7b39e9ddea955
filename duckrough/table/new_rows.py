"""New rows, read as the source was: cells by the source's types, and codes by their values."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa

from duckrough.errors import RoughError, listed, shown
from duckrough.runtime.lazy import pc
from duckrough.sql import scratch
from duckrough.table.attributes import Attribute, NumericAttribute
from duckrough.table.cell_text import PLAIN_NUMBER, TRUTHS, matching
from duckrough.table.columns import Column, kind_of
from duckrough.table.decision import ClassDecision
from duckrough.table.fit import Fit
from duckrough.table.source import Source

ABSENT = (
    "new has no column {}, which the source has; "
    "add or rename it in a view, or leave it out with exclude :="
)
_FLOATS = {"FLOAT": pa.float32(), "DOUBLE": pa.float64()}
_TEXTS = ("VARCHAR", "ENUM")


def refuse_absent_columns(names: list[str], new: Source, message: str = ABSENT) -> None:
    absent = [shown(name) for name in dict.fromkeys(names) if new.find(name) is None]
    if absent:
        raise RoughError(message.format(listed(absent)))


def read_like(fit: Fit, types: Mapping[str, str], new: Source) -> Source:
    """`types` are those of the fitted source. A column that `new` lacks is passed over."""
    read, decision = {column.name: column for column in new.columns}, fit.decision
    for attribute in fit.attributes:
        if (column := new.find(attribute.name)) is not None:
            read[column.name] = _like(attribute, types[attribute.name], read[column.name])
    if isinstance(decision, ClassDecision) and (column := new.find(decision.name)):
        known = decision.vocabulary.words
        read[column.name] = in_words_of(types[decision.name], known, column, is_class=True)
    return Source(list(read.values()), new.population)


def _like(attribute: Attribute, sql_type: str, column: Column) -> Column:
    if column.cells.null_count == len(column):
        return column
    column, kind = column.marked(attribute.markers), kind_of(sql_type)
    if isinstance(attribute, NumericAttribute):
        read = _numbers_like(attribute, sql_type, column)
        # Text that is no number, or no date in the source's format, has its own error.
        if kind == "temporal" or attribute.date_format is not None:
            is_alike = read.kind == "temporal" or read.kind == kind == "text"
        else:
            is_alike = read.kind in ("number", "text") and not read.is_temporal
    else:
        read = in_words_of(sql_type, attribute.vocabulary.words, column)
        is_alike = (
            sql_type in (column.sql_type, read.sql_type)
            or (sql_type.startswith(_TEXTS) and column.sql_type.startswith(_TEXTS))
            or kind == column.kind == "number"
            or _resemble(read.categories.words, attribute.vocabulary.words)
        )
    if not is_alike and len(read.categories.words):
        raise RoughError(
            f"the column {shown(attribute.name)} is {sql_type} in the source, but "
            f"{column.sql_type} in the new rows, with unlike values; cast or correct it"
        )
    return read


def _resemble(words: pa.Array, known: pa.Array) -> bool:
    """Whether they share a word, or both have numbers."""
    have_numbers = (any(map(PLAIN_NUMBER.fullmatch, side.to_pylist())) for side in (words, known))
    return bool(pc.is_in(words, known).true_count) or all(have_numbers)


def _numbers_like(attribute: NumericAttribute, sql_type: str, column: Column) -> Column:
    if not column.sql_type.startswith(_TEXTS):
        return column
    if column.kind != "text":
        column = Column(column.name, "VARCHAR", column.text, markers=column.markers)
    if kind_of(sql_type) == "temporal":
        return _as_moments(sql_type, column)
    # Where the source has decimal commas 1.250 is over a thousand, but 1.25 cannot be.
    has_commas = attribute.decimal_mark == "," and column.number_text.with_comma.all()
    if attribute.date_format or has_commas:
        return column
    sql_type = "FLOAT" if sql_type == "FLOAT" else "DOUBLE"
    with suppress(pa.ArrowInvalid):  # Plain numbers need none of the slower reading of text.
        return Column(column.name, sql_type, column.text.cast(_FLOATS[sql_type]))
    if sql_type == "FLOAT" and not column.is_temporal:  # 0.7 must read as the source's 0.7 did.
        return Column(column.name, sql_type, pa.array(attribute.read(column)).cast(pa.float32()))
    return column


def _as_moments(sql_type: str, column: Column) -> Column:
    """In that type. The column stays as it is if it holds no dates or times."""
    if column.sql_type == sql_type or column.kind not in ("text", "temporal"):
        return column
    words, cast = column.categories.words, f"SELECT try_cast(cell AS {sql_type}) FROM input"
    moments = scratch.query(cast, pa.table({"cell": words}))
    # DuckDB's cast would take the 01 of 01/02/24 for a year.
    if moments.null_count or matching(words, r"^\d\d?[-/.]").any():
        if not column.holds_date_text:
            return column
        seconds = column.date_text.readings[column.date_text.format]
        moments = scratch.query(cast, pa.table({"cell": np.rint(seconds * 1e6).astype("M8[us]")}))
    return Column(column.name, sql_type, column.categories.cells(moments.combine_chunks()))


def in_words_of(sql_type: str, known: pa.Array, column: Column, is_class: bool = False) -> Column:
    """The column with each category spelled as the known one that has the same value."""
    if kind_of(sql_type) == "temporal":
        return _as_moments(sql_type, column)
    words = column.written_categories.words
    # A float has lost its spelling, so even a word that a source of text knows may be another.
    is_float = column.kind == "number" and not pa.types.is_integer(column.cells.type)
    is_known = pc.is_in(words, known).to_pylist()
    if all(is_known) and not (is_float and sql_type.startswith(_TEXTS)):
        return column
    respell = _respelling(sql_type, known.to_pylist(), column, is_class)
    each = zip(words.to_pylist(), is_known, strict=True)
    spelled = pa.array(
        (word if stays and not is_float else respell(word) for word, stays in each), words.type
    )
    if spelled.equals(words):
        return column
    return Column(column.name, "VARCHAR", column.written_categories.cells(spelled))


def _respelling(
    sql_type: str, known: list[str], column: Column, is_class: bool
) -> Callable[[str], str]:
    by_value: dict[Decimal | str | None, list[str]] = {}
    for word in known:
        by_value.setdefault(_value(word), []).append(word)
    if sql_type == "BOOLEAN":
        by_value |= {Decimal(1): ["true"], Decimal(0): ["false"]}
    # Between texts, 1.10 is not 1.1 and F is not No, unless the source has only such values.
    are_texts = sql_type.startswith(_TEXTS) and column.sql_type.startswith(_TEXTS)
    has_only_truths = by_value.keys() <= {"true", "false"}
    has_only_numbers = is_class and all(isinstance(key, Decimal) for key in by_value)

    def respell(word: str) -> str:
        if (value := _value(word)) is None:
            return word
        alike = by_value.get(value, [])
        if are_texts and (has_only_truths if isinstance(value, str) else has_only_numbers):
            return alike[0] if len(alike) == 1 else word
        if are_texts:  # One blank cell makes pandas save the code 2 as 2.0.
            whole = re.sub(r"^(-?\d+)\.0*$", r"\1", word)
            return whole if whole in alike else word
        if len(alike) > 1:
            raise RoughError(
                f"the column {shown(column.name)} is {column.sql_type} in the new rows, so {word} "
                f"may be the source's {shown(alike[0])} or {shown(alike[1])}; "
                "load that column as text"
            )
        if alike or isinstance(value, str):
            return next(iter(alike), word)
        if sql_type in _FLOATS:  # An unseen number is spelled as the source's type would have it.
            return repr(float(value))
        return str(int(value)) if value == value.to_integral_value() else word

    return respell


def _value(word: str) -> Decimal | str | None:
    return Decimal(word) if PLAIN_NUMBER.fullmatch(word) else TRUTHS.get(word.lower())
