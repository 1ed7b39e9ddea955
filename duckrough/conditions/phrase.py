"""A comparison, with all that it takes to write it in SQL once the source is gone."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from duckrough.conditions.rule import Operator

# How the column is read. Only DuckDB reads an `other` as the fit did.
Reading: TypeAlias = Literal[
    "number", "number text", "moment", "isodow", "hour", "month", "words", "truth", "other"
]


@dataclass(frozen=True)
class Phrase:
    """Unlike a rule's condition, it also guards against a NaN or a marker that comes only later."""

    column: str
    sql_type: str
    operator: Operator
    duckdb: str
    reading: Reading
    values: tuple[str, ...] = ()  # The cut, or the listed categories. For `other`, the cause.
    markers: tuple[str, ...] = ()  # The words that mean a missing value, in lower case.
    replacements: tuple[tuple[str, str], ...] = ()  # In turn, they make text a plain number.
