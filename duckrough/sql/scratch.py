"""SQL over an Arrow table, on a private in-memory DuckDB.

A UDF cannot query the connection that is calling it, so SQL that depends on a fit runs here.
It writes a time alike on every machine.
"""

from functools import cache, lru_cache

import duckdb
import numpy as np
import pyarrow as pa

from duckrough.runtime.arrays import Array
from duckrough.sql.inputs import IS_DUCKDB_1, sql_type


class Stream:
    """Wraps an Arrow table, or DuckDB would import `pyarrow.dataset` to read it."""

    def __init__(self, rows: pa.Table) -> None:
        self.__arrow_c_stream__ = rows.__arrow_c_stream__


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # Each caller brings its own thread, so the database starts none, not even for reading files.
    threads = {"threads": 1} if IS_DUCKDB_1 else {"threads": 1, "async_threads": 0}
    database = duckdb.connect(config={**threads, "arrow_large_buffer_size": True})
    # It has none of the user's limits on access, so it may reach no file, and so load no extension.
    # `disabled_filesystems` cannot be undone. `enable_external_access` would also hide the Arrow
    # table in `numbers`.
    database.execute("SET temp_directory = ''; SET autoload_known_extensions = false")
    database.execute("SET disabled_filesystems = 'LocalFileSystem'")
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return database


@lru_cache(64)
def _parsed(statement: str) -> duckdb.Statement:
    """A refresh asks the same at each write, and parsing is much of what that costs."""
    with _database().cursor() as cursor:
        return cursor.extract_statements(statement)[0]


def query(statement: str, rows: pa.Table) -> pa.ChunkedArray:
    """The first column of a statement that reads the table `input`."""
    with _database().cursor() as cursor:
        cursor.register("input", Stream(rows))
        return cursor.sql(_parsed(statement)).to_arrow_table().column(0)


def numbers(statement: str, rows: pa.Table) -> Array:
    """`query` for a column without NULL. With no view and no relation, it takes half the time."""
    input = Stream(rows)  # noqa: F841  DuckDB finds it by its name.
    with _database().cursor() as cursor:
        (column,) = cursor.execute(_parsed(statement)).fetchnumpy().values()
    return np.asarray(column)


def typed_cells(cells: pa.Array) -> tuple[str, pa.Array]:
    """The SQL type of an Arrow array, and its cells as DuckDB would send them."""
    if cells.type in (pa.float64(), pa.int64(), pa.bool_(), pa.large_string()):
        return sql_type(cells.type), cells
    if pa.types.is_dictionary(cells.type):
        return "ENUM", cells
    rows = pa.table({"cell": cells})
    kind = query("SELECT typeof(any_value(cell)) FROM input", rows)[0].as_py()
    return kind, query("FROM input", rows).combine_chunks()
