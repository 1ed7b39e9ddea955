"""SQL over an Arrow table, on a private in-memory DuckDB.

A UDF cannot query the connection that is calling it, so SQL that depends on a fit runs here.
"""

from collections.abc import Mapping
from functools import cache

import duckdb
import pyarrow as pa


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # One thread: this database must own none, and each caller brings its own.
    return duckdb.connect(config={"threads": 1})


def query(
    statement: str, rows: pa.Table, parameters: Mapping[str, object] | None = None
) -> pa.ChunkedArray:
    """The first column of a statement that reads the table `input`."""
    with _database().cursor() as cursor:
        cursor.register("input", rows)
        return cursor.sql(statement, params=parameters).to_arrow_table().column(0)
