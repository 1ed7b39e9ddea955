"""Users' names and values, quoted so that they stay names and values in SQL."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from duckrough.errors import RoughError, shown

_PART = r'"(?:[^"]|"")+"|[^."]+'


def identifier(*parts: str) -> str:
    return ".".join(exp.to_identifier(part, quoted=True).sql("duckdb") for part in parts)


def literal(text: str) -> str:
    return exp.Literal.string(text).sql("duckdb")


def fold_case(name: str) -> str:
    """SQL ignores the case of ASCII letters, and of no others."""
    return name.encode().lower().decode()


class TableName(NamedTuple):
    catalog: str
    schema: str
    table: str

    @property
    def sql(self) -> str:
        return identifier(*self)

    @property
    def key(self) -> str:
        """Names the table within its database, whatever alias that is attached under."""
        return fold_case(identifier(self.schema, self.table))


def possible_tables(name: object, catalog: str, schemas: Sequence[str]) -> list[TableName]:
    """The tables that a name can mean, in the order of the search path.

    Names are read as `query_table` reads them: only a dot or a double quote needs quoting.
    """
    if not isinstance(name, str) or not re.fullmatch(rf"({_PART})(\.({_PART})){{0,2}}", name):
        raise RoughError(
            f"{shown(name)} is not a table name; write it as 'sensors' or 'plant.\"my.table\"'"
        )
    *path, table = (
        part[1:-1].replace('""', '"') if part.startswith('"') else part
        for part in re.findall(_PART, name)
    )
    if len(path) == 2:
        return [TableName(path[0], path[1], table)]
    if path:
        return [TableName(catalog, path[0], table), TableName(path[0], "main", table)]
    return [TableName(catalog, schema, table) for schema in (*schemas, "main")]
