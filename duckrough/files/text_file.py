"""A text file, seen through the database that is to read it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError
from duckrough.runtime.lazy import lazy_property
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql

# For Python's `format` and SQL's alike.
AT_LINE = "{}, line {}: "
RAGGED = AT_LINE + "it has {} values where the others have {}; correct or remove that line"

_FEWEST_HEAD_LINES, _MOST_HEAD_LINES = 30, 1000
_HEAD_CHARACTERS = 200_000  # Past these, the fewest lines are enough.


class Line(NamedTuple):
    number: int  # From 1.
    text: str


@dataclass(frozen=True)
class TextFile:
    cursor: DuckDBPyConnection
    path: str

    @property
    def lines_query(self) -> str:
        return read_sql("files/lines", path=literal(self.path))

    def lines(self) -> Iterator[Line]:
        """Those that are not blank. Only as many are read as are asked for."""
        with self.cursor.cursor() as cursor:
            cursor.execute(self.lines_query)
            while rows := cursor.fetchmany(256):
                yield from map(Line._make, rows)

    @lazy_property
    def head(self) -> list[Line]:
        """Enough lines to tell a header from a row."""
        head, characters = [], 0
        for line in self.lines():
            head.append(line)
            characters += len(line.text)
            enough = _FEWEST_HEAD_LINES if characters > _HEAD_CHARACTERS else _MOST_HEAD_LINES
            if len(head) >= enough:
                break
        return head

    def error(self, line: int, problem: str) -> RoughError:
        return RoughError(AT_LINE.format(self.path, line) + problem)


def reader_call(function: str, files: str, options: Mapping[str, str]) -> str:
    """The files and the options' values are SQL."""
    arguments = [files, *(f"{name} = {value}" for name, value in options.items())]
    return f"FROM {function}({', '.join(arguments)})"


def text_list(words: list[str]) -> str:
    return f"[{', '.join(map(literal, words))}]"
