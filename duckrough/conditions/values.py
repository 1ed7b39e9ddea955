"""Names and values of any type, as DuckDB's SQL."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from duckrough.conditions.rounding import Units
from duckrough.errors import RoughError, shown
from duckrough.sql import scratch
from duckrough.sql.names import identifier, literal
from duckrough.table.columns import EXACT, kind_of

# A decimal literal with no more digits than this becomes the nearest float in any DuckDB.
SAFE_DIGITS = {"FLOAT": 7, "DOUBLE": 15}
_FIRST_DATE, _LAST_DATE = -62135596800, 253402300799  # The years 1 and 9999.
# What a terminal would obey: control characters, and those that reverse the text after them.
CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_ARRIVES_CHANGED = r"TIME WITH TIME ZONE|\bVARIANT\b|\bGEOMETRY\b"  # Arrow drops a part of these.


@cache
def _keywords() -> frozenset[str]:
    statement = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    return frozenset(scratch.query(statement, pa.table({"cell": [0]})).to_pylist())


def name_sql(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if is_plain else identifier(name)


def text_sql(word: str, by_number: str = "chr") -> str:
    return re.sub(
        f"[{CONTROLS}]", lambda own: f"' || {by_number}({ord(own[0])}) || '", literal(word)
    )


def among(operand: str, values: Iterable[str], is_negated: bool = False) -> str:
    """That the operand is one of the values, or else that it is none of them."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) == 1:
        return f"{operand} {'<>' if is_negated else '='} {distinct[0]}"
    return f"{operand} {'NOT IN' if is_negated else 'IN'} ({', '.join(distinct)})"


def _has_lookalikes(words: pa.Array, value: str) -> bool:
    """Whether SQL would take two of the words for one `value`."""
    statement = f"SELECT count(DISTINCT {value}) < count(*) FROM input"
    return bool(scratch.query(statement, pa.table({"word": words}))[0].as_py())


def typed_values(name: str, sql_type: str, words: pa.Array) -> tuple[str, Callable[[str], str]]:
    """A column as an operand, and what makes one of its words a value of that operand's type."""
    cell, kind = name_sql(name), kind_of(sql_type)
    if kind == "text":
        # The column may have a collation, which takes words for equal that the fit tells apart.
        collation = ' COLLATE "binary"' * _has_lookalikes(words, "lower(strip_accents(word))")
        return cell + collation, text_sql
    if sql_type == "BOOLEAN":
        return cell, str
    if kind == "category" or sql_type in ("UUID", "BLOB", "BIGNUM", "UHUGEINT"):
        return cell, text_sql
    if sql_type in SAFE_DIGITS:
        return cell, _float_writer(words, sql_type)
    if kind == "number":
        return cell, lambda word: f"{Decimal(word).normalize(EXACT):f}"
    if sql_type == "BIT":
        return cell, _bits
    is_nested = kind == "other"
    bare_type = re.sub(r""""[^"]*"|'[^']*'""", "", sql_type)
    if re.search(_ARRIVES_CHANGED + r"|\bBIT\b|TIME ZONE" * is_nested, bare_type):
        raise RoughError(
            f"no condition can compare the values of {shown(name)}, whose type is "
            f"{shown(sql_type)}; cast it to VARCHAR in a view, or name it in exclude := [...]"
        )
    # To SQL, 30 days are one month.
    if is_nested or (sql_type == "INTERVAL" and _has_lookalikes(words, "word::INTERVAL")):
        return f"{cell}::VARCHAR", text_sql
    prefix = "TIMESTAMPTZ" if sql_type.endswith("ZONE") else sql_type
    return cell, lambda word: f"{prefix} {text_sql(word)}"


def _float_writer(words: pa.Array, sql_type: str) -> Callable[[str], str]:
    kind = np.float32 if sql_type == "FLOAT" else np.float64
    numbers = {word: float(kind(word)) + 0.0 for word in words.to_pylist()}
    finite = {word: number for word, number in numbers.items() if np.isfinite(number)}
    written = {word: float_sql(number, sql_type) for word, number in finite.items()}
    # One DOUBLE in a list makes all its values that, and as a DOUBLE 1.1 is not the FLOAT 1.1.
    if sql_type == "FLOAT" and any("e" in text for text in written.values()):
        written = {word: f"{number:.17e}" for word, number in finite.items()}
    return lambda word: written.get(word, f"'{numbers[word]}'::{sql_type}")


def _bits(word: str) -> str:
    """Arrow carries a BIT as bytes, of which the first counts the bits of padding."""
    (blob,) = scratch.query("SELECT word::BLOB FROM input", pa.table({"word": [word]}))
    padding, *octets = blob.as_py()
    return f"BIT '{''.join(f'{octet:08b}' for octet in octets)[padding:]}'"


def has_long_digits(sql_type: str) -> bool:
    """Whether a type has more digits than a BIGINT, or more decimal ones than a double."""
    return re.match(r"U?HUGEINT|BIGNUM|DECIMAL\((1[6-9]|[23]\d)", sql_type) is not None


def float_sql(number: float | np.floating[Any], sql_type: str = "DOUBLE") -> str:
    """A literal that any database takes for the same float."""
    number = float(number)
    shortest = Decimal(str(np.float32(number) if sql_type == "FLOAT" else number)) + 0
    plain = f"{shortest.normalize():f}"
    if len(plain.lstrip("-0").replace(".", "")) <= SAFE_DIGITS[sql_type]:
        return plain
    return repr(number) if "e" in repr(number) else f"{number!r}e0"


def cut_in_type(cut: float, sql_type: str, offset: int) -> str:
    """A literal that compares with a cell as the cut does with the cell's number, if one does."""
    if sql_type in SAFE_DIGITS:
        is_held = sql_type == "DOUBLE" or float(np.float32(cut)) == cut
        return float_sql(cut, sql_type) if is_held else ""
    if kind_of(sql_type) == "number":
        exact = f"{EXACT.add(Decimal(repr(float(cut))), offset).normalize(EXACT):f}"
        # A longer fraction and a BIGINT would not fit one DECIMAL.
        return exact if abs(cut) < 2**53 and len(exact.partition(".")[2]) <= 18 else ""
    if not (Units(sql_type, 0).is_calendar and _FIRST_DATE <= cut <= _LAST_DATE and cut % 1 == 0):
        return ""
    day, time = str(np.datetime64(int(cut), "s")).split("T")
    if sql_type.endswith("ZONE"):
        return f"TIMESTAMPTZ '{day} {time}+00'"
    return f"DATE '{day}'" if time == "00:00:00" else f"TIMESTAMP '{day} {time}'"
