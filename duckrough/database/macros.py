"""The table macro of each function."""

import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

from duckrough.database.bridge.session import SESSION
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.database.readers import reader_body
from duckrough.database.sources import reading_inputs
from duckrough.options import parse_options
from duckrough.sql.inputs import Inputs, struct
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql

TEMPORARY_NAMES = (
    "(SELECT list(name) FROM (SELECT table_name AS name FROM duckdb_tables() WHERE temporary "
    "UNION ALL SELECT view_name FROM duckdb_views() WHERE temporary AND NOT internal))"
)


def sql_value(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(sql_value, value))}]"
    if isinstance(value, Mapping):
        return f"MAP({sql_value(list(value))}, {sql_value(list(value.values()))})"
    if isinstance(value, str):
        return literal(value)
    return "NULL" if value is None else str(value).lower()


def call_sql(function: Function, source: str, options: Mapping[str, Any]) -> str:
    """A query that calls a function. The options are checked first, and None is left out."""
    checked = parse_options(options, function.options)
    given = [name for name, value in options.items() if value is not None]
    arguments = "".join(f', "{name}" := {sql_value(getattr(checked, name))}' for name in given)
    return f"FROM {function.sql_name}({literal(source)}{arguments})"


def _inputs(function: Function) -> Inputs:
    if function.reads != "name":
        return reading_inputs(function)
    where = {
        "catalog": "current_database()",
        "path": "current_setting('search_path')",
        "session": SESSION,
    }
    return Inputs(where | ({"temporary": TEMPORARY_NAMES} if function.name == "track" else {}))


@cache
def _body(name: str) -> str:
    function = PUBLIC_FUNCTIONS[name]
    if function.reads == "state":
        return reader_body(name)
    inputs = _inputs(function) + Inputs({"source": "source"})
    if function.options:
        inputs += Inputs(
            {"options": struct({option: f'"{option}"' for option in function.options})}
        )
    return inputs.call(name)


def _parameters(function: Function) -> str:
    defaults = (
        f'"{name}" := {sql_value(option.default)}' for name, option in function.options.items()
    )
    return ", ".join(["source", *defaults])


@cache
def fingerprint(name: str) -> str:
    """Stands in the macro's text, and so tells whether a stored macro is this one."""
    function = PUBLIC_FUNCTIONS[name]
    text = _parameters(function) + _body(name) + function.summary
    return f"__rough_{zlib.crc32(text.encode()):08x}"


def create_macro(function: Function, catalog: str) -> str:
    """`catalog` is quoted, or is `temp`."""
    return read_sql(
        "macro",
        temporary="TEMP" if catalog == "temp" else "",
        name=f"{catalog}.main.{function.sql_name}",
        parameters=_parameters(function),
        answer=fingerprint(function.name),
        body=_body(function.name),
        comment=literal(function.summary),
    )
