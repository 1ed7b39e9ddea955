"""Reads the files of sql/, and fills in their `${name}` slots."""

import re
from functools import cache
from importlib.resources import files


@cache
def _text(name: str) -> str:
    text = files("duckrough.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")
    return re.sub(r"(?m)^\s*--.*\n", "", text).strip()


def read_sql(name: str, /, **pieces: str) -> str:
    """A file's SQL without its comments. The pieces are SQL too: quote names and values first."""
    return _fill(_text(name), pieces)


def read_statements(name: str, /, **pieces: str) -> list[str]:
    """The same, by statement. The file is split first, since a piece may hold a semicolon."""
    return [_fill(text.strip(), pieces) for text in _text(name).split(";") if text]


def _fill(text: str, pieces: dict[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: pieces[match[1]], text)
