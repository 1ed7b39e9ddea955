"""The table macro of each function."""

import re
import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

import pyarrow as pa

from duckrough.database.bridge.models import model_inputs
from duckrough.database.bridge.readers import reader_body
from duckrough.database.functions import FUNCTIONS, PUBLIC_FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.database.functions.tracking_commands import SESSION
from duckrough.database.sources import (
    FOR_MODEL,
    file_and_name,
    learns_or_loads,
    needs_source,
    reading_inputs,
)
from duckrough.options import parse_options
from duckrough.sql.inputs import Inputs, packed_row, struct
from duckrough.sql.names import identifier, literal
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


def call_sql(function: Function, source: str | None, options: Mapping[str, Any]) -> str:
    """A query that calls a function. The options are checked first, and None is left out."""
    parse_options(options, function.options)
    arguments = "".join(
        f', "{name}" := {sql_value(function.options[name].kind.convert(value))}'
        for name, value in options.items()
        if value is not None
    )
    return f"FROM {function.sql_name}({sql_value(source)}{arguments})"


def _inputs(function: Function) -> Inputs:
    model = model_inputs() if "model" in function.options else Inputs({})
    if function.reads == "stream":
        learning = reading_inputs(function) if learns_or_loads(function) else Inputs({})
        return learning + model + Inputs({"header": "(FROM __rough_header)"})
    if function.reads != "name":
        paths = {
            "catalog": "current_database()",
            "file_path": "current_setting('file_search_path')",
        }
        return reading_inputs(function) + model + Inputs(paths if function.writes else {})
    where = {
        "catalog": "current_database()",
        "path": "current_setting('search_path')",
        "session": SESSION,
    }
    return Inputs(where | ({"temporary": TEMPORARY_NAMES} if function.name == "track" else {}))


@cache
def _body(name: str) -> str:
    function = FUNCTIONS[name]
    if function.reads == "state":
        return reader_body(name)
    inputs = _inputs(function) + Inputs({"source": "source"})
    if function.after is not None:
        first = f"__rough_first AS MATERIALIZED ({_body(function.after.name)}),"
        inputs = Inputs({"result": '(SELECT "result" FROM __rough_first)'}, [], first) + inputs
    if function.options:
        inputs += Inputs(
            {"options": struct({option: f'"{option}"' for option in function.options})}
        )
    body = inputs.call(name)
    if function.reads == "stream":
        file, source = file_and_name("source", FOR_MODEL)
        slots = {"function": name, "row": packed_row(), "file": file, "source": source}
        body = read_sql("stream", opening=body, **slots)
    maps = [column.name for column in function.columns if pa.types.is_map(column.type)]
    made = ", ".join(f"map_from_entries({name}) AS {name}" for name in maps)
    return f"SELECT * REPLACE ({made}) FROM ({body})" if maps else body


def macro_parameters(function: Function) -> dict[str, str | None]:
    """With the SQL of each one's default, if it has one."""
    # DuckDB works a default out at once, and a stored macro could hide the function behind [...].
    defaults = {
        name: re.sub(r"^\[(.*)]$", r"system.main.list_value(\1)", sql_value(option.default))
        for name, option in function.options.items()
    }
    return {"source": None if needs_source(function) else "NULL", **defaults}


def _parameters(function: Function) -> str:
    parameters = macro_parameters(function).items()
    return ", ".join(f'"{name}" := {default}' if default else name for name, default in parameters)


@cache
def fingerprint(name: str) -> str:
    """Stands in the macro's text, and so tells whether a stored macro is this one."""
    function = PUBLIC_FUNCTIONS[name]
    text = _parameters(function) + _body(name) + function.description
    return f"__rough_{zlib.crc32(text.encode()):08x}"


@cache
def macro_body(name: str) -> str:
    """Before it sends any rows, it tells Python its fingerprint."""
    return _body(name).replace("__rough_fingerprint", fingerprint(name))


def create_macro(function: Function, catalog: str) -> str:
    return read_sql(
        "macro",
        temporary="TEMP" if catalog == "temp" else "",
        name=identifier(catalog, "main", function.sql_name),
        parameters=_parameters(function),
        answer=fingerprint(function.name),
        body=macro_body(function.name),
        comment=literal(function.description),
    )
