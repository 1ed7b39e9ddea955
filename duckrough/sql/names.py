"""Users' names and values, quoted so that they stay names and values in SQL."""

import re
from typing import NamedTuple

from duckrough.errors import RoughError, shown

_PART = r'"(?:[^"]|"")+"|[^."]+'


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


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
    def folded(self) -> "TableName":
        return TableName(*map(fold_case, self))

    @property
    def key(self) -> str:
        """Names the table within its database, whatever alias that is attached under."""
        return fold_case(identifier(self.schema, self.table))


def name_parts(name: object) -> list[str]:
    """As `query_table` reads a name: only a dot or a double quote needs quoting."""
    if not isinstance(name, str) or not re.fullmatch(rf"({_PART})(\.({_PART})){{0,2}}", name):
        raise RoughError(
            f"{shown(name)} is not a table name; write it as 'sensors' or 'plant.\"my.table\"'"
        )
    return [
        part[1:-1].replace('""', '"') if part.startswith('"') else part
        for part in re.findall(_PART, name)
    ]


def possible_tables(name: object, catalog: str, search_path: str) -> list[TableName]:
    """The tables that a name can mean, in the order in which DuckDB tries them."""
    *given, table = name_parts(name)
    if len(given) == 2:
        return [TableName(given[0], given[1], table)]
    entries = (name_parts(entry) for entry in re.findall(r'(?:"[^"]*"|[^,"])+', search_path))
    path = [("temp", "main"), *((catalog, *parts)[-2:] for parts in entries), (catalog, "main")]
    if given:
        (first,) = map(fold_case, given)
        in_schema = [entry for entry in path if fold_case(entry[1]) == first]
        in_catalog = [entry for entry in path if fold_case(entry[0]) == first]
        path = [*in_schema, (catalog, given[0]), *in_catalog, (given[0], "main")]
    return [TableName(entry[0], entry[1], table) for entry in path]
