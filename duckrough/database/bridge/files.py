"""The UDFs that look at a file, through a cursor of the database that is to read it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from duckrough.database.bridge.links import link_of
from duckrough.database.bridge.results import error_line
from duckrough.database.bridge.udf import value_udf
from duckrough.sql.names import literal
from duckrough.table.files.reader import declared_outputs, file_query


@contextmanager
def _cursor(token: int, search_path: str) -> Iterator[DuckDBPyConnection | None]:
    cursor = link_of(token).cursor()
    if cursor is None:
        yield None
        return
    with cursor:
        if search_path and cursor.sql("SELECT current_setting('file_search_path')").fetchall() != [
            (search_path,)
        ]:
            cursor.execute(f"SET file_search_path = {literal(search_path)}").fetchall()
        yield cursor


def _query(name: str, token: int, search_path: str) -> str:
    try:
        with _cursor(token, search_path) as cursor:
            return file_query(name, cursor)
    except Exception as error:
        # Raised now, the error would get a traceback and a quote of the user's query.
        message = error_line(error).removeprefix("Invalid Input Error: ")
        return f"SELECT 1 AS unread WHERE error({literal(message)})"


def _outputs(name: str, token: int, search_path: str) -> list[str]:
    # The name may be a table's. Any fault of a file was reported when its query was bound.
    with suppress(duckdb.Error), _cursor(token, search_path) as cursor:
        return [] if cursor is None else declared_outputs(name, cursor)
    return []


FILE_UDFS = {
    "__rough_file_query": value_udf(_query, pa.string(), has_effects=False),
    "__rough_file_outputs": value_udf(_outputs, pa.list_(pa.string()), has_effects=True),
}
