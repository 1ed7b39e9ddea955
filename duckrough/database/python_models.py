"""Stored models in Python. Each is its SQL function, with the options as keywords."""

from typing import Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql


def _call(
    connection: DuckDBPyConnection, function: str, source: str | None, **options: Any
) -> DuckDBPyRelation:
    return connection.sql(call_sql(PUBLIC_FUNCTIONS[function], source, options))


def _rows(relation: DuckDBPyRelation) -> list[dict[str, Any]]:
    return [dict(zip(relation.columns, row, strict=True)) for row in relation.fetchall()]


def fit(connection: DuckDBPyConnection, source: str, name: str, **options: Any) -> dict[str, Any]:
    """`rough_fit`. Returns its row."""
    return _rows(_call(connection, "fit", source, name=name, **options))[0]


def apply(
    connection: DuckDBPyConnection, source: str, model: str, **options: Any
) -> DuckDBPyRelation:
    """`rough_apply`. The rows are scored as they are fetched."""
    return _call(connection, "apply", source, model=model, **options)


def check(
    connection: DuckDBPyConnection, source: str, model: str, **options: Any
) -> list[dict[str, Any]]:
    """`rough_check`. Returns its rows."""
    return _rows(_call(connection, "check", source, model=model, **options))


def to_sql(connection: DuckDBPyConnection, source: str | None = None, **options: Any) -> str:
    """`rough_sql`. Returns the expression."""
    return str(_call(connection, "sql", source, **options).fetchall()[0][0])


def forget(connection: DuckDBPyConnection, name: str) -> None:
    """`rough_forget`."""
    _call(connection, "forget", name).fetchall()
