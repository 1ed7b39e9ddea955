"""The pieces of a points model as SQL conditions."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np

from duckrough.conditions.dialects import dialect
from duckrough.conditions.rule import Comparison
from duckrough.conditions.values import float_sql, name_sql
from duckrough.conditions.wording import CategoryWording
from duckrough.predict.points.model import Clause, Piece, Term
from duckrough.runtime.lazy import pc
from duckrough.table.attributes import Attribute, CategoricalAttribute, NumericAttribute
from duckrough.table.columns import Column
from duckrough.table.fit import Fit
from duckrough.table.source import Source

_PLAIN_NUMBER = r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|DOUBLE|FLOAT|DECIMAL\((\d|1[0-5]),.*"


class Conditions:
    """For later rows of columns with the given types, whatever their cells hold."""

    def __init__(self, fit: Fit, types: Mapping[str, str], name: str = "duckdb") -> None:
        self._fit, self._types, self.dialect = fit, types, dialect(name.lower())
        self.number, self._of_clause = cache(self._number), cache(self._worded)

    def _number(self, attribute: int) -> str:
        own = self._fit.attributes[attribute]
        return self.dialect.number(own, self._types[own.name])

    def of_piece(self, piece: Piece) -> str:
        return " AND ".join(map(self._of_clause, piece))

    def of_term(self, term: Term) -> list[str]:
        """Conditions that exclude each other, also for a list."""
        own = [self.of_piece(piece) for piece in term.pieces]
        if not term.is_list:
            return own
        fails = [f"({condition}) IS NOT TRUE" for condition in own]
        return [" AND ".join(filter(None, [first, *fails[:at]])) for at, first in enumerate(own)]

    def _worded(self, clause: Clause) -> str:
        attribute = self._fit.attributes[clause.attribute]
        sides = [own for own in (clause.comparisons, (clause.missing,) * clause.or_missing) if own]
        either = [self._all_of(attribute, own) for own in sides]
        return either[0] if len(either) == 1 else f"({' OR '.join(either)})"

    def _all_of(self, attribute: Attribute, comparisons: Sequence[Comparison]) -> str:
        return self.dialect.condition(attribute, self._types[attribute.name], *comparisons)


class PlainConditions(Conditions):
    """For people. As in `rough_rules`, a tidy column is not guarded against padding or markers."""

    def __init__(self, fit: Fit, types: Mapping[str, str], tidy: Collection[str]) -> None:
        super().__init__(fit, types)
        self._tidy = set(tidy)

    def _all_of(self, attribute: Attribute, comparisons: Sequence[Comparison]) -> str:
        name, sql_type = attribute.name, self._types[attribute.name]
        if name not in self._tidy:
            return super()._all_of(attribute, comparisons)
        if isinstance(attribute, CategoricalAttribute):
            words, is_flag = attribute.vocabulary.words, sql_type == "BOOLEAN"
            cells = words.cast("bool") if is_flag else words
            column = Column(name, sql_type if is_flag else "VARCHAR", cells)
            wording = CategoryWording(column, np.arange(len(words)))
            return " AND ".join(map(wording.sql, comparisons))
        cell, is_float = name_sql(name), sql_type in ("DOUBLE", "FLOAT")
        if comparisons[0].operator == "missing":
            return f"isfinite({cell}) IS NOT TRUE" if is_float else f"{cell} IS NULL"
        written = sql_type if is_float else "DOUBLE"
        tests = [
            f"{cell} {item.operator} {float_sql(item.cut, written)}"
            for item in comparisons
            if item.has_cut
        ]
        if is_float and len(tests) < 2:  # No infinity lies between two bounds.
            tests.append(f"isfinite({cell})")
        return " AND ".join(tests) or f"{cell} IS NOT NULL"


def tidy_columns(source: Source, fit: Fit) -> list[str]:
    """Those whose cells SQL can compare as they stand."""

    def is_tidy(attribute: Attribute) -> bool:
        column = source.column(attribute.name, "attributes")
        if isinstance(attribute, NumericAttribute):
            plain = NumericAttribute(column.name, low=attribute.low, high=attribute.high)
            return attribute == plain and re.fullmatch(_PLAIN_NUMBER, column.sql_type) is not None
        if not column.sql_type.startswith(("VARCHAR", "ENUM", "BOOLEAN")):
            return False
        written, missing = column.text.unique(), np.isnan(attribute.read(column)).sum()
        is_padded = not pc.utf8_trim_whitespace(written).equals(written)
        return not is_padded and missing == column.text.null_count

    return sorted(set(fit.names) - {item.name for item in fit.attributes if not is_tidy(item)})
