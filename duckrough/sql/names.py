"""Users' names and values in SQL: quoted so that they stay names and values, and read back."""

import re
from typing import NamedTuple

from duckrough.errors import RoughError, shown

_PART = r'"(?:[^"]|"")+"|[^."]+'
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[(),]""")
_FIELD = re.compile(r'(?s)((?:"[^"]*")+|\S+) (.*)')


def identifier(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def ascii_lower(name: str) -> str:
    """SQL ignores the case of ASCII letters, and of no others."""
    return name.encode().lower().decode()


class TableName(NamedTuple):
    catalog: str
    schema: tuple[str, ...]  # Schemas nest.
    table: str

    @property
    def sql(self) -> str:
        return identifier(self.catalog, *self.schema, self.table)

    @property
    def lowered(self) -> "TableName":
        schema = tuple(map(ascii_lower, self.schema))
        return TableName(ascii_lower(self.catalog), schema, ascii_lower(self.table))

    @property
    def key(self) -> str:
        """Names the table within its database, whatever alias that is attached under."""
        return ascii_lower(identifier(*self.schema, self.table))


def name_parts(name: object) -> list[str]:
    """As `query_table` reads a name: only a dot or a double quote needs quoting."""
    if not isinstance(name, str) or not re.fullmatch(rf"({_PART})(\.({_PART}))*", name):
        raise RoughError(
            f"{shown(name)} is not a table name; write it as 'sensors' or 'plant.\"my.table\"'"
        )
    return list(map(_unquoted, re.findall(_PART, name)))


def columns_of(row_type: str) -> dict[str, list[str]]:
    """From what `typeof` says of a whole row, as in STRUCT(a INTEGER, "b c" DECIMAL(9,2)).

    `duckdb.sqltype` would refuse a type that it cannot name, such as an aggregate's state.
    """
    names, types, depth, start = [], [], 0, len("STRUCT(")
    for token in _TOKEN.finditer(row_type, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0 or (depth == 0 and token[0] == ","):
            ((name, sql_type),) = _FIELD.findall(row_type[start : token.start()])
            names.append(_unquoted(name))
            types.append(sql_type)
            start = token.start() + len(", ")
    return {"names": names, "types": types}


def possible_tables(name: object, catalog: str, search_path: str) -> list[TableName]:
    """The tables that a name can mean, in the order in which DuckDB tries them."""
    *given, table = name_parts(name)
    path = []
    for parts in map(name_parts, re.findall(r'(?:"[^"]*"|[^,"])+', search_path)):
        own, *schema = parts if parts[1:] else [catalog, *parts]
        path.append(TableName(own, tuple(schema), table))
    temporary = TableName("temp", ("main",), table)
    if not given:
        return [temporary, *path, TableName(catalog, ("main",), table)]
    # The first part names a schema or a database. DuckDB refuses a name that could be either.
    first = ascii_lower(given[0])
    catalogs = [item.catalog for item in path if item.lowered.schema == (first,)] or [catalog]
    in_schema = [TableName(own, tuple(given), table) for own in catalogs]
    if given[1:]:
        return [TableName(given[0], tuple(given[1:]), table), *in_schema]
    in_catalog = [item for item in path if item.lowered.catalog == first]
    in_catalog = in_catalog or [TableName(given[0], ("main",), table)]
    return [temporary] * (first == "main") + in_schema + in_catalog
