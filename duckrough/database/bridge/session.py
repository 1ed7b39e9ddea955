"""Carries a caller's session over to our cursor, so that a view gives both the same rows."""

from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from duckrough.sql.names import identifier, literal

SESSION = """{
    'settings': (
        SELECT list([name, value]) FROM duckdb_settings()
        WHERE name IN ('TimeZone', 'Calendar', 'file_search_path')
    ),
    'variables': (SELECT list([name, value, type]) FROM duckdb_variables() WHERE value IS NOT NULL)
}"""


def adopt_session(cursor: DuckDBPyConnection, session: Mapping[str, Any]) -> None:
    for name, value in session["settings"] or ():
        if cursor.execute("SELECT current_setting(?)", [name]).fetchall() != [(value,)]:
            cursor.execute(f"SET SESSION {identifier(name)} = {literal(value)}")
    for name, value, sql_type in session["variables"] or ():
        cursor.execute(
            f"SET VARIABLE {identifier(name)} = try_cast({literal(value)} AS {sql_type})"
        )
