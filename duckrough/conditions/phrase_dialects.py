"""Phrases in the SQL of other databases, by sqlglot.

To transpile DuckDB's wording would change answers, some of them silently. So each reading of a
column has a template, into whose tree a user's names and values go as nodes, never as text.
"""

from functools import cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.errors import ErrorLevel, UnsupportedError

from duckrough.conditions.phrase import Phrase
from duckrough.errors import RoughError, shown

TESTED = ("duckdb", "sqlite", "postgres")

_PLAIN_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?\s*$"
# By dialect, where it differs from the first. None of them has a name or a value of the user's.
_OPERANDS = {
    "number": {"": ":x"},
    "truth": {"": ":x"},
    "words": {"": "TRIM(CAST(:x AS TEXT))"},
    "number text": {
        "": "TRY_CAST(:x AS DOUBLE)",
        # Beside a number, SQLite reads text as one only if all of it is. A cast takes any prefix.
        "sqlite": "CASE WHEN CAST(:x AS REAL) = :x THEN CAST(:x AS REAL) END",
        "postgres": f"CASE WHEN :x ~ '{_PLAIN_NUMBER}' THEN CAST(:x AS DOUBLE PRECISION) END",
    },
    "moment": {"": ":x", "sqlite": "REPLACE(:x, 'T', ' ')"},
    "isodow": {
        "": "ISODOW(:x)",
        "sqlite": "(STRFTIME('%w', SUBSTR(:x, 1, 19)) + 6) % 7 + 1",
        "postgres": "EXTRACT(ISODOW FROM :x)",
    },
    "hour": {"": "EXTRACT(HOUR FROM :x)", "sqlite": "STRFTIME('%H', SUBSTR(:x, 1, 19)) + 0"},
    "month": {"": "EXTRACT(MONTH FROM :x)", "sqlite": "STRFTIME('%m', SUBSTR(:x, 1, 19)) + 0"},
}
_CUTS: dict[str, Any] = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE, "=": exp.EQ}


@cache
def _parsed(template: str, dialect: str) -> Any:
    query = "SELECT " + template.replace(":x", "__rough_cell")
    (tree,) = sqlglot.parse_one(query, dialect or "duckdb").expressions
    return tree.transform(lambda node: exp.Placeholder() if _is_slot(node) else node)


def _is_slot(node: Any) -> bool:
    return isinstance(node, exp.Column) and node.name == "__rough_cell"


def _filled(template: str, cell: Any, dialect: str = "") -> Any:
    return _parsed(template, dialect).transform(
        lambda node: cell.copy() if isinstance(node, exp.Placeholder) else node
    )


class Dialect:
    def __init__(self, name: str) -> None:
        if name not in DIALECT_MODULE_NAMES:
            raise RoughError(
                f"there is no dialect {shown(name)}; give one of {', '.join(TESTED)}, "
                "or another that sqlglot has, such as snowflake"
            )
        self._name = name
        self.heading = "" if name in TESTED else f"/* duckrough is not tested on {name} */\n"

    def text(self, word: str) -> str:
        return self._sql(self._word(word))

    def formula(self, template: str, inner: str) -> str:
        """`template` is DuckDB's SQL, with `:x` where `inner`, of this dialect, belongs."""
        tree = _parsed(template, "").copy()
        for bound in tree.find_all(exp.Least, exp.Greatest):  # No argument is ever NULL.
            bound.set("ignore_nulls", False)
        inside = exp.Var(this=inner)
        return self._sql(
            tree.transform(lambda node: inside if isinstance(node, exp.Placeholder) else node)
        )

    def condition(self, phrase: Phrase) -> str:
        try:
            return self._sql(self._condition(phrase))
        except UnsupportedError as error:
            raise RoughError(
                f"{self._name} cannot read the column {shown(phrase.column)} as the model does, "
                f"since {error}; convert it in a view and learn from that, "
                "or leave it out with exclude := [...]"
            ) from None

    def _sql(self, tree: Any) -> str:
        return str(tree.sql(self._name, unsupported_level=ErrorLevel.IMMEDIATE))

    def _word(self, word: str) -> Any:
        if "\0" in word:
            raise RoughError(f"{self._name} cannot hold the NUL in {shown(word)}; remove it")
        return exp.Literal.string(word)

    def _condition(self, phrase: Phrase) -> Any:
        operand, operator = self._operand(phrase), phrase.operator
        present = self._is_present(phrase, operand)
        if operator == "present":
            return present
        if operator == "missing":
            never = exp.case().when(present, exp.convert(1)).else_(exp.convert(0))
            return never.eq(0)
        if operator in _CUTS:
            found = _CUTS[operator](this=operand, expression=self._value(phrase, phrase.values[0]))
            return exp.and_(found, present)
        if not phrase.values:
            return present if operator == "not in" else exp.convert(1).eq(0)
        found = operand.isin(*(self._value(phrase, value) for value in phrase.values))
        return found if operator == "in" else exp.and_(found.not_(), present)

    def _operand(self, phrase: Phrase) -> Any:
        if phrase.reading == "other":
            raise UnsupportedError(phrase.values[0])
        cell: Any = exp.column(phrase.column, quoted=True)
        if self._name == "sqlite":  # It takes an unknown name in double quotes for text.
            cell = exp.Var(this="`" + phrase.column.replace("`", "``") + "`")
        if phrase.sql_type.endswith("ZONE"):
            if self._name == "sqlite":
                raise UnsupportedError("it has no times with a zone")
            cell = exp.paren(exp.AtTimeZone(this=cell, zone=self._word("UTC")))
        for old, new in phrase.replacements:
            cell = exp.func("REPLACE", cell, self._word(old), self._word(new))
        templates = _OPERANDS[phrase.reading]
        dialect = self._name if self._name in templates else ""
        return _filled(templates[dialect], cell, dialect)

    def _is_present(self, phrase: Phrase, operand: Any) -> Any:
        """NULL, or else false, for a missing value."""
        if phrase.reading == "words":
            return exp.Lower(this=operand.copy()).isin(*map(self._word, phrase.markers)).not_()
        if phrase.reading == "number" or (
            phrase.reading == "number text" and self._name != "postgres"
        ):
            return _filled(":x - :x = 0", operand)  # Not so for NaN and the infinities.
        if self._name == "postgres" and phrase.reading == "moment":
            return exp.Anonymous(this="ISFINITE", expressions=[operand.copy()])
        return operand.is_(exp.null()).not_()

    def _value(self, phrase: Phrase, value: str) -> Any:
        if phrase.reading == "truth":
            return exp.convert(value == "true")
        if phrase.reading == "words" or (phrase.reading == "moment" and self._name == "sqlite"):
            return self._word(value)
        if phrase.reading == "moment":
            return exp.cast(self._word(value), "TIMESTAMP" if " " in value else "DATE")
        return exp.Literal(this=value, is_string=False)
