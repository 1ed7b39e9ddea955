"""The UDFs that look at a file, through a cursor of the database that is to read it.

The extension has no such cursor. It looks through a private DuckDB that may read no more than the
client's may.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import Any

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.links import Link, Token, link_of
from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import arrow_udf, binds, udf
from duckrough.files.part import whole_rows
from duckrough.files.reader import declared_outputs, file_query, may_name_table, table_query
from duckrough.files.text_file import decoded_lines
from duckrough.sql.inputs import struct
from duckrough.sql.names import literal

# In the order in which they can be set.
_ACCESS = (
    "file_search_path",
    "home_directory",
    "allowed_directories",
    "allowed_paths",
    "enable_external_access",
)
# No setting shows `disabled_filesystems`. Only that gives this error for any local file.
_IS_DISABLED = "contains(json_serialize_plan('FROM read_blob(''.'')'), 'LocalFileSystem')"


@lru_cache(8)
def _private_database(settings: str) -> DuckDBPyConnection:
    database = duckdb.connect(config={"threads": 1, "autoload_known_extensions": False})
    for name, value in json.loads(settings).items():
        if value not in ("", [], True):  # The defaults.
            database.execute(f"SET {name} = ?", [value])
    return database


@contextmanager
def _cursor(link: Link, search_path: str) -> Iterator[DuckDBPyConnection | None]:
    cursor = _private_database(link.file_access).cursor() if link.file_access else link.cursor()
    if cursor is None:
        yield None
        return
    with cursor:
        setting = "SELECT current_setting('file_search_path')"
        if search_path and cursor.sql(setting).fetchall() != [(search_path,)]:
            cursor.execute(f"SET file_search_path = {literal(search_path)}").fetchall()
        yield cursor


def _ask_client(name: str, search_path: str, source: str | None) -> str:
    client = {
        "settings": struct({setting: f"current_setting('{setting}')" for setting in _ACCESS}),
        "is_disabled": _IS_DISABLED,
        "is_table": binds(table_query(name)) if may_name_table(name) else "false",
    }
    like = "NULL" if source is None else literal("" if "://" in source else source)
    arguments = literal(name), "__rough_database()", literal(search_path), like, struct(client)
    return f"FROM query(__rough_file_query({', '.join(arguments)}))"


@udf("__rough_file_query", pa.string(), has_effects=False)
def _query(
    name: str,
    token: Token,
    search_path: str,
    source: str | None = None,
    client: dict[str, Any] | None = None,
) -> str:
    link = link_of(token)
    try:
        if link.is_extension:
            if client is None:
                return _ask_client(name, search_path, source)
            link.file_access = None if client["is_disabled"] else json.dumps(client["settings"])
        # Only the client has its tables and secrets.
        is_unseen = client is not None and (client["is_table"] or "://" in name)
        with nullcontext() if is_unseen else _cursor(link, search_path) as cursor:
            query = file_query(name, cursor, source)
        if source is None:
            link.file_queries[name] = query
        return query
    except Exception as error:
        # Raised now, the error would get a traceback and a quote of the user's query.
        message = error_line(error).removeprefix("Invalid Input Error: ")
        return f"SELECT 1 AS unread WHERE error({literal(message)})"


@udf("__rough_file_outputs", pa.list_(pa.string()))
def _outputs(name: str, token: Token, search_path: str) -> list[str]:
    # The name may be a table's. Any fault of a file was reported when its query was bound.
    with suppress(duckdb.Error), _cursor(link_of(token), search_path) as cursor:
        return [] if cursor is None else declared_outputs(name, cursor)
    return []


@udf("__rough_file_lines", pa.list_(pa.large_string()))
def _lines(content: bytes, path: str, choice: str) -> list[str]:
    return [line.text for line in decoded_lines(content, path, choice)]


@arrow_udf("__rough_file_rows", pa.large_list(pa.large_list(pa.large_string())))
def _rows(*arguments: pa.ChunkedArray) -> pa.Array:
    """It is given one file, whose bytes the query has read under the caller's access settings."""
    rows = whole_rows(*(argument[0].as_py() for argument in arguments))
    return pa.LargeListArray.from_arrays([0, len(rows)], rows)
