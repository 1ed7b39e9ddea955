"""The table macro of each function."""

import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.functions.declaration import Function
from duckrough.database.sources import reading_inputs
from duckrough.options import parse_options
from duckrough.sql.inputs import Inputs, source_inputs, struct
from duckrough.sql.names import literal
from duckrough.sql.templates import read_sql
from duckrough.tracking.triggers import TRIGGER_PREFIX, stored_inputs

_LOCATION = "__rough_locate(source, __rough_database(), current_database(), current_schemas(false))"
_TRACKED = "(SELECT __rough_tracked FROM __rough_entry)"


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


def _located(field: str) -> str:
    return f"coalesce({_LOCATION}['{field}'], '__rough_absent')"


def _inputs(function: Function) -> Inputs:
    if function.reads == "name":
        return Inputs(
            {
                "catalog": "current_database()",
                "schemas": "current_schemas(false)",
            }
        )
    if function.reads in ("rows", "pool"):
        return reading_inputs(function)
    table_id = f"{_TRACKED}['table_id']"
    stored = Inputs({"refusal": f"{_LOCATION}['error']"}, [], read_sql("tracking/absent"))
    stored += stored_inputs(
        _located("tables"), _located("objects"), f"table_name = {_LOCATION}['key']", table_id
    )
    if function.reads == "history":
        history = read_sql("tracking/history", history=_located("history"), table_id=table_id)
        fields = {name: value for name, value in stored.fields.items() if name != "objects"}
        fields["entries"] = "__rough_entries"
        return Inputs(fields, ["__rough_entry", "__rough_history"], stored.definitions + history)
    triggers = read_sql(
        "tracking/triggers_present",
        catalog=f"{_LOCATION}['catalog']",
        prefix=TRIGGER_PREFIX,
        table_id=table_id,
    )
    # A tracked table's own limit is inside its JSON options.
    max_objects = f"""regexp_extract({_TRACKED}['options'], '"max_objects": (\\d+)', 1)"""
    return (
        stored
        + source_inputs(_located("table"), max_objects, is_tracked=True)
        + Inputs({"triggers": "__rough_triggers"}, ["__rough_guard"], triggers)
    )


@cache
def _body(name: str) -> str:
    function = PUBLIC_FUNCTIONS[name]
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


def fingerprint(function: Function) -> str:
    """Stands in the macro's text, and so tells whether a stored macro is this one."""
    text = _parameters(function) + _body(function.name) + function.summary
    return f"__rough_{zlib.crc32(text.encode()):08x}"


def create_macro(function: Function, catalog: str) -> str:
    """`catalog` is quoted, or is `temp`."""
    return read_sql(
        "macro",
        temporary="TEMP" if catalog == "temp" else "",
        name=f"{catalog}.main.{function.sql_name}",
        parameters=_parameters(function),
        answer=fingerprint(function),
        body=_body(function.name),
        comment=literal(function.summary),
    )
