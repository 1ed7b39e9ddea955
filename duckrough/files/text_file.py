"""A text file, seen through the database that is to read it."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from typing import NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.errors import RoughError
from duckrough.files.decoding import decoded
from duckrough.runtime.lazy import lazy_property
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql

AT_LINE = "{}, line {}: "  # A path and a number, for Python's `format` and SQL's alike.

_FEWEST_HEAD_LINES, _MOST_HEAD_LINES = 30, 1000  # Enough to get past a logger's preamble.
_HEAD_CHARACTERS = 200_000  # Past these, the fewest lines are enough.


class Line(NamedTuple):
    number: int  # From 1.
    text: str


@dataclass
class TextFile:
    cursor: DuckDBPyConnection
    path: str
    choice: str = ""  # A workbook's sheet or a text's encoding, if the user has named one.
    is_utf8: bool = True  # As far as DuckDB has read it.

    @property
    def path_sql(self) -> str:
        return literal(escaped(self.path))

    @lazy_property
    def content(self) -> bytes:
        """Python opens no file itself, so the database's access settings hold."""
        query = f"SELECT content FROM read_blob({self.path_sql})"
        return bytes(self.cursor.execute(query).fetchall()[0][0])

    @property
    def is_parquet(self) -> bool:
        """Whatever its name says. Only a file that is no text is fetched for this."""
        with suppress(RoughError):
            return any(line.text.startswith("PAR1\x15") for line in self.head[:1])
        return self.content.startswith(b"PAR1")

    def udf_query(self, function: str, *arguments: str) -> str:
        """The list that a UDF makes of the content, as the rows of a column `part`."""
        given = ", ".join(map(literal, (self.path, self.choice, *arguments)))
        return (
            f"SELECT unnest({function}(content, {given})) AS part FROM read_blob({self.path_sql})"
        )

    @property
    def lines_query(self) -> str:
        source = read_sql("files/lines", path=self.path_sql)
        source = source if self.is_utf8 else self.udf_query("__rough_file_lines")
        numbered = f"SELECT row_number() OVER () AS number, part AS line FROM ({source})"
        return rf"FROM ({numbered}) WHERE regexp_matches(line, '\S')"

    def lines(self) -> Iterator[Line]:
        """Those that are not blank. Of UTF-8, only as many are read as are asked for."""
        done = 0
        if self.is_utf8:
            with suppress(duckdb.InvalidInputException), self.cursor.cursor() as cursor:
                cursor.execute(self.lines_query)
                while rows := cursor.fetchmany(256):
                    yield from map(Line._make, rows)
                    done = rows[-1][0]
                return
        self.is_utf8 = False
        lines = decoded_lines(self.content, self.path, self.choice)
        yield from (line for line in lines if line.number > done and line.text.strip())

    @lazy_property
    def head(self) -> list[Line]:
        """Enough lines to tell a header from a row."""
        head, characters, count = [], 0, 0
        for line in self.lines():
            head.append(line)
            characters, count = characters + len(line.text), count + (line.text[:2] != "# ")
            if count >= (_FEWEST_HEAD_LINES if characters > _HEAD_CHARACTERS else _MOST_HEAD_LINES):
                break
        return head


def decoded_lines(content: bytes, path: str, choice: str) -> Iterator[Line]:
    text = TextIOWrapper(BytesIO(decoded(content, path, choice)), "utf-8-sig")
    return (Line(number, line.rstrip("\n")) for number, line in enumerate(text, 1))


def escaped(path: str) -> str:
    """DuckDB takes each name for a pattern, so log[1].csv would be log1.csv."""
    return path if path.startswith(("http://", "https://")) else glob.escape(path)


def reader_call(function: str, files: str, options: Mapping[str, str]) -> str:
    """The files and the options' values are SQL."""
    arguments = [files, *(f"{name} = {value}" for name, value in options.items())]
    return f"FROM {function}({', '.join(arguments)})"


def text_list(words: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, words))}]"
