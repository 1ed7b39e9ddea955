"""What an attribute reads, and comparisons with it, as SQL for later rows in any database.

It follows from the attribute and its column's type alone, and so holds whatever the cells are.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from duckrough.conditions.readers import CategoryReader, NumberReader
from duckrough.conditions.rule import Comparison
from duckrough.conditions.syntax import SYNTAXES, Syntax, Unreadable, Untested
from duckrough.conditions.values import float_sql
from duckrough.errors import RoughError, shown
from duckrough.table.attributes import Attribute, NumericAttribute

_MOST_ARGUMENTS = 100  # Of a function, in SQLite.


class Dialect:
    """An instance writes one expression, since it gathers the checks that `finished` puts first."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._checks: dict[str, str] = {}
        self.text, self.formula, self.literal = syntax.text, syntax.formula, float_sql

    def greatest(self, numbers: Sequence[str]) -> str:
        """Of numbers that are never NULL."""
        if len(numbers) == 1:
            return numbers[0]
        if len(numbers) > _MOST_ARGUMENTS:
            half = len(numbers) // 2
            numbers = [self.greatest(numbers[:half]), self.greatest(numbers[half:])]
        return self._syntax.greatest.format(", ".join(numbers))

    def number(self, attribute: Attribute, sql_type: str) -> str:
        """What a numeric or calendar attribute reads: a double, or NULL for a missing cell."""
        with self._reader(attribute, sql_type) as reader:
            assert isinstance(reader, NumberReader)
            return reader.double()

    def condition(self, attribute: Attribute, sql_type: str, *comparisons: Comparison) -> str:
        """True where all the comparisons hold, and else false or NULL. It may be joined by AND."""
        with self._reader(attribute, sql_type) as reader:
            return reader.sql(*comparisons)

    def finished(self, expression: str) -> str:
        """It stops at a cell that it cannot read, and does not take it for missing."""
        if self._checks:
            checks = "".join(f"\nWHEN {test}\nTHEN {stop}" for test, stop in self._checks.items())
            expression = f"CASE WHEN CASE{checks}\nELSE 1 END = 1 THEN\n{expression}\nEND"
        return self._syntax.heading + expression

    @contextmanager
    def _reader(
        self, attribute: Attribute, sql_type: str
    ) -> Iterator[CategoryReader | NumberReader]:
        try:
            if isinstance(attribute, NumericAttribute):
                yield NumberReader(self._syntax, attribute, sql_type, self._checks)
            else:
                yield CategoryReader(self._syntax, attribute, sql_type, self._checks)
        except Unreadable as error:
            raise RoughError(
                f"{self._syntax.name} cannot read the column {shown(attribute.name)} as the model "
                f"does, since {error}; convert it in a view and learn from that, "
                "or leave it out with exclude := [...]"
            ) from None


def dialect(name: str) -> Dialect:
    name = {"mariadb": "mysql", "postgresql": "postgres"}.get(name.lower(), name.lower())
    return Dialect(SYNTAXES[name]() if name in SYNTAXES else Untested(name))
