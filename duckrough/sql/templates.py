"""Reads the files of sql/, and fills in their `${name}` slots."""

import re
from functools import cache
from pathlib import Path

# A wheel has the project's sql/ folder in this package. A checkout has it at its top.
_SHIPPED = Path(__file__).with_name("files")
_FOLDER = _SHIPPED if _SHIPPED.is_dir() else Path(__file__).parents[2] / "sql"


@cache
def _text(name: str) -> str:
    text = (_FOLDER / f"{name}.sql").read_text(encoding="utf-8")
    return re.sub(r"(?m)^\s*--.*\n", "", text).strip()


def read_sql(name: str, /, **pieces: str) -> str:
    """A file's SQL without its comments. The pieces are SQL too: quote names and values first."""
    return re.sub(r"\$\{(\w+)\}", lambda match: pieces[match[1]], _text(name))
